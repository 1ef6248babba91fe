"""A learner, joined to the games that it trains on."""

from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.dense_agent import DenseAgent
from playmill.agents.loading import load
from playmill.arena.evaluation import evaluate
from playmill.engine.batch import Batch
from playmill.engine.contract import TRAINING_ONLY
from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.learners.cfr.learner import DeepCFR
from playmill.learners.cluster import Cluster
from playmill.learners.dreamer.learner import Dreamer
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.worlds import GameWorld
from playmill.learners.evolve.learner import Evolution
from playmill.learners.learner import Metrics, timed
from playmill.learners.ppo.learner import PPO
from playmill.learners.team import ALONE, Team
from playmill.runs.config import RunConfig
from playmill.runs.process import training_process
from playmill.runs.training import Training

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
_RANKED = ("clean_lap_rate", "score", "return")
"""What makes one agent better than another, in order."""


class Trainer(Training):
    config: RunConfig

    def __init__(
        self, config: RunConfig, device: Device = CPU, cluster: Cluster | None = None, team: Team = ALONE
    ) -> None:
        self.config, self.device, self._cluster, game = config, device, cluster, config.true_game
        self._playing: list[Batch | DeepCFR] = []
        """All that a curriculum must tell of its changes."""
        if config.learner == "cfr":
            self.learner = DeepCFR(game, config.cfr, config.seed, config.threads, device, cluster)
            self.learner.adjust(config.practice_game)
            self._playing.append(self.learner)
        elif config.learner == "evolve":
            self.learner = Evolution(
                game, config.practice_game, config.evolve, config.seed, config.threads, device, cluster
            )
        elif config.learner == "dreamer":
            self._world = GameWorld(game, config.practice_game, config.dreamer)
            self.learner = Dreamer(self._world, config.dreamer, config.seed, config.threads, device)
        else:
            self.learner = PPO(game, self._new_batch, config.ppo, config.seed, config.threads, device, team)

    def _new_batch(self, size: int, seed: int) -> Batch:
        game = self.config.practice_game
        extra = [name for name in TRAINING_ONLY if name in game.observations]
        self._playing.append(batch := game.batch(size, seed, threads=1, extra=extra, device=self.device))
        return batch

    def begin(self) -> None:
        if self.config.init is not None:
            self.learner.start_from(load(self.config.init, self.config.true_game))
        if isinstance(self.learner, Dreamer):
            self._world.teacher()

    def warm_up(self) -> None:
        """Compile every loop on a tiny copy of this run, so that none compiles on the clock."""
        config, settings = self.config, self.config.learner_settings
        if not isinstance(settings, DreamerSettings):
            Trainer(config.model_copy(update={config.learner: settings.tiny()}), self.device).learner.iterate(
                0
            )
        if self._cluster:
            self._warm_workers(self._cluster)
        if config.evaluation.quick_games:
            self._strength(games=1)

    def _warm_workers(self, cluster: Cluster) -> None:
        """Each imports and compiles for seconds, so no worker takes a second job before all have one."""
        config = self.config.model_copy(update={"threads": 1})
        for each in cluster.start(
            _warm, config.true_game, range(cluster.workers), config.stored(), config.inputs
        ):
            each.result()

    def iterate(self, progress: float) -> Metrics:
        if self.config.curriculum.start:
            game = self.config.game_at(progress)
            for each in self._playing:
                if each.game.options != game.options:
                    each.adjust(game)
        return super().iterate(progress)

    def finish(self) -> Metrics:
        if isinstance(self.learner, Evolution):
            return self.learner.test()
        return self._quick_match() if isinstance(self.learner, Dreamer) else {}

    def milestone(self) -> DenseAgent | None:
        """The winners of generations 1, 2, 4, 8 and so on."""
        if not isinstance(self.learner, Evolution) or self.learner.iterations.bit_count() > 1:
            return None
        return self.learner.agent()

    def chart(self, steps_before: int) -> Metrics:
        every = self.config.evaluation.every
        return self._quick_match() if self.learner.steps // every > steps_before // every else {}

    def _quick_match(self) -> Metrics:
        metrics = Metrics()
        if games := self.config.evaluation.quick_games:
            with timed(metrics, "eval"):
                metrics |= self._strength(games)
            if isinstance(self.learner, Dreamer):
                self.learner.rate_latest(
                    [metrics[f"eval/{key}"] for key in _RANKED if f"eval/{key}" in metrics]
                )
        return metrics

    def _strength(self, games: int) -> Metrics:
        agent = self.learner.latest() if isinstance(self.learner, Dreamer) else self.learner.agent()
        assert isinstance(agent, Agent)
        result = evaluate(agent, self.config.quick_opponent, games, seed=self.learner.steps)
        return {f"eval/{key}": result[key] for key in _CHARTED if result.get(key) is not None}


def _warm(game: Game, _: int, settings: dict[str, Any], files: dict[str, bytes]) -> None:
    with training_process():
        Trainer(RunConfig.parse(settings, context=files)).warm_up()
