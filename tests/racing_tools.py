"""Puts cars where a test wants them."""

import dataclasses

import numpy as np

import playmill
from playmill.engine.state import State
from playmill.games import racing
from playmill.games.racing.layout import POINTS_PER_STATION, SCORE_PER_PIXEL


def track_of(game):
    return racing.tracks_of(game.options, game.files)[0][1]


def game_on(track, **options):
    """A game on a `Track` made by hand."""
    usual = playmill.make("racing", **options)
    return dataclasses.replace(usual, params=racing.params_of(usual.options, [track]))


def placed(game, position, right, velocity=0j, along=0.0, **fields):
    """A state with the car there, as if it had been moving so. Points are complex numbers."""
    block, track = game.new(0).block, game.params.course.tracks[0]
    vectors = {"position": position, "right": right, "velocity": velocity}
    for name, vector in (vectors | {"last_position": position - velocity / 60, "last_right": right}).items():
        block[name][0, :, 0] = vector.real, vector.imag
    for index, wheel in enumerate(game.params.wheels):
        trail = complex(wheel["x"], wheel["y"]) * right - velocity / 60
        block["trails"][0, index, :, 0] = trail.real, trail.imag
    log = block["logs"]
    log["station"] += int(along / track["spacing"] / POINTS_PER_STATION)
    log["along"], log["score"] = along, along * SCORE_PER_PIXEL
    for name, value in fields.items():
        block[name] = np.reshape(value, block[name].shape)
    return State(game, block, np.zeros(1))


def point_on(track, along):
    """The centre line's point and tangent."""
    index = round(along / track.length * (len(track.points) - 1))
    return complex(*track.points[index]), complex(*track.tangents[index])


def vector(state, name):
    return complex(*state.block[name][0, :, 0])
