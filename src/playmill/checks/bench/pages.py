"""The pages, through their real servers: an agent's reply, opening a long run, and what watching costs."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from playmill.checks.bench.measure import BenchSettings, Row, installed, row
from playmill.errors import PlaymillError
from playmill.runs.layout import CONFIG, METRICS
from playmill.runs.reading import parsed_rows

PEERS = ("playwright",)
_PLAYMILL = (sys.executable, "-m", "playmill")
_ROWS, _SECONDS_PER_SPELL = 1_000_000, 6
_HIDE = """value => {
    const changes = document.hidden !== value;
    Object.defineProperty(document, "hidden", { value, configurable: true });
    if (changes) document.dispatchEvent(new Event("visibilitychange"));
}"""


def rows(settings: BenchSettings) -> Iterator[Row]:
    with served("play", "lost-cities") as link:
        delays = _replies(link, games=max(1, round(10 * settings.seconds)))
    yield row("play: a move and champion's reply, median", "ms", statistics.median(delays))
    yield row("play: a move and champion's reply, slowest", "ms", max(delays))
    if not settings.peers or not installed("playwright") or not chromium():
        return
    with tempfile.TemporaryDirectory() as folder, served("watch", folder) as link, browser() as opened:
        page = opened.new_page()
        for game in "racing", "lost-cities":
            run = Path(folder, game)
            loss, error = _cost_of_watching(
                page, f"{link}#run={game}", run, max(2, round(4 * settings.seconds))
            )
            yield row(f"watch: slowing of a {game} training (standard error {error:.1f})", "%", loss)
        _lengthen(run, Path(folder, "long"))
        start = time.perf_counter()
        page.goto(f"{link}#run=long")
        page.wait_for_selector("path.series", state="attached")
        yield row("watch: opening a million rows", "s", time.perf_counter() - start)


@contextmanager
def served(*words: object, **options: Any) -> Iterator[str]:
    """The link of a Playmill command's server, on a free port."""
    command = [*_PLAYMILL, *map(str, words), "--port=0", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            assert server.stderr
            if not (line := server.stderr.readline()).startswith("Open "):
                raise PlaymillError(f"the server failed: {line}{server.stderr.read()}")
            yield line.split()[1]
        finally:
            server.terminate()


def chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def browser() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


def _replies(link: str, games: int) -> list[float]:
    """Milliseconds, for each move that the opponent answered."""
    connection, delays = HTTPConnection(urlsplit(link).netloc), []

    def post(path: str, body: dict[str, str]) -> dict[str, Any]:
        connection.request("POST", f"/api/{path}", json.dumps(body))
        return json.load(connection.getresponse())

    for _ in range(games):
        table = post("tables", {})
        while not table["round_over"]:
            start = time.perf_counter()
            table = post(f"tables/{table['id']}/move", {"action": table["legal"][-1]})
            if not table["moves"][-1]["mine"]:
                delays.append(1e3 * (time.perf_counter() - start))
    return delays


def _cost_of_watching(page: Any, link: str, run: Path, pairs: int) -> tuple[float, float]:
    """Within one training on every core, the page is shown and hidden by turns. Hidden, it does nothing."""
    command = [*_PLAYMILL, "train", run.name, "--time=1h", f"--out={run}"]
    speeds: dict[bool, list[float]] = {False: [], True: []}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as training:
        try:
            page.goto("about:blank")
            while training.poll() is None and not (run / METRICS).exists():
                time.sleep(0.1)
            page.goto(link)
            page.wait_for_selector("path.series", state="attached", timeout=300_000)
            page.wait_for_timeout(2000 * _SECONDS_PER_SPELL)
            # Shown, hidden, hidden, shown: a drift in speed then cancels.
            for hidden in [*speeds, *reversed(speeds)] * pairs:
                start = (run / METRICS).stat().st_size
                page.evaluate(_HIDE, hidden)
                page.wait_for_timeout(1000 * _SECONDS_PER_SPELL)
                with (run / METRICS).open("rb") as file:
                    file.seek(start)
                    first, *_, last = parsed_rows(file.readlines())
                speeds[hidden].append((last["step"] - first["step"]) / (last["seconds"] - first["seconds"]))
        finally:
            training.kill()
    watched, alone = (np.reshape(each, (pairs, 2)).mean(1) for each in speeds.values())
    losses = 100 * (1 - watched / alone)
    return float(losses.mean()), float(losses.std(ddof=1) / pairs**0.5)


def _lengthen(run: Path, out: Path) -> None:
    """A run whose rows are those of another, over and over."""
    out.mkdir()
    shutil.copy(run / CONFIG, out)
    own = parsed_rows((run / METRICS).read_bytes().splitlines())
    rests = [json.dumps({key: each[key] for key in list(each)[2:]})[1:] for each in own]
    with (out / METRICS).open("w", encoding="utf-8") as file:
        for index in range(_ROWS):
            file.write(f'{{"step": {index * 1000}, "seconds": {index / 5}, {rests[index % len(rests)]}\n')
