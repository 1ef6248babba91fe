"""Where a point is on a track: its tile, its place along the centre line, and the walls around it."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import HALF, ONE, ZERO, clamp, f
from playmill.engine.lanes import (
    Number,
    floor,
    gather,
    least,
    maximum,
    minimum,
    span,
    sqrt,
    true_lanes,
    where,
)
from playmill.engine.primitives import lowest_bit
from playmill.engine.vectors import BLOCK, Vec, cross, dot, lane_vector, length, vector_block
from playmill.games.racing.layout import PADDING, POINTS_PER_STATION, TILE, Course

_PLACES = np.arange(BLOCK, dtype=np.float32)


@register_jitable
def tile_at(course: Course, first_tile: Number, point: Vec) -> Number:
    """An index, as a float. The grid has a border of empty tiles, which stand for all beyond it."""
    grid = course.grid
    column = clamp(floor(point.x / f(TILE)) - grid.left, ZERO, grid.columns - ONE)
    row = clamp(floor(point.y / f(TILE)) - grid.top, ZERO, grid.rows - ONE)
    return first_tile + row * grid.columns + column


@register_jitable
def surface_at(course: Course, first_tile: Number, point: Vec) -> Number:
    return gather(course.surfaces, tile_at(course, first_tile, point))


@register_jitable
def on_surface(factors: np.ndarray, surface: Number) -> Number:
    return where(surface == ZERO, factors[0], where(surface == ONE, factors[1], factors[2]))


@register_jitable
def station_at(track: Record, along: float) -> int:
    """Within half of the padding, wherever `along` is."""
    station = floor(along / (track.spacing * f(POINTS_PER_STATION)))
    reach = f(PADDING - BLOCK - 3)
    return track.first_station + np.int32(clamp(station, -reach, track.stations + reach))


@register_jitable
def _squared_distances(array: np.ndarray, start: int, point: Vec) -> Number:
    offsets = vector_block(array, start) - point
    return dot(offsets, offsets)


@register_jitable
def nearest_station(course: Course, station: int, point: Vec) -> int:
    """Among those within about 450 px of `station`."""
    first = station - BLOCK + 1
    earlier = _squared_distances(course.stations, first, point)
    later = _squared_distances(course.stations, first + BLOCK, point)
    nearest = least(minimum(earlier, later))
    # The last bit keeps even a NaN within the arrays.
    found = true_lanes(earlier == nearest) | true_lanes(later == nearest) << BLOCK | 1 << 2 * BLOCK
    return first + lowest_bit(found)


@register_jitable
def nearest_point(course: Course, station: int, point: Vec) -> int:
    """Of the centre line, around the nearest station."""
    first = station * POINTS_PER_STATION - BLOCK // 2
    around = _squared_distances(course.points, first, point)
    return first + lowest_bit(true_lanes(around == least(around)) | 1 << BLOCK)


@register_jitable
def nearest_place(course: Course, index: int, point: Vec) -> tuple[int, Number]:
    """Beside the nearest point: a point, and a share of the way to the next."""
    index -= _lead(course, index, point) < ZERO
    lead, next_lead = _lead(course, index, point), _lead(course, index + 1, point)
    return index, clamp(lead / (lead - next_lead), ZERO, ONE)


@register_jitable
def _lead(course: Course, index: int, point: Vec) -> Number:
    return dot(point - lane_vector(course.points, index), lane_vector(course.tangents, index))


@register_jitable
def distance_along(track: Record, index: int, share: Number) -> Number:
    return (f(index - track.first_station * POINTS_PER_STATION) + share) * track.spacing


@register_jitable
def vector_between(array: np.ndarray, index: int, share: Number) -> Vec:
    first = lane_vector(array, index)
    return first + (lane_vector(array, index + 1) - first) * share


@register_jitable
def heading_between(course: Course, index: int, share: Number) -> Number:
    first = course.headings[np.uint64(index)]
    return first + (course.headings[np.uint64(index + 1)] - first) * share


@register_jitable
def heading_at(course: Course, track: Record, along: Number) -> Number:
    if track.closed:
        along -= track.length * floor(along / track.length)
    points = clamp(along, ZERO, track.length) / track.spacing
    whole = floor(points)
    return heading_between(course, track.first_station * POINTS_PER_STATION + np.int32(whole), points - whole)


@register_jitable
def toward_chord(course: Course, first_tile: Number, point: Vec) -> Vec:
    """Half way to the line between the tile's ports: the game's direction sensors look from there."""
    chord = course.chords[np.uint32(tile_at(course, first_tile, point))]
    start, step = Vec(chord.x, chord.y), Vec(chord.step_x, chord.step_y)
    if dot(step, step) == ZERO:
        return point
    return point + nearest_on(start - point, step) * HALF


@register_jitable
def nearest_on(start: Vec, step: Vec) -> Vec:
    """A segment's nearest point to the origin."""
    return start + step * clamp(-dot(start, step) / dot(step, step), ZERO, ONE)


@register_jitable
def walls_from(course: Course, first: int, point: Vec) -> tuple[Vec, Vec]:
    """The starts and ends of a block of walls, as seen from a point."""
    return vector_block(course.wall_starts, first) - point, vector_block(course.wall_ends, first) - point


@register_jitable
def spans_meet(start: Vec, end: Vec, low: Vec, high: Vec) -> Any:
    """Whether each wall's bounding box meets the box from `low` to `high`."""
    across = (minimum(start.x, end.x) <= high.x) & (maximum(start.x, end.x) >= low.x)
    return across & (minimum(start.y, end.y) <= high.y) & (maximum(start.y, end.y) >= low.y)


@register_jitable
def before(end: int, first: int, bits: int) -> int:
    """The bits of a block that starts at `first`, less those from `end` on."""
    return bits & ((1 << min(end - first, BLOCK)) - 1)


@register_jitable
def wall_distance(course: Course, station: int, point: Vec) -> Number:
    nearby, nearest = course.nearby[station], f(np.inf)
    for first in range(nearby.touch_from, nearby.touch_to, BLOCK):
        start, end = walls_from(course, first, point)
        offset = nearest_on(start, end - start)
        in_range = span(_PLACES, 0, BLOCK) < f(nearby.touch_to - first)
        nearest = minimum(least(where(in_range, dot(offset, offset), nearest)), nearest)
    return sqrt(nearest)


@register_jitable
def has_room(course: Course, station: int, point: Vec, radius: Number) -> bool:
    """Whether a point is on the road, with no wall within `radius`. A centre line may run through islands."""
    nearby, nearest, facing = course.nearby[station], f(np.inf), False
    for wall in range(nearby.touch_from, nearby.touch_to):
        start, end = (
            lane_vector(course.wall_starts, wall) - point,
            lane_vector(course.wall_ends, wall) - point,
        )
        distance = length(nearest_on(start, end - start))
        if distance < nearest:
            nearest, facing = distance, cross(start, end) > ZERO
    return facing and nearest > radius


@register_jitable
def unit(vector: Vec) -> Vec:
    size = length(vector)
    return vector * where(size > ZERO, ONE / size, ZERO)
