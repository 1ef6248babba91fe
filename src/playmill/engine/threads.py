"""Runs shards of compiled work side by side. Kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise

from playmill.errors import whole_number

MAX_THREADS = 256


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def checked_threads(threads: int | None) -> int:
    return available_cores() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)


def split(count: int, shards: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(count * shard // shards for shard in range(shards + 1))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS, "playmill")


def run_all(jobs: Sequence[Callable[[], object]]) -> None:
    """Run the first job on this thread and the others beside it."""
    others = [_pool(os.getpid()).submit(job) for job in jobs[1:]]
    try:
        jobs[0]()
    finally:
        if others:
            wait(others)
    for other in others:
        other.result()
