"""Fitness as the game has it: each chosen metric becomes a rank, and the ranks are weighted."""

from collections.abc import Callable, Mapping

import numpy as np

from playmill.engine.contract import Fused
from playmill.errors import InputError, unknown

Array = np.ndarray
NOVELTY = "novelty"


def ranks(values: Array) -> Array:
    """From 0 to 1 among the distinct values; 0.5 if there is only one, and 0 for NaN."""
    present, result = ~np.isnan(values), np.zeros(len(values))
    distinct, places = np.unique(values[present], return_inverse=True)
    result[present] = places / (len(distinct) - 1) if len(distinct) > 1 else 0.5
    return result


class Fitness:
    def __init__(self, fused: Fused, rewards: Mapping[str, int]) -> None:
        self._metrics, self._times = fused.metrics, np.isin(fused.metrics, fused.times)
        self._weights = {}
        for name, weight in (rewards or {fused.metrics[0]: 1}).items():
            if (plain := name.lower().replace("-", "_").replace(" ", "_")) not in (*fused.metrics, NOVELTY):
                raise unknown("reward", name, (*fused.metrics, NOVELTY))
            self._weights[plain] = weight
        self.needs_whole_episodes = any(map(self._weights.get, fused.of_whole_episodes))
        self._total = sum(map(abs, self._weights.values()))
        if not self._total:
            raise InputError("evolve.rewards: every weight is 0")

    def merits(self, table: Array) -> Array:
        """[..., metrics], with times turned into rates, so that a positive weight favours the quick."""
        return np.divide(1, table, out=table.copy(), where=self._times)

    def of(self, fetch_genomes: Callable[[], Array], table: Array) -> Array:
        """From [genomes, scenarios, tries, metrics]. Each trial is ranked apart, so all count alike."""
        trials = self.merits(table).reshape(len(table), -1, table.shape[-1]).T
        fitness = np.zeros(len(table))
        for name, weight in self._weights.items():
            if name == NOVELTY:
                genomes = fetch_genomes()
                fitness += weight * ranks(np.linalg.norm(genomes - genomes.mean(0), axis=1))
            else:
                fitness += weight * np.mean([ranks(each) for each in trials[self._metrics.index(name)]], 0)
        return fitness / self._total

    def lead(self, table: Array, rival: Array) -> tuple[float, float]:
        """Of one network over another, from their [scenarios, tries, metrics], by each scenario's worst try:
        the weights of the metrics in which it leads, less those in which it trails; then the return."""
        weights = np.array([self._weights.get(name, 0) for name in self._metrics])
        signs = np.where(weights < 0, -1, 1)
        own, other = ((signs * np.nan_to_num(self.merits(each))).min(1).mean(0) for each in (table, rival))
        return np.abs(weights) @ np.sign(own - other), own[0] - other[0]
