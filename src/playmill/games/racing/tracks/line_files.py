"""Reads centre lines from DeepRacer's arrays and from GeoJSON."""

import io
from collections.abc import Iterator
from tokenize import TokenError
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.games.racing.documents import member, members
from playmill.games.racing.tracks.line_track import Line
from playmill.games.racing.tracks.track import cross

Array = np.ndarray
_EARTH_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438
"""Of WGS 84."""
_MAX_NESTING = 8


def npy_line(data: bytes) -> Line:
    try:
        table = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"it is not a whole NumPy array of numbers: {error}") from None
    if table.ndim != 2 or table.dtype.kind not in "fiu":
        raise InputError(f"a track is a table of numbers, and this is {table.dtype} of shape {table.shape}")
    return unnamed_line(table.astype(float))


def unnamed_line(table: Array) -> Line:
    """The columns' meaning follows from their number."""
    if table.shape[1] not in (2, 4, 6):
        raise InputError(
            f"it has {table.shape[1]} columns without names. A track has 2 (x, y), 4 (x, y, right and left "
            "width) or DeepRacer's 6" + ("; a race line has 7, and is not a track" * (table.shape[1] == 7))
        )
    points = table[:, :2]
    if table.shape[1] < 6 or len(table) < 2:
        return Line(points, table[:, 2:4] if table.shape[1] > 2 else None)
    to_edges = table[:, 2:].reshape(-1, 2, 2) - points[:, None]
    inner_is_left = np.sign(cross(np.diff(points, axis=0), to_edges[1:, 0])).sum() > 0
    return Line(points, np.linalg.norm(to_edges, axis=2)[:, :: -1 if inner_is_left else 1])


def geojson_line(document: Any) -> Line:
    lines = list(_lines_in(document, 0))
    if len(lines) != 1:
        raise InputError(f"a GeoJSON track has one LineString or ring, and this has {len(lines)}")
    try:
        degrees = np.array([position[:2] for position in lines[0]], float).reshape(len(lines[0]), 2)
    except (ValueError, TypeError, KeyError, OverflowError):
        raise InputError("its coordinates must be a list of [longitude, latitude]") from None
    return Line(in_metres(degrees))


def _lines_in(value: Any, depth: int) -> Iterator[Any]:
    if depth > _MAX_NESTING:
        raise InputError(f"GeoJSON may be nested at most {_MAX_NESTING} deep")
    kind, own = str(member(value, "type")).lower(), members(value, "")
    parts = own.get("features", own.get("geometries", [own.get("geometry")]))
    if kind in ("polygon", "multilinestring"):
        parts = member(value, "coordinates")
    if not isinstance(parts, list):
        raise InputError(f"the contents of a {kind:.30} must be a list")
    if kind == "linestring":
        yield member(value, "coordinates")
    elif kind in ("polygon", "multilinestring"):
        yield from parts
    else:
        for part in filter(None, parts):
            yield from _lines_in(part, depth + 1)


def in_metres(degrees: Array) -> Array:
    """Longitudes and latitudes, as metres east and north of the first."""
    if not (np.abs(degrees) <= (360, 90)).all():
        raise InputError("its coordinates are not longitudes and latitudes")
    if not len(degrees):
        return degrees
    angles = np.unwrap(np.radians(degrees), axis=0)
    latitude = angles[:, 1].mean()
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    radii = (
        _EARTH_RADIUS * np.array([np.cos(latitude), (1 - _ECCENTRICITY_SQUARED) / squeeze]) / np.sqrt(squeeze)
    )
    return (angles - angles[0]) * radii
