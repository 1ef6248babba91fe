"""Plays with the newest snapshot of the weights, and records what happens."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from playmill.agents.dreamer.mind import decide, forget, new_memories
from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.spaces import Controls
from playmill.engine.environment import Environment
from playmill.learners.dreamer.recorder import Recorder, seen_in

_REMEMBERED_DELAYS = 1000


class Actor:
    def __init__(
        self,
        environment: Environment,
        controls: Controls,
        recorder: Recorder,
        like: Model,
        seed: int,
        on_gpu: bool,
    ) -> None:
        self._environment, self._controls, self.recorder = environment, controls, recorder
        self._memories = new_memories(like, seed, np.arange(len(environment.terminated)))
        # A lower number is a higher priority.
        self._on_stream = (
            partial(torch.cuda.stream, torch.cuda.Stream(priority=-1)) if on_gpu else nullcontext
        )
        self._model = Model(like.spaces, like.settings)
        with self._on_stream():
            self._model.use(like.weights.to("cuda" if on_gpu else "cpu", copy=True))
        self._published = self._in_use = like.weights
        self.delays = deque[float](maxlen=_REMEMBERED_DELAYS)
        """Seconds from when each of the latest decisions was due until it was made."""
        self.failure: Exception | None = None
        """What stopped it while it played by the clock."""
        self._decide(self._memories.copy())

    def publish(self, weights: Tensor) -> None:
        """Nothing may change them afterwards. The actor takes them over between two decisions."""
        self._published = weights

    def play(self, turns: int) -> None:
        self._take_weights()
        for _ in range(turns):
            self._step(time.perf_counter())

    @contextmanager
    def playing(self, rate: float | None, stop: threading.Event) -> Iterator[None]:
        """On a thread of its own, by the clock, whatever the learner and the checkpoints are doing.

        With no `rate`, the environment keeps the time.
        """
        thread = threading.Thread(
            target=self._keep_time, args=(1 / rate if rate else 0, stop), name="playmill-actor"
        )
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _keep_time(self, period: float, stop: threading.Event) -> None:
        torch.set_num_threads(1)
        due = time.perf_counter()
        try:
            while not stop.wait(due - time.perf_counter()):
                self._step(due)
                self._take_weights()
                # Decisions that were missed are not made up for.
                due = max(due + period, time.perf_counter())
        except Exception as error:
            self.failure = None if stop.is_set() else error

    def _step(self, due: float) -> None:
        self._decide(self._memories)
        self.delays.append(time.perf_counter() - due)
        actions = self._controls.for_game(self._memories["action"])
        self._environment.advance(actions)
        applied = self._memories["action"] = self._controls.for_model(actions)
        forget(self._memories, self.recorder.record(applied))

    def _decide(self, memories: np.ndarray) -> None:
        with self._on_stream():
            decide(self._model, seen_in(self._environment), self._environment.masks, memories, greedy=False)

    def _take_weights(self) -> None:
        if (newest := self._published) is not self._in_use:
            with self._on_stream():
                self._model.weights.copy_(newest)
            self._in_use = newest
