"""`playmill.train` and `playmill.resume`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.loading import load
from playmill.arena.evaluation import Result, evaluate
from playmill.arena.game_check import check_game
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.files import Source
from playmill.games import as_game, family_of
from playmill.runs.cluster import cluster_at
from playmill.runs.config import RunConfig
from playmill.runs.devices import device_for
from playmill.runs.layers import configure
from playmill.runs.lifecycle import Finished, given, resume_run, start_run
from playmill.runs.loop import Listener
from playmill.runs.process import training_process
from playmill.runs.torchrun import team_of_processes
from playmill.runs.trainer import Trainer, trainer_for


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
    game: Game | Source,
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
    cluster: str | None = None,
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
    game = as_game(game)
    with _trainers(cluster) as make:
        chosen = configure(
            game, preset, None if config is None else Path(config), {**(settings or {}), **own}
        )
        return _with_agent(start_run(chosen, make, out, stem_of(game), on_progress))


def resume(
    run: Source,
    *,
    game: Game | Source | None = None,
    time: float | str | None = None,
    steps: int | str | None = None,
    generations: int | str | None = None,
    device: str | None = None,
    cluster: str | None = None,
    on_progress: Listener | None = None,
) -> Run:
    """Go on from a run's newest checkpoint. A budget is its new total, and replaces its old one.

    A game that is not built in must be named again, since a run's own word never runs code.
    """
    changes = given(time=time, steps=steps, generations=generations, device=device)
    if game is not None and family_of(game := as_game(game)).sources:
        check_game(game)
    with _trainers(cluster) as make:
        return _with_agent(resume_run(run, RunConfig, make, changes, on_progress))


def stem_of(game: Game) -> str:
    """For a folder's name."""
    return re.sub(r"\W+", "-", game.name)


@contextmanager
def _trainers(address: str | None) -> Iterator[Callable[[RunConfig], Trainer]]:
    with team_of_processes() as team, ExitStack() as stack:

        def make(config: RunConfig) -> Trainer:
            if team.size > 1 and config.learner != "ppo":
                raise InputError(f"torchrun is for ppo, and not for {config.learner}")
            if address is None:
                team.order("join", config.stored(), config.inputs)
                return trainer_for(config, device_for(config), team=team)
            if config.learner not in ("evolve", "cfr") or config.device == "cuda":
                raise InputError("a cluster is for evolve and cfr, on CPUs; ppo runs under torchrun")
            return trainer_for(config, cluster=stack.enter_context(cluster_at(address)))

        yield make


def _with_agent(run: Finished[RunConfig]) -> Run:
    return Run(**vars(run), agent=load(run.path))
