"""The agent file: a network's weights, with all that is needed to play them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field

from playmill import games
from playmill.agents.agent import Agent
from playmill.agents.dense_agent import DenseAgent
from playmill.engine.game import Game
from playmill.engine.lane_network import parameter_count
from playmill.errors import InputError
from playmill.files import Arrays, as_arrays, load_arrays, save_arrays, take_bytes
from playmill.settings import Settings

_KIND, _VERSION = "agent", 1
_GAME_FILE = "file:"
LIVE = "live"
"""In place of a game's name."""


class _GameHeader(Settings):
    game: str
    game_version: int
    options: dict[str, Any]


class _DenseHeader(Settings):
    shape: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=2)


class Storable(Protocol):
    name: str

    def identity(self) -> dict[str, Any]:
        """What it plays."""

    def files(self) -> Mapping[str, bytes]:
        """Those that its game reads."""

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        """Its own part of the header, and its weights."""

    def is_sound(self) -> bool:
        """Whether its numbers are finite."""


def save_agent(agent: Storable, path: Path) -> None:
    header, weights = agent.contents()
    save_arrays(
        path, _KIND, _VERSION, agent.identity() | header, weights | as_arrays(agent.files(), _GAME_FILE)
    )


def read_agent(path: Path) -> tuple[dict[str, Any], Arrays, dict[str, bytes]]:
    """Its header, weights and files."""
    described, weights = load_arrays(path, _KIND, _VERSION)
    files = take_bytes(weights, _GAME_FILE)
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"{path}: some of its weights are not finite")
    return described, weights, files


def load_agent(path: Path, name: str, seed: int | None) -> Agent:
    described, weights, files = read_agent(path)
    try:
        if described.get("game") == LIVE:
            raise InputError("it drives a live game: use `playmill live run`")
        header = _GameHeader.parse({key: described.pop(key, None) for key in _GameHeader.model_fields})
        game = games.from_options(header.game, header.options, kept=files)
        if header.game_version != game.version:
            raise InputError(f"it plays version {header.game_version} of {game.name}, not {game.version}")
        if "shape" in described:
            return _dense_agent(name, game, _DenseHeader.parse(described).shape, weights)
        # Only now, so that other agents play without PyTorch's import time.
        if "world_model" in described:
            from playmill.agents.dreamer.agent import DreamerAgent

            return DreamerAgent.of(name, game, described, weights, seed)
        from playmill.agents.network_file import agent_of

        return agent_of(name, game, described, weights, seed)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _dense_agent(name: str, game: Game, shape: tuple[int, ...], weights: Arrays) -> DenseAgent:
    genome, source = (weights.get(key, np.zeros(0)) for key in ("genome", "source"))
    agent = DenseAgent(name, game, shape, genome.astype(float), source.tobytes())
    if genome.shape != (parameter_count(shape),) or not agent.fits():
        raise InputError("its weights do not fit the network and game that its header names")
    return agent
