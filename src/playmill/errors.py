"""The errors that Playmill raises on purpose. Each message is whole: it needs no traceback."""

import difflib
from collections.abc import Iterable


class PlaymillError(Exception):
    """The work failed (exit status 1)."""


class InputError(PlaymillError, ValueError):
    """An option, argument or file is wrong (exit status 2)."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, with the likeliest fix."""
    names = list(known)
    # Dotted names also match on their last part, so `colours` finds `game.colours`.
    by_leaf = {each.rpartition(".")[2].lower(): each for each in names}
    by_name = {each.lower(): each for each in names}
    for typed, spellings in (name.rpartition(".")[2], by_leaf), (name, by_name):
        if close := difflib.get_close_matches(typed.lower(), spellings, n=1, cutoff=0.7):
            return InputError(f"unknown {kind} {name!r}; did you mean {spellings[close[0]]!r}?")
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return InputError(f"unknown {kind} {name!r}; " + (f"choose from {listed}" if names else "there are none"))


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if hasattr(value, "__index__") and not isinstance(value, bool) and low <= value.__index__() <= high:
        return int(value.__index__())
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
