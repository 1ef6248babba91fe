"""From observations to one embedding, and from a state back to observations."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from playmill.agents.dreamer.distributions import symlog
from playmill.agents.dreamer.layers import (
    Activation,
    Affine,
    FromLatent,
    Head,
    Latent,
    hidden_layers,
    in_parts,
)
from playmill.agents.dreamer.settings import ModelSettings
from playmill.agents.dreamer.spaces import Spaces
from playmill.errors import InputError

_SMALLEST_SIDE, _IMAGES_AT_ONCE = 4, 256


class Convolution(nn.Module):
    """On images whose channels are last in memory, which is what processors and GPUs are fastest at."""

    def __init__(
        self, inputs: int, outputs: int, side: int, padding: int, stride: int = 1, up: bool = False
    ) -> None:
        super().__init__()
        first, last = (inputs, outputs) if up else (outputs, inputs)
        self.weight = nn.Parameter(torch.empty(first, side, side, last))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.spread = (stride if up else 1) / (side * inputs**0.5)
        self._side, self._stride, self._padding, self._up = side, stride, padding, up

    def forward(self, images: Tensor) -> Tensor:
        """Of [images, height, width, channels]."""
        side, stride, padding = self._side, self._stride, self._padding
        if images[..., 0].numel() <= stride**2 * len(self.bias) and not self._up:
            # For a few pixels, oneDNN spends longer on rearranging the weights than on the product.
            padded = functional.pad(images, (0, 0, *[padding] * 4)) if padding else images
            windows = padded.unfold(1, side, stride).unfold(2, side, stride).permute(0, 1, 2, 4, 5, 3)
            return functional.linear(windows.flatten(3), self.weight.flatten(1), self.bias)
        convolve = functional.conv_transpose2d if self._up else functional.conv2d
        planes = convolve(
            images.permute(0, 3, 1, 2), self.weight.permute(0, 3, 1, 2), self.bias, stride, padding
        )
        return planes.permute(0, 2, 3, 1)


class _ImageActivation(nn.Module):
    """Normalises each whole image, in a quarter of the time that each pixel's few channels would take."""

    def forward(self, images: Tensor) -> Tensor:
        return functional.silu(torch.layer_norm(images, images.shape[1:]))


def _stages(shape: tuple[int, ...], settings: ModelSettings) -> tuple[list[int], tuple[int, int, int]]:
    """The channels after each convolution, and the last one's height, width and channels."""
    stride, channels = int(settings.patch), [settings.depth]
    while min(shape[:2]) >= 2 * stride * _SMALLEST_SIDE:
        stride, channels = 2 * stride, [*channels, 2 * channels[-1]]
    if shape[0] % stride or shape[1] % stride:
        raise InputError(f"an image of {shape[1]}×{shape[0]} needs sides that are multiples of {stride}")
    return channels, (shape[0] // stride, shape[1] // stride, channels[-1])


def _vector_sizes(spaces: Spaces, settings: ModelSettings) -> tuple[int, int]:
    """The count of numbers, and the width of layers for them: a few numbers get a small network."""
    numbers = sum(map(math.prod, spaces.vectors.values()))
    return numbers, min(settings.hidden, 32 * (2 + numbers // 8)) if numbers else 0


def _patches(images: Tensor, patch: int) -> Tensor:
    """Bytes with a border of half a patch, and each patch's pixels as the channels of one.

    A 2×2 convolution on these equals one of stride `patch` and twice that side, and is twice as fast as
    one on three channels.
    """
    padded = functional.pad(images, (0, 0, *[patch // 2] * 4))
    count, height, width, _ = padded.shape
    return padded.view(count, height // patch, patch, width // patch, -1).transpose(2, 3).flatten(3)


class Standardiser(nn.Module):
    """Symlog tames large numbers but leaves small ones, such as a pole's angle, too small to matter to the
    model. So each is also measured from its mean, by its spread, which the learner tracks."""

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.moments = nn.Parameter(torch.zeros(2, numbers))
        """The means, and the spreads' logarithms."""

    def forward(self, numbers: Tensor) -> Tensor:
        mean, log_spread = self.moments.detach().float()
        return symlog((symlog(numbers) - mean) / log_spread.exp())

    def measured(self, numbers: Tensor) -> Tensor:
        variance, mean = torch.var_mean(symlog(numbers), 0, correction=0)
        # The floor keeps a constant, and bfloat16's rounding of the mean, from being blown up.
        return torch.stack([mean, (variance + (mean / 32).square() + 1e-4).log() / 2])


class Encoder(nn.Module):
    def __init__(self, spaces: Spaces, settings: ModelSettings) -> None:
        super().__init__()
        self._spaces, self._patch = spaces, settings.patch
        numbers, width = _vector_sizes(spaces, settings)
        # First, so that its moments are the start of the flat weights.
        self.standardiser = Standardiser(numbers)
        self.vectors = nn.Sequential(*hidden_layers(numbers, width, 2 if numbers else 0))
        self.images, self.image_size = nn.ModuleList(), 0
        for shape in spaces.images.values():
            channels, last = _stages(shape, settings)
            layers = [Convolution(shape[2] * settings.patch**2, channels[0], 2, 0)]
            layers += [Convolution(each // 2, each, 4, 1, 2) for each in channels[1:]]
            self.images.append(
                nn.Sequential(*(each for layer in layers for each in (layer, _ImageActivation())))
            )
            self.image_size += math.prod(last)
        self.size = self.image_size + width

    def inputs(self, observations: Mapping[str, Tensor], dtype: torch.dtype) -> list[Tensor]:
        """Each image in patches, from −½ to ½; then all vectors, standardised. A decoder aims at these."""
        parts = [
            _patches(observations[name], self._patch).to(dtype).mul_(1 / 255).sub_(0.5)
            for name in self._spaces.images
        ]
        if self._spaces.vectors:
            parts.append(self.standardiser(self.numbers(observations)).to(dtype))
        return parts

    def numbers(self, observations: Mapping[str, Tensor]) -> Tensor:
        parts = (observations[name] for name in self._spaces.vectors)
        return torch.cat([each.reshape(len(each), -1) for each in parts], 1).float()

    def forward(self, inputs: list[Tensor]) -> Tensor:
        parts = [
            in_parts(layers, image, _IMAGES_AT_ONCE).flatten(1)
            for layers, image in zip(self.images, inputs, strict=False)
        ]
        return torch.cat([*parts, self.vectors(inputs[-1])] if self._spaces.vectors else parts, 1)


class _ImageDecoder(nn.Module):
    def __init__(self, shape: tuple[int, ...], settings: ModelSettings) -> None:
        super().__init__()
        channels, self._smallest = _stages(shape, settings)
        first = FromLatent(settings.recurrent, settings.latents * settings.classes, settings.hidden)
        self.dense = nn.Sequential(
            first, Activation(settings.hidden), Affine(settings.hidden, math.prod(self._smallest))
        )
        layers = [Convolution(each, each // 2, 4, 1, 2, up=True) for each in channels[:0:-1]]
        layers.append(Convolution(channels[0], shape[2] * settings.patch**2, 2, 1))
        layers[-1].spread *= 0.1
        self.layers = nn.Sequential(*(each for layer in layers for each in (_ImageActivation(), layer)))

    def forward(self, latent: Latent) -> Tensor:
        return in_parts(self.layers, self.dense(latent).view(-1, *self._smallest), _IMAGES_AT_ONCE)


class Decoder(nn.Module):
    """Of all that the objective rebuilds."""

    def __init__(self, spaces: Spaces, settings: ModelSettings) -> None:
        super().__init__()
        shapes = spaces.images.values() if settings.objective == "decoder" else ()
        self.parts = nn.ModuleList(_ImageDecoder(shape, settings) for shape in shapes)
        numbers, width = _vector_sizes(spaces, settings)
        if numbers and settings.objective != "barlow":
            first = FromLatent(settings.recurrent, settings.latents * settings.classes, width)
            self.parts.append(Head(first, 2, numbers, 1.0))

    def forward(self, latent: Latent) -> list[Tensor]:
        """Like the last of `Encoder.inputs`."""
        return [part(latent) for part in self.parts]
