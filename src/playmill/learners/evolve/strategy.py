"""A separable natural evolution strategy (Schaul and others, 2011), with mirrored noise and momentum."""

import numpy as np

from playmill.files import Arrays
from playmill.learners.evolve.genes import Genes
from playmill.learners.evolve.settings import EvolveSettings

Array = np.ndarray
_WIDEST = 4.0
"""How far a parameter's noise may adapt, each way."""


def utilities(fitness: Array) -> Array:
    """Weights by rank that fall to 0 at the median, less their mean. Equal fitness gets equal weight."""
    count = len(fitness)
    by_rank = np.maximum(0, np.log(count / 2 + 1) - np.log(np.arange(count, 0, -1)))
    _, groups, sizes = np.unique(fitness, return_inverse=True, return_counts=True)
    shared = np.add.reduceat(by_rank, sizes.cumsum() - sizes) / sizes
    return shared[groups] / by_rank.sum() - 1 / count


class Strategy:
    def __init__(self, genes: Genes, settings: EvolveSettings) -> None:
        self._genes, self._settings, self._first_spreads = (
            genes,
            settings.es,
            settings.mutation * genes.scales,
        )
        self._centre = genes.new()
        self._velocity, self._factors = np.zeros_like(self._centre), np.ones_like(self._centre)

    def state(self) -> Arrays:
        return {"centre": self._centre, "velocity": self._velocity, "factors": self._factors}

    def start_from(self, genome: Array) -> None:
        self._centre[:] = genome

    def favourites(self) -> list[Array]:
        """The centre drives no episode of its own, but is most often the best."""
        return [self._centre]

    def breed(self, out: Array, progress: float, random: np.random.Generator) -> None:
        self._spreads = self._first_spreads * self._factors * self._settings.final_spread**progress
        self._draws = self._genes.draw((len(out) + 1) // 2, random)
        mirrored = np.column_stack([self._draws, ~self._draws]).ravel()
        self._genes.mutate(self._centre[None], np.zeros(len(out), int), mirrored, self._spreads, out)

    def learn(self, genomes: Array, fitness: Array, random: np.random.Generator) -> None:
        settings = self._settings
        plus, minus = np.append(utilities(fitness), [0] * (len(fitness) % 2)).reshape(-1, 2).T
        direction, widening = self._genes.moments(self._draws, plus - minus, plus + minus)
        self._velocity[:] = (
            settings.momentum * self._velocity + settings.learning_rate * self._spreads * direction
        )
        self._centre += self._velocity
        self._factors[:] = np.clip(
            self._factors * np.exp(settings.spread_rate * widening), 1 / _WIDEST, _WIDEST
        )
