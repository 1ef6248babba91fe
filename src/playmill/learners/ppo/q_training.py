"""Fits the Q head to a part of each rollout, and compares it with the policy, which gets no gradient."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from playmill.agents.network import Encoding, Network
from playmill.agents.q_head import QHead
from playmill.learners.agreement import Monitor, measure
from playmill.learners.learner import Metrics, side_by_side
from playmill.learners.optimiser import Optimiser
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.returns import fill_distribution_targets

_MONITORED_STATES = 128


class _Fit(NamedTuple):
    gradient: Tensor
    loss: Tensor
    encoding: Encoding
    masks: Tensor


class QTraining:
    def __init__(self, head: QHead, settings: PPOSettings, return_range: tuple[float, float]) -> None:
        self.head, self._settings = head, settings.q
        self.optimiser = Optimiser(head.parameters())
        self.monitor = Monitor(settings.monitor, return_range)

    def learn(self, network: Network, rollouts: Sequence[Rollout], generator: torch.Generator) -> Metrics:
        settings = self._settings
        chosen = [np.arange(rollout.q_games.start, rollout.q_games.stop) for rollout in rollouts]
        decisions = sum(map(len, chosen)) * len(rollouts[0].actions)
        steps = max(1, min(decisions // settings.minibatch, *map(len, chosen)))
        # Each step takes whole trajectories, since a target is worked out from the later ones.
        for parts in zip(*(np.array_split(games, steps) for games in chosen), strict=True):
            fits = side_by_side(
                [partial(self._fit, network, *each) for each in zip(rollouts, parts, strict=True)]
            )
            gradient = torch.stack([fit.gradient for fit in fits]).mean(0)
            self.optimiser.apply(gradient, settings.learning_rate, max_norm=1.0)
        self._compare(network, fits[0], generator)
        return {"q/loss": fits[0].loss.item(), **self.monitor.metrics()}

    def _fit(self, network: Network, rollout: Rollout, games: np.ndarray) -> _Fit:
        features, masks, actions = (
            torch.from_numpy(each.take(games, 1)).flatten(0, 1)
            for each in (rollout.features, rollout.masks, rollout.actions)
        )
        with torch.no_grad():
            encoding = network.encode(features)
        log_odds = self.head.taken(encoding, actions).log_softmax(1)
        predicted = log_odds.detach().exp().view(len(rollout.actions), len(games), -1).numpy()
        targets, support = np.empty_like(predicted), self.head.support.numpy()
        rewards, carry, cut, explored = (
            each.take(games, 1)
            for each in (rollout.rewards, rollout.carry, rollout.truncated, rollout.explored)
        )
        # A random next move is not the policy's, so it gives this step no target.
        cut[:-1] |= explored[1:] & (carry[:-1] != 0)
        fill_distribution_targets(rewards, carry, cut, predicted, support, self._settings.trace, targets)
        loss = -torch.from_numpy(targets).flatten().dot(log_odds.flatten()) / len(actions)
        return _Fit(self.optimiser.gradient(loss), loss, encoding, masks)

    @torch.no_grad()
    def _compare(self, network: Network, fit: _Fit, generator: torch.Generator) -> None:
        rows = torch.randperm(len(fit.masks), generator=generator)[:_MONITORED_STATES]
        sample = Encoding(fit.encoding.groups[rows], fit.encoding.whole[rows])
        q_values = self.head.expected(self.head.every(sample))
        self.monitor.update(measure(q_values, network.logits(sample), fit.masks[rows]))
