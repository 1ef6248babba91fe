"""A learner, joined to the games that it trains on."""

import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from playmill.agents.loading import load
from playmill.arena.evaluation import evaluate
from playmill.engine.batch import Batch
from playmill.engine.contract import TRAINING_ONLY
from playmill.engine.device import CPU, Device
from playmill.errors import PlaymillError
from playmill.learners.cfr.learner import DeepCFR
from playmill.learners.dreamer.learner import Dreamer
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.worlds import GameWorld
from playmill.learners.evolve.learner import Evolution
from playmill.learners.learner import Learner, Metrics
from playmill.learners.ppo.learner import PPO
from playmill.runs.config import RunConfig

_CHARTED = (
    "win_rate",
    "margin",
    "capped",
    "return",
    "exploitability",
    "score",
    "lap_rate",
    "clean_lap_rate",
    "best_lap_s",
)


class Trainer:
    def __init__(self, config: RunConfig, device: Device = CPU) -> None:
        self.config, self.device, game = config, device, config.true_game
        self._playing: list[Batch | DeepCFR] = []
        """All that a curriculum must tell of its changes."""
        self.learner: Learner
        if config.learner == "cfr":
            self.learner = DeepCFR(game, config.cfr, config.seed, config.threads, device)
            self.learner.adjust(config.practice_game)
            self._playing.append(self.learner)
        elif config.learner == "evolve":
            self.learner = Evolution(
                game, config.practice_game, config.evolve, config.seed, config.threads, device
            )
        elif config.learner == "dreamer":
            self._world = GameWorld(game, config.practice_game, config.dreamer)
            self.learner = Dreamer(self._world, config.dreamer, config.seed, config.threads, device)
        else:
            self.learner = PPO(game, self._new_batch, config.ppo, config.seed, config.threads, device)

    def _new_batch(self, size: int, seed: int) -> Batch:
        game = self.config.practice_game
        extra = [name for name in TRAINING_ONLY if name in game.observations]
        self._playing.append(batch := game.batch(size, seed, threads=1, extra=extra, device=self.device))
        return batch

    def begin(self) -> None:
        """For a run with no checkpoint: read what it starts from."""
        if self.config.init is not None:
            self.learner.start_from(load(self.config.init, self.config.true_game))
        if isinstance(self.learner, Dreamer):
            self._world.teacher()

    def working(self, folder: Path) -> AbstractContextManager[None]:
        """It iterates only within this."""
        return self.learner.working(folder) if isinstance(self.learner, Dreamer) else nullcontext()

    def warm_up(self) -> None:
        """Compile every loop on a tiny copy of this run, so that none compiles on the clock."""
        config, settings = self.config, self.config.learner_settings
        if not isinstance(settings, DreamerSettings):
            Trainer(config.model_copy(update={config.learner: settings.tiny()}), self.device).learner.iterate(
                0
            )
        if config.evaluation.quick_games:
            self._strength(games=1)

    def iterate(self, progress: float) -> Metrics:
        if self.config.curriculum.start:
            game = self.config.game_at(progress)
            for each in self._playing:
                if each.game.options != game.options:
                    each.adjust(game)
        # Overflow is reported once, below, and not as NumPy's warnings.
        with np.errstate(all="ignore"):
            metrics = self.learner.iterate(progress)
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise self._diverged(f"{name} is {value}")
        return metrics

    def finish(self) -> Metrics:
        """Once the budget is spent."""
        return self.learner.test() if isinstance(self.learner, Evolution) else {}

    def quick_match(self) -> Metrics:
        return self._strength(self.config.evaluation.quick_games)

    def require_sound_agent(self) -> None:
        """The last update can break the network, which no loss has shown yet."""
        for agent in self.learner.agent(), *self.learner.other_agents():
            if not agent.is_sound():
                raise self._diverged("the policy's output is not finite")

    def _strength(self, games: int) -> Metrics:
        result = evaluate(self.learner.agent(), self.config.quick_opponent, games, seed=self.learner.steps)
        return {f"eval/{key}": result[key] for key in _CHARTED if result.get(key) is not None}

    def _diverged(self, cause: str) -> PlaymillError:
        return PlaymillError(
            f"training diverged at step {self.learner.steps:,}: {cause}. The usual cause is too large a "
            "learning rate or reward scale"
        )
