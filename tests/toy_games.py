"""Small games that use the parts of the contract that the built-in ones do not."""

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import (
    CHANCE,
    FEATURES,
    NOBODY,
    Chance,
    Continuous,
    Discrete,
    Observation,
    Rules,
)
from playmill.engine.game import Game

STATE = np.dtype([("stream", np.uint64), ("moves", np.int64), ("value", np.float64)], align=True)
NO_PARAMS = np.zeros(1, [("unused", np.int64)])[0]
DIE_ODDS = (0.5, 0.0, 0.2, 0.3)


@register_jitable
def nothing(state, params):
    pass


@register_jitable
def show_moves(state, params, seat, out):
    out[0] = 1
    out[1] = state.moves


def toy(name, actions, return_range, players=1, **rules):
    return Game(
        name=name,
        players=players,
        state_dtype=STATE,
        params=NO_PARAMS,
        rules=Rules(reset=nothing, **rules),
        actions=actions,
        observations={FEATURES: Observation(show_moves, (2,))},
        return_range=return_range,
    )


@register_jitable
def die_player(state, params):
    return (CHANCE, 0, CHANCE, NOBODY)[state.moves]


@register_jitable
def die_odds(state, params, outcome):
    return DIE_ODDS[outcome]


@register_jitable
def die_step(state, params, action, rewards):
    if state.moves == 0:
        state.value = action
    elif state.moves == 2:
        rewards[0] += 10 * state.value + action
    state.moves += 1


DICE = toy("dice", Discrete(("wait",)), (0, 33), player=die_player, step=die_step, chance=Chance(4, die_odds))
"""A loaded die is thrown before and after the only move. The return's digits are the two throws."""


@register_jitable
def always_first(state, params):
    return 0


@register_jitable
def after_three(state, params):
    return state.moves >= 3


@register_jitable
def slide(state, params, action, rewards):
    state.moves += 1
    rewards[0] += action[0] + action[1]


SLIDER = toy(
    "slider", Continuous((-1, 0), (1, 2)), (-3, 9), player=always_first, step=slide, truncated=after_three
)


@register_jitable
def pay_one(state, params, action, rewards):
    state.value += 1
    rewards[0] += 1


@register_jitable
def paid_thrice(state, params):
    return state.value >= 3


ENDLESS = toy(
    "endless", Discrete(("a", "b")), (0, 20), player=always_first, step=pay_one, truncated=paid_thrice
)
"""Pays 1 for ever, but is cut off after three steps that all look alike."""


@register_jitable
def bait_player(state, params):
    return (0, 0, 1, NOBODY)[state.moves]


@register_jitable
def bait_step(state, params, action, rewards):
    gain = 0
    if state.moves == 0 and action == 0:
        gain, state.moves = 1, 2
    elif state.moves == 2:
        gain = 3 if action == 0 else -2
    rewards[0] += gain
    rewards[1] -= gain
    state.moves += 1


BAIT = toy("bait", Discrete(("a", "b")), (-3, 3), players=2, player=bait_player, step=bait_step)
"""Seat 0 takes 1 with `a`. With `b` it moves once more, and then seat 1 picks +3 (`a`) or −2 (`b`) for it."""
