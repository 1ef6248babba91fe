"""Compiles loops, and keeps their machine code on disk under a digest of all that they inline.

Numba's own cache notices edits only in the file that defines a function, and two processes that add
different entries to one index can overwrite each other's code. Here each loop, with each set of
argument types, gets a name and so an index of its own.
"""

import dis
import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
from numba.misc.appdirs import user_cache_dir

from playmill.engine import elementary, lanes, primitives, vectors
from playmill.engine.compile_faults import explained

# Without Numba's runtime a loop cannot allocate, and counts no references. Rules inherit these.
_OPTIONS = {"nogil": True, "_nrt": False, "forceinline": True, "error_model": "numpy"}
_LIBRARIES = {"numpy", "numba", "math", "builtins"}
# The primitives' compiled forms are registered with Numba, so no function refers to them.
_BASE = repr(
    [_OPTIONS, *(Path(str(each.__file__)).read_bytes() for each in (primitives, lanes, vectors, elementary))]
).encode()

_compiled: dict[str, Callable[..., Any]] = {}
_compiling = threading.Lock()


class Kernel:
    """A loop that compiles on its first call, for the types of that call's arguments only."""

    def __init__(self, loop: Callable[..., Any]) -> None:
        self.loop = loop
        self._machine_code: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> Any:
        if self._machine_code is None:
            signature = tuple(map(numba.typeof, args))
            with explained():
                self._machine_code = _compile(self.loop, signature, self.digest(signature))
        return self._machine_code(*args)

    def digest(self, signature: tuple[Any, ...] = ()) -> str:
        fields = [each.fields for each in signature if isinstance(each, numba.types.BaseNamedTuple)]
        digest = hashlib.sha256(_BASE + repr([signature, fields, numba.config.BOUNDSCHECK]).encode())
        for part in _describe(self.loop, (), set()):
            digest.update(part)
        return digest.hexdigest()


def loaded() -> list[str]:
    """The loops that this process has run on the CPU, each named with its digest."""
    return sorted(_compiled)


def cache_folder() -> Path:
    """For what Numba's own cache does not hold."""
    return Path(numba.config.CACHE_DIR or user_cache_dir(), "playmill")


def _compile(loop: Any, signature: tuple[Any, ...], digest: str) -> Callable[..., Any]:
    name = f"{loop.__name__}_{digest[:20]}"
    with _compiling:
        if name not in _compiled:
            named = FunctionType(loop.__code__, loop.__globals__, name, None, loop.__closure__)
            # Numba imports a cached function's module, and a user's may be gone or have no name.
            named.__qualname__, named.__module__ = name, __name__
            try:
                _compiled[name] = numba.njit(signature, cache=True, **_OPTIONS)(named)
            except (OSError, RuntimeError, EOFError, ImportError, pickle.UnpicklingError):
                # The disk is full, no cache folder is writable, or a power cut left half an entry.
                _compiled[name] = numba.njit(signature, **_OPTIONS)(named)
        return _compiled[name]


def _describe(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[bytes]:
    """Bytes that change whenever compiled code that uses `value`, or its attributes `names`, would.

    It reads the loaded bytecode, not the files, which may have been edited since they were imported.
    """
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        yield value.__qualname__.encode()
        covered = value.__module__ == primitives.__name__ or value.__module__.partition(".")[0] in _LIBRARIES
        if value not in seen and not covered:
            seen.add(value)
            yield from _describe_function(value, seen)
    elif isinstance(value, ModuleType):
        if (value, names) not in seen and value.__name__.partition(".")[0] not in _LIBRARIES:
            seen.add((value, names))
            for name in names:
                yield from _describe(vars(value).get(name), names, seen)
    elif isinstance(value, Enum):
        yield repr(value).encode()
    elif isinstance(value, type) and issubclass(value, Enum | tuple):
        # A class is pickled as its name alone.
        yield repr([value, getattr(value, "__members__", None), getattr(value, "_fields", None)]).encode()
    elif isinstance(value, tuple):
        yield repr([len(value), getattr(value, "_fields", None)]).encode()
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        yield from _describe(value.co_consts, names, seen)
    else:
        yield pickle.dumps(value)


def _describe_function(function: FunctionType, seen: set[object]) -> Iterator[bytes]:
    global_names, attributes = _names_in(function.__code__)
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    used = tuple(function.__globals__.get(name) for name in global_names)
    yield from _describe((function.__code__, function.__defaults__, cells, used), attributes, seen)


@cache
def _names_in(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that `code` and its inner functions read, and all of their names, attributes included."""
    global_names = tuple(each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return sum((each[0] for each in inner), global_names), sum((each[1] for each in inner), code.co_names)
