"""An evolved agent: a small dense tanh network, which plays here exactly as in the fused evaluator."""

from functools import cache, cached_property

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.sampling import likeliest
from playmill.engine.cache import Kernel
from playmill.engine.contract import FEATURES, Continuous
from playmill.engine.game import Game
from playmill.engine.lane_network import LaneNetwork, forward, set_lane
from playmill.engine.plain_pack import fused_of
from playmill.engine.population import network_for, number_of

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

    def playing(self, game: Game) -> "DenseAgent":
        other = DenseAgent(self.name, self._as_sensed(game), self.shape, self.genome, self.source)
        if not other.fits():
            raise self._cannot_play(game)
        return other

    def raw_outputs(self, states: Array) -> Array:
        """[states, actions]"""
        loops, (network, genome) = self.game.loops, self._compiled
        features = loops.observe(states, np.zeros(len(states), np.int64)).astype(genome.dtype, copy=False)
        outputs = np.empty((len(states), len(network.actions)), genome.dtype)
        _pass_kernel(genome.dtype)(network, genome, features, outputs)
        return outputs

    def choose(self, states: Array, returns: Array, streams: Array) -> Array:
        outputs, space = self.raw_outputs(states), self.game.actions
        if isinstance(space, Continuous):
            return np.nan_to_num(outputs, nan=-np.inf).clip(space.low, space.high).astype(np.float32)
        return likeliest(outputs, self.game.loops.masks(states))

    def policies(self, states: Array, returns: Array) -> Array:
        return np.eye(len(self.game.action_names))[self.choose(states, returns, self._stream)]

    @cached_property
    def _compiled(self) -> tuple[LaneNetwork, Array]:
        return network_for(self.game, self.shape, lanes=1), self.genome.astype(number_of(self.game))


@cache
def _pass_kernel(number: np.dtype) -> Kernel:
    def one_by_one(network: LaneNetwork, genome: Array, features: Array, outputs: Array) -> None:
        set_lane(network, 0, genome)
        for state in range(len(features)):
            for row in range(features.shape[1]):
                network.units[row] = features[state, row]
            forward(network)
            for row in range(outputs.shape[1]):
                outputs[state, row] = network.actions[row]

    return Kernel(one_by_one)
