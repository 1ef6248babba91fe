"""The interleaved traverser, against the recursive one and against exact regrets."""

import dataclasses
from collections import defaultdict
from functools import cache, partial

import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill.agents.sampling import matched_regrets
from playmill.checks.bench.traversal import exact_regrets, have_parity
from playmill.engine.threads import run_all, split
from playmill.learners.cfr.log import Plan, Sampling
from playmill.learners.cfr.recursive import RecursiveTraverser
from playmill.learners.cfr.traverser import Traverser

NO_LIMIT = 100_000
LEDUC, CITIES = (
    playmill.make("leduc"),
    playmill.make("lost-cities", colours=2, ranks=3, hand_size=3, rounds=2, max_turns=4),
)


def plan(sampling, max_depth=NO_LIMIT, max_nodes=NO_LIMIT):
    return Plan(int(sampling), 0.6 * (sampling != Sampling.EXTERNAL), max_depth, max_nodes)


CASES = {
    "leduc external": (LEDUC, plan(Sampling.EXTERNAL), 1100),
    "leduc outcome": (LEDUC, plan(Sampling.OUTCOME), 1100),
    "leduc cut off": (LEDUC, plan(Sampling.EXTERNAL, 5, 9), 1100),
    "dice external": (playmill.make("liars-dice"), plan(Sampling.EXTERNAL), 40),
    "two rounds outcome": (CITIES, plan(Sampling.OUTCOME), 60),
    "two rounds self-play": (CITIES, plan(Sampling.SELF_PLAY), 60),
    "two rounds cut off": (CITIES, plan(Sampling.EXTERNAL, 14, 60), 40),
}


@cache
def reference(case):
    game, chosen, count = CASES[case]
    return RecursiveTraverser(game, chosen, exact_regrets(game)).run(5, np.arange(count))


@pytest.mark.parametrize(
    ("width", "threads"), [(1, 1), (7, 1), (32, 1), (1024, 1), (1, 2), (7, 3), (1024, 2)]
)
@pytest.mark.parametrize("case", CASES)
def test_both_traversers_give_the_same_values_counts_and_samples(case, width, threads):
    game, chosen, count = CASES[case]
    jobs = [
        partial(Traverser(game, chosen, width).run, exact_regrets(game), 5, np.arange(count)[rows])
        for rows in split(count, threads)
    ]
    logs, (traversals, samples) = run_all(jobs), reference(case)
    assert np.concatenate([log.traversals for log in logs]).tolist() == traversals.tolist()
    assert [sample for log in logs for sample in log.samples()] == samples
    for kind in "depth_cut_offs", "node_cut_offs":
        assert traversals[kind].any() == ("cut off" in case)


@given(
    st.sampled_from(Sampling),
    st.integers(1, 40),
    st.integers(1, 9),
    st.integers(1, 30),
    st.integers(0, 2**40),
)
def test_parity_holds_for_any_limits(sampling, width, max_depth, max_nodes, first):
    assert have_parity(LEDUC, plan(sampling, max_depth, max_nodes), width, first + np.arange(12))


def test_equal_requests_are_answered_once_with_or_without_a_key():
    kuhn = playmill.make("kuhn")
    for game in kuhn, dataclasses.replace(kuhn, rules=dataclasses.replace(kuhn.rules, key=None)):
        asked = []

        def uniform(features, asked=asked):
            asked += map(bytes, features)
            return np.ones((len(features), 2), np.float32)

        log = Traverser(game, plan(Sampling.EXTERNAL), 32).run(uniform, 0, np.arange(500))
        assert len(asked) == len(set(asked)) == 12 < len(log.nodes)


def test_finished_slots_are_refilled():
    traverser = Traverser(playmill.make("lost-cities"), plan(Sampling.OUTCOME, 20), 16)
    traverser.run(exact_regrets(traverser.game), 0, np.arange(400))
    assert traverser.batches.largest == 16
    assert traverser.batches.rows / traverser.batches.passes > 15


def test_the_log_grows_up_to_its_limit_and_no_further():
    chosen, indices = plan(Sampling.EXTERNAL), np.arange(20_000)
    whole = Traverser(LEDUC, chosen, 64).run(exact_regrets(LEDUC), 0, indices)
    assert len(whole.nodes) == whole.traversals["nodes"].sum() > 2**16
    last = Traverser(LEDUC, chosen, 64).run(exact_regrets(LEDUC), 0, indices[-100:])
    assert last.traversals.tolist() == whole.traversals[-100:].tolist()
    with pytest.raises(playmill.InputError, match="lower cfr\\.traversals"):
        Traverser(LEDUC, chosen, 64, max_bytes=10**6).run(exact_regrets(LEDUC), 0, indices)


@pytest.mark.parametrize(
    ("regrets", "legal", "odds"),
    [
        ([3, 1, -2], [1, 1, 1], [0.75, 0.25, 0]),
        ([3, 1, 1], [0, 1, 1], [0, 0.5, 0.5]),
        ([5, -2, -1], [0, 1, 1], [0, 0, 1]),
        ([np.nan, np.nan, np.nan], [0, 1, 1], [0, 1, 0]),
        ([1, np.inf, 1], [1, 1, 1], [0, 1, 0]),
    ],
)
def test_regret_matching(regrets, legal, odds):
    assert matched_regrets(np.array([regrets], np.float32), np.array([legal], bool))[0].tolist() == odds


def exact_counterfactual_regrets(game, their_game, regrets):
    """By a walk of OpenSpiel's tree: each information state's, under its features."""
    totals = defaultdict(float)

    def walk(state, reach):
        if state.is_terminal():
            return np.array(state.returns())
        seat, actions = state.current_player(), state.legal_actions()
        if state.is_chance_node():
            odds = np.array([each for _, each in state.chance_outcomes()])
        else:
            ours = game.from_history(state.history())
            features = ours.observation(seat)[None]
            odds = matched_regrets(regrets(features), game.loops.masks(ours.block))[0, actions]
        # Chance is seat −1, the last of the three.
        mover = np.arange(3) == seat % 3
        values = np.array(
            [walk(state.child(a), reach * np.where(mover, p, 1)) for a, p in zip(actions, odds, strict=True)]
        )
        if seat >= 0:
            totals[features.tobytes()] += reach[~mover].prod() * (values - odds @ values)[:, seat]
        return odds @ values

    walk(their_game.new_initial_state(), np.ones(3))
    return totals


@pytest.mark.parametrize("sampling", [Sampling.EXTERNAL, Sampling.OUTCOME])
@pytest.mark.parametrize(("name", "their_name"), [("kuhn", "kuhn_poker"), ("leduc", "leduc_poker")])
def test_mean_sampled_regrets_are_the_exact_ones(name, their_name, sampling):
    game, repeats, per_seat = playmill.make(name), 20, 20_000
    arbitrary = exact_regrets(game)

    def regrets(features):
        return np.abs(arbitrary(features)) + 40

    exact = exact_counterfactual_regrets(game, pyspiel.load_game(their_name), regrets)
    places = {features: place for place, features in enumerate(exact)}
    sampled, traverser = np.zeros((repeats, len(exact), 3)), Traverser(game, plan(sampling), 256)
    for seed, total in enumerate(sampled):
        log = traverser.run(regrets, seed, np.arange(2 * per_seat))
        own = np.flatnonzero(log.nodes["own"])
        _, first, inverse = np.unique(log.nodes["key"][own], return_index=True, return_inverse=True)
        features = game.loops.observe(
            log.states.take(own[first]), log.nodes["seat"][own[first]].astype(np.int64)
        )
        rows, nodes = np.array([places[each.tobytes()] for each in features])[inverse], log.nodes[own]
        for place in range(3):
            weights = nodes["weight"] * (place < nodes["count"]) / per_seat
            total[:, place] = np.bincount(
                rows, weights * log.regrets.take(nodes["first"] + place, mode="clip"), len(exact)
            )
    expected = np.array([np.pad(each, (0, 3 - len(each))) for each in exact.values()])
    errors = sampled.mean(0) - expected
    noise = sampled.var(0, ddof=1).sum() / repeats
    assert (errors**2).sum() < 3 * noise < 0.03 * (expected**2).sum()
