"""Where Dreamer's experience comes from."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.dreamer.agent import DreamerAgent
from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.spaces import Controls, Spaces
from playmill.agents.loading import load
from playmill.engine.batch import Batch
from playmill.engine.contract import FEATURES
from playmill.engine.environment import Environment
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.learners.dreamer.recorder import Recorder
from playmill.learners.dreamer.replay import DEMOS, REPLAY, Catalogue, Replay, catalogue_of, step_dtype
from playmill.learners.dreamer.settings import DreamerSettings


class World(Protocol):
    spaces: Spaces
    controls: Controls
    source: Mapping[str, Any]
    """What must be the same wherever steps are learnt from together."""

    def environment(self, seed: int) -> Environment:
        """With its episodes at their starts."""

    def demos(self, run: Path, seed: int) -> Catalogue:
        """Steps that someone else played. The run keeps a copy, so it resumes wherever they have gone."""

    def agent(self, model: Model) -> Agent: ...


class GameWorld:
    def __init__(self, game: Game, practice: Game, settings: DreamerSettings) -> None:
        self._game, self._practice, self._settings = game, practice, settings
        self.spaces, self.controls = Spaces.of(game, settings.observations), Controls.of(game)
        options = practice.options.plain()
        self.source: Mapping[str, Any] = {"game": game.name, "game_version": game.version} | {
            f"game.{name}": options.get(name) for name in (*game.senses, *game.timing)
        }

    def environment(self, seed: int) -> Batch:
        extra = [name for name in self.spaces.names if name != FEATURES]
        return self._practice.batch(self._settings.games, seed, threads=1, extra=extra)

    def agent(self, model: Model) -> Agent:
        return DreamerAgent("the learner", self._game, model, greedy=True)

    def demos(self, run: Path, seed: int) -> Catalogue:
        own, partial = run / DEMOS, run / f"{DEMOS}.partial"
        if not own.exists() and (teacher := self.teacher()):
            shutil.rmtree(partial, ignore_errors=True)
            if isinstance(teacher, Path):
                shutil.copytree(teacher, partial)
            else:
                self._record(teacher, partial, seed)
            partial.rename(own)
        return catalogue_of(own, step_dtype(self.spaces), self.source) if own.exists() else {}

    def teacher(self) -> Path | Agent | None:
        """Checked against this world."""
        demos = self._settings.demos
        if demos.folder:
            folder = Path(demos.folder).expanduser()
            folder = folder / REPLAY if (folder / REPLAY).is_dir() else folder
            if not any(catalogue_of(folder, step_dtype(self.spaces), self.source).values()):
                raise InputError(f"{folder} holds no steps")
            return folder
        teacher = load(demos.agent, self._practice) if demos.agent else None
        if teacher and set(Controls.of(teacher.game).driven) - set(self.controls.driven):
            raise InputError(
                f"{teacher.name} drives controls that this run does not: set game.controls to match"
            )
        return teacher

    def _record(self, teacher: Agent, folder: Path, seed: int) -> None:
        batch, controls = self.environment(seed), self.controls
        memories, returns = teacher.memories(seed, np.arange(len(batch))), np.zeros((len(batch), 1))
        with closing(Replay(folder, step_dtype(self.spaces), self.source, float("inf"))) as replay:
            recorder = Recorder(batch, self.spaces.names, replay, 0)
            while recorder.decisions < self._settings.demos.steps:
                states = batch.snapshot().view(batch.game.state_dtype)
                actions = controls.for_model(teacher.choose(states, returns, memories))
                batch.advance(controls.for_game(actions))
                ended = np.flatnonzero(recorder.record(actions))
                memories[ended] = teacher.memories(seed, recorder.decisions + ended)
