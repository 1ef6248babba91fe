"""What the training loop asks of a learner."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from playmill.agents.network_agent import NetworkAgent
from playmill.files import Arrays

Metrics = dict[str, float]


class Learner(Protocol):
    @property
    def steps(self) -> int:
        """Decisions so far."""

    def iterate(self, progress: float) -> Metrics:
        """Learn a little. `progress` is the share of the budget spent, which schedules follow."""

    def state(self) -> Arrays:
        """A copy of all that later iterations depend on."""

    def restore(self, state: Arrays) -> None: ...

    def agent(self) -> NetworkAgent:
        """The current player. It shares the learner's weights."""


@contextmanager
def timed(metrics: Metrics, phase: str) -> Iterator[None]:
    """Record the seconds that a phase takes, as `time/PHASE`."""
    start = time.perf_counter()
    yield
    metrics[f"time/{phase}"] = time.perf_counter() - start
