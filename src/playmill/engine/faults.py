"""Finds the user's own line behind a mistake in a game, and says in a few lines what is wrong."""

import linecache
import os
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from playmill.errors import InputError

_NOT_THE_USERS = (
    "<",
    *(sysconfig.get_path(kind) + os.sep for kind in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent.parent) + os.sep,
)


class GameError(InputError):
    """A game's code breaks the contract."""


class Line(NamedTuple):
    file: str
    number: int

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Line":
        code = getattr(function, "py_func", function).__code__
        number = code.co_firstlineno
        while linecache.getline(code.co_filename, number).lstrip().startswith("@"):
            number += 1
        return cls(code.co_filename, number)

    @property
    def is_the_users(self) -> bool:
        return is_the_users(self.file)

    def fault(self, cause: str) -> GameError:
        linecache.checkcache(self.file)
        text = linecache.getline(self.file, self.number).strip()
        return GameError(f"{self.file}, line {self.number}: {cause}" + f"\n    {text}" * bool(text))


def is_the_users(file: str) -> bool:
    """As opposed to a library's."""
    return not file.startswith(_NOT_THE_USERS)


def raised_at(error: BaseException) -> Line | None:
    """The last of the user's lines that ran."""
    lines = [Line(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append(Line(error.filename, error.lineno or 0))
    return next((line for line in reversed(lines) if line.is_the_users), None)


@contextmanager
def users_code() -> Iterator[None]:
    """For plain Python, such as a game's file while it is imported."""
    try:
        yield
    except Exception as error:
        if isinstance(error, GameError) or not (line := raised_at(error)):
            raise
        cause = error.msg if isinstance(error, SyntaxError) else error
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise line.fault(f"{kind}{cause}") from None
