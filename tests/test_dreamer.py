"""Dreamer in whole runs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
import torch
from conftest import PLAYMILL, cli

import playmill
from playmill.agents.dreamer.spaces import Spaces
from playmill.checks.bench import dreamer as bench
from playmill.checks.bench.measure import BenchSettings
from playmill.learners.dreamer import actor
from playmill.learners.dreamer.replay import step_dtype
from playmill.learners.dreamer.school import School

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
SMALL = {"recurrent": 16, "blocks": 2, "latents": 4, "classes": 4, "hidden": 16, "depth": 4, "bins": 41}
TINY = {
    **{f"dreamer.network.{name}": each for name, each in SMALL.items()},
    **{
        f"dreamer.{name}": each
        for name, each in {"batch": 4, "length": 4, "horizon": 3, "train_ratio": 2}.items()
    },
    "dreamer.start_after": 20,
    "evaluation.quick_games": 0,
    "evaluation.games": 2,
}
FLAGS = [
    "--learner=dreamer",
    "--seed=1",
    "--threads=1",
    *(f"--set={key}={each}" for key, each in TINY.items()),
]


def train(out, game="cartpole", own=None, **options):
    settings = TINY | {"dreamer.own_process": False} | (own or {})
    budget = {} if "time" in options else {"steps": 200}
    return playmill.train(
        game, out=out, settings=settings, **{"learner": "dreamer", "seed": 1, "threads": 1} | budget | options
    )


def rows(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def steps_in(folder, game):
    dtype = step_dtype(Spaces.of(game, None))
    return np.concatenate([np.fromfile(each, dtype) for each in sorted(folder.glob("*.steps"))])


@pytest.fixture(scope="module")
def pole(tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs") / "pole")


@pytest.fixture
def started(tmp_path):
    """A run by the clock, in a group of its own, that has done some updates; and its learner."""
    folder = tmp_path / "run"
    words = ["train", "cartpole", *FLAGS, "--time=5m", "--set=dreamer.rate=50", "--set=checkpoint_every=1.5"]
    process = subprocess.Popen(
        [*PLAYMILL, *words, f"--out={folder}"], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while (
        not (folder / "metrics.jsonl").exists()
        or (folder / "metrics.jsonl").read_text().count("loss/critic") < 3
    ):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    (learner,) = psutil.Process(process.pid).children()
    yield folder, process, learner
    process.kill()
    process.communicate()


def test_it_learns_cartpole(tmp_path):
    settings = {"dreamer.own_process": False, "dreamer.final_share": 1, "evaluation.quick_games": 4}
    run = playmill.train(
        "cartpole", learner="dreamer", steps=5000, seed=1, threads=1, out=tmp_path, settings=settings
    )
    assert playmill.evaluate(run.agent, games=50)["return"] > 80  # random play gets 22


def test_a_process_and_a_thread_give_the_same_bits_and_hold_the_ratio(pole, tmp_path):
    other = train(tmp_path, own={"dreamer.own_process": True})
    assert torch.equal(other.agent.model.weights, pole.agent.model.weights)
    assert [row["train_ratio"] for row in rows(tmp_path)][2:] == [2, 2]
    assert "dreamer" not in str([each.cmdline() for each in psutil.Process().children()])


def test_an_agent_remembers_until_it_is_reset(pole):
    agent, state = playmill.load(pole.path, seed=1), pole.agent.game.new(seed=3)
    fresh = agent.policy(state)
    assert np.array_equal(fresh, agent.policy(state))
    assert agent.act(state) == fresh.argmax()
    assert agent._memory["recurrent"].any()
    agent.reset()
    assert not any(agent._memory[field].any() for field in ("recurrent", "classes", "action"))


def test_a_match_plays_each_game_as_act_does(pole):
    agent, state = playmill.load(pole.path, seed=4).acting(greedy=False), pole.agent.game.new(seed=4)
    while not state.done:
        state.apply(agent.act(state))
    assert playmill.evaluate(pole.path, games=1, seed=4, greedy=False)["return"] == state.returns()[0]


@pytest.mark.parametrize("observations", [["camera"], ["features"], ["camera", "features"]])
def test_it_drives_from_images_vectors_or_both(tmp_path, observations):
    run = train(tmp_path, "racing", {"dreamer.observations": observations, "game.ticks": 60}, steps=100)
    action = run.agent.act(playmill.make("racing", track="eight").new(0))
    assert run.agent.model.spaces.names == observations
    assert action[:2].any()
    assert not action[2:].any()
    assert run.results[0]["laps"] == 0
    assert ("loss/barlow" in rows(tmp_path)[-1]) == ("camera" in observations)
    assert ("loss/decoder" in rows(tmp_path)[-1]) == ("features" in observations)


def test_the_agent_is_the_best_of_the_quick_matches_also_after_a_resume(tmp_path):
    own = {"evaluation.quick_games": 3, "evaluation.every": 50, "dreamer.learning_rate": 0.05}
    run = playmill.resume(train(tmp_path, own=own, steps=600).path, steps=700)
    best = max(
        (row for row in rows(tmp_path) if "eval/return" in row),
        key=lambda row: (row["eval/return"], row["step"]),
    )
    assert playmill.evaluate(run.agent, games=3, seed=best["step"])["return"] == best["eval/return"]
    assert (
        playmill.evaluate(tmp_path / "latest.safetensors", games=3, seed=run.steps)["return"]
        == rows(tmp_path)[-1]["eval/return"]
    )


def test_init_takes_the_weights_and_the_sizes(pole, tmp_path):
    settings = {"dreamer.own_process": False, "dreamer.start_after": 10_000}
    run = playmill.train(
        "cartpole", learner="dreamer", init=pole.path, steps=1, out=tmp_path, settings=settings
    )
    assert torch.equal(run.agent.model.weights, pole.agent.model.weights)


def test_it_clones_a_teacher_and_keeps_its_own_copy_of_the_demonstrations(tmp_path):
    teacher = playmill.train("cartpole", learner="evolve", seed=1, steps=2_000_000, out=tmp_path / "teacher")
    sizes = {
        "batch": 16,
        "length": 8,
        "dream_from": 2,
        "train_ratio": 200,
        "network.hidden": 32,
        "learning_rate": 0.01,
    }
    own = {f"dreamer.{name}": each for name, each in sizes.items()} | {
        "dreamer.demos.share": 1,
        "dreamer.demos.cloning": 30,
    }
    run = train(
        tmp_path / "run",
        own=own | {"dreamer.demos.agent": str(teacher.path), "dreamer.demos.steps": 2000},
        steps=130,
    )
    assert len(steps_in(run.path / "demos", run.agent.game)) > 2000
    agent, state, same = run.agent, run.agent.game.new(seed=9), []
    for _ in range(100):
        same.append(agent.act(state) == (action := teacher.agent.act(state)))
        state.apply(action)
        agent._memory["action"] = np.eye(2)[action]
    assert np.mean(same) > 0.7
    shutil.rmtree(teacher.path)
    assert playmill.resume(run.path, steps=run.steps + 1).steps > run.steps


def test_another_runs_replay_serves_as_demonstrations(pole, tmp_path):
    run = train(tmp_path / "run", own={"dreamer.demos.folder": str(pole.path)})
    game = run.agent.game
    assert np.array_equal(steps_in(run.path / "demos", game), steps_in(pole.path / "replay", game))
    assert "loss/cloning" in rows(run.path)[-1]


@pytest.mark.parametrize(
    ("game", "own", "message"),
    [
        ("kuhn", {}, "games of one player"),
        ("cartpole", {"dreamer.observations": ["camera"]}, "unknown observation 'camera'"),
        ("cartpole", {"dreamer.network.blocks": 5}, "multiple of blocks"),
        ("cartpole", {"dreamer.actor_on_gpu": True}, "needs --device cuda"),
        (
            "cartpole",
            {"dreamer.batch": 4096, "dreamer.length": 1024, "dreamer.network.recurrent": 4096},
            "GiB",
        ),
        ("cartpole", {"dreamer.network.recurrent": 16384, "dreamer.network.blocks": 1}, "weights; the limit"),
        ("cartpole", {"dreamer.demos.folder": "nowhere"}, "not a replay folder"),
        ("racing", {"dreamer.demos.folder": "POLE"}, "recorded with game = 'cartpole'"),
        ("racing", {"dreamer.demos.agent": "RACER"}, "set game.controls"),
    ],
)
def test_bad_settings_are_refused_before_a_folder_is_made(pole, racer_run, tmp_path, game, own, message):
    known = {"POLE": str(pole.path), "RACER": str(racer_run.path)}
    with pytest.raises(playmill.InputError, match=message):
        train(
            tmp_path / "run",
            game,
            {key: known.get(str(each), each) for key, each in own.items()},
            device="cpu",
        )
    assert not list(tmp_path.iterdir())


def test_the_actor_goes_on_while_the_learner_is_stuck_and_nothing_is_repaid(tmp_path, monkeypatch):
    real, made, calls, enough = School.learn, [], [], threading.Event()
    decide = actor.decide

    def counted(*args, **options):
        made.append(None)
        if len(made) == 300:
            enough.set()
        return decide(*args, **options)

    def stuck(*args):
        calls.append(enough.wait(60))
        return real(*args)

    monkeypatch.setattr(actor, "decide", counted)
    monkeypatch.setattr(School, "learn", stuck)
    run = train(tmp_path, own={"dreamer.rate": 200, "dreamer.games": 1}, steps=301)
    assert all(calls)
    # An update is earned by 8 decisions: the one that stuck, two kept from the wait, and those since.
    assert 1 <= len(calls) <= 3 + (run.steps - 290) / 8
    assert min(row["train_ratio"] for row in rows(tmp_path)) < 1


def test_a_diverged_snapshot_never_reaches_the_actor(tmp_path, monkeypatch):
    real = School.weights
    monkeypatch.setattr(School, "weights", lambda self: real(self) * np.nan)
    with pytest.raises(playmill.PlaymillError, match="diverged"):
        train(tmp_path, "racing", {"game.ticks": 60})
    assert np.isfinite(steps_in(tmp_path / "replay", playmill.load(tmp_path).game)["action"]).all()


@posix_only
def test_when_the_learner_dies_the_actor_stops_and_says_why(started):
    folder, process, learner = started
    assert learner.nice() > psutil.Process(process.pid).nice()
    learner.kill()
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "the learner's process was ended by SIGKILL" in message
    assert f"is in {folder}" in message
    assert "Traceback" not in message


@posix_only
def test_kill_9_loses_no_step_and_leaves_no_process(started):
    folder, process, learner = started
    process.kill()
    process.communicate(timeout=60)  # the learner shares its standard error, so it has ended too
    logged, game = rows(folder)[-1]["step"], playmill.load(folder).game
    kept = int((~steps_in(folder / "replay", game)["first"]).sum())
    assert kept >= logged - 4
    assert json.loads(cli("resume", folder, f"--steps={kept + 1}", "--json").stdout)["steps"] > kept
    assert not learner.is_running() or learner.status() == psutil.STATUS_ZOMBIE


@posix_only
def test_a_signal_to_the_whole_group_saves(started):
    folder, process, _ = started
    os.killpg(process.pid, signal.SIGTERM)
    assert "Stopped and saved" in process.communicate(timeout=60)[1]
    assert (folder / "checkpoints" / f"step-{rows(folder)[-1]['step']:012}.safetensors").exists()


def test_the_benchmark_runs():
    own = {"batch": 2, "length": 2, "horizon": 1, "network": SMALL}
    found = list(bench.rows(BenchSettings(seconds=0.01, peers=False, presets=["cpu"], dreamer=own)))
    assert [row["unit"] for row in found] == ["s/update", "s/update", "ms", "ms"]
    assert all(row["playmill"] > 0 for row in found)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("own", [{"dreamer.own_process": True}, {"dreamer.actor_on_gpu": True}])
def test_it_trains_on_a_gpu(tmp_path, own):
    train(tmp_path, "racing", own | {"game.ticks": 60}, device="cuda")
    assert rows(tmp_path)[-1]["loss/reward"] < rows(tmp_path)[1]["loss/reward"]
