"""`playmill.sweep`: short trainings with settings that Optuna picks."""

import json
import logging
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

import tomli_w

from playmill.agents.loading import AGENT_FILE
from playmill.engine.game import Game
from playmill.errors import InputError, PlaymillError, whole_number
from playmill.extras import library
from playmill.files import Source, write_atomically
from playmill.games import as_game
from playmill.layering import Layer, nested, read_toml, stack
from playmill.runs.api import stem_of, train
from playmill.runs.cluster import cluster_at
from playmill.runs.config import RunConfig
from playmill.runs.folder import RunFolder
from playmill.runs.layers import configure
from playmill.runs.layout import CONFIG, METRICS
from playmill.runs.lifecycle import given
from playmill.runs.ranges import first_point, ranges_of, usual_ranges

PLAN, JOURNAL, BEST = "sweep.json", "trials.log", "best.toml"
_MEASURES = {"exploitability": -1, "win_rate": 1, "score": 1, "return": 1}
"""A trial is judged by the first of these that it has, with this sign."""
_FIRST_RANDOM, _MAX_TRIALS = 6, 100_000
Outcome = tuple[str, float, dict[str, bytes]]


def sweep(
    game: Game | Source,
    *,
    ranges: Mapping[str, Any] | None = None,
    trials: int = 20,
    out: Source | None = None,
    learner: str | None = None,
    time: float | str | None = None,
    steps: int | str | None = None,
    seed: int | None = None,
    preset: str | None = None,
    config: Source | None = None,
    settings: Mapping[str, Any] | None = None,
    cluster: str | None = None,
    on_trial: Callable[[dict[str, Any]], None] | None = None,
) -> dict[str, Any]:
    """Search until `out` holds `trials` trials. The same call again goes on with a sweep that was stopped."""
    optuna, game = library("optuna", "sweep"), as_game(game)
    trials = whole_number("trials", trials, 1, _MAX_TRIALS)
    own = stack(read_toml(Path(config)) if config else {}, nested(settings or {}))
    own = stack(own, given(learner=learner, time=time, steps=steps, seed=seed))
    base = configure(game, preset, None, own)
    if not base.evaluation.games:
        raise InputError("evaluation.games: a sweep judges each trial by its closing evaluation")
    plan = {"format_version": 1, "game": game.name, "preset": preset, "settings": own}
    plan["ranges"] = chosen = dict(ranges or usual_ranges(base))
    space = ranges_of(chosen, base, optuna.distributions)
    folder = RunFolder(Path(out).expanduser()) if out else RunFolder.numbered(f"sweep-{stem_of(game)}")
    folder.require_no_run()
    with folder.locked(), cluster_at(cluster) as workers:
        _require_plan(folder.path, json.loads(json.dumps(plan, default=str)))
        study = _study(optuna, folder.path, base.seed)
        if not study.trials:
            study.enqueue_trial(first_point(space, base))
        running: dict[Future[Outcome], Any] = {}
        left = trials - sum(each.state.is_finished() for each in study.trials)
        while left > 0 or running:
            while left > 0 and len(running) < (workers.workers if workers else 1):
                trial, left = study.ask(space), left - 1
                layer = stack(
                    base.stored(), {"seed": (base.seed + trial.number) % 2**63}, nested(trial.params)
                )
                if workers:
                    running[workers.start(_on_worker, base.true_game, [layer])[0]] = trial
                else:
                    running[future := Future[Outcome]()] = trial
                    future.set_result(_tried(base.true_game, layer, folder.path / f"trial-{trial.number}"))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                row = _record(study, running.pop(future), future.result(), folder.path)
                if on_trial:
                    on_trial(row)
        return _best(study, base, folder.path)


def _require_plan(folder: Path, plan: dict[str, Any]) -> None:
    if not (path := folder / PLAN).exists():
        write_atomically(path, json.dumps(plan, indent=1).encode())
    elif path.read_text("utf-8") != json.dumps(plan, indent=1):
        raise InputError(f"{folder} holds a sweep with other settings or ranges (see {PLAN}): choose another")


def _study(optuna: Any, folder: Path, seed: int) -> Any:
    optuna.logging.set_verbosity(logging.WARNING)
    journal = optuna.storages.journal
    storage = optuna.storages.JournalStorage(journal.JournalFileBackend(str(folder / JOURNAL), _NoLock()))
    study = optuna.create_study(
        storage=storage, study_name="sweep", direction="maximize", load_if_exists=True
    )
    # Seeded anew, or a resumed sweep would draw its first points again.
    study.sampler = optuna.samplers.TPESampler(
        n_startup_trials=_FIRST_RANDOM, seed=(seed + len(study.trials)) % 2**32
    )
    return study


class _NoLock:
    """The folder is locked already, and Optuna's own lock would outlast a killed process."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _tried(game: Game, layer: Layer, out: Path) -> Outcome:
    """A measure and its value; or why it failed, and NaN."""
    try:
        results = train(game, settings=layer, out=out).results
    except PlaymillError as error:
        if isinstance(error.__context__, OSError):
            raise
        return str(error), float("nan"), {}
    measure = next(each for each in _MEASURES if each in results[0])
    return measure, sum(each[measure] for each in results) / len(results), {}


def _on_worker(game: Game, layer: Layer) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        measure, value, _ = _tried(game, layer | {"threads": 1}, out := Path(folder))
        kept = (out / name for name in (CONFIG, METRICS, AGENT_FILE))
        return measure, value, {path.name: path.read_bytes() for path in kept if path.exists()}


def _record(study: Any, trial: Any, outcome: Outcome, folder: Path) -> dict[str, Any]:
    measure, value, files = outcome
    for name, data in files.items():
        (own := folder / f"trial-{trial.number}").mkdir(exist_ok=True)
        write_atomically(own / name, data)
    trial.set_user_attr("outcome", told := {measure: value} if measure in _MEASURES else {"error": measure})
    # A failure is the worst result, so that the search keeps away from it.
    study.tell(trial, _MEASURES[measure] * value if measure in _MEASURES else -float("inf"))
    return {"trial": trial.number, "settings": trial.params, **told}


def _best(study: Any, base: RunConfig, folder: Path) -> dict[str, Any]:
    best = study.best_trial
    if "error" in (told := best.user_attrs["outcome"]):
        raise PlaymillError(f"every trial failed, the first with: {told['error']}")
    whole = stack(base.stored(), nested(best.params))
    text = tomli_w.dumps({key: each for key, each in whole.items() if key not in ("seed", "threads")})
    write_atomically(folder / BEST, text.encode())
    finished = sum(each.state.is_finished() for each in study.trials)
    report = {"out": str(folder), "trials": finished, "trial": best.number, "settings": best.params}
    return report | told | {"config": text}
