"""Finds where one car's box is in a wall.

No vehicle moves as far as its own width in a tick, so its box cannot pass a wall without overlapping it.
"""

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import ONE, ZERO, f
from playmill.engine.lanes import Number, sqrt, true_lanes
from playmill.engine.primitives import lowest_bit
from playmill.engine.vectors import (
    BLOCK,
    Vec,
    cross,
    dot,
    lane_vector,
    length,
    quarter_turn,
    rotated,
    set_lane_vector,
    unrotated,
)
from playmill.games.racing.layout import MAX_CONTACTS, Course, Params
from playmill.games.racing.road import before, spans_meet, unit, walls_from

_CORNERS = ((-ONE, -ONE), (ONE, -ONE), (ONE, ONE), (-ONE, ONE))
_SIDES = ((-ONE, ZERO), (ONE, ZERO), (ZERO, -ONE), (ZERO, ONE))
Box = tuple[Vec, Vec, Vec]
"""Its centre, the unit vector to its right, and half of its width and length."""


@register_jitable
def _box(params: Params, track: Record, position: Vec, right: Vec) -> Box:
    """The game's walls stop cars a little right of where sensors see them; here the box moves left."""
    centre = position + rotated(Vec(ZERO, params.race.centre), right) - Vec(track.contact_shift, ZERO)
    return centre, right, Vec(params.race.half_width, params.race.half_length)


@register_jitable
def _overlapping(course: Course, first: int, last: int, box: Box) -> int:
    """A bit for each wall of a block that no axis separates from the box."""
    centre, right, half = box
    start, end = walls_from(course, first, centre)
    start, end = unrotated(start, right), unrotated(end, right)
    step = end - start
    near = abs(cross(start, step)) <= half.x * abs(step.y) + half.y * abs(step.x)
    return before(last, first, true_lanes(spans_meet(start, end, half * -ONE, half) & near))


@register_jitable
def find_contacts(cars: Record, params: Params, lane: int) -> int:
    """Fill `cars.contacts`, and count them."""
    log, course = cars.logs[lane], params.course
    track, nearby = course.tracks[log.track], course.nearby[log.station]
    box = _box(params, track, lane_vector(cars.position, lane), lane_vector(cars.right, lane))
    low, high = nearby.touch_to, nearby.touch_from
    for first in range(nearby.touch_from, nearby.touch_to, BLOCK):
        if _overlapping(course, first, nearby.touch_to, box):
            low, high = min(low, first), min(first + BLOCK, nearby.touch_to)
    if low >= high:
        return 0
    earlier = _box(params, track, lane_vector(cars.last_position, lane), lane_vector(cars.last_right, lane))
    count = 0
    for sign_x, sign_y in _CORNERS:
        arm = rotated(Vec(sign_x * box[2].x, sign_y * box[2].y), box[1])
        depth, normal = _way_out(course, low, high, box, box[0] + arm)
        if depth > ZERO:
            count = _add_corner(cars.contacts, count, arm, normal, depth)
    return _add_wall_corners(cars.contacts, count, course, low, high, box, earlier)


@register_jitable
def _way_out(course: Course, low: int, high: int, box: Box, point: Vec) -> tuple[Number, Vec]:
    """How deep a corner of the box is in a wall (0 on the road), and the way to the road.

    Only walls that overlap the box count, or the far side of a thin wall could seem the nearer.
    """
    nearest, inside, way = f(np.inf), False, point
    for first in range(low, high, BLOCK):
        bits = _overlapping(course, first, high, box)
        while bits:
            wall, bits = first + lowest_bit(bits), bits & (bits - 1)
            start, end = lane_vector(course.wall_starts, wall), lane_vector(course.wall_ends, wall)
            step, offset = end - start, start - point
            share, behind = -dot(offset, step) / dot(step, step), cross(offset, step) < ZERO
            if ZERO < share < ONE:
                side = quarter_turn(unit(step))
                offset = side * dot(offset, side)
            else:
                offset = end - point if share >= ONE else offset
                behind = behind and not course.juts[np.int64(share >= ONE), wall]
            distance = dot(offset, offset)
            if distance < nearest or (distance == nearest and behind):
                nearest, inside, way = distance, behind, offset
    return sqrt(nearest) if inside else ZERO, unit(way)


@register_jitable
def _add_corner(contacts: np.ndarray, count: int, arm: Vec, normal: Vec, depth: Number) -> int:
    """Of two corners in one wall only the deeper counts, unless the side between them lies flat on it."""
    for index in range(count):
        other = contacts[index]
        same_wall = length(normal - lane_vector(other.normal, 0)) < f(0.0001)
        if same_wall and abs(depth - other.depth) > f(0.0063) * length(arm - lane_vector(other.arm, 0)):
            if depth > other.depth:
                _set(other, arm, normal, depth)
            return count
    _set(contacts[count], arm, normal, depth)
    return count + 1


@register_jitable
def _add_wall_corners(
    contacts: np.ndarray, count: int, course: Course, low: int, high: int, box: Box, earlier: Box
) -> int:
    """A wall's corner in the box pushes on the side through which it came."""
    centre, right, half = box
    for wall in range(low, high):
        corner = lane_vector(course.wall_starts, wall)
        now = unrotated(corner - centre, right)
        if course.juts[0, wall] and abs(now.x) < half.x and abs(now.y) < half.y and count < MAX_CONTACTS:
            then, entry = unrotated(corner - earlier[0], earlier[1]), Vec(*_SIDES[0])
            for side in _SIDES:
                if _depth(then, half, Vec(*side)) < _depth(then, half, entry):
                    entry = Vec(*side)
            _set(contacts[count], corner - centre, rotated(entry, right) * -ONE, _depth(now, half, entry))
            count += 1
    return count


@register_jitable
def _depth(point: Vec, half: Vec, side: Vec) -> Number:
    return abs(dot(half, side)) - dot(point, side)


@register_jitable
def _set(contact: Record, arm: Vec, normal: Vec, depth: Number) -> None:
    set_lane_vector(contact.arm, 0, arm)
    set_lane_vector(contact.normal, 0, normal)
    contact.depth = depth
