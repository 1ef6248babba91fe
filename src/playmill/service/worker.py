"""Trains the job in the current folder, or goes on with it. A failure's message goes to standard output."""

import os
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np

from playmill.agents.dense_agent import DenseAgent
from playmill.agents.exporting import export
from playmill.agents.loading import load
from playmill.arena.evaluation import evaluate
from playmill.errors import PlaymillError
from playmill.runs.api import resume, train
from playmill.runs.layout import CONFIG
from playmill.runs.loop import Progress
from playmill.service.job import RECEIPT, RESULT, RUN, Job, write_json
from playmill.service.orders import NETWORK, TRACK
from playmill.service.receipts import receipt, sha256_of

# Also how often the page gets a new winner to show.
_SECONDS_BETWEEN_CHECKPOINTS = 2
_TESTED = ("laps", "best_lap_s", "wall_hits", "score", "games", "lap_rate", "clean_lap_rate")


def work(job: Job) -> None:
    order, latest = job.order, dict[str, Any]()
    given = {name: Path(name) for name in (NETWORK, TRACK) if Path(name).exists()}
    track = {"game.track": TRACK if TRACK in given else order.track}

    def note(progress: Progress) -> None:
        latest["device"] = progress.device

    if Path(RUN, CONFIG).exists():
        run = resume(RUN, on_progress=note)
    else:
        own = {"game.vehicle": order.vehicle, "checkpoint_every": _SECONDS_BETWEEN_CHECKPOINTS}
        run = train(
            "racing",
            time=order.time,
            out=RUN,
            seed=order.seed,
            device=order.device,
            init=given.get(NETWORK),
            settings=track | own,
            on_progress=note,
        )
    written = load(export(run.agent, RESULT))
    assert isinstance(written, DenseAgent)
    assert isinstance(run.agent, DenseAgent)
    if not np.array_equal(written.genome, run.agent.genome):
        raise PlaymillError("the racer's file does not read back as the winner")
    test = evaluate(written, settings=track)
    facts = {
        "order": order.plain(),
        "network_sha256": sha256_of(given[NETWORK]) if NETWORK in given else None,
        "track_sha256": sha256_of(given[TRACK]) if TRACK in given else None,
        "training": {"steps": run.steps, "seconds": run.seconds, "device": latest["device"]},
        "candidate_sha256": sha256_of(Path(RESULT)),
        "candidate_validates": True,
        "lap_test": {key: test[key] for key in _TESTED},
    }
    write_json(Path(RECEIPT), receipt("job", job, **facts))


def _end_with_the_server() -> None:
    """Its end closes this pipe, however it comes. Checkpoints are safe against a sudden exit."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    try:
        work(Job.read(Path()))
    except (PlaymillError, OSError) as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace")[:1000])
        sys.exit(1)
