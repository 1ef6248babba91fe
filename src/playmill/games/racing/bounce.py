"""Turns one car's contacts into impulses, as the game's solver does."""

from numba.extending import register_jitable

from playmill.engine.contract import Record
from playmill.engine.elementary import ONE, ZERO, clamp, f
from playmill.engine.lanes import Number, maximum
from playmill.engine.vectors import Vec, cross, dot, lane_vector, quarter_turn, set_lane_vector

_PASSES = 16
_BOUNCE, _FRICTION, _PUSH_RATE, _ALLOWED_DEPTH = f(0.1), f(0.95), f(48), f(0.3)
Motion = tuple[Vec, Number]
"""A velocity and a spin."""


@register_jitable
def _mass_along(race: Record, arm: Vec, direction: Vec) -> Number:
    lever = cross(arm, direction)
    return ONE / (ONE / race.mass + lever * lever / race.inertia)


@register_jitable
def _velocity_at(motion: Motion, arm: Vec) -> Vec:
    return motion[0] + quarter_turn(arm) * motion[1]


@register_jitable
def _struck(race: Record, motion: Motion, arm: Vec, impulse: Vec) -> Motion:
    return motion[0] + impulse * (ONE / race.mass), motion[1] + cross(arm, impulse) * (ONE / race.inertia)


@register_jitable
def _stop(race: Record, contact: Record, motion: Motion) -> Motion:
    arm, normal = lane_vector(contact.arm, 0), lane_vector(contact.normal, 0)
    side, velocity = quarter_turn(normal), _velocity_at(motion, arm)
    pressing = maximum(
        contact.normal_total + (contact.goal - dot(velocity, normal)) * contact.normal_mass, ZERO
    )
    limit = _FRICTION * pressing
    rubbing = clamp(contact.side_total - dot(velocity, side) * contact.side_mass, -limit, limit)
    impulse = normal * (pressing - contact.normal_total) + side * (rubbing - contact.side_total)
    contact.normal_total, contact.side_total = pressing, rubbing
    return _struck(race, motion, arm, impulse)


@register_jitable
def _push_out(race: Record, contact: Record, push: Motion) -> Motion:
    arm, normal = lane_vector(contact.arm, 0), lane_vector(contact.normal, 0)
    lacking = _PUSH_RATE * maximum(contact.depth - _ALLOWED_DEPTH, ZERO) - dot(
        _velocity_at(push, arm), normal
    )
    total = maximum(contact.push_total + lacking * contact.normal_mass, ZERO)
    impulse, contact.push_total = normal * (total - contact.push_total), total
    return _struck(race, push, arm, impulse)


@register_jitable
def bounce(cars: Record, race: Record, lane: int, count: int) -> None:
    motion = lane_vector(cars.velocity, lane), cars.spin[lane]
    push = lane_vector(cars.push, lane), cars.push_spin[lane]
    for index in range(count):
        contact = cars.contacts[index]
        arm, normal = lane_vector(contact.arm, 0), lane_vector(contact.normal, 0)
        contact.normal_mass = _mass_along(race, arm, normal)
        contact.side_mass = _mass_along(race, arm, quarter_turn(normal))
        contact.goal = -_BOUNCE * dot(_velocity_at(motion, arm), normal)
        contact.normal_total = contact.side_total = contact.push_total = ZERO
    for _ in range(_PASSES):
        changed = False
        for index in range(count):
            contact = cars.contacts[index]
            before = contact.normal_total, contact.side_total, contact.push_total
            motion, push = _stop(race, contact, motion), _push_out(race, contact, push)
            changed |= before != (contact.normal_total, contact.side_total, contact.push_total)
        # The passes that are left would change nothing either.
        if not changed:
            break
    set_lane_vector(cars.velocity, lane, motion[0])
    set_lane_vector(cars.push, lane, push[0])
    cars.spin[lane], cars.push_spin[lane] = motion[1], push[1]
