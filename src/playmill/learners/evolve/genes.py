"""What both methods share: the size of each parameter's noise, and a table to draw that noise from.

Drawing a normal number takes twenty times as long as reading one, so a child's noise is a slice of one
table (Salimans and others, 2017).
"""

from collections.abc import Sequence

import numpy as np

from playmill.engine.cache import Kernel
from playmill.engine.lane_network import layers_of, parameter_count
from playmill.errors import InputError, whole_number

Array = np.ndarray
_SLICES = 2**20


class Genes:
    def __init__(self, shape: Sequence[int], frozen: Sequence[int], seed: int) -> None:
        self.shape, self.count = shape, parameter_count(shape)
        self.scales, self.free = np.empty(self.count, np.float32), np.ones(self.count, bool)
        """The spread of each parameter in a new network; and whether it may change."""
        for layer in layers_of(self.scales, shape):
            layer[:-1], layer[-1] = np.sqrt(2 / (len(layer) - 1 + layer.shape[1])), 0.1
        layers = list(layers_of(self.free, shape))
        for number in frozen:
            layers[whole_number("evolve.frozen: a layer", number, 1, len(layers)) - 1][:] = False
        if not self.free.any():
            raise InputError("evolve.frozen: every layer is frozen, so nothing can be learnt")
        self._noise = np.random.default_rng(seed).standard_normal(_SLICES + self.count, np.float32)

    def new(self) -> Array:
        return self.scales * self._noise[: self.count]

    def draw(self, children: int, random: np.random.Generator) -> Array:
        return random.integers(_SLICES, size=children)

    def mutate(
        self, parents: Array, whose: Array, draws: Array, spreads: Array, out: Array, decay: float = 0
    ) -> None:
        """Child i is parent `whose[i]` plus the noise of `draws[i]`, or for ~draw, less that noise."""
        spreads, kept = (each.astype(np.float32) for each in (spreads * self.free, 1 - decay * self.free))
        _mutate(parents, whose, self._noise, draws, spreads, kept, out)

    def summed(self, draws: Array, weights: Array) -> Array:
        """The draws' noise."""
        _add_noise(self._noise, draws, weights.astype(np.float32), total := np.zeros(self.count, np.float32))
        return total * self.free


@Kernel
def _mutate(
    parents: Array, whose: Array, table: Array, draws: Array, spreads: Array, kept: Array, out: Array
) -> None:
    for index in range(len(out)):
        draw, parent, child = draws[index], parents[whose[index]], out[index]
        sign, noise = np.float32(1 if draw >= 0 else -1), table[max(draw, ~draw) :]
        for place in range(len(child)):
            child[place] = (parent[place] + sign * noise[place] * spreads[place]) * kept[place]


@Kernel
def _add_noise(table: Array, draws: Array, weights: Array, total: Array) -> None:
    for index in range(len(draws)):
        noise, weight = table[draws[index] :], weights[index]
        for place in range(len(total)):
            total[place] += weight * noise[place]
