"""The world model's losses, on replayed sequences. Each is a mean over their steps."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from playmill.agents.dreamer.distributions import divergence, two_hot_loss
from playmill.agents.dreamer.layers import Latent
from playmill.agents.dreamer.model import Model
from playmill.learners.dreamer.feeder import Sequences
from playmill.learners.dreamer.replay import OBSERVED

Losses = dict[str, Tensor]
_REDUNDANCY, _LEAST_NUMBERS = 5e-4, 40


class _SquaredError(torch.autograd.Function):
    """Summed. It takes three passes over the images, where `mse_loss` takes ten times as long."""

    @staticmethod
    def forward(context: Any, guess: Tensor, truth: Tensor) -> Tensor:
        context.save_for_backward(error := guess - truth)
        return error.flatten().dot(error.flatten()).float()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] * (2 * gradient), None


def _weighted_error(guess: Tensor, truth: Tensor) -> Tensor:
    """A few numbers count as 40. Otherwise it costs less to blur them than to carry them in the state."""
    return _SquaredError.apply(guess, truth) * max(1, _LEAST_NUMBERS / truth[0].numel())


def barlow_twins(first: Tensor, second: Tensor) -> Tensor:
    """How far two views' cross-correlations are from the identity (Zbontar and others, 2021)."""
    first, second = (
        (each - each.mean(0)) * (each.var(0, correction=0) + 1e-8).rsqrt()
        for each in (first.float(), second.float())
    )
    own = (first * second).mean(0)
    # The sum of all squared correlations, through matrices as large as the batch and not the embedding.
    squares = ((first @ first.T) * (second @ second.T)).sum() / len(first) ** 2
    return (own - 1).square().sum() + _REDUNDANCY * (squares - own.square().sum())


def observed(batch: Sequences) -> dict[str, Tensor]:
    """A row to each step."""
    return {
        name.removeprefix(OBSERVED): each.flatten(0, 1)
        for name, each in batch.items()
        if name.startswith(OBSERVED)
    }


def world_losses(model: Model, batch: Sequences, noise: Tensor, free_nats: float) -> tuple[Latent, Losses]:
    """Also gives the states, a row to each step."""
    rows, dtype = {name: each.flatten(0, 1) for name, each in batch.items()}, model.weights.dtype
    inputs = model.encoder.inputs(observed(batch), dtype)
    embedding = model.encoder(inputs)
    # A sequence that starts within an episode has no state for its first action to act on.
    actions = rows["action"].masked_fill(rows["first"][:, None], 0).to(dtype)
    states, seen = model.dynamics.follow(batch["first"], actions, embedding, noise)
    guessed, known = model.dynamics.guess(states.recurrent), ~rows["first"]
    reward, survived = model.outcomes(states)
    losses = {
        "dynamics": divergence(seen.detach(), guessed).clamp(min=free_nats).mean(),
        "representation": divergence(seen, guessed.detach()).clamp(min=free_nats).mean(),
        "reward": (two_hot_loss(reward, rows["reward"][:, None]) * known).mean(),
        "survival": functional.binary_cross_entropy_with_logits(survived, (~rows["terminal"]).float()),
    }
    if guesses := model.decoder(states):
        errors = map(_weighted_error, guesses, inputs[-len(guesses) :])
        losses["decoder"] = torch.stack(list(errors)).sum() / len(embedding)
    if model.projector:
        projected = model.projector(states)
        losses["barlow"] = barlow_twins(projected, embedding[:, : projected.shape[1]].detach())
    return states, losses
