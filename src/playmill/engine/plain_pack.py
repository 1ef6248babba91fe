"""A `Fused` form of any game of one player: its rules run lane by lane, and its networks side by side."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import FEATURES, NOBODY, Continuous, Fused, Record
from playmill.engine.elementary import clamp
from playmill.engine.game import Game
from playmill.engine.kernels import with_chance_sampled
from playmill.errors import InputError

Array = np.ndarray
_TALLY = np.dtype([("total", np.float64), ("steps", np.int64), ("running", np.bool_)], align=True)


@lru_cache(maxsize=64)
def fused_of(game: Game) -> Fused:
    if game.fused:
        return game.fused
    features = game.observations[FEATURES]
    if game.players != 1 or len(features.shape) != 1:
        raise InputError(f"{game.name}: evolution needs one player, who sees a vector of features")
    restart, move = with_chance_sampled(game.rules)
    player, truncated, write, choose = game.rules.player, game.rules.truncated, features.write, _chooser(game)
    outputs = game.action_size

    def pack_dtype(lanes: int) -> np.dtype:
        own = [("states", game.state_dtype, (lanes,)), ("tallies", _TALLY, (lanes,))]
        room = [("features", features.dtype, features.shape), ("rewards", np.float32, (1,))]
        return np.dtype(
            [*own, *room, ("action", np.float32, (outputs,)), ("mask", np.uint8, (outputs,))], align=True
        )

    @register_jitable
    def tally(pack: Record, params: Record, lane: int) -> None:
        state, own = pack.states[lane], pack.tallies[lane]
        own.total += pack.rewards[0]
        own.running, pack.rewards[0] = player(state, params) != NOBODY and not truncated(state, params), 0

    @register_jitable
    def start(pack: Record, params: Record, lane: int, trial: Record) -> None:
        pack.states[lane].stream, pack.tallies[lane].total, pack.tallies[lane].steps = trial.stream, 0, 0
        restart(pack.states[lane], params, pack.rewards)
        tally(pack, params, lane)

    @register_jitable
    def sense(pack: Record, params: Record, inputs: Array) -> None:
        for lane in range(len(pack.states)):
            if pack.tallies[lane].running:
                write(pack.states[lane], params, 0, pack.features)
                for row in range(len(pack.features)):
                    inputs[row * len(pack.states) + lane] = pack.features[row]

    @register_jitable
    def act(pack: Record, params: Record, actions: Array) -> None:
        for lane in range(len(pack.states)):
            if pack.tallies[lane].running:
                move(
                    pack.states[lane], params, choose(pack, params, lane, actions, pack.action), pack.rewards
                )
                pack.tallies[lane].steps += 1
                tally(pack, params, lane)

    return Fused(
        pack=pack_dtype,
        start=start,
        sense=sense,
        act=act,
        running=_running,
        report=_report,
        metrics=("return", "steps"),
        outputs=tuple(range(outputs)),
    )


def output_scales(game: Game) -> tuple[Array, Array]:
    """A continuous action is the first, plus the second times a network's output from −1 to 1."""
    if game.fused or not isinstance(game.actions, Continuous):
        return np.zeros(game.action_size, np.float32), np.ones(game.action_size, np.float32)
    return game.actions.middle_and_reach


def _chooser(game: Game) -> Callable[..., Any]:
    middle, reach = map(tuple, output_scales(game))
    legal, space = game.rules.legal, game.actions
    low, high = (tuple(map(np.float32, getattr(space, side, ()))) for side in ("low", "high"))

    @register_jitable
    def within_bounds(pack: Record, params: Record, lane: int, actions: Array, action: Array) -> Array:
        for row in range(len(action)):
            action[row] = clamp(
                middle[row] + reach[row] * actions[row * len(pack.states) + lane], low[row], high[row]
            )
        return action

    @register_jitable
    def highest_legal(pack: Record, params: Record, lane: int, actions: Array, _: Array) -> int:
        for row in range(len(pack.mask)):
            pack.mask[row] = False
        legal(pack.states[lane], params, pack.mask)
        best, highest = 0, np.float32(-np.inf)
        for row in range(len(pack.mask)):
            score = actions[row * len(pack.states) + lane]
            if pack.mask[row] and not score <= highest:
                best, highest = row, score
        return best

    return within_bounds if isinstance(game.actions, Continuous) else highest_legal


@register_jitable
def _running(pack: Record, params: Record, lane: int) -> bool:
    return pack.tallies[lane].running


@register_jitable
def _report(pack: Record, params: Record, lane: int, out: Array) -> None:
    out[0], out[1] = pack.tallies[lane].total, pack.tallies[lane].steps
