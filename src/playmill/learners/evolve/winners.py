"""The best networks so far. To become one, a network must beat it in the same test, from jittered starts."""

import numpy as np

from playmill.engine.population import Evaluator, trials_of
from playmill.files import Arrays
from playmill.learners.evolve.fitness import Fitness

Array = np.ndarray
FITTEST = "agent"


class Winners:
    def __init__(self, evaluator: Evaluator, fitness: Fitness, first: Array, tries: int, seed: int) -> None:
        self._evaluator, self._fitness, self._seed, fused = evaluator, fitness, seed, evaluator.fused
        self.names = [FITTEST, *fused.records]
        self.columns = [0, *map(fused.metrics.index, fused.records.values())]
        """The metric that each is known for."""
        self._qualifier = [fused.metrics.index(fused.qualifier)] if fused.qualifier else []
        self.genomes = np.tile(first, (len(self.names), 1))
        tries = max(1, tries // len(fused.scenarios))
        self.tables = np.full((len(self.names), len(fused.scenarios), tries, len(fused.metrics)), np.nan)

    def state(self) -> Arrays:
        return {"genomes": self.genomes, "tables": self.tables}

    def holders(self) -> list[int]:
        """The places of the winners that there are so far."""
        return [
            place
            for place, column in enumerate(self.columns)
            if np.isfinite(self.tables[place, ..., column]).any()
        ]

    def challenge(self, genomes: Array) -> int:
        """Gives the steps that the test took."""
        scenarios, tries = self.tables.shape[1:3]
        tables = self._evaluator.run(
            genomes, trials_of(len(genomes), range(scenarios), tries, self._seed, exact=True)
        )
        for genome, table in zip(genomes, tables, strict=True):
            held = self.holders()
            for place in range(len(self.names)):
                if place not in held or self._beats(table, place):
                    self.genomes[place], self.tables[place] = genome, table
        return int(tables[..., -1].sum())

    def _beats(self, table: Array, place: int) -> bool:
        """Being sure comes first: a result counts on a track only if every try there has it."""
        pair = table, self.tables[place]
        if place == 0:
            own, other = (each[..., self._qualifier].min(1).sum() for each in pair)
            return (own - other, *self._fitness.lead(*pair)) > (0, 0, 0)
        merits = [self._fitness.merits(each)[..., self.columns[place]] for each in pair]
        own, other = ((np.isfinite(each).all(1).sum(), np.nansum(each[:, 0])) for each in merits)
        return own > other
