"""Sensors as a network file describes them, and as the tables that compiled code reads."""

import enum
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from playmill.engine.vectors import BLOCK
from playmill.errors import InputError, unknown
from playmill.games.racing.layout import fields
from playmill.settings import Settings

MAX_SENSORS, MAX_REACH = 256, 10_000


class Kind(enum.IntEnum):
    """Named as in the game's files."""

    speed = enum.auto()
    velocityFront = enum.auto()
    velocitySide = enum.auto()
    accelerationFront = enum.auto()
    accelerationSide = enum.auto()
    angularVelocity = enum.auto()
    wheelAngle = enum.auto()
    boostCapacity = enum.auto()
    grip = enum.auto()
    distanceFromWall = enum.auto()
    correctDirection = enum.auto()
    trackCurvature = enum.auto()
    raycast = enum.auto()


# For each kind that has any: its parameters' keys in a file, their fields here, and their defaults.
_PARAMETERS: dict[str, dict[str, tuple[str, float]]] = {
    "raycast": {"Degrees": ("degrees", 0), "Length": ("range", 0)},
    "accelerationFront": {"MaxAcceleration": ("range", 10)},
    "accelerationSide": {"MaxAcceleration": ("range", 12)},
    "distanceFromWall": {"MaxDistance": ("range", 150)},
    "grip": {"X": ("x", 0), "Y": ("y", 0)},
    "trackCurvature": {"MinLookaheadDistance": ("near", 256), "MaxLookaheadDistance": ("far", 512)},
}


class Sensor(Settings):
    type: str
    degrees: float | None = Field(None, ge=-3600, le=3600)
    range: float | None = Field(None, gt=0, le=MAX_REACH)
    """A ray's length, or the acceleration or distance that reads as 1."""
    x: float | None = Field(None, ge=-MAX_REACH, le=MAX_REACH)
    y: float | None = Field(None, ge=-MAX_REACH, le=MAX_REACH)
    near: float | None = Field(None, ge=-1e6, le=1e6)
    far: float | None = Field(None, ge=-1e6, le=1e6)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given

    @field_validator("type")
    @classmethod
    def _known(cls, name: str) -> str:
        for kind in Kind:
            if kind.name.lower() == name.lower():
                return kind.name
        raise unknown("sensor", name, Kind.__members__)

    @model_validator(mode="after")
    def _uses_all(self) -> Self:
        for name in self.model_dump(exclude_none=True).keys() - {"type", *self.parameters()}:
            raise ValueError(f"a {self.type} sensor has no {name}")
        return self

    def parameters(self) -> dict[str, float]:
        """By field, with the game's defaults filled in."""
        values = dict(_PARAMETERS.get(self.type, {}).values())
        if self.type == "raycast":
            values["range"] = round(200 + 600 * abs(math.cos(math.radians(self.degrees or 0))), 6)
        return {
            name: each if getattr(self, name) is None else getattr(self, name)
            for name, each in values.items()
        }

    def described(self) -> dict[str, Any]:
        """As in a network file."""
        values = self.parameters()
        keyed = {key: values[name] for key, (name, _) in _PARAMETERS.get(self.type, {}).items()}
        return {"$type": self.type, **({"PositionOffset": keyed} if self.type == "grip" else keyed)}

    @classmethod
    def from_description(cls, described: Mapping[str, Any], prefix: str) -> "Sensor":
        """`described` has its keys in lower case. Those that mean nothing here are left out."""
        kind = cls.parse({"type": described.get("$type")}, prefix).type
        given = described.get("positionoffset") or {} if kind == "grip" else described
        if not isinstance(given, Mapping):
            raise InputError(f"{prefix}PositionOffset must be an object with X and Y")
        own = {name: given.get(key.lower()) for key, (name, _) in _PARAMETERS.get(kind, {}).items()}
        return cls.parse({"type": kind, **own}, prefix)


# Dense ahead, or a pillar hides between two rays; and looking far enough to brake for a hairpin or for ice.
DEFAULT_SENSORS = (
    *(
        Sensor(type="raycast", degrees=each)
        for each in (-90, -60, -38, -22, -12, -5, 0, 5, 12, 22, 38, 60, 90)
    ),
    *(
        Sensor(type=each)
        for each in ("velocityFront", "velocitySide", "angularVelocity", "grip", "trackCurvature")
    ),
    Sensor(type="trackCurvature", near=400, far=1400),
    Sensor(type="grip", y=-300),
)


def sensor_tables(sensors: Sequence[Sensor], number: type) -> tuple[np.ndarray, ...]:
    """The fans of rays, the sensors of the car's own motion, and those of the road."""
    body, road, rays = (list[tuple[float, ...]]() for _ in range(3))
    for row, sensor in enumerate(sensors):
        kind, (first, second, *_) = Kind[sensor.type], (*sensor.parameters().values(), 0.0, 0.0)
        if kind == Kind.trackCurvature:
            first, second = max(0, first), max(0, first, second)
        (rays if kind == Kind.raycast else body if kind <= Kind.grip else road).append(
            (row, kind, first, second)
        )
    fan = [
        ("directions", number, (2, BLOCK)),
        ("lengths", number, (BLOCK,)),
        ("rows", np.int32, (BLOCK,)),
        ("count", np.int32),
        ("bounds", number, (2, 2)),  # of the rays about the car: x and y, each from low to high
    ]
    fans = np.zeros(-(-len(rays) // BLOCK), np.dtype(fan, align=True))
    for index, each in enumerate(fans):
        rows, _, degrees, lengths = np.array(rays[index * BLOCK : (index + 1) * BLOCK]).T
        count, angles = len(rows), np.radians(degrees)
        # Rounded, so that every maths library gives the same, and a right angle is exact.
        each["directions"][:, :count] = np.round([np.sin(angles), -np.cos(angles)], 12)
        each["lengths"][:count], each["rows"][:count], each["count"] = lengths, rows, count
        tips = each["directions"] * each["lengths"]
        each["bounds"] = np.column_stack([tips.min(1, initial=0) - 1, tips.max(1, initial=0) + 1])
    single = np.dtype([*fields(np.int32, "row", "kind"), *fields(number, "first", "second")])
    return fans, np.array(body, single), np.array(road, single)
