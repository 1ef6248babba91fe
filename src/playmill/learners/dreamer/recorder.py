"""Turns what happens in an environment into replay's steps."""

from collections.abc import Mapping, Sequence

import numpy as np

from playmill.engine.contract import FEATURES
from playmill.engine.environment import Environment
from playmill.learners.dreamer.replay import OBSERVED, Replay

Array = np.ndarray


def seen_in(environment: Environment) -> dict[str, Array]:
    return {FEATURES: environment.observations, **environment.extras}


class Recorder:
    """The environment's episodes must be at their starts."""

    def __init__(
        self, environment: Environment, names: Sequence[str], replay: Replay, decisions: int
    ) -> None:
        self._environment, self._names, self._replay = environment, names, replay
        self.decisions = decisions
        self._games = len(environment.terminated)
        self._totals = np.zeros((self._games, 2))
        self.episodes: list[Array] = []
        """The return and length of each that has ended. Its reader empties it."""
        for game in range(self._games):
            self._add(game, seen_in(environment), first=True)

    def record(self, actions: Array) -> Array:
        """After the environment has applied `actions`. Gives whether each episode ended."""
        world = self._environment
        ended, seen = world.terminated | world.truncated, seen_in(world)
        final = {FEATURES: world.final_observations, **world.final_extras}
        self.decisions += self._games
        self._totals[:, 0] += world.rewards[:, 0]
        self._totals[:, 1] += 1
        for game, last in enumerate(ended):
            outcome = {"reward": world.rewards[game, 0], "last": last, "terminal": world.terminated[game]}
            self._add(game, final if last else seen, action=actions[game], **outcome)
            if last:
                self._add(game, seen, first=True)
                self.episodes.append(self._totals[game].copy())
                self._totals[game] = 0
        return ended

    def _add(self, game: int, seen: Mapping[str, Array], **fields: object) -> None:
        step = np.zeros(1, self._replay.dtype)
        observed = {OBSERVED + name: seen[name][game] for name in self._names}
        for name, value in {**observed, **fields, "decisions": self.decisions}.items():
            step[name] = value
        self._replay.add(step, game, self._games)
