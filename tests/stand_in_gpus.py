"""Devices that take the GPU's path through the code, on a machine that has none."""

import threading

import numpy as np
import torch

from playmill.engine import cuda
from playmill.engine.gpu import Gpu, Records, described


def on_host(value):
    """The same memory, as NumPy sees it."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(on_host, value))
    if isinstance(value, Records):
        return value.tensor.numpy().view(value.dtype)[..., 0][()]
    return value.numpy() if isinstance(value, torch.Tensor) else value


class Emulated(Gpu):
    """Its tensors are in the host's memory, and the CPU's machine code runs on them."""

    name, description = "cpu", "an emulated GPU"

    def __init__(self):
        self.launched = {}

    def run(self, kernel, rows, *args):
        arguments = described(args)
        self.launched[kernel, tuple(map(cuda.type_of, arguments))] = arguments
        self.execute(kernel, rows, on_host(args))

    def execute(self, kernel, rows, args):
        kernel(*args)

    def replayed(self, work):
        return work

    def finish(self):
        pass


class Blind(Emulated):
    """Its tensors hold nothing, so any look at a result, and any mixing with the host's tensors, raises."""

    name = "meta"

    def __init__(self):
        self.replays = 0

    def run(self, kernel, rows, *args):
        described(args)

    def replayed(self, work):
        def run():
            self.replays += 1
            result = work()
            return None if result is None else torch.zeros(result.shape)

        return run


class Simulated(Emulated):
    """Numba's CUDA simulator runs the loop as plain Python, on three threads that share out the rows."""

    def execute(self, kernel, rows, args):
        from numba.cuda.simulator.kernel import FakeCUDAKernel

        def in_thread():
            thread = threading.current_thread()
            thread.grid = thread.threadIdx.x, 3
            with np.errstate(all="ignore"):
                kernel.loop(*map(as_numba_reads, args))

        FakeCUDAKernel(in_thread, device=False)[1, 3]()


def as_numba_reads(value):
    """Fields are attributes, and small integers are widened when read and wrapped when written."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(as_numba_reads, value))
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    return np.int64(value) if isinstance(value, np.integer) and value.itemsize < 8 else value


def _cast(value, dtype):
    return value if dtype.names else np.asarray(value).astype(dtype.base)


class _Array(np.ndarray):
    def __getitem__(self, index):
        return as_numba_reads(super().__getitem__(index))

    def __setitem__(self, index, value):
        super().__setitem__(index, _cast(value, self.dtype))

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array[()] if return_scalar else array


class _Record:
    def __init__(self, record):
        vars(self).update(record=record, dtype=record.dtype)

    def __getitem__(self, name):
        return as_numba_reads(self.record[name])

    def __setitem__(self, name, value):
        self.record[name] = _cast(value, self.dtype[name])

    __getattr__, __setattr__ = __getitem__, __setitem__
