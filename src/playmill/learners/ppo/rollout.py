"""Plays the current policy for a fixed number of decisions, and works out what each was worth.

Its arrays are the environment's device's. On a GPU nothing in `_play` waits for a result.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from playmill.agents.network import Network
from playmill.agents.sampling import sample_actions, sample_vectors, within
from playmill.engine.contract import HIDDEN, SURPRISE, Continuous, Discrete
from playmill.engine.device import DeviceArray
from playmill.engine.environment import Resumable
from playmill.engine.streams import STREAM, choice_streams
from playmill.files import Arrays
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.returns import fill_advantages, fill_running_totals
from playmill.learners.shaping import Shaping, by_pattern


class Rollout:
    """One thread's games. Arrays are [time, games, ...], and all values are from the mover's side."""

    def __init__(
        self, environment: Resumable, space: Discrete | Continuous, settings: PPOSettings, seed: int
    ) -> None:
        self.environment, self._settings, self.device = environment, settings, environment.device
        device, horizon, (games, seats) = self.device, settings.horizon, environment.rewards.shape
        names = space.names if isinstance(space, Discrete) else ()
        self._shaping = Shaping(settings.reward, names, device)
        self._bounds = device.put(space.bounds) if isinstance(space, Continuous) else None
        self.q_games = slice(games - max(1, round(games * settings.q.share)), games)
        """The last games, which the Q head learns from. In the first ones, a partner may take a seat."""
        sparring = min(int(games * settings.sparring.share), self.q_games.start) if seats > 1 else 0
        self._sparring_seats = device.put(np.arange(sparring) % seats)
        habits = [by_pattern(each, names, "ppo.sparring.habits") for each in settings.sparring.habits]
        partners = np.array([np.zeros(len(names) or 1), *habits], np.float32)
        self._habits = device.put(partners[np.arange(sparring) * len(partners) // max(sparring, 1)])
        nothing = device.zeros((games, 0), np.float32)
        self._hidden, self._surprise = (environment.extras.get(name, nothing) for name in (HIDDEN, SURPRISE))
        self._final_hidden = environment.final_extras.get(HIDDEN, nothing)
        self._streams = device.put(choice_streams(seed, np.arange(games)))
        self._plays: dict[tuple[Network, Network | None], Any] = {}

        def over_time(dtype: Any, *row: int, extra: int = 0) -> DeviceArray:
            return device.zeros((horizon + extra, games, *row), dtype)

        self.features, self.hidden, self.surprises = (
            over_time(np.float32, *each.shape[1:])
            for each in (environment.observations, self._hidden, self._surprise)
        )
        self.masks = over_time(bool, environment.masks.shape[1])
        self.actions = (
            over_time(np.int64) if isinstance(space, Discrete) else over_time(np.float32, len(space.low))
        )
        self.players, self.values = over_time(np.int64, extra=1), over_time(np.float32, extra=1)
        self.terminated, self.truncated, self.on_policy, self.explored = (over_time(bool) for _ in range(4))
        self.log_odds, self.advantages, self._bootstrap, self._traces = (
            over_time(np.float32) for _ in range(4)
        )
        self.rewards, self.carry, self.luck = (over_time(np.float32) for _ in range(3))
        # Each seat's reward, then a 1 that counts the decision; and their sums since the episode began.
        self._gains, self._totals = (over_time(np.float32, seats + 1) for _ in range(2))
        self._gains[..., -1] = 1
        self._running = device.zeros((games, seats + 1), np.float64)

    def state(self) -> Arrays:
        """What outlasts an iteration, on the host, with a row for each game."""
        streams, running = self.device.get(self._streams).view(np.uint64), self.device.get(self._running)
        return {
            "streams": streams,
            "running": running,
            "games": self.environment.snapshot().reshape(len(running), -1),
        }

    def restore(self, state: Arrays) -> None:
        self.device.fill(self._streams, state["streams"].view(STREAM))
        self.environment.restore(state["games"].ravel())
        # An environment that cannot be saved starts its episodes again.
        self.device.fill(
            self._running, state["running"] * np.array_equal(self.state()["games"], state["games"])
        )

    def finished(self) -> np.ndarray:
        """Each seat's return, then the length, of each episode that ended without random moves."""
        fair = slice(self.q_games.start if self.explored.any() else None)
        return self.device.get(self._totals[:, fair][(self.terminated | self.truncated)[:, fair]])

    def collect(self, network: Network, past_self: Network | None, seed: int) -> None:
        if self._settings.q.enabled:
            # Never the first move, so that the policy always has something to learn from.
            explored = self.explored[1:, self.q_games]
            self.device.fill(
                explored, np.random.default_rng(seed).random(explored.shape) < self._settings.q.exploration
            )
        if (network, past_self) not in self._plays:
            self._plays[network, past_self] = self.device.replayed(partial(self._play, network, past_self))
        with self._settings.passes():
            self._plays[network, past_self]()

    @torch.no_grad()
    def _play(self, network: Network, past_self: Network | None) -> None:
        world, horizon, array = self.environment, self._settings.horizon, self.device.of_tensor
        features, hidden = torch.as_tensor(world.observations), torch.as_tensor(self._hidden)
        self._bootstrap[:], self.luck[:], self.on_policy[:] = 0, 0, ~self.explored
        for time in range(horizon + 1):
            encoding = network.encode(features)
            self.values[time], self.players[time] = array(network.value(encoding, hidden)), world.players
            if time < horizon:
                logits = array(network.logits(encoding))
                logits[self.q_games] *= ~self.explored[time, self.q_games, None]
                if past_self:
                    self._hand_over(past_self, logits, time)
                self._step(network, logits, time)
                if self._surprise.shape[1] and (self.device.queued or self._surprise.any()):
                    self.luck[time] = self.device.xp.einsum(
                        "ij,ij->i", array(network.worth(encoding)), self._surprise
                    )
                self._value_truncated(network, time)
        self._set_traces(sparring=past_self is not None)
        self._credit()

    def _rows_where(self, mask: DeviceArray) -> Any:
        """Some may come twice."""
        rows = self.device.rows_where(mask)
        return np.resize(rows, self._settings.rows_for(len(rows))) if isinstance(rows, np.ndarray) else rows

    def _partner_to_move(self) -> DeviceArray:
        return self.environment.players[: len(self._sparring_seats)] == self._sparring_seats

    def _hand_over(self, past_self: Network, logits: DeviceArray, time: int) -> None:
        """Let the past self choose where it is to move. Its decisions are not trained on."""
        device, to_move = self.device, self._partner_to_move()
        if (rows := self._rows_where(to_move)) is not None:
            seen = torch.as_tensor(self.environment.observations[: len(to_move)][rows])
            theirs = device.of_tensor(past_self.logits(past_self.encode(seen)))
            theirs = theirs * self._settings.sparring.sharpness + self._habits[rows]
            ours = logits[: len(to_move)]
            ours[rows] = device.xp.where(to_move[rows][:, None], theirs, ours[rows])
        self.on_policy[time, : len(to_move)] &= ~to_move

    def _step(self, network: Network, logits: DeviceArray, time: int) -> None:
        world, device, actions = self.environment, self.device, self.actions[time]
        self.features[time], self.hidden[time], self.masks[time] = (
            world.observations,
            self._hidden,
            world.masks,
        )
        chosen = self._streams, actions, self.log_odds[time]
        if self._bounds is None:
            device.run(sample_actions, len(actions), logits, self.masks[time], *chosen)
            world.advance(actions)
        else:
            device.run(sample_vectors, len(actions), logits, device.of_tensor(network.log_spreads), *chosen)
            world.advance(within(self._bounds, actions, device.xp))
        self._gains[time, :, :-1], self.terminated[time] = world.rewards, world.terminated
        self.surprises[time], self.truncated[time] = self._surprise, world.truncated & ~world.terminated

    def _value_truncated(self, network: Network, time: int) -> None:
        """A truncated episode would have gone on, so its last state's value stands in for the rest."""
        world, where = self.environment, self.device.xp.where
        if (rows := self._rows_where(self.truncated[time])) is not None:
            encoding = network.encode(torch.as_tensor(world.final_observations[rows]))
            values = self.device.of_tensor(network.value(encoding, torch.as_tensor(self._final_hidden[rows])))
            values = where(world.final_players[rows] == self.players[time, rows], values, -values)
            self._bootstrap[time, rows] = where(
                self.truncated[time, rows], self._settings.discount * values, 0
            )

    def _credit(self) -> None:
        settings, shaping, where = self._settings, self._shaping, self.device.xp.where
        movers, ended = self.players[:-1], self.terminated | self.truncated
        self.device.run(fill_running_totals, ended.shape[1], self._gains, ended, self._running, self._totals)
        self.rewards[:], returns = (
            where(movers == 0, each[..., 0], each[..., 1]) for each in (self._gains, self._totals)
        )
        self.carry[:] = where(movers == self.players[1:], settings.discount, -settings.discount) * ~ended
        shaped = shaping.of_moves(self.rewards, self.actions) + self._bootstrap - self.luck
        shaped += self.terminated * shaping.of_endings(returns)
        self.device.run(
            fill_advantages, ended.shape[1], shaped, self.carry, self.values, self._traces, self.advantages
        )

    def _set_traces(self, sparring: bool) -> None:
        """Each step's λ. It stops at a random move, since what follows says nothing of the policy.

        It passes whole through a partner's moves, whose values the critic never learns. So where the
        rollout ends on one, it stops at the learner's last move, which is then not trained on.
        """
        self._traces[:] = self.device.xp.where(self.on_policy, self._settings.trace, 1.0) * ~self.explored
        if sparring:
            games = slice(len(self._sparring_seats))
            own = self.on_policy[:, games]
            goes_on = ~(own & (own.cumsum(0) == own.sum(0)) & self._partner_to_move())
            self._traces[:, games] *= goes_on
            self.on_policy[:, games] &= goes_on
