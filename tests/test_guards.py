"""Each guard fires when it should, at the time that it should, and does not misfire."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_tools import FORZA, STRAIGHT, car, circle, earned, ending, on_circle, reading, verdicts

from playmill.live.packets import Sample
from playmill.live.profile import load_profile
from playmill.live.referee import Referee
from playmill.live.route import Route
from playmill.live.route_making import route_along
from playmill.live.telemetry import Heard


def cruise(t, **rest):
    return car(20 * t, **{"speed": 20} | rest)


def between(start, end, **rest):
    """Cruising, with these changes for a while."""
    return lambda t: cruise(t, **(rest if start - 1e-6 <= t < end - 1e-6 else {}))


def stop_at_3(**rest):
    """With no impact, since the speed is low."""
    return lambda t: car(3 * min(t, 3), 3 * (t < 3 - 1e-6), **rest)


def heard(t, sample, arrival, changed):
    return reading(t, sample, heard=Heard(b"", sample, arrival, changed))


def jump(t):
    flying = 3 <= t < 5
    return car(
        20 * t,
        20 if t < 5.02 else 14,
        y=8 * (t - 3) * (5 - t) * flying,
        suspension=0.5 * (not flying),
        rumble=float(3 <= t < 5.9),
    )


FIRES = {
    "a wall": (between(3, 99, speed=15.5), "impact", 3),
    "a wall just after a recovery": (between(0.5, 99, speed=1), "impact", 0.5),
    "on its roof": (between(3, 99, roll=3), "flipped", 3.5),
    "on its nose, just after a recovery": (between(0, 99, pitch=1), "flipped", 0.5),
    "wedged": (stop_at_3(throttle=1), "stuck", 4.5),
    "wedged from the start": (lambda t: car(throttle=1), "stuck", 3),
    "on the grass": (between(3, 99, rumble=0.2), "offroad", 4),
    "on the grass just after a recovery": (between(0, 99, rumble=0.2), "offroad", 1),
    "another road": (between(3, 99, x=19), "offroute", 3.8),
    "another road from the start": (between(0, 99, x=-19), "offroute", 2.3),
    "idle": (lambda t: car(), "noprogress", 6.5),
    "reversing": (lambda t: car(500 - 5 * t, -5), "noprogress", 6.5),
    "circling": (lambda t: car(100 + 4 * math.cos(2 * t), 8, x=4 * math.sin(2 * t)), "noprogress", 6.5),
    "a lake": (between(3, 99, water=1, y=-1.5), "submerged", 3.5),
    "the sea, with no puddle flag": (between(3, 99, y=-7), "submerged", 3.5),
    "the end of an open route": (lambda t: car(2000 + 20 * t, 20), "route_complete", 4.7),
    "zeros": (lambda t: cruise(t) if t < 3 else Sample(racing=False), "paused", 3),
    "a frozen state": (lambda t: heard(t, cruise(min(t, 3)), t, min(t, 2.99)), "paused", 3.15),
    "silence": (lambda t: heard(t, cruise(min(t, 3)), min(t, 2.99), min(t, 2.99)), "telemetry_lost", 3.15),
    "a frozen picture": (lambda t: reading(t, cruise(t), frame_changed=min(t, 2.99)), "frame_lost", 4.5),
    "no picture": (lambda t: reading(t, cruise(t), frame_changed=t if t < 3 else None), "frame_lost", 3),
    "another window": (lambda t: reading(t, cruise(t), focused=t < 3), "focus_lost", 3),
    "the person": (lambda t: reading(t, cruise(t), handed_over=t >= 3), "handed_over", 3),
}
QUIET = {
    "cruising": cruise,
    "the hardest braking": lambda t: car(20 * t, max(5, 80 - 78 * t)),
    "a tilt": between(3, 3.45, roll=2),
    "a banked, steep road": between(0, 99, roll=1.1, pitch=-0.8),
    "a roll that is counted past a whole turn": between(0, 99, roll=6.2),
    "a steep hill": lambda t: car(0.8 * t, 0.8, throttle=1),
    "setting off late": lambda t: car(2 * max(0, t - 4) ** 2, 4 * max(0, t - 4), throttle=float(t > 3.5)),
    "a kerb": between(3, 3.95, rumble=2),
    "a jump, and its landing": jump,
    "a wide line": between(0, 99, x=17),
    "a short cut": between(3, 3.75, x=25),
    "a ford": between(3, 9, water=1),
    "a dip": between(3, 9, y=-3),
    "a teleport ahead, to a halt": lambda t: cruise(t) if t < 3 else car(500 + 2 * (t - 3), 2),
    "a teleport back": lambda t: cruise(t + 30 * (t < 3)),
    "a teleport that leaves the car beside the route for a moment": lambda t: cruise(
        t + 30 * (t >= 3), x=25 * (3 <= t < 5)
    ),
    "a packet that is late": lambda t: heard(t, cruise(t), *[2.95 if 3 <= t < 3.08 else t] * 2),
    "a still picture of a still car": lambda t: reading(
        t, car(2 * max(0, t - 4)), frame_changed=t * (t > 4.1)
    ),
    "a stutter in the picture": lambda t: reading(t, cruise(t), frame_changed=3 if 3 < t < 4.4 else t),
}


@pytest.mark.parametrize("name", FIRES)
def test_it_fires(name):
    script, end, time = FIRES[name]
    assert ending(script) == (end, time)
    verdict, benign = (
        verdicts(script, 12)[-1][1],
        end in ("route_complete", "paused", "handed_over") or end.endswith("_lost"),
    )
    assert verdict.terminal != benign
    assert 0 <= verdict.reward <= 0.51 if benign else -5.5 < verdict.reward < -4.4


@pytest.mark.parametrize("name", QUIET)
def test_it_does_not_misfire(name):
    assert ending(QUIET[name]) is None


def test_a_parked_car_is_stuck_after_8_seconds():
    assert ending(lambda t: car(), profile=load_profile(FORZA, {"guards.progress_s": 30})) == ("stuck", 9.5)


@pytest.mark.parametrize(
    ("tick", "loss", "end"), [(0.1, 7.9, None), (0.1, 8.1, "impact"), (0.2, 19, None), (0.01, 3.9, None)]
)
def test_an_impact_is_scaled_by_the_real_interval(tick, loss, end):
    assert verdicts(between(1, 99, speed=20 - loss), 2, tick=tick)[-1][1].end == end


def test_progress_pays_half_a_point_a_metre_whatever_the_compass_direction_or_the_tick():
    assert earned(cruise, 10) == pytest.approx(100)
    assert earned(between(0, 99, x=4), 10, tick=0.1) == pytest.approx(earned(between(0, 99, x=4), 10))
    assert earned(lambda t: on_circle(20 * t, speed=20), 40, route=circle()) == pytest.approx(400, rel=0.01)


def test_nothing_extra_is_earned():
    loop = circle()
    assert earned(QUIET["a teleport ahead, to a halt"], 4) == pytest.approx((59 + 2) / 2)
    assert earned(lambda t: car(100 + 10 * math.sin(3 * t)), 5) == pytest.approx(5, abs=0.02)
    assert earned(lambda t: on_circle(8 * math.sin(3 * t)), 5, route=loop) == pytest.approx(4, abs=0.05)
    assert earned(lambda t: on_circle(-20 * t), 5, route=loop) <= 0
    assert earned(between(0, 99, rumble=1), 0.9) == pytest.approx(4 * 0.5 - 14 * 0.2)
    assert earned(between(0, 99, x=19), 2) < 0


def test_laps_are_timed_and_a_pause_does_not_count():
    found = verdicts(lambda t: on_circle(20 * t, speed=20), 50, route=circle())
    assert [each.lap_s for _, each in found if each.lap_s] == pytest.approx(
        [math.tau * 50 / 20] * 3, abs=0.06
    )


def test_the_lateral_penalty_is_on_and_drifts_are_an_option():
    def drifting(t):
        return cruise(t, slip=3, yaw_rate=3)._replace(velocity=(9, 0, 20))

    drifts = load_profile(FORZA, {"reward.allow_drifts": True})
    assert earned(between(0, 99, x=4), 1) == pytest.approx(10 - 20 * 0.1 / 4)
    assert earned(drifting, 1) == pytest.approx(10 - 20 * 0.1)
    assert earned(drifting, 1, profile=drifts) == pytest.approx(10)


@given(*[st.floats(-1e3, 1e3)] * 4)
def test_a_wedged_episode_costs_little(slip, yaw_rate, side, rumble):
    sample = car(x=17, slip=abs(slip), yaw_rate=yaw_rate, rumble=abs(rumble))._replace(velocity=(side, 0, 0))
    assert earned(lambda t: sample, 60) > -35


def hairpin(gap, rise=0.0):
    """Up the z axis for 300 m, and back down `gap` to the right."""
    up, turn = np.linspace(0, 300, 301), np.linspace(0, np.pi, 30)[1:-1]
    x = np.concatenate([0 * up, gap / 2 * (1 - np.cos(turn)), 0 * up + gap])
    z = np.concatenate([up, 300 + gap / 2 * np.sin(turn), up[::-1]])
    return route_along(np.column_stack([x, np.linspace(0, rise, len(x)), z]))


def test_a_switchback_that_is_nearer_than_the_cars_own_leg_pays_nothing():
    assert earned(lambda t: cruise(t, x=min(t, 5)), 10, route=hairpin(6)) == pytest.approx(100, abs=7)
    assert ending(lambda t: cruise(t, x=min(t, 5)), 10, route=hairpin(6)) is None


def test_a_car_that_is_put_down_finds_its_leg_by_heading_and_by_height():
    assert hairpin(6).find((5, 0, 100), 0).along == pytest.approx(100, abs=1)
    assert hairpin(6).find((1, 0, 100), math.pi).along == pytest.approx(509, abs=1)
    turns = np.linspace(0, 6 * np.pi, 900)
    spiral = route_along(np.column_stack([30 * (1 - np.cos(turns)), turns, 30 * np.sin(turns)]))
    assert not spiral.closed
    assert spiral.find((0.5, 2 * math.pi, 0), 0).along == pytest.approx(spiral.length / 3, abs=1)


def test_a_crossing_is_driven_straight_through():
    def eight(angle):
        return 130 * np.sin(angle), 0 * angle, 55 * np.sin(2 * angle)

    route = route_along(np.column_stack(eight(np.linspace(1, 8, 3000))))
    found = verdicts(
        lambda t: Sample(position=eight(1 + t / 5), yaw=math.atan2(130 * math.cos(1), 110 * math.cos(2))),
        10 * math.tau,
        route=route,
    )
    assert route.closed
    assert found[-1][1].end is None
    assert sum(each.reward for _, each in found) == pytest.approx(route.length, rel=0.01)


@given(st.floats(-math.pi, math.pi), st.floats(-500, 500))
def test_features_are_in_the_cars_own_frame(yaw, shift):
    def moved(x, z):
        return shift + x * math.cos(yaw) + z * math.sin(yaw), 0, z * math.cos(yaw) - x * math.sin(yaw)

    referee = Referee(Route(np.array([moved(x, z) for x, _, z in STRAIGHT.points[:60]]), False), FORZA)
    referee.look(now := reading(0, Sample(position=moved(2, 30), velocity=(1, 0, 9), yaw=yaw)))
    referee.begin(now)
    expected = [9, 1, 0, 0, 0, 0, 2, 0, 1, *range(8, 81, 8), *[-2] * 10, 0.5, -1]
    assert referee.features(np.array([0.5, -1])) == pytest.approx(expected, abs=1e-6)
