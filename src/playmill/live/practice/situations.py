"""The strange things that real games do, as scripts. Each changes one frame at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from playmill.live.practice.car import Car

_BRAKING = 0.4
"""Metres a second, in each frame: hard, but no impact."""


@dataclass
class Frame:
    """What the game is about to send and show."""

    car: Car
    packet: np.ndarray
    seconds: float = 0
    """Since the situation began."""
    first: bool = False
    """Whether it begins with this frame."""
    sends: bool = True
    runs: bool = True
    draws: bool = True
    focused: bool = True
    screen: str | None = None
    extra_packets: list[bytes] = field(default_factory=list)

    def halt(self, speed: float = 0) -> None:
        self.car.slow_to(max(speed, self.car.speed - _BRAKING))


class Situation(NamedTuple):
    script: Callable[[Frame], None]
    end: str | None
    """How the episode should end, if it should."""
    seconds: float = math.inf
    """A crash lasts until the car is reset."""
    speed: float = 0
    """The least at which it can begin."""


def _impact(frame: Frame) -> None:
    frame.car.slow_to(0)


def _impact_and_dialog(frame: Frame) -> None:
    """A notice covers the game while its packets go on, just as recovery wants to press."""
    _impact(frame)
    frame.screen = "notice" if frame.seconds < 1.5 else None


def _flipped(frame: Frame) -> None:
    frame.halt()
    frame.packet["angles"][0, 2] = 3.0


def _stuck(frame: Frame) -> None:
    frame.halt()
    frame.packet["throttle"] = 255


def _offroad(frame: Frame) -> None:
    frame.packet["rumble"] = 0.6


def _offroute(frame: Frame) -> None:
    frame.halt(1)
    yaw = frame.packet["angles"][0, 0]
    frame.packet["position"] -= min(30, 60 * frame.seconds) * np.array([math.cos(yaw), 0, -math.sin(yaw)])


def _reversing(frame: Frame) -> None:
    frame.halt()
    yaw = frame.packet["angles"][0, 0]
    frame.packet["position"] -= 1.2 * frame.seconds * np.array([math.sin(yaw), 0, math.cos(yaw)])
    frame.packet["throttle"] = 0


def _circling(frame: Frame) -> None:
    frame.halt()
    angle = 3 * frame.seconds
    frame.packet["position"] += 1.2 * np.array([1 - math.cos(angle), 0, math.sin(angle)])
    frame.packet["throttle"] = 0


def _sinking(frame: Frame) -> None:
    _ford(frame)
    frame.halt(2)
    frame.packet["position"][0, 1] = -3 * min(frame.seconds, 1)


def _ford(frame: Frame) -> None:
    frame.packet["puddle"].view("<i4")[:] = 1


def _teleport(frame: Frame) -> None:
    if frame.first:
        frame.car.put_down(frame.car.place + 0.3)


def _jump(frame: Frame) -> None:
    flight = frame.seconds / 1.1
    frame.packet["rumble"] = 0.6
    if flight < 1:
        frame.packet["suspension"], frame.packet["position"][0, 1] = 0, 12 * flight * (1 - flight)
    elif flight < 1.04:
        frame.car.slow_to(frame.car.speed - 2.5)


def _steep_hill(frame: Frame) -> None:
    frame.halt(0.9)
    frame.packet["throttle"] = 255


def _braking_in_a_stutter(frame: Frame) -> None:
    """Over 4 m/s go between two packets, which are further apart than a tick."""
    frame.car.slow_to(frame.car.speed - 0.95)
    frame.sends = frame.first


def _bad_packets(frame: Frame) -> None:
    broken, shuffled = frame.packet.copy(), frame.packet.copy()
    broken["position"] = math.nan
    shuffled["speed"], shuffled["position"] = 500 + frame.packet["speed"], frame.packet["velocity"]
    frame.extra_packets = [broken.tobytes(), shuffled.tobytes(), frame.packet.tobytes()[:300]]


def _silent_pause(frame: Frame) -> None:
    frame.runs, frame.sends, frame.screen = False, False, "menu"


def _frozen_pause(frame: Frame) -> None:
    frame.runs, frame.screen = False, "menu"


def zeros_pause(frame: Frame) -> None:
    frame.runs, frame.screen, stamp = False, "menu", frame.packet["timestamp"].copy()
    frame.packet = np.zeros_like(frame.packet)
    frame.packet["timestamp"] = stamp


def _rewind(frame: Frame) -> None:
    zeros_pause(frame)
    frame.screen = None
    if frame.first:
        frame.car.put_down(frame.car.place - 0.04)


def _loading(frame: Frame) -> None:
    frame.runs = frame.sends = frame.draws = False


def _hitch(frame: Frame) -> None:
    """The car is far slower when the packets come back."""
    _loading(frame)
    frame.car.slow_to(3)


def _frozen_picture(frame: Frame) -> None:
    frame.draws = False


def _other_window(frame: Frame) -> None:
    frame.focused = False


SITUATIONS = {
    "impact": Situation(_impact, "impact", speed=10),
    "impact under a notice": Situation(_impact_and_dialog, "impact", speed=10),
    "roll-over": Situation(_flipped, "flipped"),
    "wedged": Situation(_stuck, "stuck"),
    "on the grass": Situation(_offroad, "offroad"),
    "wrong turn": Situation(_offroute, "offroute"),
    "reversing": Situation(_reversing, "noprogress"),
    "circling": Situation(_circling, "noprogress"),
    "lake": Situation(_sinking, "submerged"),
    "ford": Situation(_ford, None, 1.2),
    "teleport": Situation(_teleport, None, 0.3, speed=8),
    "jump": Situation(_jump, None, 1.35, speed=10),
    "steep hill": Situation(_steep_hill, None, 6),
    "braking in a stutter": Situation(_braking_in_a_stutter, None, 0.08, speed=10),
    "bad packets": Situation(_bad_packets, None, 1),
    "silent pause": Situation(_silent_pause, "telemetry_lost", 0.8),
    "pause with zeros": Situation(zeros_pause, "paused", 0.8),
    "frozen pause": Situation(_frozen_pause, "paused", 0.8),
    "rewind": Situation(_rewind, "paused", 1.5),
    "loading": Situation(_loading, "telemetry_lost", 1.1),
    "hitch": Situation(_hitch, "telemetry_lost", 0.4, speed=10),
    "frozen picture": Situation(_frozen_picture, "frame_lost", 2, speed=5),
    "another window": Situation(_other_window, "focus_lost", 0.8),
}
