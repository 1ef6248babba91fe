"""What the training loop asks of a learner, and the helpers that learners share."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
import torch

from playmill.agents.network_agent import NetworkAgent
from playmill.engine.threads import run_all
from playmill.files import Arrays

Metrics = dict[str, float]
T = TypeVar("T")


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


def side_by_side(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run jobs that use PyTorch, each on one core.

    On small networks this scales better than PyTorch's threads within each operation, and it does not stall
    as they do when another program takes a core.
    """
    return run_all([partial(_on_one_core, job) for job in jobs])


def _on_one_core(job: Callable[[], T]) -> T:
    # Both settings belong to the thread. The training loop reports overflow, so NumPy need not.
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)
    with np.errstate(all="ignore"):
        return job()
