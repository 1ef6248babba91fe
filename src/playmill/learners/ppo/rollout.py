"""Plays the current policy for a fixed number of decisions, and works out what each was worth."""

from fnmatch import fnmatchcase

import numpy as np
import torch

from playmill.agents.network import Network
from playmill.agents.sampling import sample_actions
from playmill.engine.contract import HIDDEN
from playmill.engine.environment import Environment
from playmill.engine.streams import choice_streams
from playmill.errors import InputError
from playmill.learners.learner import Metrics
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.returns import fill_advantages

Array = np.ndarray


class Rollout:
    """Arrays are [time, games, ...], and all values are from the mover's side."""

    def __init__(
        self, environment: Environment, action_names: tuple[str, ...], settings: PPOSettings, seed: int
    ) -> None:
        self._environment, self._settings = environment, settings
        self._action_costs = _action_costs(settings.reward.action_costs, action_names)
        horizon, (games, seats) = settings.horizon, environment.rewards.shape
        self._hidden = environment.extras.get(HIDDEN, np.zeros((games, 0), np.float32))
        self._final_hidden = environment.final_extras.get(HIDDEN, self._hidden)

        def over_time(row: Array, extra: int = 0) -> Array:
            return np.zeros((horizon + extra, *row.shape), row.dtype)

        numbers = np.zeros(games, np.float32)
        self.features, self.hidden = over_time(environment.observations), over_time(self._hidden)
        self.masks, self.actions = over_time(environment.masks), over_time(np.zeros(games, np.int64))
        self.players, self.values = over_time(environment.players, 1), over_time(numbers, 1)
        self.terminated, self.truncated = (over_time(environment.terminated) for _ in range(2))
        self.log_odds, self.advantages, self._bootstrap = (over_time(numbers) for _ in range(3))
        self.rewards, self.carry = over_time(numbers), over_time(numbers)
        self._seat_rewards = over_time(environment.rewards)
        self.streams = choice_streams(seed, np.arange(games))
        self.running_returns = np.zeros((games, seats), np.float32)
        self.running_lengths = np.zeros(games, np.int64)

    @torch.inference_mode()
    def collect(self, network: Network) -> Metrics:
        world, horizon = self._environment, self._settings.horizon
        features, hidden = torch.from_numpy(world.observations), torch.from_numpy(self._hidden)
        self._bootstrap[:] = 0
        for time in range(horizon + 1):
            encoding = network.encode(features)
            self.values[time], self.players[time] = network.value(encoding, hidden).numpy(), world.players
            if time == horizon:
                break
            self.features[time], self.hidden[time], self.masks[time] = (
                world.observations,
                self._hidden,
                world.masks,
            )
            logits = network.logits(encoding).numpy()
            sample_actions(logits, self.masks[time], self.streams, self.actions[time], self.log_odds[time])
            world.step(self.actions[time])
            self._seat_rewards[time], self.terminated[time] = world.rewards, world.terminated
            self.truncated[time] = world.truncated & ~world.terminated
            if self.truncated[time].any():
                self._value_truncated(network, time)
        return self._credit()

    def _value_truncated(self, network: Network, time: int) -> None:
        """A truncated episode would have gone on, so its last state's value stands in for the rest."""
        world, rows = self._environment, np.flatnonzero(self.truncated[time])
        encoding = network.encode(torch.from_numpy(world.final_observations[rows]))
        values = network.value(encoding, torch.from_numpy(self._final_hidden[rows])).numpy()
        same_mover = world.final_players[rows] == self.players[time, rows]
        self._bootstrap[time, rows] = self._settings.discount * np.where(same_mover, values, -values)

    def _credit(self) -> Metrics:
        settings, shaping = self._settings, self._settings.reward
        movers, ended = self.players[:-1], self.terminated | self.truncated
        returns, lengths = self._running_totals(ended)
        self.rewards[:], mover_returns = (
            np.take_along_axis(each, movers[..., None], 2)[..., 0] for each in (self._seat_rewards, returns)
        )
        self.carry[:] = np.where(movers == self.players[1:], settings.discount, -settings.discount) * ~ended
        shaped = shaping.scale * self.rewards - self._action_costs[self.actions] + self._bootstrap
        shaped[self.terminated] += shaping.win_bonus * np.tanh(
            mover_returns[self.terminated] / shaping.win_margin
        )
        fill_advantages(shaped, self.carry, self.values, settings.trace, self.advantages)
        if not ended.any():
            return {}
        episodes = {"episode/length": float(lengths[ended].mean())}
        if returns.shape[2] == 1:
            episodes["episode/return"] = float(mover_returns[ended].mean())
        return episodes

    def _running_totals(self, ended: Array) -> tuple[Array, Array]:
        """Each episode's returns and length up to each step."""
        returns, lengths = np.empty_like(self._seat_rewards), np.empty_like(self.actions)
        for time, going_on in enumerate(~ended):
            returns[time], lengths[time] = (
                self.running_returns + self._seat_rewards[time],
                self.running_lengths + 1,
            )
            self.running_returns[:], self.running_lengths[:] = (
                returns[time] * going_on[:, None],
                lengths[time] * going_on,
            )
        return returns, lengths


def _action_costs(patterns: dict[str, float], names: tuple[str, ...]) -> Array:
    costs = np.zeros(len(names), np.float32)
    for pattern, cost in patterns.items():
        matches = np.array([fnmatchcase(name.lower(), pattern.lower()) for name in names])
        if not matches.any():
            raise InputError(f"ppo.reward.action_costs: no action's name matches {pattern!r}")
        costs += cost * matches
    return costs
