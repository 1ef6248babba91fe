"""Plays many games at once, so that each agent chooses for all of its turns in one call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playmill.agents.agent import Player
from playmill.engine.contract import NOBODY
from playmill.engine.game import Game

_GAMES_AT_ONCE, _ENVIRONMENTS_AT_ONCE = 4096, 32


class Outcomes(NamedTuple):
    returns: np.ndarray
    """[games]: the first player's."""
    capped: np.ndarray


def play(game: Game, players: Sequence[Player], games: int, seed: int) -> Outcomes:
    """Each deal is played once for each seat that the first player can take, in consecutive games."""
    at_once = _GAMES_AT_ONCE if game.compiled else _ENVIRONMENTS_AT_ONCE
    parts = [
        _play_together(game, players, np.arange(start, min(games, start + at_once)), seed)
        for start in range(0, games, at_once)
    ]
    return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


def _play_together(game: Game, players: Sequence[Player], indices: np.ndarray, seed: int) -> Outcomes:
    deals, first_seats = np.divmod(indices, game.players)
    states, opening_rewards = game.loops.start(seed, deals)
    # Players with more than a stream to remember play alone.
    returns, memories = opening_rewards.astype(np.float64), players[0].memories(seed, indices)
    while True:
        movers, capped = game.loops.status(states)
        if (movers == NOBODY).all():
            return Outcomes(returns[np.arange(len(indices)), first_seats], capped)
        for place, player in enumerate(players):
            rows = np.flatnonzero(movers == (first_seats + place) % game.players)
            if len(rows):
                move_rows(game, player, rows, states, returns, memories)


def move_rows(
    game: Game,
    player: Player,
    rows: np.ndarray,
    states: np.ndarray,
    returns: np.ndarray,
    memories: np.ndarray,
) -> None:
    """One move by `player` in each of these rows, in place."""
    own_states, own_memories = states.take(rows), memories.take(rows)
    actions = player.choose(own_states, returns[rows], own_memories)
    returns[rows] += game.loops.step(own_states, actions)
    states.put(rows, own_states)
    memories.put(rows, own_memories)
