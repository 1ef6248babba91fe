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
from playmill.engine.plain_pack import fused_of, output_scales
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
        (layout, genomes), first = self._compiled, np.zeros(len(states), np.int64)
        return outputs_of(self.game, layout, genomes, first, self.game.loops.observe(states, first))

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        return actions_from(self.game, self.raw_outputs(states), states)

    def policies(self, states: Array, returns: Array) -> Array:
        return np.eye(len(self.game.action_names))[self.choose(states, returns, self._memory)]

    @cached_property
    def _compiled(self) -> tuple[Layout, Array]:
        return Layout.of(self.shape, fused_of(self.game).outputs), self.genome[None].astype(
            number_of(self.game)
        )


def outputs_of(game: Game, layout: Layout, genomes: Array, owners: Array, features: Array) -> Array:
    """[states, actions]. `owners` has the row of each state's genome."""
    number = genomes.dtype
    memory, outputs = np.zeros((layout.rows, 1, 1), number), np.zeros((len(owners), game.action_size), number)
    _pass_kernel(number)(layout, memory, genomes, owners, features.astype(number, copy=False), outputs)
    return outputs


def actions_from(game: Game, outputs: Array, states: Array) -> Array:
    if isinstance(space := game.actions, Continuous):
        middle, reach = output_scales(game)
        vectors = middle + reach * np.nan_to_num(outputs, nan=-np.inf)
        return vectors.clip(space.low, space.high).astype(np.float32)
    return likeliest(outputs, game.loops.masks(states))


@cache
def _pass_kernel(number: np.dtype) -> Kernel:
    def one_by_one(
        layout: Layout, memory: Array, genomes: Array, owners: Array, features: Array, outputs: Array
    ) -> None:
        for state in range(len(features)):
            if state == 0 or owners[state] != owners[state - 1]:
                set_lane(layout, memory, 0, 0, genomes[owners[state]])
            forward(layout, memory, 0, genomes[0, 0], features[state], outputs[state])

    return Kernel(one_by_one)
