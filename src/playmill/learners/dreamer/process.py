"""A `School` in a process of its own, at a lower priority. Calls and answers go through its pipes.

When the parent dies the pipe closes, and the child ends.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from playmill.children import start_child
from playmill.errors import PlaymillError
from playmill.files import Arrays
from playmill.learners.dreamer.replay import Catalogue
from playmill.learners.dreamer.school import Plan, School
from playmill.learners.learner import Metrics

_NICENESS = 10
# Otherwise glibc gives large tensors back to the system, and each update faults their pages in anew.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
# And otherwise PyTorch's cache on a GPU fragments, which takes room from a game.
_KEEP_MEMORY["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"


class SchoolProcess:
    """It starts at once, and is ready after `begin`."""

    def __init__(self) -> None:
        priority = getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
        self._process = start_child(__name__, _KEEP_MEMORY, creationflags=priority)

    def begin(self, plan: Plan, state: Arrays) -> None:
        self._call("begin", plan, state)

    def learn(self, replay: Catalogue, updates: int, progress: float) -> Metrics:
        return self._call("learn", replay, updates, progress)

    def weights(self) -> np.ndarray:
        return self._call("weights")

    def state(self) -> Arrays:
        return self._call("state")

    def check(self) -> None:
        if self._process.poll() is not None:
            raise self._death()

    def close(self) -> None:
        """It holds nothing that a checkpoint has not asked for."""
        self._process.kill()
        with suppress(OSError), self._process:
            pass

    def _call(self, *request: Any) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        try:
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            answer, failure = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise self._death() from None
        if failure:
            raise PlaymillError(f"the learner failed: {failure}")
        return answer

    def _death(self) -> PlaymillError:
        status = self._process.wait()
        cause = (
            f"exited with status {status}" if status >= 0 else f"was ended by {signal.Signals(-status).name}"
        )
        hint = ", as when memory runs out" if status == -9 else ""
        return PlaymillError(f"the learner's process {cause}{hint}, so the actor has stopped")


def _serve() -> None:
    # Both reach the whole group, and the parent then asks for a last checkpoint.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # What a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            name, *arguments = pickle.load(sys.stdin.buffer)
            answer = failure = None
            try:
                if name == "begin":
                    school = School(*arguments)
                else:
                    answer = getattr(school, name)(*arguments)
            except Exception as error:
                failure = (
                    str(error) if isinstance(error, PlaymillError) else f"{type(error).__name__}: {error}"
                )
            pickle.dump((answer, failure), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
