"""Batches of sequences, read and sent to the learner's device while it works on the one before."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from playmill.learners.dreamer.replay import Catalogue, fill_sequence
from playmill.learners.dreamer.settings import DreamerSettings

Sequences = dict[str, Tensor]
"""The fields of replay's steps, and `demo`, as [time, sequences, ...]."""
_UNUSED = ("checksum", "decisions")


class Feeder:
    def __init__(
        self, dtype: np.dtype, settings: DreamerSettings, demos: Catalogue, device: torch.device, seed: int
    ) -> None:
        self._steps = np.zeros((settings.batch, settings.length), dtype)
        self._demos, self._share, self._device = demos, settings.demos.share if demos else 0, device
        self._random = np.random.default_rng(seed)
        self._reader = ThreadPoolExecutor(1, "playmill-replay") if settings.prefetch else None
        self._copying = torch.cuda.Stream() if settings.prefetch and device.type == "cuda" else None
        self._coming: Future[Sequences] | None = None

    def next(self, replay: Catalogue) -> Sequences:
        """With prefetching, it is drawn from the catalogue of the call before."""
        if self._reader is None:
            return self._read(replay)
        batch = (self._coming or self._reader.submit(self._read, replay)).result()
        if self._copying:
            torch.cuda.current_stream().wait_stream(self._copying)
            for tensor in batch.values():
                # Or its memory could go to the next copy while the update still reads it.
                tensor.record_stream(torch.cuda.current_stream())
        self._coming = self._reader.submit(self._read, replay)
        return batch

    def blank(self) -> Sequences:
        """For warming up."""
        return {name: torch.from_numpy(each).to(self._device) for name, each in self._fields(0).items()}

    def close(self) -> None:
        if self._reader:
            self._reader.shutdown()

    def _read(self, replay: Catalogue) -> Sequences:
        # Rounded at random, so that a small batch has the right share on average.
        demos = int(self._share * len(self._steps) + self._random.random())
        demos = demos if any(replay.values()) else len(self._steps)
        for row, sequence in enumerate(self._steps):
            fill_sequence(self._demos if row < demos else replay, self._random, sequence)
        batch = {name: torch.from_numpy(each) for name, each in self._fields(demos).items()}
        if self._copying is None:
            return {name: each.to(self._device) for name, each in batch.items()}
        with torch.cuda.stream(self._copying):
            return {
                name: each.pin_memory().to(self._device, non_blocking=True) for name, each in batch.items()
            }

    def _fields(self, demos: int) -> dict[str, np.ndarray]:
        steps = self._steps.T
        fields = {name: steps[name].copy() for name in steps.dtype.names or () if name not in _UNUSED}
        return fields | {"demo": np.tile(np.arange(steps.shape[1]) < demos, (len(steps), 1))}
