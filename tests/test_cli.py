import json
import shlex
import subprocess
import sys

import httpx
import pytest
from conftest import TINY_FLAGS, cli

from playmill.checks.bench.pages import served


def test_help_imports_neither_pytorch_nor_numba():
    command = [sys.executable, "-X", "importtime", "-m", "playmill", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "train" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"click", "torch", "numba"} == {"click"}


def test_training_ends_with_results_and_commands_that_work(tmp_path):
    done = cli("train", "lost-cities", "--steps=1k", "--out=my [red] run; é", *TINY_FLAGS, cwd=tmp_path)
    assert done.returncode == 0
    assert "my [red] run; é" in done.stderr
    assert "\x1b" not in done.stderr
    results, suggested = done.stdout.split("Next:\n")
    assert "against greedy: wins" in results
    assert "against planner: wins" in results
    for line in suggested.splitlines():
        if (words := shlex.split(line, posix=True)[1:])[0] in ("play", "watch"):
            with served(*words, cwd=tmp_path) as link:
                assert httpx.get(link, trust_env=False).status_code == 200
        else:
            assert cli(*words, cwd=tmp_path).returncode == 0


def test_a_terminal_gets_the_live_view(tmp_path, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    done = cli("train", "lost-cities", "--steps=5k", "--json", *TINY_FLAGS, cwd=tmp_path)
    assert all(
        part in done.stderr for part in ("\x1b[", "left", "/s", "against planner", "Q agreement", "update")
    )
    assert [result["against"] for result in json.loads(done.stdout)["results"]] == ["greedy", "planner"]


def test_eval_reports_json(tiny_run):
    report = json.loads(cli("eval", tiny_run.path, "--games=30", "--set=game.rounds=2", "--json").stdout)
    assert {"win_rate", "win_rate_ci", "margin", "margin_ci", "capped"} <= report.keys()
    assert (report["games"], report["against"], report["options"]["rounds"]) == (30, "planner", 2)
    report = json.loads(cli("eval", "random", "--game=cartpole", "--json").stdout)
    assert {"games", "return", "return_ci"} <= report.keys()


def test_games_lists_options_and_bots():
    assert "game.colours=5" in cli("games").stdout
    listed = {game["name"]: game for game in json.loads(cli("games", "--json").stdout)["games"]}
    assert listed["lost-cities"]["bots"] == ["random", "passive", "greedy", "planner"]


@pytest.mark.parametrize(
    ("suite", "headline", "peers"),
    [
        ("engine", "actions/s", "true"),
        ("ppo", "s", "false"),
        ("racing", "car-ticks/s", "false"),
        ("cfr", "s", "false"),
    ],
)
def test_bench_reports_rows(suite, headline, peers):
    settings = [
        f"--set={each}" for each in ("seconds=0.01", "games=64", "cars=16", "seeds=1", f"peers={peers}")
    ]
    report = json.loads(cli("bench", suite, *settings, "--json").stdout)
    assert report["hardware"]["cores"] >= 1
    assert report["results"][0]["unit"] == headline
    for row in report["results"]:
        assert row.keys() == {"name", "unit", "playmill", "peer", "peer_name", "ratio"}
        assert row["ratio"] == (row["peer"] and pytest.approx(row["playmill"] / row["peer"]))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("train lost-cities --tme 5", "--time"),
        ("train lostcities", "did you mean 'lost-cities'"),
        ("train cartpole --set ppo.clip", "KEY=VALUE"),
        ("train cartpole --config nothing.toml", "nothing.toml"),
        ("train lost-cities --preset quik", "did you mean 'quick'"),
        ("resume nowhere", "not a run folder"),
        ("eval planner --games 0", "games must be"),
        ("eval planner --game cartpole", "unknown cartpole bot 'planner'"),
        ("eval planner --set game.colors=3", "did you mean 'game.colours'"),
        ("live train --route nowhere.json", "nowhere.json"),
        ("live pretrain nowhere --route nowhere.json", "nowhere.json"),
        ("live probe --seconds soon", "seconds: should be a duration"),
        ("live practice --stage flood", "unknown situation"),
        ("bench engin", "did you mean 'engine'"),
    ],
)
def test_bad_input_is_status_2_and_one_message(tmp_path, args, message):
    done = cli(*args.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in done.stderr
    assert "Traceback" not in done.stderr
