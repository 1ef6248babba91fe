"""Runs shards of compiled work side by side. Kernels release the GIL, so threads are enough."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from queue import SimpleQueue

from playmill.errors import whole_number

MAX_THREADS = 256


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def checked_threads(threads: int | None) -> int:
    return available_cores() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)


def split(count: int, shards: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(count * shard // shards for shard in range(shards + 1))]


def _serve(jobs: SimpleQueue) -> None:
    while True:
        _answer(*jobs.get())


def _answer(job: Callable[[], object], answer: SimpleQueue) -> None:
    try:
        answer.put((job(), None))
    except Exception as error:
        answer.put((None, error))


@cache
def _worker(process: int, index: int) -> SimpleQueue:
    """A thread's queue; one for each process, since a forked child inherits no threads.

    Unlike a pool, this gives a thread the same shard each time, and answers in half the time.
    """
    jobs: SimpleQueue = SimpleQueue()
    threading.Thread(target=_serve, args=(jobs,), name=f"playmill-{index}", daemon=True).start()
    return jobs


def run_all[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run the first job on this thread and the others beside it. Jobs must not start others."""
    pending: list[SimpleQueue] = [SimpleQueue() for _ in jobs[1:]]
    for index, answer in enumerate(pending, 1):
        _worker(os.getpid(), index).put((jobs[index], answer))
    try:
        results = [jobs[0]()]
    finally:
        answers = [answer.get() for answer in pending]
    for result, error in answers:
        if error:
            raise error
        results.append(result)
    return results
