import gymnasium
import numpy as np
import pytest

import playmill


def exact_state(batch):
    record = batch.snapshot().view(batch.game.state_dtype)[0]
    return np.array([record[name] for name in ("position", "velocity", "angle", "spin")])


@pytest.mark.parametrize("balancing", [False, True])
def test_it_equals_gymnasium(balancing):
    batch, random = playmill.make("cartpole").batch(1, seed=0), np.random.default_rng(0)
    theirs, endings = gymnasium.make("CartPole-v1"), set()
    theirs.reset(seed=0)
    for _ in range(1600):
        # Set at every step, since an upright pole doubles any rounding error every few steps.
        theirs.unwrapped.state = now = exact_state(batch)
        action = int(now @ (0.1, 0.5, 10, 2) > 0) if balancing else int(random.integers(2))
        observation, reward, terminated, truncated, _ = theirs.step(action)
        batch.step([action])
        assert (batch.rewards[0, 0], batch.terminated[0], batch.truncated[0]) == (
            reward,
            terminated,
            truncated,
        )
        if terminated or truncated:
            assert batch.final_observations[0] == pytest.approx(observation, abs=1e-6)
            endings.add("truncated" if truncated else "terminated")
            theirs.reset()
        else:
            assert exact_state(batch) == pytest.approx(theirs.unwrapped.state, abs=1e-13)
            assert batch.observations[0] == pytest.approx(observation, abs=1e-6)
    assert endings == {"truncated" if balancing else "terminated"}


def test_starts_are_uniform_near_zero():
    starts = playmill.make("cartpole").batch(20_000, seed=0).observations
    assert np.abs(starts).max() <= 0.05
    assert starts.mean(0) == pytest.approx(0, abs=0.001)
    assert np.cov(starts.T) == pytest.approx(np.eye(4) * 0.1**2 / 12, abs=3e-5)
