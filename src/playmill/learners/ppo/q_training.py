"""Fits the Q head to a part of each rollout, and compares it with the policy. No gradient reaches the policy."""

import torch
from torch import Tensor

from playmill.agents.network import Encoding, Network
from playmill.agents.q_head import QHead
from playmill.learners.agreement import Monitor, measure
from playmill.learners.learner import Metrics
from playmill.learners.optimiser import Optimiser
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.returns import fill_distribution_targets

_MONITORED_STATES = 128


class QTraining:
    def __init__(self, head: QHead, settings: PPOSettings, return_range: tuple[float, float]) -> None:
        self.head, self._settings = head, settings.q
        self.optimiser = Optimiser(head.parameters())
        self.monitor = Monitor(settings.monitor, return_range)

    def learn(self, network: Network, rollout: Rollout, generator: torch.Generator) -> Metrics:
        settings, (horizon, games) = self._settings, rollout.actions.shape
        chosen = torch.randperm(games, generator=generator)[: max(1, round(games * settings.share))]
        # Whole trajectories in each step, since a target is worked out from the ones after it.
        for part in chosen.split(max(1, settings.minibatch // horizon)):
            columns = part.numpy()
            with torch.no_grad():
                encoding = network.encode(torch.from_numpy(rollout.features.take(columns, 1)).flatten(0, 1))
            actions = torch.from_numpy(rollout.actions.take(columns, 1)).flatten()
            log_odds = self.head.taken(encoding, actions).log_softmax(1)
            loss = -(self._targets(rollout, part, log_odds.detach().exp()) * log_odds).sum() / len(actions)
            self.optimiser.step(loss, settings.learning_rate, max_norm=1.0)
        self._compare(
            network, encoding, torch.from_numpy(rollout.masks.take(columns, 1)).flatten(0, 1), generator
        )
        return {"q/loss": loss.item(), **self.monitor.metrics()}

    def _targets(self, rollout: Rollout, games: Tensor, predicted: Tensor) -> Tensor:
        steps = [each.take(games.numpy(), 1) for each in (rollout.rewards, rollout.carry, rollout.truncated)]
        targets = torch.empty_like(predicted)
        predicted_steps, out = (each.view(*steps[0].shape, -1).numpy() for each in (predicted, targets))
        fill_distribution_targets(
            *steps, predicted_steps, self.head.support.numpy(), self._settings.trace, out
        )
        return targets

    @torch.no_grad()
    def _compare(
        self, network: Network, encoding: Encoding, masks: Tensor, generator: torch.Generator
    ) -> None:
        rows = torch.randperm(len(masks), generator=generator)[:_MONITORED_STATES]
        sample = Encoding(encoding.groups[rows], encoding.whole[rows])
        self.monitor.update(
            measure(self.head.expected(self.head.every(sample)), network.logits(sample), masks[rows])
        )
