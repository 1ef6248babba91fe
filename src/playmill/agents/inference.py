"""Batched passes through a network, for matches and traversals, by their device's fastest route."""

import copy
from functools import cache, cached_property
from typing import Literal

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn

from playmill.agents.network import Dense, Network

Precision = Literal["auto", "float32", "bfloat16"]
ROWS_PER_PASS = 1024
"""More rows at once are no faster, since the activations then leave the cache."""
# Under this width, converting the activations costs more than a faster product saves.
_WIDE = 256
# oneDNN generates code for each shape that it meets, so batches are padded to a multiple of this.
_ROW_BLOCK = 32


def has_avx512() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


@cache
def has_bfloat16() -> bool:
    return has_avx512() and get_host_cpu_features().get("avx512bf16", False)


class _OneDnnDense(nn.Module):
    """PyTorch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors."""

    def __init__(self, dense: Dense) -> None:
        super().__init__()
        self.weight, self.bias = dense.weight, dense.bias
        self._blocked = [each.detach().to_mkldnn() for each in dense.parameters()]

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs.to_mkldnn(), *self._blocked).to_dense()


class Inference:
    """It may copy the weights on its first large batch, so make another once they have changed."""

    def __init__(self, network: Network, precision: Precision = "float32") -> None:
        self._network, on_cpu = network, network.device.type == "cpu"
        wide = on_cpu and network.settings.width >= _WIDE
        if precision == "auto":
            precision = "bfloat16" if wide and has_bfloat16() else "float32"
        self.precision = precision
        self._converts = precision == "bfloat16" or (wide and has_avx512())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """[states, actions] in float32, not yet masked."""
        network, inputs, rows = self._network, self._network.tensor(features), len(features)
        if self._converts and rows >= _ROW_BLOCK:
            network = self._converted
            inputs = inputs.to(getattr(torch, self.precision))
            if rows % _ROW_BLOCK:
                inputs = nn.functional.pad(inputs, (0, 0, 0, -rows % _ROW_BLOCK))
        with torch.inference_mode():
            return network.logits(network.encode(inputs)).float().cpu().numpy()[:rows]

    @cached_property
    def _converted(self) -> Network:
        network = copy.deepcopy(self._network)
        if self.precision == "bfloat16":
            return network.bfloat16()
        for index, layer in enumerate(self._network.layers):
            assert isinstance(layer, Dense)
            network.layers[index] = _OneDnnDense(layer)
        return network
