"""An agent's policy as an ONNX model, for a batch of any size."""

import json
import logging
import warnings
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from playmill.agents.agent import Agent
from playmill.agents.dense_agent import DenseAgent
from playmill.agents.network_agent import NetworkAgent
from playmill.engine.contract import FEATURES, Continuous
from playmill.engine.lane_network import layers_of
from playmill.engine.plain_pack import fused_of, output_scales
from playmill.errors import InputError
from playmill.extras import library

_OPSET = 18


class _Outputs(nn.Module):
    def __init__(self, agent: NetworkAgent) -> None:
        super().__init__()
        self.network = agent.network

    def forward(self, features: Tensor) -> Tensor:
        return self.network.logits(self.network.encode(features))


def _evolved(agent: DenseAgent) -> nn.Module:
    model = nn.Sequential()
    for layer in layers_of(agent.genome, agent.shape):
        model.extend([_linear(layer[:-1], layer[-1]), nn.Tanh()])
    spread = torch.eye(agent.game.action_size)[list(fused_of(agent.game).outputs)]
    return model.append(_linear(spread.numpy(), [0] * agent.game.action_size))


def _linear(weights: object, biases: object) -> nn.Module:
    layer = nn.Linear(1, 1)
    layer.weight = nn.Parameter(torch.tensor(weights, dtype=torch.float32).T.contiguous())
    layer.bias = nn.Parameter(torch.tensor(biases, dtype=torch.float32))
    return layer


class _Chooser(nn.Module):
    def __init__(self, outputs: nn.Module, kind: str) -> None:
        super().__init__()
        self.outputs, self._kind = outputs, kind

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.outputs(features).masked_fill(~mask, -torch.inf)
        action = scores.argmax(1)
        if self._kind == "logits":
            return scores.softmax(1), action
        certain = (torch.arange(mask.shape[1]) == action[:, None]).float()
        total = scores.relu().sum(1, keepdim=True)
        return torch.where(
            total > 0, scores.relu() / total, certain
        ) if self._kind == "regrets" else certain, action


class _Driver(nn.Module):
    def __init__(self, outputs: nn.Module, agent: Agent, space: Continuous) -> None:
        super().__init__()
        self.outputs, (self._low, self._high) = outputs, torch.from_numpy(space.bounds)
        scales = output_scales(agent.game) if isinstance(agent, DenseAgent) else space.middle_and_reach
        self._middle, self._reach = map(torch.from_numpy, scales)

    def forward(self, features: Tensor) -> Tensor:
        return (self._middle + self._reach * self.outputs(features)).maximum(self._low).minimum(self._high)


def onnx_of(agent: Agent) -> bytes:
    if not isinstance(agent, NetworkAgent | DenseAgent):
        raise InputError(f"{agent.name} is no plain network: only agents of ppo, cfr and evolve become ONNX")
    library("onnxscript", "onnx")
    game, outputs = agent.game, _Outputs(agent) if isinstance(agent, NetworkAgent) else _evolved(agent)
    inputs, model = {FEATURES: torch.zeros(2, *game.observations[FEATURES].shape)}, nn.Module()
    if isinstance(game.actions, Continuous):
        model, names = _Driver(outputs, agent, game.actions), ["action"]
    else:
        model, names = _Chooser(outputs, getattr(agent, "outputs", "scores")), ["policy", "action"]
        inputs["mask"] = torch.ones(2, game.action_size, dtype=torch.bool)
    with ExitStack() as quiet:
        # The exporter remarks on libraries that it could have used, and on its own insides.
        quiet.enter_context(warnings.catch_warnings(action="ignore"))
        quiet.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.WARNING)
        program = torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=names,
            dynamic_shapes=[{0: "batch"}] * len(inputs),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program
    # Each node would name its source file, by its path on this machine.
    for node in program.model.graph:
        node.metadata_props.clear()
    described = agent.identity() | {"actions": game.action_names, "greedy": getattr(agent, "greedy", True)}
    program.model.metadata_props["playmill"] = json.dumps({"format_version": 1, **described})
    return program.model_proto.SerializeToString()
