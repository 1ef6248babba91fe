"""The simulator's car, in the metres and axes of a Horizon packet."""

import math

import numpy as np

from playmill import games
from playmill.engine.cache import Kernel
from playmill.engine.contract import TRIAL
from playmill.errors import InputError
from playmill.games.racing import rules, tracks_of
from playmill.games.racing.camera import chase_view
from playmill.games.racing.layout import TICKS_PER_SECOND, Params
from playmill.games.racing.options import MAX_TICKS, Options
from playmill.live.packets import DTYPES, HORIZON
from playmill.live.pads import NEUTRAL, Command

Array = np.ndarray
PIXELS_PER_METRE = 16
# The strip along each wall rumbles, as a verge does.
_VERGE, _RUMBLE = 0.8, 0.6
_LOOK_AHEAD = 8 * PIXELS_PER_METRE


@Kernel
def _put_down(states: Array, params: Params, trials: Array) -> None:
    rules.start(states[0], params, 0, trials[0])


class Car:
    def __init__(self, track: str) -> None:
        self._game = games.make("racing", track=track, ticks=MAX_TICKS, sensors=["speed"])
        assert isinstance(self._game.options, Options)
        tracks = tracks_of(self._game.options, self._game.files)
        if len(tracks) > 1 or not tracks[0][1].closed:
            raise InputError(f"the practice game needs one closed track, and {track} is not that")
        self._track, self._state = tracks[0][1], self._game.new(0)
        self._fields = self._state.block[0]
        self._command, self._ticks = NEUTRAL, 0
        self.put_down(0)

    @property
    def place(self) -> float:
        """As a share of the lap."""
        return float(self._fields["logs"]["along"][0]) / self._track.length

    @property
    def speed(self) -> float:
        return math.hypot(*self._fields["velocity"][:, 0]) / PIXELS_PER_METRE

    def put_down(self, place: float) -> None:
        """At rest, on the centre line."""
        _put_down(self._state.block, self._game.params, np.array([(0, 0, 0, place % 1, MAX_TICKS)], TRIAL))

    def slow_to(self, speed: float) -> None:
        if self.speed > max(speed, 0):
            self._fields["velocity"] *= max(speed, 0) / self.speed

    def step(self, command: Command) -> None:
        self._command, self._ticks = command, self._ticks + 1
        # So that a game left running for days never meets the simulator's own time limit.
        if self._fields["logs"]["ticks"][0] > MAX_TICKS - 10:
            self.put_down(self.place)
        self._state.apply([command.steer, max(command.pedal, 0), 0, max(-command.pedal, 0), 0])

    def picture(self, width: int, height: int) -> Array:
        return chase_view(self._state, width, height)

    def packet(self) -> np.ndarray:
        """An array of one. The simulator's y points down the map, so it is −z."""
        fields, command = self._fields, self._command
        position, right, velocity = (
            complex(*fields[name][:, 0]) for name in ("position", "right", "velocity")
        )
        own = velocity / right / PIXELS_PER_METRE
        # As a driving line does, it tells where the car is heading, and not only where it is.
        line = self._offset(position - 1j * right * _LOOK_AHEAD)
        values = {
            "racing": 1,
            "timestamp": self._ticks * 1000 // TICKS_PER_SECOND % 2**32,
            "rpm": (9000, 1000, 1000 + 100 * self.speed),
            "velocity": (own.real, 0, -own.imag),
            "turning": (0, fields["spin"][0], 0),
            "angles": (np.angle(right), 0, 0),
            "suspension": 0.4,
            "rumble": _RUMBLE * (abs(self._offset(position)) > _VERGE),
            "position": (position.real / PIXELS_PER_METRE, 0, -position.imag / PIXELS_PER_METRE),
            "speed": abs(own),
            "race_time": self._ticks / TICKS_PER_SECOND,
            "throttle": round(255 * max(command.pedal, 0)),
            "brake": round(255 * max(-command.pedal, 0)),
            "gear": 1,
            "steer": round(127 * command.steer),
            "line": round(127 * min(max(line, -1), 1)),
        }
        packet = np.zeros(1, DTYPES[HORIZON])
        for name, value in values.items():
            packet[name] = value
        return packet

    def _offset(self, point: complex) -> float:
        """To the right of the centre line, as a share of the way to the wall."""
        track, steps = self._track, len(self._track.points) - 1
        near = (round(self.place * steps) + np.arange(-8, 80)) % steps
        offsets = point - track.points[near] @ (1, 1j)
        nearest = np.abs(offsets).argmin()
        return float((offsets[nearest] / complex(*track.tangents[near[nearest]])).imag / (track.width / 2))
