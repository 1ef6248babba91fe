"""How cards, sets of cards, actions and a whole state are laid out in memory.

A set of cards is two 64-bit words, with a 16-bit lane for each colour. A lane's low three bits count
wagers, and bits 4 to 15 are the numbers from 2 up. So disjoint sets add and subtract as integers, and
wagers have no identity that could leak. A card is 16 × colour + slot, where the slot is its number's bit,
or `WAGER`: the spare bit 3, which stands for "a wager" in a set of distinct kinds.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.games.lost_cities.options import Options

COLOURS = "RGBYWP"
LANE, LANE_BITS = 16, 0xFFFF
WAGER, FIRST_NUMBER = 3, 4
WAGER_COUNT, NUMBERS = 0x0007, 0xFFF0
SLOT_TO_VALUE = 2 - FIRST_NUMBER
_WAGER_COUNTS = 0x0007_0007_0007_0007

PLAY, DISCARD, DRAW_PILE, DRAW_DECK = range(4)
CARD_PHASE, DRAW_PHASE, OVER = range(3)

_CARD_IDS = LANE * len(COLOURS)
_MOST_ACTIONS = len(COLOURS) * (2 * (LANE - WAGER) + 1) + 1

STATE = np.dtype(
    [
        ("hand", np.int64, (2, 2)),  # [seat, word]
        ("laid", np.int64, (2, 2)),  # the seat's expeditions
        ("playable", np.int64, (2, 2)),  # the kinds that those can still take
        ("shown", np.int64, (2, 2)),  # the part of the hand that came from piles
        ("piled", np.int64, 2),
        ("deck", np.int64, 2),  # unordered; here alone each wager has its own bit, so draws are uniform
        ("piles", np.uint64, len(COLOURS)),  # a stack of 4-bit slots, the top lowest
        ("stream", np.uint64),
        ("banked", np.int32, 2),  # the scores of earlier rounds
        ("turns", np.uint16),
        ("deck_size", np.uint8),
        ("filled", np.uint8),  # a bit for each pile that has cards
        ("blocked", np.uint8),  # the bit of the pile discarded on this turn
        ("drawn", np.uint8),  # the card that the last step took from the deck, or 0
        ("seat", np.uint8),
        ("phase", np.uint8),
        ("rounds_done", np.uint8),
        ("starter", np.uint8),
        ("capped", np.bool_),
    ],
    align=True,
)

PARAMS = np.dtype(
    [
        *((option, np.int64) for option in Options.model_fields),
        ("kinds", np.int64),  # of each colour: the wager and the numbers
        ("deck_action", np.int64),
        ("all_cards", np.int64, 2),
        ("all_kinds", np.int64, 2),
        ("full_deck", np.int64, 2),
        ("unit", np.int64, _CARD_IDS),  # what a card adds to its word of a set
        ("closes", np.int64, _CARD_IDS),  # the kinds that playing it rules out
        ("play_action", np.uint8, _CARD_IDS),
        ("pile_action", np.uint8, len(COLOURS) + 1),  # the last of these draws from the deck
        ("verb", np.uint8, _MOST_ACTIONS),
        ("card", np.uint8, _MOST_ACTIONS),
        ("points", np.uint8, 1 << (LANE - FIRST_NUMBER)),  # the sum of a lane's numbers
    ],
    align=True,
)


@register_jitable
def lane(cards: np.ndarray, colour: int) -> Any:
    """One colour's part of a set."""
    return (cards[(colour >> 2) & 1] >> (LANE * (colour & 3))) & LANE_BITS


@register_jitable
def kinds_in(word: int) -> int:
    """A word or lane of a set as distinct kinds: any count of wagers carries into the `WAGER` bit."""
    return (word + _WAGER_COUNTS) & ~_WAGER_COUNTS


@register_jitable
def points_in(cards: int, params: Record) -> Any:
    """The sum of the numbers in a lane."""
    return np.int64(params.points[(cards & NUMBERS) >> FIRST_NUMBER])


def card_name(colour: int, slot: int) -> str:
    return COLOURS[colour] + ("X" if slot == WAGER else str(slot + SLOT_TO_VALUE))


def actions_of(options: Options) -> list[tuple[str, int, int]]:
    """Each action's name, verb and card: a block for each colour, then the deck."""
    actions = []
    for colour in range(options.colours):
        for word, verb in ("play", PLAY), ("discard", DISCARD):
            for slot in range(WAGER, FIRST_NUMBER + options.ranks):
                actions.append((f"{word} {card_name(colour, slot)}", verb, LANE * colour + slot))
        actions.append((f"draw {COLOURS[colour]}", DRAW_PILE, LANE * colour))
    return [*actions, ("draw deck", DRAW_DECK, LANE * options.colours)]


def params_of(options: Options) -> Record:
    params = np.zeros(1, PARAMS).view(np.recarray)[0]
    for option, value in options:
        params[option] = value
    actions = actions_of(options)
    params["kinds"], params["deck_action"] = options.ranks + 1, len(actions) - 1
    numbers = ((1 << options.ranks) - 1) << FIRST_NUMBER
    for field, wagers in (
        ("all_cards", options.wagers),
        ("all_kinds", 1 << WAGER),
        ("full_deck", (1 << options.wagers) - 1),
    ):
        params[field].view("<u2")[: options.colours] = numbers | wagers
    for action, (_, verb, card) in enumerate(actions):
        params["verb"][action], params["card"][action] = verb, card
        colour, slot = divmod(card, LANE)
        if verb == PLAY:
            params["play_action"][card] = action
            unit, closes = (1, 0) if slot == WAGER else (1 << slot, (2 << slot) - 1)
            params["unit"].view(np.uint64)[card] = unit << (LANE * colour % 64)
            params["closes"].view(np.uint64)[card] = closes << (LANE * colour % 64)
        elif verb != DISCARD:
            params["pile_action"][colour] = action
    lanes = np.arange(len(params["points"]))
    params["points"] = sum((lanes >> rank & 1) * (rank + 2) for rank in range(LANE - FIRST_NUMBER))
    return params
