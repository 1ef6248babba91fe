"""PPO's gradient steps. Each thread takes its part of a minibatch from its own rollout."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from playmill.agents.network import ILLEGAL, Network
from playmill.learners.learner import Metrics, between, summed
from playmill.learners.optimiser import Optimiser
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings

_REPORTED = ("loss/policy", "loss/value", "policy/entropy", "policy/kl")
_UNIT_ENTROPY = float(np.log(2 * np.pi * np.e) / 2)
"""Of a normal distribution with a spread of 1."""


class Table(NamedTuple):
    """A rollout's columns, with one row for each decision."""

    features: Any
    hidden: Any
    surprises: Any
    masks: Any
    actions: Any
    log_odds: Any
    advantages: Any
    value_targets: Any
    luck_targets: Any


class Update:
    def __init__(self, network: Network, settings: PPOSettings) -> None:
        self._network, self._settings = network, settings
        muon = network.hidden_matrices() if settings.optimiser == "muon" else []
        self.optimiser = Optimiser(network.parameters(), muon)

    def run(self, rollouts: Sequence[Rollout], progress: float, generator: torch.Generator) -> Metrics:
        settings = self._settings
        rate = between(settings.learning_rate, settings.final_learning_rate, progress)
        entropy_weight = between(settings.entropy, settings.final_entropy, progress)
        advantages = np.concatenate([rollout.advantages[rollout.on_policy] for rollout in rollouts])
        tables = [table_of(rollout, advantages.mean(), advantages.std() + 1e-8) for rollout in rollouts]
        usable = [torch.from_numpy(np.flatnonzero(rollout.on_policy)) for rollout in rollouts]
        steps, reports = max(1, min(round(len(advantages) / settings.minibatch), *map(len, usable))), []
        for _ in range(settings.epochs):
            shuffled = (rows[torch.randperm(len(rows), generator=generator)] for rows in usable)
            for parts in zip(*(rows.tensor_split(steps) for rows in shuffled), strict=True):
                job = partial(self.gradient, entropy_weight, sum(map(len, parts)))
                gradient, report = summed([partial(job, *each) for each in zip(tables, parts, strict=True)])
                norm = self.optimiser.apply(gradient, rate, settings.max_gradient_norm)
                reports.append([*report.tolist(), norm.item()])
        means = dict(zip((*_REPORTED, "loss/gradient_norm"), np.mean(reports, 0).tolist(), strict=True))
        return means | {"policy/learning_rate": rate}

    def gradient(
        self, entropy_weight: float, minibatch: int, table: Table, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """These rows' share of the minibatch's gradient, and of what is reported."""
        network, settings = self._network, self._settings
        batch = Table(*(column.index_select(0, rows) for column in table))
        encoding = network.encode(batch.features)
        log_odds, entropy = self._log_odds_and_entropy(network.logits(encoding), batch)
        change = log_odds - batch.log_odds
        ratio = change.exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        policy = -torch.min(ratio * batch.advantages, clipped * batch.advantages).sum()
        value = mse_loss(network.value(encoding, batch.hidden), batch.value_targets, reduction="sum")
        if network.sizes.surprises:
            luck = (network.worth(encoding) * batch.surprises).sum(1)
            value = value + mse_loss(luck, batch.luck_targets, reduction="sum")
        loss = (policy + settings.value_weight * value - entropy_weight * entropy) / minibatch
        with torch.no_grad():
            report = torch.stack([policy, value, entropy, (ratio - 1 - change).sum()]) / minibatch
        return self.optimiser.gradient(loss), report

    def _log_odds_and_entropy(self, outputs: Tensor, batch: Table) -> tuple[Tensor, Tensor]:
        """Of each action taken; and of the policies, summed."""
        if self._network.sizes.continuous:
            log_spreads = self._network.log_spreads
            noise, total = (batch.actions - outputs) * (-log_spreads).exp(), log_spreads.sum()
            return -noise.square().sum(1) / 2 - total, len(outputs) * total + outputs.numel() * _UNIT_ENTROPY
        logits = torch.where(batch.masks, outputs, ILLEGAL)
        # Two passes are faster than `exp`, which takes a slow path wherever it underflows.
        odds, log_odds = logits.softmax(1), logits.log_softmax(1)
        return log_odds.gather(1, batch.actions[:, None])[:, 0], -odds.flatten().dot(log_odds.flatten())


def table_of(rollout: Rollout, mean: float, spread: float) -> Table:
    columns = Table(
        features=rollout.features,
        hidden=rollout.hidden,
        surprises=rollout.surprises,
        masks=rollout.masks,
        actions=rollout.actions,
        log_odds=rollout.log_odds,
        advantages=(rollout.advantages - mean) / spread,
        value_targets=rollout.advantages + rollout.values[:-1],
        luck_targets=rollout.advantages + rollout.luck,
    )
    return Table(*(torch.from_numpy(column).flatten(0, 1) for column in columns))
