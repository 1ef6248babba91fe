"""Forehead poker: each player sees only the other's card. They raise until one calls or folds."""

import numpy as np

from playmill.kit import CHANCE, FEATURES, NOBODY, Chance, Discrete, Game, Observation, Record, Rules  # isort: skip
from playmill.kit import pay, random_below, rule, state_of  # isort: skip

CARDS, MAX_RAISES = 13, 3
FOLD, CALL, RAISE = range(3)

STATE = state_of(cards=(int, 2), dealt=int, moves=int, raises=int, over=bool)


@rule
def reset(state: Record, params: Record) -> None:
    """The cards are dealt by chance moves, so that solvers can list them."""


@rule
def player(state: Record, params: Record) -> int:
    if state.dealt < 2:
        return CHANCE
    return NOBODY if state.over else state.moves % 2


@rule
def odds(state: Record, params: Record, card: int) -> float:
    return 0.0 if state.dealt == 1 and card == state.cards[0] else 1 / (CARDS - state.dealt)


@rule
def legal(state: Record, params: Record, mask: np.ndarray) -> None:
    mask[FOLD], mask[CALL], mask[RAISE] = state.raises > 0, True, state.raises < MAX_RAISES


@rule
def step(state: Record, params: Record, action: int, rewards: np.ndarray) -> None:
    if state.dealt < 2:
        state.cards[state.dealt] = action
        state.dealt += 1
        return
    if action == RAISE:
        state.raises += 1
    elif action == FOLD:
        state.over = True
        pay(rewards, 1 - state.moves % 2, state.raises)
    elif state.moves > 0:
        state.over = True
        pay(rewards, int(state.cards[1] > state.cards[0]), 1 + state.raises)
    state.moves += 1


@rule
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    out[:] = 0
    out[state.cards[1 - seat]] = out[CARDS + state.raises] = 1
    out[-2], out[-1] = seat, state.moves > state.raises


@rule
def redeal(state: Record, params: Record, seat: int) -> None:
    card = random_below(state, CARDS - 1)
    state.cards[seat] = card + (card >= state.cards[1 - seat])


def view(state: Record, params: Record, seat: int) -> dict[str, object]:
    return {"their card": 1 + state.cards[1 - seat], "stake": 1 + state.raises}


GAME = Game(
    name="forehead-poker",
    players=2,
    state_dtype=STATE,
    rules=Rules(
        reset=reset, player=player, legal=legal, step=step, chance=Chance(CARDS, odds), redeal=redeal
    ),
    actions=Discrete(("fold", "call", "raise")),
    observations={FEATURES: Observation(observe, (CARDS + MAX_RAISES + 3,))},
    return_range=(-1 - MAX_RAISES, 1 + MAX_RAISES),
    view=view,
)
