"""A deck of a few cards, as the poker games use. A card is held as one bit, and 0 means not yet dealt."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.primitives import count_bits, nth_bit
from playmill.engine.streams import random_below


@register_jitable
def undealt(state: Record, size: int) -> int:
    left: Any = (1 << size) - 1
    for card in state.cards:
        left &= ~np.int64(card)
    return left


@register_jitable
def deal_odds(state: Record, size: int, card: int) -> float:
    left = undealt(state, size)
    return ((left >> card) & 1) / count_bits(left)


@register_jitable
def deal_again(state: Record, size: int, seat: int) -> None:
    if state.cards[seat]:
        state.cards[seat] = 0
        left = undealt(state, size)
        state.cards[seat] = 1 << nth_bit(left, random_below(state, count_bits(left)))


@register_jitable
def pay(rewards: np.ndarray, winner: int, amount: Any) -> None:
    rewards[winner] += np.float32(amount)
    rewards[1 - winner] -= np.float32(amount)


def card_name(card: int, names: tuple[str, ...]) -> str | None:
    return names[int(card).bit_length() - 1] if card else None
