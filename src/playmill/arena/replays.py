"""A drive from the mark as plain lists, for a page to animate."""

from pathlib import PurePath
from typing import Any

import numpy as np

from playmill.agents.agent import Agent
from playmill.arena.lap_tests import driving
from playmill.engine.population import trials_of
from playmill.errors import InputError, whole_number
from playmill.games.racing import tracks_of
from playmill.games.racing.layout import TICKS_PER_SECOND, TILE
from playmill.games.racing.options import Options
from playmill.games.racing.tracks.track import Track
from playmill.games.racing.vehicles import VEHICLES

Array = np.ndarray
MAX_SECONDS, _FRAMES_PER_SECOND = 300, 20


def replay(driver: Agent, track: int = 0) -> dict[str, Any]:
    """On one of its game's tracks. A frame is seconds, x, y, heading, speed, then each ray's reach."""
    game, options = driver.game, driver.game.options
    if not isinstance(options, Options):
        raise InputError(f"only racing has a replay, and this is {game.name}")
    names, tracks = zip(*tracks_of(options, game.files), strict=True)
    track, vehicle = whole_number("track", track, 0, len(names) - 1), VEHICLES[options.vehicle]
    states, laps = _drive(driver, track)
    rays = {row: each.parameters() for row, each in enumerate(options.sensors) if each.type == "raycast"}
    closeness = game.loops.observe(states, np.zeros(len(states), np.int64))[:, list(rays)]
    right, log = states["right"][..., 0], states["logs"][:, 0]
    frames = np.column_stack(
        [
            log["ticks"] / TICKS_PER_SECOND,
            _rounded(states["position"][..., 0]),
            np.unwrap(np.arctan2(right[:, 1], right[:, 0])),
            _rounded(np.hypot(*states["velocity"][..., 0].T)),
            _rounded((1 - closeness) * [each["range"] for each in rays.values()]),
        ]
    )
    return {
        "tracks": [PurePath(name).name for name in names],
        "track": _outline(tracks[track]),
        "car": {"width": vehicle.width, "length": vehicle.length, "top_speed": vehicle.top_speed},
        "ray_degrees": [each["degrees"] for each in rays.values()],
        "frames": frames.round(3).tolist(),
        "laps": laps,
        "wall_hits": int(log["collisions"][-1]),
    }


def _drive(driver: Agent, track: int) -> tuple[Array, list[dict[str, Any]]]:
    trials = trials_of(1, [track], 1, 0, exact=True).ravel()
    trials["limit"] = MAX_SECONDS * TICKS_PER_SECOND
    history, laps, due = bytearray(), list[dict[str, Any]](), 0
    for states in driving(driver, trials, 0):
        log = states["logs"][0, 0]
        if log["laps"] > len(laps):
            clean, at = bool(np.isfinite(log["best_clean_lap"])), int(log["ticks"]) / TICKS_PER_SECOND
            laps.append({"seconds": float(log["best_lap"]) / 1000, "clean": clean, "at": at})
            # A log keeps only its best laps, so it starts afresh for the next.
            log["best_lap"] = log["best_clean_lap"] = np.inf
        if log["ticks"] >= due:
            history += states.tobytes()
            due = log["ticks"] + TICKS_PER_SECOND // _FRAMES_PER_SECOND
    return np.frombuffer(history + states.tobytes(), states.dtype), laps


def _outline(track: Track) -> dict[str, Any]:
    return {
        "width": track.width,
        "walls": _rounded(track.walls.reshape(-1, 4).round(3)).tolist(),
        "centre": _rounded(np.vstack([track.points[::8], track.points[-1:]])).tolist(),
        "tile_size": TILE,
        "tiles": [[*map(int, cell), int(tile.surface)] for cell, tile in track.tiles.items() if tile.surface],
    }


def _rounded(numbers: Array) -> Array:
    return numbers.astype(float).round(1)
