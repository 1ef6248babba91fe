"""The simulator against slow, obvious versions, and the faults that other simulators have."""

import cmath
import math

import numpy as np
import pytest
import slow_racing
from hypothesis import given
from hypothesis import strategies as st
from racing_tools import placed, point_on, track_of, vector

import playmill
from playmill.engine.lane_network import parameter_count
from playmill.engine.population import Evaluator, trials_of
from playmill.games.racing.layout import SCORE_PER_PIXEL
from playmill.games.racing.scoring import METRICS
from playmill.games.racing.vehicles import VEHICLES

FULL_AHEAD, COAST = [0, 1, 0, 0, 0], [0] * 5
RAYS = [{"type": "raycast", "degrees": degrees} for degrees in range(-170, 180, 20)]


def make(**options):
    return playmill.make("racing", **options)


def poses(track, count, seed=0):
    """Anywhere on the road, with the car's station as stale as it can be."""
    random = np.random.default_rng(seed)
    while count:
        point = point_on(track, random.uniform(0, track.length))[0] + complex(*random.normal(0, 90, 2))
        if slow_racing.on_road(track, point):
            count -= 1
            stale = np.clip(slow_racing.along(track, point) + random.uniform(-120, 120), 0, track.length)
            yield point, cmath.exp(1j * random.uniform(0, math.tau)), stale


def test_it_keeps_the_games_contract():
    assert (
        playmill.check_game(make(ticks=150, track=["oval", "eight"], decide_every=2), episodes=2)["moves"]
        == 150
    )


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_physics_on_every_surface_equals_the_slow_version(vehicle):
    game, random = make(track="terrains", vehicle=vehicle, walls="out"), np.random.default_rng(0)
    track, surfaces = track_of(game), set()
    for along in np.arange(300, track.length, 380):
        (point, tangent), car = point_on(track, along), slow_racing.Car(vehicle, track)
        car.p, car.right, car.v = point, 1j * tangent, 400 * tangent
        car.last = [(point + complex(*wheel[:2]) * car.right - car.v / 60, 0) for wheel in car.vehicle.wheels]
        state = placed(game, car.p, car.right, car.v, along)
        for action in random.uniform(-1.2, 1.2, (5, 5)).repeat(6, 0):
            state.apply(action)
            if state.done:
                break
            car.tick(*action)
            surfaces.add(car.surface(car.p))
            assert vector(state, "position") == pytest.approx(car.p, abs=0.01)
            assert vector(state, "velocity") == pytest.approx(car.v, abs=0.01)
    assert surfaces == {0, 1, 2}


def assert_sensors_see_every_wall(name, count):
    sensors = [*RAYS, {"type": "distanceFromWall", "range": 500}]
    game = make(track=name, sensors=sensors)
    track = track_of(game)
    for point, right, along in poses(track, count):
        rays = [
            slow_racing.ray(track, point, -1j * right * cmath.exp(1j * math.radians(degrees)), length)
            for degrees, length in (each.parameters().values() for each in game.options.sensors[:-1])
        ]
        expected = [*rays, slow_racing.wall_distance(track, point) / 500]
        assert placed(game, point, right, along=along).observation(0) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", ["terrains", "generated:3"])
def test_rays_among_nearby_walls_equal_rays_among_all(name):
    assert_sensors_see_every_wall(name, 100)


def test_the_same_on_real_tracks(data):
    real = ["tracks/f1tenth/Austin_centerline.csv", "tracks/deepracer/2022_june_pro_cw.npy"]
    for path in [*(data / "ald" / "tracks").iterdir(), *(data / each for each in real)]:
        assert_sensors_see_every_wall(path, 60)


def test_a_ray_through_a_walls_end_does_not_slip_past():
    sideways = [{"type": "raycast", "degrees": each} for each in (-90, 90)]
    assert make(sensors=sideways).new(0).observation(0) == pytest.approx([1 - 96 / 200] * 2)


@pytest.mark.parametrize("vehicle", VEHICLES)
@pytest.mark.parametrize("name", ["terrains", "generated:5"])
def test_no_car_goes_through_a_wall_at_top_speed_and_none_crashes_far_from_one(vehicle, name):
    game, random, car = make(track=name, vehicle=vehicle), np.random.default_rng(1), VEHICLES[vehicle]
    track, reach, hits = track_of(game), math.hypot(car.width, car.length) / 2 + 5, 0
    for point, right, _ in poses(track, 60):
        if slow_racing.wall_distance(track, point) < reach:
            continue
        velocity = 1.02 * car.top_speed * cmath.exp(1j * random.uniform(0, math.tau))
        state = placed(
            game, point, right, velocity, slow_racing.along(track, point), spin=random.uniform(-8, 8)
        )
        for _ in range(40):
            before, state.block["logs"]["touched"] = vector(state, "position"), False
            state.apply([0, 1, 0, -1, 1])
            if state.block["logs"]["touched"]:
                hits += 1
                assert slow_racing.wall_distance(track, before) < reach
        assert slow_racing.on_road(track, vector(state, "position"))
    assert hits > 10


def test_a_pillar_stops_a_car_that_meets_it_head_on():
    pillar = 2.5 * 768 + 384j
    state = placed(make(track="terrains"), pillar - 200, 1j, 1200 + 0j, 768 + 184)
    for _ in range(30):
        state.apply(COAST)
    assert vector(state, "position").real < pillar.real - 16 - 73 / 2 + 4


def test_touching_a_wall_can_put_the_car_out():
    state = make(walls="out").new(0)
    while not state.done:
        state.apply(FULL_AHEAD)
    assert (state.capped, state.view(0)["wall_hits"], vector(state, "velocity")) == (False, 1, 0)


def carried(game, places):
    """A state after each update, with the car put at each distance along the track in turn."""
    state, track = game.new(0), track_of(game)
    for along in places:
        point, tangent = point_on(track, along % track.length)
        here = placed(game, point, 1j * tangent).block
        for name in "position", "right", "trails":
            state.block[name] = here[name]
        for _ in range(6):
            state.apply(COAST)
        yield state


def test_reversing_and_rocking_over_the_line_earn_nothing():
    for state, along in zip(
        carried(make(), places := [-100, 100] * 5 + [-100, -300, -500]), places, strict=True
    ):
        assert state.returns()[0] == pytest.approx(along * SCORE_PER_PIXEL, abs=0.03)
        assert state.view(0)["laps"] == 0


def test_every_lap_is_counted_with_its_own_time():
    game = make(ticks=5000)
    length = track_of(game).length
    steps = [length / 100.5] * 101 + [length / 70] * 70 + [length / 90] * 90
    views = [state.view(0) for state in carried(game, np.cumsum(steps))]
    laps = [
        (update, view["best_lap_s"])
        for update, view in enumerate(views)
        if view["laps"] > views[update - 1]["laps"]
    ]
    # The game's formula: 0.1 × (updates since the last lap − 1 + the share of this one before the line).
    expected = [(100, 9.95), (170, 6.9 + 0.1 * (1 - 70 / 201)), (260, 6.9 + 0.1 * (1 - 70 / 201))]
    assert np.array(laps) == pytest.approx(np.array(expected), abs=0.004)
    assert views[-1]["score"] == pytest.approx(sum(steps) * SCORE_PER_PIXEL, abs=0.03)


def test_progress_and_walls_keep_to_their_own_level_at_a_bridge():
    game = make(track="eight", walls="out")
    places = np.arange(60, track_of(game).length, 60)
    for state, along in zip(carried(game, places), places, strict=True):
        assert state.view(0)["score"] == pytest.approx(along * SCORE_PER_PIXEL, abs=0.03)
        assert state.observation(0)[6] < 0.8


def test_an_open_track_ends_at_its_finish(tmp_path):
    (tmp_path / "straight.csv").write_text("0,0\n50,0\n100,0\n")
    state = make(track=tmp_path / "straight.csv").new(0)
    while not state.done:
        state.apply(FULL_AHEAD)
    view = state.view(0)
    assert (view["laps"], view["wall_hits"], state.capped) == (1, 0, False)
    assert view["score"] == pytest.approx(1600 * SCORE_PER_PIXEL)
    assert view["best_lap_s"] == pytest.approx(view["ticks"] / 60 - 0.15, abs=0.08)


def test_an_idle_car_is_out_at_the_81st_update():
    state = make(remove_idle=True).new(0)
    while not state.done:
        state.apply(COAST)
    assert (state.view(0)["ticks"], state.capped) == (81 * 6 - 1, False)


@pytest.mark.parametrize("every", [2, 4, 8])
def test_a_decision_holds_for_its_ticks(every):
    seldom, always = make(decide_every=every).new(0), make().new(0)
    for action in np.random.default_rng(0).uniform(-1, 1, (20, 5)):
        seldom.apply(action)
        for _ in range(every):
            always.apply(action)
    assert seldom.block.tobytes() == always.block.tobytes()


def test_the_rewards_equal_their_definitions(racer_run):
    game = make(track="terrains", ticks=600)
    agent, state, track, rows = racer_run.agent.playing(game), game.new(0), track_of(game), []
    while not state.done:
        state.apply(action := agent.act(state))
        if state.view(0)["ticks"] % 6 == 5:
            point, slip = (
                vector(state, "position"),
                vector(state, "velocity") / (-1j * vector(state, "right")),
            )
            line, at = track.points @ (1, 1j), slow_racing.along(track, point)
            to_centre = abs(np.interp(at, np.linspace(0, track.length, len(line)), line) - point)
            rows.append(
                (
                    abs(slip),
                    abs(np.angle(slip, True)),
                    slow_racing.wall_distance(track, point),
                    to_centre,
                    *action,
                )
            )
    speed, slip, to_wall, to_centre, steering, throttle, handbrake, brake, _ = np.transpose(rows)
    sliding, score = (speed > 50) & (slip >= 15) & (slip <= 60), state.returns()[0]
    drift = 0.1 * (sliding[2:] & sliding[1:-1] & sliding[:-2]).sum()
    totals = {"score": score, "speed": speed.sum(), "distance": 0.1 * speed.sum(), "drift": drift}
    summed = {
        "steering": abs(steering),
        "speed_change": abs(np.diff(speed, prepend=0)),
        "throttle_change": abs(np.diff(throttle, prepend=0)),
        "braking": 0.1 * (np.maximum(brake, handbrake) > 0.0001),
        "wall_distance": to_wall,
        "centre_distance": to_centre,
    }
    expected = totals | {f"mean_{name}": total / 10 for name, total in totals.items()}
    expected |= {name: each.sum() / 10 for name, each in summed.items()}
    expected["line_efficiency"] = score / (totals["distance"] * SCORE_PER_PIXEL)
    found = Evaluator(game, agent.shape, 1).run(agent.genome[None], trials_of(1, [0], 1, 0, True)).ravel()
    assert {name: found[METRICS.index(name)] for name in expected} == pytest.approx(expected, rel=0.01)


@given(
    st.lists(st.integers(1, 21), max_size=3), st.integers(1, 40), st.sampled_from([1, 4]), st.integers(0, 99)
)
def test_a_trial_does_not_depend_on_its_lane_or_thread(hidden, cars, every, seed):
    game, shape = (
        make(track=["terrains", "eight"], ticks=200, decide_every=every, walls="out"),
        (20, *hidden, 5),
    )
    genomes = np.random.default_rng(seed).normal(0, 0.5, (cars, parameter_count(shape)))
    trials, alone = trials_of(cars, [0, 1], 2, seed, True), Evaluator(game, shape, 1)
    together = Evaluator(game, shape, 3).run(genomes, trials)
    np.testing.assert_array_equal(together[-1, 1, 1], alone.run(genomes, trials[-1, 1, 1:])[0])
    np.testing.assert_array_equal(together[::-1], alone.run(genomes, trials[::-1]))


def test_a_stint_starts_on_free_road_and_scores_from_there(data):
    game = make(track=data / "ald" / "tracks" / "00015.track", vehicle="truck")
    trials = trials_of(1, [0], 500, 0, False)
    trials["place"], trials["limit"] = np.linspace(0, 0.999, 500), 30
    found = Evaluator(game, (20, 5), 1).run(np.zeros((1, 105)), trials)[0, 0].T
    assert abs(found[METRICS.index("score")]).max() < 0.05
    assert (found[METRICS.index("collisions")].max(), set(found[-1])) == (0, {30})
    assert found[METRICS.index("wall_distance")].max() < 10 * 150


def test_lanes_give_the_same_bits_as_one_car_on_the_engine(racer_run):
    agent = racer_run.agent.playing(make(track="terrains", ticks=900))
    fused = playmill.evaluate(agent, games=2)
    stepped = playmill.evaluate(lambda state: agent.act(state), games=2, game=agent.game)
    assert fused["wall_hits"] > 0
    assert fused["tracks"] == stepped["tracks"]


def test_ppo_learns_to_drive(tmp_path):
    small = {"ppo.games": 64, "ppo.minibatch": 512, "evaluation.games": 2}
    run = playmill.train(
        "racing", learner="ppo", steps=250_000, seed=1, threads=1, out=tmp_path / "run", settings=small
    )
    assert run.results[0]["laps"] >= 1
    assert run.agent.act(run.agent.game.new(0)).shape == (5,)
