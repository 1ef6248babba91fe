"""Plays the current policy for a fixed number of decisions, and works out what each was worth."""

import numpy as np
import torch

from playmill.agents.network import Network
from playmill.agents.sampling import sample_actions, sample_vectors, within_bounds
from playmill.engine.contract import HIDDEN, SURPRISE, Continuous, Discrete
from playmill.engine.environment import Environment
from playmill.engine.streams import choice_streams
from playmill.files import Arrays
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.returns import fill_advantages, fill_running_totals
from playmill.learners.shaping import Shaping

Array = np.ndarray


class Rollout:
    """One thread's games. Arrays are [time, games, ...], and all values are from the mover's side."""

    def __init__(
        self, environment: Environment, space: Discrete | Continuous, settings: PPOSettings, seed: int
    ) -> None:
        self.environment, self._space, self._settings = environment, space, settings
        horizon, (games, seats) = settings.horizon, environment.rewards.shape
        self._shaping = Shaping(settings.reward, space.names if isinstance(space, Discrete) else ())
        self.q_games = slice(games - max(1, round(games * settings.q.share)), games)
        """The last games, which the Q head learns from. In the first ones, a past self may take a seat."""
        sparring = min(int(games * settings.sparring.share), self.q_games.start) if seats > 1 else 0
        self._sparring_seats = np.arange(sparring) % seats
        nothing = np.zeros((games, 0), np.float32)
        self._hidden, self._surprise = (environment.extras.get(name, nothing) for name in (HIDDEN, SURPRISE))
        self._final_hidden = environment.final_extras.get(HIDDEN, nothing)
        self._streams = choice_streams(seed, np.arange(games))

        def over_time(row: Array, extra: int = 0) -> Array:
            return np.zeros((horizon + extra, *row.shape), row.dtype)

        numbers, flags = np.zeros(games, np.float32), np.zeros(games, bool)
        self.features, self.hidden = over_time(environment.observations), over_time(self._hidden)
        chosen = (
            np.zeros(games, np.int64)
            if isinstance(space, Discrete)
            else np.zeros((games, len(space.low)), np.float32)
        )
        self.masks, self.actions = over_time(environment.masks), over_time(chosen)
        self.players, self.values = over_time(environment.players, 1), over_time(numbers, 1)
        self.terminated, self.truncated, self.on_policy, self.explored = (over_time(flags) for _ in range(4))
        self.log_odds, self.advantages, self._bootstrap = (over_time(numbers) for _ in range(3))
        self.rewards, self.carry, self.luck = (over_time(numbers) for _ in range(3))
        self.surprises = over_time(self._surprise)
        # Each seat's reward, then a 1 that counts the decision; and their sums since the episode began.
        self._gains, self._totals = (over_time(np.zeros((games, seats + 1), np.float32)) for _ in range(2))
        self._gains[..., -1] = 1
        self._running = np.zeros((games, seats + 1))

    def state(self) -> Arrays:
        """The live arrays that outlast an iteration: copy into them to restore."""
        return {"streams": self._streams.view(np.uint64), "running": self._running}

    def finished(self) -> Array:
        """Each seat's return, then the length, of each episode that ended without random moves."""
        fair = slice(self.q_games.start if self.explored.any() else None)
        return self._totals[:, fair][(self.terminated | self.truncated)[:, fair]]

    @torch.inference_mode()
    def collect(self, network: Network, past_self: Network | None, seed: int) -> None:
        world, horizon = self.environment, self._settings.horizon
        features, hidden = torch.from_numpy(world.observations), torch.from_numpy(self._hidden)
        self._bootstrap[:] = self.luck[:] = 0
        if self._settings.q.enabled:
            # Never the first move, so that the policy always has something to learn from.
            explored = self.explored[1:, self.q_games]
            explored[:] = np.random.default_rng(seed).random(explored.shape) < self._settings.q.exploration
        self.on_policy[:] = ~self.explored
        for time in range(horizon + 1):
            encoding = network.encode(features)
            self.values[time], self.players[time] = network.value(encoding, hidden).numpy(), world.players
            if time < horizon:
                logits = network.logits(encoding).numpy()
                logits[self.explored[time]] = 0
                if past_self:
                    self._hand_over(past_self, logits, time)
                self._step(network, logits, time)
                if self._surprise.any():
                    self.luck[time] = np.einsum("ij,ij->i", network.worth(encoding).numpy(), self._surprise)
                if self.truncated[time].any():
                    self._value_truncated(network, time)
        self._credit(self._traces(sparring=past_self is not None))

    def _past_self_to_move(self) -> Array:
        return np.flatnonzero(self.environment.players[: len(self._sparring_seats)] == self._sparring_seats)

    def _hand_over(self, past_self: Network, logits: Array, time: int) -> None:
        """Let the past self choose where it is to move. Its decisions are not trained on."""
        world, rows = self.environment, self._past_self_to_move()
        if len(rows):
            encoding = past_self.encode(torch.from_numpy(world.observations[rows]))
            logits[rows] = past_self.logits(encoding).numpy()
            self.on_policy[time, rows] = False

    def _step(self, network: Network, logits: Array, time: int) -> None:
        world = self.environment
        self.features[time] = world.observations
        self.hidden[time] = self._hidden
        self.masks[time] = world.masks
        chosen = self._streams, self.actions[time], self.log_odds[time]
        if isinstance(self._space, Continuous):
            sample_vectors(logits, network.log_spreads.detach().numpy(), *chosen)
            world.step(within_bounds(self._space, self.actions[time]))
        else:
            sample_actions(logits, self.masks[time], *chosen)
            world.step(self.actions[time])
        self._gains[time, :, :-1], self.terminated[time] = world.rewards, world.terminated
        self.surprises[time] = self._surprise
        self.truncated[time] = world.truncated & ~world.terminated

    def _value_truncated(self, network: Network, time: int) -> None:
        """A truncated episode would have gone on, so its last state's value stands in for the rest."""
        world, rows = self.environment, np.flatnonzero(self.truncated[time])
        encoding = network.encode(torch.from_numpy(world.final_observations[rows]))
        values = network.value(encoding, torch.from_numpy(self._final_hidden[rows])).numpy()
        same_mover = world.final_players[rows] == self.players[time, rows]
        self._bootstrap[time, rows] = self._settings.discount * np.where(same_mover, values, -values)

    def _credit(self, traces: Array) -> None:
        settings, shaping = self._settings, self._shaping
        movers, ended = self.players[:-1], self.terminated | self.truncated
        fill_running_totals(self._gains, ended, self._running, self._totals)
        self.rewards[:], returns = (
            np.take_along_axis(each, movers[..., None], 2)[..., 0] for each in (self._gains, self._totals)
        )
        self.carry[:] = np.where(movers == self.players[1:], settings.discount, -settings.discount) * ~ended
        shaped = shaping.of_moves(self.rewards, self.actions) + self._bootstrap - self.luck
        shaped[self.terminated] += shaping.of_endings(returns[self.terminated])
        fill_advantages(shaped, self.carry, self.values, traces, self.advantages)

    def _traces(self, sparring: bool) -> Array:
        """Each step's λ. It stops at a random move, since what follows says nothing of the policy.

        It passes whole through a past self's moves, whose values the critic never learns. So where the
        rollout ends on one, it stops at the learner's last move, which is then not trained on.
        """
        stops = self.explored.copy()
        if sparring:
            games = self._past_self_to_move()
            last_own = len(stops) - 1 - self.on_policy[::-1, games].argmax(0)
            stops[last_own, games], self.on_policy[last_own, games] = True, False
        return np.where(self.on_policy, self._settings.trace, ~stops).astype(np.float32)
