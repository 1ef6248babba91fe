"""Finds the runs in a folder and says how each is doing. It writes nothing, and takes no lock."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from playmill.errors import InputError
from playmill.layering import read_toml
from playmill.runs.layout import CONFIG, EPISODES, GENERATIONS, METRICS
from playmill.runs.reading import newest_values, parsed_rows

MAX_FOLDERS, MAX_DEPTH = 5000, 3
_QUIET_SECONDS = 20


def find_runs(root: Path) -> dict[str, Path]:
    """By their names under `root`, which may itself be a run."""
    if (root / CONFIG).is_file():
        return {root.resolve().name: root}
    folders = islice(_folders_under(root, MAX_DEPTH), MAX_FOLDERS)
    return {path.relative_to(root).as_posix(): path for path, is_run in folders if is_run}


def _folders_under(parent: Path, depth: int) -> Iterator[tuple[Path, bool]]:
    with suppress(OSError):
        for path in sorted(Path(each) for each in os.scandir(parent) if each.is_dir()):
            is_run = os.access(path / CONFIG, os.R_OK)
            yield path, is_run
            if not is_run and depth > 1 and not path.name.startswith("."):
                yield from _folders_under(path, depth - 1)


def summary(run: Path) -> dict[str, Any]:
    """Its `subject`, `learner`, `status`, `newest` values, and when it was `updated`."""
    stamps = _stamp(run / CONFIG), _stamp(run / METRICS)
    found, updated = _summary(run, stamps), max(each[0] for each in stamps)
    progress = found["newest"].get("progress")
    if "error" in found:
        status = "unreadable"
    elif progress == 1:
        status = "finished"
    elif time.time() - updated < _QUIET_SECONDS:
        status = "training"
    else:
        status = "ended" if progress is None else "stopped"
    return found | {"status": status, "updated": updated}


@lru_cache(maxsize=MAX_FOLDERS)
def _summary(run: Path, stamps: object) -> dict[str, Any]:
    try:
        settings, newest = settings_of(run), newest_values(run / METRICS)
    except (InputError, OSError) as error:
        return {"subject": "", "learner": "", "newest": {}, "error": str(error)}
    return {
        "subject": settings.get("game.name") or f"live: {settings.get('profile.name', '')}",
        "learner": settings.get("learner", "dreamer"),
        "newest": newest,
    }


def _stamp(path: Path) -> tuple[float, int]:
    with suppress(OSError):
        found = path.stat()
        return found.st_mtime, found.st_size
    return 0, 0


def settings_of(run: Path) -> dict[str, str]:
    """Under dotted keys, as text."""
    return dict(_flattened(read_toml(run / CONFIG), ""))


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return " ".join(map(_text, value.values()))
    return str(value).lower() if isinstance(value, bool) else str(value)


def generations_of(run: Path) -> dict[int, Path]:
    """The agent files of evolution's earlier winners, oldest first."""
    files = (run / GENERATIONS).glob("*.safetensors")
    return dict(sorted((int(path.stem), path) for path in files if path.stem.isdecimal()))


def endings_of(run: Path) -> dict[str, int]:
    """How often each cause ended an episode of a live game, commonest first."""
    return _endings(run / EPISODES, _stamp(run / EPISODES))


@lru_cache(maxsize=64)
def _endings(path: Path, stamp: object) -> dict[str, int]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        events = parsed_rows([line for line in file if b'"end":' in line])
        return dict(Counter(str(each.get("end")) for each in events).most_common())
    return {}
