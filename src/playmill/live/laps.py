"""`playmill live run`: a trained driver drives, and nothing learns."""

import statistics
import time as clock
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from playmill.agents.dreamer.mind import decide, forget, new_memories
from playmill.errors import whole_number
from playmill.files import Source
from playmill.learners.dreamer.recorder import seen_in
from playmill.live.drive import Drive, Event
from playmill.live.profile import Profile, load_profile
from playmill.live.rig import HaltedError, Rig
from playmill.live.route import load_route
from playmill.live.world import SPACES, driving, load_driver
from playmill.runs.process import training_process
from playmill.settings import seconds_in


def run(
    agent: Source,
    *,
    profile: Source | Profile | None = None,
    route: Source | None = None,
    laps: int | None = None,
    time: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    on_heartbeat: Callable[[dict[str, float]], None] | None = None,
) -> dict[str, Any]:
    """Until `laps` have been tried, `time` is up, or Ctrl-C or the stop key comes.

    A try ends in a lap or a crash.
    """
    driver = load_driver(agent)
    own = load_profile(profile or driver.profile, settings)
    line = driver.route if route is None else load_route(route)
    wanted = np.inf if laps is None else whole_number("laps", laps, 1, 10**9)
    seconds = np.inf if time is None else seconds_in("time", time)
    memories, tries = new_memories(driver.model, 0, np.arange(1)), list[float | None]()
    report: dict[str, Any] = {}

    def tell(event: Event) -> None:
        if len(tries) < wanted and (event["event"] == "lap" or event.get("terminal")):
            tries.append(event.get("lap_s"))

    def beat(rig: Rig, drive: Drive) -> None:
        report.update(rig.heartbeat() | drive.heartbeat() | {"seconds": clock.perf_counter() - start})
        if on_heartbeat:
            on_heartbeat(report)

    with training_process(), suppress(KeyboardInterrupt, HaltedError):
        blank = {
            name: np.zeros((1, *shape), np.float32)
            for name, shape in {**SPACES.images, **SPACES.vectors}.items()
        }
        decide(driver.model, blank, np.zeros(0), memories.copy(), greedy=True)
        with driving(own, line, tell) as (rig, drive):
            start = clock.perf_counter()
            rig.deadline = start + seconds
            while len(tries) < wanted:
                decide(driver.model, seen_in(drive), drive.masks, memories, greedy=True)
                drive.advance(memories["action"])
                forget(memories, drive.terminated | drive.truncated)
                beat(rig, drive)
    times = [each for each in tries if each]
    streaks = "".join("x" if each else " " for each in tries).split()
    return report | {
        "tries": len(tries),
        "laps": len(times),
        "in_a_row": max(map(len, streaks), default=0),
        "lap_times_s": times,
        "median_lap_s": statistics.median(times) if times else None,
    }
