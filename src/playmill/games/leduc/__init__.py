"""Leduc poker: six cards, one each and one shared, and two rounds of limit betting."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import CHANCE, FEATURES, NOBODY, Chance, Discrete, Observation, Record, Rules
from playmill.engine.game import Game
from playmill.engine.primitives import SPREAD, spread_bits
from playmill.games.small_deck import card_name, deal_again, deal_odds, pay
from playmill.settings import Settings

CARDS, ACTIONS = ("Js", "Jh", "Qs", "Qh", "Ks", "Kh"), ("fold", "call", "raise")
FOLD, CALL, RAISE = range(3)
DECK, BOARD = len(CARDS), 2
ANTE, FIRST_RAISE, MAX_RAISES, MAX_STAKE = 1, 2, 2, 13
_ROUND_BITS, _HEARTS = 8, 0b101010

STATE = np.dtype(
    [
        ("stream", np.uint64),
        ("history", np.uint16),  # for each round, two bits for each move: a call's and a raise's
        ("cards", np.uint8, 3),  # by seat, then the board
        ("stakes", np.uint8, 2),
        ("dealt", np.uint8),
        ("round", np.uint8),
        ("moves", np.uint8),  # in this round, like `raises`
        ("raises", np.uint8),
        ("over", np.bool_),
    ],
    align=True,
)


class Options(Settings):
    pass


@register_jitable
def reset(state: Record, params: Record) -> None:
    state.stakes[0] = state.stakes[1] = ANTE


@register_jitable
def player(state: Record, params: Record) -> Any:
    if state.dealt < 2 + state.round:
        return CHANCE
    return NOBODY if state.over else np.int64(state.moves) & 1


@register_jitable
def odds(state: Record, params: Record, card: int) -> float:
    return deal_odds(state, DECK, card)


@register_jitable
def legal(state: Record, params: Record, mask: np.ndarray) -> None:
    mask[FOLD], mask[CALL], mask[RAISE] = state.raises > 0, True, state.raises < MAX_RAISES


@register_jitable
def rank_bit(card: Any) -> Any:
    """1, 2 or 4; 0 before the card is dealt."""
    return ((card & 0b11) != 0) + 2 * ((card & 0b1100) != 0) + 4 * ((card & 0b110000) != 0)


@register_jitable
def strength(state: Record, seat: int) -> Any:
    rank = rank_bit(state.cards[seat])
    return rank + 8 * (rank == rank_bit(state.cards[BOARD]))


@register_jitable
def step(state: Record, params: Record, action: int, rewards: np.ndarray) -> None:
    if player(state, params) == CHANCE:
        state.cards[state.dealt] = 1 << action
        state.dealt += 1
        return
    seat = np.int64(state.moves) & 1
    if action == FOLD:
        state.over = True
        pay(rewards, 1 - seat, state.stakes[seat])
        return
    raised = action - CALL
    state.history |= 1 << (_ROUND_BITS * state.round + 2 * state.moves + raised)
    state.stakes[seat] = state.stakes[1 - seat] + raised * (FIRST_RAISE << state.round)
    state.moves += 1
    state.raises += raised
    if raised or state.moves == 1:
        return
    if state.round == 0:
        state.round, state.moves, state.raises = 1, 0, 0
        return
    state.over = True
    lead = strength(state, 1) - strength(state, 0)
    pay(rewards, int(lead > 0), state.stakes[0] * (lead != 0))


@register_jitable
def key(state: Record, params: Record) -> Any:
    return (state.cards[state.moves & 1] << 24) | (state.cards[BOARD] << 16) | state.history


@register_jitable
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    """The betting so far, then the cards and some facts that follow from all those."""
    card, board = state.cards[seat], state.cards[BOARD]
    facts = rank_bit(card) | (rank_bit(board) << 3) | (((card & _HEARTS) != 0) << 6)
    facts |= (((board & _HEARTS) != 0) << 7) | (((rank_bit(card) & rank_bit(board)) != 0) << 8)
    facts |= (seat << 9) | (1 << (10 + state.raises)) | (np.int64(state.round) << 13)
    spread_bits(out, 0, state.history)
    spread_bits(out, SPREAD, facts)
    out[2 * SPREAD - 2] = np.float32(state.stakes[seat]) * np.float32(1 / 4)
    out[2 * SPREAD - 1] = np.float32(state.stakes[1 - seat]) * np.float32(1 / 4)


@register_jitable
def redeal(state: Record, params: Record, seat: int) -> None:
    deal_again(state, DECK, 1 - seat)


def view(state: Record, params: Record, seat: int) -> dict[str, Any]:
    rounds = [int(state.history) >> (_ROUND_BITS * each) for each in range(state["round"] + 1)]
    return {
        "card": card_name(state.cards[seat], CARDS),
        "board": card_name(state.cards[BOARD], CARDS),
        "rounds": [[ACTIONS[CALL + bit % 2] for bit in range(_ROUND_BITS) if r >> bit & 1] for r in rounds],
        "stakes": state.stakes.tolist(),
    }


RULES = Rules(
    reset=reset, player=player, legal=legal, step=step, chance=Chance(DECK, odds), redeal=redeal, key=key
)


def define(options: Options) -> Game:
    return Game(
        name="leduc",
        options=options,
        players=2,
        state_dtype=STATE,
        rules=RULES,
        actions=Discrete(ACTIONS),
        observations={FEATURES: Observation(observe, (2 * SPREAD,))},
        return_range=(-MAX_STAKE, MAX_STAKE),
        view=view,
    )
