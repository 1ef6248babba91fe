import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from playmill.agents.network import Encoding, Sizes
from playmill.agents.q_head import QHead
from playmill.learners.agreement import Monitor, MonitorSettings, Reading, measure

NAN = float("nan")


def one_state(q_values, logits, mask):
    return measure(torch.tensor([q_values]), torch.tensor([logits]), torch.tensor([mask], dtype=torch.bool))


@pytest.mark.parametrize(
    ("q_values", "logits", "mask", "agreement"),
    [
        ([1.0, 2, 9], [0.0, 1, 0], [1, 1, 0], 1),
        ([1.0, 2, NAN], [0.0, 1, NAN], [1, 1, 0], 1),
        ([2.0, 1, 0], [0.0, 1, 0], [1, 1, 1], 0),
        ([2.0, 2, 0], [1.0, 0, 0], [1, 1, 1], 0),
        ([2.0, 1, 0], [1.0, 1, 0], [1, 1, 1], 0),
        ([2.0, NAN, 0], [1.0, 0, 0], [1, 1, 1], 0),
        ([NAN, 1, 0], [NAN, 0, 0], [1, 1, 1], 0),
    ],
)
def test_ties_and_nans_never_agree(q_values, logits, mask, agreement):
    assert one_state(q_values, logits, mask).agreement == agreement


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 33, 1025]))
def test_a_reading_equals_the_slow_loop(seed, count):
    random = np.random.default_rng(seed)
    q_values, logits = random.normal(size=(2, count, 5)).astype(np.float32)
    masks = random.random((count, 5)) < 0.4
    masks[0, :2] = True
    slow = []
    for q, logit in ((q[mask], logit[mask]) for q, logit, mask in zip(q_values, logits, masks, strict=True)):
        if len(q) > 1:
            gaps = q.max() - np.average(q, weights=np.exp(logit)), q.max() - q.mean()
            slow.append([q.argmax() == logit.argmax(), 1 / len(q), *gaps])
    reading = measure(*map(torch.from_numpy, (q_values, logits, masks)))
    assert [float(each) for each in reading] == pytest.approx([len(slow), *np.mean(slow, 0)], abs=1e-5)


def test_a_reading_never_leaves_its_device():
    values = torch.empty(7, 3, device="meta")
    assert {each.device.type for each in measure(values, values, values > 0)} == {"meta"}


def reading(agreement, gap=0.0, states=10):
    return Reading(*map(torch.tensor, (states, agreement, 0.1, gap, 10.0)))


def test_a_true_zero_is_data_and_forced_moves_are_not():
    monitor = Monitor(MonitorSettings(), (-1, 1))
    monitor.update(one_state([1.0, 2], [0.0, 1], [0, 1]))
    assert monitor.metrics() == {}
    monitor.update(reading(0.0))
    assert monitor.metrics()["q/agreement"] == 0
    monitor.update(reading(1.0))
    assert (monitor.metrics()["q/agreement"], monitor.count) == (pytest.approx(0.05), 2)


def test_the_first_reading_is_taken_as_it_is():
    monitor = Monitor(MonitorSettings(), (-1, 1))
    monitor.update(reading(0.75))
    assert monitor.metrics()["q/agreement"] == 0.75


@pytest.mark.parametrize(
    ("agreement", "gap", "fires"),
    [(0.2, 9.0, True), (0.0, NAN, True), (0.2, 0.1, False), (0.2, 5.0, False), (0.8, 9.0, False)],
)
def test_the_alarm_needs_warm_up_disagreement_and_a_cost(agreement, gap, fires):
    monitor, alarms = Monitor(MonitorSettings(warm_up=5, patience=3), (-100, 100)), []
    for _ in range(9):
        monitor.update(reading(agreement, gap))
        alarms.append(monitor.metrics()["q/alarm"])
    assert alarms == [0] * 7 + [fires] * 2


@pytest.fixture
def head():
    return QHead(Sizes(3, 1, 0, 0, 4, 2), 8, 5, (-2, 2), torch.Generator().manual_seed(0))


def test_actions_are_ranked_by_expected_return_not_by_the_largest_logit(head):
    logits = torch.tensor([[9.0, 0, 0, 0, 0], [0, 0, 0, 1, 1]])
    expected = head.expected(logits)
    assert expected.tolist() == pytest.approx([-2, 3 * (np.e - 1) / (3 + 2 * np.e)], abs=0.01)


def test_the_taken_row_is_that_row_of_every_action(head):
    generator = torch.Generator().manual_seed(1)
    torch.nn.init.normal_(head.rows, generator=generator)
    encoding = Encoding(torch.randn(14, 3, 8, generator=generator), torch.randn(14, 8, generator=generator))
    actions = torch.arange(14)
    assert torch.allclose(head.taken(encoding, actions), head.every(encoding)[actions, actions], atol=1e-5)
