"""Hunch: two players hold three secret cards each, and lay them in turn. The higher card takes the trick.

A start for your own game. Change it a little at a time, and run `playmill games --check` on it as you go.
"""

import numpy as np

from playmill.kit import (
    FEATURES,
    NOBODY,
    Discrete,
    Game,
    Observation,
    Record,
    Rules,
    pay,
    random_below,
    rule,
    shuffle,
    state_of,
)

CARDS, HAND = 9, 3
UNDEALT, LAID = 2, 3  # where a card can be, besides the hands of seats 0 and 1

# All that changes during a game: numbers, and arrays of a fixed size. It starts as zeros.
STATE = state_of(place=(np.int8, CARDS), seat=int, moves=int, led=int)


@rule
def reset(state: Record, params: Record) -> None:
    for card in range(CARDS):
        state.place[card] = min(card // HAND, UNDEALT)
    shuffle(state, state.place)


@rule
def player(state: Record, params: Record) -> int:
    return NOBODY if state.moves == 2 * HAND else state.seat


@rule
def legal(state: Record, params: Record, mask: np.ndarray) -> None:
    for card in range(CARDS):
        mask[card] = state.place[card] == state.seat


@rule
def step(state: Record, params: Record, card: int, rewards: np.ndarray) -> None:
    state.place[card] = LAID
    state.moves += 1
    if state.moves % 2 == 1:
        state.led, state.seat = card, 1 - state.seat
    else:
        if state.led > card:
            state.seat = 1 - state.seat
        # The winner gains a point, the other loses one, and the winner leads next.
        pay(rewards, state.seat, 1)


@rule
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    """What the network sees: only what `seat` may know, as numbers near 0 and 1."""
    for card in range(CARDS):
        out[card] = state.place[card] == seat
        out[CARDS + card] = state.place[card] == LAID
        out[2 * CARDS + card] = state.moves % 2 == 1 and state.led == card


@rule
def unseen(state: Record, seat: int, card: int) -> bool:
    return state.place[card] != seat and state.place[card] != LAID


@rule
def redeal(state: Record, params: Record, seat: int) -> None:
    """Mixes up what `seat` cannot see. The checker uses it to prove that `observe` gives nothing away."""
    for card in range(CARDS):
        other = random_below(state, CARDS)
        if unseen(state, seat, card) and unseen(state, seat, other):
            state.place[card], state.place[other] = state.place[other], state.place[card]


def view(state: Record, params: Record, seat: int) -> dict[str, object]:
    """What a person sees in `playmill play`. This one is ordinary Python."""
    hand = [card + 1 for card in range(CARDS) if state.place[card] == seat]
    return {"hand": hand, "to beat": int(state.led) + 1 if state.moves % 2 else None}


GAME = Game(
    name="hunch",
    players=2,
    state_dtype=STATE,
    rules=Rules(reset=reset, player=player, legal=legal, step=step, redeal=redeal),
    actions=Discrete(tuple(f"lay {card + 1}" for card in range(CARDS))),
    observations={FEATURES: Observation(observe, (3 * CARDS,))},
    return_range=(-HAND, HAND),
    view=view,
)
