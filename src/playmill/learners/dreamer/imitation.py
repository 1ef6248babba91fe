"""Dreamer with no game: pretraining on demonstrations."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from playmill.learners.dreamer.learner import Dreamer
from playmill.learners.learner import Metrics


class Imitation(Dreamer):
    """Learns the world model, a policy and its value from demonstrations. A step is a replayed one."""

    @contextmanager
    def working(self, folder: Path) -> Iterator[None]:
        with ExitStack() as stack:
            self._open_school(stack, folder, imitates=True)
            yield

    def iterate(self, progress: float) -> Metrics:
        metrics, updates = Metrics(), self._settings.publish_every
        self._learn({}, updates, progress, metrics)
        self.steps, self.iterations = self.steps + updates * self._settings.batch_steps, self.iterations + 1
        return metrics

    def _hand_over(self, weights: torch.Tensor) -> None:
        """There is no actor."""
