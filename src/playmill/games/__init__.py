"""Finds games by name. A built-in one is a package with `Options`, `define(options)` and a `settings.toml`.

Only `make`, `named` and `as_game` run a user's file. A name read from an agent or a run never does.
"""

import importlib
import os
import pkgutil
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from typing import Any

from playmill.engine.faults import GameError, users_code
from playmill.engine.game import Game
from playmill.errors import InputError, unknown
from playmill.files import Source, read_input
from playmill.games.family import Family, fixed
from playmill.games.own_file import family_in
from playmill.settings import Settings

Files = Mapping[str, bytes]
GYM = "gym:"
_named: dict[str, Family] = {}
"""The games that the user has named in this process, but for the built-in ones."""


@cache
def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.ispkg]


def make(name: Source, /, **options: Any) -> Game:
    """A built-in game, `gym:ID` or a game's file, with any options changed from their defaults."""
    return named(os.fspath(name) if isinstance(name, os.PathLike) else str(name), options)


def named(name: str, options: Mapping[str, Any], kept: Files | None = None) -> Game:
    if name.lower().endswith(".py"):
        return as_game(_made(family_in(name), options, kept=kept))
    if name.startswith(GYM):
        return as_game(_made(_gym(name), options))
    if name not in names() and name not in _named:
        if Path(f"{name}.py").is_file():
            raise InputError(f"unknown game {name!r}; did you mean the file {name}.py?")
        raise unknown("game", name, [*names(), "FILE.py", f"{GYM}ID"])
    return from_options(name, options, kept=kept)


def as_game(game: Game | Source) -> Game:
    """From now on, agents and runs of this game can be opened."""
    if not isinstance(game, Game):
        return make(game)
    if game.name not in names():
        _named[game.name] = family_of(game)
    elif game.family and game.family is not _built_in(game.name):
        raise GameError(f"{game.family.named_as}: {game.name!r} is the name of a built-in game")
    return game


def family_of(game: Game) -> Family:
    return game.family or _only(game)


def from_options(name: str, options: Mapping[str, Any], prefix: str = "", kept: Files | None = None) -> Game:
    """Errors put `prefix` before an option's name. Files that are not among `kept` are read."""
    if name in names():
        return _made(_built_in(name), options, prefix, kept)
    if isinstance(name, str) and name in _named:
        return _made(_named[name], options, prefix, kept)
    # Gymnasium imports the module in MODULE:ID, and hands the arguments to an environment's code.
    if str(name).startswith(GYM) and name.count(":") == 1 and not options.get("arguments"):
        return _made(_gym(name), options, prefix, kept)
    how = name if str(name).startswith(GYM) else "FILE.py"
    raise InputError(
        f"its game, {name!r:.80}, is not built in: if you trust its code, name it with --game {how}"
    )


def varied(game: Game, changes: Mapping[str, Any], prefix: str = "") -> Game:
    """`game` with some options changed. It keeps its copies of files, unless a change names them anew."""
    named = {os.fspath(each) for change in changes.values() for each in _texts(change)}
    kept = {path: data for path, data in game.files.items() if path not in named}
    return _made(family_of(game), game.options.model_dump() | dict(changes), prefix, kept)


def with_settings(game: Game, settings: Mapping[str, Any] | None) -> Game:
    """`settings` is a command's `--set`, as in `{"game.colours": 6}`."""
    changes = {key.lower().removeprefix("game."): each for key, each in (settings or {}).items()}
    return varied(game, changes, "game.") if changes else game


def bundled(name: str) -> dict[str, Path]:
    """The agent files that the game ships, by their names."""
    if name not in names():
        return {}
    folder = Path(__file__).with_name(name.replace("-", "_"))
    return {path.stem: path for path in sorted(folder.glob("*.safetensors"))}


def _texts(value: Any) -> list[Any]:
    return [
        each
        for each in (value if isinstance(value, list | tuple) else [value])
        if isinstance(each, str | os.PathLike)
    ]


@cache
def _built_in(name: str) -> Family:
    package = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    settings = tomllib.loads((resources.files(package) / "settings.toml").read_text("utf-8"))
    return Family(package.Options, package.define, settings, package.__doc__, name)


@cache
def _gym(name: str) -> Family:
    from playmill.games import gym_game

    return Family(gym_game.Options, lambda options: gym_game.define(name, options), named_as=name)


@lru_cache(maxsize=64)
def _only(game: Game) -> Family:
    return Family(type(game.options), fixed(game))


def _made(family: Family, options: Mapping[str, Any], prefix: str = "", kept: Files | None = None) -> Game:
    parsed, kept = family.options.parse(options, prefix), kept or {}
    files = tuple((path, kept.get(path) or read_input(path)) for path in parsed.files(kept))
    return _define(family, parsed, files)


@lru_cache(maxsize=64)
def _define(family: Family, options: Settings, files: tuple[tuple[str, bytes], ...]) -> Game:
    if not family.sources:
        game = family.define(options, dict(files)) if files else family.define(options)
    else:
        with users_code():
            game = replace(family.define(options), options=options)
    # Past the frozen fields, so that `replace` makes a game of no family.
    object.__setattr__(game, "family", family)
    return game
