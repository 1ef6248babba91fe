"""Sends a driver round each track: once from the mark, and again from jittered starts."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from playmill.agents.agent import Player
from playmill.agents.dense_agent import DenseAgent
from playmill.arena.matches import move_rows
from playmill.engine.cache import Kernel
from playmill.engine.contract import NOBODY, Record
from playmill.engine.population import Evaluator, trials_of
from playmill.engine.threads import available_cores
from playmill.errors import InputError
from playmill.games.racing import rules, scoring, tracks_of
from playmill.games.racing.options import Options

Array = np.ndarray
USUAL_TRIES, MAX_TRIALS = 20, 1_000_000


def lap_test(driver: Player, tries: int, seed: int, plot: Path | None) -> dict[str, Any]:
    game, options = driver.game, driver.game.options
    assert isinstance(options, Options)
    names, tracks = zip(*tracks_of(options, game.files), strict=True)
    if tries * len(names) > MAX_TRIALS:
        raise InputError(f"games: a lap test may have {MAX_TRIALS:,} tries over all of its tracks")
    if plot and len(names) > 1:
        raise InputError(f"a plot shows one track, and there are {len(names)}: choose one with --track")
    trials = trials_of(1, range(len(names)), tries, seed, exact=True)[0]
    if isinstance(driver, DenseAgent):
        table = Evaluator(game, driver.shape, available_cores()).run(driver.genome[None], trials)
    else:
        table = _metrics(driver, trials, seed)
    each = [{"track": name, **_summary(rows[None])} for name, rows in zip(names, table, strict=True)]
    result = {**_summary(table), "tracks": each}
    if plot:
        from playmill.games.racing.plot import film
        from playmill.games.racing.plot import plot as draw

        history = bytearray().join(each.tobytes() for each in driving(driver, trials[0, :1], seed))
        states = np.frombuffer(history, game.state_dtype)[:-1]
        if plot.suffix.lower() == ".gif":
            film(plot, game, states)
        else:
            lap = f"best lap {result['best_lap_s']:.3f} s" if result["laps"] else "no lap"
            title = f"{Path(names[0]).name}, {options.vehicle}: {lap}, {result['wall_hits']} wall hits"
            speeds = np.hypot(*states["velocity"][..., 0].T)
            draw(plot, tracks[0], title, np.column_stack([states["position"][..., 0], speeds]))
    return result


def _summary(table: Array) -> dict[str, Any]:
    """Of [tracks, tries, metrics]. The first try of each track is the one from the mark."""
    named = dict(zip(scoring.METRICS, np.moveaxis(table, -1, 0), strict=True))
    best_lap, clean_lap = (float(named[key][:, 0].mean()) for key in ("best_lap", "best_clean_lap"))
    return {
        "laps": int(named["laps"][:, 0].min()),
        "best_lap_s": None if np.isnan(best_lap) else best_lap,
        "best_clean_lap_s": None if np.isnan(clean_lap) else clean_lap,
        "wall_hits": int(named["collisions"][:, 0].sum()),
        "score": float(named["score"][:, 0].mean()),
        "lap_rate": float((named["laps"] > 0).mean()),
        "clean_lap_rate": float(np.isfinite(named["best_clean_lap"]).mean()),
    }


def driving(driver: Player, trials: Array, seed: int) -> Iterator[Array]:
    """Through the engine, for any driver. Gives the live states at the start, and after each decision."""
    game = driver.game
    states, returns = np.zeros(len(trials), game.state_dtype), np.zeros((len(trials), 1))
    _kernels(game.state_dtype)[0](states, game.params, trials)
    memories = driver.memories(seed, np.arange(len(trials)))
    yield states
    while len(rows := np.flatnonzero(game.loops.status(states)[0] != NOBODY)):
        move_rows(game, driver, rows, states, returns, memories)
        yield states


def _metrics(driver: Player, trials: Array, seed: int) -> Array:
    *_, states = driving(driver, trials.ravel(), seed)
    table = np.empty((*trials.shape, len(scoring.METRICS)))
    _kernels(states.dtype)[1](states, driver.game.params, table.reshape(len(states), -1))
    return table


@cache
def _kernels(state_dtype: np.dtype) -> tuple[Kernel, Kernel]:
    def start(states: Array, params: Record, trials: Array) -> None:
        for game in range(len(states)):
            rules.start(states[game], params, 0, trials[game])

    def report(states: Array, params: Record, table: Array) -> None:
        for game in range(len(states)):
            scoring.report(states[game], params, 0, table[game])

    return Kernel(start), Kernel(report)
