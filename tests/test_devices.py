"""The GPU's path through the engine and the learners: on a stand-in, and on a real GPU if there is one."""

import numpy as np
import pytest
import torch
from conftest import TINY, cli, train_tiny
from stand_in_gpus import Blind, Emulated

import playmill
from playmill import InputError, games
from playmill.checks.bench import GPU_SUITES, run_benchmarks
from playmill.engine import gpu
from playmill.engine.device import CPU
from playmill.runs import devices
from playmill.runs.layers import configure
from playmill.runs.process import training_process
from playmill.runs.reference import cases
from playmill.runs.trainer import trainer_for

QUIET = {"evaluation.games": 0, "evaluation.quick_games": 0}
RUNS = {
    "ppo": ("lost-cities", TINY),
    "continuous": ("racing", {"learner": "ppo", "ppo.games": 8, "ppo.horizon": 8, "game.ticks": 20}),
    "cfr": ("leduc", {"cfr.traversals": 64}),
    "baseline": ("lost-cities", {"learner": "cfr", "cfr.traversals": 4, "cfr.strategy.minibatch": 32}),
    "es": ("racing", {"evolve.population": 9, "game.ticks": 90, "evolve.test_tries": 2}),
    "ga": ("cartpole", {"learner": "evolve", "evolve.method": "ga", "evolve.ga.crossover": "uniform"}),
}


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """What `cuda` means in this test."""
    if request.param == "emulated":
        monkeypatch.setattr(gpu, "why_no_gpu", lambda: None)
        monkeypatch.setattr(gpu, "the_gpu", lambda stand_in=Emulated(): stand_in)  # noqa: B008
    elif cause := gpu.why_no_gpu():
        pytest.skip(cause)
    return gpu.the_gpu()


def trainer(name, device, **settings):
    game, own = RUNS[name]
    return trainer_for(configure(game, None, None, {"seed": 1, "threads": 2, **own, **settings}), device)


@pytest.mark.parametrize("name", games.names())
def test_a_batch_on_the_device_equals_the_cpus(name, device):
    game = playmill.make(name)
    assert cases.first_difference(*(cases.random_play(game, each, 70, 150) for each in (CPU, device))) is None


def test_a_batch_on_the_device_shares_its_tensors_and_checks_actions(device):
    batch = playmill.make("kuhn").batch(3, seed=1, device="cuda")
    observations, before = batch.observations, batch.snapshot()
    for wrong in [0, 2, 0], [0, -1, 0], [0, 0], [0.5, 0, 0]:
        with pytest.raises(InputError):
            batch.step(torch.tensor(wrong, device=device.name))
    assert np.array_equal(batch.snapshot(), before)
    twin = playmill.make("kuhn").batch(3, seed=1)
    for each, actions in (batch, torch.tensor([0, 1, 1], device=device.name)), (twin, [0, 1, 1]):
        each.step(actions)
    assert np.array_equal(observations.cpu(), twin.observations)
    batch.reset(1)
    assert np.array_equal(batch.snapshot(), before)


@pytest.mark.parametrize("name", ["es", "ga"])
def test_evolution_on_the_device_gives_the_cpus_bits(name, device):
    states = []
    for each in CPU, device:
        learner = trainer(name, each).learner
        for _ in range(4):
            learner.iterate(0.5)
        states.append({key: array.tobytes() for key, array in learner.state().items()})
    assert states[0] == states[1]


def test_a_rollout_with_static_shapes_equals_the_cpus():
    settings = {"threads": 1, "ppo.sparring.frozen_at": 0, "game.max_turns": 5}
    ours, theirs = (trainer("ppo", each, **settings).learner for each in (CPU, Emulated()))
    for learner in ours, theirs:
        learner.iterate(0)
    assert not ours.rollouts[0].on_policy.all()
    for name in "actions", "on_policy", "advantages":
        assert np.allclose(getattr(theirs.rollouts[0], name), getattr(ours.rollouts[0], name), atol=1e-5)


@pytest.mark.parametrize("name", ["ppo", "continuous"])
def test_ppo_never_looks_at_a_result_inside_a_rollout_or_an_update(name, monkeypatch):
    learner, generator = trainer(name, device := Blind()).learner, torch.Generator()
    learner.rollouts[0].collect(learner.network, learner.network, 0)
    learner.update.run(0.5, generator)
    if learner.q:
        monkeypatch.setattr(learner.q.monitor, "metrics", dict)
        learner.q.learn(generator)
    assert device.replays == 2 + bool(learner.q)


def test_ppo_learns_on_the_device(device, tmp_path):
    run = playmill.train(
        "cartpole", device="cuda", seed=1, out=tmp_path / "run", settings={"evaluation.games": 100}
    )
    assert run.results[0]["return"] > 450


def test_deep_cfr_learns_on_the_device(device, tmp_path):
    run = playmill.train(
        "kuhn",
        device="cuda",
        steps="2M",
        seed=1,
        out=tmp_path / "run",
        settings=QUIET | {"cfr.traversals": 2048},
    )
    assert playmill.exploitability(run.agent) < 0.03


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_from_either_device_resumes_on_the_other(name, device, tmp_path):
    game, own = RUNS[name]
    # Large enough for PPO to use two threads on the CPU.
    wide = {"ppo.minibatch": 4096} if name == "ppo" else {}
    playmill.train(
        game, generations=1, device="cpu", threads=2, out=tmp_path / "run", settings=own | wide | QUIET
    )
    steps = [
        playmill.resume(tmp_path / "run", generations=n, device=each).steps
        for n, each in ((4, "cuda"), (5, "cpu"))
    ]
    assert 0 < steps[0] < steps[1]
    with training_process():
        first, second = trainer(name, device).learner, trainer(name, CPU).learner
        first.iterate(0)
        second.restore(first.state())
    assert all(
        np.array_equal(array, second.state()[key], equal_nan=True) for key, array in first.state().items()
    )


def test_auto_takes_a_gpu_only_for_large_work_and_only_once_it_has_matched(
    device, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(devices, "cache_folder", lambda: tmp_path)
    small, large = (configure(name, None, None, {}) for name in ("cartpole", "lost-cities"))
    assert devices.device_for(small) is CPU
    with monkeypatch.context() as broken:
        broken.setattr(device, "run", lambda *args: None)
        assert (devices.device_for(large), "failed its check" in caplog.text) == (CPU, True)
    assert devices.device_for(large) is device
    monkeypatch.setattr(cases, "random_play", None)
    assert devices.device_for(large) is device


@pytest.mark.parametrize("device", ["emulated"], indirect=True)
@pytest.mark.parametrize("suite", [name for name in GPU_SUITES if name != "dreamer"])
def test_the_gpus_benchmarks_run(suite, device):
    small = {"seconds": 0.001, "games": 8, "cars": 2, "traversals": 8, "depth": 5, "peers": False}
    report = run_benchmarks(suite, "cuda", small, lambda name: None)
    assert (report["hardware"]["device"], report["results"][0]["playmill"] > 0) == (device.description, True)


def test_the_progress_names_the_device(device, tmp_path):
    named = set()
    train_tiny(
        tmp_path / "run", 256, QUIET, device="cuda", on_progress=lambda progress: named.add(progress.device)
    )
    assert named == {device.description}


@pytest.mark.skipif(not gpu.why_no_gpu(), reason="there is a GPU")
@pytest.mark.parametrize("command", [("train", "kuhn"), ("bench", "racing")])
def test_cuda_without_a_gpu_is_a_clear_error(command, tmp_path):
    done = cli(*command, "--device", "cuda", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert done.stderr.splitlines()[-1].startswith("Error: device cuda: ")


def test_a_missing_extra_gives_the_install_hint(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(gpu, "find_spec", lambda name: None)
    assert 'pip install ".[cuda]"' in gpu.why_no_gpu()


@pytest.mark.gpu
@pytest.mark.skipif(bool(gpu.why_no_gpu()), reason="there is no GPU")
def test_the_thorough_check_matches_on_a_real_gpu():
    receipt = playmill.check(thorough=True)
    assert (receipt["match"], receipt["difference"]) == (True, None)
