"""Finds the tracks that a user names: built in, generated, or in a file of any format."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from playmill.errors import InputError, unknown
from playmill.games.racing.documents import members, parsed, unpacked
from playmill.games.racing.tracks.ald_file import ald_track
from playmill.games.racing.tracks.built_in import BUILT_IN, generated
from playmill.games.racing.tracks.csv_file import csv_line
from playmill.games.racing.tracks.line_files import geojson_line, npy_line
from playmill.games.racing.tracks.line_track import line_track
from playmill.games.racing.tracks.track import Track

MAX_TRACKS = 1000
_GENERATED = re.compile(r"generated(?::(\d{1,15})(?:-(\d{1,15}))?)?", re.IGNORECASE)
_USUAL_SEEDS = range(64)


def is_file(name: str) -> bool:
    """A built-in name wins over a file of that name."""
    if name.lower() in BUILT_IN or _GENERATED.fullmatch(name):
        return False
    if Path(name).name == name and not Path(name).suffix and not Path(name).exists():
        raise unknown("track", name, [*BUILT_IN, "generated", "generated:N", "generated:FIRST-LAST"])
    return True


def each_name(names: Iterable[str]) -> list[str]:
    """With a name for each track of a range of generated ones."""
    single: list[str] = []
    for name in names:
        if match := _GENERATED.fullmatch(name):
            seeds = range(int(match[1]), int(match[2] or match[1]) + 1) if match[1] else _USUAL_SEEDS
            if not seeds:
                raise InputError(f"{name}: the first seed is after the last")
            single += [f"generated:{seed}" for seed in seeds[: MAX_TRACKS + 1]]
        else:
            single.append(name)
        if len(single) > MAX_TRACKS:
            raise InputError(f"a game may have at most {MAX_TRACKS:,} tracks")
    return single


@cache
def _built_in(name: str) -> Track:
    return BUILT_IN[name]()


@lru_cache(maxsize=64)
def load_track(name: str, data: bytes | None, width: float, scale: float | None) -> Track:
    """`data` is a file's contents, which decide its format. `width` and `scale` are for centre lines."""
    if data is None:
        return _built_in(name.lower()) if name.lower() in BUILT_IN else generated(int(name.partition(":")[2]))
    try:
        data = unpacked(data)
        if data.startswith(b"\x93NUMPY"):
            return line_track(npy_line(data), width, scale)
        if not re.match(rb"\W*{", data[:4096]) and Path(name).suffix.lower() not in (
            ".track",
            ".geojson",
            ".json",
        ):
            return line_track(csv_line(data), width, scale)
        document = parsed(data)
        keys = members(document, "a track")
        if "neuralnetwork" in keys:
            raise InputError("it is a network, not a track")
        return (
            line_track(geojson_line(document), width, scale)
            if "type" in keys and "tiles" not in keys
            else ald_track(document)
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
