"""Turns Numba's pages of nested reports into the user's line and one sentence."""

import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import Any

from numba.core import event
from numba.core.ir import Loc

from playmill.engine.faults import Line

_NO_ALLOCATION = "rules cannot make lists, text or arrays: keep arrays in the state, or use tuples"
_PLACE = r'File "(.+?)", line (\d+)|(?: at|from) (\S.*?\.py) \((\d+)\)'
_PLAINER = {
    r"NRT required": _NO_ALLOCATION,
    r"Only accept returning of array": f"{_NO_ALLOCATION}; and they cannot return a part of an array",
    r"Untyped global name '(\w+)'.*<class 'function'>": r"\1 is called by a rule, so it needs @rule too",
    r"Untyped global name '(\w+)'.*(list|dict|set)": r"\1 is a \2; make it a tuple or an array",
    r"NameError: (.*)": r"\1",
    r"^KeyError: (.*)": r"the record has no field \1",
    r"No implementation of function[\s\S]*?>>> (.*)": r"Numba has no \1",
}


class _Failures(event.Listener):
    """Each rule is compiled within the one that calls it, so the first to fail has the mistake."""

    def __init__(self) -> None:
        self.first: tuple[Line, BaseException] | None = None
        self._already_raised: list[BaseException | None] = []
        self._thread = threading.current_thread()

    def notify(self, event: Any) -> None:
        if threading.current_thread() is self._thread:
            super().notify(event)

    def on_start(self, event: Any) -> None:
        self._already_raised.append(sys.exception())

    def on_end(self, event: Any) -> None:
        # Not `event.is_failed`, which Numba has the wrong way round.
        error, before, line = sys.exception(), self._already_raised.pop(), Line.of(event.data["dispatcher"])
        if error and error is not before and line.is_the_users and not self.first:
            self.first = line, error


@contextmanager
def explained() -> Iterator[None]:
    with event.install_listener("numba:compile", failures := _Failures()):
        try:
            yield
        except Exception as outermost:
            function, error = failures.first or (None, outermost)
            report = re.sub(r"\x1b\[\d+m", "", f"{type(error).__name__}: {error}")
            if line := next((each for each in _places(error, report) if each.is_the_users), function):
                raise line.fault(f"this cannot be compiled: {_cause(report)}") from None
            raise


def _places(error: BaseException, report: str) -> Iterator[Line]:
    """Those that the report names, then those that the compiler's frames were at, innermost first."""
    for named in re.finditer(_PLACE, report):
        if (file := Path(named[1] or named[3])).exists():
            yield Line(os.path.normpath(file.absolute()), int(named[2] or named[4]))
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for each in frame.f_locals.values():
            if isinstance(each, FunctionType):
                yield Line.of(each)
            elif isinstance(place := getattr(each, "__dict__", {}).get("loc"), Loc):
                yield Line(place.filename, place.line)


def _cause(report: str) -> str:
    for pattern, plainer in _PLAINER.items():
        if found := re.search(pattern, report):
            return found.expand(plainer)[:200]
    own = re.sub(r"^\w+: |Failed in nopython mode pipeline.*|Raised from .*", "", report)
    return own.strip().partition("\n")[0][:200]
