"""PPO's gradient steps. Each thread takes its part of a minibatch from its own rollout."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from playmill.agents.network import ILLEGAL, Network
from playmill.learners.learner import Metrics, between, summed
from playmill.learners.optimiser import Optimiser
from playmill.learners.ppo.rollout import Rollout
from playmill.learners.ppo.settings import PPOSettings
from playmill.learners.team import ALONE, Team

_REPORTED = ("loss/policy", "loss/value", "policy/entropy", "policy/kl")
_MAX_REPLAYED_STEPS = 256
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
    counted: Any
    """1 for the policy's own decisions. On a GPU the others stay in, with a weight of 0."""


class Update:
    def __init__(
        self, network: Network, settings: PPOSettings, rollouts: Sequence[Rollout], team: Team
    ) -> None:
        self._network, self._settings, self._rollouts, self._team = network, settings, rollouts, team
        self._device = device = rollouts[0].device
        muon = network.hidden_matrices() if settings.optimiser == "muon" else []
        self.optimiser = Optimiser(network.parameters(), muon, settings.halved)
        # What changes from one update to the next is put into these, since a replay reads the same memory.
        self._schedule = torch.zeros(2, device=device.name)
        self._orders = [torch.zeros(0, dtype=torch.int64, device=device.name) for _ in rollouts]
        many = settings.epochs * settings.games * settings.horizon > _MAX_REPLAYED_STEPS * settings.minibatch
        self._run = self._steps if many or team.size > 1 else device.replayed(self._steps)

    def run(self, progress: float, generator: torch.Generator) -> Metrics:
        settings = self._settings
        rate = between(settings.learning_rate, settings.final_learning_rate, progress)
        self._schedule.copy_(
            torch.tensor([rate, between(settings.entropy, settings.final_entropy, progress)])
        )
        for order, rollout in zip(self._orders, self._rollouts, strict=True):
            counted = rollout.on_policy.ravel()
            rows = torch.arange(len(counted))[self._device.rows_where(counted)]
            shuffled = torch.stack(
                [rows[torch.randperm(len(rows), generator=generator)] for _ in range(settings.epochs)]
            )
            order.resize_(shuffled.shape).copy_(shuffled)
        means = dict(zip((*_REPORTED, "loss/gradient_norm"), self._run().tolist(), strict=True))
        return means | {"policy/learning_rate": rate}

    def _steps(self) -> Tensor:
        """Gives the means of what is reported."""
        settings, (rate, entropy_weight), tables = (
            self._settings,
            self._schedule,
            tables_of(self._rollouts, self._team),
        )
        sizes, reports = self._team.gather([order.shape[1] for order in self._orders]), []
        steps = max(1, min(round(sum(sizes) / settings.minibatch), *sizes))
        minibatch = self._team.sum(torch.stack([table.counted.sum() for table in tables]).sum()) / steps
        for shuffled in zip(*self._orders, strict=True):
            for parts in zip(*(rows.tensor_split(steps) for rows in shuffled), strict=True):
                job = partial(self.gradient, entropy_weight, minibatch)
                gradient, report = summed([partial(job, *each) for each in zip(tables, parts, strict=True)])
                norm = self.optimiser.apply(self._team.sum(gradient), rate, settings.max_gradient_norm)
                reports.append(torch.cat([report, norm[None] / self._team.size]))
        return self._team.sum(torch.stack(reports).mean(0))

    def gradient(
        self, entropy_weight: Any, minibatch: Any, table: Table, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """These rows' share of the minibatch's gradient, and of what is reported."""
        network, settings = self._network, self._settings
        count = len(rows)
        if rows.is_cpu:
            rows = functional.pad(rows, (0, settings.rows_for(count) - count), value=int(rows[0]))
        batch = Table(*(column.index_select(0, rows) for column in table))
        batch.counted[count:] = 0
        with settings.passes():
            encoding = network.encode(batch.features)
            outputs, values = network.logits(encoding), network.value(encoding, batch.hidden)
            worth = network.worth(encoding) if network.sizes.surprises else None
        log_odds, entropy = self._log_odds_and_entropy(outputs, batch)
        change = (log_odds - batch.log_odds) * batch.counted
        ratio = change.exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        policy = -torch.min(ratio * batch.advantages, clipped * batch.advantages)
        value = (values - batch.value_targets).square()
        if worth is not None:
            value = value + ((worth * batch.surprises).sum(1) - batch.luck_targets).square()
        if network.scales:
            value = value / network.scales.value.square()
        report = torch.stack([policy, value, entropy, (ratio - 1 - change).detach()]) @ (
            batch.counted / minibatch
        )
        loss = report[0] + settings.value_weight * report[1] - entropy_weight * report[2]
        return self.optimiser.gradient(loss), report.detach()

    def _log_odds_and_entropy(self, outputs: Tensor, batch: Table) -> tuple[Tensor, Tensor]:
        """Of each action taken, and of each policy."""
        if self._network.sizes.continuous:
            log_spreads = self._network.log_spreads
            noise, total = (batch.actions - outputs) * (-log_spreads).exp(), log_spreads.sum()
            return -noise.square().sum(1) / 2 - total, (total + len(log_spreads) * _UNIT_ENTROPY).expand(
                len(noise)
            )
        logits = torch.where(batch.masks, outputs, ILLEGAL)
        # Two passes are faster than `exp`, which takes a slow path wherever it underflows.
        odds, log_odds = logits.softmax(1), logits.log_softmax(1)
        return log_odds.gather(1, batch.actions[:, None])[:, 0], -(odds * log_odds).sum(1)


def tables_of(rollouts: Sequence[Rollout], team: Team = ALONE) -> list[Table]:
    """With the advantages scaled to a mean of 0 and a spread of 1 over all of them."""
    tables = [
        Table(
            features=each.features,
            hidden=each.hidden,
            surprises=each.surprises,
            masks=each.masks,
            actions=each.actions,
            log_odds=each.log_odds,
            advantages=each.advantages,
            value_targets=each.advantages + each.values[:-1],
            luck_targets=each.advantages + each.luck,
            counted=torch.as_tensor(each.on_policy).float(),
        )
        for each in rollouts
    ]
    tables = [Table(*(torch.as_tensor(column).flatten(0, 1) for column in table)) for table in tables]
    advantages, counted = (
        torch.cat([getattr(table, name) for table in tables]) for name in ("advantages", "counted")
    )
    shares = counted / team.sum(counted.sum())
    mean = team.sum(advantages.dot(shares))
    spread = team.sum((advantages - mean).square().dot(shares)).sqrt() + 1e-8
    return [table._replace(advantages=(table.advantages - mean) / spread) for table in tables]
