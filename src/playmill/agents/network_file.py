"""A PyTorch agent's part of the agent file."""

from typing import Any

import torch
from pydantic import Field
from torch import nn

from playmill.agents.network import Network, NetworkSettings, Sizes
from playmill.agents.network_agent import NetworkAgent, Outputs
from playmill.agents.q_head import MAX_ATOMS, QHead
from playmill.agents.weights import require_fit
from playmill.engine.game import Game
from playmill.files import Arrays
from playmill.settings import Settings


class _Header(Settings):
    network: NetworkSettings
    atoms: int | None = Field(ge=2, le=MAX_ATOMS)
    greedy: bool
    outputs: Outputs = "logits"


def _modules(agent: NetworkAgent) -> nn.Module:
    return nn.ModuleDict({"network": agent.network} | ({"q": agent.q_head} if agent.q_head else {}))


def contents_of(agent: NetworkAgent) -> tuple[dict[str, Any], Arrays]:
    header = _Header(
        network=agent.network.settings,
        atoms=len(agent.q_head.support) if agent.q_head else None,
        greedy=agent.greedy,
        outputs=agent.outputs,
    )
    return header.model_dump(), {
        name: tensor.numpy() for name, tensor in _modules(agent).state_dict().items()
    }


def agent_of(
    name: str, game: Game, described: dict[str, Any], weights: Arrays, seed: int | None
) -> NetworkAgent:
    header, sizes = _Header.parse(described), Sizes.of(game)
    head = QHead(sizes, header.network.width, header.atoms, game.return_range, None) if header.atoms else None
    agent = NetworkAgent(
        name, game, Network(sizes, header.network, None), head, header.greedy, seed, header.outputs
    )
    modules = _modules(agent)
    require_fit(modules, weights)
    modules.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return agent
