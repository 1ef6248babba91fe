"""The whole of `playmill live`, on the practice game under Xvfb."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import soak
from conftest import PLAYMILL, cli

from playmill.live.desktop import X11Desktop
from playmill.live.packets import decode
from playmill.live.pads import Command
from playmill.live.practice.car import Car
from playmill.live.profile import TelemetrySettings
from playmill.live.telemetry import Telemetry

needs_x = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("Xvfb"), reason="needs Xvfb")
TINY = [
    f"dreamer.{each}"
    for each in ("batch=2", "length=4", "horizon=2", "network.recurrent=8", "network.hidden=8")
]
# Other tests keep the machine busy, and these are not about timing.
PATIENT = ["guards.telemetry_lost_s=0.5"]
HOLDS_THE_PAD = """
import time
from playmill.live.pads import Command
from playmill.live.profile import load_profile
from playmill.live.watchdog import GuardedPad
pad = GuardedPad(load_profile("practice"))
while True:
    pad.send(Command(0.5, 0.2))
    time.sleep(0.02)
"""


@pytest.fixture
def display(monkeypatch, tmp_path):
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", ":" + server.stdout.readline().strip())
        monkeypatch.chdir(tmp_path)
        yield
        server.terminate()


@pytest.fixture
def port(display):
    """Of a practice game that is running."""
    port = soak.free_port()
    with subprocess.Popen(
        [*PLAYMILL, "live", "practice", f"--port={port}"], stdout=subprocess.DEVNULL
    ) as game:
        with closing(Telemetry(TelemetrySettings(port=port))) as heard:
            until(heard.is_understood)
        yield port
        game.terminate()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def tap(key):
    with closing(X11Desktop("", ())) as desktop:
        for event in 2, 3:
            desktop.display.xtest_fake_input(event, desktop.key_code(key))
        desktop.display.sync()


def live(port, command, *words):
    done = cli(
        "live",
        command,
        *words,
        "--profile=practice",
        f"--port={port}",
        "--json",
        *(f"--set={each}" for each in PATIENT),
    )
    assert done.returncode == 0 or command == "doctor", done.stderr
    return json.loads(done.stdout)


def test_its_packets_follow_forzas_conventions():
    car, samples = Car("oval"), []
    for frame in range(90):
        car.step(Command(0.15 * (frame > 45), 1))
        samples.append(decode(car.packet().tobytes()))
    before, last = samples[-2:]
    assert 60 * np.subtract(last.position, before.position) == pytest.approx(last.world_velocity, abs=0.3)
    assert (last.yaw - before.yaw) * 60 == pytest.approx(last.yaw_rate, rel=0.05)
    assert min(last.yaw_rate, last.steer, last.line, last.velocity[2]) > 0
    assert math.isclose(samples[40].line, 0, abs_tol=0.01)


@needs_x
@pytest.mark.parametrize("number", ["SIGKILL", "SIGSTOP", "SIGINT"])
def test_the_pad_goes_neutral_when_its_holder_is_killed_hangs_or_raises(port, number):
    holding = [sys.executable, "-c", HOLDS_THE_PAD]
    with (
        closing(Telemetry(TelemetrySettings(port=port))) as heard,
        subprocess.Popen(holding, start_new_session=True, stderr=subprocess.DEVNULL) as holder,
    ):
        try:
            until(lambda: heard.newest.sample.steer > 0.4)
            os.killpg(holder.pid, signal.Signals[number])
            until(lambda: heard.newest.sample.steer == heard.newest.sample.throttle == 0)
        finally:
            holder.kill()


@needs_x
def test_the_workflow(port, tmp_path):
    checks = {
        each["check"]: each["ok"]
        for each in live(port, "doctor", "--seconds=1", *(f"--set={each}" for each in TINY))["checks"]
    }
    assert [checks[name] for name in ("templates", "capture", "layout", "frame age", "pad")] == [True] * 5
    assert live(port, "record", "--follow=10", "--time=8s", "--out=demo")["seconds"] >= 8
    route = json.loads(cli("live", "route", "demo", "--json").stdout)
    assert (route["closed"], 40 < route["length_m"] < 150) == (False, True)
    live(port, "pretrain", "demo", "--steps=100", "--out=clone", *(f"--set={each}" for each in TINY))

    # The car is past the open route's end, so the ladder takes it back to the start.
    words = ["live", "train", "--init=clone", "--out=run", "--set=dreamer.batch=2"]
    with subprocess.Popen([*PLAYMILL, *words], stderr=subprocess.PIPE, text=True) as training:
        try:
            log = tmp_path / "run/episodes.jsonl"
            until(lambda: training.poll() or (log.exists() and '"recovered"' in log.read_text()))
            time.sleep(1)
            tap("F8")
            until(
                lambda: training.poll() or "handed_over" in log.read_text() or "the person" in log.read_text()
            )
            tap("F9")
            assert "Stopped and saved" in training.communicate(timeout=120)[1]
        finally:
            training.kill()
    assert "loss/cloning" in (tmp_path / "run/metrics.jsonl").read_text()
    assert live(port, "run", "run", "--time=2s")["live/ticks"] > 10


@needs_x
def test_staged_situations_are_judged_rightly(display, tmp_path):
    stage = ["impact under a notice", "roll-over", "jump", "teleport", "pause with zeros", "another window"]
    report = soak.soak(tmp_path, 30, stage, TINY + PATIENT)
    assert report["staged"] >= 4
    assert [report[name] for name in ("misjudged", "wrong_presses", "not_neutral", "stored_wrongly")] == [
        [],
        0,
        0,
        0,
    ]
