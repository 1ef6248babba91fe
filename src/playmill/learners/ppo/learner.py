"""One iteration of PPO: play, update, then let the Q head watch."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from playmill.agents.agent import Agent
from playmill.agents.network import Network, Sizes
from playmill.agents.network_agent import NetworkAgent
from playmill.agents.q_head import QHead
from playmill.engine.device import CPU, Device
from playmill.engine.environment import Resumable
from playmill.engine.game import Game
from playmill.engine.threads import split
from playmill.errors import InputError
from playmill.files import Arrays
from playmill.learners.learner import (
    Live,
    Metrics,
    copied,
    flattened,
    on_host,
    overwrite,
    seed_for,
    side_by_side,
    timed,
    useful_threads,
)
from playmill.learners.ppo.q_training import QTraining
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.ppo.update import Update
from playmill.learners.team import ALONE, Team

_WEIGHTS, _GAMES, _ITERATION = range(3)


class PPO:
    def __init__(
        self,
        game: Game,
        make_environment: Callable[[int, int], Resumable],
        settings: PPOSettings,
        seed: int,
        threads: int,
        device: Device = CPU,
        team: Team = ALONE,
    ) -> None:
        """`make_environment(games, seed)` is called for each thread that has enough work, or for the GPU."""
        if game.players > 2:
            raise InputError(f"PPO trains one or two players, and {game.name} has {game.players}")
        if not settings.network.critic:
            raise InputError("ppo.network.critic: PPO needs a critic")
        if not game.action_names:
            settings = settings.model_copy(update={"q": settings.q.model_copy(update={"enabled": False})})
        settings.require_room(game)
        if settings.games < team.size:
            raise InputError(f"ppo.games: each of the {team.size} processes needs one")
        self._game, self._settings, self._seed, self._team = game, settings, seed, team
        self._iterations = torch.zeros((), dtype=torch.int64)
        sizes, generator = Sizes.of(game), torch.Generator().manual_seed(seed_for(self._seed, _WEIGHTS, 0))
        self.network = Network(sizes, settings.network, generator).to(device.name)
        threads = useful_threads(
            min(threads, settings.games // team.size), settings.minibatch // team.size, self.network
        )
        self.rollouts = []
        self._first_shard = team.rank * threads
        self._shards = split(settings.games, team.size * threads)[self._first_shard :][:threads]
        for rows in self._shards:
            own_seed = seed_for(self._seed, _GAMES, rows.start)
            environment = make_environment(rows.stop - rows.start, own_seed)
            self.rollouts.append(Rollout(environment, game.actions, settings, own_seed))
        self.update = Update(self.network, settings, self.rollouts, team)
        self._past_self, self._frozen = copy.deepcopy(self.network), torch.zeros((), dtype=torch.bool)
        self.q = None
        if settings.q.enabled:
            head = QHead(sizes, settings.network.width, settings.q.atoms, game.return_range, generator)
            self.q = QTraining(
                head.to(device.name), self.network, self.rollouts, settings, game.return_range, team
            )

    @property
    def steps(self) -> int:
        return int(self._iterations) * self._settings.games * self._settings.horizon

    @property
    def iterations(self) -> int:
        return int(self._iterations)

    def iterate(self, progress: float) -> Metrics:
        self._team.order("iterate", progress)
        # Seeded anew for each iteration, so that it needs no saving.
        generator = torch.Generator().manual_seed(seed_for(self._seed, _ITERATION, int(self._iterations)))
        metrics = Metrics()
        if not self._frozen and progress >= self._settings.sparring.frozen_at:
            self._past_self.load_state_dict(self.network.state_dict())
            self._frozen.fill_(True)
        past_self = self._past_self if self._frozen else None
        with timed(metrics, "play"):
            seeded = enumerate(self.rollouts, generator.initial_seed() + self._first_shard)
            side_by_side(
                [partial(rollout.collect, self.network, past_self, seed) for seed, rollout in seeded]
            )
            self.rollouts[0].device.finish()
        with timed(metrics, "update"):
            self._scale_values()
            metrics |= self.update.run(progress, generator)
        self._iterations += 1
        if self.q and self._iterations % self._settings.q.every == 0:
            with timed(metrics, "q"):
                metrics |= self.q.learn(generator)
        self._scale_inputs()
        finished = np.concatenate([rollout.finished() for rollout in self.rollouts])
        if len(finished):
            metrics["episode/length"] = float(finished[:, -1].mean())
            if self._game.players == 1:
                metrics["episode/return"] = float(finished[:, 0].mean())
        return metrics

    @torch.no_grad()
    def _scale_values(self) -> None:
        if scales := self.network.scales:
            targets = torch.cat(
                [torch.as_tensor(each.advantages + each.values[:-1]) for each in self.rollouts], 1
            )
            factor = scales.follow_values(self._team.sum(targets.square().mean()) / self._team.size)
            for weights in self.network.critic_value.parameters():
                weights.mul_(factor)

    def _scale_inputs(self) -> None:
        """Only between rollouts, since an update must see the policy that played."""
        if scales := self.network.scales:
            moments = [scales.moments_of(torch.as_tensor(each.features)) for each in self.rollouts]
            scales.add_inputs(self._team.sum(torch.stack(moments).sum(0)))

    def agent(self) -> NetworkAgent:
        head = on_host(self.q.head) if self.q else None
        return NetworkAgent("agent", self._game, on_host(self.network), head, self._settings.greedy)

    def other_agents(self) -> list[NetworkAgent]:
        return []

    def start_from(self, agent: Agent) -> None:
        assert isinstance(agent, NetworkAgent)
        self.network.start_from(agent.network, agent.name)
        if self.q and agent.q_head and torch.equal(agent.q_head.support, self.q.head.support.cpu()):
            self.q.head.load_state_dict(agent.q_head.state_dict())
        if self._team.size > 1:
            self.restore(self.state())

    def state(self) -> Arrays:
        """The threads' games are joined, so that any number of threads, or a GPU, can go on with them."""
        self._team.order("state")
        parts = self._team.gather([rollout.state() for rollout in self.rollouts])
        joined = {f"rollout.{name}": np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return copied(self._live_state()) | joined

    def restore(self, state: Arrays) -> None:
        self._team.order("restore", state)
        overwrite(self._live_state(), state)
        for rows, rollout in zip(self._shards, self.rollouts, strict=True):
            rollout.restore({name: state[f"rollout.{name}"][rows] for name in rollout.state()})

    def _live_state(self) -> Live:
        parts: dict[str, dict] = {"ppo": {"iterations": self._iterations, **self.update.optimiser.state()}}
        parts["past"] = {"frozen": self._frozen, **self._past_self.state_dict()}
        parts["network"] = dict(self.network.named_buffers())
        if self.q:
            parts |= {"q": self.q.optimiser.state(), "monitor": self.q.monitor.state()}
        return flattened(parts)
