"""The rules of Lost Cities, on the sets of `layout`."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import NOBODY, Record, Rules
from playmill.engine.primitives import count_bits, lowest_bit, nth_bit
from playmill.engine.streams import fold, random_below
from playmill.games.lost_cities.layout import (
    CARD_PHASE,
    DRAW_PHASE,
    DRAW_PILE,
    LANE,
    NUMBERS,
    OVER,
    PLAY,
    WAGER,
    WAGER_COUNT,
    kinds_in,
    lane,
    points_in,
)


@register_jitable
def size_of(cards: int) -> int:
    """How many cards a lane holds."""
    return count_bits(cards & NUMBERS) + (cards & WAGER_COUNT)


@register_jitable
def fitting(cards: int, playable: int) -> int:
    """Those of a lane's cards that an expedition can take."""
    return cards & (playable | WAGER_COUNT * ((playable >> WAGER) & 1))


@register_jitable
def expedition_score(laid: int, params: Record) -> int:
    points = (points_in(laid, params) - params.cost) * (1 + (laid & WAGER_COUNT))
    return (points + params.bonus * (size_of(laid) >= params.bonus_cards)) * (laid != 0)


@register_jitable
def round_score(state: Record, params: Record, seat: int) -> int:
    score = 0
    for colour in range(params.colours):
        score += expedition_score(lane(state.laid[seat], colour), params)
    return score


@register_jitable
def top_slot(state: Record, colour: int) -> Any:
    """The slot of a pile's top card; 0 for an empty pile."""
    return np.int64(state.piles[colour] & np.uint64(LANE - 1))


@register_jitable
def unseen(state: Record, params: Record, seat: int, word: int) -> int:
    """A word of the cards that may be in the deck, for all that `seat` knows."""
    seen = state.hand[seat, word] + state.shown[1 - seat, word] + state.piled[word]
    return params.all_cards[word] - seen - state.laid[0, word] - state.laid[1, word]


@register_jitable
def legal_draws(state: Record, params: Record) -> int:
    """A bit for each entry of `params.pile_action` that is legal in the draw phase."""
    return (np.int64(state.filled) & ~np.int64(state.blocked)) | (1 << params.colours)


@register_jitable
def nth_card(first_word: int, second_word: int, n: int) -> int:
    """The card with `n` others before it, in a set that has one bit for each."""
    in_first = count_bits(first_word)
    beyond = int(n >= in_first)
    # Arithmetic, since no processor can predict a branch on a random card.
    word = first_word ^ ((first_word ^ second_word) & -beyond)
    return nth_bit(word, n - in_first * beyond) + 64 * beyond


@register_jitable
def _draw_from_deck(state: Record, params: Record, seat: int) -> int:
    card = nth_card(state.deck[0], state.deck[1], random_below(state, state.deck_size))
    word = (card >> 6) & 1
    state.deck[word] ^= 1 << (card & 63)
    state.deck_size -= 1
    # Each of the deck's separate wagers becomes the one kind.
    card = max(card & 127, (card & 127 & -LANE) + WAGER)
    state.hand[seat, word] += params.unit[card]
    return card


@register_jitable
def _deal(state: Record, params: Record) -> None:
    for word in range(2):
        state.deck[word] = params.full_deck[word]
        state.piled[word] = 0
        for seat in range(2):
            state.hand[seat, word] = state.laid[seat, word] = state.shown[seat, word] = 0
            state.playable[seat, word] = params.all_kinds[word]
    for colour in range(params.colours):
        state.piles[colour] = 0
    state.deck_size = params.colours * (params.ranks + params.wagers)
    state.filled = state.turns = state.drawn = 0
    state.seat, state.phase = state.starter, CARD_PHASE
    for dealt in range(2 * params.hand_size):
        _draw_from_deck(state, params, dealt & 1)


@register_jitable
def _end_round(state: Record, params: Record, rewards: np.ndarray) -> None:
    first, second = round_score(state, params, 0), round_score(state, params, 1)
    rewards[0] += np.float32(first - second)
    rewards[1] += np.float32(second - first)
    state.capped |= state.deck_size > 0
    if state.rounds_done + 1 == params.rounds:
        state.phase = OVER
        return
    state.rounds_done += 1
    state.banked[0] += first
    state.banked[1] += second
    tied = state.banked[0] == state.banked[1]
    state.starter = 1 - state.starter if tied else np.int64(state.banked[1] > state.banked[0])
    _deal(state, params)


@register_jitable
def _give_up(state: Record, params: Record, seat: int, card: int) -> None:
    word, unit = card >> 6, params.unit[card]
    state.hand[seat, word] -= unit
    # Wagers look alike, so whichever one leaves the hand counts as one that was shown.
    state.shown[seat, word] -= unit * ((kinds_in(state.shown[seat, word]) >> (card & 63)) & 1)


@register_jitable
def _discard(state: Record, params: Record, card: int) -> None:
    colour = card >> 4
    state.piled[card >> 6] += params.unit[card]
    state.piles[colour] = (state.piles[colour] << np.uint64(4)) | np.uint64(card & (LANE - 1))
    state.blocked = 1 << colour
    state.filled |= state.blocked


@register_jitable
def _draw_from_pile(state: Record, params: Record, seat: int, colour: int) -> None:
    word, unit = colour >> 2, params.unit[LANE * colour + top_slot(state, colour)]
    state.piles[colour] >>= np.uint64(4)
    state.filled ^= np.int64(state.piles[colour] == 0) << colour
    state.piled[word] -= unit
    state.hand[seat, word] += unit
    state.shown[seat, word] += unit


@register_jitable
def step(state: Record, params: Record, action: int, rewards: np.ndarray) -> None:
    seat, verb, card = np.int64(state.seat), params.verb[action], np.int64(params.card[action])
    if state.phase == CARD_PHASE:
        _give_up(state, params, seat, card)
        if verb == PLAY:
            state.laid[seat, card >> 6] += params.unit[card]
            state.playable[seat, card >> 6] &= ~params.closes[card]
        else:
            _discard(state, params, card)
        state.phase, state.drawn = DRAW_PHASE, 0
        return
    if verb == DRAW_PILE:
        _draw_from_pile(state, params, seat, card >> 4)
    else:
        state.drawn = _draw_from_deck(state, params, seat)
    state.seat, state.phase, state.blocked = 1 - seat, CARD_PHASE, 0
    state.turns += 1
    if state.deck_size == 0 or state.turns == params.max_turns:
        _end_round(state, params, rewards)


@register_jitable
def player(state: Record, params: Record) -> Any:
    return NOBODY if state.phase == OVER else np.int64(state.seat)


@register_jitable
def legal(state: Record, params: Record, mask: np.ndarray) -> None:
    if state.phase == DRAW_PHASE:
        draws = legal_draws(state, params)
        for source in range(params.colours + 1):
            mask[params.pile_action[source]] = (draws >> source) & 1
        return
    for word in range(2):
        held, playable = kinds_in(state.hand[state.seat, word]), state.playable[state.seat, word]
        while held:
            bit = lowest_bit(held)
            held &= held - 1
            play = np.int64(params.play_action[64 * word + bit])
            mask[play] = (playable >> bit) & 1
            mask[play + params.kinds] = True


@register_jitable
def capped(state: Record, params: Record) -> bool:
    return state.capped


@register_jitable
def redeal(state: Record, params: Record, seat: int) -> None:
    other, in_deck = 1 - seat, state.deck_size
    state.drawn = 0
    for word in range(2):
        hidden = unseen(state, params, seat, word)
        state.deck[word] = 0
        for shift in range(0, 64, LANE):
            cards = hidden >> shift
            state.deck[word] |= ((cards & NUMBERS) | ((1 << (cards & WAGER_COUNT)) - 1)) << shift
        state.hand[other, word] = state.shown[other, word]
    state.deck_size = count_bits(state.deck[0]) + count_bits(state.deck[1])
    while state.deck_size > in_deck:
        _draw_from_deck(state, params, other)


@register_jitable
def key(state: Record, params: Record) -> Any:
    """Like the features, it leaves out the order of past moves."""
    seat = np.int64(state.seat)
    digest = fold(state.banked[seat] - state.banked[1 - seat], state.turns)
    digest = fold(digest, (state.rounds_done << 16) | (state.blocked << 8) | state.phase)
    for word in range(2):
        digest = fold(fold(digest, state.hand[seat, word]), state.shown[1 - seat, word])
        digest = fold(fold(digest, state.laid[0, word]), state.laid[1, word])
    for colour in range(params.colours):
        digest = fold(digest, state.piles[colour])
    return digest


RULES = Rules(reset=_deal, player=player, legal=legal, step=step, capped=capped, redeal=redeal, key=key)
