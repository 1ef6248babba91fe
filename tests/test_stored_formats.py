"""Runs that released versions wrote. They must keep opening, and keep playing as they did."""

import json
import shutil
from pathlib import Path

import pytest

import playmill
from playmill.live.recording import readings_in
from playmill.live.route import load_route
from playmill.live.world import load_driver

RUNS = sorted((Path(__file__).parent / "stored").glob("format-*/*"))


@pytest.mark.parametrize("stored", RUNS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_plays_and_resumes(stored, tmp_path):
    agent, expected = playmill.load(stored, seed=0), json.loads((stored / "expected.json").read_text())
    state = agent.game.new(seed=0)
    for action in expected["actions"]:
        state.apply(action)
    found = agent.policy(state) if agent.game.action_names else agent.act(state)
    assert found == pytest.approx(expected["policy"], abs=1e-4)
    run = playmill.resume(shutil.copytree(stored, tmp_path / "run"), generations=expected["generations"] + 1)
    assert run.steps > expected["steps"]


def test_a_stored_live_workflow_opens(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "stored/live-format-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    readings = list(readings_in("recording"))
    assert (len(readings), round(readings[-1].heard.sample.position[2])) == tuple(
        json.loads(Path("expected.json").read_text())
    )
    assert load_driver("run").route.length == load_route("route.json").length == 2097
    assert playmill.live.resume("run", steps=128).steps == 128


def test_a_stored_sweep_goes_on(tmp_path):
    out = shutil.copytree(Path(__file__).parent / "stored/sweep-format-1", tmp_path / "sweep")
    plan, tried = json.loads((out / "sweep.json").read_text()), []
    report = playmill.sweep(
        plan["game"],
        ranges=plan["ranges"],
        settings=plan["settings"],
        trials=3,
        out=out,
        on_trial=tried.append,
    )
    assert (report["trials"], [each["trial"] for each in tried]) == (3, [2])
    assert playmill.load(out / "trial-1").game.name == "cartpole"
