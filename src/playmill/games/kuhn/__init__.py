"""Kuhn poker: three cards, one each, and at most one bet."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import CHANCE, FEATURES, NOBODY, Chance, Discrete, Observation, Record, Rules
from playmill.engine.game import Game
from playmill.games.small_deck import card_name, deal_again, deal_odds, pay
from playmill.settings import Settings

CARDS, ACTIONS = ("J", "Q", "K"), ("pass", "bet")
PASS, BET = range(2)
DECK, MAX_MOVES = len(CARDS), 3
_FEATURES = 2 * MAX_MOVES + DECK + 1

STATE = np.dtype(
    [
        ("stream", np.uint64),
        ("cards", np.uint8, 2),
        ("history", np.uint8),  # two bits for each move, of which its action's is set
        ("moves", np.uint8),
        ("bets", np.uint8),
        ("over", np.bool_),
    ],
    align=True,
)


class Options(Settings):
    pass


@register_jitable
def reset(state: Record, params: Record) -> None:
    pass


@register_jitable
def player(state: Record, params: Record) -> Any:
    if state.cards[1] == 0:
        return CHANCE
    return NOBODY if state.over else np.int64(state.moves) & 1


@register_jitable
def odds(state: Record, params: Record, card: int) -> float:
    return deal_odds(state, DECK, card)


@register_jitable
def step(state: Record, params: Record, action: int, rewards: np.ndarray) -> None:
    if state.cards[1] == 0:
        state.cards[np.int64(state.cards[0] != 0)] = 1 << action
        return
    seat = np.int64(state.moves) & 1
    state.history |= 1 << (2 * state.moves + action)
    state.moves += 1
    state.bets += action
    if state.bets == 1 and action == PASS:
        state.over = True
        pay(rewards, 1 - seat, 1)
    elif state.bets != 1 and state.moves > 1:
        state.over = True
        pay(rewards, int(state.cards[1] > state.cards[0]), 1 + action)


@register_jitable
def known(state: Record, seat: int) -> Any:
    """All that a seat knows, as bits."""
    return (((seat << DECK) | np.int64(state.cards[seat])) << (2 * MAX_MOVES)) | np.int64(state.history)


@register_jitable
def key(state: Record, params: Record) -> Any:
    return known(state, player(state, params))


@register_jitable
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    bits = known(state, seat)
    for bit in range(_FEATURES):
        out[bit] = (bits >> bit) & 1


@register_jitable
def redeal(state: Record, params: Record, seat: int) -> None:
    deal_again(state, DECK, 1 - seat)


def view(state: Record, params: Record, seat: int) -> dict[str, Any]:
    moves = [ACTIONS[bit & 1] for bit in range(2 * MAX_MOVES) if state.history >> bit & 1]
    return {"card": card_name(state.cards[seat], CARDS), "moves": moves}


def define(options: Options) -> Game:
    return Game(
        name="kuhn",
        options=options,
        players=2,
        state_dtype=STATE,
        rules=Rules(reset=reset, player=player, step=step, chance=Chance(DECK, odds), redeal=redeal, key=key),
        actions=Discrete(ACTIONS),
        observations={FEATURES: Observation(observe, (_FEATURES,))},
        return_range=(-2, 2),
        view=view,
    )
