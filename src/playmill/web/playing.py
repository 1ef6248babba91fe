"""`playmill.play`: a board in the browser. The games stay here, and a page gets only its player's view."""

import os
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException

from playmill import games
from playmill.agents.agent import Agent, bot_names
from playmill.agents.loading import load
from playmill.arena.evaluation import game_of
from playmill.arena.table import Table
from playmill.engine.game import Game
from playmill.engine.streams import MAX_SEED, checked_seed
from playmill.errors import InputError, unknown
from playmill.files import Source
from playmill.runs.overview import find_runs, summary
from playmill.runs.process import training_process
from playmill.settings import Settings
from playmill.web.server import LOOPBACK, api, application, run_server

MAX_TABLES, _MOST_RUNS_OFFERED = 200, 12


class _NewTable(Settings):
    opponent: str | None = None
    rounds: int | None = None
    first: bool = True


class _Move(Settings):
    action: str


def play(
    game: Game | Source,
    against: Agent | Source | Sequence[Agent | Source] = (),
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    host: str = LOOPBACK,
    port: int | None = None,
    token: str | None = None,
    browser: bool = True,
) -> None:
    """Play `game` until Ctrl-C. `seed` fixes the deals, and `settings` changes the game's options."""
    named = [against] if isinstance(against, Agent | str | os.PathLike) else list(against)
    game = games.as_game(game) if isinstance(game, Game) else game_of(*named, named=game)
    with training_process():
        app = play_app(games.with_settings(game, settings), named, seed)
        run_server("play", app, host, port, token, browser)


def play_app(game: Game, named: Sequence[Agent | Source], seed: int | None) -> Starlette:
    if game.players != 2 or not game.action_names:
        raise InputError(f"play is for card games of two players, and not for {game.name}")
    # A table deals each round as a game of its own.
    usual_rounds = game.options.plain().get("rounds", 1)
    game = games.varied(game, {"rounds": 1}) if usual_rounds > 1 else game
    opponents, tables, lock = _opponents(game, named), dict[str, Table](), threading.Lock()
    networks = [each for each in opponents.values() if each.name not in bot_names(game)]
    seeds = None if seed is None else count(checked_seed(seed))

    def advisor_for(opponent: Agent) -> Agent:
        return opponent if opponent in networks or not networks else networks[0]

    def create(given: dict[str, Any]) -> dict[str, Any]:
        asked = _NewTable.parse(given)
        if (opponent := opponents.get(asked.opponent or next(iter(opponents)))) is None:
            raise unknown("opponent", str(asked.opponent), opponents)
        rounds, id = usual_rounds if asked.rounds is None else asked.rounds, secrets.token_hex(16)
        with lock:
            own_seed = next(seeds) % (MAX_SEED + 1) if seeds else secrets.randbelow(MAX_SEED + 1)
            tables[id] = table = Table(opponent, advisor_for(opponent), rounds, asked.first, own_seed)
            if len(tables) > MAX_TABLES:
                del tables[next(iter(tables))]
            return {"id": id, **table.view()}

    def at_table(act: Callable[[Table, dict[str, Any]], Any]) -> Callable[..., Any]:
        def answer(given: dict[str, Any], id: str) -> dict[str, Any]:
            with lock:
                if id not in tables:
                    raise HTTPException(404, "this game is no longer on the server: start a new one")
                # Last, so that the table that has been idle longest is the first to go.
                tables[id] = table = tables.pop(id)
                return act(table, given) or {"id": id, **table.view()}

        return answer

    # So that nothing compiles during a person's first move.
    for each in opponents.values():
        each.act(game.new(0))
        Table(each, advisor_for(each), first=False, seed=0).view()
    setup = {"game": game.name, "opponents": list(opponents), "rounds": usual_rounds}
    routes = [
        api("setup", lambda _: setup),
        api("tables", create, "POST"),
        api("tables/{id}", at_table(lambda *_: None)),
        api("tables/{id}/hint", at_table(lambda table, _: table.hint())),
        api("tables/{id}/move", at_table(lambda table, given: table.move(_Move.parse(given).action)), "POST"),
        api("tables/{id}/undo", at_table(lambda table, _: table.undo()), "POST"),
        api("tables/{id}/next", at_table(lambda table, _: table.next_round()), "POST"),
    ]
    return application("play", routes)


def _opponents(game: Game, named: Sequence[Agent | Source]) -> dict[str, Agent]:
    """Those named, the bundled ones, the newest under `runs` that can play this game, then the bots."""
    agents = [each.playing(game) if isinstance(each, Agent) else load(each, game) for each in named]
    runs = [(summary(path), path) for path in find_runs(Path("runs")).values()]
    own = sorted((-found["updated"], path) for found, path in runs if found["subject"] == game.name)
    for source in [*games.bundled(game.name), *(path.as_posix() for _, path in own[:_MOST_RUNS_OFFERED])]:
        with suppress(InputError):
            agents.append(load(source, game))
    agents += [load(name, game) for name in reversed(bot_names(game))]
    return {agent.name: agent for agent in agents}
