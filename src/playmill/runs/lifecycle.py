"""Starts a run in a new folder, or goes on with one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill.errors import InputError
from playmill.files import Source
from playmill.layering import stack
from playmill.learners.learner import Learner
from playmill.runs.folder import RunFolder
from playmill.runs.loop import Listener, Loop
from playmill.runs.process import training_process
from playmill.runs.schedule import Schedule
from playmill.runs.training import Training


@dataclass(frozen=True)
class Finished[Config: Schedule]:
    path: Path
    config: Config
    steps: int
    seconds: float


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def start_run[Config: Schedule](
    config: Config,
    make: Callable[[Config], Training],
    out: Source | None,
    stem: str,
    listener: Listener | None,
) -> Finished[Config]:
    folder = None if out is None else RunFolder(Path(out).expanduser())
    if folder:
        folder.require_no_run()
    with training_process():
        trainer = make(config)
        trainer.begin()
        folder = folder or RunFolder.numbered(stem)
        with folder.locked():
            folder.require_no_run()
            return _run(config, trainer, folder, 0.0, listener)


def resume_run[Config: Schedule](
    run: Source,
    kind: type[Config],
    make: Callable[[Config], Training],
    changes: dict[str, Any],
    listener: Listener | None,
) -> Finished[Config]:
    folder = RunFolder(Path(run).expanduser())
    folder.read_config(
        kind
    )  # Before the lock is made, so that nothing is written to a folder that is no run.
    with folder.locked():
        old = folder.read_config(kind)
        config = kind.parse(stack(old.stored(), changes), context=old.inputs)
        with training_process():
            trainer = make(config)
            seconds = folder.restore(trainer.learner)
            if seconds is None:
                trainer.begin()
            elif _spent_before(old, config, trainer.learner, seconds):
                raise InputError(
                    f"{folder.path} has already trained for {seconds:,.1f} s and {trainer.learner.steps:,} "
                    "steps; a new budget is the run's total, so it must be larger"
                )
            return _run(config, trainer, folder, seconds or 0.0, listener)


def _spent_before(old: Schedule, new: Schedule, learner: Learner, seconds: float) -> bool:
    """Whether a changed budget leaves nothing to do. The same budget again is no mistake."""
    return new.budget != old.budget and new.progress(learner.steps, seconds, learner.iterations) > 1


def _run[Config: Schedule](
    config: Config, trainer: Training, folder: RunFolder, seconds: float, listener: Listener | None
) -> Finished[Config]:
    trainer.warm_up()
    loop = Loop(trainer, folder, seconds, listener)
    loop.run()
    return Finished(folder.path, config, trainer.learner.steps, loop.seconds)
