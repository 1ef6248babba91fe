"""The line to drive, and where a car is along it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from playmill.errors import InputError
from playmill.files import Source, read_input
from playmill.games.racing import documents
from playmill.settings import Settings

Array = np.ndarray
SPACING = 3.0
MAX_POINTS = 100_000
_SEARCH_M = 6.0
_WRONG_WAY_M = 10.0
_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class _RouteFile(Settings):
    format: Literal["route"]
    format_version: Literal[1]
    closed: bool
    points: list[tuple[_Coordinate, _Coordinate, _Coordinate]] = Field(min_length=3, max_length=MAX_POINTS)


class Place(NamedTuple):
    along: float
    """Metres. On a loop it goes on counting past the seam, both ways."""
    offset: float = 0
    """To the right of the line; past an open route's ends, from the end."""
    height: float = 0
    """Above it."""
    heading: float = 0
    """The line's, as a yaw."""


class Route:
    def __init__(self, points: Array, closed: bool) -> None:
        """A loop's last point is not its first again."""
        self.points, self.closed = points, closed
        self._starts = points if closed else points[:-1]
        self._steps = np.roll(points, -1, 0)[: len(self._starts)] - self._starts
        self._lengths = np.linalg.norm(self._steps, axis=1)
        if np.hypot(*self._steps[:, ::2].T).min() < 0.01:
            raise InputError("two of its points in a row are at the same place")
        self._along = np.concatenate([[0], self._lengths.cumsum()])
        self._headings = np.arctan2(self._steps[:, 0], self._steps[:, 2])
        self.length = float(self._along[-1])

    def find(self, position: Sequence[float], yaw: float) -> Place:
        """With nothing known before. Of legs close together, it takes one that runs the car's way."""
        against = (1 - np.cos(self._headings - yaw)) / 2
        return self._nearest(position, np.arange(len(self._starts)), _WRONG_WAY_M * against)

    def follow(self, position: Sequence[float], before: float, moved: float) -> Place:
        """Only as far along from `before` as a car that has `moved` can be, so never on a leg beside."""
        # The inside of a bend passes more of the line than its own length.
        reach = min(_SEARCH_M + 1.5 * moved, self.length / 2)
        first, last = (self._segment(before + each) for each in (-reach, reach))
        return self._nearest(position, np.arange(first, last + 1), 0)

    def ahead(self, along: float, distances: Array) -> Array:
        """Points. Past an open route's end, they go straight on."""
        places = along + distances
        places = places % self.length if self.closed else places
        segments = (self._along.searchsorted(places, "right") - 1).clip(0, len(self._starts) - 1)
        return (
            self._starts[segments]
            + self._steps[segments] * ((places - self._along[segments]) / self._lengths[segments])[:, None]
        )

    def encoded(self) -> bytes:
        points = self.points.round(3).tolist()
        return (
            _RouteFile(format="route", format_version=1, closed=self.closed, points=points)
            .model_dump_json()
            .encode()
        )

    def _segment(self, along: float) -> int:
        laps, rest = divmod(along, self.length) if self.closed else (0, along)
        return int(laps) * len(self._starts) + min(
            max(int(self._along.searchsorted(rest, "right")) - 1, 0), len(self._starts) - 1
        )

    def _nearest(self, position: Sequence[float], counted: Array, handicap: Array | float) -> Place:
        laps, segments = np.divmod(counted, len(self._starts))
        steps, offsets = self._steps[segments], position - self._starts[segments]
        # Height chooses the leg; the place on it is found from above, so that a jump does not shift it.
        shares = ((offsets * steps)[:, ::2].sum(1) / np.square(steps[:, ::2]).sum(1)).clip(0, 1)
        offsets -= steps * shares[:, None]
        best = int((np.linalg.norm(offsets, axis=1) + handicap).argmin())
        (x, height, z), segment = offsets[best].tolist(), segments[best]
        heading = float(self._headings[segment])
        along = laps[best] * self.length + self._along[segment] + shares[best] * self._lengths[segment]
        side = x * math.cos(heading) - z * math.sin(heading)
        return Place(float(along), math.copysign(math.hypot(x, z), side), height, heading)


def route_of(data: bytes, name: object) -> Route:
    try:
        values = documents.parsed(data)
        if not isinstance(values, dict) or values.get("format") != "route":
            raise InputError("make one with `playmill live route`")
    except InputError as error:
        raise InputError(f"{name}: it is not a route: {error}") from None
    try:
        parsed = _RouteFile.parse(values)
        return Route(np.array(parsed.points), parsed.closed)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def load_route(path: Source) -> Route:
    return route_of(read_input(Path(path)), path)
