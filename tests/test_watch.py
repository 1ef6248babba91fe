import json
import os
import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from conftest import cli
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill.arena.replays import replay
from playmill.checks.bench.pages import served
from playmill.runs import reading
from playmill.runs.overview import endings_of, find_runs, generations_of, summary

STORED = Path(__file__).parent / "stored/format-1"
TOKEN = "a-token-of-enough-length"


def lines(steps, **more):
    return "".join(json.dumps({"step": step, "seconds": step / 10, **more}) + "\n" for step in steps).encode()


@given(st.lists(st.integers(0, 400), min_size=1, max_size=8))
def test_following_a_file_gives_each_row_once_however_it_is_cut(tmp_path_factory, cuts):
    path, whole = tmp_path_factory.mktemp("rows") / "metrics.jsonl", lines(range(40))
    rows, cursor = [], ""
    for end in [*np.cumsum(cuts), len(whole) * 9]:
        path.write_bytes(whole[:end])
        answer = reading.sampled_rows(path, cursor)
        rows, cursor = rows * answer["follows"] + answer["rows"], answer["cursor"]
    assert [row["step"] for row in rows] == list(range(40))


def test_a_resume_that_rewrites_the_end_starts_the_rows_again(tmp_path):
    (path := tmp_path / "metrics.jsonl").write_bytes(lines(range(10), loss=1))
    cursor = reading.sampled_rows(path)["cursor"]
    path.write_bytes(lines(range(5), loss=1) + b"{spoilt\n[]\n" + lines(range(5, 20), loss=float("nan")))
    answer = reading.sampled_rows(path, cursor)
    assert (answer["follows"], [row["loss"] for row in answer["rows"]]) == (False, [1] * 5 + [None] * 15)


def test_a_long_file_is_sampled_evenly_with_its_rare_rows_and_its_last(tmp_path):
    rare = {step: {"eval/win_rate": 0.5} for step in range(999, 100_000, 1000)} | {31_415: {"q/alarm": 1.0}}
    data = b"".join(lines([step], **rare.get(step, {})) for step in range(100_500))
    (path := tmp_path / "metrics.jsonl").write_bytes(data + b'{"step": 100500, "sec')
    answer = reading.sampled_rows(path)
    steps = [row["step"] for row in answer["rows"]]
    assert {0, 100_499, *rare} <= set(steps)
    assert 0 < np.diff(steps).min() <= np.diff(steps).max() < 300
    assert len(steps) < 1000
    assert reading.sampled_rows(path, answer["cursor"])["rows"] == []
    assert reading.newest_values(path) == {"step": 100_499, "seconds": 10_049.9, "eval/win_rate": 0.5}


def test_runs_are_found_in_folders_and_told_apart_by_status(tiny_run, tmp_path):
    for name in "done", "sweep/stopped", "going", "broken":
        shutil.copytree(tiny_run.path, tmp_path / name)
    for name in "sweep/stopped", "going":
        (tmp_path / name / "metrics.jsonl").write_bytes(lines([1], progress=0.5))
    for path in (tmp_path / "sweep/stopped").iterdir():
        os.utime(path, (0, 0))
    (tmp_path / "broken/config.toml").write_text("=")
    assert {name: summary(path)["status"] for name, path in find_runs(tmp_path).items()} == {
        "done": "finished",
        "sweep/stopped": "stopped",
        "going": "training",
        "broken": "unreadable",
    }
    assert list(find_runs(tmp_path / "done")) == ["done"]


def test_endings_are_counted_over_all_of_a_live_run(tmp_path):
    events = [{"event": "end", "end": each} for each in ("stuck", "impact", "impact")] + [{"event": "lap"}]
    (tmp_path / "episodes.jsonl").write_text("".join(json.dumps(each) + "\n" for each in events))
    assert list(endings_of(tmp_path).items()) == [("impact", 2), ("stuck", 1)]


def test_a_replay_agrees_with_the_lap_test_and_its_rays_end_on_walls(racer_run):
    drive, result = replay(racer_run.agent), playmill.evaluate(racer_run.agent, games=1)
    assert len(drive["laps"]) == result.laps > 0
    assert min(lap["seconds"] for lap in drive["laps"]) == pytest.approx(result.best_lap_s)
    assert np.cumsum([lap["seconds"] for lap in drive["laps"]]) == pytest.approx(
        [lap["at"] for lap in drive["laps"]], abs=0.25
    )
    starts, ends = np.array(drive["track"]["walls"]).view(complex).T
    _, x, y, heading, _, *reaches = drive["frames"][40]
    tips = complex(x, y) - 1j * np.array(reaches) * np.exp(1j * (heading + np.radians(drive["ray_degrees"])))
    for tip in tips[[0, -1]]:
        along = ((tip - starts) / (ends - starts)).real.clip(0, 1)
        assert abs(starts + along * (ends - starts) - tip).min() < 0.5


def test_earlier_winners_are_kept_as_agents(racer_run):
    kept = generations_of(racer_run.path)
    assert list(kept) == [1, 2, 4, 8, 16]
    assert playmill.evaluate(kept[1], games=1).score < playmill.evaluate(racer_run.path, games=1).score


@pytest.fixture(scope="module")
def client():
    with served("watch", STORED) as link, httpx.Client(base_url=link, timeout=120, trust_env=False) as client:
        yield client


def test_every_stored_run_opens(client):
    runs = client.get("api/runs").json()["runs"]
    assert {run["name"] for run in runs} == {path.name for path in STORED.iterdir()}
    for run in runs:
        assert client.get(f"api/runs/{run['name']}/metrics").json()["rows"][-1]["step"] > 0
        assert client.get(f"api/runs/{run['name']}/settings").json()["game.name"] == run["subject"]
    assert client.get("api/runs/racing/replay").json()["frames"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("api/runs/..%2Fformat-1%2Fkuhn/metrics", 404, "no such run"),
        ("api/runs/kuhn/replay", 400, "only racing"),
        ("api/runs/kuhn/dream", 400, "only Dreamer"),
        ("api/runs/racing/replay?generation=3", 400, "not kept"),
        ("api/runs/racing/replay?track=7", 400, "track must be"),
        ("static/..%2Fguard.py", 404, "Not Found"),
    ],
)
def test_a_wrong_request_is_told_its_cause(client, path, status, cause):
    response = client.get(path)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9"}, 200),
        ({"host": "[::1]:9", "origin": "http://[::1]:9"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": "other.example@localhost"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_host_and_origin_are_checked(client, headers, status):
    assert client.get("api/runs", headers=headers).status_code == status


def test_a_token_is_needed_for_everything_once_there_is_one():
    with served("watch", STORED, env=os.environ | {"PLAYMILL_TOKEN": TOKEN}) as link:
        client = httpx.Client(base_url=link.partition("?")[0], trust_env=False)
        for path in "", "api/runs", "static/page.js", "?token=wrong", "?token=%C3%A9":
            assert client.get(path).status_code == 401
        bearer = {"authorization": f"Bearer {TOKEN}", "host": "racers.example"}
        assert client.get("api/runs", headers=bearer).status_code == 200
        assert client.get("api/runs", headers=bearer | {"origin": "http://other.example"}).status_code == 403
        assert "token" not in str(client.get(link, follow_redirects=True).url)
        assert client.get("api/runs").status_code == 200


def test_off_loopback_a_token_is_made_up(monkeypatch, capsys):
    from playmill.web import server

    # It is told of another address, but listens on loopback.
    listening = server._listening
    monkeypatch.setattr(server, "_listening", lambda host, *ports: listening("127.0.0.1", *ports))
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda self, _: print(self.config.app._token))
    playmill.watch(STORED, host="0.0.0.0", port=0, browser=False)
    token, said = capsys.readouterr()
    assert (len(token) > 32, f"?token={token}" in said) == (True, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["watch", "nowhere"], "no such folder"),
        (["watch", "--port=70000"], "port must be"),
        (["watch", "--token=short"], "16 to 200"),
        (["serve", "--set=keep=soon"], "keep: should be a duration"),
    ],
)
def test_bad_input_is_refused(words, cause, tmp_path):
    done = cli(*words, "--no-browser", cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True)
