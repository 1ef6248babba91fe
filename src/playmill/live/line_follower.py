"""A scripted driver, for demonstrations where nobody wants to drive. It steers by the game's driving line."""

import math
import random

from playmill.live.packets import Sample
from playmill.live.pads import Command

_PULL, _DAMPING_S, _SMOOTHING_S, _PEDAL_PER_M_S = 0.9, 0.45, 0.08, 0.25
_TWITCH_S, _SURGE_S, _STOP_EVERY_S, _STOPPED_M_S = 0.1, 23.0, (8, 20), 0.3


class LineFollower:
    def __init__(self, speed: float, sloppiness: float = 1.0, seed: int | None = None) -> None:
        """A sloppy driver shows what other actions do, and how to set off, and how to regain the line."""
        self._speed, self._sloppiness, self._random = speed, sloppiness, random.Random(seed)
        self._time: float | None = None
        self._line = self._drift = self._twitched = 0.0
        self._twitch, self._stops_at = Command(), 0.0

    def command(self, sample: Sample, now: float) -> Command:
        if self._time is None or now - self._time > 0.5:
            self._time, self._line, self._drift = now, sample.line, 0.0
        elif (interval := now - self._time) > 0:
            self._drift += ((sample.line - self._line) / interval - self._drift) * min(
                1, interval / _SMOOTHING_S
            )
            self._time, self._line = now, sample.line
        if now - self._twitched >= _TWITCH_S * 0.9:
            # Anew at each decision, so that the last action says little about the next.
            self._twitched = now
            self._twitch = Command(self._random.gauss(0, 0.12), self._random.gauss(0, 0.2))
        wanted = self._speed * (1 + 0.2 * self._sloppiness * math.sin(math.tau * now / _SURGE_S))
        straying = sample.line + _DAMPING_S * self._drift
        wanted *= min(max(1.4 - 1.5 * abs(straying), 0.4), 1)
        steer = -_PULL * straying + self._sloppiness * self._twitch.steer
        pedal = 0.15 + _PEDAL_PER_M_S * (wanted - sample.velocity[2]) + self._sloppiness * self._twitch.pedal
        if self._sloppiness and now >= self._stops_at:
            pedal = -1
            if sample.velocity[2] < _STOPPED_M_S:
                self._stops_at = now + self._random.uniform(*_STOP_EVERY_S)
        return Command(steer, pedal).bounded()
