"""A game, packed for a machine that has none of the user's files."""

import json
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from playmill import games
from playmill.engine.game import Game
from playmill.errors import InputError


class Parcel(NamedTuple):
    named_as: str
    options: str
    files: tuple[tuple[str, bytes], ...]
    sources: tuple[tuple[str, bytes], ...]


def parcel_of(game: Game) -> Parcel:
    family = games.family_of(game)
    if family.named_as is None:
        raise InputError(f"{game.name} must be in a file of its own to reach a cluster")
    paths = {Path(path): text for path, text in family.sources.items()}
    folder = next(iter(paths), Path()).parent
    # What it imports from elsewhere must be installed on every machine.
    beside = {path.relative_to(folder).as_posix(): paths[path] for path in paths if folder in path.parents}
    options = game.options.model_dump_json()
    return Parcel(next(iter(beside), family.named_as), options, (*game.files.items(),), (*beside.items(),))


def game_in(parcel: Parcel) -> Game:
    name = str(Path(_unpacked(parcel.sources).name, parcel.named_as)) if parcel.sources else parcel.named_as
    return games.named(name, json.loads(parcel.options), dict(parcel.files))


@cache
def _unpacked(sources: tuple[tuple[str, bytes], ...]) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="playmill-")
    for name, text in sources:
        (path := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    return folder
