"""A live game as Dreamer's world, and the agent that drives in it."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playmill.agents.agent_file import LIVE, read_agent
from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.settings import ModelSettings
from playmill.agents.dreamer.spaces import Controls, Spaces
from playmill.agents.loading import AGENT_FILE
from playmill.engine.contract import FEATURES
from playmill.errors import InputError
from playmill.files import Arrays, Source
from playmill.learners.dreamer.recorder import Recorder
from playmill.learners.dreamer.replay import Catalogue, Replay, step_dtype
from playmill.learners.dreamer.worlds import kept_demos
from playmill.live.capture import FRAME
from playmill.live.drive import CAMERA, Drive, Event
from playmill.live.profile import TICK, TICKS_PER_DECISION, Profile
from playmill.live.recording import Playback, readings_in
from playmill.live.recovery import Ladder, Waiter
from playmill.live.referee import FEATURE_COUNT, Referee
from playmill.live.rig import HaltedError, Rig, open_rig
from playmill.live.route import Route, route_of
from playmill.live.screens import Screens
from playmill.runs.layout import EPISODES
from playmill.settings import Settings

SPACES = Spaces({CAMERA: FRAME}, {FEATURES: (FEATURE_COUNT,)}, actions=2, discrete=False)
RATE = round(1 / (TICK * TICKS_PER_DECISION))
ROUTE = "route.json"
_IDENTITY = {"game": LIVE, "game_version": 1}
_LEAST_DEMO_STEPS = 50


class _Header(Settings):
    profile: Profile
    world_model: ModelSettings


@dataclass(frozen=True)
class LiveAgent:
    """Its file has all that it drives by, but the screens' templates."""

    model: Model
    profile: Profile
    route: Route
    name = "the driver"

    def identity(self) -> dict[str, Any]:
        return dict(_IDENTITY)

    def files(self) -> Mapping[str, bytes]:
        return {ROUTE: self.route.encoded()}

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        return _Header(profile=self.profile, world_model=self.model.settings).plain(), self.model.arrays()

    def is_sound(self) -> bool:
        return bool(self.model.weights.isfinite().all())


def load_driver(source: Source) -> LiveAgent:
    """From a run folder, or an agent file."""
    path = Path(source).expanduser()
    path = path / AGENT_FILE if path.is_dir() else path
    if not path.exists():
        raise InputError(f"{source}: no such run folder or agent file")
    described, weights, files = read_agent(path)
    if {key: described.pop(key, None) for key in _IDENTITY} != _IDENTITY:
        raise InputError(f"{source} is not an agent from `playmill live`")
    header = _Header.parse(described, f"{path}: ")
    model = Model(SPACES, header.world_model)
    model.load(weights)
    return LiveAgent(model, header.profile, route_of(files.get(ROUTE, b""), path))


def checked_screens(profile: Profile) -> Screens:
    screens = Screens(profile)
    if screens.missing:
        raise InputError(
            f"recovery has no template of: {', '.join(screens.missing)}. Capture each, from this "
            f"folder, with `playmill live doctor --capture {screens.missing[0]}`"
        )
    return screens


@contextmanager
def driving(profile: Profile, route: Route, tell: Callable[[Event], None]) -> Iterator[tuple[Rig, Drive]]:
    """It waits until the game can be driven."""
    screens, referee = checked_screens(profile), Referee(route, profile)
    with open_rig(profile) as rig:
        ladder = Ladder(rig, referee, profile, lambda: screens.showing(rig.picture) if rig.picture else set())
        tell({"event": "waiting"})
        drive = Drive(rig, referee, ladder, profile, tell)
        rig.clock.pause()
        yield rig, drive


class LiveWorld:
    spaces, keeps_time = SPACES, True
    controls = Controls(2, np.array([[-1, -1], [1, 1]], np.float32), (0, 1))

    def __init__(self, profile: Profile, route: Route, recordings: Sequence[str]) -> None:
        self._profile, self._route, self._recordings = profile, route, recordings
        self.source: Mapping[str, Any] = _IDENTITY | {"rate": RATE, "reward": profile.reward.plain()}
        self._driving: tuple[Rig, Drive] | None = None

    @contextmanager
    def playing(self, seed: int, run: Path) -> Iterator[Drive]:
        with (run / EPISODES).open("a", encoding="utf-8", buffering=1) as log:

            def tell(event: Event) -> None:
                log.write(json.dumps({"time": time.time(), **event}) + "\n")

            with driving(self._profile, self._route, tell) as self._driving:
                yield self._driving[1]

    def halt(self) -> None:
        if self._driving:
            self._driving[0].halted = True

    def heartbeat(self) -> dict[str, float]:
        return self._driving[0].heartbeat() | self._driving[1].heartbeat() if self._driving else {}

    def agent(self, model: Model, name: str) -> LiveAgent:
        return LiveAgent(model, self._profile, self._route)

    def demos(self, run: Path, seed: int) -> Catalogue:
        return kept_demos(self, run, self._convert)

    def _convert(self, folder: Path) -> None:
        """Recordings go through the same referee, at the same rate, as live driving does."""
        for recording in self._recordings:
            ticks = Playback(readings_in(recording, self._profile))
            referee = Referee(self._route, self._profile)
            with closing(Replay(folder, step_dtype(SPACES), self.source, float("inf"))) as replay:
                before = sum(replay.catalogue().values())
                with suppress(HaltedError):
                    drive = Drive(
                        ticks, referee, Waiter(ticks, referee, self._profile), self._profile, lambda _: None
                    )
                    recorder, actions = Recorder(drive, SPACES.names, replay, 0), np.zeros((1, 2), np.float32)
                    while True:
                        drive.advance(actions)
                        recorder.record(actions)
                if sum(replay.catalogue().values()) - before < _LEAST_DEMO_STEPS:
                    raise InputError(f"{recording} has under 5 s of driving along this route")
