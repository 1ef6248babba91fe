"""`playmill check`: its fixture, its receipts, and that it tells a difference."""

import hashlib
import json
import os

import numpy as np
import pytest
from conftest import cli
from stand_in_gpus import Emulated, on_host

import playmill
from playmill import InputError
from playmill.engine.device import CPU
from playmill.games.racing.evolution_file import read_racer
from playmill.runs.reference import cases, networks

FIXTURE = "497002aa40d84f374bbbb7a8f0ffc12aad6ccbafa6026cccd4c3678422a172b6"


class OneBitOff(Emulated):
    def execute(self, kernel, rows, args):
        kernel(*args)
        if kernel.loop.__name__ == "evaluate" and len(trace := on_host(args[7])):
            trace["spin"][40:].view(np.uint32)[:] ^= 1


@pytest.fixture(scope="module")
def receipt():
    return playmill.check(devices=[CPU])


def saved(receipt, path):
    path.write_text(json.dumps(receipt))
    return path


def test_the_fixture_is_the_published_one():
    data = networks.fixture("formula")
    assert (len(data), hashlib.sha256(data).hexdigest(), len(read_racer(data).genome)) == (
        57_537,
        FIXTURE,
        2869,
    )
    assert read_racer(networks.fixture("snowmobile")).options.outputs == (
        "steering",
        "throttle",
        "brake",
        "boost",
    )


def test_the_candidate_is_the_mutated_child():
    racer = read_racer(networks.fixture("formula"))
    child = cases.race(racer, playmill.make("racing"), cases.TICKS, CPU).at_end["network"][0]
    assert (child - racer.genome * 0.9995)[:320].std() == pytest.approx(0.01 * (2 / 36) ** 0.5, rel=0.15)


def test_one_device_is_no_match_and_every_driver_reaches_speed_corners_and_hits_a_wall(receipt):
    assert (receipt["match"], receipt["network_json_sha256"], receipt["candidate_validates"]) == (
        None,
        FIXTURE,
        True,
    )
    drivers = [case for name, case in receipt["devices"][0]["cases"].items() if name.startswith("driver")]
    assert [
        (each["top_speed"] > 300, each["degrees_turned"] > 60, each["wall_hits"] > 0) for each in drivers
    ] == [(True,) * 3] * 4


def test_the_thorough_check_matches_between_lanes_and_single_cars():
    found = playmill.check(thorough=True, vehicle="rally", devices=[CPU, Emulated()])
    assert (found["match"], found["devices"][1]["cases"]["crowd, rally"]["wall_hits"] > 1000) == (True, True)


def test_a_difference_of_one_bit_is_named_by_its_tick_and_field(tmp_path):
    found = playmill.check(vehicle="truck", devices=[CPU, OneBitOff()])
    assert found["match"] is False
    assert found["difference"].startswith("network, truck, first at tick 41, in spin: ")
    first, second = (
        saved(found | {"devices": [each]}, tmp_path / f"{n}.json") for n, each in enumerate(found["devices"])
    )
    done = cli("check", "--compare", first, second)
    assert (done.returncode, "first at tick 41; the fields that ever differ are spin" in done.stdout) == (
        1,
        True,
    )


def test_the_result_is_the_same_on_one_and_two_threads():
    racer, track = read_racer(networks.driver("formula")), playmill.make("racing")
    assert (
        cases.first_difference(*(cases.race(racer, track, 400, CPU, threads, 100) for threads in (1, 2)))
        is None
    )


def test_a_generic_processor_gives_the_same_receipt(receipt, tmp_path):
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "CUDA_VISIBLE_DEVICES": ""}
    done = cli("check", "--receipt", tmp_path / "theirs.json", "--json", env=generic)
    assert json.loads(done.stdout)["candidate_sha256"] == receipt["candidate_sha256"]
    assert (
        playmill.compare_receipts(saved(receipt, tmp_path / "ours.json"), tmp_path / "theirs.json")["match"]
        is True
    )


def test_a_users_network_and_track_are_hashed_as_given(data, tmp_path):
    track, network = data / "ald" / "tracks" / "00010.track", tmp_path / "mine.evolution"
    network.write_bytes(networks.driver("rally"))
    found = playmill.check(network=network, track=track, devices=[CPU, Emulated()])
    hashes = [hashlib.sha256(each.read_bytes()).hexdigest() for each in (network, track)]
    assert [found["network_json_sha256"], found["track_sha256"], found["match"]] == [*hashes, True]
    assert found["settings"]["vehicles"] == ["rally"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"source_sha256": "0"}, "different inputs or builds: their source_sha256"),
        ({"track_sha256": "0"}, "their track_sha256"),
        ({"settings": {}}, "their settings"),
        ({"format": None}, "not a receipt"),
        ({"format_version": 2}, "format version 2"),
        ({"devices": []}, "damaged"),
        ({"devices": [{"cases": {}}]}, "damaged"),
    ],
)
def test_receipts_that_cannot_be_compared_are_refused(change, cause, receipt, tmp_path):
    with pytest.raises(InputError, match=cause):
        playmill.compare_receipts(
            saved(receipt, tmp_path / "a.json"), saved(receipt | change, tmp_path / "b.json")
        )
