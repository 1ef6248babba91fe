"""Simulation speed: compiled play, and `batch.step` as users call it."""

import random
from collections.abc import Callable, Iterator

import numpy as np

from playmill.agents.sampling import sample, sample_actions
from playmill.checks.bench.measure import GPU_SCALE, BenchSettings, Row, installed, on_one_core, rate, row
from playmill.engine.batch import Batch
from playmill.engine.device import Device
from playmill.engine.game import Game
from playmill.engine.streams import choice_streams
from playmill.engine.threads import available_cores
from playmill.games import make

PEERS = ("gymnasium", "pgx", "pyspiel")
# Long enough that most games of Lost Cities end and restart.
_STEPS = 400
_PEER_STEPS, _MOST_ACTIONS = 50, 2**22


def rows(settings: BenchSettings) -> Iterator[Row]:
    cities, cartpole, games = make("lost-cities"), make("cartpole"), settings.games
    yield row("Lost Cities, random play, 1 core", "actions/s", playout_speed(cities, "random", settings))
    yield row("Lost Cities, one state", "bytes", cities.state_dtype.itemsize)
    actions = _random_actions(cities, games)
    for threads in sorted({1, available_cores()}):
        name = f"Lost Cities, batch.step of {games:,}, {threads} core{'s' * (threads > 1)}"
        yield row(name, "steps/s", _batch_steps(cities, actions, threads, settings))
    actions = _random_actions(cartpole, games)
    peer = _gymnasium_steps(actions, settings) if settings.peers and installed("gymnasium") else None
    ours = _batch_steps(cartpole, actions, 1, settings)
    yield row(f"CartPole, batch.step of {games:,}, 1 core", "steps/s", ours, peer, "Gymnasium vector")
    yield from beside_peers("Leduc", make("leduc"), "leduc_holdem", "leduc_poker", settings)


def beside_peers(
    title: str, game: Game, in_pgx: str, in_open_spiel: str, settings: BenchSettings
) -> Iterator[Row]:
    name = f"{title}, batch.step of {settings.games:,}, 1 core"
    ours = batch_speed(game, settings.games, settings)
    peers = {"pgx": ("Pgx", _pgx_steps, in_pgx), "pyspiel": ("OpenSpiel", _open_spiel_steps, in_open_spiel)}
    present = [peer for module, peer in peers.items() if settings.peers and installed(module)]
    for peer_name, measure, theirs in present:
        yield row(name, "steps/s", ours, on_one_core(measure, theirs, settings), peer_name)
    if not present:
        yield row(name, "steps/s", ours)


def gpu_rows(settings: BenchSettings, device: Device) -> Iterator[Row]:
    """With random moves sampled there too."""
    size = GPU_SCALE * settings.games
    for name in "lost-cities", "leduc", "cartpole":
        batch, streams = (
            make(name).batch(size, 0, device=device),
            device.put(choice_streams(0, np.arange(size))),
        )
        given = device.zeros(tuple(batch.masks.shape), np.float32), batch.masks, streams
        chosen = device.zeros((size,), np.int64), device.zeros((size,), np.float32)

        def play(batch: Batch = batch, given: tuple = given, chosen: tuple = chosen) -> int:
            for _ in range(_PEER_STEPS):
                device.run(sample_actions, size, *given, *chosen)
                batch.advance(chosen[0])
            device.finish()
            return _PEER_STEPS * size

        yield row(
            f"{name}, sampling and stepping {size:,} games, GPU", "steps/s", rate(play, settings.seconds)
        )


def playout_speed(game: Game, bot: str, settings: BenchSettings) -> float:
    """Whole games, their deals included."""
    indices = np.arange(settings.games)
    states, streams = game.loops.start(0, indices)[0], choice_streams(0, indices)

    def play() -> int:
        game.loops.reset(states)
        return game.loops.playout(bot, states, streams)[1]

    return rate(play, settings.seconds)


def _random_actions(game: Game, games: int) -> np.ndarray:
    """Legal moves for the batch with seed 0, chosen beforehand so that only stepping is timed."""
    batch, streams = game.batch(games, 0), choice_streams(0, np.arange(games))
    masks, uniform = batch.masks.copy(), np.zeros(batch.masks.shape, np.float32)
    actions = np.empty((min(_STEPS, max(2, _MOST_ACTIONS // games)), games), np.int64)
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


def batch_speed(game: Game, games: int, settings: BenchSettings) -> float:
    """On one core."""
    return _batch_steps(game, _random_actions(game, games), 1, settings)


def _gymnasium_steps(actions: np.ndarray, settings: BenchSettings) -> float:
    import gymnasium

    peer = gymnasium.make_vec("CartPole-v1", actions.shape[1], vectorization_mode="vector_entry_point")
    return rate(lambda: _replay(peer.step, actions), settings.seconds, lambda: peer.reset(seed=0))


def _pgx_steps(name: str, settings: BenchSettings) -> float:
    """Like ours, with restarts and observations, and with its random moves chosen beforehand."""
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    env = pgx.make(name)
    step, choose = jax.jit(jax.vmap(auto_reset(env.step, env.init))), jax.jit(act_randomly)
    keys = list(jax.random.split(jax.random.PRNGKey(0), (_PEER_STEPS + 1, settings.games)))
    state = first = jax.jit(jax.vmap(env.init))(keys.pop())
    moves = []
    for each in keys:
        moves.append(choose(each[0], state.legal_action_mask))
        state = step(state, moves[-1], each)

    def replay() -> int:
        state = first
        for actions, each in zip(moves, keys, strict=True):
            state = step(state, actions, each)
        state.observation.block_until_ready()
        return _PEER_STEPS * settings.games

    return rate(replay, settings.seconds)


def _open_spiel_steps(name: str, settings: BenchSettings) -> float:
    import pyspiel

    game, chance = pyspiel.load_game(name), random.Random(0)

    hides = game.get_type().provides_information_state_tensor

    def play() -> int:
        steps = 0
        for _ in range(_PEER_STEPS):
            state = game.new_initial_state()
            while not state.is_terminal():
                if not state.is_chance_node():
                    state.information_state_tensor() if hides else state.observation_tensor()
                    steps += 1
                state.apply_action(chance.choice(state.legal_actions()))
        return steps

    return rate(play, settings.seconds)
