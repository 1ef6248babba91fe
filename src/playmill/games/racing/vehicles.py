"""The four vehicles of AI Learns To Drive. `docs/racing.md` credits the source of these figures."""

from typing import NamedTuple

SURFACES = ("asphalt", "dirt", "ice")
CONTROLS = ("steering", "throttle", "handbrake", "brake", "boost")
"""The parts of an action. Their order is that of the ids in a network file."""
STEERING, THROTTLE, HANDBRAKE, BRAKE, BOOST = range(len(CONTROLS))


class Wheel(NamedTuple):
    x: float
    y: float
    """Negative in front, where wheels steer."""
    power: float
    brake: float
    handbrake: float


class Vehicle(NamedTuple):
    mass: float
    inertia: float
    width: float
    length: float
    centre: float
    """How far behind the car's position its box and its mass are centred."""
    top_speed: float
    grip: float
    air: float
    lock: float
    """The largest angle of the front wheels, in degrees."""
    steering_rate: float
    wheels: tuple[Wheel, ...]
    surfaces: tuple[tuple[float, float, float], ...]
    """On each of `SURFACES`, the factors of grip, power and steering."""


def _axle(x: float, *rest: float) -> tuple[Wheel, ...]:
    return Wheel(-x, *rest), Wheel(x, *rest)


# In the order of a network file's `Type`.
# fmt: off
VEHICLES = {
    "formula": Vehicle(
        2, 1038.1666, 30, 73, 0, 1200, 2, 0.1, 35, 0.4,
        _axle(11, -17, 0, 3.5, 0) + _axle(13, 29, 6, 3, 3),
        ((1, 1, 1), (0.8, 0.5, 1), (0.3, 0.5, 1)),
    ),
    "rally": Vehicle(
        3, 1171.25, 29, 62, 0, 1000, 2.25, 0.15, 35, 0.4,
        _axle(14, -24, 2.5, 3.5, 0) + _axle(14, 24, 3.5, 0, 0),
        ((1, 0.77, 1), (0.9, 0.82, 1), (0.42, 0.6, 1)),
    ),
    "snowmobile": Vehicle(
        1.5, 552.6257, 14, 65, 0.5, 600, 2, 0.3, 35, 0.2,
        _axle(10, -25, 0, 0, 0) + tuple(Wheel(0, y, 1.3, 1.5, 0) for y in (28, 22, 16)),
        ((0.9, 0.9, 0.25), (0.7, 0.8, 0.7), (0.4, 0.8, 0.7)),
    ),
    "truck": Vehicle(
        8, 11059.5, 33, 124.5, 1.25, 600, 12, 0.4, 22, 0.15,
        _axle(17, -51, 0, 3.5, 0) + _axle(17, 46, 6, 3, 3),
        ((1, 0.85, 1), (0.65, 0.8, 1), (0.15, 0.7, 1)),
    ),
}
# fmt: on
MAX_WHEELS = max(len(vehicle.wheels) for vehicle in VEHICLES.values())
