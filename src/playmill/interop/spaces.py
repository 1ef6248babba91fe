"""A game's features and actions, as Gymnasium's spaces."""

from typing import Any

import numpy as np

from playmill.engine.contract import FEATURES, Continuous
from playmill.engine.game import Game
from playmill.extras import library

spaces = library("gymnasium.spaces", "gym")


def observation_space(game: Game, name: str = FEATURES) -> Any:
    blank = game.loops.blank_observations(1, name)[0]
    limits = np.iinfo(blank.dtype) if blank.dtype.kind in "iu" else np.finfo(blank.dtype)
    return spaces.Box(limits.min, limits.max, blank.shape, blank.dtype)


def action_space(game: Game) -> Any:
    if isinstance(game.actions, Continuous):
        return spaces.Box(*game.actions.bounds)
    return spaces.Discrete(game.action_size)
