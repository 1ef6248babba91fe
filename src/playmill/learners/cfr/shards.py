"""An iteration's traversals, in fixed shards. A shard gives the same bits on any thread or worker."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from playmill.agents.inference import Inference
from playmill.agents.network import Network
from playmill.engine.game import Game
from playmill.engine.threads import split
from playmill.learners.cfr.log import Log, joined
from playmill.learners.cfr.settings import CFRSettings
from playmill.learners.cfr.traverser import MAX_LOG_BYTES, Batches, Traverser
from playmill.learners.cluster import Cluster
from playmill.learners.learner import side_by_side

Array = np.ndarray


class Shards:
    def __init__(self, game: Game, settings: CFRSettings, threads: int, cluster: Cluster | None) -> None:
        self._settings, self._cluster = settings, cluster
        self._shards = split(settings.traversals, min(settings.shards or threads, settings.traversals))
        self._groups = split(len(self._shards), min(threads, len(self._shards)))
        self._room = MAX_LOG_BYTES // len(self._shards)
        self._traversers = [Traverser(game, settings.plan, settings.width, self._room) for _ in self._groups]

    def traverse(self, game: Game, network: Network, seed: int, seat: int) -> tuple[list[Log], list[Batches]]:
        """A log for each thread, valid until the next call; and how each shard used the network."""
        indices = [2 * np.arange(rows.start, rows.stop) + seat for rows in self._shards]
        if self._cluster:
            started = self._cluster.start(
                _on_worker, game, indices, network, seed, self._settings, self._room
            )
            done = [each.result() for each in started]
            logs = [joined([log for log, _ in done[group]]) for group in self._groups]
            return logs, [batches for _, batches in done]
        regrets, batches = Inference(network, self._settings.precision), list[Batches]()

        def in_turn(traverser: Traverser, own: Sequence[Array]) -> Log:
            traverser.game, logs = game, []
            for each in own:
                log = traverser.run(regrets, seed, each)
                logs.append(log if len(own) == 1 else joined([log]))
                batches.append(traverser.batches)
            return logs[0] if len(own) == 1 else joined(logs)

        work = zip(self._traversers, self._groups, strict=True)
        return side_by_side([partial(in_turn, each, indices[group]) for each, group in work]), batches


_workers_own = lru_cache(maxsize=1)(Traverser)


def _on_worker(
    game: Game, indices: Array, network: Network, seed: int, settings: CFRSettings, room: int
) -> tuple[Log, Batches]:
    traverser, regrets = (
        _workers_own(game, settings.plan, settings.width, room),
        Inference(network, settings.precision),
    )
    (log,) = side_by_side([partial(traverser.run, regrets, seed, indices)])
    return joined([log]), traverser.batches
