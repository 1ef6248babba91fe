"""`playmill.train` and `playmill.resume`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.loading import Source, load
from playmill.arena.evaluation import Result, evaluate
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.learners.learner import Learner
from playmill.runs.config import RunConfig
from playmill.runs.devices import device_for
from playmill.runs.folder import RunFolder
from playmill.runs.layers import configure, stack
from playmill.runs.loop import Listener, Loop
from playmill.runs.process import training_process
from playmill.runs.trainer import Trainer


@dataclass(frozen=True)
class Run:
    path: Path
    config: RunConfig
    steps: int
    seconds: float
    agent: Agent

    @cached_property
    def results(self) -> list[Result]:
        """The closing evaluation: a result for each opponent or set of tracks, played when first read."""
        evaluation = self.config.evaluation
        opponents: list[str | None] = [*evaluation.against] or [None]
        played = [self.agent.game, *self.config.other_games] if evaluation.games else []
        with training_process():
            return [
                evaluate(self.agent, each, evaluation.games, game=game)
                for game in played
                for each in opponents
            ]


def train(
    game: Game | str,
    *,
    learner: str | None = None,
    time: float | str | None = None,
    steps: int | str | None = None,
    generations: int | str | None = None,
    out: Source | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str | None = None,
    preset: str | None = None,
    config: Source | None = None,
    init: Source | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Listener | None = None,
) -> Run:
    """Train an agent in a new run folder. The arguments are the options of `playmill train`.

    `settings` is its `--set`, as in `{"game.colours": 6}`. Ctrl-C saves, then raises `KeyboardInterrupt`.
    """
    start = None if init is None else os.fspath(init)
    own = _given(
        learner=learner,
        time=time,
        steps=steps,
        generations=generations,
        seed=seed,
        threads=threads,
        device=device,
        init=start,
    )
    chosen = configure(game, preset, None if config is None else Path(config), {**(settings or {}), **own})
    folder = None if out is None else RunFolder(Path(out).expanduser())
    if folder:
        folder.require_no_run()
    with training_process():
        trainer = Trainer(chosen, device_for(chosen))
        trainer.begin()
        folder = folder or RunFolder.numbered(chosen.true_game.name)
        with folder.locked():
            folder.require_no_run()
            return _run(trainer, folder, 0.0, on_progress)


def resume(
    run: Source,
    *,
    time: float | str | None = None,
    steps: int | str | None = None,
    generations: int | str | None = None,
    device: str | None = None,
    on_progress: Listener | None = None,
) -> Run:
    """Go on from a run's newest checkpoint. A budget is its new total, and replaces its old one."""
    folder, budget = (
        RunFolder(Path(run).expanduser()),
        _given(time=time, steps=steps, generations=generations),
    )
    folder.read_config()  # Before the lock is made, so that nothing is written to a folder that is no run.
    with folder.locked():
        old = folder.read_config()
        config = RunConfig.parse(stack(old.stored(), budget, _given(device=device)), context=old.inputs)
        with training_process():
            trainer = Trainer(config, device_for(config))
            seconds = folder.restore(trainer.learner)
            if seconds is None:
                trainer.begin()
            elif _spent_before(old, config, trainer.learner, seconds):
                raise InputError(
                    f"{folder.path} has already trained for {seconds:,.1f} s and {trainer.learner.steps:,} "
                    "steps; a new budget is the run's total, so it must be larger"
                )
            return _run(trainer, folder, seconds or 0.0, on_progress)


def _spent_before(old: RunConfig, new: RunConfig, learner: Learner, seconds: float) -> bool:
    """Whether a changed budget leaves nothing to do. The same budget again is no mistake."""
    return new.budget != old.budget and new.progress(learner.steps, seconds, learner.iterations) > 1


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _run(trainer: Trainer, folder: RunFolder, seconds: float, listener: Listener | None) -> Run:
    trainer.warm_up()
    loop = Loop(trainer, folder, seconds, listener)
    loop.run()
    return Run(folder.path, trainer.config, trainer.learner.steps, loop.seconds, load(folder.path))
