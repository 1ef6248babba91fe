"""What can be chosen of a race."""

import os
from collections.abc import Container
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from playmill.games.racing.sensor_specs import DEFAULT_SENSORS, MAX_SENSORS, Sensor
from playmill.games.racing.tracks.loading import is_file
from playmill.settings import Lower, Settings

MAX_TICKS = 10_000_000
Control = Annotated[Literal["steering", "throttle", "handbrake", "brake", "boost"], Lower]


class Options(Settings):
    track: tuple[str, ...] = Field(("oval",), min_length=1)
    """One or more names or files."""
    vehicle: Annotated[Literal["formula", "rally", "snowmobile", "truck"], Lower] = "formula"
    """formula, rally, snowmobile or truck."""
    ticks: int | None = Field(None, ge=1, le=MAX_TICKS)
    """An episode's length, at 60 a second. By default it follows the track's."""
    decide_every: Literal[1, 2, 4, 6, 8] = 1
    """Ticks between decisions: 1, 2, 4, 6 or 8."""
    walls: Annotated[Literal["bounce", "out"], Lower] = "bounce"
    """What touching one does: bounce or out."""
    remove_idle: bool = False
    """A car that makes no headway for 8 seconds is out."""
    width: float = Field(12.0, gt=0, le=1e6)
    """The road's, in the units of a file that has no widths."""
    scale: float | None = Field(None, gt=0, le=1e9)
    """Pixels for each unit of a centre line's file. By default the median width becomes 192 px."""
    jitter: float = Field(1.0, ge=0, le=16)
    """Repeated trials start up to this many pixels off the mark, each way."""
    precision: Literal["float32", "float64"] = "float32"
    """float64, with an exact tanh, is slower and as the game runs a network."""
    sensors: tuple[Sensor, ...] = Field(DEFAULT_SENSORS, min_length=1, max_length=MAX_SENSORS)
    """A network's inputs."""
    controls: tuple[Control, ...] | None = Field(None, min_length=1)
    """The outputs of an evolved network, or of Dreamer. By default, all that the vehicle has."""

    @field_validator("track", mode="before")
    @classmethod
    def _one_or_more(cls, given: Any) -> Any:
        names = given if isinstance(given, list | tuple) else [given]
        return [os.fspath(name) if isinstance(name, os.PathLike) else name for name in names]

    @model_validator(mode="after")
    def _fits_the_vehicle(self) -> Self:
        controls = self.outputs
        if len(set(controls)) < len(controls):
            raise ValueError(f"two outputs drive the same control: {', '.join(controls)}")
        if self.vehicle == "snowmobile" and "handbrake" in controls:
            raise ValueError("a snowmobile has no handbrake, and an output drives one")
        if self.vehicle != "formula" and not {"steering", "throttle"} <= set(controls):
            raise ValueError(f"a {self.vehicle} needs outputs for steering and throttle")
        return self

    @property
    def outputs(self) -> tuple[str, ...]:
        handbrake = () if self.vehicle == "snowmobile" else ("handbrake",)
        return self.controls or ("steering", "throttle", *handbrake, "brake", "boost")

    def files(self, kept: Container[str]) -> list[str]:
        return [name for name in self.track if name in kept or is_file(name)]
