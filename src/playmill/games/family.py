"""What makes a game from options, wherever it is defined."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.settings import Settings


@dataclass(frozen=True, eq=False)
class Family:
    options: type[Settings]
    define: Callable[..., Game]
    settings: Mapping[str, Any] = field(default_factory=dict)
    """For training it."""
    about: str | None = None
    named_as: str | None = None
    """What `make` takes. None for a game that a program built."""
    sources: Mapping[str, bytes] = field(default_factory=dict)
    """Of a user's game: its file, then those that it imported, by their full paths."""


def fixed(game: Game) -> Callable[[Settings], Game]:
    """The `define` of a game that has none."""

    def define(options: Settings) -> Game:
        if options != game.options:
            raise InputError(f"the options of {game.name} can change only if its file has define(options)")
        return game

    return define
