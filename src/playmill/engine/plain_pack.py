"""A `Fused` form of any game of one player: its rules run lane by lane, and its networks side by side."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import FEATURES, NOBODY, Continuous, Fused, Record
from playmill.engine.elementary import clamp
from playmill.engine.game import Game
from playmill.engine.kernels import with_chance_sampled
from playmill.engine.lanes import LANES
from playmill.errors import InputError

Array = np.ndarray
_TALLY = np.dtype([("total", np.float64), ("steps", np.int64), ("running", np.bool_)], align=True)


class Pack(NamedTuple):
    states: Array
    tallies: Array
    features: Array
    mask: Array
    bounds: Array
    """Of continuous actions: the lowest, the highest, and room for one."""
    rewards: Array


@lru_cache(maxsize=64)
def fused_of(game: Game) -> Fused:
    if game.fused:
        return game.fused
    features, space = game.observations[FEATURES], game.actions
    if game.players != 1 or len(features.shape) != 1:
        raise InputError(f"{game.name}: evolution needs one player, who sees a vector of features")
    restart, move = with_chance_sampled(game.rules)
    player, truncated, write, choose = game.rules.player, game.rules.truncated, features.write, _chooser(game)
    bounds = (space.low, space.high, space.low) if isinstance(space, Continuous) else ((),) * 3
    lanes = 1 if features.dtype == np.float64 else LANES

    def new_pack() -> Pack:
        return Pack(
            np.zeros(lanes, game.state_dtype),
            np.zeros(lanes, _TALLY),
            np.zeros(features.shape, features.dtype),
            np.zeros(len(game.action_names), bool),
            np.array(bounds, np.float32),
            np.zeros(1, np.float32),
        )

    @register_jitable
    def tally(pack: Pack, params: Record, lane: int) -> None:
        state, own = pack.states[lane], pack.tallies[lane]
        own.total += pack.rewards[0]
        own.running, pack.rewards[0] = player(state, params) != NOBODY and not truncated(state, params), 0

    @register_jitable
    def start(pack: Pack, params: Record, lane: int, trial: Record) -> None:
        pack.states[lane].stream, pack.tallies[lane].total, pack.tallies[lane].steps = trial.stream, 0, 0
        restart(pack.states[lane], params, pack.rewards)
        tally(pack, params, lane)

    @register_jitable
    def sense(pack: Pack, params: Record, inputs: Array) -> None:
        for lane in range(lanes):
            if pack.tallies[lane].running:
                write(pack.states[lane], params, 0, pack.features)
                for row in range(len(pack.features)):
                    inputs[row * lanes + lane] = pack.features[row]

    @register_jitable
    def act(pack: Pack, params: Record, actions: Array) -> None:
        for lane in range(lanes):
            if pack.tallies[lane].running:
                move(pack.states[lane], params, choose(pack, params, lane, actions), pack.rewards)
                pack.tallies[lane].steps += 1
                tally(pack, params, lane)

    return Fused(
        lanes=lanes,
        new_pack=new_pack,
        start=start,
        sense=sense,
        act=act,
        running=_running,
        report=_report,
        metrics=("return", "steps"),
        outputs=tuple(range(len(bounds[0] or game.action_names))),
    )


def _chooser(game: Game) -> Callable[..., Any]:
    legal = game.rules.legal

    @register_jitable
    def within_bounds(pack: Pack, params: Record, lane: int, actions: Array) -> Array:
        low, high, action = pack.bounds[0], pack.bounds[1], pack.bounds[2]
        for row in range(len(action)):
            action[row] = clamp(actions[row * len(pack.states) + lane], low[row], high[row])
        return action

    @register_jitable
    def highest_legal(pack: Pack, params: Record, lane: int, actions: Array) -> int:
        pack.mask[:] = False
        legal(pack.states[lane], params, pack.mask)
        best, highest = 0, -np.inf
        for row in range(len(pack.mask)):
            score = actions[row * len(pack.states) + lane]
            if pack.mask[row] and not score <= highest:
                best, highest = row, score
        return best

    return within_bounds if isinstance(game.actions, Continuous) else highest_legal


@register_jitable
def _running(pack: Pack, params: Record, lane: int) -> bool:
    return pack.tallies[lane].running


@register_jitable
def _report(pack: Pack, params: Record, lane: int, out: Array) -> None:
    out[0], out[1] = pack.tallies[lane].total, pack.tallies[lane].steps
