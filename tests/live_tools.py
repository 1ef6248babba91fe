"""A game that exists only as numbers, with a clock that never waits."""

import math

import numpy as np

from playmill.live.packets import DTYPES, Sample
from playmill.live.pads import NEUTRAL
from playmill.live.profile import TICK, load_profile
from playmill.live.referee import Referee
from playmill.live.rig import HaltedError, Reading
from playmill.live.route import Route
from playmill.live.route_making import route_along
from playmill.live.telemetry import Heard

FORZA = load_profile("forza-horizon")
STRAIGHT = Route(np.column_stack([np.zeros((700, 2)), 3.0 * np.arange(700)]), closed=False)


def circle(radius=50):
    """Clockwise from above, from the origin, along z."""
    angles = np.linspace(0, 2.3 * np.pi, 2000)
    return route_along(np.column_stack([radius * (1 - np.cos(angles)), 0 * angles, radius * np.sin(angles)]))


def car(z=0.0, speed=0.0, x=0.0, y=0.0, **rest):
    return Sample(position=(x, y, z), velocity=(0, 0, speed), **rest)


def reading(time, sample, **changes):
    return Reading(time, Heard(b"", sample, time, time), frame_changed=time)._replace(**changes)


def verdicts(script, seconds, route=STRAIGHT, profile=FORZA, tick=TICK):
    """`script` gives a sample or a reading for each time. They stop at the first end."""
    referee, found = Referee(route, profile), []
    for time in np.arange(0, seconds + 1e-9, tick).tolist():
        now = each if isinstance(each := script(time), Reading) else reading(time, each)
        if time == 0:
            referee.look(now)
            referee.begin(now)
            continue
        found.append((time, referee.judge(now)))
        if found[-1][1].end:
            break
    return found


def ending(script, seconds=12, **options):
    time, verdict = verdicts(script, seconds, **options)[-1]
    return verdict.end and (verdict.end, round(time, 2))


def earned(script, seconds, **options):
    return sum(verdict.reward for _, verdict in verdicts(script, seconds, **options))


def packet(size=324, **fields):
    values = np.zeros(1, DTYPES[size])
    for name, each in {"racing": 1, "suspension": 0.5, **fields}.items():
        values[name] = each
    return values.tobytes()


class FakeGame:
    """On `STRAIGHT`. `menus` maps a screen and a button to the next screen, or to a function of the game."""

    def __init__(self, menus=None, seconds=60):
        self.menus, self.seconds = menus or {}, seconds
        self.time, self.z, self.x, self.speed = 0.0, 0.0, 0.0, 0.0
        self.screen, self.focused, self.handed_over, self.lost_presses = "driving", True, False, 0
        self.commands, self.presses, self.wrong, self.events = [NEUTRAL], [], [], {}

    def tick(self, command):
        self.time += TICK
        if self.time > self.seconds:
            raise HaltedError("over")
        if command.button and not self.commands[-1].button:
            self._press(command.button)
        self.commands.append(command)
        for time in [each for each in self.events if each <= self.time]:
            vars(self).update(self.events.pop(time))
        paused = self.screen in ("menu", "reset", "reset-x")
        if not paused:
            self.speed = max(0, self.speed + 10 * command.pedal * TICK)
            self.z, self.x = self.z + self.speed * TICK, self.x + command.steer * self.speed * TICK / 10
        inputs = {"steer": command.steer, "throttle": max(command.pedal, 0), "brake": max(-command.pedal, 0)}
        sample = Sample(racing=False) if paused else car(self.z, self.speed, self.x, **inputs)
        return reading(self.time, sample, focused=self.focused, handed_over=self.handed_over)

    def applied(self, command, readings):
        return command.bounded()

    def showing(self):
        return {self.screen} & FORZA.screens.keys()

    def _press(self, button):
        self.presses.append((round(self.time, 2), button))
        if not self.focused or (self.screen, button) not in self.menus:
            self.wrong.append((self.screen, button))
        elif self.lost_presses:
            self.lost_presses -= 1
        elif callable(following := self.menus[self.screen, button]):
            following(self)
        else:
            self.screen = following


def on_circle(metres, radius=50, **rest):
    angle = metres / radius
    return car(radius * math.sin(angle), x=radius * (1 - math.cos(angle)), yaw=angle, **rest)
