"""A GPU as a `Device`. PyTorch owns the memory and the queue, so tensors need no copy to reach a kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from playmill.engine.cache import Kernel
from playmill.engine.device import Device, DeviceArray
from playmill.errors import InputError


@dataclass(frozen=True)
class Records:
    """An array of records, or one record, in a tensor of bytes with one more axis."""

    tensor: Tensor
    dtype: np.dtype

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, rows: slice) -> "Records":
        return Records(self.tensor[rows], self.dtype)


@dataclass(frozen=True)
class Buffer:
    """What a kernel is told of an array. No shape means a single record."""

    address: int
    dtype: np.dtype
    shape: tuple[int, ...]


def described(value: Any) -> Any:
    """A kernel's argument, with a `Buffer` for each array."""
    if isinstance(value, tuple):
        return _like(value, map(described, value))
    if isinstance(value, np.ndarray | np.void):
        raise TypeError("a kernel on the GPU was given an array on the host")
    if not isinstance(value, Records | Tensor):
        return value
    tensor = value.tensor if isinstance(value, Records) else value
    if not tensor.is_contiguous():
        raise TypeError("a kernel on the GPU was given an array that is not contiguous")
    if isinstance(value, Records):
        return Buffer(tensor.data_ptr(), value.dtype, tuple(tensor.shape[:-1]))
    return Buffer(tensor.data_ptr(), _numpy_type(tensor.dtype), tuple(tensor.shape))


def _like(original: tuple, items: Any) -> tuple:
    return getattr(type(original), "_make", tuple)(items)


@cache
def _numpy_type(dtype: torch.dtype) -> np.dtype:
    return torch.empty(0, dtype=dtype).numpy().dtype


def why_no_gpu() -> str | None:
    if not torch.cuda.is_available():
        built = (
            "PyTorch finds no NVIDIA GPU" if torch.version.cuda else "this PyTorch was built for the CPU only"
        )
        return f"there is no GPU to use: {built}"
    if find_spec("numba_cuda") is None:
        return 'it needs the cuda extra. In the Playmill clone, run: pip install ".[cuda]"'
    return None


@cache
def the_gpu() -> "Gpu":
    if cause := why_no_gpu():
        raise InputError(f"device cuda: {cause}")
    return Gpu()


class Gpu(Device):
    """PyTorch's current one."""

    name, queued, xp = "cuda", True, torch

    @cached_property
    def description(self) -> str:  # type: ignore[override]
        return torch.cuda.get_device_name()

    @cached_property
    def capability(self) -> tuple[int, int]:
        return torch.cuda.get_device_capability()

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        if np.dtype(dtype).names:
            return Records(self.zeros((*shape, np.dtype(dtype).itemsize), np.uint8), np.dtype(dtype))
        return torch.zeros(shape, dtype=torch.from_numpy(np.zeros(0, dtype)).dtype, device=self.name)

    def put(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return _like(value, map(self.put, value))
        if not isinstance(value, np.ndarray | np.void):
            return value
        self.fill(array := self.zeros(value.shape, value.dtype), value)
        return array

    def get(self, array: DeviceArray) -> np.ndarray:
        if isinstance(array, Records):
            return self.get(array.tensor).view(array.dtype)[..., 0]
        return array.cpu().numpy()

    def fill(self, array: DeviceArray, value: Any) -> None:
        if isinstance(array, tuple):
            for pair in zip(array, value, strict=True):
                self.fill(*pair)
        elif isinstance(array, Records):
            # As bytes, since a copy of records leaves the gaps between their fields undefined.
            raw = np.frombuffer(np.ascontiguousarray(value).tobytes(), np.uint8)
            self.fill(array.tensor, raw.reshape(array.tensor.shape))
        else:
            array.copy_(torch.from_numpy(np.require(value, requirements=["C", "W"])))

    def of_tensor(self, tensor: Any) -> DeviceArray:
        return tensor.detach()

    def run(self, kernel: Kernel, rows: int, *args: Any) -> None:
        from playmill.engine import cuda

        if rows:
            cuda.launch(
                kernel, self.capability, rows, described(args), torch.cuda.current_stream().cuda_stream
            )

    def rows_where(self, mask: DeviceArray) -> Any:
        return slice(len(mask)) if len(mask) else None

    def replayed[T](self, work: Callable[[], T]) -> Callable[[], T]:
        return _Graph(work)

    def finish(self) -> None:
        torch.cuda.synchronize()


class _Graph:
    """Runs plainly once, which loads all kernels; then is recorded as a CUDA graph, and replayed."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work, self._has_run = work, False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> Any:
        if not self._has_run:
            # PyTorch asks for this first run to be on another stream.
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                self._result, self._has_run = self._work(), True
            torch.cuda.synchronize()
            return self._result
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._result = self._work()
        self._graph.replay()
        return self._result
