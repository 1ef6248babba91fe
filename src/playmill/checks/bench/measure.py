"""What the suites share: their settings, timing, and the shape of a row."""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from typing import Any, Literal

from pydantic import Field

from playmill.agents.inference import Precision
from playmill.settings import Settings

Row = dict[str, Any]
GPU_SCALE = 64
"""How many times more games, or cars, a GPU is given."""


class BenchSettings(Settings):
    seconds: float = Field(1.0, gt=0, le=600)
    """How long each rate is measured."""
    games: int = Field(4096, ge=1, le=2**20)
    """Games in a batch."""
    seeds: int = Field(5, ge=1, le=100)
    """Training runs behind each median."""
    peers: bool = True
    """Whether to run the peers."""
    cars: int = Field(1024, ge=1, le=2**16)
    """For the `racing` suite."""
    traversals: int = Field(2048, ge=1, le=2**20)
    """Like the next five, for the `traversal` suite."""
    width: int = Field(512, ge=1, le=2**16)
    depth: int = Field(100, ge=1, le=10_000)
    nodes: int = Field(1000, ge=1, le=100_000)
    sampling: Literal["outcome", "external"] = "outcome"
    precision: Precision = "auto"
    presets: list[Literal["cpu", "lean", "full"]] = ["lean", "cpu", "full"]
    """For the `dreamer` suite."""
    examples: str = "examples"
    """For the `own` suite: that folder of the clone."""
    agent: str | None = None
    """And a Connect Four agent, to play OpenSpiel's search."""
    environments: list[str] = ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"]
    """For the `gym` suite."""
    dreamer: dict[str, Any] = {}
    """Settings to change in each of those."""


def installed(module: str) -> bool:
    return find_spec(module) is not None


def on_one_core[T](job: Callable[..., T], *args: object) -> T:
    """Run `job` in a process of its own, which is held to one core where the system allows."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _keep_to_one_core) as process:
        return process.submit(job, *args).result()


def _keep_to_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def peak_megabytes_of_children() -> float | None:
    """Of the largest that has ended, where the system tells."""
    if sys.platform == "win32":
        return None
    import resource

    return (
        resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        * (1 if sys.platform == "darwin" else 1024)
        / 1e6
    )


def rate(work: Callable[[], int], seconds: float, prepare: Callable[[], object] = lambda: None) -> float:
    """The median of `work`'s count per second. `prepare` and the first call, which compiles, are untimed."""
    rates: list[float] = []
    prepare()
    work()
    end = time.perf_counter() + seconds
    while not rates or time.perf_counter() < end:
        prepare()
        start = time.perf_counter()
        rates.append(work() / (time.perf_counter() - start))
    return statistics.median(rates)


def row(name: str, unit: str, ours: float, peer: float | None = None, peer_name: str | None = None) -> Row:
    """A ratio over 1 always means that Playmill is the faster."""
    ratio = (
        None if peer is None else peer / ours if unit in ("s", "s/update", "ms", "µs/node") else ours / peer
    )
    peer_name = None if peer is None else peer_name
    return {
        "name": name,
        "unit": unit,
        "playmill": ours,
        "peer": peer,
        "peer_name": peer_name,
        "ratio": ratio,
    }
