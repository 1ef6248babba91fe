"""A game's profile: its devices, thresholds, reward and ways to recover."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from playmill.errors import InputError, unknown
from playmill.files import Source
from playmill.layering import nested, read_toml, stack
from playmill.settings import Lower, Settings

SHIPPED = Path(__file__).with_name("profiles")
DRIVING = "driving"
"""The screen on which the car can be driven."""
TICK = 0.05
TICKS_PER_DECISION = 2


def _has_area(box: tuple[float, ...]) -> tuple[float, ...]:
    if not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise ValueError("should be [left, top, right, bottom], as shares of the window from 0 to 1")
    return box


Region = Annotated[tuple[float, float, float, float], AfterValidator(_has_area)]
Button = Annotated[
    Literal["a", "b", "x", "y", "up", "down", "left", "right", "start", "back", "l3", "r3", "lb", "rb"],
    Lower,
]
Name = Annotated[str, Lower, Field(pattern=r"^[\w-]{1,64}$")]
Key = Annotated[str, Lower, Field(pattern=r"^f([1-9]|1[0-2])$")]
Positive = Annotated[float, Field(gt=0, le=1e6)]
Weight = Annotated[float, Field(ge=0, le=1e3)]
Window = Annotated[float, Field(gt=0, le=60)]


class TelemetrySettings(Settings):
    address: str = "127.0.0.1"
    """Of this machine. A console needs its address on the network."""
    port: int = Field(5607, ge=1, le=65535)

    @field_validator("port")
    @classmethod
    def _is_free(cls, port: int) -> int:
        if 5200 <= port <= 5300:
            raise ValueError("Forza sends from ports 5200 to 5300, so choose another")
        return port


class CaptureSettings(Settings):
    method: Annotated[Literal["auto", "windows-capture", "mss"], Lower] = "auto"
    crop: Region = (0, 0, 1, 1)
    """What the agent sees."""


class PadSettings(Settings):
    method: Annotated[Literal["auto", "vgamepad", "x11"], Lower] = "auto"
    steering: float = Field(1.0, gt=0, le=1)
    """The share of full lock that the agent may use."""
    reach: tuple[Positive, Positive] = (150, 100)
    """X11: pixels from the window's centre to full lock, and to full throttle."""
    keys: dict[Button, str] = {}
    """X11: the key that stands for each button."""


class Hotkeys(Settings):
    stop: Key = "f9"
    hand_over: Key = "f8"


class Limits(Settings):
    """In metres, seconds and radians."""

    impact_loss: Positive = 4
    long_tick_s: Window = 0.15
    airborne_suspension: float = Field(0.02, ge=0, le=1)
    landing_s: Window = 0.3
    roll: Positive = 1.2
    pitch: Positive = 0.9
    flipped_s: Window = 0.5
    stuck_throttle: float = Field(0.3, ge=0, le=1)
    stuck_speed: Positive = 2
    stuck_m: Positive = 1
    stuck_s: Window = 1.5
    parked_m: Positive = 3
    parked_s: Window = 8
    rumble: Positive = 0.15
    brush_s: Window = 0.25
    offroad_s: Window = 1
    corridor_m: Positive = 18
    offroute_s: Window = 0.8
    progress_m: Positive = 3
    progress_s: Window = 5
    water: Positive = 0.9
    sunk_m: Positive = 1
    below_m: Positive = 6
    submerged_s: Window = 0.5
    teleport_m: Positive = 30
    grace_s: float = Field(1.5, ge=0, le=60)
    frame_lost_s: Window = 1.5
    telemetry_lost_s: Window = 0.15
    frozen_s: float = Field(0.15, ge=0, le=60)
    """0 for a game whose packets can stay the same while it runs."""


class Reward(Settings):
    """The penalties are the most that a tick can cost."""

    progress: Weight = 0.5
    lateral: Weight = 0.1
    lateral_m: Positive = 8
    offroad: Weight = 0.2
    slip: Weight = 0.05
    spin: Weight = 0.05
    crash: Weight = 5
    allow_drifts: bool = False


class Screen(Settings):
    region: Region
    about: str = ""
    """How a person gets there."""
    tolerance: float = Field(20, gt=0, le=255)


class Press(Settings):
    screen: Name
    press: Button
    wait: float = Field(0.5, ge=0, le=60)


class Rung(Settings):
    name: str
    steps: list[Press] = Field(min_length=1, max_length=32)
    prompt: Press | None = None
    """Answered whenever it shows while the car is still."""
    prompts: int = Field(3, ge=1, le=100)
    seconds: Positive = 5
    """How long the car then has to be back on the road."""
    brake_s: float = Field(0, ge=0, le=60)
    """To take the car back from an autopilot."""
    restarts: bool = False
    """Whether it returns the car to the route's start."""


class Recovery(Settings):
    ladder: list[Rung] = Field([], max_length=32)
    patience_s: Window = 2
    """How long a screen may take to come, or to go."""
    near_m: Positive = 6
    settled_s: Window = 0.7
    give_up_s: Positive = 300


class Profile(Settings):
    format_version: Literal[1] = 1
    name: Name
    window: str = Field(max_length=200)
    """A regular expression for its whole title."""
    telemetry: TelemetrySettings = TelemetrySettings()
    capture: CaptureSettings = CaptureSettings()
    pad: PadSettings = PadSettings()
    hotkeys: Hotkeys = Hotkeys()
    guards: Limits = Limits()
    reward: Reward = Reward()
    screens: dict[Name, Screen] = {}
    recovery: Recovery = Recovery()
    preset: Literal["cpu", "lean", "full"] = "cpu"
    dreamer: dict[str, Any] = {}

    @property
    def presses(self) -> list[Press]:
        return [each for rung in self.recovery.ladder for each in (*rung.steps, rung.prompt) if each]

    @field_validator("window")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"should be a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for name in {each.screen for each in self.presses} - {DRIVING, *self.screens}:
            raise unknown("screen in recovery.ladder", name, [DRIVING, *self.screens])
        if self.hotkeys.stop == self.hotkeys.hand_over:
            raise ValueError("hotkeys: stop and hand_over must differ")
        return self


def load_profile(source: Source | Profile, changes: Mapping[str, Any] | None = None) -> Profile:
    """A shipped profile's name wins over a file's. A file may start from one with `base`."""
    values = source.plain() if isinstance(source, Profile) else _values(source)
    if "base" in values:
        values = stack(_values(_shipped(values.pop("base"))), values)
    try:
        return Profile.parse(stack(values, nested(changes or {})))
    except InputError as error:
        raise InputError(f"{source.name if isinstance(source, Profile) else source}: {error}") from None


def _values(source: Source) -> dict[str, Any]:
    path = Path(source)
    if str(source).lower() in _names() or not (path.suffix or path.expanduser().exists()):
        path = _shipped(source)
    return {"name": re.sub(r"[^\w-]", "-", path.stem)[:64]} | read_toml(path)


def _names() -> list[str]:
    return sorted(each.stem for each in SHIPPED.glob("*.toml"))


def _shipped(name: object) -> Path:
    if str(name).lower() not in _names():
        raise unknown("profile", str(name), _names())
    return SHIPPED / f"{str(name).lower()}.toml"
