"""The game's genetic algorithm: select parents, keep the fittest, and fill up with mutated children."""

import math
from collections.abc import Sequence

import numpy as np

from playmill.files import Arrays
from playmill.learners.evolve.genes import Genes
from playmill.learners.evolve.settings import EvolveSettings

Array = np.ndarray
_TOURNAMENT = 5


def adaptive_factor(shape: Sequence[int], parameters: int) -> float:
    layers = len(shape)
    divisor = 0.262982 + 0.050982 * math.log(parameters + 1) - 0.000139 * layers - 0.000278 * layers**2
    return min(max(0.516777 / divisor, 0.1), 10)


def select(fitness: Array, method: str, count: int, random: np.random.Generator) -> Array:
    if method == "best":
        return np.argsort(-fitness, kind="stable")[:count]
    if method == "tournament":
        drawn = random.integers(len(fitness), size=(count, _TOURNAMENT))
        return drawn[np.arange(count), fitness[drawn].argmax(1)]
    lead = fitness - fitness.min()
    return random.choice(len(fitness), count, p=lead / lead.sum() if lead.any() else None)


class Genetic:
    def __init__(self, genes: Genes, settings: EvolveSettings) -> None:
        self._genes, self._settings, population = genes, settings.ga, settings.population
        self._rate = settings.mutation * (
            adaptive_factor(genes.shape, genes.count) if settings.ga.adaptive else 1
        )
        self._parents = np.tile(genes.new(), (min(settings.ga.parents, population), 1))
        self._elites = np.tile(genes.new(), (min(settings.ga.elites, population - 1), 1))
        self._begun = np.zeros((), bool)

    def state(self) -> Arrays:
        return {"parents": self._parents, "elites": self._elites, "begun": self._begun}

    def start_from(self, genome: Array) -> None:
        self._parents[:], self._elites[:], self._begun[...] = genome, genome, True

    def favourites(self) -> list[Array]:
        return []

    def breed(self, out: Array, progress: float, random: np.random.Generator) -> None:
        genes, parents = self._genes, self._parents
        if not self._begun:
            blank = parents[:1] * ~genes.free
            genes.mutate(blank, np.zeros(len(out), int), genes.draw(len(out), random), genes.scales, out)
            return
        out[: len(self._elites)], children = self._elites, out[len(self._elites) :]
        whose = np.arange(len(children))
        if self._settings.crossover == "none":
            whose %= len(parents)
        else:
            parents = self._crossed(len(children), random)
        draws = genes.draw(len(children), random)
        genes.mutate(parents, whose, draws, self._rate * genes.scales, children, self._settings.decay)

    def _crossed(self, count: int, random: np.random.Generator) -> Array:
        first, second = self._parents[random.integers(len(self._parents), size=(2, count))]
        if self._settings.crossover == "uniform":
            return np.where(random.integers(2, size=first.shape, dtype=bool), first, second)
        cuts = random.integers(self._genes.count, size=(count, 1))
        return np.where(np.arange(self._genes.count) < cuts, first, second)

    def learn(self, genomes: Array, fitness: Array, inputs: Array, random: np.random.Generator) -> None:
        self._parents[:] = genomes[select(fitness, self._settings.selection, len(self._parents), random)]
        self._elites[:], self._begun[...] = genomes[select(fitness, "best", len(self._elites), random)], True
