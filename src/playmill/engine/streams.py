"""Random streams: SplitMix64 (Steele, Lea and Flood, 2014), kept in a record's `stream` field."""

import enum
import secrets
from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.errors import whole_number

STREAM = np.dtype([("stream", np.uint64)], align=True)
"""A record that is only a stream, for randomness that is not the game's own: bots and sampling."""

MAX_SEED = 2**63 - 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Purpose(enum.IntEnum):
    """Keeps the streams that one seed gives for different uses apart."""

    GAME = 0
    CHOICE = 1
    REDEAL = 2


@register_jitable
def _mix(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@register_jitable
def fold(digest: Any, word: Any) -> Any:
    """A 64-bit hash of a word and of the `digest` of those before it."""
    return _mix(np.uint64(digest) + _GOLDEN) ^ np.uint64(word)


@register_jitable
def random_bits(owner: Any) -> Any:
    owner.stream += _GOLDEN
    return _mix(owner.stream)


@register_jitable
def random_below(owner: Any, limit: int) -> Any:
    """A whole number from 0 to `limit` − 1. The bias is under `limit` / 2³²."""
    return np.int64(((random_bits(owner) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@register_jitable
def random_unit(owner: Any) -> Any:
    """A float32 in [0, 1)."""
    return np.float32(np.int32(random_bits(owner) >> np.uint64(40))) * np.float32(2.0**-24)


def checked_seed(seed: int | None) -> int:
    """The caller's seed, or a fresh one for None."""
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def derive(seed: int, indices: np.ndarray, purpose: Purpose) -> np.ndarray:
    """The starting value of each index's stream."""
    root = _mix(_mix(np.array([seed], np.uint64) + _GOLDEN) + np.uint64(purpose))
    return _mix(root + (indices.astype(np.uint64) + np.uint64(1)) * _GOLDEN)


def choice_streams(seed: int, indices: np.ndarray) -> np.ndarray:
    """One `STREAM` record for each index."""
    return derive(seed, indices, Purpose.CHOICE).view(STREAM)
