"""What the training loop asks of a learner, and the helpers that learners share."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from playmill.agents.agent import Agent
from playmill.agents.agent_file import Storable
from playmill.agents.network import Network
from playmill.engine.batch import MAX_BYTES
from playmill.engine.threads import run_all
from playmill.errors import InputError
from playmill.files import Arrays

Metrics = dict[str, float]
Live = dict[str, Any]
"""Tensors and arrays that a learner is using."""
# A thread with fewer multiply-adds than this in a minibatch would mostly wait for the interpreter.
_WORK_PER_THREAD = 60_000_000


class Learner(Protocol):
    @property
    def steps(self) -> int:
        """Decisions so far."""

    @property
    def iterations(self) -> int: ...

    def iterate(self, progress: float) -> Metrics:
        """Learn a little. `progress` is the share of the budget spent, which schedules follow."""

    def state(self) -> Arrays:
        """A copy of all that later iterations depend on."""

    def restore(self, state: Arrays) -> None: ...

    def agent(self) -> Storable:
        """The current player. It may share the learner's weights."""

    def other_agents(self) -> Sequence[Storable]:
        """Further players that are worth saving, each under its name."""

    def start_from(self, agent: Agent) -> None:
        """It is of the kind that `agent` gives."""


def seed_for(seed: int, purpose: int, index: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(purpose, index)).generate_state(1)[0])


def between(start: float, end: float, progress: float) -> float:
    """A linear schedule."""
    return start + progress * (end - start)


def flattened(parts: Mapping[str, Mapping[str, Any]]) -> Live:
    """Each part's tensors and arrays under dotted names, without copies."""
    return {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}


def copied(live: Live) -> Arrays:
    return {
        name: np.array(each.cpu().numpy() if isinstance(each, Tensor) else each)
        for name, each in live.items()
    }


def overwrite(live: Live, saved: Arrays) -> None:
    for name, each in live.items():
        each[...] = torch.from_numpy(saved[name]) if isinstance(each, Tensor) else saved[name]


def on_host[Module: torch.nn.Module](module: Module) -> Module:
    """The module itself, or a copy if it is on a GPU."""
    return module if next(module.parameters()).is_cpu else copy.deepcopy(module).cpu()


def require_bytes(needed: int, settings: str) -> None:
    if needed > MAX_BYTES:
        raise InputError(f"{settings} would need {needed / 2**30:,.0f} GiB; the limit is {MAX_BYTES >> 30}")


def useful_threads(threads: int, rows: int, network: Network) -> int:
    """How many threads to share a gradient step over `rows` states among. One feeds a GPU."""
    return max(1, min(threads, rows, threads_worth(rows, network))) if network.device.type == "cpu" else 1


def threads_worth(rows: int, network: Network) -> int:
    return (
        rows
        * network.sizes.groups
        * sum(weights.numel() for weights in network.parameters())
        // _WORK_PER_THREAD
    )


@contextmanager
def timed(metrics: Metrics, phase: str) -> Iterator[None]:
    """Record the seconds that a phase takes, as `time/PHASE`."""
    start = time.perf_counter()
    yield
    metrics[f"time/{phase}"] = time.perf_counter() - start


def side_by_side[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run jobs that use PyTorch, each on one core.

    On small networks this scales better than PyTorch's threads within each operation, and it does not stall
    as they do when another program takes a core.
    """
    return run_all([partial(_on_one_core, job) for job in jobs])


def summed(jobs: Sequence[Callable[[], tuple[Tensor, ...]]]) -> list[Tensor]:
    """Run jobs side by side, and add up each of their results, such as the parts of a gradient."""
    return [sum(each[1:], each[0]) for each in zip(*side_by_side(jobs), strict=True)]


def _on_one_core[T](job: Callable[[], T]) -> T:
    # Both settings belong to the thread. The training loop reports overflow, so NumPy need not.
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)
    with np.errstate(all="ignore"):
        return job()
