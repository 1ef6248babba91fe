"""The learner's side: it does the updates that it is asked for, wherever it runs."""

from dataclasses import dataclass

import numpy as np
import torch

from playmill.agents.dreamer.spaces import Spaces
from playmill.files import Arrays
from playmill.learners.dreamer.feeder import Feeder
from playmill.learners.dreamer.replay import Catalogue, step_dtype
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.update import Updater
from playmill.learners.learner import Metrics, seed_for

_SAMPLING = 3


@dataclass(frozen=True)
class Plan:
    spaces: Spaces
    settings: DreamerSettings
    demos: Catalogue
    device: str
    seed: int
    threads: int
    imitates: bool = False
    """Whether the policy only clones, and learns nothing from dreams."""


class School:
    def __init__(self, plan: Plan, state: Arrays) -> None:
        settings, device = plan.settings, torch.device(plan.device)
        torch.backends.cudnn.benchmark = settings.autotune
        self._threads = plan.threads
        torch.set_num_threads(plan.threads)
        self._updater = Updater(
            plan.spaces, settings, device, plan.seed, state, bool(plan.demos), plan.imitates
        )
        seed = seed_for(plan.seed, _SAMPLING, self._updater.count)
        self._feeder = Feeder(step_dtype(plan.spaces), settings, plan.demos, device, seed)
        self._updater.warm_up(self._feeder.blank())

    def learn(self, replay: Catalogue, updates: int, progress: float) -> Metrics:
        """The means of the updates' metrics."""
        torch.set_num_threads(self._threads)
        reports = [self._updater.update(self._feeder.next(replay), progress) for _ in range(updates)]
        means = torch.stack([torch.stack(list(report.values())) for report in reports]).mean(0)
        return dict(zip(reports[0], means.tolist(), strict=True))

    def weights(self) -> np.ndarray:
        return self._updater.weights.to("cpu", copy=True).numpy()

    def state(self) -> Arrays:
        return self._updater.state()

    def check(self) -> None:
        """Raises if the learner has died, which it cannot do apart from this process."""

    def close(self) -> None:
        self._feeder.close()
