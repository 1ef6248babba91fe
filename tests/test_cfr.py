"""Deep CFR: its reservoirs and weights, its inference, that it learns, and that it resumes."""

import json

import numpy as np
import pytest
import torch
from conftest import cli
from hypothesis import given
from hypothesis import strategies as st
from toy_games import BAIT

import playmill
from playmill.agents import inference
from playmill.agents.inference import Inference
from playmill.agents.network import Network, NetworkSettings, Sizes
from playmill.learners.cfr.learner import DeepCFR
from playmill.learners.cfr.log import NODE, Log
from playmill.learners.cfr.reservoir import Reservoir, Weighting, keeping_odds
from playmill.learners.cfr.settings import CFRSettings, DiscountSettings
from playmill.runs.process import training_process

STATE = np.dtype([("name", np.int64)])
QUIET = {"evaluation.games": 0, "evaluation.quick_games": 0}
TINY_CITIES = QUIET | {"cfr.traversals": 8, "cfr.strategy.reservoir": 64, "cfr.strategy.minibatch": 32}


def add(reservoir, keys, targets, how, random=None):
    nodes, targets = np.zeros(len(keys), NODE), np.array(targets, float)
    nodes["key"], nodes["weight"], nodes["count"], nodes["first"] = keys, 1, 2, 2 * np.arange(len(keys))
    log = Log(None, nodes, np.array(keys, np.int64).view(STATE), None, None, None)
    reservoir.add(log, targets.ravel(), np.ones(len(keys), bool), how, random)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-9, 9), st.integers(1, 4)), min_size=1))
def test_merged_rows_give_the_gradient_of_the_samples(samples):
    reservoir, outputs = Reservoir(16, STATE), np.linspace(-1, 1, 12).reshape(6, 2)
    expected = np.zeros((6, 2))
    for round, (key, target, weight) in enumerate(samples):
        add(reservoir, [key], [[target, -1]], Weighting(round, float(weight)))
        expected[key] += weight * (outputs[key] - [target, -1])
    keys = reservoir.states["name"]
    assert sorted(keys) == sorted({key for key, _, _ in samples})
    assert reservoir.weights[:, None] * outputs[keys] - reservoir.sums == pytest.approx(expected[keys])


def test_a_full_reservoir_stays_bounded_and_unbiased_and_keeps_heavy_rows_exact():
    totals = np.zeros(201)
    for seed in range(300):
        reservoir, random = Reservoir(32, STATE), np.random.default_rng(seed)
        for round in range(1, 11):
            keys = [0] * 20 + list(range(20 * round - 19, 20 * round + 1))
            add(reservoir, keys, [[1, 2]] * 40, Weighting(round, float(round)), random)
            assert len(reservoir) <= 32
        assert reservoir.sums / reservoir.weights[:, None] == pytest.approx(
            np.tile([1, 2], (len(reservoir), 1))
        )
        assert reservoir.weights[reservoir.states["name"] == 0].tolist() == [20 * 55]
        totals[reservoir.states["name"]] += reservoir.weights / 300
    assert totals[1:].reshape(10, 20).mean(1) == pytest.approx(np.arange(1, 11), rel=0.15)


def test_keeping_odds_of_worked_values():
    assert keeping_odds(np.array([100.0, 1, 2, 1]), 2) == pytest.approx([1, 0.25, 0.5, 0.25])


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (1.5, 0), (2, 0.5)])
def test_the_weights_are_discounted_cfrs(alpha, beta):
    discount, reservoir = DiscountSettings(positive=alpha, negative=beta), Reservoir(16, STATE)
    textbook, random = np.zeros(2), np.random.default_rng(0)
    for t in range(1, 30):
        regrets = random.normal(size=2)
        add(reservoir, [7], [regrets], discount.of_regrets(t))
        textbook += regrets
        assert reservoir.sums[0] / discount.of_regrets(t).weight == pytest.approx(textbook)
        textbook *= np.where(textbook > 0, t**alpha / (t**alpha + 1), t**beta / (t**beta + 1))


@pytest.mark.parametrize("game", ["leduc", "lost-cities"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.03)])
def test_onednn_gives_the_plain_outputs(monkeypatch, game, precision, tolerance):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    monkeypatch.setattr(inference, "has_avx512", lambda: True)
    game, generator = playmill.make(game), torch.Generator().manual_seed(0)
    network, features = (
        Network(Sizes.of(game), NetworkSettings(width=256), generator),
        game.batch(45, 0).observations,
    )
    expected = network.logits(network.encode(torch.from_numpy(features))).detach().numpy()
    assert Inference(network, precision)(features) == pytest.approx(
        expected, abs=tolerance * float(np.abs(expected).max())
    )


@pytest.mark.parametrize(
    ("game", "steps", "settings", "goal"),
    [
        ("kuhn", "1M", {"cfr.traversals": 4096}, 0.015),
        ("kuhn", "1M", {"cfr.traversals": 4096, "cfr.weights": "linear"}, 0.03),
        ("kuhn", "1M", {"cfr.traversals": 4096, "cfr.variant": "outcome"}, 0.03),
        ("leduc", "3M", {}, 0.25),
    ],
)
def test_it_solves_poker(tmp_path, game, steps, settings, goal):
    run = playmill.train(game, steps=steps, seed=0, threads=1, out=tmp_path, settings=QUIET | settings)
    assert playmill.exploitability(run.agent) < goal


@pytest.mark.parametrize("variant", ["external", "outcome", "baseline"])
def test_each_variant_sees_through_a_bait(variant):
    settings = {"variant": variant, "traversals": 256, "advantage": {"minibatch": 64}}
    with training_process():
        learner = DeepCFR(BAIT, CFRSettings.parse(settings), 0, 1)
        for iteration in range(40):
            learner.iterate(iteration / 40)
    assert playmill.exploitability(learner.agent()) < 0.1


def test_the_baseline_variant_learns_lost_cities(tmp_path):
    settings = QUIET | {"game.colours": 2, "game.hand_size": 4, "game.cost": 5, "curriculum": {}}
    settings |= {"cfr.traversals": 256, "cfr.advantage.minibatch": 512, "cfr.strategy.minibatch": 512}
    run = playmill.train(
        "lost-cities", learner="cfr", steps="500k", seed=0, threads=1, out=tmp_path, settings=settings
    )
    for agent in run.agent, tmp_path / "last-policy.safetensors":
        assert playmill.evaluate(agent, "greedy", games=2000).win_rate > 0.45


class StopError(Exception):
    pass


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("game", "steps", "settings"),
    [
        ("liars-dice", 60_000, QUIET | {"cfr.traversals": 64, "cfr.advantage.reservoir": 300}),
        ("lost-cities", 15_000, TINY_CITIES),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, game, steps, settings, threads):
    def crash_half_way(progress):
        if progress.share > 0.5:
            raise StopError

    options = {"learner": "cfr", "steps": steps, "seed": 3, "threads": threads}
    playmill.train(game, out=tmp_path / "whole", settings=settings, **options)
    often = settings | {"checkpoint_every": 1e-6}
    with pytest.raises(StopError):
        playmill.train(game, out=tmp_path / "broken", settings=often, on_progress=crash_half_way, **options)
    playmill.resume(tmp_path / "broken")
    playmill.train(game, out=tmp_path / "repeated", config=tmp_path / "whole" / "config.toml")
    for name in "agent.safetensors", "last-policy.safetensors":
        assert len({path.read_bytes() for path in tmp_path.glob(f"*/{name}")}) == 1


def test_cut_offs_are_in_the_metrics(tmp_path):
    settings = TINY_CITIES | {"cfr.variant": "external", "cfr.max_depth": 6, "cfr.max_nodes": 50}
    playmill.train("lost-cities", learner="cfr", steps=1, seed=0, out=tmp_path, settings=settings)
    row = json.loads((tmp_path / "metrics.jsonl").read_text())
    assert row["step"] == row["traversal/nodes"] == 8 * 50
    assert row["traversal/depth_cut_offs"] > 0 < row["traversal/node_cut_offs"]


def test_the_last_policy_samples_its_matched_regrets(tmp_path):
    playmill.train("leduc", steps="200k", seed=0, out=tmp_path, settings=QUIET)
    agent = playmill.load(tmp_path / "last-policy.safetensors", seed=0)
    state = agent.game.from_history([2, 0, "raise"])
    positive = agent.raw_outputs(state.block)[0].clip(min=0)
    assert agent.policy(state) == pytest.approx(positive / positive.sum())
    assert np.bincount([agent.act(state) for _ in range(2000)], minlength=3) / 2000 == pytest.approx(
        agent.policy(state), abs=0.04
    )


def test_each_learner_starts_from_the_others_agent(tmp_path):
    def barely_trained(learner, rate, init):
        options = {"learner": learner, "steps": 1, "init": init, "settings": QUIET | {rate: 1e-9}}
        return playmill.train("kuhn", out=tmp_path / learner, **options).path

    first = playmill.train("kuhn", steps="500k", seed=0, out=tmp_path / "first", settings=QUIET).path
    last = barely_trained(
        "cfr", "cfr.strategy.learning_rate", barely_trained("ppo", "ppo.learning_rate", first)
    )
    assert playmill.exploitability(last) == pytest.approx(playmill.exploitability(first), abs=1e-4)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("cartpole", {"learner": "cfr"}, "needs two players"),
        ("leduc", {"learner": "cf"}, "did you mean 'cfr'"),
        ("leduc", {"settings": {"ppo.clip": 0.1}}, "would be ignored, since the learner is cfr"),
        ("leduc", {"settings": {"cfr.traversal": 9}}, "did you mean 'cfr.traversals'"),
        ("leduc", {"settings": {"cfr.advantage.minibatch": 2**20, "cfr.network.width": 4096}}, "GiB"),
        ("leduc", {"settings": {"cfr.variant": "baseline", "cfr.network.critic": 0}}, "needs a critic"),
    ],
)
def test_what_cannot_work_is_refused_before_any_file_is_made(tmp_path, game, options, message):
    with pytest.raises(playmill.InputError, match=message):
        playmill.train(game, out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


def test_the_commands_report_exploitability(tmp_path):
    done = cli("train", "leduc", "--steps=100k", "--set=evaluation.every=1", "--out", tmp_path)
    assert "strength exploitability" in done.stderr
    assert "exact exploitability" in done.stdout
    report = json.loads(cli("eval", tmp_path, "--games=10", "--json").stdout)
    assert (
        report["exploitability"]
        == report["nash_conv"] / 2
        == pytest.approx(playmill.exploitability(tmp_path))
    )


@pytest.mark.parametrize("sampling", ["outcome", "external"])
def test_the_traversal_benchmark_reports_parity(sampling):
    settings = ["seconds=0.01", "traversals=12", "width=5", "depth=9", "nodes=40", f"sampling={sampling}"]
    results = json.loads(cli("bench", "traversal", *(f"--set={each}" for each in settings), "--json").stdout)[
        "results"
    ]
    assert (results[0]["unit"], results[0]["peer_name"]) == ("nodes/s", "recursive")
    assert [row["playmill"] for row in results[-2:]] == [5, 1]
