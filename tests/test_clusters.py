"""More than one process. Every cluster is inside a network namespace that has only loopback."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from conftest import cli
from safetensors.numpy import load_file

import playmill

ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
isolated = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*ALONE, "true"], capture_output=True).returncode != 0,
    reason="needs network namespaces and iproute2",
)
SWEEP = ["sweep", "cartpole", "--steps=20k", "--seed=1", "--set=evaluation.games=50", "--out=sweep"]


def in_namespace(folder, *words):
    done = subprocess.run(
        [*ALONE, sys.executable, *map(str, words)], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def newest(run):
    return load_file(max(Path(run, "checkpoints").iterdir()))


def assert_same_bits(one, other):
    one, other = newest(one), newest(other)
    assert [name for name in one if one[name].tobytes() != other[name].tobytes()] == []


@isolated
def test_two_nodes_give_one_machines_bits_even_when_one_is_killed(tmp_path):
    told = json.loads(
        in_namespace(tmp_path, Path(__file__).with_name("ray_trials.py"), "nodes").splitlines()[-1]
    )
    assert told["nodes_used"] == 2
    for name in "racing", "cards":
        assert_same_bits(tmp_path / f"{name}-alone", tmp_path / f"{name}-shared")
    assert told["sweep"]["trials"] == 3
    assert playmill.load(tmp_path / "sweep/trial-2").game.name == "cartpole"


@isolated
def test_a_local_cluster_listens_on_loopback_and_calls_nobody(tmp_path):
    told = json.loads(
        in_namespace(tmp_path, Path(__file__).with_name("ray_trials.py"), "local").splitlines()[-1]
    )
    assert set(told["listening"]) == {"127.0.0.1"}
    assert set(told["called"]) <= {"127.0.0.1", "localhost", "::1"}
    assert told["watched"] > 2
    assert_same_bits(tmp_path / "alone", tmp_path / "shared")


@isolated
def test_two_processes_under_torchrun_learn_and_one_can_go_on(tmp_path):
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "-m",
        "playmill",
    ]
    report = json.loads(
        in_namespace(tmp_path, *torchrun, "train", "cartpole", "--seed=1", "--out=run", "--json")
    )
    assert report["results"][0]["return"] > 450
    assert len(np.unique(newest(tmp_path / "run")["rollout.streams"])) == 128
    assert playmill.resume(tmp_path / "run", steps=420_000).steps >= 420_000


def test_a_sweep_goes_on_and_prints_a_config_that_trains(tmp_path):
    words = [*SWEEP, "--try=ppo.learning_rate=1e-5..0.1", "--try=ppo.optimiser=['adam', 'muon']"]
    first, second = (cli(*words, f"--trials={total}", cwd=tmp_path) for total in (2, 4))
    assert [[line[:7] for line in each.stderr.splitlines()] for each in (first, second)] == [
        ["trial 0", "trial 1"],
        ["trial 2", "trial 3"],
    ]
    best = max(
        range(4), key=lambda number: playmill.evaluate(tmp_path / f"sweep/trial-{number}", games=50)["return"]
    )
    own = tomllib.loads((tmp_path / f"sweep/trial-{best}/config.toml").read_text())
    (tmp_path / "best.toml").write_text(second.stdout)
    run = playmill.train("cartpole", config=tmp_path / "best.toml", out=tmp_path / "run")
    assert run.config.ppo.learning_rate == own["ppo"]["learning_rate"]
    assert "other settings or ranges" in cli(*SWEEP, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [
        ({"ppo.learning_rat": "1..2"}, "did you mean"),
        ({"ppo.epochs": "0..4"}, "ppo.epochs"),
        ({"ppo.clip": 1}, "LOW..HIGH"),
    ],
)
def test_a_bad_range_is_refused_before_any_training(ranges, cause, tmp_path):
    with pytest.raises(playmill.InputError, match=cause):
        playmill.sweep("cartpole", ranges=ranges, out=tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()


def test_ppo_is_refused_a_cluster(tmp_path):
    with pytest.raises(playmill.InputError, match="torchrun"):
        playmill.train("cartpole", cluster="local", out=tmp_path)
