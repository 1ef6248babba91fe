"""Fits the Q head to a part of each rollout, and compares it with the policy, which gets no gradient."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from playmill.agents.network import Encoding, Network
from playmill.agents.q_head import QHead
from playmill.engine.threads import split
from playmill.learners.agreement import Monitor, measure
from playmill.learners.learner import Metrics, side_by_side
from playmill.learners.optimiser import Optimiser
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.returns import fill_distribution_targets
from playmill.learners.team import Team

_MONITORED_STATES = 128


class _Fit(NamedTuple):
    gradient: Tensor
    loss: Tensor
    encoding: Encoding
    masks: Tensor


class QTraining:
    def __init__(
        self,
        head: QHead,
        network: Network,
        rollouts: Sequence[Rollout],
        settings: PPOSettings,
        return_range: tuple[float, float],
        team: Team,
    ) -> None:
        self.head, self._network, self._rollouts, self._settings = head, network, rollouts, settings.q
        self._device = device = rollouts[0].device
        self.optimiser = Optimiser(head.parameters())
        self.monitor = Monitor(settings.monitor, return_range, device.name)
        sizes = [rollout.q_games.stop - rollout.q_games.start for rollout in rollouts]
        self._team, all_sizes = team, team.gather(sizes)
        steps = max(1, min(sum(all_sizes) * settings.horizon // settings.q.minibatch, *all_sizes))
        # Each step takes whole trajectories, since a target is worked out from the later ones.
        self._parts = list(zip(*(split(size, steps) for size in sizes), strict=True))
        self._states = settings.horizon * (self._parts[-1][0].stop - self._parts[-1][0].start)
        self._monitored = torch.zeros(
            min(self._states, _MONITORED_STATES), dtype=torch.int64, device=device.name
        )
        self._run = self._steps if team.size > 1 else device.replayed(self._steps)

    def learn(self, generator: torch.Generator) -> Metrics:
        self._monitored.copy_(torch.randperm(self._states, generator=generator)[:_MONITORED_STATES])
        return {"q/loss": self._run().item(), **self.monitor.metrics()}

    def _steps(self) -> Tensor:
        for parts in self._parts:
            fits = side_by_side(
                [partial(self._fit, *each) for each in zip(self._rollouts, parts, strict=True)]
            )
            gradient = self._team.sum(torch.stack([fit.gradient for fit in fits]).mean(0) / self._team.size)
            self.optimiser.apply(gradient, self._settings.learning_rate, max_norm=1.0)
        self._compare(fits[0])
        return fits[0].loss

    def _fit(self, rollout: Rollout, games: slice) -> _Fit:
        own = rollout.features, rollout.masks, rollout.actions, rollout.rewards, rollout.carry
        features, masks, actions, rewards, carry, cut, explored = (
            torch.as_tensor(each)[:, rollout.q_games][:, games].clone(memory_format=torch.contiguous_format)
            for each in (*own, rollout.truncated, rollout.explored)
        )
        with torch.no_grad():
            encoding = self._network.encode(features.flatten(0, 1))
        log_odds = self.head.taken(encoding, actions.flatten()).log_softmax(1)
        predicted = log_odds.detach().exp().view(*actions.shape, -1)
        # A random next move is not the policy's, so it gives this step no target.
        cut[:-1] |= explored[1:] & (carry[:-1] != 0)
        targets, array = torch.empty_like(predicted), self._device.of_tensor
        given = map(array, (rewards, carry, cut, predicted, self.head.support))
        self._device.run(
            fill_distribution_targets, cut.shape[1], *given, self._settings.trace, array(targets)
        )
        loss = -targets.flatten().dot(log_odds.flatten()) / actions.numel()
        return _Fit(self.optimiser.gradient(loss), loss.detach(), encoding, masks.flatten(0, 1))

    @torch.no_grad()
    def _compare(self, fit: _Fit) -> None:
        groups, whole, masks = (each.index_select(0, self._monitored) for each in (*fit.encoding, fit.masks))
        q_values = self.head.expected(self.head.every(Encoding(groups, whole)))
        self.monitor.update(measure(q_values, self._network.logits(Encoding(groups, whole)), masks))
