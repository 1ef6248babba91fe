"""`playmill bench`: Playmill's speed on this machine, beside any peers that are installed."""

import platform
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

from llvmlite.binding import get_host_cpu_name

from playmill.checks.bench import cfr, engine, ppo, racing, start, traversal
from playmill.checks.bench.measure import BenchSettings, installed
from playmill.engine.threads import available_cores
from playmill.errors import InputError, unknown

# `start` comes before `ppo`, whose peers would count in its peak memory.
SUITES = {"engine": engine, "start": start, "ppo": ppo, "traversal": traversal, "cfr": cfr, "racing": racing}


def run_benchmarks(
    suite: str | None, device: str | None, settings: Mapping[str, Any], announce: Callable[[str], None]
) -> dict[str, Any]:
    """One suite, or all. `announce` hears each row's name once it is measured."""
    if suite is not None and suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    if device not in (None, "auto", "cpu"):
        raise InputError(f"device {device!r}: this version of Playmill runs on the CPU only")
    chosen, results, missing = BenchSettings.parse(settings), [], []
    for module in [SUITES[suite]] if suite else SUITES.values():
        missing += [peer for peer in module.PEERS if chosen.peers and not installed(peer)]
        for row in module.rows(chosen):
            announce(row["name"])
            results.append(row)
    hint = f'Not installed: {", ".join(missing)}. In the Playmill clone, run: pip install ".[bench]"'
    return {"hardware": _hardware(), "results": results, "notes": [hint] if missing else []}


def _hardware() -> dict[str, Any]:
    return {
        "processor": f"{platform.machine()} {get_host_cpu_name()}",
        "cores": available_cores(),
        "system": platform.system(),
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("playmill", "numba", "torch")},
    }
