"""A user's own code: the examples of the clone, where they are at hand."""

import runpy
from collections.abc import Iterator
from pathlib import Path

from playmill.agents.agent import Agent
from playmill.agents.loading import load
from playmill.checks.bench.engine import beside_peers, playout_speed
from playmill.checks.bench.measure import BenchSettings, Row, rate, row
from playmill.extras import library
from playmill.games import make

PEERS = ("pgx", "pyspiel")
_MATCH, _SIMULATIONS = 400, 1000


def rows(settings: BenchSettings) -> Iterator[Row]:
    if not (file := Path(settings.examples, "connect_four.py")).exists():
        return
    yield from beside_peers("Connect Four", game := make(file), "connect_four", "connect_four", settings)
    search, start = (
        runpy.run_path(str(file.with_name("rollout_search.py")))["Search"](),
        make("lost-cities").new(0),
    )

    def moves() -> int:
        search.moves = 0
        search(start)
        return search.moves

    ours, built_in = rate(moves, settings.seconds), playout_speed(start.game, "planner", settings)
    yield row(
        "Lost Cities, a rollout search with planner", "actions/s", ours, built_in, "the engine's own loop"
    )
    if settings.agent:
        wins = _score_against_search(load(settings.agent, game))
        yield row(f"Connect Four, wins in {_MATCH} games against OpenSpiel's MCTS", "%", 100 * wins)


def _score_against_search(agent: Agent) -> float:
    """A tie is half. The bot has the usual settings of OpenSpiel's example, with its solver on."""
    pyspiel, total = library("pyspiel", "bench"), 0.0
    game = pyspiel.load_game("connect_four")
    for number in range(_MATCH):
        evaluator = pyspiel.RandomRolloutEvaluator(1, number)
        bot = pyspiel.MCTSBot(game, evaluator, 2.0, _SIMULATIONS, 1000, True, number, False)
        own, theirs, seat = agent.game.new(0), game.new_initial_state(), number % 2
        while not own.done:
            own.apply(action := agent.act(own) if own.player == seat else bot.step(theirs))
            theirs.apply_action(action)
        total += (theirs.returns()[seat] + 1) / 2
    return total / _MATCH
