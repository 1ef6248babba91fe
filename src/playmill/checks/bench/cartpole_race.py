"""Times Playmill and its peers until 100 sampled episodes of CartPole average 475.

Each entrant is a generator that trains a little and yields its sampling policy. Only that training is timed,
and one judge scores them all.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from playmill.games import make

Policy = Callable[[np.ndarray], Any]
"""Observations → the probability of pushing right."""

_EPISODES, _SOLVED = 100, 475


def times_to_solve(entrant: str, seeds: int) -> list[float]:
    """Infinite for a seed that spends its budget first."""
    train = {"playmill": _playmill, "stable_baselines3": _stable_baselines3, "rejax": _rejax}[entrant]
    return [_time_to_solve(train(seed), seed) for seed in range(seeds)]


def _time_to_solve(policies: Iterator[Policy], seed: int) -> float:
    next(policies)  # Building and compiling.
    spent, start = 0.0, time.perf_counter()
    for policy in policies:
        spent += time.perf_counter() - start
        if _mean_return(policy, seed) >= _SOLVED:
            return spent
        start = time.perf_counter()
    return math.inf


def _mean_return(policy: Policy, seed: int) -> float:
    batch, random = make("cartpole").batch(_EPISODES, 1000 + seed), np.random.default_rng(seed)
    going, total = np.ones(_EPISODES, bool), 0
    while going.any():
        batch.step((random.random(_EPISODES) < np.asarray(policy(batch.observations))).astype(np.int64))
        total += int(going.sum())
        going &= ~(batch.terminated | batch.truncated)
    return total / _EPISODES


def _playmill(seed: int) -> Iterator[Policy]:
    import torch

    from playmill.learners.ppo.learner import PPO
    from playmill.runs.layers import configure
    from playmill.runs.process import training_process
    from playmill.runs.trainer import trainer_for

    config = configure("cartpole", None, None, {"seed": seed, "threads": 1})
    with training_process():
        trainer = trainer_for(config)
        trainer.warm_up()
        assert isinstance(trainer.learner, PPO)
        network = trainer.learner.network

        @torch.no_grad()
        def policy(observations: np.ndarray) -> Any:
            return network.logits(network.encode(torch.from_numpy(observations))).softmax(1)[:, 1].numpy()

        yield policy
        while (progress := config.progress(trainer.learner.steps, 0, 0)) < 1:
            trainer.iterate(progress)
            yield policy


def _stable_baselines3(seed: int) -> Iterator[Policy]:
    """With the RL Baselines3 Zoo's settings for CartPole, at the start of their schedules."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    tuned = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, seed), 1e-3, seed=seed, device="cpu", **tuned)

    @torch.no_grad()
    def policy(observations: np.ndarray) -> Any:
        return model.policy.get_distribution(torch.from_numpy(observations)).distribution.probs[:, 1].numpy()

    while model.num_timesteps < 100_000:
        yield policy
        model.learn(256, reset_num_timesteps=False)


def _rejax(seed: int) -> Iterator[Policy]:
    """With the fastest of four settings that we tried; they are close to Playmill's own."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    import rejax

    tuned = {"num_envs": 64, "num_steps": 64, "num_epochs": 1, "num_minibatches": 4, "gae_lambda": 1.0}
    algorithm = rejax.PPO.create(env="CartPole-v1", learning_rate=0.02, **tuned)
    state, iterate = algorithm.init_state(jax.random.PRNGKey(seed)), jax.jit(algorithm.train_iteration)
    # Twice, since the first call's result has other types than its input, and compiles again.
    jax.block_until_ready(iterate(iterate(state)))

    @jax.jit
    def right(params: Any, observations: Any) -> Any:
        return jax.numpy.exp(algorithm.actor.apply(params, observations, 1, method="log_prob_entropy")[0])

    while state.global_step < 500_000:
        yield lambda observations: right(state.actor_ts.params, observations)  # noqa: B023
        state = jax.block_until_ready(iterate(state))
