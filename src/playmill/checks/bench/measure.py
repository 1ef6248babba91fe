"""What the suites share: their settings, timing, and the shape of a row."""

import statistics
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from pydantic import Field

from playmill.settings import Settings

Row = dict[str, Any]


class BenchSettings(Settings):
    seconds: float = Field(1.0, gt=0, le=600)
    """How long each rate is measured."""
    games: int = Field(4096, ge=1, le=2**20)
    """Games in a batch."""
    seeds: int = Field(5, ge=1, le=100)
    """Training runs behind each median."""
    peers: bool = True
    """Whether to run the peers."""


def installed(module: str) -> bool:
    return find_spec(module) is not None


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
    ratio = None if peer is None else peer / ours if unit == "s" else ours / peer
    peer_name = None if peer is None else peer_name
    return {
        "name": name,
        "unit": unit,
        "playmill": ours,
        "peer": peer,
        "peer_name": peer_name,
        "ratio": ratio,
    }
