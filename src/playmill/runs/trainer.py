"""A learner, joined to the games that it trains on."""

from abc import ABC, abstractmethod
from typing import Any

from playmill.agents.agent import Agent
from playmill.agents.agent_file import Storable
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
from playmill.learners.dreamer.worlds import GameWorld
from playmill.learners.evolve.learner import Evolution
from playmill.learners.learner import Learner, Metrics, timed
from playmill.learners.ppo.learner import PPO
from playmill.learners.team import ALONE, Team
from playmill.runs.config import RunConfig
from playmill.runs.process import training_process
from playmill.runs.training import DreamerTraining, Training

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


class Trainer(Training, ABC):
    config: RunConfig

    def __init__(self, config: RunConfig, device: Device, cluster: Cluster | None, team: Team) -> None:
        self.config, self.device, self._cluster, self._team = config, device, cluster, team
        self._playing: list[Batch | DeepCFR] = []
        """All that a curriculum must tell of its changes."""
        self.learner = self._new_learner(config)

    @abstractmethod
    def _new_learner(self, config: RunConfig) -> Learner: ...

    def begin(self) -> None:
        if self.config.init is not None:
            self.learner.start_from(load(self.config.init, self.config.true_game))

    def warm_up(self) -> None:
        self._compile()
        if self._cluster:
            self._warm_workers(self._cluster)
        if self.config.evaluation.quick_games:
            self._strength(games=1)

    def _compile(self) -> None:
        """Runs every loop on a tiny copy of this run."""
        tiny: dict[str, Any] = {self.config.learner: getattr(self.config, self.config.learner).tiny()}
        trainer_for(self.config.model_copy(update=tiny), self.device).learner.iterate(0)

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

    def chart(self, steps_before: int) -> Metrics:
        every = self.config.evaluation.every
        return self._quick_match() if self.learner.steps // every > steps_before // every else {}

    def _quick_match(self) -> Metrics:
        metrics = Metrics()
        if games := self.config.evaluation.quick_games:
            with timed(metrics, "eval"):
                metrics |= self._strength(games)
        return metrics

    def _newest(self) -> Storable:
        return self.learner.agent()

    def _strength(self, games: int) -> Metrics:
        agent = self._newest()
        assert isinstance(agent, Agent)
        result = evaluate(agent, self.config.quick_opponent, games, seed=self.learner.steps)
        return {f"eval/{key}": result[key] for key in _CHARTED if result.get(key) is not None}


class _PPOTrainer(Trainer):
    def _new_learner(self, config: RunConfig) -> PPO:
        given = config.ppo, config.seed, config.threads, self.device, self._team
        return PPO(config.true_game, self._new_batch, *given)

    def _new_batch(self, size: int, seed: int) -> Batch:
        game = self.config.practice_game
        extra = [name for name in TRAINING_ONLY if name in game.observations]
        self._playing.append(batch := game.batch(size, seed, threads=1, extra=extra, device=self.device))
        return batch


class _CFRTrainer(Trainer):
    def _new_learner(self, config: RunConfig) -> DeepCFR:
        learner = DeepCFR(
            config.true_game, config.cfr, config.seed, config.threads, self.device, self._cluster
        )
        learner.adjust(config.practice_game)
        self._playing.append(learner)
        return learner


class _EvolutionTrainer(Trainer):
    learner: Evolution

    def _new_learner(self, config: RunConfig) -> Evolution:
        given = config.evolve, config.seed, config.threads, self.device, self._cluster
        return Evolution(config.true_game, config.practice_game, *given)

    def finish(self) -> Metrics:
        return self.learner.test()

    def milestone(self) -> DenseAgent | None:
        """The winners of generations 1, 2, 4, 8 and so on."""
        return None if self.learner.iterations.bit_count() > 1 else self.learner.agent()


class _DreamerTrainer(Trainer, DreamerTraining):
    def _new_learner(self, config: RunConfig) -> Dreamer:
        self._world = GameWorld(config.true_game, config.practice_game, config.dreamer)
        return Dreamer(self._world, config.dreamer, config.seed, config.threads, self.device)

    def begin(self) -> None:
        super().begin()
        self._world.teacher()

    def _compile(self) -> None:
        """It warms itself as it starts to work."""

    def finish(self) -> Metrics:
        return self._quick_match()

    def _quick_match(self) -> Metrics:
        if metrics := super()._quick_match():
            self.learner.rate_latest([metrics[f"eval/{key}"] for key in _RANKED if f"eval/{key}" in metrics])
        return metrics

    def _newest(self) -> Storable:
        return self.learner.latest()


def trainer_for(
    config: RunConfig, device: Device = CPU, cluster: Cluster | None = None, team: Team = ALONE
) -> Trainer:
    kinds: dict[str, type[Trainer]] = {
        "ppo": _PPOTrainer,
        "cfr": _CFRTrainer,
        "evolve": _EvolutionTrainer,
        "dreamer": _DreamerTrainer,
    }
    return kinds[config.learner](config, device, cluster, team)


def _warm(game: Game, _: int, settings: dict[str, Any], files: dict[str, bytes]) -> None:
    with training_process():
        trainer_for(RunConfig.parse(settings, context=files)).warm_up()
