"""Compiles a kernel's own loop for CUDA, and launches it. Only this module names numba-cuda.

Its dispatcher cannot turn fused multiply-add off, so it only makes the PTX, which is assembled here.
"""

import ctypes
import hashlib
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any
from unittest import mock

import numba
import numpy as np
from numba import types

from playmill.engine.cache import Kernel, cache_folder
from playmill.engine.gpu import Buffer
from playmill.errors import InputError, PlaymillError
from playmill.files import write_atomically

Capability = tuple[int, int]
# Small, so that a few thousand games still spread over many multiprocessors.
_BLOCK = 64
loaded: dict[str, str] = {}
"""The SHA-256 of the PTX of each kernel that has been launched, by its name."""


def type_of(argument: Any) -> Any:
    """Numba's type for an argument that `gpu.described` gave."""
    if isinstance(argument, tuple):
        return types.BaseTuple.from_types(list(map(type_of, argument)), type(argument))
    if not isinstance(argument, Buffer):
        return numba.typeof(argument)
    return _buffer_type(argument.dtype, len(argument.shape))


@cache
def _buffer_type(dtype: np.dtype, dimensions: int) -> Any:
    if dtype.fields:
        kinds, offsets = zip(*(field[:2] for field in dtype.fields.values()), strict=True)
        layout = {"names": dtype.names, "formats": kinds, "offsets": offsets, "itemsize": dtype.itemsize}
        try:
            dtype = np.dtype(layout, align=True)  # type: ignore[call-overload]
        except ValueError:
            raise InputError(f"on a GPU a record needs np.dtype(..., align=True): {dtype}") from None
    element = numba.from_dtype(dtype)
    return types.Array(element, dimensions, "C") if dimensions else element


def parameters_of(argument: Any) -> Iterator[Any]:
    """As Numba has them. An array is two unused pointers, its size, item size, address, shape, strides."""
    if isinstance(argument, tuple):
        for item in argument:
            yield from parameters_of(item)
    elif not isinstance(argument, Buffer):
        yield np.ctypeslib.as_ctypes_type(np.asarray(argument).dtype)(argument)
    elif not (shape := argument.shape):
        yield ctypes.c_uint64(argument.address)
    else:
        size = argument.dtype.itemsize
        strides = (size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        yield from map(ctypes.c_uint64, (0, 0, math.prod(shape), size, argument.address, *shape, *strides))


def ptx_of(kernel: Kernel, signature: tuple[Any, ...], capability: Capability) -> str:
    """From the cache on disk, if it is there."""
    build = repr([kernel.digest(signature), capability, numba.__version__, metadata.version("numba-cuda")])
    path = cache_folder() / f"{kernel.loop.__name__}_{hashlib.sha256(build.encode()).hexdigest()[:20]}.ptx"
    with suppress(OSError):
        return path.read_text("ascii")
    ptx = _compile(kernel, signature, capability)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Under a name of its own first, since another process may be writing the same.
        write_atomically(own := path.with_suffix(f".{os.getpid()}"), ptx.encode("ascii"))
        own.replace(path)
    return ptx


# numba-cuda 0.30 registers this function, which NumPy 2.5 has removed, when it first compiles.
@mock.patch.object(np, "row_stack", np.vstack, create=True)
def _compile(kernel: Kernel, signature: tuple[Any, ...], capability: Capability) -> str:
    from numba.cuda import compiler, dispatcher
    from numba.cuda.core.compiler_lock import global_compiler_lock

    # A function that a kernel calls is compiled for the current device, and there may be none.
    device = mock.Mock(compute_capability=capability)
    with global_compiler_lock, mock.patch.object(dispatcher, "get_current_device", return_value=device):
        options = {"opt": 3, "fma": False}
        result = compiler.compile_cuda(
            kernel.loop, types.void, signature, nvvm_options=options, cc=capability
        )
        compiler.kernel_fixup(result.library.get_function(result.fndesc.llvm_func_name), debug=False)
        return result.library.get_asm_str(cc=capability)


def machine_code(ptx: str, capability: Capability) -> bytes:
    """A driver refuses the PTX of a newer toolkit than its own, but takes that toolkit's machine code."""
    from cuda.bindings import nvjitlink

    linker = nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)])
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernel")
        nvjitlink.complete(linker)
        nvjitlink.get_linked_cubin(linker, cubin := bytearray(nvjitlink.get_linked_cubin_size(linker)))
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin)


def _checked(answer: tuple[Any, ...]) -> Any:
    status, *values = answer
    if int(status):
        raise PlaymillError(f"the CUDA driver reports {getattr(status, 'name', status)}")
    return values[0] if values else None


@cache
def _function(kernel: Kernel, signature: tuple[Any, ...], capability: Capability) -> Any:
    """Loaded into the thread's context, which PyTorch made current when it allocated the arguments."""
    from cuda.bindings import driver

    ptx = ptx_of(kernel, signature, capability)
    loaded[kernel.loop.__name__] = hashlib.sha256(ptx.encode()).hexdigest()
    module = _checked(driver.cuModuleLoadData(machine_code(ptx, capability)))
    (name,) = re.findall(r"\.entry\s+(\w+)", ptx)
    return _checked(driver.cuModuleGetFunction(module, name.encode()))


def launch(
    kernel: Kernel, capability: Capability, rows: int, arguments: tuple[Any, ...], stream: int
) -> None:
    """With a thread for each row. It returns once the work is queued."""
    from cuda.bindings import driver

    function = _function(kernel, tuple(map(type_of, arguments)), capability)
    values = list(parameters_of(arguments))
    addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    grid, block = (-(-rows // _BLOCK), 1, 1), (_BLOCK, 1, 1)
    _checked(driver.cuLaunchKernel(function, *grid, *block, 0, stream, ctypes.addressof(addresses), 0))
