import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from conftest import PLAYMILL, TINY_FLAGS, cli, train_tiny
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import playmill

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
STEPS = 60_000


def weights(folder):
    return (folder / "agent.safetensors").read_bytes()


def rows(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def untimed(folder):
    return [
        {key: each for key, each in row.items() if "second" not in key and "time/" not in key}
        for row in rows(folder)
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture
def copied(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.path, tmp_path / "copy")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("runs") / "unbroken", STEPS).path


def start_until_it_trains(folder, *args):
    """A process that has logged at least one new row."""
    metrics = folder / "metrics.jsonl"
    before, deadline = metrics.stat().st_size if metrics.exists() else 0, time.monotonic() + 120
    process = subprocess.Popen([*PLAYMILL, *map(str, args)], stderr=subprocess.PIPE, text=True)
    while not metrics.exists() or metrics.stat().st_size <= before:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return process


def training_args(folder, *more):
    return (
        "train",
        "lost-cities",
        "--steps",
        STEPS,
        "--seed=1",
        "--threads=1",
        "--out",
        folder,
        *TINY_FLAGS,
        *more,
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_a_runs_config_repeats_it_bit_for_bit(tmp_path, threads):
    first = train_tiny(
        tmp_path / "first", 5000, {"game.colours": 3, "ppo.games": 256}, seed=None, threads=threads
    )
    second = playmill.train("lost-cities", config=first.path / "config.toml", out=tmp_path / "second")
    assert weights(first.path) == weights(second.path)
    assert untimed(first.path) == untimed(second.path)


def test_another_seed_gives_another_agent(tiny_run, tmp_path):
    assert weights(train_tiny(tmp_path / "other", seed=2).path) != weights(tiny_run.path)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_resumed_run_equals_an_unbroken_one(unbroken, tmp_path, number):
    folder = tmp_path / "run"
    process = start_until_it_trains(folder, *training_args(folder))
    process.send_signal(number)
    assert "playmill resume" in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    step = rows(folder)[-1]["step"]
    assert step < STEPS
    assert (folder / "checkpoints" / f"step-{step:012}.safetensors").exists()
    playmill.resume(folder)
    assert (weights(folder), untimed(folder)) == (weights(unbroken), untimed(unbroken))


def test_kills_at_random_moments_lose_nothing(unbroken, tmp_path):
    folder, chance = tmp_path / "run", random.Random(0)
    for attempt in range(4):
        args = ("resume", folder) if attempt else training_args(folder, "--set=checkpoint_every=0.001")
        process = start_until_it_trains(folder, *args)
        time.sleep(chance.uniform(0, 0.1))
        process.kill()
        process.communicate()
        playmill.load(folder)
    playmill.resume(folder)
    assert (weights(folder), untimed(folder)) == (weights(unbroken), untimed(unbroken))


def test_a_damaged_newest_checkpoint_falls_back(tiny_run, copied, caplog):
    newest = max((copied / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-9])
    playmill.resume(copied)
    assert "is damaged" in caplog.text
    assert (weights(copied), untimed(copied)) == (weights(tiny_run.path), untimed(tiny_run.path))


def test_a_full_disk_leaves_the_last_checkpoint(copied, monkeypatch):
    def fail_once_training(progress):
        def full(_):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", full)

    before = weights(copied), contents(copied / "checkpoints")
    with pytest.raises(playmill.PlaymillError, match=r"No space left.*from step 2,048"):
        playmill.resume(copied, steps=4096, on_progress=fail_once_training)
    assert (weights(copied), contents(copied / "checkpoints")) == before
    monkeypatch.undo()
    assert playmill.resume(copied).steps == 4096


@posix_only
def test_a_write_that_fails_half_way_is_one_message(copied):
    import resource

    before = weights(copied)
    done = cli(
        "resume",
        copied,
        "--steps=4096",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5,) * 2),
    )
    assert (done.returncode, weights(copied)) == (1, before)
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_run_is_never_overwritten(copied):
    before = contents(copied)
    with pytest.raises(playmill.InputError, match="already holds a run"):
        train_tiny(copied)
    assert contents(copied) == before


def test_two_processes_cannot_share_a_run(tmp_path):
    attempts = []

    def resume_beside(progress):
        if not attempts:
            attempts.append(cli("resume", progress.path))

    train_tiny(tmp_path / "run", on_progress=resume_beside)
    assert attempts[0].returncode == 2
    assert "in use by another process" in attempts[0].stderr


def test_default_folders_are_new_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [train_tiny(None, 1).path.as_posix() for _ in range(2)] == [
        "runs/lost-cities-1",
        "runs/lost-cities-2",
    ]


@pytest.mark.parametrize("steps", [256, 5000])
def test_divergence_stops_the_run_and_keeps_a_good_agent(tmp_path, steps):
    with pytest.raises(playmill.PlaymillError, match=r"diverged at step 256: .*last good agent"):
        train_tiny(tmp_path / "run", steps, {"ppo.learning_rate": 1e30, "ppo.minibatch": 256})
    assert playmill.load(tmp_path / "run").policy(playmill.make("lost-cities").new(0)).sum() == pytest.approx(
        1
    )


def test_a_larger_budget_goes_on_from_the_new_share(copied):
    run = playmill.resume(copied, steps=4096)
    first_new = next(row for row in rows(copied) if row["step"] > 2048)
    assert first_new["policy/learning_rate"] == pytest.approx(run.config.ppo.learning_rate / 2)
    assert playmill.resume(copied).steps == 4096
    with pytest.raises(playmill.InputError, match="already trained"):
        playmill.resume(copied, steps=1000)


def test_a_time_budget_ends_with_the_first_iteration_past_it(tmp_path):
    run = train_tiny(tmp_path / "run", None, time="0.2s")
    seconds = [0] + [row["seconds"] for row in rows(run.path)]
    assert seconds[-2] < 0.2 <= seconds[-1] == run.seconds


def test_resume_refuses_a_config_that_no_longer_fits(copied):
    config = copied / "config.toml"
    config.write_text(config.read_text().replace("wagers = 3", "wagers = 2"))
    with pytest.raises(playmill.InputError, match="written with another game"):
        playmill.resume(copied)


def test_init_starts_from_an_agents_weights(tmp_path):
    first = train_tiny(tmp_path / "first", 512, {"ppo.network.width": 16})
    second = train_tiny(tmp_path / "second", 1, {"ppo.learning_rate": 1e-12}, init=first.path, seed=5)
    state = first.agent.game.new(0)
    assert second.agent.policy(state) == pytest.approx(first.agent.policy(state), abs=1e-6)
    assert second.config.curriculum.start == {}


def test_the_curriculum_reaches_the_true_rules(tiny_run):
    config = tiny_run.config
    assert [config.game_at(share).options.cost for share in (0, config.curriculum.until, 1)] == [5, 20, 20]
    assert tiny_run.agent.game.options.cost == 20


def test_tensorboard_reads_the_metrics(copied):
    playmill.resume(copied, steps=4096)
    events = EventAccumulator(str(copied)).Reload().Scalars("loss/value")
    assert [event.step for event in events] == [row["step"] for row in rows(copied)]
    assert [event.value for event in events] == pytest.approx([row["loss/value"] for row in rows(copied)])
