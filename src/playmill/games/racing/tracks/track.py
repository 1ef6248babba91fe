"""A track's geometry, in pixels with y down, whatever it was made from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from playmill.games.racing.layout import POINTS_PER_STATION

Array = np.ndarray
ROAD_WIDTH = 192
"""The game's."""
MAX_LENGTH = 1_000_000
# With this, the 32 stations that progress is searched among reach the game's 450 px each way.
_SPACING = 3.6


class Tile(NamedTuple):
    surface: int
    ports: Array
    """[2, 2]"""


@dataclass(frozen=True, eq=False)
class Track:
    closed: bool
    length: float
    points: Array
    """[n + 1, 2]: the centre line at even steps, from start to finish."""
    tangents: Array
    walls: Array
    """[walls, 2, 2]: starts and ends. From the road, start × end is positive."""
    wall_spans: Array
    """[walls, 2]: the stretch of the centre line that each wall is beside."""
    width: float = ROAD_WIDTH
    scale: float = 1.0
    """Pixels for each unit of its file."""
    tiles: Mapping[tuple[int, int], Tile] = field(default_factory=dict)
    contact_shift: float = 0.0

    @cached_property
    def juts(self) -> Array:
        """[walls, 2]: whether a wall's start, and its end, is a corner that points into the road."""
        ends = np.round(self.walls, 3).tolist()
        starting_at = {tuple(start): wall for wall, (start, _) in enumerate(ends)}
        following = np.array([starting_at[tuple(end)] for _, end in ends], int)
        steps, juts = self.walls[:, 1] - self.walls[:, 0], np.zeros((len(ends), 2), bool)
        juts[:, 1] = juts[following, 0] = cross(steps, steps[following]) < 0
        return juts

    def description(self) -> dict[str, Any]:
        return {
            "length_px": self.length,
            "scale": self.scale,
            "closed": self.closed,
            "width_px": self.width,
            "walls": len(self.walls),
            "tiles": len(self.tiles),
        }


def cross(first: Array, second: Array) -> Array:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def distances_along(points: Array) -> Array:
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def evenly_spaced(columns: Array, along: Array) -> Array:
    """The rows of `columns`, which lie at the distances `along`, at even steps and whole stations."""
    steps = POINTS_PER_STATION * math.ceil(along[-1] / (_SPACING * POINTS_PER_STATION))
    places = np.linspace(0, along[-1], steps + 1)
    return np.stack([np.interp(places, along, column) for column in columns.T], 1)


def extended(rows: Array, count: int, closed: bool) -> Array:
    """With `count` more at each end: round the loop, or the end's own. A loop's last row is its first."""
    index = np.arange(-count, len(rows) + count)
    return rows[index % (len(rows) - 1) if closed else index.clip(0, len(rows) - 1)]


def extended_line(
    points: Array, tangents: Array, count: int, spacing: float, closed: bool
) -> tuple[Array, Array]:
    """An open line goes straight on."""
    index = np.arange(-count, len(points) + count)
    beyond = (index - index.clip(0, len(points) - 1)) * (0 if closed else spacing)
    points, tangents = extended(points, count, closed), extended(tangents, count, closed)
    return points + tangents * beyond[:, None], tangents
