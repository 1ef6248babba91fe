"""One iteration of PPO: play, update, then let the Q head watch."""

import numpy as np
import torch
from torch import Tensor

from playmill.agents.network import Network, Sizes
from playmill.agents.network_agent import NetworkAgent
from playmill.agents.q_head import QHead
from playmill.engine.environment import Environment
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.files import Arrays
from playmill.learners.learner import Metrics, timed
from playmill.learners.optimiser import Optimiser
from playmill.learners.ppo.q_training import QTraining
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings

_ILLEGAL = -1e9
_REPORTED = ("loss/policy", "loss/value", "policy/entropy", "policy/kl", "loss/gradient_norm")


class PPO:
    def __init__(self, game: Game, environment: Environment, settings: PPOSettings, seed: int) -> None:
        if game.players > 2:
            raise InputError(
                f"PPO trains one player, or two in a zero-sum game; {game.name} has {game.players}"
            )
        self._game, self._environment, self._settings, self._seed = game, environment, settings, seed
        self._iterations = torch.zeros((), dtype=torch.int64)
        sizes, generator = Sizes.of(game), self._generator(stage=0)
        self.network = Network(sizes, settings.network, generator)
        muon = self.network.hidden_matrices() if settings.optimiser == "muon" else []
        self._optimiser = Optimiser(self.network.parameters(), muon)
        self.rollout = Rollout(environment, game.action_names, settings, seed)
        self.q = None
        if settings.q.enabled:
            head = QHead(sizes, settings.network.width, settings.q.atoms, game.return_range, generator)
            self.q = QTraining(head, settings, game.return_range)

    @property
    def steps(self) -> int:
        return int(self._iterations) * self.rollout.actions.size

    def iterate(self, progress: float) -> Metrics:
        settings, metrics, generator = self._settings, Metrics(), self._generator(stage=1)
        rate = settings.learning_rate + progress * (settings.final_learning_rate - settings.learning_rate)
        entropy = settings.entropy + progress * (settings.final_entropy - settings.entropy)
        with timed(metrics, "play"):
            metrics |= self.rollout.collect(self.network)
        with timed(metrics, "update"):
            metrics |= self._update(rate, entropy, generator)
        self._iterations += 1
        if self.q and self._iterations % settings.q.every == 0:
            with timed(metrics, "q"):
                metrics |= self.q.learn(self.network, self.rollout, generator)
        return metrics | {"policy/learning_rate": rate}

    def _update(self, rate: float, entropy_weight: float, generator: torch.Generator) -> Metrics:
        settings, rollout = self._settings, self.rollout
        advantages = (rollout.advantages - rollout.advantages.mean()) / (rollout.advantages.std() + 1e-8)
        targets = rollout.advantages + rollout.values[:-1]
        arrays = (rollout.features, rollout.hidden, rollout.masks, rollout.actions, rollout.log_odds)
        columns = [torch.from_numpy(each).flatten(0, 1) for each in (*arrays, advantages, targets)]
        decisions, reports = rollout.actions.size, []
        for _ in range(settings.epochs):
            order = torch.randperm(decisions, generator=generator)
            for rows in order.tensor_split(max(1, decisions // settings.minibatch)):
                policy, value, entropy, kl = self._losses(*(each.index_select(0, rows) for each in columns))
                loss = policy + settings.value_weight * value - entropy_weight * entropy
                norm = self._optimiser.step(loss, rate, settings.max_gradient_norm)
                reports.append(torch.stack([policy, value, entropy, kl, norm]).detach())
        return dict(zip(_REPORTED, torch.stack(reports).mean(0).tolist(), strict=True))

    def _losses(
        self,
        features: Tensor,
        hidden: Tensor,
        masks: Tensor,
        actions: Tensor,
        old_log_odds: Tensor,
        advantages: Tensor,
        targets: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        network, clip = self.network, self._settings.clip
        encoding = network.encode(features)
        logits = torch.where(masks, network.logits(encoding), _ILLEGAL)
        # Two passes are faster than `exp`, which takes a slow path wherever it underflows.
        odds, log_odds = logits.softmax(1), logits.log_softmax(1)
        change = log_odds.gather(1, actions[:, None])[:, 0] - old_log_odds
        ratio = change.exp()
        policy = -torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()
        value = torch.nn.functional.mse_loss(network.value(encoding, hidden), targets)
        entropy = -odds.flatten().dot(log_odds.flatten()) / len(actions)
        return policy, value, entropy, (ratio.detach() - 1 - change.detach()).mean()

    def _generator(self, stage: int) -> torch.Generator:
        """Seeded anew for each iteration, so that it needs no saving."""
        seed = np.random.SeedSequence([self._seed, stage, int(self._iterations)]).generate_state(1)
        return torch.Generator().manual_seed(int(seed[0]))

    def agent(self) -> NetworkAgent:
        head = self.q.head if self.q else None
        return NetworkAgent("agent", self._game, self.network, head, self._settings.greedy)

    def start_from(self, agent: NetworkAgent) -> None:
        if agent.network.settings != self.network.settings:
            raise InputError(f"ppo.network must be that of {agent.name}: {agent.network.settings}")
        self.network.load_state_dict(agent.network.state_dict())
        if self.q and agent.q_head and torch.equal(agent.q_head.support, self.q.head.support):
            self.q.head.load_state_dict(agent.q_head.state_dict())

    def state(self) -> Arrays:
        return {name: array.copy() for name, array in self._live_state().items()} | {
            "games": self._environment.snapshot()
        }

    def restore(self, state: Arrays) -> None:
        for name, array in self._live_state().items():
            array[...] = state[name]
        self._environment.restore(state["games"])

    def _live_state(self) -> Arrays:
        parts = {"policy": self._optimiser.state()}
        if self.q:
            parts |= {"q": self.q.optimiser.state(), "monitor": self.q.monitor.state()}
        return {
            f"{part}.{name}": tensor.numpy() for part in parts for name, tensor in parts[part].items()
        } | {
            "iterations": self._iterations.numpy(),
            "streams": self.rollout.streams.view(np.uint64),
            "returns": self.rollout.running_returns,
            "lengths": self.rollout.running_lengths,
        }
