"""Running scales for a network's inputs and values, for a game whose numbers nobody has brought near 1."""

import torch
from torch import Tensor, nn

_LARGEST_INPUT, _FLOOR = 8.0, 1e-8
# The spread of values follows the policy as it improves.
_VALUE_MEMORY = 0.9


class Scales(nn.Module):
    moments: Tensor
    mean: Tensor
    gain: Tensor
    value: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(3, features, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("gain", torch.ones(features))
        self.register_buffer("value", torch.ones(1))

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.mean) * self.gain).clamp_(-_LARGEST_INPUT, _LARGEST_INPUT)

    def moments_of(self, features: Tensor) -> Tensor:
        """Of some more inputs: their count, sums and sums of squares. These add up."""
        rows = features.reshape(-1, len(self.mean)).double()
        return torch.stack([torch.full_like(rows[0], len(rows)), rows.sum(0), rows.square().sum(0)])

    def add_inputs(self, moments: Tensor) -> None:
        count, total, squares = self.moments.add_(moments)
        variance = (squares / count - (total / count).square()).clamp(min=0)
        self.mean.copy_(total / count)
        self.gain.copy_((variance + _FLOOR).rsqrt())

    def follow_values(self, mean_square: Tensor) -> Tensor:
        """Gives the factor that keeps the critic's outputs as they were (van Hasselt and others, 2016)."""
        before, memory = self.value.clone(), _VALUE_MEMORY * (self.moments[0, 0] > 0)
        self.value.copy_((memory * before.square() + (1 - memory) * mean_square).clamp(min=1e-4).sqrt())
        return before / self.value
