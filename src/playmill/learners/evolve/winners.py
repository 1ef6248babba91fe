"""The best networks so far. To become one, a network must beat it in the same test, from jittered starts."""

import numpy as np

from playmill.engine.population import trials_of
from playmill.files import Arrays
from playmill.learners.evolve.fitness import Fitness
from playmill.learners.evolve.sharded import Evaluates

Array = np.ndarray
FITTEST = "agent"
_FIRST_TRIES = 16


class Winners:
    def __init__(self, evaluator: Evaluates, fitness: Fitness, first: Array, tries: int, seed: int) -> None:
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

    def records(self) -> dict[str, float]:
        """Each winner's mean of the metric that it is known for."""
        names, held = (
            self._evaluator.fused.metrics,
            [(place, self.columns[place]) for place in self.holders()],
        )
        return {
            f"winner/{names[column]}": float(np.nanmean(self.tables[place, ..., column]))
            for place, column in held
        }

    def challenge(self, genomes: Array) -> int:
        """Gives the steps that the test took."""
        scenarios, tries = self.tables.shape[1:3]
        trials = trials_of(len(genomes), range(scenarios), tries, self._seed, exact=True)
        first = max(1, _FIRST_TRIES // scenarios)
        tables = self._evaluator.run(genomes, trials[..., :first])
        steps = tables[..., -1].sum()
        for genome, table, own in zip(genomes, tables, trials, strict=True):
            # More tries can only worsen a network's worst, and seldom raise its share, so most need no more.
            if self._titles(table) and first < tries:
                rest = self._evaluator.run(genomes, own[:, first:])
                table, steps = np.concatenate([table, rest], 1), steps + rest[..., -1].sum()
            for place in self._titles(table) if table.shape[1] == tries else ():
                self.genomes[place], self.tables[place] = genome, table
        return int(steps)

    def _titles(self, table: Array) -> list[int]:
        """The places of the winners that it would replace."""
        return [place for place in range(len(self.names)) if self._beats(table, place)]

    def _beats(self, table: Array, place: int) -> bool:
        """Being sure comes first: a result counts on a track only if every try there has it."""
        pair = table, self.tables[place]
        if place == 0:
            if not self.holders():
                return True
            own, other = (each[..., self._qualifier] for each in pair)
            # Short of sure, the share of good tries decides: the worst try would favour a dawdler.
            surer = own.min(1).sum() - other.min(1).sum(), own.mean(1).sum() - other.mean(1).sum()
            return (*surer, *self._fitness.lead(*pair)) > (0, 0, 0, 0)
        merits = [self._fitness.merits(each)[..., self.columns[place]] for each in pair]
        own, other = ((np.isfinite(each).all(1).sum(), np.nansum(each[:, 0])) for each in merits)
        return own > other
