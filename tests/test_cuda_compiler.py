"""What can be shown of CUDA without a GPU: machine code for every kernel, and the simulator's results."""

import ctypes
import re
from pathlib import Path

import numba
import numpy as np
import pytest
from stand_in_gpus import Emulated, Simulated
from test_devices import RUNS, trainer

import playmill
from playmill import games
from playmill.engine import cache, cuda
from playmill.engine.device import CPU
from playmill.games.racing.evolution_file import read_racer
from playmill.runs.reference import cases, networks

pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
SM_90 = 9, 0


@pytest.fixture(scope="module")
def kernels():
    """All that the games and the learners launch: (kernel, signature, arguments, PTX)."""
    device = Emulated()
    for name in games.names():
        cases.random_play(playmill.make(name), device, 1, 1)
    playmill.make("racing").batch(1, 0, extra=["camera"], device=device).step([[0, 1, 0, 0, 0]])
    for name in RUNS:
        trainer(name, device).learner.iterate(0)
    distinct = {key[0].digest(key[1]): (*key, arguments) for key, arguments in device.launched.items()}
    return [(*each, cuda.ptx_of(*each[:2], SM_90)) for each in distinct.values()]


def test_they_are_all_of_the_loops_that_are_written_for_a_gpu(kernels):
    sources = "".join(path.read_text("utf-8") for path in Path(playmill.__file__).parent.rglob("*.py"))
    written = {piece.partition("(")[0] for piece in sources.split("def ") if " in own_rows(" in piece}
    assert {kernel.loop.__name__ for kernel, *_ in kernels} == written


def test_every_kernel_becomes_sm_90_machine_code(kernels):
    for *_, ptx in kernels:
        assert cuda.machine_code(ptx, SM_90).startswith(b"\x7fELF")


def test_the_ptx_has_no_fused_approximate_or_float64_operation_that_the_cpu_lacks(kernels):
    for kernel, signature, _, ptx in kernels:
        operations = set(
            re.findall(r"^\s*(?:@!?%p\d+ )?([a-z][\w.]*\.f(?:32|64)\b[\w.]*)", ptx, re.MULTILINE)
        )
        # Without a rounding mode, the assembler would be free to fuse a product and a sum.
        assert [
            each for each in operations if re.match(r"fma|mad|.*(approx|ftz|full)|(add|sub|mul)\.f", each)
        ] == []
        if wide := set(re.findall(r"\b(add|sub|mul|div)\.rn\.f64", ptx)):
            on_cpu = numba.njit(signature, **cache._OPTIONS)(kernel.loop).inspect_llvm(signature)
            assert {each.replace("sub", "add") for each in wide} <= {
                each.replace("sub", "add")
                for each in re.findall(r"f(add|sub|mul|div) (?:<\d+ x )?double", on_cpu)
            }


def test_a_launch_passes_the_parameters_that_the_ptx_declares(kernels, monkeypatch):
    from cuda.bindings import driver

    for kernel, _, arguments, ptx in kernels:
        declared = [
            int(bits) // 8
            for bits in re.findall(r"\.param \.[a-z](\d+)", ptx.partition(".entry")[2].partition(")")[0])
        ]
        assert [ctypes.sizeof(each) for each in cuda.parameters_of(arguments)] == declared
        if kernel.loop.__name__ == "fill_advantages":
            rewards, seen = arguments[0], []

            def launch(function, *rest, seen=seen):
                first = (ctypes.c_void_p * 9).from_address(rest[-2])
                seen.extend(
                    [function, *rest[:-2], [ctypes.c_uint64.from_address(each).value for each in first]]
                )
                return (driver.CUresult.CUDA_SUCCESS,)

            monkeypatch.setattr(driver, "cuModuleLoadData", lambda image: (0, image))
            monkeypatch.setattr(
                driver, "cuModuleGetFunction", lambda image, name: (0, b".text." + name + b"\0" in image)
            )
            monkeypatch.setattr(driver, "cuLaunchKernel", launch)
            monkeypatch.setattr(cuda, "_function", cuda._function.__wrapped__)
            cuda.launch(kernel, SM_90, 65, arguments, 7)
            time, count = rewards.shape
            assert seen == [
                True,
                2,
                1,
                1,
                64,
                1,
                1,
                0,
                7,
                [0, 0, time * count, 4, rewards.address, time, count, 4 * count, 4],
            ]


@pytest.mark.parametrize("name", games.names())
def test_the_simulator_plays_each_game_as_the_cpu_does(name):
    game = playmill.make(name, **({"max_turns": 6} if name == "lost-cities" else {}))
    assert (
        cases.first_difference(*(cases.random_play(game, each, 4, 25) for each in (CPU, Simulated()))) is None
    )


def test_the_simulator_breeds_and_races_as_the_cpu_does():
    racer, track = read_racer(networks.driver("formula")), playmill.make("racing", track="terrains")
    ours, theirs = (cases.race(racer, track, 170, each, cars=2) for each in (CPU, Simulated()))
    assert ours.at_end["collisions"].any()
    assert cases.first_difference(ours, theirs) is None


@pytest.mark.parametrize(
    ("name", "settings"),
    [("es", {"evolve.population": 2, "game.ticks": 12}), ("continuous", {"ppo.games": 2})],
)
def test_the_simulator_learns_as_the_cpu_does(name, settings):
    ours, theirs = (trainer(name, each, **settings).learner for each in (CPU, Simulated()))
    for learner in ours, theirs:
        learner.iterate(0)
    for key, array in ours.state().items():
        np.testing.assert_allclose(
            theirs.state()[key], array, atol=1e-6 if name == "continuous" else 0, err_msg=key
        )
