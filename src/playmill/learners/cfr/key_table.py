"""A hash table from 64-bit keys to rows of a record array that has a `key` field."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from playmill.learners.cfr.log import NONE

Array = np.ndarray


def empty_table(rows: int) -> Array:
    """It is at most half full, so that probes are short."""
    return np.full(2 << (rows - 1).bit_length(), NONE, np.int32)


@register_jitable
def home_of(table: Array, key: Any) -> Any:
    return np.int64(key) & (len(table) - 1)


@register_jitable
def find_or_add(table: Array, records: Array, key: Any, new_row: int) -> int:
    """The row that has `key`. If there is none, the caller must write it at `new_row`, which is returned."""
    place = home_of(table, key)
    while table[place] != NONE:
        if records[table[place]].key == key:
            return table[place]
        place = (place + 1) & (len(table) - 1)
    table[place] = new_row
    return new_row
