import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from playmill.agents.sampling import likeliest, sample_actions
from playmill.arena.intervals import mean_interval, rate_interval, student_quantile
from playmill.engine.streams import choice_streams
from playmill.learners.optimiser import Optimiser, orthogonalise
from playmill.learners.returns import fill_advantages, fill_distribution_targets

SEEDS = st.integers(0, 2**32)


def column(*values):
    return np.array(values, np.float32)[:, None].copy()


def test_advantages_flip_where_the_mover_changes():
    # Seat 0 moves twice, then seat 1 moves and wins 2. A new game follows.
    out = column(0, 0, 0)
    fill_advantages(column(0, 0, 2), column(1, -1, 0), column(0.5, 1, 0.25, 9), column(0.5, 0.5, 0.5), out)
    last = 2 - 0.25
    middle = -0.25 - 1 - 0.5 * last
    assert out[:, 0].tolist() == [1 - 0.5 + 0.5 * middle, middle, last]


@given(SEEDS, st.floats(0, 1))
def test_advantages_are_the_weighted_sum_of_errors(seed, trace):
    random = np.random.default_rng(seed)
    rewards, values = (random.normal(size=(steps, 3)).astype(np.float32) for steps in (8, 9))
    carry, out = random.choice([0.9, -0.9, 0], (8, 3)).astype(np.float32), np.empty_like(rewards)
    fill_advantages(rewards, carry, values, np.full_like(rewards, trace), out)
    errors = rewards + carry * values[1:] - values[:-1]
    slow = [
        sum(np.prod(trace * carry[t:later], 0) * errors[later] for later in range(t, 8)) for t in range(8)
    ]
    assert out == pytest.approx(np.array(slow), abs=1e-4)


def test_distribution_targets_by_hand():
    support, out = np.array([-2, 0, 2], np.float32), np.empty((4, 1, 3), np.float32)
    predicted = np.array([[1, 0, 0], [0.2, 0.8, 0], [0, 1, 0], [0.1, 0.2, 0.7]], np.float32)[:, None].copy()
    truncated = np.zeros((4, 1), bool)
    fill_distribution_targets(
        column(0, 0.5, 9, 0), column(-1, 0, 0, 1), truncated, predicted, support, 0.5, out
    )
    assert out[:, 0] == pytest.approx(
        np.array([[0.125, 0.775, 0.1], [0, 0.75, 0.25], [0, 0, 1], [0.1, 0.2, 0.7]])
    )


def test_sampling_follows_the_masked_softmax():
    count, weights = 50_000, np.array([1, 50, 2, 5.0])
    logits = np.tile(np.log(weights) + 80, (count, 1)).astype(np.float32)
    masks, streams = np.tile([True, False, True, True], (count, 1)), choice_streams(0, np.arange(count))
    actions, log_odds = np.empty(count, np.int64), np.empty(count, np.float32)
    sample_actions(logits, masks, streams, actions, log_odds)
    assert np.bincount(actions) / count == pytest.approx([1 / 8, 0, 2 / 8, 5 / 8], abs=0.006)
    assert np.exp(log_odds) == pytest.approx(weights[actions] / 8, rel=1e-4)
    logits[:] = np.nan
    sample_actions(logits, masks, streams, actions, log_odds)
    assert 1 not in actions
    assert 1 not in likeliest(logits, masks)


def test_adam_equals_pytorchs():
    start = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    optimiser, reference = Optimiser([ours]), torch.optim.Adam([theirs], 0.1, (0.9, 0.99))
    for _ in range(20):
        optimiser.apply(optimiser.gradient((ours**4).sum()), 0.1, max_norm=2.0)
        reference.zero_grad()
        (theirs**4).sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs, 2.0)
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-5)


def test_muon_equals_pytorchs_to_its_precision():
    generator = torch.Generator().manual_seed(0)
    goals = [torch.randn(shape, generator=generator) for shape in ((8, 20), (12, 4))]
    ours, theirs = ([torch.nn.Parameter(torch.zeros_like(goal)) for goal in goals] for _ in range(2))
    optimiser = Optimiser(ours, muon=ours)
    reference = torch.optim.Muon(theirs, 0.1, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")

    def loss(matrices):
        return sum((matrix - goal).square().sum() for matrix, goal in zip(matrices, goals, strict=True))

    for _ in range(10):
        optimiser.apply(optimiser.gradient(loss(ours)), 0.1, max_norm=1e9)
        reference.zero_grad()
        loss(theirs).backward()
        reference.step()
    assert all(torch.allclose(a, b, atol=0.02) for a, b in zip(ours, theirs, strict=True))


@given(SEEDS)
def test_orthogonalising_evens_out_singular_values(seed):
    matrices = torch.randn(2, 6, 16, generator=torch.Generator().manual_seed(seed))
    assert (torch.linalg.svdvals(orthogonalise(matrices)) - 1).abs().max() < 0.35


def test_intervals_against_tables():
    assert [student_quantile(n) for n in (1, 3, 10, 1000)] == pytest.approx(
        [12.706, 3.182, 2.228, 1.962], rel=0.01
    )
    assert mean_interval(np.array([1.0, 2, 3, 4, 5]), np.arange(5)) == pytest.approx([1.037, 4.963], abs=0.01)
    assert rate_interval(np.ones(10), np.arange(10)) == pytest.approx([0.7225, 1], abs=1e-4)
    assert mean_interval(np.array([1.0, 2]), np.zeros(2, int)) is None


def test_intervals_cover_the_truth_when_games_come_in_pairs():
    random, deals, covered = np.random.default_rng(0), np.arange(400) // 2, []
    for _ in range(1000):
        margins = random.normal(size=200).repeat(2) * np.tile([1, -1], 200) + random.normal(size=400)
        intervals = mean_interval(margins, deals), np.subtract(rate_interval(1.0 * (margins > 0), deals), 0.5)
        covered.append([low <= 0 <= high for low, high in intervals])
    assert np.mean(covered, 0) == pytest.approx(0.95, abs=0.02)
