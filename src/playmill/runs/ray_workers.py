"""A `Cluster` of Ray's actors, one on each core. Its tasks take twice as long to reach, and share workers."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import Any

from playmill.engine.game import Game
from playmill.errors import PlaymillError
from playmill.games.parcel import Parcel, game_in, parcel_of

_SECONDS_BETWEEN_COUNTS, _MOST_DEATHS, _MOST_WAITING = 2, 10, 1024


class _Worker:
    def take(self, parcel: Parcel) -> None:
        self._game = game_in(parcel)

    def run[T](self, job: Callable[..., T], *given: Any) -> T:
        return job(self._game, *given)


class RayWorkers:
    def __init__(self, ray: Any) -> None:
        self._ray, self._hire = ray, ray.remote(num_cpus=1)(_Worker).remote
        self._games: dict[Any, Game | None] = {}
        """Every worker, with the game that it holds."""
        self._idle, self._waiting = LifoQueue[Any](), ThreadPoolExecutor(_MOST_WAITING)
        self._lock, self._cores, self._count_at, self._closed = threading.Lock(), 0, 0.0, False

    @property
    def workers(self) -> int:
        """It also hires, when machines have joined or workers have died."""
        with self._lock:
            if time.monotonic() > self._count_at and not self._closed:
                self._cores = int(self._ray.cluster_resources().get("CPU", 0))
                self._count_at = time.monotonic() + _SECONDS_BETWEEN_COUNTS
                for _ in range(len(self._games), self._cores):
                    self._games[worker := self._hire()] = None
                    # Not before, since it may wait for a core for ever.
                    ready = worker.__ray_ready__.remote().future()
                    ready.add_done_callback(lambda _, worker=worker: self._idle.put(worker))
        return max(1, self._cores)

    def start[T](
        self, job: Callable[..., T], game: Game, parts: Sequence[Any], *shared: Any
    ) -> list[Future[T]]:
        return [self._waiting.submit(self._finish, job, game, part, *shared) for part in parts]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._games:
                self._ray.kill(worker)
        self._waiting.shutdown(cancel_futures=True)

    def _finish[T](self, job: Callable[..., T], game: Game, *given: Any) -> T:
        for _ in range(_MOST_DEATHS):
            worker = self._next_idle()
            try:
                if self._games[worker] is not game:
                    self._ray.get(worker.take.remote(parcel_of(game)))
                    self._games[worker] = game
                return self._ray.get(worker.run.remote(job, *given))
            except (self._ray.exceptions.RayActorError, self._ray.exceptions.ObjectLostError):
                with self._lock:
                    self._ray.kill(worker)
                    del self._games[worker]
            finally:
                if worker in self._games:
                    self._idle.put(worker)
        raise PlaymillError(f"{_MOST_DEATHS} workers died on one job; the usual cause is too little memory")

    def _next_idle(self) -> Any:
        while self.workers and not self._closed:
            with suppress(Empty):
                return self._idle.get(timeout=0.2)
        raise PlaymillError("the cluster was closed")
