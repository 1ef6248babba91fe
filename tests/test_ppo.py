import numpy as np
import pytest
import torch
from conftest import train_tiny
from toy_games import BAIT, ENDLESS

import playmill
from playmill.learners.ppo.learner import PPO
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.ppo.update import tables_of
from playmill.runs.layers import configure
from playmill.runs.process import training_process
from playmill.runs.trainer import trainer_for

SMALL = {"games": 64, "horizon": 16, "minibatch": 512, "learning_rate": 0.02, "network": {"width": 16}}
EAGER_Q = {"share": 1, "minibatch": 256, "learning_rate": 0.03, "exploration": 0.3}


@pytest.fixture(autouse=True)
def _one_thread():
    with training_process():
        yield


def trained(game, iterations, **settings):
    learner = PPO(game, game.batch, PPOSettings.parse(SMALL | settings), seed=0, threads=1)
    for iteration in range(iterations):
        learner.iterate(iteration / iterations)
    return learner


@torch.no_grad()
def opinions(learner, state):
    """The critic's value, and each action's distribution of returns."""
    encoding = learner.network.encode(torch.from_numpy(state.observation(state.player))[None])
    return learner.network.value(encoding, None).item(), learner.q.head.every(encoding)[0].softmax(1)


def test_it_solves_cartpole(tmp_path):
    run = playmill.train("cartpole", seed=0, threads=1, out=tmp_path / "run")
    assert playmill.evaluate(run.agent, games=100, greedy=False)["return"] >= 475


def test_a_truncated_episode_is_worth_its_future():
    # Paying 1 for ever is worth 1 / (1 − 0.8). Taking the cut for an end would give under 2.
    learner = trained(ENDLESS, 100, discount=0.8, q=EAGER_Q)
    value, distributions = opinions(learner, ENDLESS.new(0))
    assert value == pytest.approx(5, abs=0.1)
    assert distributions @ learner.q.head.support == pytest.approx([5, 5], abs=0.3)


def test_self_play_finds_the_minimax_line_and_its_returns():
    learner = trained(BAIT, 100, discount=1.0, q=EAGER_Q | {"atoms": 7})
    agent, state, q_values = learner.agent(), BAIT.new(0), []
    for move, best in ("b", 0), ("a", None), ("b", 1):
        assert best is None or agent.policy(state)[best] > 0.95
        q_values += (opinions(learner, state)[1] @ learner.q.head.support).tolist()
        state.apply(move)
    assert q_values == pytest.approx([1, -2, -2, -2, -3, 2], abs=0.4)


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("bfloat16", 0.02)])
def test_threads_add_up_to_the_gradient_of_the_whole_minibatch(precision, error):
    learner = trainer_for(
        configure("lost-cities", None, None, {"ppo.games": 8, "threads": 2, "ppo.precision": precision})
    ).learner
    first, second = learner.rollouts
    learner.iterate(0)
    assert not np.array_equal(first.features, second.features)
    table, rows = tables_of([first])[0], torch.arange(100)
    whole, *parts = (
        learner.update.gradient(0.1, 100, table, each)[0] for each in (rows, rows[:30], rows[30:])
    )
    assert (whole - sum(parts)).norm() < error * whole.norm()


def test_a_past_self_takes_one_seat_and_is_not_trained_on():
    settings = {"ppo.games": 16, "ppo.sparring.share": 0.25, "ppo.q.enabled": False, "threads": 1}
    learner = trainer_for(configure("lost-cities", None, None, settings)).learner
    (rollout,) = learner.rollouts
    learner.iterate(0)
    assert rollout.on_policy.all()
    learner.iterate(0.5)
    assert np.array_equal(rollout.on_policy[:-3, :4], rollout.players[:-4, :4] != [0, 1, 0, 1])
    assert rollout.on_policy[:, 4:].all()


@pytest.mark.parametrize("options", [{"rounds": 3}, {"colours": 2, "ranks": 3, "wagers": 0, "hand_size": 1}])
@pytest.mark.parametrize(
    "sizes", [{"games": 1, "horizon": 2}, {"games": 3, "minibatch": 2, "q.minibatch": 1}]
)
def test_odd_games_and_sizes_train(tmp_path, options, sizes):
    settings = {"game": options, "ppo": sizes | {"q.exploration": 0.5}}
    assert train_tiny(tmp_path / "run", 100, settings, threads=2).steps >= 100


@pytest.fixture(scope="module")
def cities():
    """A short run with the default recipe, and its metrics."""
    config = configure("lost-cities", None, None, {"seed": 0, "threads": 2, "ppo.games": 256})
    trainer, iterations = trainer_for(config), 250
    with training_process():
        return trainer, [trainer.iterate(iteration / iterations) for iteration in range(iterations)]


def test_it_learns_lost_cities_with_the_alarm_silent(cities):
    trainer, rows = cities
    result = playmill.evaluate(trainer.learner.agent(), "planner", 2000)
    assert result.win_rate > 0.55
    assert result.capped < 0.01
    assert not any(row["q/alarm"] for row in rows)
    assert rows[-1]["q/agreement"] > rows[-1]["q/chance"] + 0.05


def test_taking_out_luck_makes_advantages_less_noisy(cities):
    with_luck, without = [], []
    # Few games are without a partner, whose moves have no trained value.
    for _ in range(4):
        cities[0].iterate(1)
        for rollout in cities[0].learner.rollouts:
            errors = rollout.carry * rollout.values[1:] - rollout.values[:-1]
            drew = (rollout.luck != 0) & (rollout.carry != 0) & rollout.on_policy.all(0)
            with_luck += errors[drew].tolist()
            without += (errors - rollout.luck)[drew].tolist()
    assert np.var(without) < 0.85 * np.var(with_luck)


@pytest.mark.parametrize("head", ["policy", "q"])
def test_the_alarm_fires_when_a_head_is_scrambled(cities, head):
    trainer, learner = cities[0], cities[0].learner
    before, generator, alarms = learner.state(), torch.Generator().manual_seed(0), []
    weights = learner.network.group_logits.weight if head == "policy" else learner.q.head.rows
    scrambled = weights.detach().flatten()[torch.randperm(weights.numel(), generator=generator)]
    while len(alarms) < 60 and not any(alarms):
        weights.data.copy_(scrambled.view_as(weights))
        alarms.append(trainer.iterate(1)["q/alarm"])
    learner.restore(before)
    assert any(alarms)
