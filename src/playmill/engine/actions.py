"""The door for actions: what passes here is safe to hand to compiled rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from playmill.engine.contract import Continuous
from playmill.engine.kernels import first_illegal
from playmill.errors import InputError

if TYPE_CHECKING:
    from playmill.engine.game import Game


def checked_actions(game: Game, actions: ArrayLike, masks: np.ndarray) -> np.ndarray:
    """One legal action for each row of `masks`, in the form that kernels take."""
    try:
        given = np.asarray(actions)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"actions must be an array of numbers: {error}") from None
    if isinstance(game.actions, Continuous):
        return _clipped_vectors(game.actions, given, len(masks))
    if given.shape != (len(masks),):
        raise InputError(f"expected one action id for each game, shape ({len(masks)},), not {given.shape}")
    if given.dtype.kind not in "iu":
        raise InputError(f"action ids must be whole numbers, not {given.dtype}")
    # A copy, so that nothing (such as a buffer that the step writes) can change them once checked.
    ids = np.array(given, np.int64)
    if (row := first_illegal(ids, masks)) >= 0:
        raise _illegal(game, int(given[row]), masks[row], f" in game {row}" if len(masks) > 1 else "")
    return ids


def _clipped_vectors(space: Continuous, given: np.ndarray, count: int) -> np.ndarray:
    if given.shape != (count, len(space.low)):
        raise InputError(f"expected actions of shape {(count, len(space.low))}, not {given.shape}")
    if given.dtype.kind not in "fiu" or not np.isfinite(given).all():
        raise InputError("continuous actions must be finite numbers")
    return np.clip(given, space.low, space.high).astype(np.float32, order="C")


def _illegal(game: Game, action: int, mask: np.ndarray, where: str) -> InputError:
    names = game.action_names
    if not 0 <= action < len(names):
        return InputError(f"action {action} does not exist{where}: ids run from 0 to {len(names) - 1}")
    legal = ", ".join(names[each] for each in np.flatnonzero(mask))
    return InputError(f"{names[action]!r} (id {action}) is illegal{where}; legal now: {legal}")
