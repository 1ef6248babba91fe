import csv
import json
import math
import re
import socket
import struct
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from conftest import PLAYMILL
from hypothesis import given
from hypothesis import strategies as st
from live_tools import FORZA, packet, reading

import playmill
import playmill.live
from playmill.live.packets import DTYPES, BadPacketError, Sample, decode
from playmill.live.profile import TelemetrySettings
from playmill.live.referee import Referee
from playmill.live.route import load_route
from playmill.live.telemetry import Telemetry


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as each:
        each.bind(("127.0.0.1", 0))
        return each.getsockname()[1]


def heard_after(packets):
    port = free_port()
    with (
        closing(Telemetry(TelemetrySettings(port=port))) as heard,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        assert heard._socket.getsockname()[0] == "127.0.0.1"
        for count, each in enumerate(packets, 1):
            sender.sendto(each, ("127.0.0.1", port))
            while heard.packets < count:
                time.sleep(0.001)
    return heard


def horizon_drive(data):
    with (data / "forza/fh5-drive.csv").open() as file:
        return [
            (float(row["arrival_s"]), decode(bytes.fromhex(row["payload_hex"])))
            for row in csv.DictReader(file)
        ]


def laguna_seca(data):
    """Its rows are decoded already, so they are packed again. The race's clock gives arrival times."""
    groups = {
        "velocity": "Velocity[XYZ]",
        "position": "Position[XYZ]",
        "turning": "AngularVelocity[XYZ]",
        "angles": "Yaw|Pitch|Roll",
        "suspension": "NormalizedSuspension.*",
        "rumble": "SurfaceRumble.*",
        "slip": "TireCombinedSlip.*",
        "puddle": "WheelInPuddle.*",
        "on_strip": "WheelOnRumbleStrip.*",
        "speed": "Speed",
        "throttle": "Accelerator",
    }
    with (data / "forza/fm7-laguna-seca.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    columns = {name: [key for key in rows[0] if re.fullmatch(each, key)] for name, each in groups.items()}
    packed = (
        packet(
            311,
            **{
                name: [float(row[key]) if name != "on_strip" else row[key] != "0" for key in keys]
                for name, keys in columns.items()
            },
        )
        for row in rows
    )
    return [(float(row["CurrentRaceTime"]), decode(each)) for row, each in zip(rows, packed, strict=True)]


@pytest.mark.parametrize(("size", "shift"), [(311, 0), (324, 12), (331, 0)])
def test_fields_are_at_the_documented_offsets(size, shift):
    raw = bytearray(size)
    for offset, form, values in [
        (0, "i", [1]),
        (32, "9f", [3, 0, 4, 0, 0.5, 0, 1, 0.25, -0.125]),
        (68, "4f", [0.125, 0.25, 0.75, 0.5]),
        (132, "8f", [1, 0.5, 1, 1, 0, 0, 1, 1]),
        (180, "4f", [2, 2, 2, -2]),
        (232 + shift, "4f", [7, 8, 9, 5]),
        (303 + shift, "5B2b", [255, 51, 0, 0, 3, -127, 127]),
    ]:
        struct.pack_into("<" + form, raw, offset, *values)
    assert decode(bytes(raw)) == Sample(
        True, (7, 8, 9), (3, 0, 4), 1, 0.25, -0.125, 0.5, 0.75, 2, 0.5, 0.5, -1, 1, 0.2, 1
    )


def test_horizon_6s_puddle_flag_is_deep_water():
    assert decode(packet(puddle=np.ones(4, "<i4").view("<f4"))).water == 1


def test_the_real_single_packets(data):
    race, sled = (decode((data / "forza" / name).read_bytes()) for name in ("fh6-race.bin", "fm7-sled.bin"))
    assert race.speed == pytest.approx(37.5, abs=0.05)
    assert race.position == struct.unpack_from("<3f", (data / "forza/fh6-race.bin").read_bytes(), 244)
    assert (sled.racing, sled.position) == (True, (0, 0, 0))


@pytest.mark.parametrize("drive", [horizon_drive, laguna_seca])
def test_world_velocity_points_where_the_real_car_went(data, drive):
    samples = [sample for _, sample in drive(data) if sample.racing and sample.speed > 10]
    moves, velocities = (
        np.diff([each.position for each in samples], axis=0),
        np.array([each.world_velocity for each in samples]),
    )
    velocities = velocities[1:] + velocities[:-1]
    cosines = (moves * velocities).sum(1) / np.linalg.norm(moves, axis=1) / np.linalg.norm(velocities, axis=1)
    assert np.degrees(np.arccos(np.median(cosines))) < 0.1


@pytest.mark.parametrize(
    ("drive", "file", "closed", "ends"),
    [
        (horizon_drive, "fh5-drive.csv", False, {"paused", "route_complete"}),
        (laguna_seca, "fm7-laguna-seca.csv", True, set()),
    ],
)
def test_real_drives_earn_progress_on_their_own_route(data, tmp_path, drive, file, closed, ends):
    assert playmill.live.make_route(data / "forza" / file, tmp_path / "route.json")["closed"] == closed
    only_progress = FORZA.model_copy(
        update={
            "reward": FORZA.reward.model_copy(update=dict.fromkeys(("lateral", "offroad", "slip", "spin"), 0))
        }
    )
    referee, seen, total, unpaid = Referee(load_route(tmp_path / "route.json"), only_progress), set(), 0, []
    for now, sample in drive(data):
        verdict = referee.judge(reading(now, sample))
        seen, total = seen | {verdict.end}, total + verdict.reward
        if total and not verdict.end and sample.velocity[2] > 1 and verdict.reward <= 0:
            unpaid.append(sample)
    assert seen - {None} == ends
    assert total == pytest.approx(referee.route.length / 2, rel=0.02)
    assert unpaid == []


@given(
    st.binary(max_size=400)
    | st.sampled_from(list(DTYPES))
    .flatmap(lambda size: st.binary(min_size=size - 4, max_size=size - 4))
    .map(lambda rest: b"\1\0\0\0" + rest)
)
def test_any_bytes_give_a_finite_sample_or_are_dropped(raw):
    try:
        sample = decode(raw)
    except BadPacketError:
        return
    assert np.isfinite(np.hstack([*sample, sample.world_velocity])).all()


def test_bad_packets_are_dropped_and_counted():
    good = packet(velocity=(0, 0, 20), speed=20)
    shifted = good[:232] + good[244:] + bytes(12)
    heard = heard_after([good] * 10 + [good[:300], bytes(9000), packet(boost=math.inf), shifted])
    assert heard.dropped == {"an unknown size": 2, "a value that is not finite": 1, "implausible values": 1}
    assert (heard.newest.packet, heard.is_understood()) == (good, True)


@pytest.mark.parametrize(
    ("each", "message"),
    [
        (packet(232), "Sled layout"),
        (packet(velocity=(0, 0, 20)), "implausible values"),
        (bytes(100), "100 bytes"),
    ],
)
def test_it_refuses_to_start_on_what_it_cannot_drive_by(each, message):
    with pytest.raises(playmill.InputError, match=message):
        heard_after([each] * 12).is_understood()


def test_a_packet_that_differs_only_in_its_timestamp_is_no_change():
    frozen, moving = (
        heard_after([packet(**{field: n}) for n in (1, 2)]).newest for field in ("timestamp", "race_time")
    )
    assert frozen.changed < frozen.arrival
    assert moving.changed == moving.arrival


def test_probe_reports_the_last_racing_packet():
    port, racing = (
        free_port(),
        packet(velocity=(0, 0, 10), speed=10, angles=(math.pi / 2, 0, 0), position=(1, 2, 3)),
    )
    words = ["live", "probe", f"--port={port}", "--seconds=0.5", "--json"]
    with (
        subprocess.Popen([*PLAYMILL, *words], stdout=subprocess.PIPE) as process,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        while process.poll() is None:
            for each in racing, bytes(324):
                sender.sendto(each, ("127.0.0.1", port))
            time.sleep(0.01)
        report = json.load(process.stdout)
    assert abs(report["packets"] - 2 * report["racing_packets"]) <= 1
    assert (report["packet_bytes"], report["last"]["speed"], report["last"]["position"]) == (
        324,
        10,
        [1, 2, 3],
    )
    assert report["last"]["world_velocity"] == pytest.approx([10, 0, 0], abs=1e-5)


def test_a_port_that_is_taken_or_is_the_games_own_is_named():
    with (
        closing(Telemetry(own := TelemetrySettings(port=free_port()))),
        pytest.raises(playmill.InputError, match="cannot listen"),
    ):
        Telemetry(own)
    with pytest.raises(playmill.InputError, match="5200 to 5300"):
        playmill.live.probe(settings={"telemetry.port": 5300})
