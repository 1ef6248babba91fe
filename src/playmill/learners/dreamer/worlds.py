"""Where Dreamer's experience comes from."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from playmill.agents.agent import Agent
from playmill.agents.agent_file import Storable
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

    keeps_time: bool
    """Whether its environment's steps take real time."""

    def playing(self, seed: int, run: Path) -> AbstractContextManager[Environment]:
        """With its episodes at their starts."""

    def halt(self) -> None:
        """Let go of the controls, and end any wait for the game. Any thread may call it."""

    def demos(self, run: Path, seed: int) -> Catalogue:
        """Steps that someone else played. The run keeps a copy, so it resumes wherever they have gone."""

    def agent(self, model: Model, name: str) -> Storable: ...


def kept_demos(world: World, run: Path, fill: Callable[[Path], None]) -> Catalogue:
    """`fill` makes the folder, if there are any. A run's copy is whole, or is not there."""
    own, partial = run / DEMOS, run / f"{DEMOS}.partial"
    if not own.exists():
        shutil.rmtree(partial, ignore_errors=True)
        fill(partial)
        if not partial.exists():
            return {}
        partial.rename(own)
    return catalogue_of(own, step_dtype(world.spaces), world.source)


class GameWorld:
    keeps_time = False

    def __init__(self, game: Game, practice: Game, settings: DreamerSettings) -> None:
        self._game, self._practice, self._settings = game, practice, settings
        self.spaces, self.controls = Spaces.of(game, settings.observations), Controls.of(game)
        options = practice.options.plain()
        self.source: Mapping[str, Any] = {"game": game.name, "game_version": game.version} | {
            f"game.{name}": options.get(name) for name in (*game.senses, *game.timing)
        }

    def playing(self, seed: int, run: Path) -> AbstractContextManager[Environment]:
        return nullcontext(self._batch(seed))

    def halt(self) -> None:
        """A batch never waits."""

    def _batch(self, seed: int) -> Batch:
        extra = [name for name in self.spaces.names if name != FEATURES]
        return self._practice.batch(self._settings.games, seed, threads=1, extra=extra)

    def agent(self, model: Model, name: str) -> Agent:
        return DreamerAgent(name, self._game, model, greedy=True)

    def demos(self, run: Path, seed: int) -> Catalogue:
        def fill(folder: Path) -> None:
            teacher = self.teacher()
            if isinstance(teacher, Agent):
                self._record(teacher, folder, seed)
            elif teacher:
                shutil.copytree(teacher, folder)

        return kept_demos(self, run, fill)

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
        batch, controls = self._batch(seed), self.controls
        memories, returns = teacher.memories(seed, np.arange(len(batch))), np.zeros((len(batch), 1))
        with closing(Replay(folder, step_dtype(self.spaces), self.source, float("inf"))) as replay:
            recorder = Recorder(batch, self.spaces.names, replay, 0)
            while recorder.decisions < self._settings.demos.steps:
                states = batch.snapshot().view(batch.game.state_dtype)
                actions = controls.for_model(teacher.choose(states, returns, memories))
                batch.advance(controls.for_game(actions))
                ended = np.flatnonzero(recorder.record(actions))
                memories[ended] = teacher.memories(seed, recorder.decisions + ended)
