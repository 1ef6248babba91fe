"""The built-in games. Each is a package with `Options`, `define(options)` and a `settings.toml`."""

import importlib
import pkgutil
import tomllib
from functools import lru_cache
from importlib import resources
from types import ModuleType
from typing import Any

from playmill.engine.game import Game
from playmill.errors import unknown
from playmill.settings import Settings


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.ispkg]


def package(name: str) -> ModuleType:
    if name not in names():
        raise unknown("game", str(name), names())
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def make(name: str, /, **options: Any) -> Game:
    """The game `name`, with any options changed from their defaults."""
    return _define(name, package(name).Options.parse(options))


@lru_cache(maxsize=64)
def _define(name: str, options: Settings) -> Game:
    return package(name).define(options)


def tuned_settings(name: str) -> dict[str, Any]:
    """The training settings that the game ships."""
    return tomllib.loads((resources.files(package(name)) / "settings.toml").read_text("utf-8"))
