"""Reads the sensors into rows of [sensors, lanes]."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import HALF, ONE, ZERO, clamp, f
from playmill.engine.lanes import (
    Number,
    by_lane,
    filled,
    floor,
    load,
    maximum,
    minimum,
    store,
    true_lanes,
    where,
)
from playmill.engine.primitives import lowest_bit
from playmill.engine.vectors import (
    BLOCK,
    Vec,
    cross,
    dot,
    lane_vector,
    length,
    load_vector,
    rotated,
    unrotated,
)
from playmill.games.racing import road
from playmill.games.racing.layout import DRIVING, Course, Params
from playmill.games.racing.physics import front_of
from playmill.games.racing.sensor_specs import Kind

Array = np.ndarray


@register_jitable
def sense(cars: Record, params: Params, out: Array) -> None:
    for sensor in params.body_sensors:
        store(out, clamp(_body_value(cars, params, sensor), -ONE, ONE), sensor.row)
    for lane in range(len(cars.logs)):
        if len(cars.logs) == 1 or cars.logs[lane].status == DRIVING:
            for fan in params.fans:
                _cast(cars, params.course, lane, fan, out)
    if len(params.road_sensors):
        _sense_road(cars, params, out)


@register_jitable
def _body_value(cars: Record, params: Params, sensor: Record) -> Number:
    kind, race, right = sensor.kind, params.race, load_vector(cars.right)
    velocity, acceleration = load_vector(cars.velocity), load_vector(cars.acceleration)
    if kind == Kind.speed:
        return length(velocity) / race.top_speed
    if kind == Kind.velocityFront:
        return dot(velocity, front_of(right)) / race.top_speed
    if kind == Kind.velocitySide:
        return dot(velocity, right) / (HALF * race.top_speed)
    if kind == Kind.accelerationFront:
        return dot(acceleration, front_of(right)) / sensor.first
    if kind == Kind.accelerationSide:
        return dot(acceleration, right) / sensor.first
    if kind == Kind.angularVelocity:
        return load(cars.spin) * HALF
    if kind == Kind.wheelAngle:
        return load(cars.wheel_angle) / f(45)
    if kind == Kind.boostCapacity:
        return filled(right.x, load(cars.energy))
    point = load_vector(cars.position) + rotated(Vec(sensor.first, sensor.second), right)
    return road.on_surface(race.grip_on, road.surface_at(params.course, load(cars.first_tile), point))


@register_jitable
def _cast(cars: Record, course: Course, lane: int, fan: Record, out: Array) -> None:
    """First the walls are in lanes, to find those that face the car within reach; then the rays are."""
    position, nearby = lane_vector(cars.position, lane), course.nearby[cars.logs[lane].station]
    right, rays = lane_vector(cars.right, lane), load_vector(fan.directions)
    low, high, closeness = lane_vector(fan.bounds, 0), lane_vector(fan.bounds, 1), filled(rays.x, ZERO)
    for first in range(nearby.see_from, nearby.see_to, BLOCK):
        start, end = road.walls_from(course, first, position)
        start, end = unrotated(start, right), unrotated(end, right)
        area = cross(start, end)
        wanted = (area > ZERO) & road.spans_meet(start, end, low, high)
        bits = road.before(nearby.see_to, first, true_lanes(wanted))
        start_x, start_y, end_x, end_y = by_lane(start.x), by_lane(start.y), by_lane(end.x), by_lane(end.y)
        inverse_area = by_lane(ONE / area)
        while bits:
            wall, bits = lowest_bit(bits), bits & (bits - 1)
            # Two walls that meet get opposite numbers here, so no ray slips between them.
            past_start = cross(Vec(start_x[wall], start_y[wall]), rays)
            before_end = cross(rays, Vec(end_x[wall], end_y[wall]))
            nearer = maximum((past_start + before_end) * inverse_area[wall], closeness)
            closeness = where(minimum(past_start, before_end) >= ZERO, nearer, closeness)
    values = by_lane(maximum(ONE - ONE / (closeness * load(fan.lengths)), ZERO))
    for ray in range(fan.count):
        out[np.uint64(fan.rows[ray] * len(cars.logs) + lane)] = values[ray]


@register_jitable
def _sense_road(cars: Record, params: Params, out: Array) -> None:
    """Each stage waits on the last, so all cars go through one before the next, and their waits overlap."""
    course, like, wanted, count = params.course, load(cars.spin), by_lane(load(cars.spin)), 0
    xs, ys, found, shares = by_lane(like), by_lane(like), by_lane(like), by_lane(like)
    for lane in range(len(cars.logs)):
        wanted[count] = lane
        count += len(cars.logs) == 1 or cars.logs[lane].status == DRIVING
    for n in range(count):
        own: Any = np.int32(wanted[n])
        xs[n], ys[n] = road.toward_chord(course, cars.first_tile[own], lane_vector(cars.position, own))
    for n in range(count):
        found[n] = road.nearest_station(course, cars.logs[np.int32(wanted[n])].station, Vec(xs[n], ys[n]))
    for n in range(count):
        found[n] = road.nearest_point(course, np.int32(found[n]), Vec(xs[n], ys[n]))
    for n in range(count):
        found[n], shares[n] = road.nearest_place(course, np.int32(found[n]), Vec(xs[n], ys[n]))
    for n in range(count):
        _read_road(cars, params, np.int32(wanted[n]), np.int32(found[n]), shares[n], out)


@register_jitable
def _read_road(cars: Record, params: Params, lane: int, index: int, share: Number, out: Array) -> None:
    course, log, position = params.course, cars.logs[lane], lane_vector(cars.position, lane)
    track = course.tracks[log.track]
    for sensor in params.road_sensors:
        if sensor.kind == Kind.distanceFromWall:
            value = road.wall_distance(course, log.station, position) / sensor.first
        elif sensor.kind == Kind.correctDirection:
            tangent = road.unit(road.vector_between(course.tangents, index, share))
            value = dot(front_of(lane_vector(cars.right, lane)), tangent)
        else:
            pace = minimum(length(lane_vector(cars.velocity, lane)) / params.race.top_speed, ONE)
            ahead = (
                road.distance_along(track, index, share)
                + sensor.first
                + (sensor.second - sensor.first) * pace
            )
            turn = road.heading_at(course, track, ahead) - road.heading_between(course, index, share)
            value = abs(turn - f(2) * floor(HALF * turn + HALF))
        out[np.uint64(sensor.row * len(cars.logs) + lane)] = clamp(value, -ONE, ONE)
