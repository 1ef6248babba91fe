"""Drive laps, with the cars, sensors and tracks of AI Learns To Drive."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill.engine.contract import FEATURES, Continuous, Fused, Observation, Record
from playmill.engine.game import Game
from playmill.games.racing import camera, rules, scoring
from playmill.games.racing.course import course_of
from playmill.games.racing.layout import SCORE_PER_PIXEL, TICKS_PER_SECOND, Params, cars_dtype, fields
from playmill.games.racing.options import Options
from playmill.games.racing.sensor_specs import sensor_tables
from playmill.games.racing.sensors import sense
from playmill.games.racing.tracks.loading import each_name, load_track
from playmill.games.racing.tracks.track import Track
from playmill.games.racing.vehicles import CONTROLS, VEHICLES, Wheel


def tracks_of(options: Options, files: Mapping[str, bytes]) -> list[tuple[str, Track]]:
    names = each_name(options.track)
    return [(name, load_track(name, files.get(name), options.width, options.scale)) for name in names]


def _usual_ticks(track: Track, top_speed: float) -> int:
    """Time for a cautious lap: half of the top speed, a second more for each radian, and five to start."""
    turning = np.linalg.norm(np.diff(track.tangents, axis=0), axis=1).sum()
    return TICKS_PER_SECOND * round(2 * track.length / top_speed + turning + 5)


def params_of(options: Options, tracks: list[Track]) -> Params:
    number, vehicle = getattr(np, options.precision), VEHICLES[options.vehicle]
    numbers = {name: each for name, each in vehicle._asdict().items() if not isinstance(each, tuple)}
    numbers |= {"half_width": vehicle.width / 2, "half_length": vehicle.length / 2, "jitter": options.jitter}
    kind = [
        *fields(number, *numbers),
        *fields(number, "grip_on", "power_on", "steering_on", shape=(len(vehicle.surfaces),)),
        *fields(np.int32, "decide_every", "walls_remove", "remove_idle"),
    ]
    chosen = options.decide_every, options.walls == "out", options.remove_idle
    race = np.array([(*numbers.values(), *np.transpose(vehicle.surfaces), *chosen)], kind)[0]
    wheels = np.array(list(vehicle.wheels), fields(number, *Wheel._fields))
    fans, body_sensors, road_sensors = sensor_tables(options.sensors, number)
    ticks = [options.ticks or _usual_ticks(track, vehicle.top_speed) for track in tracks]
    course = course_of(tracks, ticks, fans["lengths"].max(initial=0), number)
    return Params(race, wheels, fans, body_sensors, road_sensors, course)


def _view(state: Record, params: Params, seat: int) -> dict[str, Any]:
    log = state.logs[0]
    return {
        **{name: state[name][:, 0].tolist() for name in ("position", "right", "velocity")},
        **{name: state[name].item() for name in ("spin", "wheel_angle", "energy")},
        **{name: log[name].item() for name in ("track", "ticks", "score", "laps")},
        "wall_hits": int(log["collisions"] + log["touched"]),
        "best_lap_s": log["best_lap"].item() / 1000 if log["laps"] else None,
    }


def define(options: Options, files: Mapping[str, bytes] | None = None) -> Game:
    names, tracks = zip(*tracks_of(options, files or {}), strict=True)
    params, number = params_of(options, list(tracks)), getattr(np, options.precision)
    furthest = (
        VEHICLES[options.vehicle].top_speed * int(params.course.tracks["ticks"].max()) / TICKS_PER_SECOND
    )
    return Game(
        name="racing",
        options=options,
        players=1,
        state_dtype=cars_dtype(1, number),
        params=params,
        rules=rules.RULES,
        actions=Continuous(rules.LOWEST, (1.0,) * len(CONTROLS)),
        observations={
            FEATURES: Observation(rules.observe, (len(options.sensors),), number),
            "camera": Observation(camera.observe, camera.SHAPE, np.uint8),
        },
        return_range=(0, float(furthest * SCORE_PER_PIXEL)),
        senses={"sensors": options.sensors, "controls": options.outputs},
        inherited=("vehicle",),
        timing=("decide_every",),
        files=files or {},
        fused=Fused(
            pack=lambda lanes: cars_dtype(lanes, number),
            start=rules.start,
            sense=sense,
            act=rules.act,
            running=rules.running,
            report=scoring.report,
            metrics=scoring.METRICS,
            outputs=tuple(map(CONTROLS.index, options.outputs)),
            scenarios=names,
            times=("best_lap", "best_clean_lap"),
            of_whole_episodes=("best_lap", "best_clean_lap", "finished", "laps"),
            qualifier="finished",
            records={"fastest": "best_lap", "clean": "best_clean_lap"},
        ),
        view=_view,
    )
