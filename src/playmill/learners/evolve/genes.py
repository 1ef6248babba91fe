"""What both methods share: the size of each parameter's noise, and a table to draw that noise from.

Drawing a normal number takes twenty times as long as reading one, so a child's noise is a slice of one
table (Salimans and others, 2017).
"""

from collections.abc import Sequence

import numpy as np

from playmill.engine.cache import Kernel
from playmill.engine.device import CPU, Device, DeviceArray
from playmill.engine.elementary import ZERO
from playmill.engine.lane_network import layers_of, parameter_count
from playmill.engine.lanes import where
from playmill.engine.primitives import own_rows
from playmill.errors import InputError, whole_number

Array = np.ndarray
_SLICES = 2**20
CHILD = np.dtype(
    [
        ("first", np.int64),
        ("second", np.int64),  # the parents
        ("cut", np.int64),  # parameters before it come from the second parent
        ("coins", np.int64),  # unless −1, a draw whose signs pick more of them
        ("draw", np.int64),  # where its noise starts in the table
        ("sign", np.float32),
    ],
    align=True,
)


class Genes:
    def __init__(self, shape: Sequence[int], frozen: Sequence[int], seed: int, device: Device = CPU) -> None:
        self.device = device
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
        self._table = device.put(self._noise)

    def new(self) -> Array:
        return self.scales * self._noise[: self.count]

    def draw(self, children: int, random: np.random.Generator) -> Array:
        return random.integers(_SLICES, size=children)

    def children(self, count: int, random: np.random.Generator) -> Array:
        """Each with its own noise, and all of parent 0."""
        children = np.zeros(count, CHILD)
        children["draw"], children["sign"], children["coins"] = self.draw(count, random), 1, -1
        return children

    def breed(
        self, parents: Array, children: Array, spreads: Array, out: DeviceArray, decay: float = 0
    ) -> None:
        spreads, kept = (each.astype(np.float32) for each in (spreads * self.free, 1 - decay * self.free))
        given = self.device.put((parents, children, spreads, kept))
        self.device.run(_breed, len(out), self._table, *given, out)

    def reshape_noise(
        self, parent: Array, children: Array, spreads: Array, matrix: Array, out: DeviceArray
    ) -> None:
        """Breed the first layer again, with its noise multiplied by `matrix`."""
        given = self.device.put((parent, children, (spreads * self.free).astype(np.float32), matrix))
        self.device.run(_reshape_noise, len(out), self._table, *given, self.shape[1], out)

    def summed(self, draws: Array, weights: Array) -> Array:
        """The draws' noise."""
        device, total = self.device, self.device.zeros((self.count,), np.float32)
        parts = self.count if device.queued else 1
        device.run(
            _add_noise, parts, self._table, *device.put((draws, weights.astype(np.float32))), parts, total
        )
        return device.get(total) * self.free


@Kernel
def _breed(table: Array, parents: Array, children: Array, spreads: Array, kept: Array, out: Array) -> None:
    for index in own_rows(len(out)):
        child, genome = children[index], out[index]
        first, second, noise, sign = (
            parents[child.first],
            parents[child.second],
            table[child.draw :],
            child.sign,
        )
        cut, tossed, coins = child.cut, child.coins >= 0, table[max(child.coins, 0) :]
        for place in range(len(genome)):
            from_second = (place < cut) | (tossed & (coins[place] > ZERO))
            parent = where(from_second, second[place], first[place])
            genome[place] = (parent + sign * noise[place] * spreads[place]) * kept[place]


@Kernel
def _reshape_noise(
    table: Array, parent: Array, children: Array, spreads: Array, matrix: Array, columns: int, out: Array
) -> None:
    for index in own_rows(len(out)):
        child, genome = children[index], out[index]
        for row in range(len(matrix)):
            own, given = genome[row * columns :], parent[row * columns :]
            for column in range(columns):
                own[column] = given[column]
            for source in range(len(matrix)):
                noise, spread = table[child.draw + source * columns :], spreads[source * columns :]
                factor = child.sign * matrix[row, source]
                for column in range(columns):
                    own[column] += factor * noise[column] * spread[column]


@Kernel
def _add_noise(table: Array, draws: Array, weights: Array, parts: int, total: Array) -> None:
    size = len(total) // parts
    for part in own_rows(parts):
        own = total[part * size :]
        for index in range(len(draws)):
            noise, weight = table[draws[index] + part * size :], weights[index]
            for place in range(size):
                own[place] += weight * noise[place]
