"""Plays a game's rules as plain Python, where a fault that compiled code met has a line."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from playmill.engine.contract import NOBODY, Record
from playmill.engine.faults import Line, raised_at
from playmill.engine.game import Game
from playmill.engine.kernels import with_chance_sampled
from playmill.engine.state import State
from playmill.engine.streams import Purpose, choice_streams, derive


def failing_line(
    game: Game, seed: int, actions: Sequence[Any], kind: type[Exception]
) -> tuple[Line, str] | None:
    """Where the game of this seed and these actions raises an error of this kind, and the error's words."""
    try:
        with np.errstate(all="ignore"):
            _play(game, seed, actions)
    except Exception as error:
        if isinstance(error, kind) and (line := raised_at(error)):
            return line, str(error)
    return None


def revealing_line(name: str, seat: int, state: State, other: State) -> Line:
    """The first line of an observation that writes something else in the one state than in the other."""
    game = state.game
    observation = game.observations[name]
    with suppress(Exception), np.errstate(all="ignore"):
        writes = []
        for each in state, other:
            _Watched.writes = []
            out = np.zeros(observation.shape, observation.dtype).view(_Watched)
            observation.write(_record(each.block), _params(game), seat, out)
            writes.append(_Watched.writes)
        return next(line for (line, own), (_, theirs) in zip(*writes, strict=False) if own != theirs)
    return Line.of(observation.write)


class _Watched(np.ndarray):
    writes: list[tuple[Line, bytes]]

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        lines = (Line(frame.filename, frame.lineno) for frame in inspect.stack(0))
        _Watched.writes.append((next(line for line in lines if line.is_the_users), self.tobytes()))


def _play(game: Game, seed: int, actions: Sequence[Any]) -> None:
    rules, params, rewards = game.rules, _params(game), np.zeros(game.players, np.float32)
    (restart, move), state = with_chance_sampled(rules), _record(np.zeros(1, game.state_dtype))
    state.stream = derive(seed, np.arange(1), Purpose.GAME)[0]
    restart(state, params, rewards)
    for number, action in enumerate([*actions, None]):
        mover, _, _ = rules.player(state, params), rules.truncated(state, params), rules.capped(state, params)
        for seat in range(game.players):
            for each in game.observations.values():
                each.write(state, params, seat, np.zeros(each.shape, each.dtype))
            if rules.redeal and mover != NOBODY:
                rules.redeal(_record(np.array([state])), params, seat)
        if mover != NOBODY:
            rules.legal(state, params, np.zeros(len(game.action_names), bool))
            if rules.key:
                rules.key(state, params)
            for bot in game.bots.values():
                bot(state, params, _record(choice_streams(number, np.arange(1))))
        if action is not None:
            move(state, params, action, rewards)


def _params(game: Game) -> Any:
    return _record(np.array([game.params])) if isinstance(game.params, np.void) else game.params


def _record(block: np.ndarray) -> Record:
    """A copy with wide whole numbers, since Numba widens them before any arithmetic and NumPy does not."""
    return block.astype(_widened(block.dtype)).view(np.recarray)[0]


def _widened(dtype: np.dtype) -> np.dtype:
    if dtype.names:
        return np.dtype([(name, _widened(dtype[name].base), dtype[name].shape) for name in dtype.names])
    return np.dtype(np.int64) if dtype.kind in "iu" and dtype.itemsize < 8 else dtype
