"""On Gymnasium's own environments: the training time to the score of Stable-Baselines3's tuned PPO.

The peer spends its tuned budget, and its final policy sets the score. Both take their likeliest action, in
the same episodes. Only training is timed.
"""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from playmill.checks.bench.measure import BenchSettings, Row, installed, on_one_core, row
from playmill.errors import unknown

PEERS = ("stable_baselines3",)
_EPISODES, _FIRST_LOOK, _GROWTH = 50, 4096, 1.25
_NEVER = 1e6
"""Seconds, for a score that the default budget did not reach: JSON has no infinity."""
Policy = Callable[[np.ndarray], np.ndarray]

# From the RL Baselines3 Zoo's ppo.yml: environments, steps, whether to normalise, and the rest.
_TUNED: dict[str, tuple[int, int, bool, dict[str, Any]]] = {
    "CartPole-v1": (
        8,
        100_000,
        False,
        {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "learning_rate": lambda left: 0.001 * left,
            "clip_range": lambda left: 0.2 * left,
        },
    ),
    "Acrobot-v1": (16, 1_000_000, True, {"n_steps": 256, "gae_lambda": 0.94, "gamma": 0.99, "n_epochs": 4}),
    "Pendulum-v1": (
        4,
        100_000,
        False,
        {"n_steps": 1024, "gamma": 0.9, "learning_rate": 0.001, "use_sde": True, "sde_sample_freq": 4},
    ),
}


def rows(settings: BenchSettings) -> Iterator[Row]:
    for name in settings.environments if settings.peers and installed("stable_baselines3") else ():
        if name not in _TUNED:
            raise unknown("environment", name, _TUNED)
        curve = on_one_core(_peers_curve, name)
        whole, score = curve[-1]
        times = [on_one_core(_time_to, name, seed, score) for seed in range(settings.seeds)]
        first = next(seconds for seconds, each in curve if each >= score)
        title = f"{name}, training to {score:.1f} ({', '.join(f'{each:.1f}' for each in times)} s)"
        for peer, seconds in ("Stable-Baselines3", whole), ("Stable-Baselines3, first time", first):
            yield row(title, "s", min(statistics.median(times), _NEVER), seconds, peer)


def _score(name: str, policy: Policy) -> float:
    from playmill.games import make

    game = make(f"gym:{name}")
    states, total = game.loops.start(1000, np.arange(_EPISODES))[0], 0.0
    while len(states := states[game.loops.status(states)[0] == 0]):
        total += game.loops.step(states, policy(states)).sum()
    return float(total / _EPISODES)


def _time_to(name: str, seed: int, score: float) -> float:
    from playmill.runs.layers import configure
    from playmill.runs.process import training_process
    from playmill.runs.trainer import trainer_for

    config, spent, look = configure(f"gym:{name}", None, None, {"seed": seed, "threads": 1}), 0.0, _FIRST_LOOK
    with training_process():
        (trainer := trainer_for(config)).warm_up()
        while (progress := config.progress(0, spent, 0)) < 1:
            start = time.perf_counter()
            trainer.iterate(progress)
            spent += time.perf_counter() - start
            if trainer.learner.steps >= look:
                look = round(_GROWTH * trainer.learner.steps)
                if _score(name, partial(_likeliest, trainer.learner.agent())) >= score:
                    return spent
    return math.inf


def _likeliest(agent: Any, states: np.ndarray) -> np.ndarray:
    return agent.choose(states, None, None)


def _peers_curve(name: str) -> list[tuple[float, float]]:
    """Seconds of training, and the score then."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    count, steps, normalise, tuned = _TUNED[name]
    environment = make_vec_env(name, count, 0)
    environment = VecNormalize(environment) if normalise else environment
    model, curve = PPO("MlpPolicy", environment, seed=0, device="cpu", **tuned), list[tuple[float, float]]()
    scaled = environment.normalize_obs if normalise else np.asarray

    class Judge(BaseCallback):
        look, since = _FIRST_LOOK, time.perf_counter()

        def _on_step(self) -> bool:
            return True

        def _on_rollout_start(self) -> None:
            if model.num_timesteps >= self.look:
                self._on_training_end()

        def _on_training_end(self) -> None:
            spent = time.perf_counter() - self.since + (curve[-1][0] if curve else 0)
            curve.append(
                (
                    spent,
                    _score(
                        name, lambda states: model.predict(scaled(states["features"]), deterministic=True)[0]
                    ),
                )
            )
            self.look, self.since = round(_GROWTH * model.num_timesteps), time.perf_counter()

    model.learn(steps, Judge())
    return curve
