"""The one training loop: budget, signals, checkpoints, metrics and progress."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from playmill.errors import InputError, PlaymillError
from playmill.learners.learner import Metrics
from playmill.runs.folder import RunFolder
from playmill.runs.metrics import metrics_log
from playmill.runs.process import deferred_signals
from playmill.runs.schedule import Schedule
from playmill.runs.training import Training


@dataclass(frozen=True)
class Progress:
    path: Path
    config: Schedule
    device: str
    share: float
    """Of the budget, spent."""
    row: Metrics
    """The newest row of `metrics.jsonl`; only `step` and `seconds` before the first iteration."""


Listener = Callable[[Progress], None]


class Loop:
    def __init__(
        self, trainer: Training, folder: RunFolder, seconds: float, listener: Listener | None
    ) -> None:
        self._trainer, self._folder, self._listener = trainer, folder, listener
        self._config, self._learner = trainer.config, trainer.learner
        self.seconds = self._saved_seconds = seconds
        self._saved_step: int | None = None

    def run(self) -> None:
        """Train until the budget is spent or a signal comes, and save."""
        try:
            self._folder.write_config(self._config)
            with self._trainer.working(self._folder.path), deferred_signals(self._trainer.halt) as signals:
                self._save()
                self._report({"step": self._learner.steps, "seconds": self.seconds})
                with metrics_log(self._folder.metrics_file, self._learner.steps) as record:
                    start = time.perf_counter() - self.seconds
                    while self._share < 1 and not signals:
                        self._iterate(start, record)
                    self._trainer.halt()
                    self._save()
        except OSError as error:
            raise PlaymillError(
                f"cannot write to {self._folder.path}: {error.strerror}{self._kept}"
            ) from None
        except InputError:
            raise
        except PlaymillError as error:
            raise PlaymillError(f"{error}{self._kept}") from None

    def _iterate(self, start: float, record: Callable[[Metrics], None]) -> None:
        steps_before, seconds_before = self._learner.steps, self.seconds
        metrics = self._trainer.iterate(self._share)
        steps = self._learner.steps
        metrics |= self._trainer.chart(steps_before)
        self.seconds = time.perf_counter() - start
        speed = (steps - steps_before) / (self.seconds - seconds_before)
        if self._share >= 1:
            metrics |= self._trainer.finish()
        row = {"step": self._learner.steps, "seconds": self.seconds, "steps_per_second": speed, **metrics}
        record(row := row | {"progress": min(1.0, self._share)})
        if winner := self._trainer.milestone():
            self._folder.keep(winner, self._learner.iterations)
        if self.seconds - self._saved_seconds >= self._config.checkpoint_every:
            self._save()
        self._report(row)

    def _save(self) -> None:
        if self._saved_step != self._learner.steps:
            self._trainer.require_sound_agent()
            self._folder.save(self._learner, self.seconds)
            self._saved_step, self._saved_seconds = self._learner.steps, self.seconds

    def _report(self, row: Metrics) -> None:
        if self._listener:
            self._listener(
                Progress(
                    self._folder.path,
                    self._config,
                    self._trainer.device.description,
                    min(1.0, self._share),
                    row,
                )
            )

    @property
    def _share(self) -> float:
        return self._config.progress(self._learner.steps, self.seconds, self._learner.iterations)

    @property
    def _kept(self) -> str:
        if self._saved_step is None:
            return ""
        return f". The last good agent, from step {self._saved_step:,}, is in {self._folder.path}"
