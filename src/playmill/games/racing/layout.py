"""The records that compiled racing code works on. Units are pixels and seconds; y points down.

Cars are a record whose fields have a last axis of lanes. A state of the engine is such a record with one
lane, and the fused evaluator's pack has many.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from playmill.engine.contract import Record
from playmill.games.racing.vehicles import CONTROLS, MAX_WHEELS

Array = np.ndarray
TICKS_PER_SECOND, TICKS_PER_UPDATE = 60, 6
SCORE_PER_PIXEL = 5 / 384
TILE = 768
POINTS_PER_STATION = 8
PADDING = 32
"""Stations that a centre line goes on for, past both of its ends."""
SIGHT = 1500
"""How far the camera sees."""
MAX_CONTACTS, IDLE_WINDOW = 8, 10
PARKED, DRIVING, OUT, TIME_UP = range(4)
"""A lane's status. A car is out after a crash, after idling, and at the end of an open track."""

SUMS = (
    "speed",
    "drift",
    "steering",
    "speed_change",
    "throttle_change",
    "braking",
    "wall_distance",
    "centre_distance",
)


def fields(kind: Any, *names: str, shape: tuple[int, ...] = ()) -> list[tuple[Any, ...]]:
    return [(name, kind, shape) for name in names]


@cache
def cars_dtype(lanes: int, number: type) -> np.dtype:
    log = [
        *fields(np.int32, "status", "track", "station", "ticks", "updates", "laps", "circuits", "lap_update"),
        *fields(np.int32, "limit", "collisions", "idle_updates", "drift_updates"),
        *fields(np.bool_, "behind", "touched", "touched_in_lap"),
        *fields(
            number,
            "first_along",
            "along",
            "score",
            "best_lap",
            "best_clean_lap",
            "last_speed",
            "last_throttle",
            *SUMS,
        ),
        *fields(number, "recent_scores", shape=(IDLE_WINDOW,)),
    ]
    contact = [
        *fields(number, "arm", "normal", shape=(2, 1)),
        *fields(
            number, "depth", "goal", "normal_mass", "side_mass", "normal_total", "side_total", "push_total"
        ),
    ]
    vectors = ("position", "right", "velocity", "acceleration", "push", "last_position", "last_right")
    return np.dtype(
        [
            *fields(number, *vectors, shape=(2, lanes)),
            *fields(number, "spin", "push_spin", "wheel_angle", "first_tile", shape=(lanes,)),
            ("controls", number, (len(CONTROLS), lanes)),
            # Where each wheel last was, from the car's position: far from the origin, the difference of
            # two absolute places would lose most of its digits.
            ("trails", number, (MAX_WHEELS, 2, lanes)),
            ("wheel_steering", number, (MAX_WHEELS, lanes)),
            # Always float32, whose rounding gives a full tank its 101st tick.
            ("energy", np.float32, (lanes,)),
            ("logs", np.dtype(log, align=True), (lanes,)),
            ("contacts", np.dtype(contact, align=True), (MAX_CONTACTS,)),
            ("stream", np.uint64),
        ],
        align=True,
    )


class Course(NamedTuple):
    """All tracks of a game, one after the other. Arrays of vectors are [2, count]."""

    tracks: Array
    points: Array
    """Of the centre lines, evenly spaced."""
    tangents: Array
    headings: Array
    """The tangents' angles in half turns, never wrapped."""
    stations: Array
    """Every `POINTS_PER_STATION`th point."""
    nearby: Array
    """For each station, the ranges of walls that a car there can touch, that its rays see, and its camera."""
    wall_starts: Array
    wall_ends: Array
    """Walls are in order of their place along the track. The road is where start × end is positive."""
    juts: Array
    """[2, walls]: whether a wall's start, and its end, is a corner that points into the road."""
    grid: Record
    surfaces: Array
    chords: Array
    """Like `surfaces`, for each tile: the line between its ports, as a start and a step; else zeros."""


class Params(NamedTuple):
    race: Record
    """The vehicle, and the options."""
    wheels: Array
    fans: Array
    """The rays, a block to each."""
    body_sensors: Array
    road_sensors: Array
    course: Course
