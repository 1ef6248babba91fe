"""What one player knows, in card names."""

from typing import Any

from playmill.engine.contract import Record
from playmill.games.lost_cities.layout import (
    COLOURS,
    DRAW_PHASE,
    FIRST_NUMBER,
    LANE,
    WAGER,
    WAGER_COUNT,
    card_name,
    lane,
)
from playmill.games.lost_cities.rules import expedition_score, round_score


def _names(cards: Any, colour: int) -> list[str]:
    bits = int(lane(cards, colour))
    slots = [WAGER] * (bits & WAGER_COUNT) + [slot for slot in range(FIRST_NUMBER, LANE) if bits >> slot & 1]
    return [card_name(colour, slot) for slot in slots]


def _pile(stack: int, colour: int) -> list[str]:
    # Each hexadecimal digit is one card's slot.
    return [card_name(colour, int(digit, 16)) for digit in f"{stack:x}"] if stack else []


def view(state: Record, params: Record, seat: int) -> dict[str, Any]:
    colours = range(params.colours)
    return {
        "hand": [card for colour in colours for card in _names(state.hand[seat], colour)],
        "expeditions": [{COLOURS[colour]: _names(laid, colour) for colour in colours} for laid in state.laid],
        "expedition_scores": [
            {COLOURS[colour]: int(expedition_score(lane(laid, colour), params)) for colour in colours}
            for laid in state.laid
        ],
        "piles": {COLOURS[colour]: _pile(int(state.piles[colour]), colour) for colour in colours},
        "known": [card for colour in colours for card in _names(state.shown[1 - seat], colour)],
        "deck": int(state.deck_size),
        "scores": [int(state.banked[each] + round_score(state, params, each)) for each in range(2)],
        "phase": "draw" if state.phase == DRAW_PHASE else "card",
        "round": int(state.rounds_done) + 1,
        "turns": int(state.turns),
    }
