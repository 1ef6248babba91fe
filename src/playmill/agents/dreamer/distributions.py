"""DreamerV3's distributions (Hafner and others, 2023). All sampling takes uniform noise from the caller."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_UNIFORM_SHARE = 0.01
_LEAST_SPREAD, _WIDEST_BIN = 0.1, 20.0


def symlog(values: Tensor) -> Tensor:
    return values.abs().log1p().copysign(values)


def symexp(values: Tensor) -> Tensor:
    return values.abs().expm1().copysign(values)


def two_hot_mean(logits: Tensor) -> Tensor:
    """Bins are evenly spaced in symlog units."""
    bins = torch.linspace(-_WIDEST_BIN, _WIDEST_BIN, logits.shape[-1], device=logits.device)
    return symexp(logits.softmax(-1, dtype=torch.float32) @ bins)


def two_hot_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy with each target's two nearest bins, summed over `targets` of [rows, any]."""
    last = logits.shape[-1] - 1
    place = ((symlog(targets) / _WIDEST_BIN + 1) * (last / 2)).nan_to_num().clamp(0, last)
    below = place.floor().clamp(max=last - 1)
    shares = torch.cat([below + 1 - place, place - below], -1)
    bins = torch.cat([below, below + 1], -1).long()
    return -(logits.log_softmax(-1, dtype=torch.float32).gather(-1, bins) * shares).sum(-1)


def mixed_odds(logits: Tensor) -> Tensor:
    """With a little of the uniform distribution, which bounds every logarithm."""
    odds = logits.softmax(-1, dtype=torch.float32)
    return torch.add(_UNIFORM_SHARE / logits.shape[-1], odds, alpha=1 - _UNIFORM_SHARE)


def drawn(odds: Tensor, noise: Tensor) -> Tensor:
    """A class along the last axis, for each number of `noise`."""
    totals = odds.cumsum(-1)
    return (
        torch.searchsorted(totals, noise.unsqueeze(-1) * totals[..., -1:], right=True)
        .squeeze(-1)
        .clamp_(max=odds.shape[-1] - 1)
    )


def divergence(odds: Tensor, other: Tensor) -> Tensor:
    """KL, of [rows, variables, classes], summed over the variables."""
    return (odds * (odds / other).log()).sum((-2, -1))


class Choice:
    """A policy over ids. Its actions are one-hot."""

    def __init__(self, outputs: Tensor) -> None:
        self.odds = mixed_odds(outputs)

    def only(self, legal: Tensor) -> None:
        odds = self.odds * legal
        self.odds = odds / odds.sum(-1, keepdim=True)

    def sample(self, noise: Tensor) -> Tensor:
        return self._one_hot(drawn(self.odds, noise[:, 0]))

    def likeliest(self) -> Tensor:
        return self._one_hot(self.odds.argmax(-1))

    def log_odds(self, actions: Tensor) -> Tensor:
        return (self.odds.log() * actions).sum(-1)

    def entropy(self) -> Tensor:
        return -self.log_odds(self.odds)

    def _one_hot(self, ids: Tensor) -> Tensor:
        return functional.one_hot(ids, self.odds.shape[-1]).float()


class Normal:
    """A policy over vectors, with means from −1 to 1 and spreads from 0.1 to 1. Samples are not clipped."""

    def __init__(self, outputs: Tensor) -> None:
        means, spreads = outputs.float().chunk(2, -1)
        self.means, self.spreads = means.tanh(), _LEAST_SPREAD + (1 - _LEAST_SPREAD) * (spreads + 2).sigmoid()

    def sample(self, noise: Tensor) -> Tensor:
        return self.means.addcmul(self.spreads, torch.special.ndtri(noise.clamp(min=1e-7)))

    def likeliest(self) -> Tensor:
        return self.means

    def log_odds(self, actions: Tensor) -> Tensor:
        """Up to a constant."""
        return -(((actions - self.means) / self.spreads).square() / 2 + self.spreads.log()).sum(-1)

    def entropy(self) -> Tensor:
        return (self.spreads.log() + math.log(2 * math.pi * math.e) / 2).sum(-1)
