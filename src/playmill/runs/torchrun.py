"""Under `torchrun`, the first process runs the training loop, and the others do as it says."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playmill.learners.team import ALONE, Team, TorchTeam
from playmill.runs.config import RunConfig
from playmill.runs.devices import device_for
from playmill.runs.process import training_process
from playmill.runs.trainer import trainer_for


def processes_here() -> int:
    return _count("LOCAL_WORLD_SIZE")


def _count(variable: str) -> int:
    return int(os.environ[variable]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


@contextmanager
def team_of_processes() -> Iterator[Team]:
    """A follower does not enter: it exits once the training has ended."""
    if _count("WORLD_SIZE") == 1:
        yield ALONE
        return
    _take_own_gpu()
    with closing(TorchTeam()) as team:
        if team.rank:
            _follow(team)
            raise SystemExit(0)
        try:
            yield team
        finally:
            team.order("stop")


def _take_own_gpu() -> None:
    place, visible = int(os.environ["LOCAL_RANK"]), os.environ.get("CUDA_VISIBLE_DEVICES")
    listed = [str(place)] if visible is None else visible.split(",")
    os.environ["CUDA_VISIBLE_DEVICES"] = listed[place % len(listed)]


def _follow(team: TorchTeam) -> None:
    # The leader gets the same signal, and needs this process's games for its checkpoint.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    with training_process():
        while (order := team.next_order())[0] != "stop":
            match order:
                case "join", settings, files:
                    config = RunConfig.parse(settings, context=files)
                    trainer = trainer_for(config, device_for(config), team=team)
                    trainer.warm_up()
                case "iterate", progress:
                    trainer.iterate(progress)
                case ("state",):
                    trainer.learner.state()
                case "restore", state:
                    trainer.learner.restore(state)
