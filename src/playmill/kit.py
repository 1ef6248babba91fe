"""All that a game's file needs. `docs/own-games.md` is the tutorial."""

from typing import Any

import numpy as np
from numba.extending import register_jitable as rule
from pydantic import Field

from playmill.engine.cache import Kernel as loop
from playmill.engine.contract import (
    CHANCE,
    FEATURES,
    HIDDEN,
    NOBODY,
    Chance,
    Continuous,
    Discrete,
    Groups,
    Observation,
    Record,
    Rules,
)
from playmill.engine.game import Game
from playmill.engine.primitives import copy_state, count_bits, lowest_bit, nth_bit, spread_bits
from playmill.engine.streams import STREAM, random_below, random_unit
from playmill.games.small_deck import pay
from playmill.settings import Settings

__all__ = [
    "CHANCE",
    "FEATURES",
    "HIDDEN",
    "NOBODY",
    "STREAM",
    "Chance",
    "Continuous",
    "Discrete",
    "Field",
    "Game",
    "Groups",
    "Observation",
    "Record",
    "Rules",
    "Settings",
    "copy_state",
    "count_bits",
    "loop",
    "lowest_bit",
    "nth_bit",
    "params_of",
    "pay",
    "random_below",
    "random_unit",
    "rule",
    "shuffle",
    "spread_bits",
    "state_of",
]


def state_of(**fields: Any) -> np.dtype:
    """A state's type, as in `state_of(seat=int, hands=(np.int8, (2, 5)))`. It gets a random stream too."""
    return np.dtype([("stream", np.uint64), *fields.items()], align=True)


def params_of(**values: Any) -> Record:
    """Numbers, or arrays of them, for the rules to read."""
    arrays = {name: np.asarray(each) for name, each in values.items()}
    fields = [(name, each.dtype, each.shape) for name, each in arrays.items()]
    return np.array([tuple(arrays.values())], np.dtype(fields, align=True))[0]


@rule
def shuffle(owner: Record, items: np.ndarray) -> None:
    """In place, from the stream of `owner`, which is usually the state."""
    for last in range(len(items) - 1, 0, -1):
        other = random_below(owner, last + 1)
        items[last], items[other] = items[other], items[last]
