"""Points and directions in the plane, of plain numbers or of lanes."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

from playmill.engine.lanes import Number, load, span, sqrt, store


class Vec(NamedTuple):
    x: Number
    y: Number

    def __add__(self, other: "Vec") -> "Vec":  # type: ignore[override]
        return Vec(self.x + other.x, self.y + other.y)

    def __sub__(self, other: "Vec") -> "Vec":
        return Vec(self.x - other.x, self.y - other.y)

    def __mul__(self, other: Number) -> "Vec":
        return Vec(self.x * other, self.y * other)


def _compile_as(function: Any, method: Callable[..., Vec]) -> None:
    @overload(function, strict=False)
    def for_vectors(self: Any, other: Any) -> Callable[..., Vec] | None:
        return method if getattr(self, "instance_class", None) is Vec else None


for _name in "add", "sub", "mul":
    _compile_as(getattr(operator, _name), getattr(Vec, f"__{_name}__"))


@register_jitable
def dot(first: Vec, second: Vec) -> Number:
    return first.x * second.x + first.y * second.y


@register_jitable
def cross(first: Vec, second: Vec) -> Number:
    return first.x * second.y - first.y * second.x


@register_jitable
def length(vector: Vec) -> Number:
    return sqrt(dot(vector, vector))


@register_jitable
def rotated(vector: Vec, turn: Vec) -> Vec:
    """`turn` is an angle's cosine and sine."""
    return Vec(vector.x * turn.x - vector.y * turn.y, vector.x * turn.y + vector.y * turn.x)


@register_jitable
def unrotated(vector: Vec, turn: Vec) -> Vec:
    return Vec(dot(turn, vector), cross(turn, vector))


@register_jitable
def quarter_turn(vector: Vec) -> Vec:
    return Vec(-vector.y, vector.x)


@register_jitable
def load_vector(field: np.ndarray, index: int = 0) -> Vec:
    """From a record's field of shape [..., 2, lanes]."""
    return Vec(load(field, 2 * index), load(field, 2 * index + 1))


@register_jitable
def store_vector(field: np.ndarray, vector: Vec, index: int = 0) -> None:
    store(field, vector.x, 2 * index)
    store(field, vector.y, 2 * index + 1)


@register_jitable
def lane_vector(field: np.ndarray, lane: int) -> Vec:
    """One lane of a field of shape [2, lanes], or one column of any such array."""
    return Vec(field[0, np.uint64(lane)], field[1, np.uint64(lane)])


@register_jitable
def set_lane_vector(field: np.ndarray, lane: int, vector: Vec) -> None:
    field[0, np.uint64(lane)], field[1, np.uint64(lane)] = vector.x, vector.y


BLOCK = 16
"""How many vectors `vector_block` loads."""


@register_jitable
def vector_block(array: np.ndarray, start: int) -> Vec:
    """`BLOCK` columns of a contiguous array of [2, vectors], as lanes."""
    return Vec(span(array, start, BLOCK), span(array, array.shape[1] + start, BLOCK))
