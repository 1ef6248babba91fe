"""A learner, joined to the games that it trains on."""

import math

import numpy as np

from playmill.arena.evaluation import evaluate
from playmill.engine.batch import Batch
from playmill.engine.contract import TRAINING_ONLY
from playmill.errors import PlaymillError
from playmill.learners.learner import Metrics
from playmill.learners.ppo.learner import PPO
from playmill.runs.config import RunConfig


class Trainer:
    def __init__(self, config: RunConfig) -> None:
        self.config, self._batches = config, list[Batch]()
        self.learner = PPO(config.true_game, self._new_batch, config.ppo, config.seed, config.threads)

    def _new_batch(self, size: int, seed: int) -> Batch:
        game = self.config.true_game
        extra = [name for name in TRAINING_ONLY if name in game.observations]
        self._batches.append(game.batch(size, seed, threads=1, extra=extra))
        return self._batches[-1]

    def warm_up(self) -> None:
        """Compile every loop on a tiny copy of this run, so that none compiles on the clock."""
        config, ppo = self.config, self.config.ppo
        tiny = ppo.model_copy(
            update={"games": 1, "horizon": 2, "epochs": 1, "q": ppo.q.model_copy(update={"every": 1})}
        )
        Trainer(config.model_copy(update={"ppo": tiny})).learner.iterate(0)
        if config.evaluation.quick_games:
            self._strength(games=1)

    def iterate(self, progress: float) -> Metrics:
        if self.config.curriculum.start:
            game = self.config.game_at(progress)
            for batch in self._batches:
                if batch.game.options != game.options:
                    batch.adjust(game)
        # Overflow is reported once, below, and not as NumPy's warnings.
        with np.errstate(all="ignore"):
            metrics = self.learner.iterate(progress)
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise self._diverged(f"{name} is {value}")
        return metrics

    def quick_match(self) -> Metrics:
        return self._strength(self.config.evaluation.quick_games)

    def require_sound_agent(self) -> None:
        """The last update can break the network, which no loss has shown yet."""
        agent = self.learner.agent()
        if not np.isfinite(agent.logits(agent.game.new(0).block)).all():
            raise self._diverged("the policy's output is not finite")

    def _strength(self, games: int) -> Metrics:
        result = evaluate(self.learner.agent(), self.config.quick_opponent, games, seed=self.learner.steps)
        return {
            f"eval/{key}": result[key] for key in ("win_rate", "margin", "capped", "return") if key in result
        }

    def _diverged(self, cause: str) -> PlaymillError:
        return PlaymillError(
            f"training diverged at step {self.learner.steps:,}: {cause}. The usual cause is too large a "
            "learning rate or reward scale"
        )
