"""The policy and critic network. A game's interchangeable groups, such as colours, share its weights."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from playmill.agents.scales import Scales
from playmill.engine.contract import FEATURES, HIDDEN, SURPRISE, Continuous, Groups
from playmill.engine.game import Game
from playmill.errors import InputError
from playmill.settings import Settings

ILLEGAL = -1e9
"""The logit of an illegal action in training. With −∞, gradients would be NaN."""
_FIRST_LOG_SPREAD = -0.5


class NetworkSettings(Settings):
    width: int = Field(64, ge=1, le=4096)
    """Units in each layer, for each group."""
    layers: int = Field(2, ge=1, le=16)
    """Hidden layers."""
    activation: Literal["relu", "tanh"] = "relu"
    """Of those layers. `tanh` starts out nearly linear, which suits control tasks."""
    context: int = Field(64, ge=1, le=4096)
    """Units of the block through which groups see each other. Unused without groups."""
    critic: int = Field(32, ge=0, le=4096)
    """Units of the critic's own branch, for each group; 0 for no critic."""
    normalise: bool = False
    """PPO scales each feature, and the values, by their spread in training."""

    def training_bytes(self, groups: int, rows: int) -> int:
        """About what the activations and their gradients take in a step over `rows` states."""
        return rows * 12 * (groups * (self.layers * self.width + self.critic) + self.context)


@dataclass(frozen=True)
class Sizes:
    """All that a network needs to know of a game. The number of groups does not change its weights."""

    groups: int
    features: int
    hidden: int
    surprises: int
    group_actions: int
    other_actions: int
    continuous: bool = False
    """Then the outputs are the means of normal distributions, and not logits."""

    @classmethod
    def of(cls, game: Game) -> "Sizes":
        actions, features = game.action_size, game.observations[FEATURES]
        if len(features.shape) != 1 or features.dtype != np.float32:
            raise InputError(f"{game.name}: this network needs a vector of float32 features")
        groups = game.groups or Groups(1, actions)
        size = {name: each.shape[0] // groups.count for name, each in game.observations.items()}
        return cls(
            groups=groups.count,
            features=size[FEATURES],
            hidden=size.get(HIDDEN, 0),
            surprises=size.get(SURPRISE, 0),
            group_actions=groups.actions,
            other_actions=actions - groups.count * groups.actions,
            continuous=isinstance(game.actions, Continuous),
        )


class Encoding(NamedTuple):
    """What the network makes of the mover's own view."""

    groups: Tensor
    """[batch, groups, width]"""
    whole: Tensor
    """[batch, width]: their mean."""


class Dense(nn.Module):
    """A linear layer that starts orthogonal. Without a `generator`, its weights are left to be loaded."""

    def __init__(
        self, inputs: int, outputs: int, gain: float, generator: torch.Generator | None, bias: bool = True
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        if generator:
            nn.init.orthogonal_(self.weight, gain, generator)

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.weight, self.bias)


class Network(nn.Module):
    def __init__(self, sizes: Sizes, settings: NetworkSettings, generator: torch.Generator | None) -> None:
        super().__init__()
        self.sizes, self.settings = sizes, settings
        self._activate = {"relu": torch.relu_, "tanh": torch.tanh_}[settings.activation]
        width, relu = settings.width, math.sqrt(2)
        inputs = [sizes.features] + [width] * (settings.layers - 1)
        self.layers = nn.ModuleList(Dense(size, width, relu, generator) for size in inputs)
        if sizes.groups > 1:
            self.gather = Dense(inputs[-1], settings.context, relu, generator)
            self.scatter = Dense(settings.context, width, 0.5, generator, bias=False)
        self.group_logits = Dense(width, sizes.group_actions, 0.01, generator)
        if sizes.other_actions:
            self.other_logits = Dense(width, sizes.other_actions, 0.01, generator)
        if sizes.continuous:
            self.log_spreads = nn.Parameter(torch.full((sizes.group_actions,), _FIRST_LOG_SPREAD))
        self.scales = Scales(sizes.features) if settings.normalise else None
        if settings.critic:
            self._add_critic(generator)

    def _add_critic(self, generator: torch.Generator | None) -> None:
        sizes, width, critic = self.sizes, self.settings.width, self.settings.critic
        self.critic_view = Dense(width, critic, 1.0, generator)
        if sizes.hidden:
            self.critic_hidden = Dense(sizes.hidden, critic, 1.0, generator, bias=False)
        if sizes.groups > 1:
            self.critic_whole = Dense(critic, critic, 1.0, generator)
        self.critic_value = Dense(critic, 1, 0.1, generator)
        if sizes.surprises:
            self.outcome_worth = Dense(width, sizes.surprises, 0.0, generator)

    def start_from(self, other: "Network", name: str) -> None:
        """Take the weights of the agent `name`. Either may lack a critic."""
        pair = self.settings, other.settings
        mine, theirs = (
            each.model_dump(exclude=None if all(s.critic for s in pair) else {"critic"}) for each in pair
        )
        if mine != theirs:
            raise InputError(f"the network's settings must be those of {name}: {other.settings}")
        self.load_state_dict(other.state_dict(), strict=False)

    @property
    def device(self) -> torch.device:
        return self.group_logits.weight.device

    def tensor(self, array: np.ndarray) -> Tensor:
        """On this network's device."""
        return torch.from_numpy(array).to(self.device)

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that feed hidden units, as opposed to outputs."""
        outputs = ("group_logits", "other_logits", "critic_value", "outcome_worth")
        return [p for name, p in self.named_parameters() if p.ndim == 2 and not name.startswith(outputs)]

    def encode(self, features: Tensor) -> Encoding:
        groups = self.sizes.groups
        units = features.view(-1, self.sizes.features)
        if self.scales:
            units = self.scales(units)
        *first, last = cast(list[Dense], self.layers)
        for layer in first:
            units = self._activate(layer(units))
        if groups == 1:
            units = self._activate(last(units))
            return Encoding(units[:, None], units)
        units = units.view(-1, groups, units.shape[1])
        context = nn.functional.linear(self.gather(_pool(units)).relu_(), self.scatter.weight, last.bias)
        units = self._activate(units @ last.weight.T + context[:, None])
        return Encoding(units, _pool(units))

    def logits(self, encoding: Encoding) -> Tensor:
        """[batch, actions], not yet masked."""
        logits = self.group_logits(encoding.groups).flatten(1)
        if self.sizes.other_actions:
            logits = torch.cat([logits, self.other_logits(encoding.whole)], 1)
        return logits.float()

    def value(self, encoding: Encoding, hidden: Tensor) -> Tensor:
        """The critic. What is `hidden` from the mover enters the network here alone."""
        units = self.critic_view(encoding.groups.flatten(0, 1))
        if self.sizes.hidden:
            units = units.addmm(hidden.view(len(units), -1), self.critic_hidden.weight.T)
        units = units.relu_()
        if self.sizes.groups > 1:
            units = units.view(len(hidden), self.sizes.groups, -1).sum(1)
            units = units + self.critic_whole(units).relu_()
        values = self.critic_value(units)[:, 0].float()
        return values * self.scales.value if self.scales else values

    def worth(self, encoding: Encoding) -> Tensor:
        """What each outcome of the coming chance event is worth. Weighted by a surprise, that is the luck."""
        return self.outcome_worth(encoding.groups).flatten(1).float()


def _pool(units: Tensor) -> Tensor:
    # Not `mean`, whose backward pass divides once for every group.
    return units.sum(1) * (1 / units.shape[1])
