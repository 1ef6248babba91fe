"""All of Dreamer's networks. Their weights are views of one flat tensor, so a snapshot is one array."""

import numpy as np
import torch
from torch import Tensor, nn

from playmill.agents.dreamer.distributions import Choice, Normal
from playmill.agents.dreamer.dynamics import Dynamics
from playmill.agents.dreamer.layers import Activation, Affine, FromLatent, Head, Latent
from playmill.agents.dreamer.senses import Convolution, Decoder, Encoder
from playmill.agents.dreamer.settings import ModelSettings
from playmill.agents.dreamer.spaces import Spaces
from playmill.agents.weights import require_fit
from playmill.errors import InputError
from playmill.files import Arrays

MAX_WEIGHTS = 500_000_000
_ALIGNMENT = 32


class Model(nn.Module):
    """It holds no memory, and cannot run, until it is given weights with `use`."""

    def __init__(self, spaces: Spaces, settings: ModelSettings) -> None:
        super().__init__()
        self.spaces, self.settings = spaces, settings
        with torch.device("meta"):
            self.encoder = Encoder(spaces, settings)
            self.dynamics = Dynamics(settings, spaces.actions, self.encoder.size)
            self.actor = self._head(settings.layers, spaces.actions * (1 if spaces.discrete else 2), 0.01)
            self.outcome = self._head(1, settings.bins + 1, 0)
            self.decoder = Decoder(spaces, settings)
            agreed = {"mixed": self.encoder.image_size, "barlow": self.encoder.size}.get(settings.objective)
            self.projector = self._from_latent(agreed) if agreed else None
            # Last, so that its weights are the end of the flat tensor.
            self.critic = self._head(settings.layers, settings.bins, 0)
        self.size = sum(sizes_of(self))
        if self.size > MAX_WEIGHTS:
            raise InputError(f"the network would have {self.size:,} weights; the limit is {MAX_WEIGHTS:,}")

    def initial_weights(self, seed: int) -> np.ndarray:
        weights, generator = torch.zeros(self.size), torch.Generator().manual_seed(seed)
        self.use(weights)
        for layer in self.modules():
            if isinstance(layer, Affine | Convolution | FromLatent):
                layer.weight.data.normal_(generator=generator).mul_(layer.spread)
            elif isinstance(layer, Activation):
                layer.scale.data.fill_(1)
        return weights.numpy()

    def use(self, weights: Tensor) -> None:
        """Without a copy, and in their type and place."""
        self.weights = weights
        self.dynamics.first_places = self.dynamics.first_places.to(weights.device)
        bind(self, weights)

    def arrays(self) -> Arrays:
        return {name: each.detach().numpy() for name, each in self.named_parameters()}

    def load(self, arrays: Arrays) -> None:
        require_fit(self, arrays)
        self.use(torch.zeros(self.size))
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def policy(self, outputs: Tensor) -> Choice | Normal:
        """From the actor's."""
        return (Choice if self.spaces.discrete else Normal)(outputs)

    def outcomes(self, latent: Latent) -> tuple[Tensor, Tensor]:
        """Logits: of the reward for reaching each state, and of the game going on from it."""
        outputs = self.outcome(latent).float()
        return outputs[:, 1:], outputs[:, 0]

    @property
    def noise_size(self) -> int:
        """Uniform numbers for one step: those of the latent variables, then the action's."""
        return self.settings.latents + (1 if self.spaces.discrete else self.spaces.actions)

    def _from_latent(self, outputs: int) -> FromLatent:
        return FromLatent(self.settings.recurrent, self.settings.latents * self.settings.classes, outputs)

    def _head(self, layers: int, outputs: int, gain: float) -> Head:
        return Head(self._from_latent(self.settings.hidden), layers, outputs, gain)


def sizes_of(module: nn.Module) -> list[int]:
    """The room that each parameter has in a flat tensor. Each starts on a cache line."""
    return [each.numel() + -each.numel() % _ALIGNMENT for each in module.parameters()]


def bind(module: nn.Module, weights: Tensor) -> None:
    parts = zip(list(module.named_parameters()), weights.split(sizes_of(module)), strict=True)
    for (name, old), part in parts:
        owner, _, own_name = name.rpartition(".")
        setattr(module.get_submodule(owner), own_name, nn.Parameter(part[: old.numel()].view(old.shape)))
