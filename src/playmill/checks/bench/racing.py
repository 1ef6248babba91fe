"""The fused evaluator's speed, on cars that have learnt to drive, beside JAX's network passes alone."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from playmill.agents.dense_agent import DenseAgent
from playmill.checks.bench.measure import GPU_SCALE, BenchSettings, Row, installed, on_one_core, rate, row
from playmill.engine.device import CPU, Device
from playmill.engine.game import Game
from playmill.engine.population import Evaluator, trials_of
from playmill.engine.threads import available_cores
from playmill.games import make
from playmill.runs.layers import configure
from playmill.runs.trainer import trainer_for

PEERS = ("jax",)
_SHAPE = (20, *[16] * 10, 5)
_TICKS, _GENERATIONS, _PEER_TICKS = 1200, 8, 100
_TRAINING_TICKS = 8_000_000


def rows(settings: BenchSettings) -> Iterator[Row]:
    cores, name = available_cores(), f"{settings.cars:,} cars of 20-16×10-5"
    genomes, breeding = _learnt(settings.cars, cores)
    oval = make("racing", ticks=_TICKS, walls="out")
    peer = on_one_core(_jax_passes, settings) if settings.peers and installed("jax") else None
    ours = _car_ticks(oval, genomes, 1, settings)
    yield row(f"Racing, {name}, 1 core", "car-ticks/s", ours, peer, "JAX, the network passes alone")
    if cores > 1:
        yield row(
            f"Racing, the same on {cores} cores", "car-ticks/s", _car_ticks(oval, genomes, cores, settings)
        )
    others = {
        "bouncing off walls": make("racing", ticks=_TICKS),
        "on a 7 km circuit": make("racing", track="grand-prix", walls="out", ticks=10 * _TICKS),
    }
    for case, game in others.items():
        yield row(f"Racing, the same {case}, 1 core", "car-ticks/s", _car_ticks(game, genomes, 1, settings))
    yield row("Racing, breeding and selection", "% of the time", 100 * breeding)
    batch = make("racing").batch(settings.games, 0, threads=1)
    actions = np.random.default_rng(0).uniform(-1, 1, (settings.games, 5))

    def step() -> int:
        batch.step(actions)
        return len(batch)

    steps = rate(step, settings.seconds)
    yield row(f"Racing, batch.step of {settings.games:,}, 1 core", "steps/s", steps)


def gpu_rows(settings: BenchSettings, device: Device) -> Iterator[Row]:
    genomes, game = _learnt(settings.cars, available_cores())[0], make("racing", ticks=_TICKS, walls="out")
    peer, many = _car_ticks(game, genomes, available_cores(), settings), np.tile(genomes, (GPU_SCALE, 1))
    ours = _car_ticks(game, device.put(many), 1, settings, device)
    yield row(f"Racing, {len(many):,} cars of 20-16×10-5, GPU", "car-ticks/s", ours, peer, "all CPU cores")


def _learnt(cars: int, threads: int) -> tuple[np.ndarray, float]:
    """Mutants of a briefly trained driver, since random networks hardly move; and breeding's share."""
    chosen = {"seed": 0, "threads": threads, "evolve.hidden": _SHAPE[1:-1], "game.ticks": _TICKS}
    learner = trainer_for(configure("racing", None, None, chosen)).learner
    while learner.steps < _TRAINING_TICKS:
        learner.iterate(learner.steps / _TRAINING_TICKS)
    agent = learner.agent()
    assert isinstance(agent, DenseAgent)
    learner = trainer_for(configure("racing", None, None, chosen | {"evolve.population": cars})).learner
    learner.start_from(agent)
    phases = [learner.iterate(0.5) for _ in range(_GENERATIONS)]
    breed, select, play = (
        sum(each[f"time/{name}"] for each in phases) for name in ("breed", "select", "play")
    )
    noise = np.random.default_rng(0).standard_normal((cars, len(agent.genome)))
    return (agent.genome + 0.01 * noise).astype(np.float32), (breed + select) / (breed + select + play)


def _car_ticks(
    game: Game, genomes: Any, threads: int, settings: BenchSettings, device: Device = CPU
) -> float:
    """Only cars that are still driving count."""
    evaluator, trials = (
        Evaluator(game, _SHAPE, threads, device),
        trials_of(len(genomes), [0], 1, 0, exact=True),
    )
    return rate(lambda: int(evaluator.run(genomes, trials)[..., -1].sum()), settings.seconds)


def _jax_passes(settings: BenchSettings) -> float:
    """With no sensors and no physics. Cars are the last axis, which is the faster way round."""
    import jax

    random = np.random.default_rng(0)
    sizes = [(inputs + 1, outputs, settings.cars) for inputs, outputs in pairwise(_SHAPE)]
    layers = [jax.numpy.asarray(random.normal(0, 0.25, size), "float32") for size in sizes]

    @jax.jit
    def drive(layers: Any, inputs: Any) -> Any:
        def tick(inputs: Any, _: None) -> Any:
            units = inputs
            for layer in layers:
                units = jax.numpy.tanh(sum(unit * layer[row] for row, unit in enumerate(units)) + layer[-1])
            return inputs.at[: len(units)].set(units), None

        return jax.lax.scan(tick, inputs, length=_PEER_TICKS)[0]

    first = jax.numpy.ones((_SHAPE[0], settings.cars))
    return rate(lambda: _PEER_TICKS * drive(layers, first).block_until_ready().shape[1], settings.seconds)
