"""Drives a real game that cannot be paused: its screen and telemetry in, a gamepad out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playmill.live.checkup import capture_screen, doctor
    from playmill.live.laps import run
    from playmill.live.recording import record
    from playmill.live.route_making import make_route
    from playmill.live.telemetry import probe
    from playmill.live.training import pretrain, resume, train

__all__ = ["capture_screen", "doctor", "make_route", "pretrain", "probe", "record", "resume", "run", "train"]

# Imported on first use: the pad's process, and a probe, must start at once.
_HOMES = {
    "capture_screen": "checkup",
    "doctor": "checkup",
    "make_route": "route_making",
    "pretrain": "training",
    "probe": "telemetry",
    "record": "recording",
    "resume": "training",
    "run": "laps",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'playmill.live' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
