"""Reads and writes the `.evolution` files of AI Learns To Drive."""

import hashlib
import json
import uuid
from typing import Any, NamedTuple

import numpy as np

from playmill.engine.lane_network import MAX_LAYERS, layers_of, parameter_count
from playmill.errors import InputError
from playmill.games.racing.documents import integer, member, members, parsed, unpacked
from playmill.games.racing.options import Options
from playmill.games.racing.sensor_specs import MAX_SENSORS, Sensor
from playmill.games.racing.vehicles import CONTROLS, VEHICLES

_WHAT_THE_GAME_NEEDS = {
    "Color": 3,
    "Stats": {"Generations": []},
    "Snapshots": [],
    "IsUserEditable": True,
    "StarsToUnlock": 0,
}


class Racer(NamedTuple):
    options: Options
    """Its vehicle, sensors and controls."""
    shape: tuple[int, ...]
    genome: np.ndarray


def read_racer(data: bytes) -> Racer:
    document = parsed(unpacked(data))
    if "tiles" in members(document, "a network"):
        raise InputError("it is a track, not a network")
    options, sizes = _options(document), _list(document, "NeuralNetwork.Shape", 2, MAX_LAYERS)
    shape = tuple(integer("a layer's size", size, 1, 2**20) for size in sizes)
    genome = np.empty(parameter_count(shape))
    for name, listed, size in ("Sensors", options.sensors, shape[0]), ("Outputs", options.outputs, shape[-1]):
        if len(listed) != size:
            raise InputError(f"it has {len(listed)} {name}, but its Shape {list(shape)} needs {size}")
    weights, biases = (
        _list(document, f"NeuralNetwork.{key}", 0, MAX_LAYERS) for key in ("Weights", "Biases")
    )
    if not len(weights) == len(biases) == len(shape) - 1:
        raise InputError(
            f"its Shape {list(shape)} needs {len(shape) - 1} layers, but it has {len(weights)} of Weights "
            f"and {len(biases)} of Biases"
        )
    for index, layer in enumerate(layers_of(genome, shape)):
        layer[:-1] = _numbers(weights[index], f"Weights[{index}]", layer[:-1].shape)
        layer[-1] = _numbers(biases[index], f"Biases[{index}]", layer[-1].shape)
    return Racer(options, shape, genome)


def _options(document: Any) -> Options:
    vehicle = integer("Type", member(document, "Type"), 0, len(VEHICLES) - 1)
    outputs = _list(document, "Outputs", 1, len(CONTROLS))
    return Options.parse(
        {
            "vehicle": list(VEHICLES)[vehicle],
            "controls": [CONTROLS[integer("an output", each, 0, len(CONTROLS) - 1)] for each in outputs],
            "sensors": [
                Sensor.from_description(members(each, f"Sensors[{index}]"), f"Sensors[{index}].")
                for index, each in enumerate(_list(document, "Sensors", 1, MAX_SENSORS))
            ],
        }
    )


def _list(document: Any, path: str, least: int, most: int) -> list[Any]:
    value = member(document, path)
    if not isinstance(value, list) or not least <= len(value) <= most:
        raise InputError(f"{path} must be a list of {least} to {most} items")
    return value


def _numbers(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.array(value, float)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{name} must be numbers in the shape {list(shape)}, as its Shape says") from None
    if array.shape != shape:
        raise InputError(f"{name} has the shape {list(array.shape)}, but its Shape needs {list(shape)}")
    if not (np.abs(array) < 1e30).all():
        raise InputError(f"{name} has a number that is NaN, null, infinite or beyond 1e30")
    return array


def written_racer(racer: Racer, name: str, source: bytes) -> bytes:
    """All that `source`, the file that it came from, holds beside the network stays as it was."""
    options, shape, layers = racer.options, racer.shape, list(layers_of(racer.genome, racer.shape))
    document = parsed(unpacked(source)) if source else {}
    kept = members(document, "a network")
    identity = uuid.UUID(bytes=hashlib.sha256(racer.genome.tobytes()).digest()[:16], version=4)
    needed = {"Id": str(identity), "Name": name, **_WHAT_THE_GAME_NEEDS}
    sensors = [each.described() for each in options.sensors]
    if source and [each.described() for each in _options(document).sensors] == sensors:
        sensors = [
            _with(theirs, {"$type": ours["$type"]})
            for ours, theirs in zip(sensors, kept["sensors"], strict=True)
        ]
    network = {
        "Shape": shape,
        "InputShape": shape[0],
        "OutputShape": shape[-1],
        "NeuronsCount": sum(shape),
        "TotalParams": len(racer.genome),
        "Weights": [layer[:-1].tolist() for layer in layers],
        "Biases": [layer[-1].tolist() for layer in layers],
    }
    own = {
        **{key: kept.get(key.lower(), default) for key, default in needed.items()},
        "Type": list(VEHICLES).index(options.vehicle),
        "Outputs": list(map(CONTROLS.index, options.outputs)),
        "Sensors": sensors,
        "NeuralNetwork": _with(kept.get("neuralnetwork", {}), network),
    }
    return json.dumps(_with(document, own), indent=1).encode()


def _with(theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    """Our members first, then those of theirs that we lack in any letter case."""
    replaced = members(ours, "")
    return ours | {key: each for key, each in theirs.items() if key.lower() not in replaced}
