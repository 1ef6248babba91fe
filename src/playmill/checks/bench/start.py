"""From starting Python to the first training step of Lost Cities, with and without compiled code on disk."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playmill.checks.bench.measure import BenchSettings, Row, peak_megabytes_of_children, row
from playmill.errors import PlaymillError

PEERS = ()


def rows(settings: BenchSettings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (_seconds_to_start(Path(folder, name)) for name in ("cold", "warm"))
    yield row("Lost Cities, start to first step, warm", "s", warm)
    yield row("Lost Cities, start to first step, cold", "s", cold)
    if peak := peak_megabytes_of_children():
        yield row("Lost Cities, peak memory of training", "MB", peak)


def _seconds_to_start(out: Path) -> float:
    """Until the command reports that it is training."""
    command = [sys.executable, "-m", "playmill", "train", "lost-cities", "--steps=1", f"--out={out}"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(out.with_name("cache"))}
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        lines = [(time.perf_counter() - start, line) for line in process.stderr or ()]
    if process.returncode:
        raise PlaymillError(f"training failed: {lines[-1][1].decode(errors='replace') if lines else ''}")
    return next(seconds for seconds, line in lines if line.startswith(b"Training"))
