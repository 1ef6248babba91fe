"""Settings for a game that nobody has tuned, from what kind of game it is."""

import tomllib
from importlib import resources

import numpy as np

from playmill.agents.agent import Bot
from playmill.arena.game_tree import is_small
from playmill.engine.contract import FEATURES, HIDDEN, NOBODY
from playmill.engine.game import Game
from playmill.engine.streams import choice_streams
from playmill.layering import Layer, stack

_SAMPLED_GAMES, _SAMPLED_MOVES, _NEAR_ONE = 64, 200, 4


def usual_settings(game: Game) -> Layer:
    kinds = tomllib.loads((resources.files(__package__) / "usual_settings.toml").read_text("utf-8"))
    features = game.observations[FEATURES]
    if game.players == 1:
        image = len(features.shape) == 3 and features.dtype == np.uint8
        slow = not game.compiled
        applies = {"alone": True, "gym": slow, "choices": slow and game.action_names, "image": image}
        return stack(*(kinds[kind] for kind, holds in applies.items() if holds))
    reward = {"scale": 1 / max(map(abs, game.return_range))}
    own = {
        "ppo": {"reward": reward, "network": {"normalise": _has_large_features(game)}},
        "cfr": {"baseline": {"reward": reward}},
    }
    hides = game.rules.redeal is not None or HIDDEN in game.observations
    small = is_small(game) if hides else False
    return stack(kinds["duel"], own, kinds["secrets"] if hides else {}, kinds["small"] if small else {})


def _has_large_features(game: Game) -> bool:
    """In random play. Otherwise scaling them would only cost time, and blow up the rare ones."""
    if not game.action_names:
        return True
    loops, indices = game.loops, np.arange(_SAMPLED_GAMES)
    states, streams, bot = loops.start(0, indices)[0], choice_streams(0, indices), Bot("random", game)
    for _ in range(_SAMPLED_MOVES):
        seats = loops.status(states)[0]
        states, seats = states[seats != NOBODY], seats[seats != NOBODY]
        if np.abs(loops.observe(states, seats)).max(initial=0) > _NEAR_ONE:
            return True
        loops.step(states, bot.choose(states, seats, streams[: len(states)]))
    return False
