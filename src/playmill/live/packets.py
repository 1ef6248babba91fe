"""Forza's "Data Out" packets, whose size names their layout.

Axes are left-handed: x right, y up, z forward. Positive steering raises yaw, and positive pitch is nose down.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray
LAYOUTS = {232: "Sled", 311: "Motorsport 7", 324: "Horizon", 331: "Motorsport 2023"}
SLED, HORIZON, LARGEST = 232, 324, 331


def _floats(count: int, *names: str) -> list[tuple[Any, ...]]:
    return [(name, "<f4", (count,) if count > 1 else ()) for name in names]


_SLED = [
    ("racing", "<i4"),
    ("timestamp", "<u4"),
    *_floats(3, "rpm", "acceleration", "velocity", "turning", "angles"),
    *_floats(4, "suspension", "slip_ratio", "wheel_speed"),
    ("on_strip", "<i4", (4,)),
    *_floats(4, "puddle", "rumble", "slip_angle", "slip", "suspension_m"),
    ("car", "<i4", (5,)),
]
_BREAKABLE = [("car_group", "<u4"), *_floats(2, "breakable")]
_DASH = [
    *_floats(3, "position"),
    *_floats(1, "speed", "power", "torque"),
    *_floats(4, "tyre_heat"),
    *_floats(1, "boost", "fuel", "distance", "best_lap", "last_lap", "lap_time", "race_time"),
    ("lap", "<u2"),
    *((name, "u1") for name in ("place", "throttle", "brake", "clutch", "handbrake", "gear")),
    *((name, "i1") for name in ("steer", "line", "brake_advice")),
]
DTYPES = {
    232: np.dtype(_SLED),
    311: np.dtype(_SLED + _DASH),
    324: np.dtype([*_SLED, *_BREAKABLE, *_DASH, ("spare", "u1")]),
    331: np.dtype([*_SLED, *_DASH, *_floats(4, "tyre_wear"), ("track", "<i4")]),
}


class BadPacketError(ValueError):
    """Its message is one of a few, so that they can be counted."""


class Sample(NamedTuple):
    """The car at one moment, in metres, seconds and radians. Its defaults are a car at rest on the road."""

    racing: bool = True
    position: tuple[float, float, float] = (0, 0, 0)
    """Zeros in the Sled layout, which has none."""
    velocity: tuple[float, float, float] = (0, 0, 0)
    """In the car's own frame."""
    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    yaw_rate: float = 0
    suspension: float = 0.5
    """Of the most compressed wheel: 0 is stretched."""
    slip: float = 0
    """The wheels' mean. Above 1, grip is lost."""
    rumble: float = 0
    """The wheels' mean. A kerb shakes more than any grass, but is part of the road, so it counts as 0."""
    water: float = 0
    """Under the driest wheel: 1 is deep."""
    steer: float = 0
    throttle: float = 0
    brake: float = 0
    line: float = 0
    """From the game's driving line: −1 to 1."""

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity)

    @property
    def world_velocity(self) -> tuple[float, float, float]:
        x, y, z = self.velocity
        x, y = turned(x, y, self.roll)
        y, z = turned(y, z, self.pitch)
        z, x = turned(z, x, self.yaw)
        return x, y, z


def turned(first: Any, second: Any, angle: float) -> tuple[Any, Any]:
    """From the first axis toward the second."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return first * cosine - second * sine, first * sine + second * cosine


@cache
def _float_words(size: int) -> Array:
    """Indices of the bytes of every float."""
    fields = [each for each in (DTYPES[size].fields or {}).values() if each[0].base == np.float32]
    return np.concatenate([np.arange(each[1], each[1] + each[0].itemsize) for each in fields])


def decode(packet: bytes) -> Sample:
    if len(packet) not in DTYPES:
        raise BadPacketError("an unknown size")
    if not np.isfinite(np.frombuffer(packet, np.uint8)[_float_words(len(packet))].view("<f4")).all():
        raise BadPacketError("a value that is not finite")
    raw = np.frombuffer(packet, DTYPES[len(packet)])[0]
    fields = {name: raw[name].tolist() for name in raw.dtype.names}
    if fields["racing"] == 0:
        return Sample(racing=False)
    # Horizon 6 sends a flag in place of the puddle's depth.
    depths = np.where(raw["puddle"].view("<i4") == 1, 1, raw["puddle"])
    sample = Sample(
        True,
        tuple(fields.get("position", (0, 0, 0))),
        tuple(fields["velocity"]),
        yaw=fields["angles"][0],
        pitch=fields["angles"][1],
        roll=fields["angles"][2],
        yaw_rate=fields["turning"][1],
        suspension=max(fields["suspension"]),
        slip=sum(map(abs, fields["slip"])) / 4,
        rumble=float(raw["rumble"][raw["on_strip"] == 0].sum()) / 4,
        water=float(depths.min()),
        steer=max(fields.get("steer", 0) / 127, -1),
        throttle=fields.get("throttle", 0) / 255,
        brake=fields.get("brake", 0) / 255,
        line=fields.get("line", 0) / 127,
    )
    if not _is_plausible(sample, fields):
        raise BadPacketError("implausible values")
    return sample


def _is_plausible(sample: Sample, fields: dict[str, Any]) -> bool:
    """Fields in another order rarely keep the speed equal to the velocity's length."""
    return (
        fields["racing"] == 1
        and abs(fields.get("speed", sample.speed) - sample.speed) < 0.5 + 0.02 * sample.speed
        and sample.speed < 1000
        and max(map(abs, fields["angles"])) <= 2 * math.pi + 0.01
        and all(-0.1 <= each <= 1.1 for each in fields["suspension"])
        and max(map(abs, sample.position)) < 1e6
    )
