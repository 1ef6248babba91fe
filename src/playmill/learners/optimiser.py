"""Muon (Jordan and others, 2024) for hidden matrices, and Adam (Kingma and Ba, 2015) for the rest.

PyTorch has both, but its Muon works in bfloat16, which is slow where that is not native, and its
optimisers take seconds to import and many small calls a step. Here all weights are one flat tensor.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

_MOMENTUM, _SQUARE_MOMENTUM, _EPSILON = 0.9, 0.99, 1e-8
_WIDE = 128
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1, and keep its singular vectors. Zero padding stays zero."""
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices


class Optimiser:
    def __init__(
        self, parameters: Iterable[Tensor], muon: Sequence[Tensor] = (), halved: bool = False
    ) -> None:
        """With `halved`, wide matrices are orthogonalised in bfloat16."""
        self._parameters = [*muon, *(p for p in parameters if not any(p is matrix for matrix in muon))]
        sizes = [parameter.numel() for parameter in self._parameters]
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self._parameters])
        for parameter, weights in zip(self._parameters, self.weights.split(sizes), strict=True):
            parameter.data = weights.view_as(parameter)
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.count = self.weights.new_zeros((), dtype=torch.int64)
        self._direction = torch.zeros_like(self.weights)
        self._muon_size = sum(sizes[: len(muon)])
        # Views of the direction, laid wide, so that all can be orthogonalised in one padded batch.
        parts = (
            part.view_as(matrix) for part, matrix in zip(self._direction.split(sizes), muon, strict=False)
        )
        self._matrices = [part if len(part) <= part.shape[1] else part.T for part in parts]
        largest = [max((matrix.shape[axis] for matrix in self._matrices), default=0) for axis in range(2)]
        self._padded = self.weights.new_zeros(
            len(muon), *largest, dtype=torch.bfloat16 if halved and largest[0] >= _WIDE else None
        )

    def state(self) -> dict[str, Tensor]:
        """The live tensors: copy into them to restore."""
        return {"weights": self.weights, "mean": self.mean, "square": self.square, "count": self.count}

    def gradient(self, loss: Tensor) -> Tensor:
        """Flat, like `weights`. Several threads may call this at once."""
        return torch.cat([part.flatten() for part in torch.autograd.grad(loss, self._parameters)])

    def apply(self, gradient: Tensor, rate: float | Tensor, max_norm: float) -> Tensor:
        """Take one step, and give the gradient's norm before clipping."""
        norm = gradient.norm()
        gradient *= (max_norm / norm).clamp_(max=1)
        # A plain number is quicker, but reading it would wait for a GPU.
        count = int(self.count.add_(1)) if self.count.is_cpu else self.count.add_(1)
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.square.lerp_(gradient.square(), 1 - _SQUARE_MOMENTUM)
        spread = (self.square / (1 - _SQUARE_MOMENTUM**count)).sqrt_().add_(_EPSILON)
        torch.div(self.mean, spread.mul_(1 - _MOMENTUM**count), out=self._direction)
        if self._matrices:
            self._muon(gradient)
        self.weights.sub_(self._direction.mul_(rate))
        return norm

    def _muon(self, gradient: Tensor) -> None:
        size = self._muon_size
        torch.lerp(gradient[:size], self.mean[:size], _MOMENTUM, out=self._direction[:size])
        for padded, matrix in zip(self._padded, self._matrices, strict=True):
            padded[: len(matrix), : matrix.shape[1]] = matrix
        for padded, matrix in zip(orthogonalise(self._padded), self._matrices, strict=True):
            # As large as a typical step of Adam, so one rate serves both (Liu and others, 2025).
            matrix.copy_(padded[: len(matrix), : matrix.shape[1]] * (0.2 * matrix.shape[1] ** 0.5))
