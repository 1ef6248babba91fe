"""What networks see: one block for each colour, so that all colours can share weights.

A block is a few planes, with one number for each kind of card (the wager first), then sums and counts
that would take a small network long to work out, then the facts that all colours share.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.primitives import count_bits, spread_bits
from playmill.games.lost_cities.layout import (
    DRAW_PHASE,
    FIRST_NUMBER,
    LANE,
    LANE_BITS,
    NUMBERS,
    SLOT_TO_VALUE,
    WAGER,
    WAGER_COUNT,
    kinds_in,
    lane,
    points_in,
)
from playmill.games.lost_cities.rules import (
    expedition_score,
    fitting,
    legal_draws,
    size_of,
    top_slot,
    unseen,
)

PLANES, SIDE_FACTS, PILE_FACTS, SHARED_FACTS = 6, 11, 4, 10
HIDDEN_FACTS = 6

# Scales that bring each kind of number near 1.
_POINTS, _SCORE, _CARDS = np.float32(1 / 20), np.float32(1 / 40), np.float32(1 / 3)
_ONE = np.float32(1)


def block_size(ranks: int) -> int:
    return PLANES * (ranks + 1) + 2 * SIDE_FACTS + PILE_FACTS + SHARED_FACTS


def hidden_block_size(ranks: int) -> int:
    # A plane's write runs on past its end, and must stay inside the block.
    return max(LANE, ranks + 1 + HIDDEN_FACTS)


@register_jitable
def _put(out: np.ndarray, at: int, value: Any, scale: Any) -> int:
    out[np.uint64(at)] = np.float32(value) * scale
    return at + 1


@register_jitable
def _put_kinds(out: np.ndarray, at: int, kinds: int, params: Record) -> int:
    spread_bits(out, at, kinds >> WAGER)
    return at + params.kinds


@register_jitable
def _put_cards(out: np.ndarray, at: int, cards: int, params: Record) -> int:
    end = _put_kinds(out, at, cards, params)
    _put(out, at, cards & WAGER_COUNT, _ONE)
    return end


@register_jitable
def _put_side(out: np.ndarray, at: int, laid: int, held: int, coming: int, odds: Any, params: Record) -> int:
    """One player's expedition, given the cards that fit it: those `held`, and those that may be drawn."""
    sure = laid + held
    surplus = np.float32(points_in(sure, params) - params.cost) + odds * np.float32(points_in(coming, params))
    at = _put(out, at, laid != 0, _ONE)
    at = _put(out, at, laid & WAGER_COUNT, _ONE)
    at = _put(out, at, size_of(laid), _CARDS)
    at = _put(out, at, expedition_score(laid, params), _SCORE)
    at = _put(out, at, size_of(held), _CARDS)
    at = _put(out, at, points_in(held, params), _POINTS)
    at = _put(out, at, size_of(coming), _CARDS * odds)
    at = _put(out, at, points_in(coming, params) * (1 + (laid & WAGER_COUNT)), _POINTS * odds)
    at = _put(out, at, expedition_score(sure, params), _SCORE)
    at = _put(out, at, surplus, _POINTS)
    return _put(out, at, surplus * np.float32((1 + (laid & WAGER_COUNT)) * (laid != 0)), _SCORE)


@register_jitable
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    other, deck = 1 - seat, np.int64(state.deck_size)
    hidden = unseen(state, params, seat, 0), unseen(state, params, seat, 1)
    # About half of the deck will come to each player.
    odds = np.float32(deck) / np.float32(2 * (deck + params.hand_size))
    draws, lead, to_play, at = legal_draws(state, params), state.banked[seat] - state.banked[other], 0, 0
    for colour in range(params.colours):
        hand, known = lane(state.hand[seat], colour), lane(state.shown[other], colour)
        mine, theirs = lane(state.laid[seat], colour), lane(state.laid[other], colour)
        for_me, for_them = lane(state.playable[seat], colour), lane(state.playable[other], colour)
        rest = ((hidden[1] if colour >> 2 else hidden[0]) >> (LANE * (colour & 3))) & LANE_BITS
        top = top_slot(state, colour)
        held = fitting(hand, for_me)
        at = _put_cards(out, at, hand, params)
        at = _put_kinds(out, at, for_me, params)
        at = _put_kinds(out, at, for_them, params)
        at = _put_cards(out, at, rest, params)
        at = _put_kinds(out, at, 1 << top, params)
        at = _put_kinds(out, at, kinds_in(lane(state.piled, colour)) & LANE_BITS, params)
        at = _put_side(out, at, mine, held, fitting(rest, for_me), odds, params)
        at = _put_side(out, at, theirs, fitting(known, for_them), fitting(rest, for_them), odds, params)
        at = _put(out, at, (draws >> colour) & 1, _ONE)
        at = _put(out, at, ((for_me >> top) & 1) * (top + SLOT_TO_VALUE), np.float32(1 / 5))
        at = _put(out, at, ((for_them >> top) & 1) * (top + SLOT_TO_VALUE), np.float32(1 / 5))
        at = _put(out, at, points_in(hand & for_them, params), _POINTS)
        at += SHARED_FACTS
        lead += expedition_score(mine, params) - expedition_score(theirs, params)
        to_play += size_of(held) * (mine != 0)
    block, shared = at // params.colours, _shared_facts(state, params, lead, to_play)
    for end in range(block, at + 1, block):
        for fact in range(SHARED_FACTS):
            _put(out, end - SHARED_FACTS + fact, shared[fact], _ONE)


@register_jitable
def _shared_facts(state: Record, params: Record, lead: int, to_play: int) -> tuple[Any, ...]:
    deck, drawing = int(state.deck_size), state.phase == DRAW_PHASE
    plays_left = (deck + 1 - 2 * drawing) >> 1
    return (
        np.float32(drawing),
        np.float32(deck) * _POINTS,
        np.float32(max(0, 16 - deck)) * np.float32(1 / 8),
        np.float32(max(0, 4 - deck)) * np.float32(1 / 2),
        np.float32(deck & 1),
        np.float32(to_play) * _CARDS,
        np.float32(max(0, to_play + 3 - plays_left)) * _CARDS,
        np.float32(lead) * _SCORE,
        np.float32(state.turns) * (_ONE / np.float32(params.max_turns)),
        np.float32(params.rounds - 1 - state.rounds_done) * (_ONE / np.float32(params.rounds)),
    )


@register_jitable
def observe_hidden(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    """The opponent's hand, for a critic."""
    other, block = 1 - seat, len(out) // params.colours
    for colour in range(params.colours):
        hand, laid = lane(state.hand[other], colour), lane(state.laid[other], colour)
        held = fitting(hand, lane(state.playable[other], colour))
        withheld = points_in(hand & lane(state.playable[seat], colour), params)
        at = _put_cards(out, colour * block, hand, params)
        at = _put(out, at, size_of(held), _CARDS)
        at = _put(out, at, points_in(held, params), _POINTS)
        at = _put(out, at, points_in(held, params) * (1 + (laid & WAGER_COUNT)) * (laid != 0), _SCORE)
        at = _put(out, at, expedition_score(laid + held, params), _SCORE)
        at = _put(out, at, withheld, _POINTS)
        _put(out, at, withheld * (lane(state.laid[seat], colour) & WAGER_COUNT), _SCORE)


@register_jitable
def observe_surprise(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    """After a draw from the deck: 1 for the card that came, less each card's odds. Otherwise zeros."""
    for at in range(len(out)):
        out[at] = 0
    if state.drawn == 0:
        return
    odds = _ONE / np.float32(state.deck_size + 1)
    for colour in range(params.colours):
        cards = lane(state.deck, colour)
        at = _put(out, colour * params.kinds, count_bits(cards & ~NUMBERS), -odds)
        for slot in range(FIRST_NUMBER, FIRST_NUMBER + params.ranks):
            at = _put(out, at, (cards >> slot) & 1, -odds)
    out[(state.drawn >> 4) * params.kinds + (state.drawn & (LANE - 1)) - WAGER] += _ONE - odds
