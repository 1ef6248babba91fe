"""Between a Gymnasium environment's spaces and a game's features and actions."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from playmill.engine.contract import Continuous, Discrete
from playmill.errors import InputError
from playmill.extras import library

spaces = library("gymnasium.spaces", "gym")
MAX_ACTIONS, MAX_FEATURES = 4096, 2**20


def features_of(space: Any) -> tuple[np.dtype, Callable[[Any], Any]]:
    """Their type, and what turns an observation into them. An image stays one; all else is flattened."""
    if isinstance(space, spaces.Box) and math.prod(space.shape) <= MAX_FEATURES:
        if space.dtype == np.uint8 and len(space.shape) == 3:
            return np.dtype((np.uint8, space.shape)), np.asarray
        return np.dtype((np.float32, (math.prod(space.shape),))), lambda seen: np.asarray(seen).ravel()
    if not space.is_np_flattenable or spaces.flatdim(space) > MAX_FEATURES:
        raise InputError(f"its observations must be at most {MAX_FEATURES:,} numbers, not {space!r:.80}")
    return np.dtype((np.float32, (spaces.flatdim(space),))), lambda seen: spaces.flatten(space, seen)


def actions_of(space: Any) -> tuple[Discrete | Continuous, Callable[[Any], Any]]:
    """And what turns one of them into the environment's own."""
    if isinstance(space, spaces.Box) and space.is_bounded() and space.dtype.kind == "f":
        low, high = (tuple(each.ravel().tolist()) for each in (space.low, space.high))
        return Continuous(low, high), lambda action: np.array(action, space.dtype).reshape(space.shape)
    if isinstance(space, spaces.Discrete) and space.n <= MAX_ACTIONS:
        ids = range(space.start, space.start + space.n)
        return Discrete(tuple(map(str, ids))), ids.__getitem__
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), space.dtype)
    if isinstance(space, spaces.MultiDiscrete) and math.prod(space.nvec.ravel().tolist()) <= MAX_ACTIONS:
        every = np.array(list(product(*map(range, space.nvec.flat))), space.dtype) + space.start.ravel()
        names = tuple(" ".join(map(str, each)) for each in every)
        return Discrete(names), lambda action: every[action].reshape(space.shape).copy()
    raise InputError(
        f"its actions must be bounded vectors or {MAX_ACTIONS:,} choices at most, not {space!r:.80}"
    )
