"""Dense layers. They take rows, and work in the type of their weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Layer = Callable[[Tensor], Tensor]
_ROWS_AT_ONCE = 1024


class Latent(NamedTuple):
    """States of the world model, a row to each."""

    recurrent: Tensor
    codes: Tensor
    """The categorical variables: one-hot and joined, or as the places of those ones."""

    def map(self, change: Layer) -> "Latent":
        return Latent(change(self.recurrent), change(self.codes))


def one_hot(places: Tensor, like: Tensor) -> Tensor:
    """As wide as `like` is long, and of its type."""
    return like.new_zeros(len(places), len(like)).scatter_(1, places, 1)


def _sum_of_rows(places: Tensor, weight: Tensor) -> Tensor:
    """A product with one-hot vectors only adds up a few rows."""
    return functional.embedding_bag(places, weight.detach(), mode="sum")


class _OneHotProduct(torch.autograd.Function):
    """PyTorch's own gradient of that sum takes several times as long."""

    @staticmethod
    def forward(context: Any, places: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(places, weight)
        return _sum_of_rows(places, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        places, weight = context.saved_tensors
        if not gradient.is_cpu or len(places) < len(weight) // 2:
            return None, one_hot(places, weight).T @ gradient
        # Each row of the weight adds up the gradients of the inputs that picked it.
        order = torch.from_numpy(places.numpy().astype(np.uint16).argsort(axis=None, kind="stable"))
        counts = places.flatten().bincount(minlength=len(weight))
        return None, functional.embedding_bag(
            order // places.shape[1], gradient, counts.cumsum(0) - counts, mode="sum"
        )


def _product(inputs: Tensor, weight: Tensor, offset: Tensor) -> Tensor:
    if not inputs.is_floating_point():
        sparse = _OneHotProduct.apply if torch.is_grad_enabled() else _sum_of_rows
        return sparse(inputs, weight).add_(offset)
    return (torch.addmm if weight.ndim == 2 else torch.baddbmm)(offset, inputs, weight)


class Affine(nn.Module):
    """With `blocks`, as many separate ones, on inputs of [blocks, rows, inputs]."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0, blocks: int | None = None) -> None:
        super().__init__()
        leading = () if blocks is None else (blocks,)
        self.weight = nn.Parameter(torch.empty(*leading, inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(*leading, 1, outputs))
        self.spread = gain / inputs**0.5

    def forward(self, inputs: Tensor) -> Tensor:
        return _product(inputs, self.weight, self.bias)

    def for_sequence(self, steps: int, rows: int) -> Layer:
        """Itself, to be called once at each step. The weight's gradient is then one product, and not one
        as large as the weight for each step."""
        weight, seen = self.weight.detach(), list[Tensor]()
        biases = self.bias.expand(steps, *weight.shape[:-2], rows, -1)
        offsets = iter(_LateGradient.apply(biases, self.weight, seen).unbind())

        def step(inputs: Tensor) -> Tensor:
            seen.append(inputs.detach())
            return _product(inputs, weight, next(offsets))

        return step


class _LateGradient(torch.autograd.Function):
    """The gradient of what is added to a product is also that of the product."""

    @staticmethod
    def forward(context: Any, offsets: Tensor, weight: Tensor, seen: list[Tensor]) -> Tensor:
        context.seen = seen
        return offsets.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, torch.cat(context.seen, -2).mT @ gradient.movedim(0, -3).flatten(-3, -2), None


class Activation(nn.Module):
    """Layer normalisation, then SiLU. PyTorch's RMS normalisation takes five times as long on a CPU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, inputs: Tensor) -> Tensor:
        scale = self.scale
        return functional.silu(torch.layer_norm(inputs, scale.shape, scale))


def in_parts(layers: Callable[[Any], Tensor], inputs: Tensor | Latent, rows: int) -> Tensor:
    """On a CPU, so many rows at a time, which keeps each layer's output in the cache for the next."""
    first = inputs if isinstance(inputs, Tensor) else inputs.recurrent
    if not first.is_cpu or len(first) < 2 * rows:
        return layers(inputs)
    if isinstance(inputs, Tensor):
        return torch.cat([layers(part) for part in inputs.split(rows)])
    return torch.cat(
        [layers(Latent(*part)) for part in zip(*(each.split(rows) for each in inputs), strict=True)]
    )


def hidden_layers(inputs: int, width: int, count: int) -> list[nn.Module]:
    return [
        each
        for size in [inputs, *[width] * count][:count]
        for each in (Affine(size, width), Activation(width))
    ]


class FromLatent(nn.Module):
    def __init__(self, recurrent: int, codes: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(codes, outputs))
        self.recurrent, self.spread = Affine(recurrent, outputs), codes**-0.5

    def forward(self, latent: Latent) -> Tensor:
        return _product(latent.codes, self.weight, self.recurrent(latent.recurrent))


class Head(nn.Sequential):
    def __init__(self, first: FromLatent, layers: int, outputs: int, gain: float) -> None:
        width = first.weight.shape[1]
        super().__init__(
            first, Activation(width), *hidden_layers(width, width, layers - 1), Affine(width, outputs, gain)
        )

    def forward(self, latent: Latent) -> Tensor:
        return in_parts(super().forward, latent, _ROWS_AT_ONCE)
