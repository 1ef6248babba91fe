"""Regrets for long games, from a learnt baseline in place of importance weights.

As in ESCHER (McAleer and others, 2023), a Q network gives every action's advantage. Here Q is the critic's
value, which sees what is hidden, plus a head of advantages that are centred on the policy. As in
VR-DeepDCFR+ (Xu and others, 2025), the regrets need no reservoir: the network decays its own last output.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from playmill.agents.inference import ROWS_PER_PASS
from playmill.agents.network import Dense, Encoding, Network
from playmill.engine.contract import FEATURES, HIDDEN, SURPRISE
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.learners.cfr.fitting import MAX_GRADIENT_NORM
from playmill.learners.cfr.log import Log
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.learner import Metrics, between, side_by_side, summed, useful_threads
from playmill.learners.optimiser import Optimiser
from playmill.learners.returns import fill_advantages
from playmill.learners.shaping import Shaping

Array = np.ndarray


class Table(NamedTuple):
    """One thread's decisions, game after game. Values are from the mover's side."""

    states: Array
    seats: Array
    actions: Array
    policies: Array
    surprises: Array
    """Of the step that followed."""
    kept_regrets: Array
    q_targets: Array
    luck_targets: Array


class AdvantageHead(nn.Module):
    def __init__(self, network: Network, generator: torch.Generator) -> None:
        super().__init__()
        sizes, width = network.sizes, network.settings.width
        self.grouped = Dense(width, sizes.group_actions, 0.01, generator)
        self.others = Dense(width, sizes.other_actions, 0.01, generator) if sizes.other_actions else None

    def forward(self, encoding: Encoding, policies: Tensor) -> Tensor:
        """[batch, actions], with a mean of 0 under the policies."""
        raw = self.grouped(encoding.groups).flatten(1)
        if self.others:
            raw = torch.cat([raw, self.others(encoding.whole)], 1)
        return raw - (raw * policies).sum(1, keepdim=True)


class BaselineRegrets:
    def __init__(
        self, game: Game, network: Network, settings: CFRSettings, threads: int, generator: torch.Generator
    ) -> None:
        if not network.settings.critic:
            raise InputError("cfr.network.critic: the baseline variant needs a critic")
        self.network, self._head = network, AdvantageHead(network, generator).to(network.device)
        self._fit, self._settings = settings.advantage, settings.baseline
        self.threads = useful_threads(threads, self._fit.minibatch, network)
        self._shaping = Shaping(settings.baseline.reward, game.action_names)
        self.optimiser = Optimiser(
            [*network.parameters(), *self._head.parameters()], network.hidden_matrices()
        )

    def learn(
        self, game: Game, logs: Sequence[Log], round: int, progress: float, random: np.random.Generator
    ) -> Metrics:
        """One pass over the decisions."""
        fit, settings = self._fit, self._settings
        rate = between(fit.learning_rate, fit.final_learning_rate, progress)
        optimism = between(settings.optimism, settings.final_optimism, progress)
        tables = side_by_side([partial(self.assess, game, log) for log in logs])
        sizes = [len(table.states) for table in tables]
        steps, losses = max(1, min(sum(sizes) // fit.minibatch, *sizes)), []
        for parts in zip(*(np.array_split(random.permutation(size), steps) for size in sizes), strict=True):
            job = partial(self._gradient, game, optimism, sum(map(len, parts)))
            gradient, loss = summed([partial(job, *each) for each in zip(tables, parts, strict=True)])
            self.optimiser.apply(gradient, rate, MAX_GRADIENT_NORM)
            losses.append(loss)
        return dict(
            zip(("loss/advantage", "loss/baseline"), torch.stack(losses).mean(0).tolist(), strict=True)
        )

    def assess(self, game: Game, log: Log) -> Table:
        """Targets by Q(λ) (Harutyunyan and others, 2016), with luck taken out."""
        order = log.in_order()
        nodes, states = log.nodes.take(order), log.states.take(order)
        seats = nodes["seat"].astype(np.int64)
        actions = log.actions[nodes["first"] + nodes["taken"]].astype(np.int64)
        policies, goes_on = log.policies(order, len(game.action_names)), np.roll(nodes["depth"], -1) > 0
        surprises = np.roll(_observed(game, SURPRISE, states, seats), -1, 0)
        surprises[~goes_on] = 0
        targets = np.empty_like(policies), *np.empty((2, len(order)), np.float32)
        table = Table(states, seats, actions, policies, surprises, *targets)
        values, taken, luck = self._predict(game, table)
        side = np.where(nodes["own"], np.float32(1), np.float32(-1))
        rewards = self._shaping.of_moves(side * nodes["reward"].astype(np.float32), actions)
        returns = side * log.traversals["value"][nodes["traversal"]]
        rewards[~goes_on] += self._shaping.of_endings(returns[~goes_on])
        carry, traces = side * np.roll(side, -1) * goes_on, np.full_like(side, self._settings.trace)
        errors = np.empty((len(order), 1), np.float32)
        columns = rewards - luck - taken, carry, np.append(values, values[:1]), traces
        fill_advantages(*(column.reshape(-1, 1) for column in columns), errors)
        table.q_targets[:], table.luck_targets[:] = values + taken + errors[:, 0], luck + errors[:, 0]
        return table

    @torch.inference_mode()
    def _predict(self, game: Game, table: Table) -> Array:
        """Fill in the kept regrets. Gives each value, advantage of the action taken, and luck."""
        predicted = np.empty((3, len(table.states)), np.float32)
        for start in range(0, len(table.states), ROWS_PER_PASS):
            rows = slice(start, start + ROWS_PER_PASS)
            regrets, _, *rest = self._forward(game, Table(*(column[rows] for column in table)))
            table.kept_regrets[rows], predicted[:, rows] = (
                regrets.relu_().mul_(self._settings.decay).cpu(),
                torch.stack(rest).cpu(),
            )
        return predicted

    def _forward(self, game: Game, rows: Table) -> tuple[Tensor, ...]:
        network = self.network
        features, hidden = (
            self.network.tensor(_observed(game, name, rows.states, rows.seats)) for name in (FEATURES, HIDDEN)
        )
        encoding = network.encode(features)
        values, advantages = (
            network.value(encoding, hidden),
            self._head(encoding, self.network.tensor(rows.policies)),
        )
        taken = advantages.gather(1, self.network.tensor(rows.actions)[:, None])[:, 0]
        luck = torch.zeros_like(values)
        if network.sizes.surprises:
            luck = (network.worth(encoding) * self.network.tensor(rows.surprises)).sum(1)
        return network.logits(encoding), advantages, values, taken, luck

    def _gradient(
        self, game: Game, optimism: float, minibatch: int, table: Table, chosen: Array
    ) -> tuple[Tensor, Tensor]:
        rows = Table(*(column.take(chosen, 0) for column in table))
        regrets, advantages, values, taken, luck = self._forward(game, rows)
        kept, q_targets, luck_targets = map(
            self.network.tensor, (rows.kept_regrets, rows.q_targets, rows.luck_targets)
        )
        targets = kept.add_(advantages.detach()).add_(optimism)
        errors = ((regrets - targets) * self.network.tensor(game.loops.masks(rows.states))).flatten()
        baseline = (values + taken - q_targets).square().sum()
        if self.network.sizes.surprises:
            baseline = baseline + (luck - luck_targets).square().sum()
        losses = torch.stack([errors.dot(errors), baseline]) / minibatch
        return self.optimiser.gradient(self._settings.regret_weight * losses[0] + losses[1]), losses.detach()


def _observed(game: Game, name: str, states: Array, seats: Array) -> Array:
    if name not in game.observations:
        return np.zeros((len(states), 0), np.float32)
    return game.loops.observe(states, seats, name)
