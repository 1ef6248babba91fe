"""The view from behind the car. The lens is level, so each column of pixels is one ray along the ground."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from playmill.engine.cache import Kernel
from playmill.engine.contract import Record
from playmill.engine.elementary import HALF, ONE, ZERO, clamp, f
from playmill.engine.lanes import Number, by_lane, floor, least, maximum, minimum, sqrt, true_lanes, where
from playmill.engine.primitives import lowest_bit
from playmill.engine.state import State
from playmill.engine.vectors import BLOCK, Vec, cross, dot, lane_vector, vector_block
from playmill.errors import InputError, whole_number
from playmill.games.racing.layout import PADDING, SIGHT, Params
from playmill.games.racing.physics import front_of
from playmill.games.racing.road import before, nearest_on, surface_at, walls_from

Array = np.ndarray
Colour = tuple[Number, Number, Number]
SHAPE = (64, 64, 3)
MAX_SIDE = 8192
# In pixels of the track.
_BEHIND, _HEIGHT, _WALL_HEIGHT, _STRIPE, _HALF_LINE, _FAR = map(f, (95, 100, 30, 128, 6, SIGHT))
# In heights of the picture.
_HORIZON, _FOCUS = f(0.2), f(0.62)
_STATIONS_BEHIND, _LINE_BLOCKS = 10, 4


def _colour(code: str) -> Colour:
    red, green, blue = map(f, bytes.fromhex(code))
    return red, green, blue


_SKY, _HAZE, _GRASS, _LINE = map(_colour, ("5b9bdc", "c4d8e8", "4f8f45", "35c8ff"))
_ASPHALT, _DIRT, _ICE = map(_colour, ("3c3f46", "8a6b42", "a9c6d6"))
_RED_WALL, _WHITE_WALL, _BODY, _TYRE = map(_colour, ("d8423a", "f1ece4", "ffc21a", "111214"))


class _Ray(NamedTuple):
    """A column of the picture. Depths are measured along the lens's axis."""

    eye: Vec
    step: Vec
    """Along the ground, for each unit of depth."""
    column: int
    horizon: Number
    focus: Number


@register_jitable
def _mixed(first: Colour, second: Colour, share: Number) -> Colour:
    part = clamp(f(share), ZERO, ONE)
    return (
        first[0] + (second[0] - first[0]) * part,
        first[1] + (second[1] - first[1]) * part,
        first[2] + (second[2] - first[2]) * part,
    )


@register_jitable
def _hazy(colour: Colour, depth: Number) -> Colour:
    return _mixed(colour, _HAZE, depth * depth / (_FAR * _FAR))


@register_jitable
def _row_of(ray: _Ray, depth: Number, height: Number) -> Number:
    return f(ray.horizon + ray.focus * (_HEIGHT - height) / depth)


@register_jitable
def _rows(top: Number, bottom: Number) -> range:
    return range(np.int32(minimum(top, bottom)), np.int32(-floor(-bottom)))


@register_jitable
def _add(out: Array, row: int, column: int, top: Number, bottom: Number, colour: Colour) -> None:
    """By the share of the pixel that lies between `top` and `bottom`, which smooths edges."""
    share = maximum(minimum(bottom, f(row + 1)) - maximum(top, f(row)), ZERO)
    for channel in range(3):
        out[row, column, channel] = np.int32(f(out[row, column, channel]) + colour[channel] * share)


@register_jitable
def _next_wall(state: Record, params: Params, ray: _Ray, beyond: Number) -> tuple[Number, int]:
    """Its depth; and 1 if the road is before it, −1 if behind it, or 0 if there is no wall in sight."""
    nearby, nearest, side = params.course.nearby[state.logs[0].station], _FAR, 0
    for first in range(nearby.film_from, nearby.film_to, BLOCK):
        start, end = walls_from(params.course, first, ray.eye)
        depths = cross(start, end) / cross(ray.step, end - start)
        crossed = cross(ray.step, start) * cross(ray.step, end) <= ZERO
        depths = where(crossed & (depths > beyond), depths, _FAR)
        facing, each = true_lanes(cross(start, end) > ZERO), by_lane(depths)
        closer = before(nearby.film_to, first, true_lanes(depths < nearest))
        while closer:
            lane = lowest_bit(closer)
            closer &= closer - 1
            if each[lane] < nearest:
                nearest, side = each[lane], 1 if facing >> lane & 1 else -1
    return nearest, side


@register_jitable
def _from_line(state: Record, params: Params, point: Vec) -> Number:
    """The distance to the stretch of the centre line that is in sight."""
    course, log = params.course, state.logs[0]
    track = course.tracks[log.track]
    count, nearest = np.int64(track.stations), _FAR * _FAR
    for block in range(_LINE_BLOCKS):
        station = log.station - track.first_station - _STATIONS_BEHIND + block * BLOCK
        if track.closed and station > count:
            station %= count
        first = track.first_station + min(station, count + PADDING - BLOCK - 1)
        start = vector_block(course.stations, first) - point
        offset = nearest_on(start, vector_block(course.stations, first + 1) - point - start)
        nearest = minimum(least(dot(offset, offset)), nearest)
    return sqrt(nearest)


@register_jitable
def _road(state: Record, params: Params, point: Vec, blur: Number) -> Colour:
    """`blur` is a pixel's width there."""
    surface, race = surface_at(params.course, state.first_tile[0], point), params.race
    colour = _ASPHALT if surface == ZERO else _DIRT if surface == ONE else _ICE
    colour = _mixed(colour, _LINE, (_HALF_LINE - _from_line(state, params, point)) / blur + HALF)
    right, offset = lane_vector(state.right, 0), point - lane_vector(state.position, 0)
    aside, ahead = abs(dot(offset, right)) / race.half_width, dot(offset, front_of(right)) / race.half_length
    if abs(ahead) < ONE and aside < ONE:
        if aside < f(0.6) - ahead * f(0.2) or ahead < f(-0.85):
            return _BODY
        if abs(abs(ahead) - f(0.55)) < f(0.22):
            return _TYRE
    return colour


@register_jitable
def _ground(
    state: Record, params: Params, ray: _Ray, top: Number, bottom: Number, on_road: bool, out: Array
) -> None:
    for row in _rows(top, bottom):
        middle = (maximum(top, f(row)) + minimum(bottom, f(row + 1))) * HALF
        depth = ray.focus * _HEIGHT / (middle - ray.horizon)
        colour = _road(state, params, ray.eye + ray.step * depth, depth / ray.focus) if on_road else _GRASS
        _add(out, row, ray.column, top, bottom, _hazy(colour, depth))


@register_jitable
def _wall(ray: _Ray, depth: Number, top: Number, bottom: Number, out: Array) -> None:
    point = ray.eye + ray.step * depth
    stripe = np.int32(floor(point.x / _STRIPE + f(0.25)) + floor(point.y / _STRIPE + f(0.25))) & 1
    colour = _hazy(_RED_WALL if stripe else _WHITE_WALL, depth)
    for row in _rows(top, bottom):
        _add(out, row, ray.column, top, bottom, colour)


@register_jitable
def _column(state: Record, params: Params, ray: _Ray, on_road: bool, out: Array) -> None:
    """From near to far. All below `painted` is done, and hides what lies behind it."""
    painted = f(out.shape[0])
    depth, side = _next_wall(state, params, ray, ONE)
    while side:
        foot, top = _row_of(ray, depth, ZERO), _row_of(ray, depth, _WALL_HEIGHT)
        # At the edge of sight, a far stretch of road may have only one of its walls.
        _ground(state, params, ray, foot, painted, on_road and side > 0, out)
        if side < 0 and depth < _BEHIND:
            top = foot  # the lens has swung out past it, and it would hide the car
        _wall(ray, depth, top, minimum(foot, painted), out)
        painted, on_road = minimum(top, painted), side < 0
        depth, side = _next_wall(state, params, ray, depth + HALF)
    edge = minimum(_row_of(ray, _FAR, ZERO), painted)
    _ground(state, params, ray, edge, painted, on_road, out)
    for row in _rows(ZERO, edge):
        _add(out, row, ray.column, ZERO, edge, _mixed(_SKY, _HAZE, (f(row) + HALF) / ray.horizon))


@register_jitable
def observe(state: Record, params: Params, seat: int, out: Array) -> None:
    """`out` is bytes of [height, width, 3], at any size."""
    height, width, right = out.shape[0], out.shape[1], lane_vector(state.right, 0)
    front, focus = front_of(right), _FOCUS * f(height)
    eye = lane_vector(state.position, 0) - front * (_BEHIND + params.race.half_length)
    for row in range(height):
        for column in range(width):
            out[row, column, 0] = out[row, column, 1] = out[row, column, 2] = 0
    horizon = _HORIZON * f(height)
    over_road = _next_wall(state, params, _Ray(eye, front, 0, horizon, focus), ONE)[1] >= 0
    for column in range(width):
        step = front + right * ((f(column) + HALF - HALF * f(width)) / focus)
        _column(state, params, _Ray(eye, step, column, horizon, focus), over_road, out)


@cache
def _kernel(state_dtype: np.dtype) -> Kernel:
    def film(states: Array, params: Params, out: Array) -> None:
        observe(states[0], params, 0, out)

    return Kernel(film)


def chase_view(state: State, width: int = 640, height: int = 360) -> Array:
    """What the `camera` observation shows, as RGB bytes of [height, width, 3]."""
    if not isinstance(state, State) or not isinstance(state.game.params, Params):
        raise InputError("a chase view needs a state of the racing game")
    height, width = whole_number("height", height, 1, MAX_SIDE), whole_number("width", width, 1, MAX_SIDE)
    out = np.empty((height, width, 3), np.uint8)
    _kernel(state.game.state_dtype)(state.block, state.game.params, out)
    return out
