"""DreamerV3's state model: a block GRU, and categorical variables that are guessed or seen."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from playmill.agents.dreamer.distributions import drawn, mixed_odds
from playmill.agents.dreamer.layers import Activation, Affine, Latent, Layer, hidden_layers, one_hot
from playmill.agents.dreamer.settings import ModelSettings

# As strong, at the start, as each of the other two inputs.
_ACTION_GAIN = 0.3


class _Layers(NamedTuple):
    """Those that are used at each step."""

    recurrent: Layer
    codes: Layer
    shared: Layer
    own: Layer
    gates: Layer
    context: Layer
    posterior: Layer


class _Gates(nn.Module):
    def forward(self, gates: Tensor, old: Tensor) -> Tensor:
        reset, candidate, update = gates.chunk(3, -1)
        return old.lerp((reset.sigmoid() * candidate).tanh(), (update - 1).sigmoid())


class Dynamics(nn.Module):
    """An episode starts from a recurrent state of zeros, class 0 of each variable, and an action of zeros."""

    def __init__(self, settings: ModelSettings, actions: int, embedding: int) -> None:
        super().__init__()
        self._blocks, self._grid = settings.blocks, (settings.latents, settings.classes)
        size, width, codes = settings.recurrent, settings.hidden, settings.latents * settings.classes
        block = size // settings.blocks
        self.recurrent, self.codes = Affine(size, width), Affine(codes, width)
        self.action, self.mixing = Affine(actions, width, _ACTION_GAIN), Activation(width)
        self.shared, self.own = Affine(width, size), Affine(block, block, blocks=settings.blocks)
        self.inner = Activation(size)
        self.gates = Affine(block, 3 * block, blocks=settings.blocks)
        self.gating = _Gates()
        self.prior = nn.Sequential(*hidden_layers(size, width, 1), Affine(width, codes))
        self.context, self.sight = Affine(size, width), Affine(embedding, width)
        self.seeing, self.posterior = Activation(width), Affine(width, codes)
        self._layers = _Layers(*(getattr(self, name) for name in _Layers._fields))
        self.first_places: Tensor
        self.register_buffer(
            "first_places", torch.arange(0, codes, settings.classes, device="cpu"), persistent=False
        )

    def guess(self, recurrent: Tensor) -> Tensor:
        """The prior's odds: [rows, variables, classes]."""
        return mixed_odds(self.prior(recurrent).unflatten(1, self._grid))

    def imagine(self, latent: Latent, actions: Tensor, noise: Tensor) -> Latent:
        recurrent = self._advance(self._layers, latent, self.action(actions))
        return Latent(recurrent, drawn(self.guess(recurrent), noise) + self.first_places)

    def see(self, latent: Latent, actions: Tensor, embedding: Tensor, noise: Tensor) -> Latent:
        """The state after `actions`, given what was then observed."""
        recurrent = self._advance(self._layers, latent, self.action(actions))
        odds = self._seen(self._layers, recurrent, self.sight(embedding))
        return Latent(recurrent, drawn(odds, noise) + self.first_places)

    def follow(
        self, first: Tensor, actions: Tensor, embedding: Tensor, noise: Tensor
    ) -> tuple[Latent, Tensor]:
        """`see` along sequences, for training: one-hot states and the posterior's odds, a row to each step.

        `first` and `noise` are [time, sequences, ...], and the others have those two axes joined.
        """
        steps, rows = first.shape
        layers = _Layers(*(getattr(self, name).for_sequence(steps, rows) for name in _Layers._fields))
        pushes, sights = self.action(actions).split(rows), self.sight(embedding).split(rows)
        start = one_hot(self.first_places.expand(rows, -1), self.codes.weight)
        latent, latents, odds = Latent(start.new_zeros(rows, len(self.inner.scale)), start), [], []
        for fresh, push, sight, uniform in zip(first.unsqueeze(2), pushes, sights, noise, strict=True):
            latent = Latent(latent.recurrent.masked_fill(fresh, 0), start.where(fresh, latent.codes))
            recurrent = self._advance(layers, latent, push)
            odds.append(self._seen(layers, recurrent, sight))
            fixed = odds[-1].detach()
            # The sample, with the gradient of its odds.
            codes = (odds[-1] - fixed).flatten(1).to(start.dtype)
            latent = Latent(
                recurrent, codes + one_hot(drawn(fixed, uniform) + self.first_places, self.codes.weight)
            )
            latents.append(latent)
        return Latent(*map(torch.cat, zip(*latents, strict=True))), torch.cat(odds)

    def places(self, codes: Tensor) -> Tensor:
        return codes.unflatten(1, self._grid).argmax(2) + self.first_places

    def _advance(self, layers: _Layers, latent: Latent, push: Tensor) -> Tensor:
        mixed = self.mixing(layers.recurrent(latent.recurrent) + layers.codes(latent.codes) + push)
        blocks = self._split(latent.recurrent)
        inner = self.inner(layers.shared(mixed) + _joined(layers.own(blocks)))
        return _joined(self.gating(layers.gates(self._split(inner)), blocks))

    def _seen(self, layers: _Layers, recurrent: Tensor, sight: Tensor) -> Tensor:
        return mixed_odds(
            layers.posterior(self.seeing(layers.context(recurrent) + sight)).unflatten(1, self._grid)
        )

    def _split(self, rows: Tensor) -> Tensor:
        return rows.view(len(rows), self._blocks, -1).transpose(0, 1)


def _joined(blocks: Tensor) -> Tensor:
    return blocks.transpose(0, 1).flatten(1)
