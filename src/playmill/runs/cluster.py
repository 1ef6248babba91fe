"""A `Cluster` on Ray: one that is running at an address, or a private one on this machine."""

import json
import logging
import os
import secrets
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from unittest import mock

from playmill import games
from playmill.engine.game import Game
from playmill.engine.threads import available_cores
from playmill.errors import InputError, PlaymillError
from playmill.extras import library

T = TypeVar("T")
LOCAL = "local"
_SECONDS_BETWEEN_COUNTS, _RETRIES = 5, 20


class _Parcel(NamedTuple):
    """A game, for a machine that has none of the user's files."""

    named_as: str
    options: str
    files: tuple[tuple[str, bytes], ...]
    sources: tuple[tuple[str, bytes], ...]


@contextmanager
def cluster_at(address: str | None) -> Iterator["RayCluster | None"]:
    if address is None:
        yield None
        return
    # Ray reads some of these when it is imported, and its processes inherit them.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0"}
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this is what keeps Ray on loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _token(),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, quiet | (private if address == LOCAL else {})))
        ray = library("ray", "ray")
        if ray.is_initialized():
            if address == LOCAL:
                raise InputError('this program has already started Ray: pass cluster="auto" to use that')
        else:
            stack.callback(ray.shutdown)
            _connect(ray, address)
        try:
            yield RayCluster(ray)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, PlaymillError):
                raise error.cause from None
            raise
        except ray.exceptions.RayError as error:
            raise PlaymillError(f"the cluster failed: {str(error).strip()}") from None


@cache
def _token() -> str:
    """Ray keeps the first that a process gives it."""
    return secrets.token_hex(32)


def _connect(ray: Any, address: str) -> None:
    options = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        if address == LOCAL:
            # This server asks the clouds' metadata addresses even with usage reports off, and has no switch.
            stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
            stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            options |= {"num_cpus": available_cores(), "num_gpus": 0, "include_dashboard": False}
        try:
            ray.init(address, **options)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputError(f"cluster {address}: {str(error).strip()}") from None


class RayCluster:
    def __init__(self, ray: Any) -> None:
        self._ray, self._task = ray, ray.remote(max_retries=_RETRIES)(_run_job)
        self._counted = 0, 0.0
        self._send = lru_cache(maxsize=8)(lambda game: ray.put(_parcel_of(game)))

    @property
    def workers(self) -> int:
        if time.monotonic() > self._counted[1]:
            cores = int(self._ray.cluster_resources().get("CPU", 0))
            self._counted = max(1, cores), time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return self._counted[0]

    def start(self, job: Callable[..., T], game: Game, parts: Sequence[Any], *shared: Any) -> list[Future[T]]:
        return [self._task.remote(job, self._send(game), part, *shared).future() for part in parts]


def _parcel_of(game: Game) -> _Parcel:
    family = games.family_of(game)
    if family.named_as is None:
        raise InputError(f"{game.name} must be in a file of its own to reach a cluster")
    paths = {Path(path): text for path, text in family.sources.items()}
    folder = next(iter(paths), Path()).parent
    # What it imports from elsewhere must be installed on every machine.
    beside = {path.relative_to(folder).as_posix(): paths[path] for path in paths if folder in path.parents}
    options = game.options.model_dump_json()
    return _Parcel(next(iter(beside), family.named_as), options, (*game.files.items(),), (*beside.items(),))


def _run_job(job: Callable[..., T], parcel: _Parcel, part: Any, *shared: Any) -> T:
    return job(_game_in(parcel), part, *shared)


@lru_cache(maxsize=8)
def _game_in(parcel: _Parcel) -> Game:
    name = str(Path(_unpacked(parcel.sources).name, parcel.named_as)) if parcel.sources else parcel.named_as
    return games.named(name, json.loads(parcel.options), dict(parcel.files))


@cache
def _unpacked(sources: tuple[tuple[str, bytes], ...]) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="playmill-")
    for name, text in sources:
        (path := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    return folder
