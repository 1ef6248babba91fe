"""Evolution's episodes, on a cluster. A result depends only on its trial, so the cut makes no difference."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.engine.lanes import LANES
from playmill.engine.plain_pack import fused_of
from playmill.engine.population import Evaluator
from playmill.engine.threads import split
from playmill.learners.cluster import Cluster
from playmill.learners.evolve.stepwise import StepwiseEvaluator

Array = np.ndarray


class ShardedEvaluator:
    def __init__(self, game: Game, shape: tuple[int, ...], cluster: Cluster) -> None:
        self._game, self._shape, self._cluster, self.fused = game, shape, cluster, fused_of(game)

    def inputs_seen(self) -> Array:
        return self._inputs

    def run(self, genomes: Array, trials: Array) -> Array:
        flat, parts = trials.ravel(), []
        # A shard is at least a pack of lanes, so the first holds all the trials whose inputs are sampled.
        for rows in split(len(flat), max(1, min(self._cluster.workers, len(flat) // LANES))):
            own = flat[rows].copy()
            used, own["genome"] = np.unique(own["genome"], return_inverse=True)
            parts.append((genomes[used], own))
        tables, inputs = zip(
            *(each.result() for each in self._cluster.start(_run, self._game, parts, self._shape)),
            strict=True,
        )
        self._inputs = inputs[0]
        return np.concatenate(tables).reshape(*trials.shape, -1)


Evaluates = Evaluator | StepwiseEvaluator | ShardedEvaluator


def evaluator_for(
    game: Game, shape: Sequence[int], threads: int, device: Device = CPU, cluster: Cluster | None = None
) -> Evaluates:
    if cluster:
        return ShardedEvaluator(game, tuple(shape), cluster)
    return Evaluator(game, shape, threads, device) if game.compiled else StepwiseEvaluator(game, shape)


_workers_own = lru_cache(maxsize=4)(evaluator_for)


def _run(game: Game, part: tuple[Array, Array], shape: tuple[int, ...]) -> tuple[Array, Array]:
    evaluator = _workers_own(game, shape, 1)
    return evaluator.run(*(each.copy() for each in part)), evaluator.inputs_seen()
