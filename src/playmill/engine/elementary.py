"""Functions made of + − × ÷ and square roots alone, which round alike on every device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, register_jitable

from playmill.engine.lanes import Number, floor, maximum, minimum, sqrt
from playmill.engine.vectors import Vec

f = np.float32
"""A bare literal would be a float64."""
ZERO, HALF, ONE = f(0), f(0.5), f(1)
# The first part has few digits, so that its product with a power is exact.
_LN2_HIGH, _LN2_LOW = f(355 / 512), f(math.log(2) - 355 / 512)
_LOG2_E = f(1 / math.log(2))
_BITS_OF_ROOT_HALF = int(f(math.sqrt(0.5)).view(np.int32))


@register_jitable
def clamp(value: Number, low: Number, high: Number) -> Number:
    """NaN gives `low`."""
    return minimum(maximum(value, low), high)


@register_jitable
def rational_tanh(value: Number) -> Number:
    """A minimax fit, within 1.3e-6 of tanh."""
    x = clamp(value, f(-7), f(7))
    x2 = x * x
    above = ONE + x2 * (f(0.123216899) + x2 * (f(0.00229266085) + x2 * f(3.99367391e-06)))
    below = ONE + x2 * (f(0.45654352) + x2 * (f(0.0211498154) + x2 * f(0.000143935166)))
    return x * above / below


def tanh(value: Number) -> Number:
    """A float64 gets the library's own, which is exact but may differ between devices."""
    return math.tanh(value) if isinstance(value, float) else rational_tanh(value)


@overload(tanh)
def _tanh(value: Any) -> Callable[..., Any]:
    def exact(value: Any) -> Any:
        return math.tanh(value)

    return exact if value == types.float64 else rational_tanh


@register_jitable
def small_turn(angle: Number) -> Vec:
    """The cosine and sine, by Taylor series: exact to float32's rounding up to 1 radian."""
    x2 = angle * angle
    cosine = f(1 / 24) + x2 * (f(-1 / 720) + x2 * (f(1 / 40320) + x2 * f(-1 / 3628800)))
    sine = f(-1 / 6) + x2 * (f(1 / 120) + x2 * (f(-1 / 5040) + x2 * f(1 / 362880)))
    return Vec(ONE + x2 * (f(-0.5) + x2 * cosine), angle + angle * x2 * sine)


@register_jitable
def cube_root(value: Number) -> Number:
    """For values from 0 to 1: Newton's method, from the power 5/16. Under 0.01 it is rough."""
    fourth = sqrt(sqrt(maximum(value, f(1e-9))))
    root = fourth * sqrt(sqrt(fourth))
    for _ in range(2):
        root = (root + root + value / (root * root)) * f(1 / 3)
    return root


@register_jitable
def exp(value: Number) -> Number:
    """Of one float32, which is held to ±87."""
    x = clamp(value, f(-87), f(87))
    power = floor(x * _LOG2_E + HALF)
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    tail = f(1 / 6) + rest * (f(1 / 24) + rest * (f(1 / 120) + rest * f(1 / 720)))
    return (ONE + rest * (ONE + rest * (HALF + rest * tail))) * np.int32((np.int32(power) + 127) << 23).view(
        f
    )


@register_jitable
def log(value: Number) -> Number:
    """Of one positive, normal float32."""
    bits = f(value).view(np.int32)
    power = (bits - _BITS_OF_ROOT_HALF) >> 23
    near_one = np.int32(bits - (power << 23)).view(f)
    z = (near_one - ONE) / (near_one + ONE)
    z2 = z * z
    series = z * (f(2) + z2 * (f(2 / 3) + z2 * (f(2 / 5) + z2 * (f(2 / 7) + z2 * f(2 / 9)))))
    return f(power) * _LN2_HIGH + (f(power) * _LN2_LOW + series)
