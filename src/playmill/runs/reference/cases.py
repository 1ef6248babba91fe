"""Each case runs on a device, and gives a table of named fields with a row for each tick."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playmill import games
from playmill.agents.sampling import sample
from playmill.engine.contract import Continuous
from playmill.engine.device import Device
from playmill.engine.game import Game
from playmill.engine.population import Evaluator, trials_of
from playmill.engine.streams import choice_streams
from playmill.games.racing.evolution_file import Racer
from playmill.learners.evolve.genes import Genes
from playmill.learners.evolve.genetic import Genetic
from playmill.learners.evolve.settings import EvolveSettings

Array = np.ndarray
SEED, TICKS, MUTATION, DRIVER_TICKS = 42, 120, 0.01, 1200
CROWD, CROWD_MUTATION, GAMES, MOVES = 512, 0.5, 256, 200


class Outcome(NamedTuple):
    over_time: dict[str, Array]
    at_end: dict[str, Array]


def race(racer: Racer, track: Game, ticks: int, device: Device, threads: int = 1, cars: int = 1) -> Outcome:
    """One generation of the game's algorithm, with no elites. The first child's trajectory is kept."""
    game = games.varied(
        track, racer.options.model_dump(include={"vehicle", "sensors", "controls"}) | {"ticks": ticks}
    )
    chosen = {"method": "ga", "population": cars, "mutation": MUTATION if cars == 1 else CROWD_MUTATION}
    genes = Genes(racer.shape, (), SEED, device)
    method = Genetic(genes, EvolveSettings.parse(chosen | {"ga": {"elites": 0}}))
    method.start_from(racer.genome)
    method.breed(children := device.zeros((cars, genes.count), np.float32), 0, np.random.default_rng(SEED))
    evaluator, trials = (
        Evaluator(game, racer.shape, threads, device),
        trials_of(cars, [0], 1, SEED, exact=True),
    )
    table, packs = evaluator.run(children, trials)[:, 0, 0], evaluator.trace(children, trials[0], ticks)
    over_time = {
        name: packs[name][..., 0] for name in packs.dtype.names or () if name not in ("contacts", "stream")
    }
    metrics = dict(zip(evaluator.fused.metrics, table.T, strict=True))
    return Outcome(dict(_flattened(over_time)), {"network": device.get(children), **metrics})


def random_play(game: Game, device: Device, size: int = GAMES, moves: int = MOVES) -> Outcome:
    batch, streams = game.batch(size, SEED, device=device), choice_streams(SEED, np.arange(size))
    random, rows = np.random.default_rng(SEED), []
    for _ in range(moves):
        if isinstance(game.actions, Continuous):
            batch.step(random.uniform(game.actions.low, game.actions.high, (size, len(game.actions.low))))
        else:
            masks = np.array(device.get(batch.masks))
            batch.step(sample(np.zeros(masks.shape, np.float32), masks, streams))
        shown = {name: np.array(device.get(getattr(batch, name))) for name in _SHOWN}
        rows.append(dict(_flattened({"state": batch.snapshot().view(game.state_dtype), **shown})))
    return Outcome({name: np.stack([row[name] for row in rows]) for name in rows[0]}, {})


_SHOWN = ("observations", "masks", "players", "rewards", "terminated", "truncated")


def _flattened(arrays: dict[str, Array]) -> Iterator[tuple[str, Array]]:
    """Field by field, so that the gaps between fields count for nothing."""
    for name, array in arrays.items():
        if array.dtype.names:
            yield from _flattened({f"{name}.{field}": array[field] for field in array.dtype.names})
        else:
            yield name, array


def bits_of(array: Array) -> Array:
    """Bytes, with a last axis for each number. NaN, which marks a missing metric, has one form."""
    plain = np.where(np.isnan(array), array.dtype.type(np.nan), array) if array.dtype.kind == "f" else array
    return np.ascontiguousarray(plain)[..., None].view(np.uint8)


def first_difference(ours: Outcome, theirs: Outcome) -> str | None:
    found = []
    for name, array in ours.over_time.items():
        places = np.argwhere((bits_of(array) != bits_of(theirs.over_time[name])).any(-1))
        found += [(int(place[0]), name, tuple(place)) for place in places[:1]]
    if found:
        tick, name, place = min(found, key=lambda each: each[0])
        pair = ours.over_time[name][place], theirs.over_time[name][place]
        return f"first at tick {tick + 1}, in {name}: {pair[0]} and {pair[1]}"
    unequal = (
        name for name, array in ours.at_end.items() if (bits_of(array) != bits_of(theirs.at_end[name])).any()
    )
    return next((f"at the end, in {name}" for name in unequal), None)
