"""The agent file: a network's weights, with all that is needed to play them in the header."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import nn

from playmill import games
from playmill.agents.network import Network, NetworkSettings, Sizes
from playmill.agents.network_agent import NetworkAgent, Outputs
from playmill.agents.q_head import MAX_ATOMS, QHead
from playmill.errors import InputError
from playmill.files import load_arrays, save_arrays
from playmill.settings import Settings

_KIND, _VERSION = "agent", 1


class _Header(Settings):
    game: str
    game_version: int
    options: dict[str, Any]
    network: NetworkSettings
    atoms: int | None = Field(ge=2, le=MAX_ATOMS)
    greedy: bool
    outputs: Outputs = "logits"


def _modules(agent: NetworkAgent) -> nn.Module:
    return nn.ModuleDict({"network": agent.network} | ({"q": agent.q_head} if agent.q_head else {}))


def save_agent(agent: NetworkAgent, path: Path) -> None:
    header = _Header(
        game=agent.game.name,
        game_version=agent.game.version,
        options=agent.game.options.model_dump(),
        network=agent.network.settings,
        atoms=len(agent.q_head.support) if agent.q_head else None,
        greedy=agent.greedy,
        outputs=agent.outputs,
    )
    weights = {name: tensor.numpy() for name, tensor in _modules(agent).state_dict().items()}
    save_arrays(path, _KIND, _VERSION, header.model_dump(), weights)


def load_agent(path: Path, name: str, seed: int | None) -> NetworkAgent:
    described, weights = load_arrays(path, _KIND, _VERSION)
    try:
        header = _Header.parse(described)
        game = games.make(header.game, **header.options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if header.game_version != game.version:
        raise InputError(f"{path} plays version {header.game_version} of {game.name}, not {game.version}")
    sizes, width = Sizes.of(game), header.network.width
    head = QHead(sizes, width, header.atoms, game.return_range, None) if header.atoms else None
    network = Network(sizes, header.network, None)
    agent = NetworkAgent(name, game, network, head, header.greedy, seed, header.outputs)
    modules = _modules(agent)
    expected = {name: tuple(tensor.shape) for name, tensor in modules.state_dict().items()}
    if expected != {name: array.shape for name, array in weights.items()}:
        raise InputError(f"{path}: its weights do not fit the network and game that its header names")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"{path}: some of its weights are not finite")
    modules.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return agent
