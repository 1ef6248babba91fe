"""An agent with a world model, and so with a memory of the episode."""

import copy
from typing import Any

import numpy as np
from pydantic import Field

from playmill.agents.agent import Agent
from playmill.agents.dreamer.distributions import Choice, Normal
from playmill.agents.dreamer.mind import decide, forget, new_memories
from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.settings import ModelSettings
from playmill.agents.dreamer.spaces import Controls, Spaces
from playmill.engine.game import Game
from playmill.files import Arrays
from playmill.settings import Settings

Array = np.ndarray
# Bounds the memory that images take.
_ROWS_PER_PASS = 256


class _Header(Settings):
    world_model: ModelSettings
    observations: list[str] = Field(min_length=1)
    greedy: bool


class DreamerAgent(Agent):
    """Give `act` each state of an episode once, in order, and call `reset` before the next episode."""

    def __init__(self, name: str, game: Game, model: Model, greedy: bool, seed: int | None = None) -> None:
        self.model, self.greedy = model, greedy
        super().__init__(name, game, seed)

    def memories(self, seed: int, indices: Array) -> Array:
        return new_memories(self.model, seed, indices)

    def reset(self) -> None:
        forget(self._memory, slice(None))

    def acting(self, greedy: bool) -> "DreamerAgent":
        other = copy.copy(self)
        other.greedy, other._visited, other._memory = greedy, (None, None), self._memory.copy()
        return other

    def playing(self, game: Game) -> "DreamerAgent":
        other = copy.copy(self)
        other.game = self._as_sensed(game)
        if Spaces.of(other.game, self.model.spaces.names) != self.model.spaces:
            raise self._cannot_play(game)
        return other

    def is_sound(self) -> bool:
        return bool(self.model.weights.isfinite().all())

    def choose(self, states: Array, returns: Array, memories: Array) -> Array:
        for start in range(0, len(states), _ROWS_PER_PASS):
            rows = slice(start, start + _ROWS_PER_PASS)
            self._decide(states[rows], memories[rows])
        return Controls.of(self.game).for_game(memories["action"])

    def policies(self, states: Array, returns: Array) -> Array:
        """Of each state, were it the next one to be given to `act`."""
        policy = self._decide(states, self._memory.repeat(len(states)))
        assert isinstance(policy, Choice)
        odds = policy.odds.double().numpy()
        return odds / odds.sum(1, keepdims=True)

    def _decide(self, states: Array, memories: Array) -> Choice | Normal:
        loops, seats = self.game.loops, np.zeros(len(states), np.int64)
        seen = {name: loops.observe(states, seats, name) for name in self.model.spaces.names}
        return decide(self.model, seen, loops.masks(states), memories, self.greedy)

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        header = _Header(
            world_model=self.model.settings, observations=self.model.spaces.names, greedy=self.greedy
        )
        return header.model_dump(), self.model.arrays()

    @classmethod
    def of(
        cls, name: str, game: Game, described: dict[str, Any], weights: Arrays, seed: int | None
    ) -> "DreamerAgent":
        header = _Header.parse(described)
        model = Model(Spaces.of(game, header.observations), header.world_model)
        model.load(weights)
        return cls(name, game, model, header.greedy, seed)
