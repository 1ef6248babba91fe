"""`playmill bench`: Playmill's speed on this machine, beside any peers that are installed."""

import platform
from collections.abc import Callable, Mapping
from typing import Any

from llvmlite.binding import get_host_cpu_name

from playmill.checks.bench import (
    calls,
    cfr,
    cluster,
    dreamer,
    engine,
    gym,
    own,
    pages,
    ppo,
    racing,
    start,
    traversal,
)
from playmill.checks.bench.measure import BenchSettings, installed
from playmill.engine.device import device_named
from playmill.engine.threads import available_cores
from playmill.errors import InputError, unknown
from playmill.layering import nested
from playmill.runs.reference.build import versions

# `start` comes before `ppo`, whose peers would count in its peak memory.
SUITES = {
    "engine": engine,
    "start": start,
    "ppo": ppo,
    "traversal": traversal,
    "cfr": cfr,
    "racing": racing,
    "dreamer": dreamer,
    "calls": calls,
    "pages": pages,
    "own": own,
    "gym": gym,
    "cluster": cluster,
}
GPU_SUITES = {
    "engine": engine.gpu_rows,
    "ppo": ppo.gpu_rows,
    "traversal": traversal.rows,
    "racing": racing.gpu_rows,
    "dreamer": dreamer.gpu_rows,
}


def run_benchmarks(
    suite: str | None, device: str | None, settings: Mapping[str, Any], announce: Callable[[str], None]
) -> dict[str, Any]:
    """One suite, or all. `announce` hears each row's name once it is measured."""
    if suite is not None and suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    used = device_named("cpu" if device in (None, "auto") else str(device))
    suites = GPU_SUITES if used.queued else SUITES
    if suite is not None and suite not in suites:
        raise InputError(f"the {suite} suite is for the CPU; on a GPU choose from {', '.join(suites)}")
    chosen, results, missing = BenchSettings.parse(nested(settings)), [], []
    for name in [suite] if suite else suites:
        module = SUITES[name]
        missing += [peer for peer in module.PEERS if chosen.peers and not installed(peer)]
        for row in GPU_SUITES[name](chosen, used) if used.queued else module.rows(chosen):
            announce(row["name"])
            results.append(row)
    hint = f'Not installed: {", ".join(missing)}. In the Playmill clone, run: pip install ".[bench]"'
    if "sheeprl" in missing:
        # It asks for an older Python, though the parts that are timed run on ours.
        hint += " && pip install --ignore-requires-python sheeprl"
    return {
        "hardware": _hardware() | {"device": used.description},
        "results": results,
        "notes": [hint] * bool(missing) + ["Nothing could be measured here."] * (not results),
    }


def _hardware() -> dict[str, Any]:
    return {
        "processor": f"{platform.machine()} {get_host_cpu_name()}",
        "cores": available_cores(),
        "system": platform.system(),
        **{
            name: version
            for name, version in versions().items()
            if name in ("python", "playmill", "numba", "torch")
        },
    }
