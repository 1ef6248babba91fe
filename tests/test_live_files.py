"""Profiles, routes and recordings."""

import json
import math
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_tools import FORZA, STRAIGHT, FakeGame, circle, packet, reading

import playmill
import playmill.live
from playmill.learners.dreamer.recorder import Recorder
from playmill.learners.dreamer.replay import Replay, step_dtype
from playmill.live import recording
from playmill.live.drive import Drive
from playmill.live.packets import decode
from playmill.live.profile import load_profile
from playmill.live.recovery import Waiter
from playmill.live.referee import Referee
from playmill.live.route import load_route, route_of
from playmill.live.route_making import route_along
from playmill.live.telemetry import Heard
from playmill.live.world import SPACES, LiveWorld, load_driver

TINY = {
    "dreamer": {
        "batch": 2,
        "length": 4,
        "horizon": 2,
        "own_process": False,
        "network": {"recurrent": 8, "hidden": 8, "depth": 2},
    }
}


def lap_rows(laps=1.2):
    angles = np.linspace(0, laps * 2 * np.pi, 300)
    return np.column_stack([5 + 50 * np.sin(angles), 3 + np.sin(angles), 50 * np.cos(angles)]).round(3)


def table(header="PositionX,PositionY,PositionZ", rows=None):
    return "\n".join([header, *(",".join(map(str, row)) for row in (lap_rows() if rows is None else rows))])


def made(folder, text, name="a", **options):
    (folder / f"{name}.csv").write_text(text, "utf-8")
    playmill.live.make_route(folder / f"{name}.csv", folder / f"{name}.json", **options)
    return load_route(folder / f"{name}.json")


def test_a_lap_and_a_bit_is_one_closed_lap(tmp_path):
    route = made(tmp_path, table())
    assert (route.closed, route.length) == (True, pytest.approx(100 * math.pi, rel=0.005))
    assert np.linalg.norm(route.points - np.roll(route.points, 1, 0), axis=1) == pytest.approx(3, abs=0.05)
    assert made(tmp_path, table(), "b", closed=False).length == pytest.approx(120 * math.pi, rel=0.005)
    assert not made(tmp_path, table(rows=lap_rows(0.9)), "c").closed


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy lap, Sunday\r\n\r\n"
        + table("position x;POSITION_Y;Position Z (m)")
        .replace(",", ";")
        .replace(".", ",")
        .replace("\n", "\r\n"),
        table("z,speed,y,x", [(z, 9, y, x) for x, y, z in lap_rows()]),
        table(
            "IsRaceOn,PositionX,PositionY,PositionZ",
            [row for each in lap_rows() for row in ((True, *each), ("FALSE", 0, 0, 0))],
        ),
        table(rows=[*lap_rows()[:99], *[(0, 0, 0)] * 5, *lap_rows()[99:]]),
        table(rows=[(900, 0, 0), (905, 0, 0), *lap_rows()]),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_route(tmp_path, text):
    assert made(tmp_path, text).encoded() == made(tmp_path, table(), "clean").encoded()


def test_reversing_and_a_road_that_leads_to_the_loop_are_left_out():
    rows = lap_rows(1.3)
    entry = rows[0] + np.linspace((-80, 0, 60), (0, 0, 0), 50)
    route = route_along(np.vstack([entry, rows[:100], rows[99:90:-1], rows[90:]]))
    assert (route.closed, route.length) == (True, pytest.approx(100 * math.pi, rel=0.02))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (table("a,b,c"), {}, "no header with PositionX"),
        (table() + "\n1,oops,3", {}, "line 302, column 2"),
        (table(rows=lap_rows()[:5]), {}, "longest unbroken drive"),
        (table(rows=[]), {}, "longest unbroken drive"),
        (table() + "\n1e999,0,0", {}, "1,000 km"),
        (table(rows=lap_rows(0.5)), {"closed": True}, "never came back"),
        ("payload_hex\nzz", {}, "line 2"),
        ("payload_hex\n" + packet(232).hex(), {}, "Sled"),
    ],
)
def test_a_table_that_gives_no_route_is_explained(tmp_path, text, options, message):
    with pytest.raises(playmill.InputError, match=message):
        made(tmp_path, text, **options)


def test_a_route_is_never_overwritten(tmp_path):
    made(tmp_path, table())
    with pytest.raises(playmill.InputError, match="already exists"):
        made(tmp_path, table())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format_version"),
        ({"points": [[0, 0, 0]] * 3}, "same place"),
        ({"format": "x"}, "not a route"),
    ],
)
def test_a_bad_route_file_is_named(change, message):
    with pytest.raises(playmill.InputError, match=f"r.json: .*{message}"):
        route_of(json.dumps(json.loads(STRAIGHT.encoded()) | change).encode(), "r.json")
    with pytest.raises(playmill.InputError, match="not a route"):
        route_of(b"[" * 100_000, "r.json")


@given(st.floats(-700, 700), st.floats(-15, 15))
def test_a_place_is_found_again_on_any_lap(along, offset):
    route = circle()
    angle, radius = along / route.length * math.tau, 50 - offset
    place = route.follow((50 - radius * math.cos(angle), 0, radius * math.sin(angle)), along - 2, 2)
    assert (place.along, place.offset) == pytest.approx((along, offset), abs=0.8)


def test_a_profile_may_build_on_a_shipped_one(tmp_path):
    (tmp_path / "My Game.toml").write_text(
        '\ufeffBase = "Practice"\n[Guards]\nCorridor_M = 9\n[hotkeys]\nstop = "F12"', "utf-8"
    )
    own = load_profile(tmp_path / "My Game.toml")
    assert (own.name, own.guards.corridor_m, own.hotkeys.stop, own.window) == (
        "my-game",
        9,
        "f12",
        "Playmill practice",
    )
    assert load_profile(Path(__file__).parent.parent / "examples/torcs.toml").pad.method == "x11"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("practise", {}, "did you mean 'practice'"),
        ("practice", {"guards.coridor_m": 1}, "did you mean 'guards.corridor_m'"),
        ("practice", {"window": "("}, "regular expression"),
        ("practice", {"name": "../x"}, "name"),
        ("practice", {"capture.crop": [0.5, 0, 0.4, 1]}, "left, top, right, bottom"),
        ("practice", {"screens": {}}, "unknown screen"),
    ],
)
def test_a_bad_profile_is_explained(name, changes, message):
    with pytest.raises(playmill.InputError, match=message):
        load_profile(name, changes)


class Recorded(FakeGame):
    """It goes through real packets, and keeps each tick as `record` does."""

    def __init__(self, folder):
        super().__init__()
        self.kept = Replay(folder, recording._TICK, recording._source(FORZA), math.inf)

    def tick(self, command):
        now = super().tick(command)
        own = now.heard.sample
        inputs = {
            "steer": round(127 * own.steer),
            "throttle": round(255 * own.throttle),
            "brake": round(255 * own.brake),
        }
        raw = packet(
            racing=own.racing, position=own.position, velocity=own.velocity, speed=own.speed, **inputs
        )
        frame = np.full((64, 64, 3), int(self.z) % 256, np.uint8)
        now = reading(now.time, None, heard=Heard(raw, decode(raw), now.time, now.time), frame=frame)
        self.kept.add(recording._encoded(now))
        return now


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    """A recording of a drive with a pause in it, and the replay that the same drive made live."""
    folder = tmp_path_factory.mktemp("driven")
    game, referee, random = Recorded(folder / "recording"), Referee(STRAIGHT, FORZA), np.random.default_rng(0)
    game.events = {4: {"screen": "menu"}, 6: {"screen": "driving"}}
    drive = Drive(game, referee, Waiter(game, referee, FORZA), FORZA, lambda _: None)
    with closing(Replay(folder / "live", step_dtype(SPACES), {}, math.inf)) as replay:
        recorder = Recorder(drive, SPACES.names, replay, 0)
        for _ in range(120):
            drive.advance(
                actions := np.array(
                    [[random.integers(-127, 128) / 127, random.integers(-50, 256) / 255]], np.float32
                )
            )
            recorder.record(actions)
    (folder / "route.json").write_bytes(STRAIGHT.encoded())
    return folder


def test_a_demonstration_is_what_live_driving_would_have_stored(driven, tmp_path):
    (file,) = LiveWorld(FORZA, STRAIGHT, [driven / "recording"]).demos(tmp_path, 0)
    demo, live = (np.fromfile(each, step_dtype(SPACES)) for each in (file, *driven.glob("live/*.steps")))
    for name in "first", "last", "terminal", "reward", "observed.camera":
        assert np.array_equal(demo[name], live[name])
    assert (demo["last"].sum(), demo["terminal"].sum(), demo["reward"].sum() > 50) == (1, 0, True)
    going = ~demo["last"]
    assert demo["action"][going] == pytest.approx(live["action"][going], abs=1e-6)
    # What is cloned from a step is the next one's action, which is none of its inputs.
    assert np.array_equal(demo["observed.features"][going, -2:], demo["action"][going])
    assert abs(np.corrcoef(demo["observed.features"][:-1, -2], demo["action"][1:, 0])[0, 1]) < 0.3


@pytest.mark.parametrize(("steer", "warns"), [(127, True), (60, False)])
def test_recording_keeps_to_its_budget_and_keeps_no_other_window(tmp_path, monkeypatch, caplog, steer, warns):
    def ticks():
        for count in range(1000):
            now, raw, ours = count / 20, packet(steer=steer), not 10 <= count < 500
            frame = np.full((64, 64, 3), 7 if ours else 200, np.uint8)
            yield reading(now, None, heard=Heard(raw, decode(raw), now, now), frame=frame, focused=ours)

    rig = recording.Playback(ticks())
    rig.heartbeat = dict
    monkeypatch.setattr(recording, "open_rig", lambda *_, **__: nullcontext(rig))
    report = playmill.live.record(out=tmp_path, budget_gb=0.001)
    assert report["budget_spent"]
    assert 0.98e6 < sum(each.stat().st_size for each in tmp_path.glob("*.steps")) <= 1e6
    assert [each.frame.max() for each in recording.readings_in(tmp_path)][9:12] == [7, 0, 7]
    assert ("keyboard" in caplog.text) == warns
    with pytest.raises(playmill.InputError, match="already exists"):
        playmill.live.record(out=tmp_path)


def test_pretraining_needs_no_game_and_its_agent_is_whole(driven, tmp_path):
    options = {"route": driven / "route.json", "preset": "cpu", "settings": TINY, "seed": 1}
    run = playmill.live.pretrain(driven / "recording", steps=100, out=tmp_path / "run", **options)
    assert playmill.live.resume(run.path, steps=run.steps + 1).steps > run.steps
    driver = load_driver(run.path / "agent.safetensors")
    assert (driver.profile.window, driver.route.length) == (FORZA.window, STRAIGHT.length)
    for call in playmill.load, playmill.resume:
        with pytest.raises(playmill.InputError, match="playmill live"):
            call(run.path)
    with pytest.raises(playmill.InputError, match="no template of: driving"):
        playmill.live.train(init=run.path, out=tmp_path / "next")
    with pytest.raises(playmill.InputError, match=r"recorded with capture\.crop"):
        playmill.live.pretrain(driven / "recording", profile="practice", out=tmp_path / "next", **options)
    assert not (tmp_path / "next").exists()
