import copy
import dataclasses

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy_games import DICE, DIE_ODDS, SLIDER

import playmill
from playmill.engine import primitives, streams

CITIES = playmill.make("lost-cities")
OUTPUTS = ("observations", "masks", "players", "rewards", "terminated", "truncated", "final_observations")


def last_legal(batch):
    return batch.masks.shape[1] - 1 - batch.masks[:, ::-1].argmax(1)


@numba.njit
def compiled_primitives(bits, n, out):
    primitives.spread_bits(out, 1, bits)
    return primitives.count_bits(bits), primitives.lowest_bit(bits), primitives.nth_bit(bits, n)


@given(st.sets(st.integers(0, 63), min_size=1), st.integers(0, 63))
def test_primitives_in_both_forms(positions, n):
    ordered, n = sorted(positions), n % len(positions)
    bits = sum(1 << position for position in positions) - (2**64 if 63 in positions else 0)
    compiled, plain = np.full((2, 18), 7, np.float32)
    expected = len(ordered), ordered[0], ordered[n]
    assert compiled_primitives(bits, n, compiled) == expected
    assert compiled_primitives.py_func(bits, n, plain) == expected
    assert compiled.tolist() == plain.tolist() == [7, *(bit in positions for bit in range(16)), 7]


def test_streams_are_splitmix64():
    owner = np.array([1234567], np.uint64).view(streams.STREAM)[0]
    draw = numba.njit(lambda owner: streams.random_bits(owner))
    assert [draw(owner) for _ in range(3)] == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_results_depend_on_neither_threads_nor_batch_size():
    wide, narrow = (
        CITIES.batch(size, 7, threads=threads, extra=["hidden"]) for size, threads in ((3001, 3), (2500, 1))
    )
    for _ in range(100):
        for batch in wide, narrow:
            batch.step(last_legal(batch))
        for name in OUTPUTS:
            assert np.array_equal(getattr(wide, name)[:2500], getattr(narrow, name))
        assert np.array_equal(wide.extras["hidden"][:2500], narrow.extras["hidden"])
    assert narrow.final_observations.any()


def test_a_batch_reports_the_end_and_restarts():
    batch, state = CITIES.batch(1, 4, extra=["hidden"]), CITIES.new(4)
    bot, arrays = playmill.load("greedy", CITIES), [getattr(batch, name) for name in OUTPUTS]
    while not state.done:
        mover, action = state.player, bot.act(state)
        state.apply(action)
        batch.step([action])
    assert (batch.rewards[0].tolist(), batch.final_players[0]) == (state.returns(), mover)
    assert np.array_equal(batch.final_observations[0], state.observation(mover))
    assert np.array_equal(batch.final_extras["hidden"][0], state.observation(mover, "hidden"))
    assert batch.masks[0].any()
    assert all(array is getattr(batch, name) for array, name in zip(arrays, OUTPUTS, strict=True))


def test_reset_and_snapshots():
    batch = CITIES.batch(8, seed=1)
    first, snapshot = batch.observations.copy(), batch.snapshot()
    batch.reset()
    assert not np.array_equal(batch.observations, first)
    batch.reset(seed=1)
    assert np.array_equal(batch.observations, first)
    batch.step(last_legal(batch))
    batch.restore(snapshot)
    assert np.array_equal(batch.observations, first)


def test_a_batch_writes_into_the_callers_tensor():
    batch, twin = CITIES.batch(8, seed=1), CITIES.batch(8, seed=1)
    tensor = torch.zeros(batch.observations.shape)
    batch.write_to(observations=tensor.numpy())
    for each in batch, twin:
        each.step(last_legal(each))
    assert np.array_equal(tensor.numpy(), twin.observations)
    for wrong in (
        np.zeros((8, 3), np.float32),
        np.zeros(tensor.shape),
        np.asfortranarray(tensor.numpy()),
        None,
    ):
        with pytest.raises(playmill.InputError, match="observations must be"):
            batch.write_to(observations=wrong)
    with pytest.raises(playmill.InputError, match="share memory"):
        batch.write_to(final_observations=tensor.numpy())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda actions: [*actions[:-1], CITIES.action_id("draw deck")], r"'draw deck' .* illegal in game 3"),
        (lambda actions: [*actions[:-1], -1], "action -1 does not exist"),
        (lambda actions: [*actions[:-1], 2**40], "does not exist"),
        (lambda actions: [*actions[:-1], 2**80], "whole numbers"),
        (lambda actions: actions[:3], r"shape \(4,\), not \(3,\)"),
        (lambda actions: actions[:, None], "shape"),
        (lambda actions: actions + 0.5, "whole numbers"),
        (lambda actions: [[1], 2, 3, 4], "array of numbers"),
    ],
)
def test_a_bad_action_moves_no_game(spoil, message):
    batch = CITIES.batch(4, seed=0)
    before = batch.snapshot()
    with pytest.raises(playmill.InputError, match=message):
        batch.step(spoil(last_legal(batch)))
    assert np.array_equal(batch.snapshot(), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CITIES.batch(0), "size must be"),
        (lambda: CITIES.batch(10**9), "size must be"),
        (lambda: CITIES.batch(2, threads=0), "threads must be"),
        (lambda: CITIES.batch(2, extra=["hiden"]), "did you mean 'hidden'"),
        (lambda: CITIES.batch(2).adjust(playmill.make("lost-cities", wagers=2)), "cannot go on as"),
        (lambda: CITIES.batch(2).restore(np.zeros(3, np.uint8)), "not a snapshot"),
        (lambda: CITIES.new(-1), "seed must be"),
        (lambda: CITIES.new(0).view(2), "player must be"),
        (lambda: CITIES.new(0).apply("draw dekc"), "did you mean 'draw deck'"),
        (lambda: CITIES.new(0).apply("draw deck"), "is illegal; legal now: "),
        (lambda: CITIES.new(0).apply(None), "whole numbers"),
        (lambda: CITIES.action_name(106), "from 0 to 105"),
        (lambda: playmill.make("lost_cities"), "did you mean 'lost-cities'"),
        (lambda: dataclasses.replace(CITIES, state_dtype=np.dtype([("x", int)])), "'stream'"),
    ],
)
def test_bad_calls_name_the_cause(call, message):
    with pytest.raises(playmill.InputError, match=message):
        call()


def test_masks_cannot_be_forged():
    with pytest.raises(ValueError, match="read-only"):
        CITIES.batch(2).masks[:] = True


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda state: state.clone()])
def test_copies_of_a_state_are_independent(duplicate):
    state = CITIES.new(0)
    before, other = state.view(0), duplicate(state)
    other.apply(CITIES.action_name(other.legal_actions()[0]).upper())
    assert state.view(0) == before != other.view(0)


def test_a_finished_game_takes_no_action():
    state = DICE.new(0)
    state.apply("wait")
    assert (state.done, state.player, state.legal_actions()) == (True, -1, [])
    with pytest.raises(playmill.InputError, match="over"):
        state.apply(0)


def test_explicit_chance_is_sampled_by_its_odds():
    batch = DICE.batch(40_000, seed=0)
    batch.step(np.zeros(40_000, int))
    first, second = np.divmod(batch.rewards[:, 0].astype(int), 10)
    shares = np.bincount(4 * first + second, minlength=16) / 40_000
    assert shares == pytest.approx(np.outer(DIE_ODDS, DIE_ODDS).ravel(), abs=0.006)
    assert shares[4:8].sum() == 0


def test_continuous_actions_are_clipped_and_checked():
    batch = SLIDER.batch(2, seed=0)
    batch.step([[0.5, 1], [-9, 9]])
    assert batch.rewards[:, 0].tolist() == [1.5, 1]
    for wrong in [[np.nan, 0], [0, 0]], [0, 0]:
        with pytest.raises(playmill.InputError):
            batch.step(wrong)
