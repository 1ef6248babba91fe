"""What both methods share: the size of each parameter's noise, and a table to draw that noise from.

Drawing a normal number takes twenty times as long as reading one, so a child's noise is a slice of one
table (Salimans and others, 2017).
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from playmill.engine.cache import Kernel
from playmill.engine.device import CPU, Device, DeviceArray
from playmill.engine.elementary import ZERO
from playmill.engine.lane_network import layers_of, parameter_count
from playmill.engine.lanes import by_lane, filled, span, where
from playmill.engine.primitives import own_rows
from playmill.engine.threads import run_all, split
from playmill.engine.vectors import BLOCK
from playmill.errors import InputError, whole_number

Array = np.ndarray
_SLICES, _PARAMETERS_PER_THREAD = 2**20, 2**19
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
    def __init__(
        self, shape: Sequence[int], frozen: Sequence[int], seed: int, device: Device = CPU, threads: int = 1
    ) -> None:
        self.device, self._threads = device, threads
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
        self._noise = np.random.default_rng(seed).standard_normal(_SLICES + self.count + BLOCK, np.float32)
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
        self._for_each(_breed, children, out, parents, spreads, kept)

    def reshape_noise(
        self, parent: Array, children: Array, spreads: Array, matrix: Array, out: DeviceArray
    ) -> None:
        """Breed the first layer again, with its noise multiplied by `matrix`."""
        spreads = np.pad(spreads * self.free, (0, BLOCK)).astype(np.float32)
        self._for_each(_reshape_noise, children, out, parent, spreads, matrix, self.shape[1])

    def _for_each(self, kernel: Kernel, children: Array, out: DeviceArray, *rest: Any) -> None:
        device, useful = self.device, 1 + len(out) * self.count // _PARAMETERS_PER_THREAD
        children, *given = device.put((children, *rest))
        shards = split(len(out), 1 if device.queued else min(self._threads, useful))
        run_all(
            [
                partial(device.run, kernel, len(out[rows]), self._table, children[rows], out[rows], *given)
                for rows in shards
            ]
        )

    def summed(self, draws: Array, weights: Array) -> Array:
        """The draws' noise."""
        device, total = self.device, self.device.zeros((self.count,), np.float32)
        parts = self.count if device.queued else 1
        device.run(
            _add_noise, parts, self._table, *device.put((draws, weights.astype(np.float32))), parts, total
        )
        return device.get(total) * self.free


@Kernel
def _breed(table: Array, children: Array, out: Array, parents: Array, spreads: Array, kept: Array) -> None:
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
    table: Array, children: Array, out: Array, parent: Array, spreads: Array, matrix: Array, columns: int
) -> None:
    for index in own_rows(len(out)):
        child, genome = children[index], out[index]
        for row in range(len(matrix)):
            for start in range(0, columns, BLOCK):
                # The last block reads past the row's end, and drops what it made of that.
                total = filled(span(table, 0, BLOCK), ZERO)
                for source in range(len(matrix)):
                    place = source * columns + start
                    noise = span(table, child.draw + place, BLOCK) * span(spreads, place, BLOCK)
                    total += noise * matrix[row, source]
                changes, first = by_lane(total * child.sign), row * columns + start
                for column in range(min(BLOCK, columns - start)):
                    genome[first + column] = parent[first + column] + changes[column]


@Kernel
def _add_noise(table: Array, draws: Array, weights: Array, parts: int, total: Array) -> None:
    size = len(total) // parts
    for part in own_rows(parts):
        own = total[part * size :]
        for index in range(len(draws)):
            noise, weight = table[draws[index] + part * size :], weights[index]
            for place in range(size):
                own[place] += weight * noise[place]
