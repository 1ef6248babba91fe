"""A live game, or a recording of one, as an `Environment` of one episode at a time."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from playmill.engine.device import CPU
from playmill.live.capture import FRAME
from playmill.live.pads import Command
from playmill.live.profile import TICKS_PER_DECISION, Profile
from playmill.live.recovery import Waiter
from playmill.live.referee import COMPLETE, FEATURE_COUNT, Referee, Verdict
from playmill.live.rig import Reading, Ticks

Event = dict[str, Any]
CAMERA = "camera"
_STEADY_S = 0.2
_WATCHED_DECISIONS, _LOCKED, _COLLAPSED_SHARE = 300, 0.8, 0.8


class Drive:
    """`advance` takes two ticks; or, when an episode ends, until the next one can start."""

    device = CPU

    def __init__(
        self, ticks: Ticks, referee: Referee, waiter: Waiter, profile: Profile, tell: Callable[[Event], None]
    ) -> None:
        self._ticks, self._referee, self._waiter, self._tell = ticks, referee, waiter, tell
        self._scale = np.array([profile.pad.steering, 1.0])
        self.observations, self.final_observations = np.zeros((2, 1, FEATURE_COUNT), np.float32)
        self.extras, self.final_extras = ({CAMERA: np.zeros((1, *FRAME), np.uint8)} for _ in range(2))
        self.rewards, self.masks = np.zeros((1, 1), np.float32), np.zeros((1, 0), bool)
        self.terminated, self.truncated = np.zeros((2, 1), bool)
        self.players = self.final_players = np.zeros(1, np.int64)
        self.ends, self.laps = Counter[str](), list[float]()
        self._steering = deque[float](maxlen=_WATCHED_DECISIONS)
        self._begin()

    def advance(self, actions: np.ndarray) -> None:
        command = Command(*(actions[0].clip(-1, 1) * self._scale).tolist()).bounded()
        readings = list[Reading]()
        verdict = Verdict()
        self.rewards[:] = 0
        while len(readings) < TICKS_PER_DECISION and not verdict.end:
            readings.append(self._ticks.tick(command))
            verdict = self._referee.judge(readings[-1])
            self.rewards += verdict.reward
            if verdict.lap_s:
                self.laps.append(verdict.lap_s)
                self._tell({"event": "lap", "lap_s": verdict.lap_s})
        actions[0] = (self._ticks.applied(command, readings)[:2] / self._scale).clip(-1, 1)
        self._watch_steering(actions[0, 0])
        self.terminated[0], self.truncated[0] = verdict.terminal, bool(verdict.end) and not verdict.terminal
        # An interruption shows a menu or zeros, so the last true observation stands.
        if verdict.end in (None, COMPLETE) or verdict.terminal:
            self._observe(readings[-1], actions[0])
        if verdict.end:
            self._end(verdict)

    def heartbeat(self) -> dict[str, float]:
        last = {"live/lap_s": self.laps[-1]} if self.laps else {}
        return {"live/laps": len(self.laps), **last} | {
            f"ends/{name}": count for name, count in self.ends.copy().items()
        }

    def _end(self, verdict: Verdict) -> None:
        self.final_observations[:], self.final_extras[CAMERA][:] = self.observations, self.extras[CAMERA]
        self.ends[str(verdict.end)] += 1
        self._tell({"event": "end", "end": verdict.end, "terminal": verdict.terminal})
        if verdict.terminal or verdict.end == COMPLETE:
            self._tell({"event": "recovered", "by": self._waiter.recover(restart=verdict.end == COMPLETE)})
        self._begin()

    def _begin(self) -> None:
        waiter = self._waiter
        waiter.wait(lambda: not waiter.interruption, _STEADY_S)
        self._referee.begin(waiter.reading)
        self._observe(waiter.reading, np.zeros(2))

    def _observe(self, reading: Reading, applied: np.ndarray) -> None:
        self.observations[0], self.extras[CAMERA][0] = self._referee.features(applied), reading.frame

    def _watch_steering(self, steer: float) -> None:
        self._steering.append(np.sign(steer) * (abs(steer) > _LOCKED))
        if (
            len(self._steering) == _WATCHED_DECISIONS
            and abs(total := sum(self._steering)) > _COLLAPSED_SHARE * _WATCHED_DECISIONS
        ):
            side = "right" if total > 0 else "left"
            self._steering.clear()
            self._tell({"event": "steering_collapse", "side": side})
            logging.getLogger("playmill").warning(
                "Steering has collapsed to full %s lock. Raise dreamer.entropy, or add demonstrations.",
                side,
            )
