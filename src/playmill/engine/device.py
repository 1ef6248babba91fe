"""Where arrays live and kernels run. This is the CPU; `gpu.py` has the same calls for a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from playmill.engine.cache import Kernel
from playmill.engine.lanes import aligned_zeros
from playmill.errors import unknown

DeviceArray = Any
"""A NumPy array on the CPU. On a GPU, a PyTorch tensor or `gpu.Records`."""


class Device:
    name = "cpu"
    """As PyTorch knows it."""
    description = "CPU"
    queued = False
    """Whether work waits in a queue, so that looking at a result, or at its size, would stall it."""
    xp: Any = np
    """The module of functions for its arrays."""

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        return aligned_zeros(int(np.prod(shape)), dtype).reshape(shape)

    def put(self, value: Any) -> Any:
        """An array, a record, or a tuple of them, as kernels here take it. It may or may not be a copy."""
        return value

    def get(self, array: DeviceArray) -> np.ndarray:
        return array

    def fill(self, array: DeviceArray, value: Any) -> None:
        """In place, from the host."""
        array[...] = value

    def of_tensor(self, tensor: Any) -> DeviceArray:
        """A PyTorch tensor of this device, without a copy."""
        return tensor.detach().numpy()

    def run(self, kernel: Kernel, rows: int, *args: Any) -> None:
        """`rows` is the count that the kernel gives to `own_rows`."""
        kernel(*args)

    def rows_where(self, mask: DeviceArray) -> Any:
        """An index that takes in the mask's true rows, and maybe others. None if it would be empty."""
        rows = np.flatnonzero(mask)
        return rows if len(rows) else None

    def replayed[T](self, work: Callable[[], T]) -> Callable[[], T]:
        """`work` must queue the same operations on the same arrays each time, and never look at a result."""
        return work

    def finish(self) -> None:
        """Wait for all queued work."""


CPU = Device()


def device_named(name: Device | str) -> Device:
    if isinstance(name, Device):
        return name
    if name not in ("cpu", "cuda"):
        raise unknown("device", str(name), ("cpu", "cuda"))
    if name == "cpu":
        return CPU
    from playmill.engine.gpu import the_gpu

    return the_gpu()
