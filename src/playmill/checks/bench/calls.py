"""Commands and Python calls as users make them: on usual inputs, and on far smaller and larger ones."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from playmill.agents.loading import load
from playmill.checks.bench.engine import batch_speed
from playmill.checks.bench.measure import BenchSettings, Row, installed, rate, row
from playmill.games import make

PEERS = ()
_COMMANDS = (
    "--help",
    "games",
    "track grand-prix",
    "track 10000.csv",
    "track 100000.csv",
    "eval planner --against greedy",
    "eval planner --against greedy --games 100000",
    "eval champion",
    "eval champion --games 100000",
    "eval random --game liars-dice",
    "train racing --generations 1 --out OUT",
    "train racing --generations 1 --track generated:0-639 --out OUT",
    "check",
    "games --check own.py",
)


def rows(settings: BenchSettings) -> Iterator[Row]:
    yield from _python_rows(settings)
    with tempfile.TemporaryDirectory() as folder:
        for points in 10_000, 100_000:
            ring = np.exp(2j * np.pi * np.arange(points) / points) * points / 100
            np.savetxt(Path(folder, f"{points}.csv"), ring.view(float).reshape(-1, 2), "%.4f", ",")
        _seconds("games --new own", folder)
        for words in _COMMANDS + ("export champion out.onnx",) * installed("onnxscript"):
            # The first run compiles, and a smaller one does that as well.
            _seconds(words.replace("100000", "10000").replace("0-639", "0-1"), folder)
            yield row(f"playmill {words.removesuffix(' --out OUT')}", "s", _seconds(words, folder))


def _seconds(words: str, folder: str) -> float:
    start, given = time.perf_counter(), words.replace("OUT", f"run-{time.time_ns()}").split()
    subprocess.run([sys.executable, "-m", "playmill", *given], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def _python_rows(settings: BenchSettings) -> Iterator[Row]:
    def microseconds(call: Callable[[], object]) -> float:
        return 1e6 / rate(lambda: len([call() for _ in range(100)]), settings.seconds / 4)

    game = make("lost-cities")
    state = game.new(1)
    move = state.legal_actions()[0]
    yield row("state.clone().apply", "µs", microseconds(lambda: state.clone().apply(move)))
    yield row("state.view", "µs", microseconds(partial(state.view, 0)))
    for name in "planner", "champion":
        yield row(f"{name}.act", "µs", microseconds(partial(load(name, game).act, state)))
    largest = make("lost-cities", colours=6, ranks=12, wagers=4, hand_size=12)
    for each, size in (game, 1), (game, 2**20), (largest, settings.games):
        yield row(f"{each}, batch.step of {size:,}, 1 core", "steps/s", batch_speed(each, size, settings))
