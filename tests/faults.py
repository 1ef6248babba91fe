"""Puts each learner through kills, a full disk, a read-only folder, a damaged checkpoint and a cold cache.

On Linux: unshare --map-root-user --mount python tests/faults.py FOLDER KILLS [LEARNER]...
"""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import playmill

PLAYMILL = [sys.executable, "-m", "playmill"]
QUIET = [
    "--threads=1",
    "--set=checkpoint_every=0.02",
    "--set=evaluation.games=0",
    "--set=evaluation.quick_games=0",
]
LEARNERS = {
    "ppo": ["cartpole"],
    "cfr": ["kuhn"],
    "evolve": ["cartpole", "--learner=evolve"],
    "dreamer": [
        "cartpole",
        "--learner=dreamer",
        "--set=dreamer.start_after=50",
        "--set=dreamer.own_process=false",
    ],
}


def saved(run):
    return max((int(each.stem[5:]) for each in run.glob("checkpoints/*.safetensors")), default=-1)


def start(*words, **options):
    return subprocess.Popen([*PLAYMILL, *map(str, words)], stderr=subprocess.PIPE, text=True, **options)


def once_it_saves(process, run):
    before = max(0, saved(run))
    while saved(run) <= before:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


def killed(process, run):
    once_it_saves(process, run)
    time.sleep(random.random() * 0.2)
    process.kill()
    process.wait()
    playmill.load(run)


def refused(process):
    told = process.communicate(timeout=120)[1]
    assert (process.returncode in (1, 2), "Traceback" in told) == (True, False), told
    return told.splitlines()[-1]


def mount(folder, options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)


def trial(folder, game, kills):
    folder.mkdir(parents=True)
    mount(folder, "size=400m")
    run, train = folder / "run", ["train", *game, *QUIET, "--time=1h", "--out"]
    cold = {"env": os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}}
    for process, out in [(start(*train, out, **cold), out) for out in (folder / "twin", run)]:
        killed(process, out)
    for _ in range(kills):
        killed(start("resume", run, **cold), run)

    told = {}
    running = once_it_saves(start("resume", run), run)
    while running.poll() is None:
        with suppress(OSError), (folder / "filler").open("ab", 0) as filler:
            filler.write(bytes(2**22))
    told["full disk"] = refused(running)
    (folder / "filler").unlink()
    playmill.load(run)
    mount(folder, "remount,ro")
    told["read-only"] = refused(start("resume", run))
    playmill.load(run)
    mount(folder, "remount,rw")
    killed(start("resume", run), run)
    newest = max(run.glob("checkpoints/*.safetensors"))
    newest.write_bytes(newest.read_bytes()[:-100])
    killed(start("resume", run), run)
    assert newest.with_suffix(".damaged").exists()

    last = once_it_saves(start("resume", run), run)
    last.terminate()
    last.wait()
    steps = [json.loads(line)["step"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps))
    return told


if __name__ == "__main__":
    for name in sys.argv[3:] or LEARNERS:
        print(name, trial(Path(sys.argv[1], name), LEARNERS[name], int(sys.argv[2])), flush=True)
