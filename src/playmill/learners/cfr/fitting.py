"""Fits a network to a reservoir: the advantage network to regrets, the strategy network to policies."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from playmill.agents.network import ILLEGAL, Network
from playmill.engine.game import Game
from playmill.engine.threads import split
from playmill.learners.cfr.reservoir import Reservoir
from playmill.learners.cfr.settings import FitSettings
from playmill.learners.learner import between, summed, useful_threads
from playmill.learners.optimiser import Optimiser

Array = np.ndarray
MAX_GRADIENT_NORM = 1.0


class Rows(NamedTuple):
    features: Tensor
    masks: Tensor
    targets: Tensor
    shares: Tensor
    """[rows, 1]: each row's share of the loss."""


Loss = Callable[[Tensor, Rows], Tensor]


def squared_error(outputs: Tensor, rows: Rows) -> Tensor:
    return ((outputs - rows.targets).square() * (rows.masks * rows.shares)).sum()


def cross_entropy(outputs: Tensor, rows: Rows) -> Tensor:
    return (torch.where(rows.masks, outputs, ILLEGAL).log_softmax(1) * (rows.targets * -rows.shares)).sum()


class Fitter:
    def __init__(self, game: Game, network: Network, loss: Loss, settings: FitSettings, threads: int) -> None:
        self.network, self._loss, self._settings = network, loss, settings
        self.optimiser = Optimiser(network.parameters(), network.hidden_matrices())
        self.reservoir = Reservoir(settings.reservoir, game.state_dtype)
        self.threads = useful_threads(min(threads, settings.minibatch), settings.minibatch, network)

    def fit(self, game: Game, progress: float, random: np.random.Generator, scale=None) -> float:
        """Gives the mean loss."""
        settings, total = self._settings, 0.0
        if not len(self.reservoir):
            return total
        self._scale = scale
        rate = between(settings.learning_rate, settings.final_learning_rate, progress)
        for parts in self._minibatches(game, random):
            gradient, loss = summed([partial(self._gradient, part) for part in parts])
            self.optimiser.apply(gradient, rate, MAX_GRADIENT_NORM)
            total += loss.item()
        return total / settings.steps

    def _minibatches(self, game: Game, random: np.random.Generator) -> Iterator[list[Callable[[], Rows]]]:
        """For each step, what each thread calls to get its rows."""
        settings, shares = self._settings, self.reservoir.weights**self._settings.emphasis
        shares /= shares.sum()
        if len(shares) <= settings.minibatch:
            whole = self._rows(game, np.arange(len(shares)), shares)
            yield from repeat([lambda: whole], settings.steps)
            return
        bounds, even = shares.cumsum()[:-1], np.full(settings.minibatch, 1 / settings.minibatch)
        for _ in range(settings.steps):
            # One row from each equal slice of the weight: less noise than independent draws.
            rows = bounds.searchsorted((np.arange(len(even)) + random.random(len(even))) * even)
            yield [partial(self._rows, game, rows[part], even[part]) for part in split(len(rows), self.threads)]

    def _rows(self, game: Game, rows: Array, shares: Array) -> Rows:
        loops, reservoir = game.loops, self.reservoir
        states = reservoir.states.take(rows)
        masks, means = loops.masks(states), reservoir.sums[rows] / reservoir.weights[rows, None]
        if self._scale:
            means = self._scale(means, reservoir.weights[rows, None])
        targets = np.zeros(masks.shape, np.float32)
        targets[masks] = means[np.arange(means.shape[1]) < masks.sum(1, keepdims=True)]
        features = loops.observe(states, loops.status(states)[0])
        return Rows(*map(torch.from_numpy, (features, masks, targets, shares[:, None].astype(np.float32))))

    def _gradient(self, get_rows: Callable[[], Rows]) -> tuple[Tensor, Tensor]:
        rows = get_rows()
        loss = self._loss(self.network.logits(self.network.encode(rows.features)), rows)
        return self.optimiser.gradient(loss), loss.detach()
