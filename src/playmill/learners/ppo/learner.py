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
    ) -> None:
        """`make_environment(games, seed)` is called for each thread that has enough work, or for the GPU."""
        if game.players > 2:
            raise InputError(f"PPO trains one or two players, and {game.name} has {game.players}")
        if not settings.network.critic:
            raise InputError("ppo.network.critic: PPO needs a critic")
        if not game.action_names:
            settings = settings.model_copy(update={"q": settings.q.model_copy(update={"enabled": False})})
        settings.require_room(game)
        self._game, self._settings, self._seed = game, settings, seed
        self._iterations = torch.zeros((), dtype=torch.int64)
        sizes, generator = Sizes.of(game), torch.Generator().manual_seed(seed_for(self._seed, _WEIGHTS, 0))
        self.network = Network(sizes, settings.network, generator).to(device.name)
        threads = useful_threads(min(threads, settings.games), settings.minibatch, self.network)
        self.rollouts = []
        self._shards = split(settings.games, threads)
        for rows in self._shards:
            own_seed = seed_for(self._seed, _GAMES, rows.start)
            environment = make_environment(rows.stop - rows.start, own_seed)
            self.rollouts.append(Rollout(environment, game.actions, settings, own_seed))
        self.update = Update(self.network, settings, self.rollouts)
        self._past_self, self._frozen = copy.deepcopy(self.network), torch.zeros((), dtype=torch.bool)
        self.q = None
        if settings.q.enabled:
            head = QHead(sizes, settings.network.width, settings.q.atoms, game.return_range, generator)
            self.q = QTraining(head.to(device.name), self.network, self.rollouts, settings, game.return_range)

    @property
    def steps(self) -> int:
        return int(self._iterations) * self._settings.games * self._settings.horizon

    @property
    def iterations(self) -> int:
        return int(self._iterations)

    def iterate(self, progress: float) -> Metrics:
        # Seeded anew for each iteration, so that it needs no saving.
        generator = torch.Generator().manual_seed(seed_for(self._seed, _ITERATION, int(self._iterations)))
        metrics = Metrics()
        if not self._frozen and progress >= self._settings.sparring.frozen_at:
            self._past_self.load_state_dict(self.network.state_dict())
            self._frozen.fill_(True)
        past_self = self._past_self if self._frozen else None
        with timed(metrics, "play"):
            seeded = enumerate(self.rollouts, generator.initial_seed())
            side_by_side(
                [partial(rollout.collect, self.network, past_self, seed) for seed, rollout in seeded]
            )
            self.rollouts[0].device.finish()
        with timed(metrics, "update"):
            metrics |= self.update.run(progress, generator)
        self._iterations += 1
        if self.q and self._iterations % self._settings.q.every == 0:
            with timed(metrics, "q"):
                metrics |= self.q.learn(generator)
        finished = np.concatenate([rollout.finished() for rollout in self.rollouts])
        if len(finished):
            metrics["episode/length"] = float(finished[:, -1].mean())
            if self._game.players == 1:
                metrics["episode/return"] = float(finished[:, 0].mean())
        return metrics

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

    def state(self) -> Arrays:
        """The threads' games are joined, so that any number of threads, or a GPU, can go on with them."""
        parts = [rollout.state() for rollout in self.rollouts]
        joined = {f"rollout.{name}": np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return copied(self._live_state()) | joined

    def restore(self, state: Arrays) -> None:
        overwrite(self._live_state(), state)
        for rows, rollout in zip(self._shards, self.rollouts, strict=True):
            rollout.restore({name: state[f"rollout.{name}"][rows] for name in rollout.state()})

    def _live_state(self) -> Live:
        parts: dict[str, dict] = {"ppo": {"iterations": self._iterations, **self.update.optimiser.state()}}
        parts["past"] = {"frozen": self._frozen, **self._past_self.state_dict()}
        if self.q:
            parts |= {"q": self.q.optimiser.state(), "monitor": self.q.monitor.state()}
        return flattened(parts)
