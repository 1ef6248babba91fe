"""`playmill live pretrain` and `playmill live train`, on the one training loop."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationInfo, model_validator

from playmill.engine.streams import checked_seed
from playmill.engine.threads import available_cores
from playmill.errors import InputError
from playmill.files import Source
from playmill.layering import nested, read_toml, stack
from playmill.learners.dreamer.imitation import Imitation
from playmill.learners.dreamer.learner import Dreamer
from playmill.learners.dreamer.settings import DreamerSettings, presets_for
from playmill.learners.learner import Metrics
from playmill.live.profile import Profile, load_profile
from playmill.live.recording import readings_in
from playmill.live.route import load_route, route_of
from playmill.live.world import RATE, ROUTE, SPACES, LiveAgent, LiveWorld, checked_screens, load_driver
from playmill.runs.devices import dreamers_device
from playmill.runs.lifecycle import Finished, given, resume_run, start_run
from playmill.runs.loop import Listener
from playmill.runs.schedule import Schedule
from playmill.runs.training import DreamerTraining

# With a short horizon a crash costs little, and the agent takes risks that lose most laps.
_FOR_DRIVING = {"discount": 0.995, "entropy": 3e-4, "free_nats": 6, "demos": {"cloning": 0.1}}
_FOR_THE_CPU = {"pretrain": {"learning_rate": 2e-3}, "train": {"train_ratio": 256, "learning_rate": 5e-4}}


class LiveConfig(Schedule):
    stage: Literal["pretrain", "train"]
    recordings: list[str] = []
    profile: Profile
    dreamer: DreamerSettings
    _route: bytes = b""

    @property
    def subject(self) -> str:
        return f"a driver for {self.profile.name}" + " on recordings" * (self.stage == "pretrain")

    @property
    def inputs(self) -> dict[str, bytes]:
        return {ROUTE: self._route}

    @model_validator(mode="after")
    def _can_run(self, info: ValidationInfo) -> Self:
        self._route, own = (info.context or {}).get(ROUTE, b""), self.dreamer
        demos = own.demos.folder, own.demos.agent
        if own.games != 1 or own.rate not in (RATE, None) or own.observations or demos != (None, None):
            raise ValueError(
                "dreamer: a live game settles games, rate, observations and where demos come from"
            )
        return self


class _LiveTraining(DreamerTraining):
    config: LiveConfig

    def __init__(self, config: LiveConfig) -> None:
        self.config, self.device = config, dreamers_device(config.device, SPACES, config.dreamer)
        if config.stage == "train":
            checked_screens(config.profile)
        self._world = LiveWorld(
            config.profile, route_of(config.inputs[ROUTE], "the run's route"), config.recordings
        )
        kind = Dreamer if config.stage == "train" else Imitation
        self.learner = kind(self._world, config.dreamer, config.seed, config.threads, self.device)

    def begin(self) -> None:
        for recording in self.config.recordings:
            readings_in(recording, self.config.profile)
        if self.config.init:
            self.learner.start_with(load_driver(self.config.init).model)

    def chart(self, steps_before: int) -> Metrics:
        return self._world.heartbeat()


def dreamer_settings(profile: Profile, stage: str, *above: Mapping[str, Any]) -> dict[str, Any]:
    preset = presets_for(1)[profile.preset].get("dreamer", _FOR_THE_CPU[stage])
    clock = {"games": 1, "rate": RATE if stage == "train" else None}
    return stack(preset, _FOR_DRIVING, clock, profile.dreamer, *map(dict, above))


def pretrain(recordings: Source | Sequence[Source], **options: Any) -> Finished[LiveConfig]:
    """Learn the world model, and clone the driver, with the game closed. It takes `train`'s options."""
    if not recordings:
        raise InputError("pretraining needs a recording")
    return _start("pretrain", "5m", recordings=recordings, **options)


def train(**options: Any) -> Finished[LiveConfig]:
    """Drive, and learn meanwhile. The options are those of `playmill live train`.

    `init` brings its profile, route and recordings, unless others are named.
    """
    return _start("train", "8h", **options)


def resume(run: Source, *, on_progress: Listener | None = None, **changes: Any) -> Finished[LiveConfig]:
    """As `playmill.resume`."""
    return resume_run(run, LiveConfig, _LiveTraining, given(**changes), on_progress)


def _start(
    stage: str,
    usual_time: str,
    *,
    profile: Source | Profile | None = None,
    route: Source | None = None,
    recordings: Source | Sequence[Source] = (),
    init: Source | None = None,
    time: float | str | None = None,
    steps: int | str | None = None,
    out: Source | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Listener | None = None,
) -> Finished[LiveConfig]:
    driver, changes = None if init is None else load_driver(init), nested(settings or {})
    of_the_run = {
        key: changes.pop(key)
        for key in changes.keys() & {*Schedule.model_fields, "dreamer"} - {"format_version"}
    }
    own = load_profile(
        profile or (driver.profile if driver else "forza-horizon"), changes | given(preset=preset)
    )
    line = driver.route if driver and route is None else load_route(route or ROUTE)
    named = [recordings] if isinstance(recordings, str | os.PathLike) else recordings
    brought = {"network": driver.model.settings.plain()} if driver else {}
    values = {
        "stage": stage,
        "time": usual_time,
        "seed": checked_seed(None),
        "threads": available_cores(),
        "recordings": [str(Path(each).expanduser().absolute()) for each in named]
        or _recordings_of(init, driver),
        "profile": own.plain(),
        "dreamer": dreamer_settings(own, stage, brought),
    }
    chosen = given(
        time=time, steps=steps, seed=seed, threads=threads, device=device, init=init and os.fspath(init)
    )
    config = LiveConfig.parse(stack(values, of_the_run, chosen), context={ROUTE: line.encoded()})
    return start_run(config, _LiveTraining, out, own.name, on_progress)


def _recordings_of(init: Source | None, driver: LiveAgent | None) -> list[str]:
    config = Path(init or "").expanduser() / "config.toml"
    return read_toml(config).get("recordings", []) if driver and config.is_file() else []
