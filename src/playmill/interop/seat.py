"""Many games as one player meets them: an opponent's moves are part of each step."""

from typing import Any

import numpy as np

from playmill.agents.agent import Agent, bot_names
from playmill.agents.loading import load
from playmill.arena.matches import move_rows
from playmill.engine.actions import checked_actions
from playmill.engine.contract import NOBODY
from playmill.engine.game import Game
from playmill.engine.streams import Purpose, derive
from playmill.errors import InputError, PlaymillError, whole_number
from playmill.files import Source

Array = np.ndarray
_MOST_DEALS = 1000


class Seat:
    """In each game the seats take turns from one episode to the next."""

    def __init__(self, game: Game, count: int, opponent: Agent | Source | None, observation: str) -> None:
        if game.players == 1 and opponent is not None:
            raise InputError(f"{game.name} has one player, so there is nobody to play against")
        self.game, self._observation = game, observation
        self._count = whole_number("num_envs", count, 1, 2**24)
        self._opponent = None
        if game.players > 1:
            named = bot_names(game)[-1] if opponent is None else opponent
            self._opponent = named.playing(game) if isinstance(named, Agent) else load(named, game)

    def seed(self, seed: int) -> None:
        indices = np.arange(self._count)
        self.states = np.zeros(self._count, self.game.state_dtype)
        self.states["stream"] = derive(seed, indices, Purpose.GAME)
        self.seats = (indices + seed - 1) % self.game.players
        self._owed = np.zeros((self._count, self.game.players))
        self._memories = self._opponent.memories(seed, indices) if self._opponent else indices
        self.restart(indices)

    def restart(self, rows: Array) -> None:
        for _ in range(_MOST_DEALS):
            states = self.states.take(rows)
            self._owed[rows] = self.game.loops.reset(states)
            self.states.put(rows, states)
            self.seats[rows] = (self.seats[rows] + 1) % self.game.players
            self._answer()
            # The opponent may have ended a game before the player's first move.
            if not len(rows := rows[self.game.loops.status(self.states.take(rows))[0] == NOBODY]):
                return
        raise PlaymillError(f"games of {self.game} end before the player has moved")

    def step(self, actions: Any, ended: Array) -> tuple[Array, Array, Array, Array]:
        """Games that had `ended` restart instead. Gives the rewards, both kinds of ending, and the forfeits.

        Libraries that know no masks try any action. An illegal one ends its game, at the lowest return.
        """
        loops, masks = self.game.loops, self.masks()
        actions = checked_actions(self.game, actions, np.ones_like(masks))
        forfeits = ~ended & (~masks[np.arange(self._count), actions] if masks.size else False)
        if (resting := ended | forfeits).any():
            states = self.states.take(rows := np.flatnonzero(~resting))
            self._owed[rows] += loops.step(states, actions[rows]) if len(rows) else 0
            self.states.put(rows, states)
        else:
            self._owed += loops.step(self.states, actions)
        self._answer()
        rewards = np.where(
            forfeits, self.game.return_range[0], self._owed[np.arange(self._count), self.seats]
        )
        self._owed[:], rewards[ended] = 0, 0
        if ended.any():
            self.restart(np.flatnonzero(ended))
        terminated, truncated = loops.endings(self.states)
        return rewards, terminated | forfeits, truncated, forfeits

    def masks(self) -> Array:
        loops = self.game.loops
        if (over := loops.status(self.states)[0] == NOBODY).any():
            # Rules need not cope with a game that is over.
            masks = np.ones((self._count, len(self.game.action_names)), bool)
            masks[~over] = loops.masks(self.states.take(np.flatnonzero(~over)))
            return masks
        return loops.masks(self.states)

    def observations(self) -> Array:
        return self.game.loops.observe(self.states, self.seats, self._observation)

    def _answer(self) -> None:
        while self._opponent:
            movers = self.game.loops.status(self.states)[0]
            if not len(rows := np.flatnonzero((movers != NOBODY) & (movers != self.seats))):
                return
            move_rows(self.game, self._opponent, rows, self.states, self._owed, self._memories)
