"""Simulation speed: compiled play, and `batch.step` as users call it."""

from collections.abc import Callable, Iterator

import numpy as np

from playmill.agents.sampling import sample
from playmill.checks.bench.measure import BenchSettings, Row, installed, rate, row
from playmill.engine.game import Game
from playmill.engine.streams import choice_streams
from playmill.engine.threads import available_cores
from playmill.games import make

PEERS = ("gymnasium",)
# Long enough that most games of Lost Cities end and restart.
_STEPS = 400


def rows(settings: BenchSettings) -> Iterator[Row]:
    cities, cartpole, games = make("lost-cities"), make("cartpole"), settings.games
    yield row("Lost Cities, random play, 1 core", "actions/s", _random_play(cities, settings))
    yield row("Lost Cities, one state", "bytes", cities.state_dtype.itemsize)
    actions = _random_actions(cities, games)
    for threads in sorted({1, available_cores()}):
        name = f"Lost Cities, batch.step of {games:,}, {threads} core{'s' * (threads > 1)}"
        yield row(name, "steps/s", _batch_steps(cities, actions, threads, settings))
    actions = _random_actions(cartpole, games)
    peer = _gymnasium_steps(actions, settings) if settings.peers and installed("gymnasium") else None
    ours = _batch_steps(cartpole, actions, 1, settings)
    yield row(f"CartPole, batch.step of {games:,}, 1 core", "steps/s", ours, peer, "Gymnasium vector")


def _random_play(game: Game, settings: BenchSettings) -> float:
    """Whole games, their deals included."""
    indices = np.arange(settings.games)
    states, streams = game.loops.start(0, indices)[0], choice_streams(0, indices)

    def play() -> int:
        game.loops.reset(states)
        return game.loops.playout("random", states, streams)[1]

    return rate(play, settings.seconds)


def _random_actions(game: Game, games: int) -> np.ndarray:
    """Legal moves for the batch with seed 0, chosen beforehand so that only stepping is timed."""
    batch, streams = game.batch(games, 0), choice_streams(0, np.arange(games))
    masks, uniform = batch.masks.copy(), np.zeros(batch.masks.shape, np.float32)
    actions = np.empty((_STEPS, games), np.int64)
    for step in actions:
        masks[:] = batch.masks
        step[:] = sample(uniform, masks, streams)
        batch.step(step)
    return actions


def _replay(step: Callable[[np.ndarray], object], actions: np.ndarray) -> int:
    for each in actions:
        step(each)
    return actions.size


def _batch_steps(game: Game, actions: np.ndarray, threads: int, settings: BenchSettings) -> float:
    batch = game.batch(actions.shape[1], 0, threads=threads)
    return rate(lambda: _replay(batch.step, actions), settings.seconds, lambda: batch.reset(0))


def _gymnasium_steps(actions: np.ndarray, settings: BenchSettings) -> float:
    import gymnasium

    peer = gymnasium.make_vec("CartPole-v1", actions.shape[1], vectorization_mode="vector_entry_point")
    return rate(lambda: _replay(peer.step, actions), settings.seconds, lambda: peer.reset(seed=0))
