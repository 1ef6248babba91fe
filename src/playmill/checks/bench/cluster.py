"""What a private Ray cluster gains, and what its messages cost."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from playmill.checks.bench.measure import BenchSettings, Row, installed, rate, row
from playmill.engine.game import Game
from playmill.games import make
from playmill.learners.cluster import Cluster
from playmill.runs.cluster import LOCAL, cluster_at
from playmill.runs.layers import configure
from playmill.runs.process import training_process
from playmill.runs.trainer import trainer_for

PEERS = ("ray",)
_WARM_ITERATIONS, _LARGE_MESSAGE = 4, 2**23
_CASES = {
    "racing, 1,024 cars on one track": ("racing", {"evolve.population": 1024, "game.track": "grand-prix"}),
    "racing, 2,048 cars on four tracks": (
        "racing",
        {"evolve.population": 2048, "game.track": "generated:0-3"},
    ),
    "racing, 4,096 cars on eight tracks": (
        "racing",
        {"evolve.population": 4096, "evolve.tracks": 8, "game.track": "generated:0-7"},
    ),
    "Leduc": ("leduc", {}),
}


class _Part:
    """Some of a cluster's workers."""

    def __init__(self, whole: Cluster, workers: int) -> None:
        self._whole, self.workers = whole, workers
        self.sent: list[tuple[Any, Future]] = []

    def start(self, job: Callable, game: Game, parts: Sequence[Any], *shared: Any) -> list[Future]:
        started = self._whole.start(job, game, parts, *shared)
        self.sent += [((part, shared), each) for part, each in zip(parts, started, strict=True)]
        return started


def rows(settings: BenchSettings) -> Iterator[Row]:
    if not installed("ray"):
        return
    with cluster_at(LOCAL) as cluster, training_process():
        assert cluster
        for name, (played, own) in _CASES.items():
            yield from _scaling(cluster, name, played, own, settings.seconds)
        game, large = make("kuhn"), np.zeros(_LARGE_MESSAGE, np.uint8)
        trips = rate(lambda: len(cluster.start(_echo, game, [[0]])[0].result()), settings.seconds)
        yield row("An empty job, there and back", "ms", 1e3 / trips)
        sent = rate(lambda: 2 * len(cluster.start(_echo, game, [large])[0].result()), settings.seconds)
        yield row("A large message, within one machine", "bytes/s", sent)


def _echo(_: Game, part: Any) -> Any:
    return part


def _scaling(cluster: Cluster, name: str, game: str, own: dict[str, Any], seconds: float) -> Iterator[Row]:
    """Each count of workers runs the same iterations. They take turns, so that a drift in speed hits all."""
    parts = [_Part(cluster, workers) for workers in sorted({1, min(2, cluster.workers), cluster.workers})]
    trainers = []
    for part in parts:
        shards = {} if own else {"cfr.shards": part.workers}
        config = configure(game, None, None, {"seed": 1, "threads": 1, **own, **shards})
        trainers.append(trainer := trainer_for(config, cluster=part))
        trainer.warm_up()
        for _ in range(_WARM_ITERATIONS):
            trainer.iterate(0)
    spent, shared, iterations = np.zeros(len(parts)), np.zeros(len(parts)), 0
    first = [each.learner.steps for each in trainers]
    while spent[0] < 10 * seconds:
        iterations += 1
        for place, trainer in enumerate(trainers):
            parts[place].sent.clear()
            start, metrics = time.perf_counter(), trainer.iterate(0.5)
            spent[place] += time.perf_counter() - start
            shared[place] += metrics.get("time/play", 0) + metrics.get("time/traverse", 0)
    speeds = (np.array([each.learner.steps for each in trainers]) - first) / spent
    yield row(f"{name}, one worker", "steps/s", speeds[0])
    for part, speed in zip(parts[1:], speeds[1:], strict=True):
        yield row(f"{name}, {part.workers} workers", "steps/s", speed, speeds[0], "one worker")
    yield row(f"{name}, an iteration's shards on one worker", "ms", 1e3 * shared[0] / iterations)
    yield row(f"{name}, the rest of an iteration", "ms", 1e3 * (spent[0] - shared[0]) / iterations)
    there, back = parts[0].sent[0]
    yield row(f"{name}, sent for those shards", "bytes", len(pickle.dumps(there)))
    yield row(f"{name}, sent back", "bytes", len(pickle.dumps(back.result())))
