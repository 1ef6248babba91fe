"""Stages strange situations in the practice game while Dreamer trains flat out, and checks the verdicts.

Run `python tests/soak.py FOLDER SECONDS` with an X display of its own. It prints one JSON object.
"""

import json
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from playmill.games.racing.tracks.loading import load_track
from playmill.learners.dreamer.replay import step_dtype
from playmill.live.guards import CRASHES
from playmill.live.practice.car import PIXELS_PER_METRE
from playmill.live.route_making import route_along
from playmill.live.world import SPACES

PLAYMILL = [sys.executable, "-m", "playmill", "live"]


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as each:
        each.bind(("127.0.0.1", 0))
        return each.getsockname()[1]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_oval(path):
    x, y = np.tile(load_track("oval", None, 12, None).points[:-1], (2, 1)).T / PIXELS_PER_METRE
    path.write_bytes(route_along(np.column_stack([x, 0 * x, -y])).encoded())


def soak(folder, seconds, stage=("all",), settings=()):
    port = f"--port={free_port()}"
    write_oval(folder / "route.json")
    staging = [
        *PLAYMILL,
        "practice",
        port,
        "--seed=1",
        "--log=game.jsonl",
        *(f"--stage={each}" for each in stage),
    ]
    training = [*PLAYMILL, "train", "--profile=practice", port, f"--time={seconds}", "--out=run", "--seed=1"]
    training += [
        f"--set={each}" for each in ("dreamer.train_ratio=100000", "dreamer.start_after=20", *settings)
    ]
    memory = []
    with subprocess.Popen(staging, cwd=folder, stdout=subprocess.DEVNULL) as game:
        try:
            with subprocess.Popen(training, cwd=folder, stdout=subprocess.DEVNULL) as trainer:
                while trainer.poll() is None:
                    if (folder / "run/metrics.jsonl").exists():
                        memory.append(megabytes(trainer.pid))
                    time.sleep(1)
        finally:
            game.terminate()
    assert trainer.returncode == 0
    memory = memory[:-3] or memory
    return judged(folder) | {
        "memory_mb_by_quarter": [round(np.median(each)) for each in np.array_split(memory, 4)]
    }


def megabytes(pid):
    try:
        return (
            sum(each.memory_info().rss for each in (psutil.Process(pid), *psutil.Process(pid).children()))
            / 1e6
        )
    except psutil.NoSuchProcess:
        return 0


def judged(folder):
    """Each situation answers for every end from its start until the next one's."""
    game, last = lines(folder / "game.jsonl"), lines(folder / "run/metrics.jsonl")[-1]
    ends = [each for each in lines(folder / "run/episodes.jsonl") if each["event"] == "end"]
    staged, wrong = [each for each in game if each["event"] == "staged"], []
    for this, following in zip(
        [{"time": 0, "name": "the start", "end": None}, *staged], staged, strict=False
    ):
        found = [each["end"] for each in ends if this["time"] <= each["time"] < following["time"]]
        if found != [this["end"]] * bool(this["end"]):
            wrong.append(
                {"name": this["name"], "found": found, "at_s": round(this["time"] - staged[0]["time"], 1)}
            )
    stored = [
        step for path in sorted(folder.glob("run/replay/*.steps")) for step in flags_of_last_steps(path)
    ]
    return {
        "staged": len(staged) - 1,
        "kinds": len({each["name"] for each in staged[:-1]}),
        "misjudged": wrong,
        **{name: Counter(each["event"] for each in game)[name] for name in ("wrong_presses", "not_neutral")},
        "stored_ends": len(stored),
        "stored_wrongly": sum(
            each != (end["end"] in CRASHES) for each, end in zip(stored, ends, strict=False)
        ),
        "ends": len(ends),
        "ticks": last["live/ticks"],
        "overruns": last["live/overruns"],
        "train_ratio": round(np.mean([each["train_ratio"] for each in lines(folder / "run/metrics.jsonl")])),
        "decision_p99_ms": round(last["actor/p99_ms"], 1),
    }


def flags_of_last_steps(path):
    steps = np.fromfile(path, step_dtype(SPACES))
    assert not (steps["terminal"] & ~steps["last"]).any()
    return steps["terminal"][steps["last"]].tolist()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    print(json.dumps(soak(Path(sys.argv[1]), float(sys.argv[2]), settings=sys.argv[3:])))
