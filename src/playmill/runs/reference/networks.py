"""The reference networks, as `.evolution` files. They are generated, never stored."""

import json
import random
from itertools import pairwise
from typing import Any

import numpy as np

from playmill.games.racing.vehicles import CONTROLS, HANDBRAKE, VEHICLES

_DEGREES = range(-90, 91, 15)
_OTHERS = (
    "speed",
    "velocityFront",
    "velocitySide",
    "angularVelocity",
    "wheelAngle",
    "boostCapacity",
    "correctDirection",
)
_SEED = 20261013


def fixture(vehicle: str) -> bytes:
    """The largest network that the game's editor allows. Its outputs are tiny, and its car barely moves."""
    shape, stream = [20, *[16] * 10, len(CONTROLS)], random.Random(_SEED)
    weights = [
        np.array([[stream.uniform(-0.2, 0.2) for _ in range(outputs)] for _ in range(inputs)])
        for inputs, outputs in pairwise(shape)
    ]
    return _file(
        vehicle, "Disposable full-network qualification", weights, [np.zeros(size) for size in shape[1:]]
    )


def driver(vehicle: str) -> bytes:
    """It steers towards the open side at full power, and so takes corners too fast."""
    weights = np.zeros((20, len(CONTROLS)))
    weights[: len(_DEGREES), 0] = -np.sign(_DEGREES) * 1.5
    weights[len(_DEGREES), 1:] = -0.5, 0.3, 0.5, -0.5
    return _file(vehicle, "Reference driver", [weights], [np.array([0, 3, 0, -0.5, 1])])


def _file(vehicle: str, name: str, weights: list[np.ndarray], biases: list[np.ndarray]) -> bytes:
    outputs = [each for each in range(len(CONTROLS)) if each != HANDBRAKE or vehicle != "snowmobile"]
    weights[-1], biases[-1] = weights[-1][:, outputs], biases[-1][outputs]
    rays: list[dict[str, Any]] = [{"$type": "raycast", "Degrees": each, "Length": 800} for each in _DEGREES]
    document = {
        "Type": list(VEHICLES).index(vehicle),
        "Name": name,
        "Outputs": outputs,
        "Sensors": rays + [{"$type": each} for each in _OTHERS],
        "NeuralNetwork": {
            "Shape": [len(weights[0]), *map(len, biases)],
            "Weights": [each.tolist() for each in weights],
            "Biases": [each.tolist() for each in biases],
        },
    }
    return json.dumps(document, separators=(",", ":")).encode()
