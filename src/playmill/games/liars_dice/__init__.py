"""Liar's dice: bid on what both players rolled, or call the last bid a lie."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from pydantic import Field

from playmill.engine.contract import CHANCE, FEATURES, NOBODY, Chance, Discrete, Observation, Record, Rules
from playmill.engine.game import Game
from playmill.engine.streams import fold, random_below
from playmill.games.small_deck import pay
from playmill.settings import Settings

MAX_SIDES = 6
_FACE_BITS = 4

STATE = np.dtype(
    [
        ("stream", np.uint64),
        ("bids", np.int64, 2),  # a bit for each bid that the seat made
        ("faces", np.int64, 2),  # for each face, how many of the seat's dice show it
        ("next_bid", np.int8),  # the lowest that is still legal
        ("rolled", np.int8),
        ("seat", np.int8),
        ("over", np.bool_),
    ],
    align=True,
)
PARAMS = np.dtype([("dice", np.int64), ("sides", np.int64), ("liar", np.int64)], align=True)


class Options(Settings):
    dice: int = Field(1, ge=1, le=5)
    """Dice for each player."""
    sides: int = Field(6, ge=2, le=MAX_SIDES)
    """Sides of a die. The highest is wild."""


@register_jitable
def reset(state: Record, params: Record) -> None:
    pass


@register_jitable
def player(state: Record, params: Record) -> Any:
    if state.rolled < 2 * params.dice:
        return CHANCE
    return NOBODY if state.over else np.int64(state.seat)


@register_jitable
def odds(state: Record, params: Record, face: int) -> float:
    return (face < params.sides) / params.sides


@register_jitable
def legal(state: Record, params: Record, mask: np.ndarray) -> None:
    for bid in range(params.liar):
        mask[bid] = bid >= state.next_bid
    mask[params.liar] = state.next_bid > 0


@register_jitable
def showing(faces: int, face: int) -> int:
    return (faces >> (_FACE_BITS * face)) & ((1 << _FACE_BITS) - 1)


@register_jitable
def matching(faces: int, face: int, params: Record) -> int:
    """The dice that count for a bid on `face`."""
    wild = params.sides - 1
    return showing(faces, face) + showing(faces, wild) * (face != wild)


@register_jitable
def step(state: Record, params: Record, action: int, rewards: np.ndarray) -> None:
    seat = np.int64(state.seat)
    if player(state, params) == CHANCE:
        state.faces[int(state.rolled >= params.dice)] += 1 << (_FACE_BITS * action)
        state.rolled += 1
    elif action == params.liar:
        below, face = divmod(state.next_bid - 1, params.sides)
        bid_holds = matching(state.faces[0] + state.faces[1], face, params) > below
        state.over = True
        pay(rewards, seat ^ bid_holds, 1)
    else:
        state.bids[seat] |= 1 << action
        state.next_bid, state.seat = action + 1, 1 - seat


@register_jitable
def key(state: Record, params: Record) -> Any:
    return fold(state.faces[state.seat], state.bids[0] | state.bids[1])


def _feature_count(options: Options, bids: int) -> int:
    return 4 * bids + options.sides * options.dice + 2


@register_jitable
def observe(state: Record, params: Record, seat: int, out: np.ndarray) -> None:
    """Planes of bids (mine, theirs, the last, those that my dice prove), then my dice, then two facts."""
    bids, faces, last, at = params.liar, state.faces[seat], state.next_bid - 1, 4 * params.liar
    for face in range(params.sides):
        for below in range(2 * params.dice):
            bid = below * params.sides + face
            out[bid], out[bids + bid] = (state.bids[seat] >> bid) & 1, (state.bids[1 - seat] >> bid) & 1
            out[2 * bids + bid], out[3 * bids + bid] = bid == last, matching(faces, face, params) > below
        for below in range(params.dice):
            out[at] = showing(faces, face) > below
            at += 1
    out[at] = seat
    # How many of the other's dice the last bid needs.
    out[at + 1] = last // params.sides + 1 - matching(faces, last % params.sides, params) if last >= 0 else 0


@register_jitable
def redeal(state: Record, params: Record, seat: int) -> None:
    other = 1 - seat
    state.faces[other] = 0
    for _ in range(min(state.rolled - other * params.dice, params.dice)):
        state.faces[other] += 1 << (_FACE_BITS * random_below(state, params.sides))


def _bid_name(bid: int, sides: int) -> str:
    return f"{bid // sides + 1}-{bid % sides + 1}"


def view(state: Record, params: Record, seat: int) -> dict[str, Any]:
    made, faces, sides = int(state.bids[0] | state.bids[1]), int(state.faces[seat]), int(params["sides"])
    return {
        "dice": [face + 1 for face in range(sides) for _ in range(showing(faces, face))],
        "bids": [_bid_name(bid, sides) for bid in range(state.next_bid) if made >> bid & 1],
    }


RULES = Rules(
    reset=reset, player=player, legal=legal, step=step, chance=Chance(MAX_SIDES, odds), redeal=redeal, key=key
)


def define(options: Options) -> Game:
    bids = 2 * options.dice * options.sides
    return Game(
        name="liars-dice",
        options=options,
        players=2,
        state_dtype=STATE,
        params=np.array([(options.dice, options.sides, bids)], PARAMS)[0],
        rules=RULES,
        actions=Discrete((*(_bid_name(bid, options.sides) for bid in range(bids)), "liar")),
        observations={FEATURES: Observation(observe, (_feature_count(options, bids),))},
        return_range=(-1, 1),
        view=view,
    )
