"""A learner on made-up steps, for timing."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from playmill.agents.dreamer.model import Model
from playmill.learners.dreamer.process import SchoolProcess
from playmill.learners.dreamer.replay import OBSERVED, Replay, step_dtype
from playmill.learners.dreamer.school import Plan
from playmill.learners.dreamer.update import first_state

_STEPS = 1000


@contextmanager
def trial_updates(plan: Plan) -> Iterator[Callable[[], float]]:
    """A function that does one update in the learner's process, from replay, and gives its seconds."""
    model, random = Model(plan.spaces, plan.settings.network), np.random.default_rng(0)
    step = np.zeros(1, step_dtype(plan.spaces))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(SchoolProcess()) as school,
        closing(Replay(Path(folder), step.dtype, {}, 1e9)) as replay,
    ):
        for _ in range(_STEPS):
            for name in "action", "reward", *(OBSERVED + each for each in plan.spaces.names):
                step[name] = random.uniform(0, 255 if step[name].dtype == np.uint8 else 1, step[name].shape)
            replay.add(step)
        school.begin(plan, first_state(model, model.initial_weights(0)))

        def update() -> float:
            start = time.perf_counter()
            school.learn(replay.catalogue(), 1, 0)
            return time.perf_counter() - start

        yield update
