"""The game's genetic algorithm: select parents, keep the fittest, and fill up with mutated children."""

import math
from collections.abc import Sequence

import numpy as np

from playmill.engine.device import DeviceArray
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

    def breed(self, out: DeviceArray, progress: float, random: np.random.Generator) -> None:
        genes, parents, crossover, kept = (
            self._genes,
            self._parents,
            self._settings.crossover,
            len(self._elites),
        )
        children = genes.children(len(out), random)
        if not self._begun:
            genes.breed(parents[:1] * ~genes.free, children, genes.scales, out)
            return
        children = children[kept:]
        if crossover == "none":
            children["first"] = np.arange(len(children)) % len(parents)
        else:
            children["first"], children["second"] = random.integers(len(parents), size=(2, len(children)))
        if crossover == "single-point":
            children["cut"] = random.integers(genes.count, size=len(children))
        elif crossover == "uniform":
            children["coins"] = genes.draw(len(children), random)
        genes.device.fill(out[:kept], self._elites)
        genes.breed(parents, children, self._rate * genes.scales, out[kept:], self._settings.decay)

    def learn(self, genomes: DeviceArray, fitness: Array, inputs: Array, random: np.random.Generator) -> None:
        for kept, method in (self._parents, self._settings.selection), (self._elites, "best"):
            kept[:] = self._genes.device.get(genomes[select(fitness, method, len(kept), random)])
        self._begun[...] = True
