"""Dense tanh networks of one shape, with other weights in each lane.

A genome lists a network's parameters layer by layer: the weights as [input][output], then the biases.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import ZERO, tanh
from playmill.engine.lanes import aligned_zeros, filled, load, load_like, store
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


class LaneNetwork(NamedTuple):
    width: Record
    """Its field `lanes` tells compiled code how many there are."""
    shape: Array
    order: Array
    """The place in a genome of each row of `weights`."""
    weights: Array
    """In the order in which a pass reads them."""
    units: Array
    """Each layer's rows, the inputs first."""
    outputs: Array
    actions: Array


def new_network(
    shape: Sequence[int], outputs: Sequence[int], actions: int, lanes: int, number: Any
) -> LaneNetwork:
    """`outputs` gives the row of `actions` that each output drives."""
    blocks = [
        np.pad(layer, ((0, 0), (0, -layer.shape[1] % _SUMS))).reshape(len(layer), -1, _SUMS).swapaxes(0, 1)
        for layer in layers_of(np.arange(parameter_count(shape), dtype=np.uint32), shape)
    ]
    order = np.concatenate(blocks, None)
    weights, units, driven = (
        aligned_zeros(rows * lanes, number) for rows in (len(order), sum(shape) + _SUMS, actions)
    )
    width = np.zeros(1, [("lanes", number, (lanes,))])[0]
    return LaneNetwork(
        width, np.array(shape, np.int64), order, weights, units, np.array(outputs, np.int64), driven
    )


@register_jitable
def set_lane(network: LaneNetwork, lane: int, genome: Array) -> None:
    lanes = len(network.width.lanes)
    for row in range(len(network.order)):
        network.weights[np.uint64(row * lanes + lane)] = genome[network.order[row]]


@register_jitable
def forward(network: LaneNetwork) -> None:
    """From the first rows of `units` to `actions`. Each sum runs in input order, and the bias comes last."""
    weights, units, zero = network.weights, network.units, filled(load(network.width.lanes), ZERO)
    row = first_input = 0
    for layer in range(1, len(network.shape)):
        first_output = first_input + network.shape[layer - 1]
        for output in range(first_output, first_output + network.shape[layer], _SUMS):
            a = b = c = d = zero
            for source in range(first_input, first_output):
                unit = load_like(zero, units, source)
                a += unit * load_like(zero, weights, row)
                b += unit * load_like(zero, weights, row + 1)
                c += unit * load_like(zero, weights, row + 2)
                d += unit * load_like(zero, weights, row + 3)
                row += _SUMS
            for place, total in enumerate((a, b, c, d)):
                store(units, tanh(total + load_like(zero, weights, row + place)), output + place)
            row += _SUMS
        first_input = first_output
    for output in range(len(network.outputs)):
        store(network.actions, load_like(zero, units, first_input + output), network.outputs[output])
