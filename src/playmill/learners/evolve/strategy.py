"""An evolution strategy with mirrored noise and the recombination weights of CMA-ES (Hansen, 2016).

Sensors differ in scale and move together, so plain noise on the first layer would mostly shift its biases.
As in ARS (Mania and others, 2018) the search is over whitened inputs. Here only the noise is transformed, so
the network still takes its inputs raw.
"""

import numpy as np

from playmill.engine.device import DeviceArray
from playmill.engine.lane_network import layers_of
from playmill.files import Arrays
from playmill.learners.evolve.genes import Genes
from playmill.learners.evolve.settings import EvolveSettings

Array = np.ndarray
_INPUT_MEMORY = 0.95
# Whitened inputs get this spread, unless their own is near the floor or under it.
_INPUT_SPREAD, _SPREAD_FLOOR = 0.5, 0.12


def utilities(fitness: Array) -> Array:
    """Weights by rank that fall to 0 at the median, less their mean. Equal fitness gets equal weight."""
    count = len(fitness)
    by_rank = np.maximum(0, np.log(count / 2 + 1) - np.log(np.arange(count, 0, -1)))
    _, groups, sizes = np.unique(fitness, return_inverse=True, return_counts=True)
    shared = np.add.reduceat(by_rank, sizes.cumsum() - sizes) / sizes
    return shared[groups] / by_rank.sum() - 1 / count


def whitening(moments: Array) -> Array:
    """Turns a layer over whitened inputs into the same layer over raw ones. Both end with their biases."""
    matrix = np.eye(len(moments), dtype=np.float32)
    if count := moments[-1, -1]:
        mean = moments[-1, :-1] / count
        variances, axes = np.linalg.eigh(moments[:-1, :-1] / count - np.outer(mean, mean))
        matrix[:-1, :-1] = _INPUT_SPREAD * (axes / np.sqrt(variances.clip(0) + _SPREAD_FLOOR**2)) @ axes.T
        matrix[-1, :-1] = -mean @ matrix[:-1, :-1]
    return matrix


class Strategy:
    def __init__(self, genes: Genes, settings: EvolveSettings) -> None:
        self._genes, self._settings, self._first_spreads = (
            genes,
            settings.es,
            settings.mutation * genes.scales,
        )
        self._centre = genes.new()
        # A start that ignores its inputs has no habits to unlearn.
        self._first_layer(self._centre)[self._first_layer(genes.free)] = 0
        self._average = self._centre.copy()
        self._moments = np.zeros((genes.shape[0] + 1,) * 2)
        """Of the inputs with a 1 appended: a fading sum of their products."""

    def state(self) -> Arrays:
        return {"centre": self._centre, "average": self._average, "moments": self._moments}

    def start_from(self, genome: Array) -> None:
        self._centre[:] = self._average[:] = genome

    def favourites(self) -> list[Array]:
        """These are better than the children, which the noise has spoilt."""
        return [self._centre, self._average]

    def breed(self, out: DeviceArray, progress: float, random: np.random.Generator) -> None:
        self._spreads = self._first_spreads * self._settings.final_mutation**progress
        children = self._genes.children((len(out) + 1) // 2, random)
        self._draws, self._whitening = children["draw"].copy(), whitening(self._moments)
        children = children.repeat(2)
        children["sign"][1::2] = -1
        self._genes.breed(self._centre[None], children, self._spreads, out)
        self._genes.reshape_noise(self._centre, children, self._spreads, self._whitening, out)

    def learn(self, genomes: DeviceArray, fitness: Array, inputs: Array, random: np.random.Generator) -> None:
        plus, minus = np.append(utilities(fitness), [0] * (len(fitness) % 2)).reshape(-1, 2).T
        step = self._settings.learning_rate * self._spreads * self._genes.summed(self._draws, plus - minus)
        self._first_layer(step)[:] = self._whitening @ self._first_layer(step)
        self._centre += step
        self._average += self._settings.averaging * (self._centre - self._average)
        seen = np.column_stack([inputs, np.ones(len(inputs))])
        self._moments[:] = _INPUT_MEMORY * self._moments + seen.T @ seen

    def _first_layer(self, genome: Array) -> Array:
        return next(layers_of(genome, self._genes.shape))
