"""Follows the car along the route: its place, what the agent is told, its reward, and the episode's end."""

import math
from typing import NamedTuple

import numpy as np

from playmill.live import guards
from playmill.live.guards import Moment
from playmill.live.packets import Sample, turned
from playmill.live.profile import Profile
from playmill.live.reward import tick_reward
from playmill.live.rig import Reading
from playmill.live.route import SPACING, Place, Route

_AHEAD = 8.0 * np.arange(1, 11)
FEATURE_COUNT = 11 + 2 * len(_AHEAD)
COMPLETE = "route_complete"


class Verdict(NamedTuple):
    reward: float = 0.0
    end: str | None = None
    lap_s: float | None = None
    """Of a lap, or an open route, that this tick finished."""

    @property
    def terminal(self) -> bool:
        return self.end in guards.CRASHES


class Referee:
    def __init__(self, route: Route, profile: Profile) -> None:
        self.route, self._profile, self._limits = route, profile, profile.guards
        self._kept_s = 1 + max(each for name, each in self._limits if name.endswith("_s"))
        self._history: list[Moment] = []
        self._pictured: tuple[float | None, Sample | None] = None, None
        self._sample: Sample | None = None
        self.place = Place(0)
        self._settles = self._lap_m = self._lap_s = 0.0

    def look(self, reading: Reading) -> str | None:
        """Keep track of the car, at every tick. Gives what interrupts driving, if anything does."""
        sample, before = reading.heard.sample, self._sample
        if reading.frame_changed != self._pictured[0] or self._pictured[1] is None:
            self._pictured = reading.frame_changed, sample if sample.racing else None
        if sample.racing and sample is not before:
            if before is None or guards.is_teleport(before, sample, self._limits):
                self.place, self._history = self.route.find(sample.position, sample.yaw), []
                self._lap_m = self._lap_s = 0.0
            else:
                moved = math.dist(before.position, sample.position)
                self.place = self.route.follow(sample.position, self.place.along, moved)
            self._sample = sample
        return guards.interruption(reading, self._pictured[1], self._limits)

    def forget_place(self) -> None:
        """The car may be put down anywhere, even on a leg of the route that is only metres away."""
        self._sample = None

    def begin(self, reading: Reading) -> None:
        self._history = []
        self._note(reading)

    def judge(self, reading: Reading) -> Verdict:
        if interruption := self.look(reading):
            return Verdict(end=interruption)
        if not self._note(reading):
            return Verdict()
        history, weights = self._history, self._profile.reward
        reward = tick_reward(history, weights, self._limits)
        if crash := guards.crash(history, self._limits):
            self._lap_m = self._lap_s = 0.0
            return Verdict(reward - weights.crash, crash)
        return Verdict(reward, COMPLETE if self.is_at_the_end else None, self._finished_lap())

    @property
    def is_at_the_end(self) -> bool:
        near = guards.in_corridor(self.place, self._limits)
        return not self.route.closed and near and self.place.along >= self.route.length - SPACING

    @property
    def is_ready(self) -> bool:
        """Upright, on the road, near the line and facing along it."""
        sample, place, limits = self._sample, self.place, self._limits
        return (
            sample is not None
            and guards.is_upright(sample, limits)
            and guards.on_road(sample, limits)
            and math.hypot(place.offset, place.height) <= self._profile.recovery.near_m
            and math.cos(sample.yaw - place.heading) > 0.5
            and not self.is_at_the_end
        )

    def features(self, applied: np.ndarray) -> np.ndarray:
        """`applied` is the action that led here."""
        sample, place = self._history[-1].sample, self._history[-1].place
        x, _, z = (self.route.ahead(place.along, _AHEAD) - sample.position).T
        error, (side, _, forward) = sample.yaw - place.heading, sample.velocity
        car = forward, side, sample.yaw_rate, math.sin(sample.pitch), math.sin(sample.roll), sample.rumble
        return np.concatenate(
            [car, (place.offset, math.sin(error), math.cos(error)), *turned(z, x, -sample.yaw), applied]
        )

    def _note(self, reading: Reading) -> bool:
        """Whether a new packet had come."""
        history, now = self._history, reading.heard.arrival
        if history and now <= history[-1].time:
            return False
        if not history:
            self._settles = now + self._limits.grace_s
        furthest = max(self.place.along, history[-1].furthest) if history else self.place.along
        history.append(Moment(now, reading.heard.sample, self.place, furthest, now >= self._settles))
        while len(history) > 2 and now - history[1].time > self._kept_s:
            del history[0]
        return True

    def _finished_lap(self) -> float | None:
        """A lap is the route's length, driven from wherever the car last crashed or was put down."""
        if len(self._history) < 2:
            return None
        before, now = self._history[-2:]
        self._lap_m = self._lap_m + now.furthest - before.furthest
        self._lap_s = self._lap_s + now.time - before.time
        whole = self._lap_m >= self.route.length or (
            self.is_at_the_end and self._lap_m >= 0.9 * self.route.length
        )
        if not whole:
            return None
        lap_s, self._lap_m, self._lap_s = self._lap_s, max(0, self._lap_m - self.route.length), 0.0
        return lap_s
