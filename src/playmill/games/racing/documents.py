"""Opens the game's files, and GeoJSON: JSON, plain or gzipped, within limits."""

import gzip
import io
import json
import zlib
from typing import Any

from playmill.errors import InputError, whole_number
from playmill.files import MAX_INPUT_BYTES

MAX_CONTAINERS = 1_100_000


def unpacked(data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_INPUT_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"its gzip data is truncated or damaged ({error})") from None
    if len(data) > MAX_INPUT_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_INPUT_BYTES >> 20} MiB")
    return data


def parsed(data: bytes) -> Any:
    # Each takes thirty times its text in memory.
    if data.count(b"[") + data.count(b"{") > MAX_CONTAINERS:
        raise InputError(f"its JSON has more than {MAX_CONTAINERS:,} lists and objects")
    try:
        return json.loads(data)
    except RecursionError:
        raise InputError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"it is not valid JSON: {error}") from None


def members(value: Any, name: str) -> dict[str, Any]:
    """An object's members, with their keys in lower case."""
    if not isinstance(value, dict):
        raise InputError(f"{name} is missing" if value is None else f"{name} must be a JSON object")
    return {key.lower(): each for key, each in value.items()}


def member(value: Any, path: str, prefix: str = "") -> Any:
    """What a dotted path leads to, in any letter case."""
    for key in path.split("."):
        value = members(value, prefix.rstrip(".") or "the document").get(key.lower())
        prefix += f"{key}."
    if value is None:
        raise InputError(f"{prefix.rstrip('.')} is missing")
    return value


def integer(name: str, value: Any, low: int, high: int) -> int:
    """JSON has one kind of number, and some programs write 3 as 3.0."""
    return whole_number(
        name, int(value) if isinstance(value, float) and value.is_integer() else value, low, high
    )
