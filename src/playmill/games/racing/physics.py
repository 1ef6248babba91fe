"""A tick of the game's car physics, for all lanes at once. Forces are impulses."""

import math

from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import HALF, ONE, ZERO, clamp, cube_root, f, small_turn, tanh
from playmill.engine.lanes import Number, filled, load, maximum, minimum, store, where
from playmill.engine.vectors import Vec, cross, dot, length, load_vector, rotated, store_vector
from playmill.games.racing.layout import TICKS_PER_SECOND, Params
from playmill.games.racing.road import on_surface, surface_at, unit
from playmill.games.racing.vehicles import BOOST, BRAKE, HANDBRAKE, STEERING, THROTTLE

_RADIANS = f(math.pi / 180)


@register_jitable
def front_of(right: Vec) -> Vec:
    return Vec(right.y, -right.x)


@register_jitable
def _boosted_throttle(cars: Record) -> Number:
    throttle, boost, energy = load(cars.controls, THROTTLE), load(cars.controls, BOOST), load(cars.energy)
    used, refilled = maximum(energy - f(0.01) * boost, ZERO), minimum(energy + f(0.002), ONE)
    store(cars.energy, where(boost > ZERO, used, refilled))
    return where((energy > ZERO) & (throttle > ZERO), throttle * (ONE + HALF * boost), throttle)


@register_jitable
def _drive(wheel: Record, front: Vec, moved: Vec, throttle: Number, braking: Number) -> Vec:
    """The engine's and the brakes' force on a wheel. Together they cannot slow it beyond a limit."""
    most = maximum(wheel.brake, wheel.handbrake)
    slowing = unit(moved) * -clamp(braking, -most, most)
    drive, size = slowing + front * (throttle * wheel.power), length(slowing)
    direction = slowing * where(size >= f(0.0001), ONE / size, ZERO)
    excess = dot(drive, direction) - size - wheel.power * (ONE - size / most)
    return drive - direction * maximum(excess, ZERO)


@register_jitable
def _wheel_forces(cars: Record, params: Params) -> tuple[Vec, Number]:
    """The total force and torque."""
    race, position, right = params.race, load_vector(cars.position), load_vector(cars.right)
    throttle, brake, handbrake = (
        _boosted_throttle(cars),
        load(cars.controls, BRAKE),
        load(cars.controls, HANDBRAKE),
    )
    released = ONE - handbrake
    handbrake_hold = f(0.1) + f(0.7) * released * released * released * cube_root(released)
    torque = filled(throttle, ZERO)
    total = Vec(torque, torque)
    for index in range(len(params.wheels)):
        wheel = params.wheels[index]
        arm, side = rotated(Vec(wheel.x, wheel.y), right), right
        moved = arm - load_vector(cars.trails, index)
        store_vector(cars.trails, arm, index)
        if wheel.y < 0:
            side = rotated(
                right, small_turn(load(cars.wheel_angle) * _RADIANS * load(cars.wheel_steering, index))
            )
        surface = surface_at(params.course, load(cars.first_tile), position + arm)
        store(cars.wheel_steering, on_surface(race.steering_on, surface), index)
        drive = _drive(
            wheel, front_of(side), moved, throttle, brake * wheel.brake + handbrake * wheel.handbrake
        )
        hold = handbrake_hold if wheel.handbrake > 0 else filled(throttle, f(0.8))
        # The game's 1 / (1 + exp(x)) is (1 − tanh(x / 2)) / 2.
        fade = HALF - HALF * tanh(f(0.004) * (length(moved) - f(450)))
        grip = race.grip * on_surface(race.grip_on, surface) * (f(0.2) + hold * fade)
        force = drive * on_surface(race.power_on, surface) - side * (dot(moved, side) * grip)
        total, torque = total + force, torque + cross(arm, force)
    return total, torque


@register_jitable
def accelerate(cars: Record, params: Params) -> None:
    race, velocity, angle = params.race, load_vector(cars.velocity), load(cars.wheel_angle)
    force, torque = _wheel_forces(cars, params)
    speed = length(velocity)
    damping = ONE / (ONE + f(0.002) * speed)
    wanted = damping * load(cars.controls, STEERING) * race.lock
    store(cars.wheel_angle, angle + (wanted - angle) * damping * race.steering_rate)
    free = velocity + (force - velocity * (f(0.005) * race.air)) * (ONE / race.mass)
    limited, too_fast = velocity * (race.top_speed / speed), speed > race.top_speed
    store_vector(cars.velocity, Vec(where(too_fast, limited.x, free.x), where(too_fast, limited.y, free.y)))
    store(cars.spin, load(cars.spin) + torque / race.inertia)


@register_jitable
def move(cars: Record, params: Params, velocity_before: Vec) -> None:
    """The car turns about its centre of mass. A wall's push moves it, and leaves no speed behind."""
    position, right, velocity = (
        load_vector(cars.position),
        load_vector(cars.right),
        load_vector(cars.velocity),
    )
    tick = ONE / f(TICKS_PER_SECOND)
    turn = small_turn(clamp((load(cars.spin) + load(cars.push_spin)) * tick, f(-3), f(3)))
    centre = rotated(Vec(ZERO, params.race.centre), right)
    step = (velocity + load_vector(cars.push)) * tick + (centre - rotated(centre, turn))
    store_vector(cars.last_position, position)
    store_vector(cars.last_right, right)
    store_vector(cars.position, position + step)
    store_vector(cars.right, unit(rotated(right, turn)))
    store_vector(cars.acceleration, velocity - velocity_before)
    for index in range(len(params.wheels)):
        store_vector(cars.trails, load_vector(cars.trails, index) - step, index)
    zero = filled(position.x, ZERO)
    store_vector(cars.push, Vec(zero, zero))
    store(cars.push_spin, zero)
