"""Connects to a Ray cluster that is running at an address, or starts a private one on this machine."""

import logging
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any
from unittest import mock

from playmill.engine.threads import available_cores
from playmill.errors import InputError, PlaymillError
from playmill.extras import library
from playmill.runs.ray_workers import RayWorkers

LOCAL = "local"


@contextmanager
def cluster_at(address: str | None) -> Iterator[RayWorkers | None]:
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
            yield stack.enter_context(closing(RayWorkers(ray)))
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
