"""Lanes and the functions built on them: compiled, scalar and plain NumPy forms give the same bits."""

import numpy as np
import pytest
import slow_racing
from hypothesis import given
from hypothesis import strategies as st
from numba.extending import register_jitable

import playmill
from playmill.agents.dense_agent import DenseAgent
from playmill.engine import lanes
from playmill.engine.cache import Kernel
from playmill.engine.elementary import cube_root, exp, f, log, rational_tanh, small_turn, tanh
from playmill.engine.faults import GameError
from playmill.engine.lane_network import layers_of, parameter_count
from playmill.engine.lanes import gather, load, load_like, maximum, store, where
from playmill.engine.vectors import Vec, dot, rotated


@register_jitable
def mixture(x, table):
    turned = rotated(Vec(x, f(0.3)) * f(0.7), small_turn(x)) + Vec(tanh(x * f(9)), cube_root(abs(x)))
    picked = gather(table, lanes.floor(abs(x) * f(3)))
    return where((x > f(-0.5)) & (x <= f(0.5)), dot(turned, turned), maximum(-x, picked) / f(3))


def in_rows(width, values, table, out):
    like = load(width.lanes)
    for row in range(len(values) // len(width.lanes)):
        store(out, mixture(load_like(like, values, row), table), row)


KERNELS = {count: Kernel(in_rows) for count in (1, 8, 16)}


def width_of(count):
    return np.zeros(1, [("lanes", f, (count,))]).view(np.recarray)[0]


@given(st.lists(st.floats(-1, 1, width=32), min_size=16, max_size=16))
def test_every_form_gives_the_same_bits(values):
    values, table, results = f(values), f([0.1, -2, 0.7, 3]), set()
    for count, kernel in KERNELS.items():
        for loop in kernel, in_rows:
            loop(width_of(count), values, table, out := np.zeros(16, f))
            results.add(out.tobytes())
    assert len(results) == 1


def across(values, out):
    block = lanes.span(values, 3, 16)
    out[0], out[1], out[2] = (
        lanes.least(block),
        lanes.true_lanes(block < f(0)),
        lanes.by_lane(block + block)[5],
    )


def test_operations_across_lanes():
    values = np.random.default_rng(0).normal(size=20).astype(f)
    expected = [values[3:19].min(), (values[3:19] < 0) @ 2 ** np.arange(16), 2 * values[8]]
    for loop in across, Kernel(across):
        loop(values, out := np.zeros(3))
        assert out.tolist() == expected


def test_a_bare_literal_is_refused():
    def promotes(width):
        store(width.lanes, load(width.lanes) * 0.1)

    with pytest.raises(GameError, match="Numba has no mul"):
        Kernel(promotes)(width_of(8))


def test_exp_and_log_are_accurate():
    for x in np.linspace(-80, 80, 2001, dtype=f):
        assert exp(x) == pytest.approx(np.exp(float(x)), rel=3e-7, abs=0)
        assert log(exp(x)) == pytest.approx(np.log(float(exp(x))), rel=2e-7, abs=1e-7)


def test_the_elementary_functions_are_accurate():
    x = np.linspace(-1, 1, 100_001, dtype=f)
    exact = x.astype(float)
    assert abs(rational_tanh(x * f(12)) - np.tanh(12 * exact)).max() < 1.5e-6
    assert abs(np.array(small_turn(x)) - [np.cos(exact), np.sin(exact)]).max() < 1.2e-7
    assert abs(abs(x) ** 3 * cube_root(abs(x)) - abs(exact) ** (10 / 3)).max() < 3e-7


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 3e-5), ("float64", 1e-13)])
@given(st.lists(st.integers(1, 35), max_size=4))
def test_a_network_of_any_shape_equals_numpys(precision, tolerance, hidden):
    game, shape = (
        playmill.make("racing", precision=precision, controls=["boost", "steering"]),
        (20, *hidden, 2),
    )
    genome, state = np.random.default_rng(0).normal(0, 0.4, parameter_count(shape)), game.new(0)
    boost, steering = slow_racing.network(
        [(each[:-1], each[-1]) for each in layers_of(genome, shape)], state.observation(0)
    )
    found = DenseAgent("", game, shape, genome).raw_outputs(state.block)[0]
    assert found == pytest.approx([steering, 0, 0, 0, boost], abs=tolerance)
