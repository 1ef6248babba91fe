"""Solving Leduc poker, and judging a solution, beside OpenSpiel."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

from playmill.agents.agent import Agent
from playmill.arena.evaluation import exploitability
from playmill.arena.game_tree import forget_trees
from playmill.checks.bench.measure import BenchSettings, Row, installed, on_one_core, rate, row
from playmill.learners.cfr.learner import DeepCFR
from playmill.runs.layers import configure
from playmill.runs.process import training_process
from playmill.runs.trainer import trainer_for

PEERS = ("pyspiel", "tree")
_GOAL, _BUDGET, _PEER_BUDGET = 0.33, 3.0, 300.0


def rows(settings: BenchSettings) -> Iterator[Row]:
    has_peer = settings.peers and all(map(installed, PEERS))
    with training_process():
        times, agents = zip(*map(_our_time, range(settings.seeds)), strict=True)
        theirs = on_one_core(_open_spiel_time) if has_peer else math.inf
        name, peer = (
            f"Leduc, training to exploitability {_GOAL}, 1 core",
            theirs if math.isfinite(theirs) else None,
        )
        yield row(name, "s", statistics.median(times), peer, "OpenSpiel's Deep CFR")
        yield from _judging(agents[0], settings, has_peer)


def _our_time(seed: int) -> tuple[float, Agent]:
    trainer = trainer_for(configure("leduc", None, None, {"seed": seed, "threads": 1}))
    trainer.warm_up()
    spent, learner = 0.0, trainer.learner
    assert isinstance(learner, DeepCFR)
    while exploitability(learner.agent()) > _GOAL:
        if spent > _PEER_BUDGET:
            return math.inf, learner.agent()
        start = time.perf_counter()
        trainer.iterate(min(0.9, spent / _BUDGET))
        spent += time.perf_counter() - start
    return spent, learner.agent()


def _open_spiel_time() -> float:
    import pyspiel
    import torch
    from open_spiel.python import policy
    from open_spiel.python.pytorch.deep_cfr import DeepCFRSolver

    torch.set_num_threads(1)
    game = pyspiel.load_game("leduc_poker")
    # The sizes that its example gives for Leduc, but with warm starts and fewer steps, which is faster.
    solver = DeepCFRSolver(
        game,
        policy_network_layers=(64, 64, 64),
        advantage_network_layers=(64, 64, 64),
        num_iterations=3,
        num_traversals=1500,
        learning_rate=1e-3,
        batch_size_advantage=2048,
        batch_size_strategy=2048,
        policy_network_train_steps=300,
        advantage_network_train_steps=150,
        reinitialize_advantage_networks=False,
    )

    def legal_odds(state: Any) -> dict[int, float]:
        odds = solver.action_probabilities(state)
        return {action: each / sum(odds.values()) for action, each in odds.items()}

    spent = 0.0
    while spent < _PEER_BUDGET:
        start = time.perf_counter()
        solver.solve()
        spent += time.perf_counter() - start
        table = policy.python_policy_to_pyspiel_policy(policy.tabular_policy_from_callable(game, legal_odds))
        if pyspiel.exploitability(game, table) <= _GOAL:
            return spent
    return math.inf


def _judging(agent: Agent, settings: BenchSettings, has_peer: bool) -> Iterator[Row]:
    def milliseconds(judge: Callable[[], float], prepare: Callable[[], object] = lambda: None) -> float:
        return 1000 / rate(lambda: math.isfinite(judge()), settings.seconds, prepare)

    theirs = None
    if has_peer:
        import pyspiel

        game = pyspiel.load_game("leduc_poker")
        table = pyspiel.TabularPolicy(open_spiel_table(agent, game))
        theirs = milliseconds(lambda: pyspiel.exploitability(game, table))
        gap = abs(pyspiel.exploitability(game, table) - exploitability(agent))
        yield row("Leduc, exploitability's difference from OpenSpiel's", "", gap)
    for name, prepare in ("with walking the tree", forget_trees), ("with the tree kept", lambda: None):
        ours = milliseconds(lambda: exploitability(agent), prepare)
        yield row(f"Leduc, exact exploitability, {name}", "ms", ours, theirs, "OpenSpiel's C++, from a table")


def open_spiel_table(agent: Agent, their_game: Any) -> dict[str, list[tuple[int, float]]]:
    """The agent's policy, by OpenSpiel's information states."""
    table, open_states = {}, [their_game.new_initial_state()]
    while open_states:
        state = open_states.pop()
        open_states += [state.child(action) for action in state.legal_actions()]
        if state.is_player_node() and (name := state.information_state_string()) not in table:
            odds = agent.policy(agent.game.from_history(state.history(), seed=0))
            table[name] = [(action, odds[action]) for action in state.legal_actions()]
    return table
