"""Four rule-based opponents. None reads the other hand or the deck."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.primitives import count_bits, nth_bit
from playmill.engine.streams import random_below
from playmill.games.lost_cities.layout import (
    DRAW_PHASE,
    LANE,
    SLOT_TO_VALUE,
    WAGER,
    WAGER_COUNT,
    kinds_in,
    lane,
    points_in,
)
from playmill.games.lost_cities.rules import fitting, legal_draws, nth_card, top_slot

_NEVER = 10_000

# Set so that the bots score as the best public bots of their kinds do, and no worse.
_PILE_SLACK = 1  # `greedy` takes a pile's card that skips at most this many more than its next play
_WAGER_WORTH = 3  # points, to `planner`
_TEMPO = 15  # points that it charges for a turn without a play


@register_jitable
def _play(params: Record, card: int) -> Any:
    return np.int64(params.play_action[card])


@register_jitable
def _discard(params: Record, card: int) -> Any:
    return _play(params, card) + params.kinds


@register_jitable
def _held(state: Record) -> tuple[int, int]:
    return kinds_in(state.hand[state.seat, 0]), kinds_in(state.hand[state.seat, 1])


@register_jitable
def random(state: Record, params: Record, stream: Record) -> Any:
    """Uniform over the legal actions."""
    if state.phase == DRAW_PHASE:
        draws = legal_draws(state, params)
        return np.int64(params.pile_action[nth_bit(draws, random_below(stream, count_bits(draws)))])
    low, high = _held(state)
    low_plays, high_plays = low & state.playable[state.seat, 0], high & state.playable[state.seat, 1]
    discards = count_bits(low) + count_bits(high)
    choice = random_below(stream, discards + count_bits(low_plays) + count_bits(high_plays))
    if choice < discards:
        return _discard(params, nth_card(low, high, choice))
    return _play(params, nth_card(low_plays, high_plays, choice - discards))


@register_jitable
def passive(state: Record, params: Record, stream: Record) -> Any:
    """Discards a random card and draws from the deck, so always scores 0."""
    if state.phase == DRAW_PHASE:
        return params.deck_action
    low, high = _held(state)
    return _discard(params, nth_card(low, high, random_below(stream, count_bits(low) + count_bits(high))))


@register_jitable
def _fits(state: Record, seat: int, card: int) -> bool:
    return (state.playable[seat, card >> 6] >> (card & 63)) & 1 == 1


@register_jitable
def _value(card: int) -> int:
    slot = card & (LANE - 1)
    return 0 if slot == WAGER else slot + SLOT_TO_VALUE


@register_jitable
def _obtainable(state: Record, params: Record, colour: int) -> int:
    """The cards that the mover could yet play: all that fit, but for those laid or buried in the pile."""
    top = top_slot(state, colour)
    buried = lane(state.piled, colour) - (1 if top == WAGER else (1 << top) & ~1)
    gone = lane(state.laid[0], colour) + lane(state.laid[1], colour) + buried
    return fitting(lane(params.all_cards, colour) - gone, lane(state.playable[state.seat], colour))


@register_jitable
def _skipped(state: Record, params: Record, card: int) -> int:
    """The obtainable cards that playing `card` gives up."""
    slot = card & (LANE - 1)
    return 0 if slot == WAGER else _obtainable(state, params, card >> 4) & ((1 << slot) - 1)


@register_jitable
def _gap(state: Record, params: Record, card: int) -> int:
    """How many kinds of card that is."""
    return count_bits(kinds_in(_skipped(state, params, card)))


@register_jitable
def _tightest_play(state: Record, params: Record) -> tuple[int, int]:
    """The playable card that skips the fewest cards, and how many; `_NEVER` if none is playable."""
    low, high = _held(state)
    low, high = low & state.playable[state.seat, 0], high & state.playable[state.seat, 1]
    best, fewest = 0, _NEVER
    for n in range(count_bits(low) + count_bits(high)):
        card = nth_card(low, high, n)
        gap = _gap(state, params, card)
        if gap < fewest:
            best, fewest = card, gap
    return best, fewest


@register_jitable
def _safest_discard(state: Record, params: Record) -> int:
    """The lowest card that neither side can use, or else that the opponent cannot, or else the lowest."""
    low, high = _held(state)
    best, least = 0, _NEVER
    for n in range(count_bits(low) + count_bits(high)):
        card = nth_card(low, high, n)
        harm = _value(card) + LANE * (_fits(state, state.seat, card) + 2 * _fits(state, 1 - state.seat, card))
        if harm < least:
            best, least = card, harm
    return best


@register_jitable
def greedy(state: Record, params: Record, stream: Record) -> Any:
    """Plays whenever it can, and takes a pile's card that fits about as well as its next play."""
    card, gap = _tightest_play(state, params)
    if state.phase != DRAW_PHASE:
        return _play(params, card) if gap < _NEVER else _discard(params, _safest_discard(state, params))
    source, too_wide = params.colours, gap + _PILE_SLACK + 1
    for colour in range(params.colours):
        top = LANE * colour + top_slot(state, colour)
        usable = (legal_draws(state, params) >> colour) & 1 and _fits(state, state.seat, top)
        if usable and _gap(state, params, top) < too_wide:
            source, too_wide = colour, _gap(state, params, top)
    return np.int64(params.pile_action[source])


@register_jitable
def _worth(cards: int, params: Record) -> int:
    return points_in(cards, params) + _WAGER_WORTH * (cards & WAGER_COUNT)


@register_jitable
def _cost_of_playing(state: Record, params: Record, card: int) -> int:
    colour, skipped = card >> 4, _skipped(state, params, card)
    late = 2 * state.deck_size < params.colours * (params.ranks + params.wagers) - 2 * params.hand_size
    if not _fits(state, state.seat, card) or (late and lane(state.laid[state.seat], colour) == 0):
        return _NEVER
    return _worth(skipped, params)


@register_jitable
def _cost_of_discarding(state: Record, params: Record, card: int) -> int:
    worth, cost = max(_value(card), _WAGER_WORTH), _TEMPO
    for seat in range(2):
        laid = lane(state.laid[seat], card >> 4)
        if _fits(state, seat, card):
            cost += worth * (2 + (laid & WAGER_COUNT) if laid else 1)
    return cost


@register_jitable
def _closing_play(state: Record, params: Record) -> int:
    """Once the turns left are no more than the cards to lay: the lowest of the best ones. Else −1."""
    turns_left, seat = (state.deck_size + 1) // 2, state.seat
    for slot in range(LANE - 1, WAGER, -1):
        for colour in range(params.colours):
            held = lane(state.hand[seat], colour) & lane(state.playable[seat], colour)
            if lane(state.laid[seat], colour) and (held >> slot) & 1:
                turns_left -= 1
                if turns_left == 0:
                    return LANE * colour + slot
    return -1


@register_jitable
def planner(state: Record, params: Record, stream: Record) -> Any:
    """Makes the move that gives up the fewest points, and draws from the deck."""
    if state.phase == DRAW_PHASE:
        return params.deck_action
    closing = _closing_play(state, params)
    if closing >= 0:
        return _play(params, closing)
    low, high = _held(state)
    best, least = 0, _NEVER
    for n in range(count_bits(low) + count_bits(high)):
        card = nth_card(low, high, n)
        playing, discarding = _cost_of_playing(state, params, card), _cost_of_discarding(state, params, card)
        if min(playing, discarding) < least:
            best = _play(params, card) if playing <= discarding else _discard(params, card)
            least = min(playing, discarding)
    return best


BOTS = {"random": random, "passive": passive, "greedy": greedy, "planner": planner}
