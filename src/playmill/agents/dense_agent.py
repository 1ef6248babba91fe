"""An evolved agent: a small dense tanh network, which plays here exactly as in the fused evaluator."""

from functools import cache, cached_property
from typing import Any

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.sampling import likeliest
from playmill.engine.cache import Kernel
from playmill.engine.contract import FEATURES, Continuous
from playmill.engine.game import Game
from playmill.engine.lane_network import Layout, forward, set_lane
from playmill.engine.plain_pack import fused_of
from playmill.engine.population import number_of
from playmill.files import Arrays, as_arrays

Array = np.ndarray


class DenseAgent(Agent):
    def __init__(
        self, name: str, game: Game, shape: tuple[int, ...], genome: Array, source: bytes = b""
    ) -> None:
        super().__init__(name, game, 0)
        self.shape, self.genome = shape, genome
        self.source = source
        """The user's file that it came from, whose other contents an export keeps."""

    def fits(self) -> bool:
        ends = self.game.observations[FEATURES].shape, len(fused_of(self.game).outputs)
        return ends == (self.shape[:1], self.shape[-1])

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        return {"shape": self.shape}, {"genome": self.genome, **as_arrays({"source": self.source})}

    def is_sound(self) -> bool:
        return bool(np.isfinite(self.genome).all())

    def playing(self, game: Game) -> "DenseAgent":
        other = DenseAgent(self.name, self._as_sensed(game), self.shape, self.genome, self.source)
        if not other.fits():
            raise self._cannot_play(game)
        return other

    def raw_outputs(self, states: Array) -> Array:
        """[states, actions]"""
        loops, (layout, memory, genome) = self.game.loops, self._compiled
        features = loops.observe(states, np.zeros(len(states), np.int64)).astype(genome.dtype, copy=False)
        outputs = np.zeros((len(states), self.game.action_size), genome.dtype)
        _pass_kernel(genome.dtype)(layout, memory, genome, features, outputs)
        return outputs

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        outputs, space = self.raw_outputs(states), self.game.actions
        if isinstance(space, Continuous):
            return np.nan_to_num(outputs, nan=-np.inf).clip(space.low, space.high).astype(np.float32)
        return likeliest(outputs, self.game.loops.masks(states))

    def policies(self, states: Array, returns: Array) -> Array:
        return np.eye(len(self.game.action_names))[self.choose(states, returns, self._memory)]

    @cached_property
    def _compiled(self) -> tuple[Layout, Array, Array]:
        layout, number = Layout.of(self.shape, fused_of(self.game).outputs), number_of(self.game)
        return layout, np.zeros((layout.rows, 1, 1), number), self.genome.astype(number)


@cache
def _pass_kernel(number: np.dtype) -> Kernel:
    def one_by_one(layout: Layout, memory: Array, genome: Array, features: Array, outputs: Array) -> None:
        set_lane(layout, memory, 0, 0, genome)
        for state in range(len(features)):
            forward(layout, memory, 0, genome[0], features[state], outputs[state])

    return Kernel(one_by_one)
