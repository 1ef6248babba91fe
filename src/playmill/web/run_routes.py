"""What can be asked of one run, whether it is watched or is a job's. Heavy imports wait until needed."""

import base64
import io
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydantic import Field
from starlette.routing import Route

from playmill.errors import InputError
from playmill.runs.layout import METRICS
from playmill.runs.overview import endings_of, generations_of, settings_of, summary
from playmill.runs.reading import sampled_rows
from playmill.settings import Settings
from playmill.web.server import api

_NUMBERS_SHOWN = 8
# However many pages ask, they take at most one core from a training.
_one_at_a_time = threading.Lock()


class _Replay(Settings):
    generation: int | None = None
    track: int = 0


class _Dream(Settings):
    seed: int = Field(0, ge=0, lt=2**63)


def run_routes(prefix: str, find: Callable[[str], Path]) -> list[Route]:
    """`prefix` is a route with a part called `name`, and `find` gives that run's folder."""

    def route(ending: str, answer: Callable[[Path, dict[str, Any]], Any]) -> Route:
        return api(f"{prefix}/{ending}", lambda given, name: answer(find(name), given))

    return [
        route("metrics", _metrics),
        route("settings", lambda run, _: settings_of(run)),
        route("replay", _replay),
        route("dream", _dream),
    ]


def _metrics(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    saved = None
    with suppress(OSError):
        saved = (run / "agent.safetensors").stat().st_mtime
    own = {"saved": saved, "generations": list(generations_of(run)), "endings": endings_of(run)}
    return sampled_rows(run / METRICS, given.get("cursor", "")) | own | {"status": summary(run)["status"]}


def _replay(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    from playmill.agents.loading import load
    from playmill.arena.replays import replay

    asked, kept = _Replay.parse(given), generations_of(run)
    if asked.generation is not None and asked.generation not in kept:
        raise InputError(f"the winner of generation {asked.generation} was not kept")
    with _one_at_a_time:
        return replay(load(run if asked.generation is None else kept[asked.generation], seed=0), asked.track)


def _dream(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    from playmill.agents.dreamer.agent import DreamerAgent
    from playmill.agents.loading import load
    from playmill.learners.dreamer.preview import SEEN, preview
    from playmill.live.world import load_driver
    from playmill.runs.process import training_process

    settings, seed = settings_of(run), _Dream.parse(given).seed
    source = latest if (latest := run / "latest.safetensors").exists() else run
    with _one_at_a_time, training_process():
        agent = load(source) if "game.name" in settings else load_driver(source)
        if "game.name" in settings and not isinstance(agent, DreamerAgent):
            raise InputError("only Dreamer has a world model")
        model = agent.model  # type: ignore[union-attr]
        both = preview(model, run, seed)._asdict()
    images = {name: {kind: _film(each[name]) for kind, each in both.items()} for name in model.spaces.images}
    numbers = {
        name: {
            kind: each[name].reshape(len(each[name]), -1).T[:_NUMBERS_SHOWN].tolist()
            for kind, each in both.items()
        }
        for name in model.spaces.vectors
    }
    return {"seen": SEEN, "images": images, "numbers": numbers}


def _film(frames: np.ndarray) -> list[str]:
    links = []
    for frame in frames:
        picture = Image.fromarray(frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0])
        picture.save(encoded := io.BytesIO(), "PNG")
        links.append("data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode())
    return links
