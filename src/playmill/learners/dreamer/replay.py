"""Experience on disk: files that only grow, each the consecutive steps of one game.

A step is a record of fixed size with a checksum, so whatever a crash leaves is either whole or left out.
Nothing is kept in memory; the system's file cache makes reading fast.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from playmill.agents.dreamer.spaces import Spaces
from playmill.errors import InputError, PlaymillError
from playmill.files import load_arrays, save_arrays

Array = np.ndarray
Catalogue = dict[Path, int]
"""Files, oldest first, and the steps in each."""
OBSERVED = "observed."
REPLAY, DEMOS = "replay", "demos"
"""Their folders in a run."""
_KIND, _VERSION, _HEADER = "replay", 1, "header.safetensors"
_FILES_IN_BUDGET = 32
_TRIES = 1000


def step_dtype(spaces: Spaces) -> np.dtype:
    """`action` and `reward` are those that led to the observation. `last` ends an episode in any way, and
    `terminal` only where the game itself has ended."""
    return np.dtype(
        [
            ("checksum", "<u4"),
            ("reward", "<f4"),
            ("decisions", "<i8"),
            ("action", "<f4", (spaces.actions,)),
            *((OBSERVED + name, "<f4", shape) for name, shape in spaces.vectors.items()),
            *((OBSERVED + name, "u1", shape) for name, shape in spaces.images.items()),
            *((flag, "?") for flag in ("first", "last", "terminal")),
        ],
        align=True,
    )


def _bytes_of(steps: Array) -> Array:
    return steps.view(np.uint8).reshape(len(steps), -1)


def _checksums(steps: Array) -> list[int]:
    return [zlib.crc32(row[4:]) for row in _bytes_of(steps)]


def catalogue_of(folder: Path, dtype: np.dtype, source: Mapping[str, Any]) -> Catalogue:
    """`source` is all that gives steps their meaning, such as the game's rate. It must be the folder's."""
    if not (folder / _HEADER).is_file():
        raise InputError(f"{folder} is not a replay folder: it has no {_HEADER}")
    found = load_arrays(folder / _HEADER, _KIND, _VERSION)[0]
    for key, own in _header(dtype, source).items():
        if found.get(key) != own:
            raise InputError(f"{folder} was recorded with {key} = {found.get(key)!r:.200}, not {own!r:.200}")
    return files_in(folder, dtype)


def files_in(folder: Path, dtype: np.dtype) -> Catalogue:
    return {path: path.stat().st_size // dtype.itemsize for path in sorted(folder.glob("[0-9]*.steps"))}


def _header(dtype: np.dtype, source: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: list(dtype[name].shape) for name in dtype.names or () if dtype[name].shape}
    return {**source, "fields": fields}


class Replay:
    """Writes a folder. A step is safe from the death of this process as soon as it is added."""

    def __init__(self, folder: Path, dtype: np.dtype, source: Mapping[str, Any], budget: float) -> None:
        """`budget` is in bytes."""
        if not (folder / _HEADER).exists():
            folder.mkdir(parents=True, exist_ok=True)
            save_arrays(folder / _HEADER, _KIND, _VERSION, _header(dtype, source), {})
        self._folder, self.dtype, self._capacity = folder, dtype, budget / dtype.itemsize
        self._counts = catalogue_of(folder, dtype, source)
        self._number = max((int(path.stem) for path in self._counts), default=0)
        self._open: dict[int, tuple[Path, BinaryIO]] = {}

    def add(self, step: Array, game: int = 0, games: int = 1) -> None:
        """`step` is an array of one."""
        if game not in self._open:
            self._number += 1
            path = self._folder / f"{self._number:08}.steps"
            self._open[game], self._counts[path] = (path, path.open("xb")), 0
        path, file = self._open[game]
        step["checksum"] = _checksums(step)
        file.write(step.data)
        file.flush()
        self._counts[path] += 1
        # Small enough to be dropped a little at a time; whole episodes, unless one has no end.
        if self._counts[path] >= self._capacity / (_FILES_IN_BUDGET * games) * (1 if step["last"] else 4):
            self._open.pop(game)[1].close()

    def catalogue(self) -> Catalogue:
        """Deletes what is past the budget. Another thread may be adding steps."""
        counts, in_use = dict(self._counts), {path for path, _ in list(self._open.values())}
        excess = sum(counts.values()) - self._capacity
        for path in [path for path in counts if path not in in_use]:
            if excess <= 0:
                break
            excess -= counts.pop(path)
            # Windows refuses while the learner reads it. It is then deleted next time.
            with suppress(PermissionError):
                path.unlink(missing_ok=True)
                del self._counts[path]
        return counts

    def decisions(self) -> int:
        """How many had been made when the newest whole step was added."""
        step, newest = np.zeros(1, self.dtype), 0
        for path, count in self._counts.items():
            if any(read(path, place, step) for place in reversed(range(count))):
                newest = max(newest, int(step["decisions"][0]))
        return newest

    def close(self) -> None:
        while self._open:
            with suppress(OSError):  # a full disk, which `add` has reported
                self._open.popitem()[1][1].close()


def read(path: Path, start: int, out: Array) -> bool:
    """Whether all of these steps are there, and whole."""
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        file.seek(start * out.itemsize)
        return (
            file.readinto(_bytes_of(out).data) == out.nbytes and _checksums(out) == out["checksum"].tolist()
        )
    return False


def fill_sequence(catalogue: Catalogue, random: np.random.Generator, out: Array) -> None:
    """Consecutive steps from a random place. Where a file is too short, another follows as a new episode."""
    filled = 0
    for path, start, count in _places(catalogue, random, len(out)):
        part = out[filled : filled + count]
        if read(path, start, part):
            part["first"][0], filled = True, filled + len(part)
            if filled == len(out):
                return
    raise PlaymillError(f"the steps in {next(iter(catalogue)).parent} are damaged or missing")


def _places(
    catalogue: Catalogue, random: np.random.Generator, length: int
) -> Iterator[tuple[Path, int, int]]:
    paths, counts = list(catalogue), np.fromiter(catalogue.values(), np.int64)
    ends = counts.cumsum()
    for _ in range(_TRIES + length):
        step = int(random.integers(ends[-1]))
        file = int(ends.searchsorted(step, "right"))
        count = int(counts[file])
        # The step may be anywhere in its sequence, so those at a file's ends are replayed like the rest.
        start = step - int(ends[file]) + count - int(random.integers(length))
        yield paths[file], max(0, min(start, count - length)), min(count, length)
