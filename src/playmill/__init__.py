"""Playmill trains game-playing agents in minutes on one workstation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from playmill.errors import InputError, PlaymillError

if TYPE_CHECKING:
    from playmill.agents.exporting import export
    from playmill.agents.loading import load
    from playmill.arena.evaluation import evaluate, exploitability
    from playmill.arena.game_check import check_game
    from playmill.checks.receipts import check, compare_receipts
    from playmill.games import make
    from playmill.games.racing.survey import track
    from playmill.runs.api import resume, train
    from playmill.runs.sweep import sweep
    from playmill.web.playing import play
    from playmill.web.serving import serve
    from playmill.web.watching import watch

__all__ = [
    "InputError",
    "PlaymillError",
    "check",
    "check_game",
    "compare_receipts",
    "evaluate",
    "exploitability",
    "export",
    "load",
    "make",
    "play",
    "resume",
    "serve",
    "sweep",
    "track",
    "train",
    "watch",
]

# Imported on first use, since Numba and PyTorch take seconds.
_HOMES = {
    "check": "checks.receipts",
    "check_game": "arena.game_check",
    "compare_receipts": "checks.receipts",
    "evaluate": "arena.evaluation",
    "exploitability": "arena.evaluation",
    "export": "agents.exporting",
    "load": "agents.loading",
    "make": "games",
    "play": "web.playing",
    "resume": "runs.api",
    "serve": "web.serving",
    "sweep": "runs.sweep",
    "track": "games.racing.survey",
    "train": "runs.api",
    "watch": "web.watching",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "live":
        return import_module(f"{__name__}.live")
    if name not in _HOMES:
        raise AttributeError(f"module 'playmill' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
