"""Settings as layers of tables, from TOML files and from dotted keys."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from playmill.errors import InputError
from playmill.files import read_input

Layer = dict[str, Any]
MAX_FILE_BYTES, MAX_DEPTH, _MAX_DOTS = 2**16, 8, 500
_BUDGET = ("time", "steps", "generations")


def read_toml(path: Path) -> Layer:
    data = read_input(path, MAX_FILE_BYTES)
    # The parser's time and memory grow with the square of a dotted key's length.
    if any(line.count(b".") > _MAX_DOTS for line in data.split(b"\n")):
        raise InputError(f"{path}: a line may have at most {_MAX_DOTS} dots")
    try:
        return nested(tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeError:
        raise InputError(f"{path}: TOML must be saved as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def nested(values: Mapping[str, Any], depth: int = 0) -> Layer:
    """Dotted keys as tables, and all keys in lower case."""
    if depth > MAX_DEPTH:
        raise InputError(f"settings may be nested at most {MAX_DEPTH} deep")
    layer: Layer = {}
    for key, value in values.items():
        head, dot, rest = str(key).lower().partition(".")
        value = {rest: value} if dot else value
        layer = _merged(layer, {head: _tidied(value, depth + 1)})
    return layer


def _tidied(value: Any, depth: int) -> Any:
    if isinstance(value, list) and depth <= MAX_DEPTH:
        return [_tidied(each, depth + 1) for each in value]
    return nested(value, depth) if isinstance(value, Mapping) else value


def _merged(below: Layer, above: Layer) -> Layer:
    """Tables merge key by key, but an empty one clears the table below it."""
    layer = dict(below)
    for key, value in above.items():
        both_tables = value and isinstance(value, dict) and isinstance(below.get(key), dict)
        layer[key] = _merged(below[key], value) if both_tables else value
    return layer


def stack(*layers: Layer) -> Layer:
    """Later layers win. One that sets a budget replaces the whole budget below it."""
    total: Layer = {}
    for layer in layers:
        replaced = _BUDGET if any(key in layer for key in _BUDGET) else ()
        total = _merged({key: value for key, value in total.items() if key not in replaced}, layer)
    return total
