"""The walls on both sides of a centre line.

Stretches that are far apart along the line ignore each other, so where they cross there is a bridge.
"""

from collections.abc import Iterator

import numpy as np

from playmill.games.racing.tracks.track import cross, extended, extended_line

Array = np.ndarray
_STRIDE = 4
"""Walls are worked out at every fourth point."""
_RUN_OFF = 14
"""Strides of road before an open track's start, and after its finish."""
# In road widths along the line. Within the first, two parts are one corner, and their roads merge. Within
# the second they are the legs of a hairpin, and are narrowed until a wall fits between them.
_ONE_CORNER, _ONE_LEVEL = 2.4, 9.0
_WALL_THICKNESS, _NARROWEST_SIDE = 48.0, 16.0
_TOLERANCE, _LONGEST_WALL = 1.0, 32
"""How far a wall may be from the exact edge, in pixels; and its length, in strides."""


class TooCloseError(Exception):
    """Its argument is the place."""


def walls_of(
    points: Array, tangents: Array, widths: Array, length: float, closed: bool
) -> tuple[Array, Array]:
    """As `Track.walls` and `Track.wall_spans`. `widths` are to the right and to the left."""
    points, tangents, widths = points[::_STRIDE], tangents[::_STRIDE], widths[::_STRIDE]
    spacing, run_off = length / (len(points) - 1), 0 if closed else _RUN_OFF
    points, tangents = extended_line(points, tangents, run_off, spacing, closed)
    widths, to_right = extended(widths, run_off, closed), tangents[:, ::-1] * (-1, 1)
    strides = np.median(widths.sum(1)) / spacing
    outlines = []
    for side, normals in enumerate((to_right, -to_right)):
        own = _narrowed(points, normals, widths[:, side], strides, closed)
        edge = points + normals * own[:, None]
        kept = np.flatnonzero(_uncovered(points, edge, own, strides, closed))
        if len(kept) > 2:
            if closed:
                kept = kept[kept < len(points) - 1]
                kept = np.append(kept, kept[0] + len(points) - 1)
            rows = np.column_stack([edge[kept % (len(points) - closed)], (kept - run_off) * spacing])
            outlines.append(rows[_corners(rows[:, :2])][:: 1 if side else -1])
    if not closed:
        outlines = [np.vstack([*outlines, outlines[0][:1]])]
    pairs = np.concatenate([np.stack([rows[:-1], rows[1:]], 1) for rows in outlines])
    return pairs[..., :2], np.sort(pairs[..., 2])


def _neighbours(rows: Array, first: int, last: int, closed: bool) -> Iterator[Array]:
    """`rows` shifted by each number of places from `first` to `last`, both ways. NaN lies past an end."""
    last = min(last, (len(rows) - 1) // (2 if closed else 1))
    padded = extended(rows, last, closed)
    if not closed:
        padded[:last] = padded[len(padded) - last :] = np.nan
    for shift in range(first, last + 1):
        yield from (padded[last + each :][: len(rows)] for each in (shift, -shift))


def _narrowed(points: Array, normals: Array, widths: Array, strides: float, closed: bool) -> Array:
    # For each point, 1 / the diameter of the largest circle that touches the line there and no other leg.
    tightness, places, back = np.full(len(points), 1e-9), points @ (1, 1j), normals @ (1, -1j)
    for others in _neighbours(places, int(_ONE_CORNER * strides), int(_ONE_LEVEL * strides), closed):
        with np.errstate(all="ignore"):
            tightness = np.fmax(tightness, (1 / ((others - places) * back)).real)
    room = (1 / tightness - _WALL_THICKNESS) / 2
    if room.min() < _NARROWEST_SIDE:
        raise TooCloseError(points[room.argmin()])
    return np.minimum(widths, room)


def _uncovered(points: Array, edge: Array, widths: Array, strides: float, closed: bool) -> Array:
    """Inside a tight corner the edge loops back over the road, and those points are dropped."""
    kept, places = np.ones(len(points), bool), edge @ (1, 1j)
    for others in _neighbours(
        np.column_stack([points @ (1, 1j), widths]), 1, int(_ONE_LEVEL * strides), closed
    ):
        kept &= ~(np.abs(others[:, 0] - places) < np.minimum(widths, others[:, 1].real) - 0.25)
    return kept


def _corners(points: Array) -> Array:
    """The few points that give the same line within the tolerance (Douglas and Peucker, 1973)."""
    index, kept = np.arange(len(points)), np.zeros(len(points), bool)
    kept[:: min(_LONGEST_WALL, max(1, len(points) // 4))] = kept[-1] = True
    while True:
        corners = np.flatnonzero(kept)
        piece = np.minimum(kept.cumsum(), len(corners) - 1) - 1
        starts = points[corners[piece]]
        chords = points[corners[piece + 1]] - starts
        errors = np.abs(cross(chords, points - starts)) / np.linalg.norm(chords, axis=1)
        worst = index[(errors > _TOLERANCE) & (errors == np.maximum.reduceat(errors, corners[:-1])[piece])]
        if not len(worst):
            return corners
        kept[worst] = True
