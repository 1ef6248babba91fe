"""The built-in games. Each is a package with `Options`, `define(options)` and a `settings.toml`."""

import importlib
import os
import pkgutil
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from types import ModuleType
from typing import Any

from playmill.engine.game import Game
from playmill.errors import unknown
from playmill.files import read_input
from playmill.settings import Settings

Files = Mapping[str, bytes]


@cache
def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.ispkg]


def package(name: str) -> ModuleType:
    if name not in names():
        raise unknown("game", str(name), names())
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def make(name: str, /, **options: Any) -> Game:
    """The game `name`, with any options changed from their defaults."""
    return from_options(name, options)


def from_options(name: str, options: Mapping[str, Any], prefix: str = "", kept: Files | None = None) -> Game:
    """As `make`. Errors put `prefix` before an option's name. Files that are not among `kept` are read."""
    parsed, kept = package(name).Options.parse(options, prefix), kept or {}
    files = tuple((path, kept.get(path) or read_input(path)) for path in parsed.files(kept))
    return _define(name, parsed, files)


def varied(game: Game, changes: Mapping[str, Any], prefix: str = "") -> Game:
    """`game` with some options changed. It keeps its copies of files, unless a change names them anew."""
    named = {os.fspath(each) for change in changes.values() for each in _texts(change)}
    kept = {path: data for path, data in game.files.items() if path not in named}
    return from_options(game.name, game.options.model_dump() | dict(changes), prefix, kept)


def with_settings(game: Game, settings: Mapping[str, Any] | None) -> Game:
    """`settings` is a command's `--set`, as in `{"game.colours": 6}`."""
    changes = {key.lower().removeprefix("game."): each for key, each in (settings or {}).items()}
    return varied(game, changes, "game.") if changes else game


def _texts(value: Any) -> list[Any]:
    return [
        each
        for each in (value if isinstance(value, list | tuple) else [value])
        if isinstance(each, str | os.PathLike)
    ]


def as_game(game: Game | str) -> Game:
    return game if isinstance(game, Game) else make(game)


@lru_cache(maxsize=64)
def _define(name: str, options: Settings, files: tuple[tuple[str, bytes], ...]) -> Game:
    define = package(name).define
    return define(options, dict(files)) if files else define(options)


def bundled(name: str) -> dict[str, Path]:
    """The agent files that the game ships, by their names."""
    folder = Path(__file__).with_name(name.replace("-", "_"))
    return {path.stem: path for path in sorted(folder.glob("*.safetensors"))} if name in names() else {}


def tuned_settings(name: str) -> dict[str, Any]:
    """The training settings that the game ships."""
    return tomllib.loads((resources.files(package(name)) / "settings.toml").read_text("utf-8"))
