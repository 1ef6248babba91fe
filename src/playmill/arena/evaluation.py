"""`playmill.evaluate` and `playmill.exploitability`: how well an agent plays."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from playmill.agents.agent import Agent, FunctionPlayer, Player, bot_names
from playmill.agents.loading import games_with_bot, load
from playmill.arena.best_response import exploitability_of
from playmill.arena.game_tree import is_small
from playmill.arena.intervals import mean_interval, rate_interval
from playmill.arena.lap_tests import USUAL_TRIES, lap_test
from playmill.arena.matches import play
from playmill.engine.game import Game
from playmill.engine.state import State
from playmill.engine.streams import checked_seed
from playmill.errors import InputError, whole_number
from playmill.files import Source
from playmill.games import as_game, with_settings
from playmill.games.racing.options import Options as RacingOptions

Entrant = Agent | Source | Callable[[State], Any]
USUAL_GAMES, _USUAL_EPISODES, MAX_GAMES = 10_000, 100, 10_000_000


class Result(dict[str, Any]):
    """What `playmill eval --json` prints. Keys can be read as attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]


def evaluate(
    agent: Entrant,
    against: Entrant | None = None,
    games: int | None = None,
    *,
    game: Game | Source | None = None,
    seed: int | None = 0,
    greedy: bool | None = None,
    settings: Mapping[str, Any] | None = None,
    plot: Source | None = None,
) -> Result:
    """Play `games` games. With two players each deal is played from both seats.

    `against` defaults to the game's strongest bot, and `game` to the one that the agents were made for.
    `settings` changes that game's options. `greedy` overrides whether `agent` takes its likeliest action.
    For racing, `games` is the tries on each track, and `plot` a PNG or GIF file to show the first in.
    """
    game = with_settings(
        as_game(game) if isinstance(game, Game) else game_of(agent, against, named=game), settings
    )
    racing = isinstance(game.options, RacingOptions)
    usual = USUAL_TRIES if racing else USUAL_GAMES if game.compiled else _USUAL_EPISODES
    games, seed = whole_number("games", usual if games is None else games, 1, MAX_GAMES), checked_seed(seed)
    if plot is not None and not racing:
        raise InputError(f"only racing has a plot, and this is {game.name}")
    first = _seated(agent, game)
    if greedy is not None and isinstance(first, Agent):
        first = first.acting(greedy)
    if game.players == 1 and against is not None:
        raise InputError(f"{game.name} has one player, so there is nobody to play against")
    result = Result(agent=first.name, game=game.name, options=first.game.options.plain(), games=games)
    if racing:
        return Result(result | lap_test(first, games, seed, None if plot is None else Path(plot)))
    if game.players > 1 and against is None:
        against = bot_names(game)[-1]
    others = [] if against is None else [_seated(against, game)] * (game.players - 1)
    returns, capped = play(game, [first, *others], games, seed)
    deals = np.arange(games) // game.players
    if not others:
        result.update({"return": float(returns.mean()), "return_ci": mean_interval(returns, deals)})
        return result
    scores = (np.sign(returns) + 1) / 2
    result.update(
        against=others[0].name,
        win_rate=float(scores.mean()),
        win_rate_ci=rate_interval(scores, deals),
        margin=float(returns.mean()),
        margin_ci=mean_interval(returns, deals),
        capped=float(capped.mean()),
    )
    # A function shows only its actions here, and not the odds behind them.
    if isinstance(first, Agent) and is_small(game):
        result.update(exploitability_of(first))
    return result


def exploitability(agent: Entrant, game: Game | Source | None = None) -> float:
    """What a perfect opponent gains against `agent.policy`, averaged over the seats: half of NashConv.

    A function must give a probability for each action id. A game that is too large is refused.
    """
    game = as_game(game) if isinstance(game, Game) else game_of(agent, named=game)
    return exploitability_of(_seated(agent, game))["exploitability"]


def game_of(*entrants: Entrant | None, named: Source | None = None) -> Game:
    """The game of the first entrant that has one of its own; else the one `named`, or that has these bots."""
    default = None if named is None else as_game(named)
    shared: list[Game] | None = None
    for entrant in entrants:
        if entrant is None or callable(entrant):
            continue
        if default and entrant in bot_names(default):
            continue
        if homes := games_with_bot(entrant):
            shared = [game for game in shared or homes if game in homes]
            continue
        own = (entrant if isinstance(entrant, Agent) else load(entrant)).game
        return own if default is None or default.name == own.name else default
    candidates = [default] if default else shared or []
    if len(candidates) != 1:
        raise InputError("these players do not tell which game is meant: name the game too")
    return candidates[0]


def _seated(entrant: Entrant, game: Game) -> Player:
    if isinstance(entrant, Agent):
        return entrant.playing(game)
    return FunctionPlayer(entrant, game) if callable(entrant) else load(entrant, game)
