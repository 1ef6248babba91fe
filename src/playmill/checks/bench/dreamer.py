"""Dreamer's updates and decisions, on a 64×64 colour image and 31 numbers."""

import statistics
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from playmill.agents.dreamer.mind import decide, new_memories
from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.spaces import Spaces
from playmill.checks.bench.dreamer_peer import sheeprl_times
from playmill.checks.bench.measure import (
    BenchSettings,
    Row,
    installed,
    on_one_core,
    peak_megabytes_of_children,
    rate,
    row,
)
from playmill.engine.device import Device
from playmill.layering import nested, stack
from playmill.learners.dreamer.school import Plan
from playmill.learners.dreamer.settings import DreamerSettings, presets_for
from playmill.learners.dreamer.trial import trial_updates
from playmill.learners.dreamer.update import precision_for
from playmill.runs.api import train
from playmill.runs.loop import Progress
from playmill.runs.process import training_process

PEERS = ("sheeprl",)
_SPACES = Spaces({"camera": (64, 64, 3)}, {"features": (31,)}, actions=2, discrete=False)
_DECODER = {"network.objective": "decoder"}
_GPU_LEVERS = {"prefetch": False, "autotune": False, "precision": "float32", "compile": True, "accumulate": 2}


def rows(settings: BenchSettings) -> Iterator[Row]:
    peer = settings.peers and installed("sheeprl")
    for preset in settings.presets:
        for name, own in {"with the decoder": _DECODER, "default objective": {}}.items():
            chosen, theirs = _settings(preset, own, settings), None
            seconds, peak = on_one_core(_update, chosen, "cpu", settings.seconds)
            if peer and own and preset != "cpu":
                halved = precision_for(chosen, torch.device("cpu")) == torch.bfloat16
                theirs = on_one_core(sheeprl_times, _SPACES, chosen, "bf16-mixed" if halved else "32")[0]
            yield row(f"Dreamer, {preset}, {name}, 1 core", "s/update", seconds, theirs, "SheepRL")
            if own and preset == "full" and peak:
                yield row("Dreamer, full, the learner's peak memory", "MB", peak)
    lean = _settings("lean", {}, settings)
    theirs = 1e3 * on_one_core(sheeprl_times, _SPACES, lean, "32")[1] if peer else None
    yield row(
        "Dreamer, lean, one decision", "ms", on_one_core(_decision, lean, settings.seconds), theirs, "SheepRL"
    )
    yield _beside_the_learner("beside the busy learner", {}, "cpu", settings)


def gpu_rows(settings: BenchSettings, device: Device) -> Iterator[Row]:
    for preset in settings.presets:
        for own in [{}, *({key: each} for key, each in _GPU_LEVERS.items() if preset == "lean")]:
            seconds = _update(_settings(preset, _DECODER | own, settings), device.name, settings.seconds)[0]
            changed = "".join(f", {key}={each}" for key, each in own.items())
            yield row(f"Dreamer, {preset}, with the decoder{changed}, GPU", "s/update", seconds)
    yield _beside_the_learner("on the CPU, beside the GPU's learner", {}, "cuda", settings)
    yield _beside_the_learner(
        "on the learner's GPU", {"own_process": False, "actor_on_gpu": True}, "cuda", settings
    )


def _settings(preset: str, own: Mapping[str, Any], chosen: BenchSettings) -> DreamerSettings:
    layers = presets_for(1)[preset].get("dreamer", {}), nested(own), chosen.dreamer
    return DreamerSettings.parse(stack(*layers), "dreamer.")


def _update(settings: DreamerSettings, device: str, seconds: float) -> tuple[float, float | None]:
    """The median, with reading from replay, through the learner's process; and that one's peak memory."""
    times: list[float] = []
    with trial_updates(Plan(_SPACES, settings, {}, device, 0, 1)) as update:
        # The first two still fault memory in.
        while len(times) < 5 or sum(times[2:]) < 3 * seconds:
            times.append(update())
    return statistics.median(times[2:]), peak_megabytes_of_children()


def _decision(settings: DreamerSettings, seconds: float) -> float:
    model = Model(_SPACES, settings.network)
    model.initial_weights(0)
    memories, masks = new_memories(model, 0, np.arange(1)), np.zeros((1, 0), bool)
    seen: dict[str, np.ndarray] = {
        "camera": np.ones((1, 64, 64, 3), np.uint8),
        "features": np.ones((1, 31), np.float32),
    }
    with training_process():
        return 1e3 / rate(lambda: int(bool(decide(model, seen, masks, memories, greedy=False))), seconds)


def _beside_the_learner(name: str, own: dict[str, Any], device: str, chosen: BenchSettings) -> Row:
    """In a real run, with its snapshots and checkpoints, at ten decisions a second."""
    flat_out = {"rate": 10, "games": 1, "train_ratio": 100_000, "start_after": 1, **own}
    settings = {"dreamer": stack(flat_out, chosen.dreamer), "evaluation.quick_games": 0}
    shown = list[Progress]()
    with tempfile.TemporaryDirectory() as folder:
        train(
            "racing",
            preset="lean",
            time=60 * chosen.seconds,
            device=device,
            out=folder,
            settings=settings,
            on_progress=shown.append,
        )
    return row(f"Dreamer, lean, a decision {name}, 99th percentile", "ms", shown[-1].row["actor/p99_ms"])
