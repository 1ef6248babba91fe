"""What training changes in the process while it runs: signals, threads and the memory allocator."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def deferred_signals(at_once: Callable[[], None]) -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in the list, and deliver the first once the block has saved its work."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        received.append(number)
        at_once()

    wanted = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])


@contextmanager
def training_process() -> Iterator[None]:
    """Learners start their own threads, so PyTorch gets one."""
    # Once it has freed a block this large, glibc keeps freed memory for reuse (see mallopt(3)). Otherwise
    # every gradient step faults its pages in anew, which costs a fifth of the time.
    np.empty(30 << 20, np.uint8)
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
