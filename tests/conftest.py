import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import playmill

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# A run of Lost Cities that takes milliseconds an iteration, with every feature switched on.
TINY = {
    "ppo.games": 16,
    "ppo.horizon": 16,
    "ppo.minibatch": 128,
    "evaluation.games": 20,
    "evaluation.quick_games": 4,
    "evaluation.every": 4096,
}
TINY_FLAGS = [f"--set={key}={value}" for key, value in TINY.items()]
PLAYMILL = [sys.executable, "-m", "playmill"]


def cli(*args, **options):
    return subprocess.run(
        [*PLAYMILL, *map(str, args)], capture_output=True, text=True, timeout=300, **options
    )


def train_tiny(out, steps=2048, settings=None, **options):
    options = {"seed": 1, "threads": 1} | options
    return playmill.train("lost-cities", steps=steps, out=out, settings=TINY | (settings or {}), **options)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """Read-only: copy it before changing it."""
    return train_tiny(tmp_path_factory.mktemp("runs") / "tiny")


@pytest.fixture(scope="session")
def data():
    """Outside data: recordings of games, and real tracks."""
    if "PLAYMILL_TEST_DATA" not in os.environ:
        pytest.skip("PLAYMILL_TEST_DATA is not set")
    return Path(os.environ["PLAYMILL_TEST_DATA"])


@pytest.fixture(scope="session")
def racer_run(tmp_path_factory):
    """A driver of the oval. Read-only: copy it before changing it."""
    out = tmp_path_factory.mktemp("runs") / "racer"
    return playmill.train("racing", generations=30, seed=1, threads=2, out=out)
