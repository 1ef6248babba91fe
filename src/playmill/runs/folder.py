"""A run's folder: who may write to it, and its configuration, checkpoints and agent."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import tomli_w

from playmill.agents.agent_file import Storable, save_agent
from playmill.agents.loading import AGENT_FILE
from playmill.errors import InputError
from playmill.files import (
    Arrays,
    DamagedFileError,
    as_arrays,
    load_arrays,
    numbered_folder,
    save_arrays,
    take_bytes,
    write_atomically,
)
from playmill.layering import read_toml
from playmill.learners.dreamer.replay import DEMOS, REPLAY
from playmill.learners.learner import Learner
from playmill.runs.layout import CONFIG, GENERATIONS, METRICS
from playmill.runs.schedule import Schedule

_KIND, _INPUTS, _VERSION = "checkpoint", "copy of inputs", 1
_KEPT_CHECKPOINTS = 2


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file, self.agent_file = path / CONFIG, path / AGENT_FILE
        self.metrics_file, self._checkpoints = path / METRICS, path / "checkpoints"
        self._inputs = path / "inputs.safetensors"

    @classmethod
    def numbered(cls, stem: str) -> "RunFolder":
        """A new folder under `runs`, which no other process can also get."""
        with _as_input_error(Path("runs")):
            return cls(numbered_folder(Path("runs"), stem))

    def require_no_run(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a run needs a folder")
        folders = self._checkpoints, *(self.path / name for name in (REPLAY, DEMOS, GENERATIONS))
        for own in self.config_file, self.agent_file, self.metrics_file, *folders:
            if own.exists():
                raise InputError(
                    f"{self.path} already holds a run ({own.name}): choose another folder, or go on with "
                    f"`playmill resume {self.path}`"
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when the process ends, however it ends."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        with _as_input_error(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise InputError(f"{self.path} is in use by another process") from None
        try:
            yield
        finally:
            lock.release()

    def read_config[Config: Schedule](self, kind: type[Config]) -> Config:
        if not self.config_file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config_file.name}")
        values = read_toml(self.config_file)
        files = take_bytes(load_arrays(self._inputs, _INPUTS, _VERSION)[1]) if self._inputs.exists() else {}
        try:
            return kind.parse(values, context=files)
        except InputError as error:
            raise InputError(f"{self.config_file}: {error}") from None

    def write_config(self, config: Schedule) -> None:
        if config.inputs:
            save_arrays(self._inputs, _INPUTS, _VERSION, {}, as_arrays(config.inputs))
        write_atomically(self.config_file, tomli_w.dumps(config.stored()).encode())

    def save(self, learner: Learner, seconds: float) -> None:
        agent = learner.agent()
        self._checkpoints.mkdir(exist_ok=True)
        path = self._checkpoints / f"step-{learner.steps:012}.safetensors"
        save_arrays(path, _KIND, _VERSION, {"seconds": seconds, **agent.identity()}, learner.state())
        save_agent(agent, self.agent_file)
        for other in learner.other_agents():
            save_agent(other, self.path / f"{other.name}.safetensors")
        # A process that was killed while writing leaves a partial file.
        for old in [*self._newest_first()[_KEPT_CHECKPOINTS:], *self._checkpoints.glob("*.partial")]:
            old.unlink()

    def keep(self, winner: Storable, generation: int) -> None:
        (self.path / GENERATIONS).mkdir(exist_ok=True)
        save_agent(winner, self.path / GENERATIONS / f"{generation}.safetensors")

    def restore(self, learner: Learner) -> float | None:
        """Load the newest whole checkpoint, and give its training time. None if none was written yet."""
        damaged: dict[Path, InputError] = {}
        for path in self._newest_first():
            try:
                header, state = load_arrays(path, _KIND, _VERSION)
            except DamagedFileError as error:
                damaged[path] = error
                continue
            seconds = header.pop("seconds")
            if header != learner.agent().identity() or not _fits(state, learner.state()):
                raise InputError(
                    f"{path} was written with another game, network or size than {self.config_file} has"
                )
            learner.restore(state)
            for newer, cause in damaged.items():
                logging.getLogger("playmill").warning("%s; going on from %s", cause, path.name)
                newer.replace(newer.with_suffix(".damaged"))
            return seconds
        if damaged:
            raise next(iter(damaged.values()))
        if self.agent_file.exists():
            raise InputError(f"{self.path} has no checkpoints; start a new run from its agent with --init")
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self._checkpoints.glob("step-*.safetensors"), reverse=True)


def _fits(saved: Arrays, fresh: Arrays) -> bool:
    """An array that starts empty, such as a reservoir's, may have grown to any size."""
    return saved.keys() == fresh.keys() and all(
        saved[name].dtype == array.dtype and (saved[name].shape == array.shape or not array.size)
        for name, array in fresh.items()
    )


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write a run to {path}: {error.strerror}") from None
