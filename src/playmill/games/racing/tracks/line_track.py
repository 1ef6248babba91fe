"""Makes a track of a centre line and its widths."""

from typing import NamedTuple

import numpy as np

from playmill.errors import InputError
from playmill.games.racing.tracks.line_walls import TooCloseError, walls_of
from playmill.games.racing.tracks.track import (
    MAX_LENGTH,
    ROAD_WIDTH,
    Track,
    distances_along,
    evenly_spaced,
    extended,
    unit,
)

Array = np.ndarray
MAX_POINTS = 500_000
WIDTHS = 80, 600
"""The narrowest and widest median road, in pixels."""


class Line(NamedTuple):
    """In a file's own units, with y up."""

    points: Array
    widths: Array | None = None
    """[points, 2]: from the line to the right edge, and to the left."""


def line_track(line: Line, width: float = 12.0, scale: float | None = None) -> Track:
    """`width` is for a line that has none. Without a `scale`, the median width becomes the game's."""
    points = line.points
    widths = np.full_like(points, width / 2) if line.widths is None else line.widths
    if not 2 <= len(points) <= MAX_POINTS:
        raise InputError(f"a track needs from 2 to {MAX_POINTS:,} points, and this has {len(points):,}")
    if not (np.abs(np.hstack([points, widths])) < 1e12).all():
        raise InputError("some of its numbers are not finite, or are absurdly large")
    if widths.min() < 0 or not widths.sum(1).min() > 1e-12:
        raise InputError(f"the road's width is not positive at point {widths.min(1).argmin() + 1}")
    median = float(np.median(widths.sum(1)))
    scale = scale or ROAD_WIDTH / median
    if not WIDTHS[0] <= scale * median <= WIDTHS[1]:
        raise InputError(
            f"at this scale the road is {scale * median:,.0f} px wide, not {WIDTHS[0]} to {WIDTHS[1]}"
        )
    # Centred, for float32's sake.
    middle = (points.min(0) + points.max(0)) / 2
    rows, closed = _joined(scale * np.hstack([(points - middle) * (1, -1), widths]), scale * median)
    along = distances_along(rows[:, :2])
    if not 2 * scale * median <= along[-1] <= MAX_LENGTH:
        raise InputError(
            f"it is {along[-1] / scale:,.4g} long and {median:.4g} wide, and a track must be from 2 to "
            f"{MAX_LENGTH / (scale * median):,.0f} times as long as it is wide; --width sets a missing width"
        )
    rows = _rounded(evenly_spaced(rows, along), along[-1], np.median(np.diff(along)), closed)
    along = distances_along(rows[:, :2])
    rows = evenly_spaced(rows, along)
    around = extended(rows[:, :2], 1, closed)
    tangents = unit(around[2:] - around[:-2])
    try:
        walls, spans = walls_of(rows[:, :2], tangents, rows[:, 2:], along[-1], closed)
    except TooCloseError as error:
        x, y = error.args[0] * (1, -1) / scale + middle
        raise InputError(
            f"near ({x:.6g}, {y:.6g}) the line runs into itself, too soon for a bridge"
        ) from None
    return Track(closed, float(along[-1]), rows[:, :2], tangents, walls, spans, scale * median, scale)


def _joined(rows: Array, width: float) -> tuple[Array, bool]:
    """Without repeated points; and if the ends are near each other, closed, with the first row also last."""
    rows = rows[np.diff(distances_along(rows[:, :2]), prepend=-1) > 1e-6]
    points, along = rows[:, :2], distances_along(rows[:, :2])
    gap = np.linalg.norm(points[-1] - points[0])
    if len(rows) < 3 or gap > min(0.4 * along[-1], max(3 * np.median(np.diff(along)), 2 * width)):
        return rows, False
    # A recording may run on past its start.
    ahead = (points - points[0]) @ unit(points[1] - points[0])
    overshot = (ahead > -1e-6) & (np.linalg.norm(points - points[0], axis=1) < min(gap + 1e-6, 2 * width))
    return np.vstack([rows[: len(rows) - overshot[::-1].argmin()], rows[:1]]), True


def _rounded(rows: Array, length: float, given_spacing: float, closed: bool) -> Array:
    """Blurs the corners between the given points, so that the direction changes smoothly."""
    spread = np.clip(0.4 * given_spacing, 10, 32) * (len(rows) - 1) / length
    reach = min(int(3 * spread), len(rows) - 1)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / spread) ** 2)
    if closed:
        padded = extended(rows, reach, closed)
    else:
        padded = np.pad(rows, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.stack([np.convolve(column, weights / weights.sum(), "valid") for column in padded.T], 1)
