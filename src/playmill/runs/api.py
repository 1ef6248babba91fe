"""`playmill.train` and `playmill.resume`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.loading import load
from playmill.arena.evaluation import Result, evaluate
from playmill.engine.game import Game
from playmill.files import Source
from playmill.runs.config import RunConfig
from playmill.runs.devices import device_for
from playmill.runs.layers import configure
from playmill.runs.lifecycle import Finished, given, resume_run, start_run
from playmill.runs.loop import Listener
from playmill.runs.process import training_process
from playmill.runs.trainer import Trainer


@dataclass(frozen=True)
class Run(Finished[RunConfig]):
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
    own = given(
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
    return _with_agent(start_run(chosen, _trainer, out, chosen.true_game.name, on_progress))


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
    changes = given(time=time, steps=steps, generations=generations, device=device)
    return _with_agent(resume_run(run, RunConfig, _trainer, changes, on_progress))


def _trainer(config: RunConfig) -> Trainer:
    return Trainer(config, device_for(config))


def _with_agent(run: Finished[RunConfig]) -> Run:
    return Run(**vars(run), agent=load(run.path))
