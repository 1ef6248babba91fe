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
    # Dotted names match on their last part, so `colours` finds `game.colours`. The whole name breaks ties.
    scored = [(_likeness(_leaf(name), _leaf(each)), _likeness(name, each), each) for each in names]
    if scored and max(scored)[0] >= 0.7:
        return InputError(f"unknown {kind} {name!r}; did you mean {max(scored)[2]!r}?")
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return InputError(f"unknown {kind} {name!r}; " + (f"choose from {listed}" if names else "there are none"))


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _likeness(typed: str, known: str) -> float:
    return difflib.SequenceMatcher(None, typed[:100].lower(), known.lower()).ratio()


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if hasattr(value, "__index__") and not isinstance(value, bool) and low <= value.__index__() <= high:
        return int(value.__index__())
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
