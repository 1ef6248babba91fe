"""Finds the agent that a user names: a bot, a run folder, an agent file or a `.evolution` file."""

import os
from pathlib import Path

from playmill import games
from playmill.agents.agent import Agent, Bot, bot_names
from playmill.agents.agent_file import load_agent
from playmill.agents.racers import load_racer
from playmill.engine.game import Game
from playmill.errors import InputError, unknown
from playmill.files import Source

AGENT_FILE = "agent.safetensors"


def games_with_bot(name: object) -> list[Game]:
    # Building every game takes longer than loading an agent.
    if not isinstance(name, str) or not name.isalpha():
        return []
    return [game for game in map(games.make, games.names()) if name in bot_names(game)]


def is_racer_file(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".evolution", ".json"))


def load(source: Source, game: Game | Source | None = None, *, seed: int | None = None) -> Agent:
    """A bot or a bundled agent by its name, or the agent in a run folder or file.

    `seed` fixes what `act` samples.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"an agent is named by a bot's name or a path, not by {type(source).__name__}")
    game = None if game is None else games.as_game(game)
    homes = [game] if game and source in bot_names(game) else games_with_bot(source)
    if homes:
        if game is None and len(homes) > 1:
            raise InputError(f"several games have a bot named {source!r}: name the game too")
        return Bot(str(source), game or homes[0], seed)
    path = Path(source).expanduser()
    if path.is_dir():
        path /= AGENT_FILE
        if not path.exists():
            raise InputError(f"{source} is not a run folder: it has no {AGENT_FILE}")
    elif not path.exists():
        if path.name != str(source) or path.suffix:
            raise InputError(f"{source}: no such run folder or agent file")
        candidates = [game] if game else list(map(games.make, games.names()))
        shipped = {name: file for each in candidates for name, file in games.bundled(each.name).items()}
        if path.name not in shipped:
            known = {name: 0 for each in candidates for name in bot_names(each)} | shipped
            raise unknown("bot or path", str(source), known)
        path = shipped[path.name]
    agent = load_racer(path, str(source)) if is_racer_file(path) else load_agent(path, str(source), seed)
    return agent.playing(game) if game else agent
