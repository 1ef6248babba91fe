"""Dense tanh networks of one shape, with other weights in each lane.

A genome lists a network's parameters layer by layer: the weights as [input][output], then the biases.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from playmill.engine.elementary import ZERO, tanh
from playmill.engine.lanes import Number, filled, load_like, store
from playmill.errors import InputError

Array = np.ndarray
MAX_LAYERS, MAX_PARAMETERS = 64, 2**20
# This many sums at once hide the wait for each addition.
_SUMS = 4


def parameter_count(shape: Sequence[int]) -> int:
    """It refuses a shape past the limits."""
    count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(shape))
    if len(shape) > MAX_LAYERS or count > MAX_PARAMETERS:
        raise InputError(
            f"a network may have {MAX_LAYERS} layers and {MAX_PARAMETERS:,} parameters, and this has "
            f"{len(shape):,} and {count:,}"
        )
    return count


def layers_of(genome: Array, shape: Sequence[int]) -> Iterator[Array]:
    """Views of [inputs + 1, outputs]: the last row holds the biases."""
    start = 0
    for inputs, outputs in pairwise(shape):
        yield genome[start : (start := start + (inputs + 1) * outputs)].reshape(inputs + 1, outputs)


class Layout(NamedTuple):
    shape: Array
    order: Array
    """The place in a genome of each weight, in the order in which a pass reads them."""
    outputs: Array
    """The row of the actions that each output drives."""

    @classmethod
    def of(cls, shape: Sequence[int], outputs: Sequence[int]) -> "Layout":
        blocks = [
            np.pad(layer, ((0, 0), (0, -layer.shape[1] % _SUMS)))
            .reshape(len(layer), -1, _SUMS)
            .swapaxes(0, 1)
            for layer in layers_of(np.arange(parameter_count(shape), dtype=np.uint32), shape)
        ]
        return cls(np.array(shape, np.int64), np.concatenate(blocks, None), np.array(outputs, np.int64))

    @property
    def rows(self) -> int:
        """Of a memory of [rows, workers, lanes]: the weights, then each layer's units.

        On a GPU a worker is a thread, so neighbouring threads read neighbouring numbers.
        """
        return len(self.order) + int(self.shape.sum()) + _SUMS


@register_jitable
def set_lane(layout: Layout, memory: Array, worker: int, lane: int, genome: Array) -> None:
    for row in range(len(layout.order)):
        memory[row, worker, lane] = genome[layout.order[row]]


@register_jitable
def forward(layout: Layout, memory: Array, worker: int, like: Number, inputs: Array, actions: Array) -> None:
    """Each sum runs in input order, and the bias comes last. `like` tells how many lanes there are."""
    zero, row, step = filled(like, ZERO), worker, memory.shape[1]
    first_input = row + len(layout.order) * step
    for source in range(layout.shape[0]):
        store(memory, load_like(zero, inputs, source), first_input + source * step)
    for layer in range(1, len(layout.shape)):
        first_output = first_input + layout.shape[layer - 1] * step
        for output in range(0, layout.shape[layer], _SUMS):
            a = b = c = d = zero
            for source in range(layout.shape[layer - 1]):
                unit = load_like(zero, memory, first_input + source * step)
                a += unit * load_like(zero, memory, row)
                b += unit * load_like(zero, memory, row + step)
                c += unit * load_like(zero, memory, row + 2 * step)
                d += unit * load_like(zero, memory, row + 3 * step)
                row += _SUMS * step
            for offset, total in enumerate((a, b, c, d)):
                store(
                    memory,
                    tanh(total + load_like(zero, memory, row)),
                    first_output + (output + offset) * step,
                )
                row += step
        first_input = first_output
    for output in range(len(layout.outputs)):
        store(actions, load_like(zero, memory, first_input + output * step), layout.outputs[output])
