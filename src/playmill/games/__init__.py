"""The built-in games. Each is a package with `Options`, `define(options)` and a `settings.toml`."""

import importlib
import pkgutil
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import resources
from types import ModuleType
from typing import Any

from playmill.engine.game import Game
from playmill.errors import unknown
from playmill.settings import Settings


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


def from_options(name: str, options: Mapping[str, Any], prefix: str = "") -> Game:
    """As `make`. Errors put `prefix` before an option's name."""
    return _define(name, package(name).Options.parse(options, prefix))


def as_game(game: Game | str) -> Game:
    return game if isinstance(game, Game) else make(game)


@lru_cache(maxsize=64)
def _define(name: str, options: Settings) -> Game:
    return package(name).define(options)


def tuned_settings(name: str) -> dict[str, Any]:
    """The training settings that the game ships."""
    return tomllib.loads((resources.files(package(name)) / "settings.toml").read_text("utf-8"))
