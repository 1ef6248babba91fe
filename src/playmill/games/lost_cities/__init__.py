"""Reiner Knizia's two-player card game of risky expeditions."""

from playmill.engine.contract import FEATURES, HIDDEN, SURPRISE, Discrete, Groups, Observation
from playmill.engine.game import Game
from playmill.games.lost_cities import features
from playmill.games.lost_cities.bots import BOTS
from playmill.games.lost_cities.layout import STATE, actions_of, params_of
from playmill.games.lost_cities.options import Options
from playmill.games.lost_cities.rules import RULES
from playmill.games.lost_cities.view import view

__all__ = ["Options", "define"]


def define(options: Options) -> Game:
    colours, ranks = options.colours, options.ranks
    # A margin's standard deviation is near 47 points a round, and the range covers three of them.
    reach = float(round(150 * (options.rounds * colours / 5) ** 0.5))
    return Game(
        name="lost-cities",
        options=options,
        players=2,
        state_dtype=STATE,
        params=params_of(options),
        rules=RULES,
        actions=Discrete(tuple(name for name, _, _ in actions_of(options))),
        observations={
            FEATURES: Observation(features.observe, (colours * features.block_size(ranks),)),
            HIDDEN: Observation(features.observe_hidden, (colours * features.hidden_block_size(ranks),)),
            SURPRISE: Observation(features.observe_surprise, (colours * (ranks + 1),)),
        },
        return_range=(-reach, reach),
        groups=Groups(colours, 2 * (ranks + 1) + 1),
        adjustable=("cost", "bonus", "bonus_cards"),
        bots=BOTS,
        view=view,
    )
