"""Gymnasium, PettingZoo, OpenSpiel and ONNX, each judged by its own tools."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import stable_baselines3
import toy_games
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from open_spiel.python.algorithms import exploitability
from pettingzoo.test import api_test, seed_test
from stable_baselines3.common.evaluation import evaluate_policy

import playmill
from playmill import games
from playmill.interop import openspiel, pettingzoo
from playmill.interop.gymnasium import Env, VectorEnv

IDS = [id for id in gymnasium.registry if id.startswith("playmill/")]
UNJUDGED = {"evaluation.games": 0, "evaluation.quick_games": 0}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("id", IDS)
def test_gymnasiums_checker_passes(id):
    assert len(IDS) == len(games.names())
    check_env(gymnasium.make(id).unwrapped)


@pytest.mark.parametrize("id", ["playmill/CartPole-v1", "playmill/Leduc-v1"])
def test_a_native_vector_environment_restarts_on_the_next_step(id):
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(id, 50), 10_000)
    assert isinstance(vector.unwrapped, VectorEnv)
    vector.reset(seed=1)
    ended, random = np.zeros(50, bool), np.random.default_rng(1)
    for _ in range(300):
        masks = vector.unwrapped.action_masks()
        seen, rewards, terminated, truncated, _ = vector.step((random.random(masks.shape) * masks).argmax(1))
        assert seen in vector.observation_space
        assert not (ended & (terminated | truncated | (rewards != 0))).any()
        ended = terminated | truncated
    expected = 22.3 if "Cart" in id else 0
    assert np.mean(vector.return_queue) == pytest.approx(expected, abs=1.5 if expected else 0.25)


def test_an_opponent_answers_and_an_illegal_action_forfeits():
    env, planner = Env("lost-cities", opponent="passive", colours=3), playmill.load("planner", "lost-cities")
    _, info = env.reset(seed=1)
    assert info["action_mask"].sum() > 1
    assert len(info["action_mask"]) < planner.game.action_size
    _, reward, terminated, _, info = env.step(info["action_mask"].argmin())
    assert (reward, terminated, info["illegal_action"]) == (env.game.return_range[0], True, True)
    short = gymnasium.make("playmill/CartPole-v1", max_steps=2)
    short.reset(seed=1)
    assert [short.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_stable_baselines3_learns_cartpole():
    model = stable_baselines3.PPO("MlpPolicy", "playmill/CartPole-v1", 0.003, n_steps=512, n_epochs=5, seed=1)
    assert evaluate_policy(model.learn(4096), model.get_env(), 5)[0] > 100


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", games.names())
def test_pettingzoos_checkers_pass(name):
    api_test(pettingzoo.env(name), 200)
    seed_test(lambda: pettingzoo.env(name), 100)


def test_pettingzoos_rewards_add_up_to_the_returns():
    env, totals = pettingzoo.env("lost-cities", rounds=2), {"player_0": 0, "player_1": 0}
    env.reset(seed=3)
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        totals[agent] += reward
        env.step(None if terminated or truncated else np.flatnonzero(seen["action_mask"])[0])
    assert list(totals.values()) == env.unwrapped.position.returns() != [0, 0]


@pytest.mark.parametrize(("name", "options"), [("kuhn", {}), ("leduc", {}), ("liars-dice", {"sides": 3})])
def test_openspiel_finds_the_same_exploitability(name, options, tmp_path):
    game = playmill.make(name, **options)
    agent = playmill.train(game, generations=4, seed=1, out=tmp_path, settings=UNJUDGED).agent
    policy = openspiel.Policy(agent)
    theirs = exploitability.exploitability(policy.game, policy)
    assert theirs == pytest.approx(playmill.exploitability(agent), abs=1e-5)


class Countdown(gymnasium.Env):
    """Shows its steps, and refuses to go on past an end."""

    observation_space = spaces.Dict(steps=spaces.Box(0, 9, (1,)), side=spaces.Discrete(2))
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, ends_at=99):
        self.ends_at = ends_at

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.shown()

    def shown(self):
        return {"steps": np.float32([self.steps]), "side": 1}, {"action_mask": np.int8([1, 0, 1])}

    def step(self, action):
        assert self.steps < min(self.ends_at, 3)
        self.steps += 1
        return self.shown()[0], action, self.steps == self.ends_at, False, self.shown()[1]


gymnasium.register("Countdown-v0", Countdown, max_episode_steps=3)


@pytest.mark.parametrize(
    ("arguments", "length", "ending"), [({}, 3, "truncated"), ({"ends_at": 2}, 2, "terminated")]
)
def test_endings_of_a_gymnasium_environment_are_kept_apart(arguments, length, ending):
    batch = playmill.make("gym:Countdown-v0", arguments=arguments).batch(2, seed=1)
    for step in range(1, 8):
        assert batch.masks.tolist() == [[True, False, True]] * 2
        batch.step([0, 2])
        ended = step % length == 0
        assert (batch.rewards.tolist(), batch.observations[0].tolist()) == (
            [[-1], [1]],
            [step % length, 0, 1],
        )
        assert (getattr(batch, ending)[0], (batch.terminated ^ batch.truncated)[0]) == (ended, ended)
        assert not ended or batch.final_observations[0, 0] == length


@pytest.mark.parametrize(("learner", "steps", "least"), [("ppo", 60_000, 300), ("evolve", 60_000, 300)])
def test_learners_learn_gymnasiums_cartpole_and_resume(learner, steps, least, tmp_path):
    few = {"evaluation.games": 10}
    run = playmill.train("gym:CartPole-v1", learner=learner, steps=steps, seed=1, out=tmp_path, settings=few)
    assert run.results[0]["return"] > least
    assert playmill.resume(tmp_path, steps=run.steps + 2000).steps > run.steps


def test_dreamer_trains_on_a_gymnasium_environment(tmp_path):
    small = {
        "dreamer.start_after": 100,
        "dreamer.batch": 2,
        "dreamer.own_process": False,
        "evaluation.games": 2,
    }
    run = playmill.train("gym:Pendulum-v1", learner="dreamer", steps=300, out=tmp_path, settings=small)
    assert "loss/dynamics" in (tmp_path / "metrics.jsonl").read_text()
    assert -2000 < run.results[0]["return"] < 0


def test_what_gymnasium_cannot_do_is_refused():
    state = playmill.make("gym:CartPole-v1").new(1)
    state.clone().apply(0)
    for call, cause in [
        (lambda: state.apply(0), "copy of a state"),
        (lambda: playmill.make("gym:CartPol-v1"), "CartPole"),
        (lambda: games.from_options("gym:this:Env-v0", {}), "--game gym:this:Env-v0"),
    ]:
        with pytest.raises(playmill.InputError, match=cause):
            call()


@pytest.mark.parametrize("kind", ["champion", "regrets", "racer", "evolved", "continuous"])
def test_onnx_runtime_gives_the_agents_own_outputs(kind, tmp_path, racer_run):
    def trained(game, **options):
        return playmill.train(game, generations=3, seed=1, out=tmp_path, settings=UNJUDGED, **options).path

    agent = playmill.load(
        {
            "champion": lambda: "champion",
            "regrets": lambda: trained("leduc") / "last-policy.safetensors",
            "racer": lambda: racer_run.path,
            "evolved": lambda: trained("cartpole", learner="evolve"),
            "continuous": lambda: trained(toy_games.SLIDER),
        }[kind]()
    ).acting(greedy=True)
    path = playmill.export(agent, tmp_path / "agent.onnx")
    session, game, states = onnxruntime.InferenceSession(path), agent.game, []
    for seed in range(5):
        state = game.new(seed)
        while not state.done and len(states) < 40 * (seed + 1):
            states.append(state.clone())
            state.apply(agent.act(state))
    given = {"features": np.array([each.observation(each.player) for each in states])}
    if game.action_names:
        given["mask"] = np.array([np.isin(range(game.action_size), each.legal_actions()) for each in states])
        policies, (policy, actions) = (
            np.array([*map(agent.policy, states)]),
            session.run(["policy", "action"], given),
        )
        assert policy == pytest.approx(policies, abs=1e-5)
        # Two colours can tie, and rounding then picks one.
        assert policies[range(len(states)), actions] == pytest.approx(policies.max(1), abs=1e-5)
    else:
        assert session.run(["action"], given)[0] == pytest.approx(
            np.array([*map(agent.act, states)]), abs=1e-4
        )
    assert json.loads(session.get_modelmeta().custom_metadata_map["playmill"])["game"] == game.name
    assert str(Path(playmill.__file__).parent).encode() not in path.read_bytes()
