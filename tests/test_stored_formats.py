"""Runs that released versions wrote. They must keep opening, and keep playing as they did."""

import json
import shutil
from pathlib import Path

import pytest

import playmill

RUNS = sorted((Path(__file__).parent / "stored").glob("*/*"))


@pytest.mark.parametrize("stored", RUNS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_plays_and_resumes(stored, tmp_path):
    agent, expected = playmill.load(stored), json.loads((stored / "expected.json").read_text())
    state = agent.game.new(seed=0)
    for action in expected["actions"]:
        state.apply(action)
    found = agent.policy(state) if agent.game.action_names else agent.act(state)
    assert found == pytest.approx(expected["policy"], abs=1e-4)
    run = playmill.resume(shutil.copytree(stored, tmp_path / "run"), generations=expected["generations"] + 1)
    assert run.steps > expected["steps"]
