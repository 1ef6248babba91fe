"""Brings networks in from AI Learns To Drive, and takes them back."""

import gzip
from pathlib import Path

from playmill import games
from playmill.agents.agent import Agent
from playmill.agents.dense_agent import DenseAgent
from playmill.errors import InputError
from playmill.files import read_input, write_output
from playmill.games.racing.evolution_file import Racer, read_racer, written_racer
from playmill.games.racing.options import Options


def load_racer(path: Path, name: str) -> DenseAgent:
    data = read_input(path)
    try:
        racer = read_racer(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return DenseAgent(
        name, games.from_options("racing", racer.options.plain()), racer.shape, racer.genome, data
    )


def save_racer(agent: Agent, path: Path, compressed: bool) -> None:
    if not isinstance(agent, DenseAgent) or not isinstance(agent.game.options, Options):
        raise InputError(f"{agent.name}: only a racing network made by evolution fits a .evolution file")
    data = written_racer(Racer(agent.game.options, agent.shape, agent.genome), path.stem, agent.source)
    write_output(path, gzip.compress(data, mtime=0) if compressed else data)
