"""The simulator against states and sensor readings recorded from the game."""

import cmath
import json

import numpy as np
import pytest
import slow_racing
from racing_tools import game_on, placed, vector

from playmill.games.racing.documents import members
from playmill.games.racing.sensor_specs import Sensor
from playmill.games.racing.tracks.tile_shapes import port_at
from playmill.games.racing.tracks.tile_track import Block, tile_track
from playmill.games.racing.tracks.track import Tile, Track
from playmill.games.racing.vehicles import SURFACES

# Three times the errors of an exact float64 model of the rules.
TOLERANCES = {
    "position": 0.036,
    "velocity": 0.012,
    "angle": 6e-5,
    "spin": 3e-4,
    "energy": 1e-6,
    "wheel": 1e-4,
}
PRECISIONS = ["float32", "float64"]


@pytest.fixture(scope="module")
def captures(data):
    return json.loads((data / "ald" / "captures.json").read_text())


def recorded_track(captures):
    track, start = captures["track"], captures["track"]["start_connection"]
    blocks = {
        (x, y): Block(atlas % 100, alternative, atlas // 100) for x, y, atlas, alternative in track["tiles"]
    }
    return tile_track(blocks, tuple(track["start_tile"]), port_at(start["Side"], start["Index"]))


def plane(run):
    """One surface, with the run's solid polygons, which are listed clockwise on the screen."""
    polygons = [np.array(each[::-1], float) for each in run.get("walls", [[[0, 0], [9, 0], [9, 9]]])]
    walls = np.concatenate([np.stack([each, np.roll(each, -1, 0)], 1) for each in polygons])
    points = np.linspace((0, 0), (9000, 0), 2505)
    tiles = dict.fromkeys(np.ndindex(10, 10), Tile(SURFACES.index(run["surface"]), np.zeros((2, 2))))
    spans = np.tile([0, 9000], (len(walls), 1))
    return Track(False, 9000, points, np.tile([1.0, 0], (2505, 1)), walls, spans, tiles=tiles)


def right_of(recorded):
    return complex(*recorded["right"]) if "right" in recorded else cmath.exp(1j * recorded["rotation"])


def state_of(game, track, recorded):
    position = complex(*recorded["position"])
    return placed(
        game,
        position,
        right_of(recorded),
        complex(*recorded["velocity"]),
        slow_racing.along(track, position),
        spin=recorded["angular_velocity"],
        energy=recorded["boost_energy"],
        wheel_angle=recorded["wheel_angle"],
        acceleration=recorded.get("acceleration", (0, 0)),
    )


def errors_of(captures, run, precision):
    track, start = recorded_track(captures) if run.get("on_track") else plane(run), run["start"]
    game = game_on(track, vehicle=run["vehicle"], precision=precision)
    state, tick, errors = state_of(game, track, start), start["tick"], dict.fromkeys(TOLERANCES, 0.0)
    for index, wheel in enumerate(game.params.wheels):
        was_at = complex(*start.get("previous_wheel_position", start["position"]))
        if pose := start.get("previous_pose"):
            was_at = complex(*pose[:2]) + complex(wheel["x"], wheel["y"]) * cmath.exp(1j * pose[2])
        trail = was_at - complex(*start["position"])
        state.block["trails"][0, index, :, 0] = trail.real, trail.imag
    recorded = {each["tick"]: each for each in run["states"]}
    for ticks, throttle, steering, brake, handbrake, boost in run["controls"]:
        for _ in range(ticks):
            state.apply([steering, throttle, handbrake, brake, boost])
            if truth := recorded.pop(tick := tick + 1, None):
                view = state.view(0)
                found = {
                    "position": vector(state, "position") - complex(*truth["position"]),
                    "velocity": vector(state, "velocity") - complex(*truth["velocity"]),
                    "angle": cmath.phase(vector(state, "right") / right_of(truth)),
                    "spin": view["spin"] - truth["angular_velocity"],
                    "energy": view["energy"] - truth["boost_energy"],
                    "wheel": view["wheel_angle"] - truth["wheel_angle"],
                }
                errors = {name: max(errors[name], abs(error)) for name, error in found.items()}
    assert not recorded
    return errors


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("index", range(11))
def test_a_recorded_run_is_reproduced(captures, index, precision):
    errors = errors_of(captures, captures["runs"][index], precision)
    assert {name: error for name, error in errors.items() if not error <= TOLERANCES[name]} == {}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("index", range(2))
def test_recorded_sensor_readings_are_reproduced(captures, index, precision):
    recorded, track = captures["sensor_sets"][index], recorded_track(captures)
    sensors = [Sensor.from_description(members(each, ""), "") for each in recorded["sensors"]]
    game = game_on(track, vehicle=recorded["vehicle"], sensors=sensors, precision=precision)
    for sample in recorded["samples"]:
        assert state_of(game, track, sample).observation(0) == pytest.approx(sample["values"], abs=9e-4)


def test_the_centre_line_and_the_spawn_are_the_games(captures):
    track, recorded = recorded_track(captures), captures["track"]
    state = game_on(track).new(0)
    assert vector(state, "position") == complex(*recorded["spawn_position"])
    assert cmath.phase(vector(state, "right")) == pytest.approx(recorded["spawn_rotation"])
    line, tangents = track.points @ (1, 1j), track.tangents @ (1, 1j)
    for point in np.array(recorded["centre_line_points"]) @ (1, 1j):
        nearest = abs(line - point).argmin()
        # The mean of both tangents is the direction of a chord of the curve.
        at = slow_racing.along(track, point) / track.length * (len(line) - 1)
        chord = tangents[nearest] + np.interp(at, np.arange(len(line)), tangents)
        assert abs(slow_racing.cross(chord / abs(chord), point - line[nearest])) < 0.009
