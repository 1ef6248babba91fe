"""What the loop drives: a learner with its settings, and a watch on its numbers."""

import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from playmill.agents.agent_file import Storable
from playmill.engine.device import Device
from playmill.errors import PlaymillError
from playmill.learners.dreamer.learner import Dreamer
from playmill.learners.learner import Learner, Metrics
from playmill.runs.schedule import Schedule


class Training:
    config: Schedule
    device: Device
    learner: Learner

    def begin(self) -> None:
        """For a run with no checkpoint: read what it starts from."""

    def warm_up(self) -> None:
        """Compile, so that nothing compiles on the clock."""

    def working(self, folder: Path) -> AbstractContextManager[None]:
        """It iterates only within this."""
        return nullcontext()

    def halt(self) -> None:
        """Stop whatever plays by the clock. A signal's handler may call this."""

    def iterate(self, progress: float) -> Metrics:
        # Overflow is reported once, below, and not as NumPy's warnings.
        with np.errstate(all="ignore"):
            metrics = self.learner.iterate(progress)
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise self._diverged(f"{name} is {value}")
        return metrics

    def chart(self, steps_before: int) -> Metrics:
        """After each iteration: any measure of strength that is due."""
        return {}

    def milestone(self) -> Storable | None:
        """After each iteration: the agent, if it is to be kept for showing how the run improved."""
        return None

    def finish(self) -> Metrics:
        """Once the budget is spent."""
        return {}

    def require_sound_agent(self) -> None:
        """The last update can break the network, which no loss has shown yet."""
        for agent in self.learner.agent(), *self.learner.other_agents():
            if not agent.is_sound():
                raise self._diverged("the policy's output is not finite")

    def _diverged(self, cause: str) -> PlaymillError:
        return PlaymillError(
            f"training diverged at step {self.learner.steps:,}: {cause}. The usual cause is too large a "
            "learning rate or reward scale"
        )


class DreamerTraining(Training):
    """Its actor and learner run beside the loop."""

    learner: Dreamer

    def working(self, folder: Path) -> AbstractContextManager[None]:
        return self.learner.working(folder)

    def halt(self) -> None:
        self.learner.halt()
