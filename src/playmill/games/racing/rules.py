"""A race from start to end: for a pack of cars, and through the same functions for the engine's one car."""

import numpy as np
from numba.extending import register_jitable

from playmill.engine.contract import NOBODY, Record, Rules
from playmill.engine.elementary import ONE, ZERO, clamp, f
from playmill.engine.lanes import load, load_like, store
from playmill.engine.primitives import clear_state
from playmill.engine.streams import random_below, random_unit
from playmill.engine.vectors import Vec, lane_vector, load_vector, quarter_turn, set_lane_vector
from playmill.games.racing import scoring
from playmill.games.racing.bounce import bounce
from playmill.games.racing.contacts import find_contacts
from playmill.games.racing.layout import DRIVING, OUT, POINTS_PER_STATION, TICKS_PER_UPDATE, TIME_UP, Params
from playmill.games.racing.physics import accelerate, move
from playmill.games.racing.road import distance_along, has_room
from playmill.games.racing.sensors import sense
from playmill.games.racing.vehicles import CONTROLS, MAX_WHEELS

Array = np.ndarray
LOWEST = (-1.0, -1.0, 0.0, -1.0, 0.0)
"""Of each control; the highest is 1. As in the game, a negative brake pushes."""
_CLEAR_STATIONS = 6


@register_jitable
def _spawn(cars: Record, params: Params, lane: int, track_index: int, station: int, offset: Vec) -> None:
    log, course, still = cars.logs[lane], params.course, Vec(ZERO, ZERO)
    track = course.tracks[track_index]
    clear_state(log)
    log.status, log.track, log.station = DRIVING, track_index, station
    log.limit = track.ticks
    log.best_lap = log.best_clean_lap = np.inf
    first = station * POINTS_PER_STATION
    log.along = log.first_along = distance_along(track, first, ZERO)
    log.behind = track.closed and log.along > 0
    position = lane_vector(course.points, first) + offset
    right = quarter_turn(lane_vector(course.tangents, first))
    set_lane_vector(cars.position, lane, position)
    set_lane_vector(cars.last_position, lane, position)
    set_lane_vector(cars.right, lane, right)
    set_lane_vector(cars.last_right, lane, right)
    set_lane_vector(cars.velocity, lane, still)
    set_lane_vector(cars.acceleration, lane, still)
    cars.spin[lane], cars.wheel_angle[lane], cars.energy[lane] = 0, 0, 1
    cars.first_tile[lane] = track.first_tile
    for wheel in range(MAX_WHEELS):
        cars.trails[wheel, 0, lane] = cars.trails[wheel, 1, lane] = 0
        cars.wheel_steering[wheel, lane] = params.race.steering_on[0]


@register_jitable
def _clear_station(params: Params, track_index: int, place: float) -> int:
    """The last one up to that share of the track where a car stands free with road ahead; else the line."""
    course, track = params.course, params.course.tracks[track_index]
    station, clear = track.first_station + np.int64(place * track.stations), 0
    room = params.race.half_length + params.race.half_width
    while station > track.first_station:
        clear = clear + 1 if has_room(course, station, lane_vector(course.stations, station), room) else 0
        if clear == _CLEAR_STATIONS:
            break
        station -= 1
    return station


@register_jitable
def start(cars: Record, params: Params, lane: int, trial: Record) -> None:
    cars.stream, jitter = trial.stream, params.race.jitter * f(trial.stream != 0)
    across, down = random_unit(cars), random_unit(cars)
    offset = Vec(across + across - ONE, down + down - ONE) * jitter
    _spawn(cars, params, lane, trial.scenario, _clear_station(params, trial.scenario, trial.place), offset)
    cars.logs[lane].limit = min(cars.logs[lane].limit, trial.limit)


@register_jitable
def running(cars: Record, params: Params, lane: int) -> bool:
    return cars.logs[lane].status == DRIVING


@register_jitable
def _meet_walls(cars: Record, params: Params, lane: int) -> None:
    log, count = cars.logs[lane], find_contacts(cars, params, lane)
    log.ticks += 1
    if count:
        log.touched = True
        if params.race.walls_remove:
            log.status, cars.spin[lane] = OUT, 0
            set_lane_vector(cars.velocity, lane, Vec(ZERO, ZERO))
        else:
            bounce(cars, params.race, lane, count)


@register_jitable
def _keep_time(cars: Record, params: Params, lane: int) -> None:
    log = cars.logs[lane]
    # The game updates before every sixth tick, and so after the fifth.
    if log.ticks + 1 == TICKS_PER_UPDATE * (log.updates + 1):
        scoring.update(cars, params, lane)
    if log.status == DRIVING and log.ticks >= log.limit:
        log.status = TIME_UP


@register_jitable
def act(cars: Record, params: Params, actions: Array) -> None:
    for control in range(len(CONTROLS)):
        given = load_like(load(cars.spin), actions, control)
        store(cars.controls, clamp(given, f(LOWEST[control]), ONE), control)
    for _ in range(params.race.decide_every):
        if len(cars.logs) == 1 and not running(cars, params, 0):
            return
        velocity = load_vector(cars.velocity)
        accelerate(cars, params)
        for lane in range(len(cars.logs)):
            if running(cars, params, lane):
                _meet_walls(cars, params, lane)
        move(cars, params, velocity)
        for lane in range(len(cars.logs)):
            if running(cars, params, lane):
                _keep_time(cars, params, lane)


@register_jitable
def reset(state: Record, params: Params) -> None:
    track = random_below(state, len(params.course.tracks))
    _spawn(state, params, 0, track, params.course.tracks[track].first_station, Vec(ZERO, ZERO))


@register_jitable
def player(state: Record, params: Params) -> int:
    return NOBODY if state.logs[0].status == OUT else 0


@register_jitable
def truncated(state: Record, params: Params) -> bool:
    return state.logs[0].status == TIME_UP


@register_jitable
def step(state: Record, params: Params, action: Array, rewards: Array) -> None:
    before = state.logs[0].score
    act(state, params, action)
    rewards[0] += state.logs[0].score - before


@register_jitable
def observe(state: Record, params: Params, seat: int, out: Array) -> None:
    sense(state, params, out)


RULES = Rules(reset=reset, player=player, step=step, truncated=truncated)
