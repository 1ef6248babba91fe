"""The one check of an agent file's weights against a PyTorch network."""

from torch import nn

from playmill.errors import InputError
from playmill.files import Arrays


def require_fit(module: nn.Module, weights: Arrays) -> None:
    expected = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}
    if expected != {name: array.shape for name, array in weights.items()}:
        raise InputError("its weights do not fit the network and game that its header names")
