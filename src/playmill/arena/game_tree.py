"""A small game's whole tree, boiled down to its sequence form (von Stengel, 1996).

An information state is what the mover knows now, with all that they knew and did at their earlier moves.
A sequence is such a state with one action: 1 + state × actions + action. Sequence 0 is "no move yet".
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from playmill.engine.contract import CHANCE, NOBODY
from playmill.engine.game import Game
from playmill.engine.streams import Purpose, derive, fold
from playmill.errors import InputError

Array = np.ndarray
MAX_HISTORIES, MAX_MOVES, MAX_BYTES = 2**22, 10_000, 2**29


class SequenceForm(NamedTuple):
    states: Array
    """One state from each information state. Each comes after those that lead to it."""
    returns: Array
    """Each seat's rewards so far in those."""
    seats: Array
    masks: Array
    parents: Array
    """The mover's sequence before each."""
    endings: Array
    """[endings, seats]: the sequences that lead to each."""
    payoffs: Array
    """[endings, seats]: the returns, times the probability of the chance moves on the way."""


class _Level(NamedTuple):
    """The histories of one length. Until all are known, an information state goes by a hash."""

    states: Array
    luck: Array
    returns: Array
    last_known: Array
    """[histories, seats]: each seat's last information state, or 0."""
    last_action: Array

    def take(self, rows: Array) -> "_Level":
        return _Level(*(column.take(rows, 0) for column in self))


def sequence_form(game: Game) -> SequenceForm:
    if isinstance(form := _form_or_refusal(game), str):
        raise InputError(f"exact exploitability is out of reach for {game}: {form}")
    return form


def is_small(game: Game) -> bool:
    return not isinstance(_form_or_refusal(game), str)


def forget_trees() -> None:
    """Free the trees of the last few games, which are kept for reuse."""
    _form_or_refusal.cache_clear()


@lru_cache(maxsize=8)
def _form_or_refusal(game: Game) -> SequenceForm | str:
    if game.players != 2 or not game.action_names:
        return "it needs two players and discrete actions"
    loops, untouched = game.loops, derive(0, np.arange(1), Purpose.GAME)
    states, rewards = loops.start(0, np.arange(1), sampled=False)
    level = _Level(states, np.ones(1), rewards.astype(float), np.zeros((1, 2), "u8"), np.zeros((1, 2), "i4"))
    room = min(MAX_HISTORIES, MAX_BYTES // (states.itemsize + len(game.action_names)))
    decisions: list[tuple[_Level, Array]] = []
    endings: list[_Level] = []
    for _ in range(MAX_MOVES):
        if (level.states["stream"] != untouched).any():
            return "its luck is not a list of chance outcomes, so its tree cannot be walked"
        movers = loops.status(level.states)[0]
        endings.append(level.take(np.flatnonzero(movers == NOBODY))._replace(states=np.empty(0)))
        dealing, deciding = (
            level.take(np.flatnonzero(movers == CHANCE)),
            level.take(np.flatnonzero(movers >= 0)),
        )
        odds, masks = loops.odds(dealing.states), loops.masks(deciding.states)
        children = int(np.count_nonzero(odds) + np.count_nonzero(masks))
        if children == 0:
            return _numbered(game, decisions, endings)
        if (room := room - children) < 0:
            return f"it has more than {MAX_HISTORIES:,} histories, or they need over {MAX_BYTES >> 20} MiB"
        seats = movers[movers >= 0]
        own = np.arange(len(seats)), seats
        before = fold(deciding.last_known[own], deciding.last_action[own])
        known = fold(before, loops.keys(deciding.states, seats, masks))
        decisions.append((deciding.take(first := np.unique(known, return_index=True)[1]), known[first]))
        deciding.last_known[own] = known
        level = _joined([_after_chance(game, dealing, odds), _after_moves(game, deciding, seats, masks)])
    return f"it can last more than {MAX_MOVES:,} moves"


def _after_chance(game: Game, level: _Level, odds: Array) -> _Level:
    rows, outcomes = np.nonzero(odds)
    level = level.take(rows)
    level.luck[:] *= odds[rows, outcomes]
    return _stepped(game, level, outcomes)


def _after_moves(game: Game, level: _Level, seats: Array, masks: Array) -> _Level:
    rows, actions = np.nonzero(masks)
    level = level.take(rows)
    level.last_action[np.arange(len(rows)), seats[rows]] = actions
    return _stepped(game, level, actions)


def _stepped(game: Game, level: _Level, actions: Array) -> _Level:
    level.returns[:] += game.loops.step(level.states, np.array(actions, np.int64), sampled=False)
    return level


def _joined(levels: list[_Level]) -> _Level:
    # Without the type, NumPy would drop a record's padding.
    return _Level(*(np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(*levels, strict=True)))


def _numbered(game: Game, decisions: list[tuple[_Level, Array]], endings: list[_Level]) -> SequenceForm:
    hashes, first = np.unique(np.concatenate([known for _, known in decisions]), return_index=True)
    numbers, in_order = first.argsort().argsort(), np.sort(first)

    def sequences(level: _Level) -> Array:
        states = numbers[np.searchsorted(hashes, level.last_known)]
        return np.where(level.last_known == 0, 0, 1 + states * len(game.action_names) + level.last_action)

    deciding, ended = _joined([level for level, _ in decisions]).take(in_order), _joined(endings)
    seats = game.loops.status(deciding.states)[0]
    return SequenceForm(
        states=deciding.states,
        returns=deciding.returns,
        seats=seats,
        masks=game.loops.masks(deciding.states),
        parents=sequences(deciding)[np.arange(len(seats)), seats],
        endings=sequences(ended),
        payoffs=ended.returns * ended.luck[:, None],
    )
