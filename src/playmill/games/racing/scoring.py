"""The game's statistics, which it updates ten times a second: progress, laps, idling and the rewards."""

import math

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import HALF, ZERO, f
from playmill.engine.lanes import Number, floor, minimum
from playmill.engine.vectors import dot, lane_vector, length
from playmill.games.racing import road
from playmill.games.racing.layout import IDLE_WINDOW, OUT, SCORE_PER_PIXEL, Params
from playmill.games.racing.physics import front_of
from playmill.games.racing.vehicles import BRAKE, HANDBRAKE, STEERING, THROTTLE

_UPDATE = f(0.1)
"""Seconds."""
_DRIFT_SPEED, _DRIFT_UPDATES = f(50), 3
_DRIFT_SLOPES = f(math.tan(math.radians(15))), f(math.tan(math.radians(60)))
_IDLE_GAIN, _IDLE_UPDATES = f(0.1), 81

_TOTALS = ("score", "speed", "distance", "drift")
METRICS = (
    *_TOTALS,
    *(f"mean_{name}" for name in _TOTALS),
    *("steering", "speed_change", "throttle_change", "braking", "wall_distance", "centre_distance"),
    *("collisions", "best_lap", "best_clean_lap", "line_efficiency", "finished", "laps", "ticks"),
)


@register_jitable
def update(cars: Record, params: Params, lane: int) -> None:
    log, course, position = cars.logs[lane], params.course, lane_vector(cars.position, lane)
    track = course.tracks[log.track]
    index = road.nearest_point(course, road.nearest_station(course, log.station, position), position)
    index, share = road.nearest_place(course, index, position)
    log.touched_in_lap |= log.touched
    log.collisions, log.touched = log.collisions + log.touched, False
    _advance(log, track, road.distance_along(track, index, share))
    log.station = road.station_at(track, log.along)
    log.centre_distance += length(position - road.vector_between(course.points, index, share))
    log.wall_distance += road.wall_distance(course, log.station, position)
    _add_style(cars, lane)
    if _is_idle(log) and params.race.remove_idle:
        log.status = OUT
    log.updates += 1


@register_jitable
def _advance(log: Record, track: Record, along: Number) -> None:
    """The score follows from the place and the circuits made, so no rounding adds up, and no rocking pays."""
    if track.closed:
        along -= track.length * floor((along - log.along) / track.length + HALF)
    if along >= track.length:
        if not log.behind:
            _count_lap(log, (track.length - log.along) / (along - log.along))
        along, log.behind = along - track.length, False
        log.circuits += 1
        if not track.closed:
            along, log.status = ZERO, OUT
    elif along < ZERO and track.closed:
        along, log.behind = along + track.length, True
        log.circuits -= 1
    log.along, log.score = (
        along,
        (f(log.circuits) * track.length + along - log.first_along) * f(SCORE_PER_PIXEL),
    )


@register_jitable
def _count_lap(log: Record, share: Number) -> None:
    """Times are kept in whole milliseconds."""
    time = floor((f(log.updates - log.lap_update - 1) + share) * f(100) + HALF)
    log.best_lap = minimum(time, log.best_lap)
    if not log.touched_in_lap:
        log.best_clean_lap = minimum(time, log.best_clean_lap)
    log.laps, log.lap_update, log.touched_in_lap = log.laps + 1, log.updates, False


@register_jitable
def _add_style(cars: Record, lane: int) -> None:
    log, velocity, right = cars.logs[lane], lane_vector(cars.velocity, lane), lane_vector(cars.right, lane)
    speed, throttle = length(velocity), cars.controls[THROTTLE, lane]
    forward, sideways = dot(velocity, front_of(right)), abs(dot(velocity, right))
    sliding = speed > _DRIFT_SPEED and _DRIFT_SLOPES[0] * forward <= sideways <= _DRIFT_SLOPES[1] * forward
    log.drift_updates = log.drift_updates + 1 if sliding else 0
    log.drift += f(log.drift_updates >= _DRIFT_UPDATES)
    log.speed += speed
    log.steering += abs(cars.controls[STEERING, lane])
    log.speed_change += abs(speed - log.last_speed)
    log.throttle_change += abs(throttle - log.last_throttle)
    log.braking += f(max(cars.controls[BRAKE, lane], cars.controls[HANDBRAKE, lane]) > f(0.0001))
    log.last_speed, log.last_throttle = speed, throttle


@register_jitable
def _is_idle(log: Record) -> bool:
    for each in range(IDLE_WINDOW if log.updates == 0 else 0):
        log.recent_scores[each] = log.score
    place = np.uint32(log.updates) % np.uint32(IDLE_WINDOW)
    gain, log.recent_scores[place] = log.score - log.recent_scores[place], log.score
    log.idle_updates = log.idle_updates + 1 if gain < _IDLE_GAIN * f(min(log.updates + 1, IDLE_WINDOW)) else 0
    return log.idle_updates >= _IDLE_UPDATES


@register_jitable
def _seconds(milliseconds: Number) -> float:
    return np.float64(milliseconds) / 1000 if milliseconds < np.inf else np.nan


@register_jitable
def report(cars: Record, params: Params, lane: int, out: np.ndarray) -> None:
    """In the order of `METRICS`."""
    log = cars.logs[lane]
    seconds, distance = _UPDATE * f(max(log.updates, 1)), _UPDATE * log.speed
    for place, total in enumerate((log.score, log.speed, distance, _UPDATE * log.drift)):
        out[place], out[len(_TOTALS) + place] = total, total / seconds
    style = log.steering, log.speed_change, log.throttle_change, _UPDATE * log.braking
    for place, total in enumerate((*style, log.wall_distance, log.centre_distance)):
        out[2 * len(_TOTALS) + place] = total / seconds
    out[-7], out[-6], out[-5] = (
        log.collisions + log.touched,
        _seconds(log.best_lap),
        _seconds(log.best_clean_lap),
    )
    out[-4] = log.score / (distance * f(SCORE_PER_PIXEL)) if distance > ZERO else ZERO
    out[-3] = log.laps > 0 and (log.status != OUT or not params.course.tracks[log.track].closed)
    out[-2], out[-1] = log.laps, log.ticks
