"""A bounded store of weighted samples, with one row for each information state.

Merging a state's samples into their weighted mean leaves the gradient of a squared error or a cross-entropy
as it was. When the store is full it keeps each row with odds in proportion to its weight, and divides the
row by those odds (Horvitz and Thompson, 1952). That leaves the gradient unbiased, and the heavy rows exact.
"""

from typing import NamedTuple

import numpy as np

from playmill.engine.cache import Kernel
from playmill.errors import InputError
from playmill.files import Arrays
from playmill.learners.cfr.key_table import empty_table, find_or_add
from playmill.learners.cfr.log import NONE, Log

Array = np.ndarray
_ROW = np.dtype([("key", np.uint64), ("weight", np.float64), ("round", np.int32), ("origin", np.int32)])
"""`round` is the last that added to the row, and `origin` a new row's node in the log."""
_KEPT_SHARE = 0.75


class Weighting(NamedTuple):
    round: int
    weight: float
    """Of its samples."""
    negative_share: float = 1.0
    """What a row keeps of its negative sums when this round first adds to it. A row that is never
    met again keeps them whole: they are all that offsets its neighbours' lucky samples."""


@Kernel
def _merge(
    nodes: Array,
    targets: Array,
    chosen: Array,
    how: Weighting,
    table: Array,
    rows: Array,
    sums: Array,
    size: int,
) -> tuple[int, int]:
    """Add the `chosen` nodes until the store is full. Gives how many were added, and the new size."""
    for done in range(len(chosen)):
        if size == len(rows):
            return done, size
        node = nodes[chosen[done]]
        index, weight = find_or_add(table, rows, node.key, size), how.weight * node.weight
        row, own_sums = rows[index], sums[index]
        if index == size:
            row.key, row.weight, row.origin, own_sums[:] = node.key, 0, chosen[done], 0
            size += 1
        elif row.round != how.round:
            for place in range(node.count):
                own_sums[place] = max(own_sums[place], how.negative_share * own_sums[place])
        row.round = how.round
        row.weight += weight
        for place in range(node.count):
            own_sums[place] += weight * targets[node.first + place]
    return len(chosen), size


@Kernel
def _index(table: Array, rows: Array) -> None:
    table[:] = NONE
    for row in range(len(rows)):
        find_or_add(table, rows, rows[row].key, row)


def keeping_odds(weights: Array, count: int) -> Array:
    """Odds in proportion to the weights, but at most 1, that sum to `count`."""
    ordered = np.sort(weights)
    # If the heaviest `certain` rows are kept for sure, the others share the remaining places.
    certain = np.arange(count)
    thresholds = ordered.cumsum()[-1 - certain] / (count - certain)
    return np.minimum(1, weights / thresholds.min())


class Reservoir:
    def __init__(self, capacity: int, state_dtype: np.dtype) -> None:
        # Untouched zeros take no memory, so a small game pays only for the rows that it has.
        self._rows, self._states = np.zeros(capacity, _ROW), np.zeros(capacity, state_dtype)
        self._sums, self._table, self._size = np.zeros((capacity, 0)), empty_table(capacity), 0

    def __len__(self) -> int:
        return self._size

    @property
    def states(self) -> Array:
        return self._states[: self._size]

    @property
    def weights(self) -> Array:
        return self._rows["weight"][: self._size]

    @property
    def sums(self) -> Array:
        """Weighted sums of the targets of each row's legal actions, in their order."""
        return self._sums[: self._size]

    def add(
        self, log: Log, targets: Array, offered: Array, how: Weighting, random: np.random.Generator
    ) -> None:
        """`targets` has a number for each of the log's edges, and `offered` a flag for each node."""
        nodes = np.flatnonzero(offered & (log.nodes["count"] > 1))
        self._widen(log.nodes["count"].max(initial=0))
        while len(nodes):
            if self._size == len(self._rows):
                self._thin(random)
            old = self._size
            done, self._size = _merge(
                log.nodes, targets, nodes, how, self._table, self._rows, self._sums, old
            )
            log.states.take(self._rows["origin"][old : self._size], out=self.states[old:])
            nodes = nodes[done:]

    def state(self) -> Arrays:
        """The live arrays."""
        rows, states = (each[: self._size].view(np.uint8) for each in (self._rows, self._states))
        return {"rows": rows, "states": states, "sums": self.sums}

    def restore(self, state: Arrays) -> None:
        if len(state["sums"]) > len(self._rows):
            raise InputError(
                f"the checkpoint has {len(state['sums']):,} rows, so its reservoir cannot shrink"
            )
        self._widen(state["sums"].shape[1])
        self._size = len(state["sums"])
        for name, array in self.state().items():
            array[...] = state[name]
        _index(self._table, self._rows[: self._size])

    def _widen(self, columns: int) -> None:
        if columns > self._sums.shape[1]:
            narrow, self._sums = self.sums, np.zeros((len(self._rows), columns))
            self.sums[:, : narrow.shape[1]] = narrow

    def _thin(self, random: np.random.Generator) -> None:
        odds = keeping_odds(self.weights, int(_KEPT_SHARE * self._size))
        # Systematic sampling: each row has its odds, and the count is fixed.
        marks = np.floor(odds.cumsum() + random.random())
        kept = np.flatnonzero(np.diff(marks, prepend=0) > 0)
        self._size = len(kept)
        for array in self._rows, self._states, self._sums:
            array[: self._size] = array.take(kept, 0)
        self.weights[:] /= odds[kept]
        self.sums[:] /= odds[kept, None]
        _index(self._table, self._rows[: self._size])
