"""Fits a network to a reservoir: the advantage network to regrets, the strategy network to policies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from playmill.agents.network import ILLEGAL, Network
from playmill.engine.game import Game
from playmill.engine.threads import split
from playmill.learners.cfr.log import Log
from playmill.learners.cfr.reservoir import Reservoir
from playmill.learners.cfr.settings import CFRSettings, FitSettings
from playmill.learners.learner import Metrics, between, summed, useful_threads
from playmill.learners.optimiser import Optimiser

Array = np.ndarray
MAX_GRADIENT_NORM = 1.0


class Rows(NamedTuple):
    features: Tensor
    masks: Tensor
    targets: Tensor
    shares: Tensor
    """[rows, 1]: each row's share of the loss."""


class Fitter(ABC):
    name: Literal["advantage", "strategy"]

    def __init__(self, game: Game, network: Network, settings: CFRSettings, threads: int) -> None:
        self.network, self._settings = network, settings
        self._fit: FitSettings = getattr(settings, self.name)
        self.optimiser = Optimiser(network.parameters(), network.hidden_matrices())
        self.reservoir = Reservoir(self._fit.reservoir, game.state_dtype)
        self.threads = useful_threads(threads, self._fit.minibatch, network)

    @abstractmethod
    def _store(self, log: Log, round: int, random: np.random.Generator) -> None: ...

    @abstractmethod
    def _scales(self) -> tuple[Array, Array]:
        """Each row's share of the loss, and the divisor that turns its sums into its targets."""

    @abstractmethod
    def _loss(self, outputs: Tensor, rows: Rows) -> Tensor: ...

    def learn(
        self, game: Game, logs: Sequence[Log], round: int, progress: float, random: np.random.Generator
    ) -> Metrics:
        for log in logs:
            self._store(log, round, random)
        settings, total = self._fit, torch.zeros((), device=self.network.device)
        rate = between(settings.learning_rate, settings.final_learning_rate, progress)
        for parts in self._minibatches(game, random) if len(self.reservoir) else ():
            gradient, loss = summed([partial(self._gradient, part) for part in parts])
            self.optimiser.apply(gradient, rate, MAX_GRADIENT_NORM)
            total += loss
        return {
            f"loss/{self.name}": float(total) / settings.steps,
            f"reservoir/{self.name}": len(self.reservoir),
        }

    def _minibatches(self, game: Game, random: np.random.Generator) -> Iterator[list[Callable[[], Rows]]]:
        """For each step, what each thread calls to get its rows."""
        settings, (shares, divisors) = self._fit, self._scales()
        get_rows = partial(self._rows, game, divisors)
        if len(shares) <= settings.minibatch:
            whole = get_rows(np.arange(len(shares)), shares)
            yield from repeat([lambda: whole], settings.steps)
            return
        bounds, even = shares.cumsum()[:-1], np.full(settings.minibatch, 1 / settings.minibatch)
        for _ in range(settings.steps):
            # One row from each equal slice of the weight: less noise than independent draws.
            rows = bounds.searchsorted((np.arange(len(even)) + random.random(len(even))) * even)
            yield [partial(get_rows, rows[part], even[part]) for part in split(len(rows), self.threads)]

    def _rows(self, game: Game, divisors: Array, rows: Array, shares: Array) -> Rows:
        loops, states = game.loops, self.reservoir.states.take(rows)
        masks, packed = loops.masks(states), self.reservoir.sums.take(rows, 0) / divisors[rows, None]
        targets = np.zeros(masks.shape, np.float32)
        targets[masks] = packed[np.arange(packed.shape[1]) < masks.sum(1, keepdims=True)]
        features = loops.observe(states, loops.status(states)[0])
        return Rows(*map(self.network.tensor, (features, masks, targets, shares[:, None].astype(np.float32))))

    def _gradient(self, get_rows: Callable[[], Rows]) -> tuple[Tensor, Tensor]:
        rows = get_rows()
        loss = self._loss(self.network.logits(self.network.encode(rows.features)), rows)
        return self.optimiser.gradient(loss), loss.detach()


class RegretFitter(Fitter):
    name = "advantage"

    def _store(self, log: Log, round: int, random: np.random.Generator) -> None:
        self.reservoir.add(
            log, log.regrets, log.nodes["own"], self._settings.discounts.of_regrets(round), random
        )

    def _scales(self) -> tuple[Array, Array]:
        """Regret matching ignores scale. So what `emphasis` takes from a row's share goes into its target,
        which keeps the policy right for states that the network cannot tell apart. And since mean regrets
        shrink as play improves, the targets' mean square is held at 1."""
        shares = self.reservoir.weights**self._settings.advantage.emphasis
        shares /= shares.sum()
        mean_square = (np.einsum("ij,ij->i", self.reservoir.sums, self.reservoir.sums) / shares).sum()
        return shares, shares * (np.sqrt(mean_square) or 1)

    def _loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        return ((outputs - rows.targets).square() * (rows.masks * rows.shares)).sum()


class StrategyFitter(Fitter):
    name = "strategy"

    def _store(self, log: Log, round: int, random: np.random.Generator) -> None:
        # A seat that follows its policy reaches each state as often as the average should weigh it.
        settings, offered = self._settings, ~log.nodes["own"]
        if settings.variant == "baseline":
            lengths = log.traversals["nodes"]
            brisk = lengths <= np.quantile(lengths, 1 - settings.baseline.longest_share)
            offered = (random.random(len(offered)) < settings.baseline.strategy_share) & brisk[
                log.nodes["traversal"]
            ]
        self.reservoir.add(log, log.odds, offered, settings.discounts.of_strategies(round), random)

    def _scales(self) -> tuple[Array, Array]:
        weights = self.reservoir.weights
        return weights / weights.sum(), weights

    def _loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        return (
            torch.where(rows.masks, outputs, ILLEGAL).log_softmax(1) * (rows.targets * -rows.shares)
        ).sum()
