"""One game's compiled loops, as calls on arrays of states. Unchecked: callers pass only legal input."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from playmill.engine import kernels
from playmill.engine.contract import FEATURES, Continuous
from playmill.engine.streams import Purpose, derive
from playmill.errors import InputError, unknown

if TYPE_CHECKING:
    from playmill.engine.game import Game

Array = np.ndarray


class Loops:
    def __init__(self, game: Game) -> None:
        rules, features = game.rules, game.observations[FEATURES]
        self._game = game
        # By whether the chance moves that follow are sampled, or left to the caller.
        by_sampling = {True: rules, False: replace(rules, chance=None)}
        self._reset = {sampled: kernels.reset_kernel(each) for sampled, each in by_sampling.items()}
        self._step = {sampled: kernels.step_kernel(each) for sampled, each in by_sampling.items()}
        self._odds = kernels.odds_kernel(rules.chance) if rules.chance else None
        self._keys = kernels.key_kernel(rules, features)
        self._status = kernels.status_kernel(rules)
        self._endings = kernels.endings_kernel(rules)
        self._legal = kernels.legal_kernel(rules)
        self._redeal = kernels.redeal_kernel(rules.redeal) if rules.redeal else None
        self._choose = {name: kernels.bot_kernel(bot) for name, bot in game.bots.items()}
        self._playout = {name: kernels.playout_kernel(rules, bot) for name, bot in game.bots.items()}
        self.observe_into = {name: kernels.observe_kernel(each) for name, each in game.observations.items()}
        self.advance = kernels.advance_kernel(rules, features, game.players, len(game.action_names))

    def start(self, seed: int, indices: Array, sampled: bool = True) -> tuple[Array, Array]:
        """The new game of each index, and the rewards of any chance moves that opened it."""
        states = np.zeros(len(indices), self._game.state_dtype)
        states["stream"] = derive(seed, indices, Purpose.GAME)
        return states, self.reset(states, sampled)

    def reset(self, states: Array, sampled: bool = True) -> Array:
        rewards = self._no_rewards(states)
        self._reset[sampled](states, self._game.params, rewards)
        return rewards

    def step(self, states: Array, actions: Array, sampled: bool = True) -> Array:
        rewards = self._no_rewards(states)
        self._step[sampled](states, self._game.params, actions, rewards)
        return rewards

    def status(self, states: Array) -> tuple[Array, Array]:
        """Who moves (`NOBODY` after any kind of end), and whether a cap or a time limit was met."""
        players, cut_short = np.empty(len(states), np.int64), np.empty(len(states), bool)
        self._status(states, self._game.params, players, cut_short)
        return players, cut_short

    def endings(self, states: Array) -> tuple[Array, Array]:
        """Whether each has terminated, and whether it has been truncated."""
        terminated, truncated = np.empty((2, len(states)), bool)
        self._endings(states, self._game.params, terminated, truncated)
        return terminated, truncated

    def masks(self, states: Array) -> Array:
        masks = np.zeros((len(states), len(self._game.action_names)), bool)
        self._legal(states, self._game.params, masks)
        return masks

    def odds(self, states: Array) -> Array:
        """[states, outcomes], for states in which chance moves."""
        chance = self._game.rules.chance
        odds = np.zeros((len(states), chance.outcomes if chance else 0))
        if self._odds:
            self._odds(states, self._game.params, odds)
        return odds

    def keys(self, states: Array, seats: Array, masks: Array) -> Array:
        """A hash of what each mover knows."""
        keys, scratch = np.empty(len(states), np.uint64), self.blank_observations(1, FEATURES)[0]
        self._keys(states, self._game.params, seats, masks, scratch, keys)
        return keys

    def observe(self, states: Array, seats: Array, name: str = FEATURES) -> Array:
        out = self.blank_observations(len(states), name)
        self.observe_into[name](states, self._game.params, seats, np.ones(len(states), bool), out)
        return out

    def blank_observations(self, count: int, name: str) -> Array:
        if name not in self._game.observations:
            raise unknown("observation", name, self._game.observations)
        observation = self._game.observations[name]
        return np.zeros((count, *observation.shape), observation.dtype)

    def blank_actions(self, count: int) -> Array:
        actions = self._game.actions
        if isinstance(actions, Continuous):
            return np.zeros((count, len(actions.low)), np.float32)
        return np.zeros(count, np.int64)

    def redeal(self, states: Array, seats: Array, seed: int) -> None:
        if self._redeal is None:
            raise InputError(f"{self._game.name} has no rule for dealing anew what is hidden")
        states["stream"] = derive(seed, np.arange(len(states)), Purpose.REDEAL)
        self._redeal(states, self._game.params, seats)

    def choose(self, bot: str, states: Array, streams: Array) -> Array:
        actions = self.blank_actions(len(states))
        self._choose[bot](states, self._game.params, streams, actions)
        return actions

    def playout(self, bot: str, states: Array, streams: Array) -> tuple[Array, int]:
        """Finish the games with `bot` in every seat. Gives their rewards and the number of actions."""
        returns = self._no_rewards(states)
        return returns, self._playout[bot](states, self._game.params, streams, returns)

    def _no_rewards(self, states: Array) -> Array:
        return np.zeros((len(states), self._game.players), np.float32)
