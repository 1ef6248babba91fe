"""The game's rules the obvious way, in float64, with points as complex numbers. It has no wall contact."""

import cmath
import math

import numpy as np

from playmill.games.racing.vehicles import VEHICLES


def dot(a, b):
    return (a * np.conj(b)).real


def cross(a, b):
    return (np.conj(a) * b).imag


def unit(a):
    return a / abs(a) if a else 0j


def clamp(value, low, high):
    return min(max(value, low), high)


def walls_of(track):
    return (track.walls @ (1, 1j)).T


def ray(track, point, direction, length):
    """Against every wall, from either side."""
    start, end = walls_of(track)
    with np.errstate(all="ignore"):
        distance = cross(start - point, end - start) / cross(direction, end - start)
        share = cross(start - point, direction) / cross(direction, end - start)
    return 1 - distance[(distance >= 0) & (share >= 0) & (share <= 1)].min(initial=length) / length


def wall_distance(track, point):
    start, end = walls_of(track)
    share = np.clip(dot(point - start, end - start) / abs(end - start) ** 2, 0, 1)
    return abs(start + share * (end - start) - point).min()


def on_road(track, point):
    """By the walls' winding number. Not for a track with a bridge."""
    start, end = walls_of(track)
    return round(np.angle((end - point) / (start - point)).sum() / math.tau) == 1


def along(track, point):
    line = track.points @ (1, 1j)
    steps = np.diff(line)
    share = np.clip(dot(point - line[:-1], steps) / abs(steps) ** 2, 0, 1)
    nearest = abs(line[:-1] + share * steps - point).argmin()
    return (nearest + share[nearest]) * track.length / len(steps)


def network(layers, inputs):
    for weights, biases in layers:
        inputs = np.tanh(inputs @ np.array(weights) + biases)
    return inputs


class Car:
    def __init__(self, vehicle, track):
        self.vehicle, self.track = VEHICLES[vehicle], track
        self.p, self.right = complex(*track.points[0]), 1j * complex(*track.tangents[0])
        self.v, self.spin, self.angle, self.energy = 0j, 0.0, 0.0, np.float32(1)
        self.last = [(self.p, 0)] * len(self.vehicle.wheels)

    def surface(self, point):
        tile = self.track.tiles.get((point.real // 768, point.imag // 768))
        return tile.surface if tile else 0

    def tick(self, steering, throttle, handbrake, brake, boost):
        car, speed = self.vehicle, abs(self.v)
        steering, throttle, brake = (clamp(each, -1, 1) for each in (steering, throttle, brake))
        handbrake, boost = clamp(handbrake, 0, 1), clamp(boost, 0, 1)
        if boost > 0 and self.energy > 0:
            self.energy = max(np.float32(0), self.energy - np.float32(0.01) * np.float32(boost))
            throttle *= 1 + boost / 2 * (throttle > 0)
        elif boost == 0:
            self.energy = min(np.float32(1), self.energy + np.float32(0.002))
        force, torque = 0j, 0.0
        for index, wheel in enumerate(car.wheels):
            arm = complex(wheel.x, wheel.y) * self.right
            push = self.wheel_force(index, self.p + arm, throttle, brake, handbrake)
            force, torque = force + push, torque + cross(arm, push)
        damping = 1 / (1 + 0.002 * speed)
        self.angle += (damping * steering * car.lock - self.angle) * damping * car.steering_rate
        free = self.v + (force - 0.005 * car.air * self.v) / car.mass
        self.v = car.top_speed * unit(self.v) if speed > car.top_speed else free
        self.spin += torque / car.inertia
        turn, centre = cmath.exp(1j * self.spin / 60), 1j * car.centre * self.right
        self.p, self.right = self.p + self.v / 60 + centre - centre * turn, self.right * turn

    def wheel_force(self, index, place, throttle, brake, handbrake):
        car, wheel, (was_at, was_on) = self.vehicle, self.vehicle.wheels[index], self.last[index]
        self.last[index], moved = (place, self.surface(place)), place - was_at
        side = self.right * cmath.exp(1j * math.radians(self.angle) * car.surfaces[was_on][2] * (wheel.y < 0))
        grip, power, _ = car.surfaces[self.surface(place)]
        most = max(wheel.brake, wheel.handbrake)
        braking = -unit(moved) * clamp(brake * wheel.brake + handbrake * wheel.handbrake, -most, most)
        drive = braking - 1j * side * throttle * wheel.power
        if abs(braking) >= 0.0001:
            excess = dot(drive, unit(braking)) - abs(braking) - wheel.power * (1 - abs(braking) / most)
            drive -= unit(braking) * max(excess, 0)
        hold = 0.1 + 0.7 * (1 - handbrake) ** (10 / 3) if wheel.handbrake else 0.8
        hold = 0.2 + hold / (1 + math.exp(0.008 * (abs(moved) - 450)))
        return power * drive - side * dot(moved, side) * car.grip * grip * hold
