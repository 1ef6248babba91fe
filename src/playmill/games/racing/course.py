"""Lays tracks out in the arrays that compiled code reads."""

from collections.abc import Sequence

import numpy as np

from playmill.engine.vectors import BLOCK
from playmill.errors import InputError
from playmill.games.racing.layout import PADDING, POINTS_PER_STATION, SIGHT, Course, fields
from playmill.games.racing.tracks.track import Track, extended_line

Array = np.ndarray
MAX_TOTAL_LENGTH, _MAX_GRID = 20_000_000, 2**22
_NEARBY = np.dtype(fields(np.int32, "touch_from", "touch_to", "see_from", "see_to", "film_from", "film_to"))
# A car's station is up to 6 ticks old, and half of a truck sticks out beyond it.
_SLACK = 6 * 21 + 66 + 29


def course_of(tracks: Sequence[Track], ticks: Sequence[int], reach: float, number: type) -> Course:
    """`reach` is the longest ray's length."""
    if sum(track.length for track in tracks) > MAX_TOTAL_LENGTH:
        raise InputError(f"a game's tracks may be {MAX_TOTAL_LENGTH:,} px long in all")
    kind = [
        *fields(np.int32, "first_station", "ticks"),
        *fields(number, "stations", "spacing", "length", "first_tile", "contact_shift"),
        ("closed", np.bool_),
    ]
    grid, first_tiles, surfaces, chords = _tile_tables(tracks, number)
    rows, lines, nearby, walls, juts, stations_before, walls_before = [], [], [], [], [], 0, 0
    for track, limit, first_tile in zip(tracks, ticks, first_tiles, strict=True):
        steps = len(track.points) - 1
        spacing, stations = track.length / steps, steps // POINTS_PER_STATION
        line = extended_line(
            track.points, track.tangents, PADDING * POINTS_PER_STATION, spacing, track.closed
        )
        headings = np.unwrap(np.arctan2(*line[1].T[::-1])) / np.pi
        lines.append(np.column_stack([*line, headings])[:-1])
        order, ranges = _wall_ranges(
            track, np.arange(-PADDING, stations + PADDING) * track.length / stations, reach
        )
        nearby.append(ranges + walls_before)
        walls.append(track.walls[order])
        juts.append(track.juts[order])
        own = stations, spacing, track.length, first_tile, track.contact_shift, track.closed
        rows.append((stations_before + PADDING, limit, *own))
        stations_before, walls_before = stations_before + len(ranges), walls_before + len(order)
    whole, all_walls = np.concatenate(lines), np.concatenate([*walls, np.zeros((BLOCK, 2, 2))])
    return Course(
        tracks=np.array(rows, np.dtype(kind, align=True)),
        points=_columns(whole[:, :2], number),
        tangents=_columns(whole[:, 2:4], number),
        headings=_columns(whole[:, 4], number),
        stations=_columns(whole[::POINTS_PER_STATION, :2], number),
        nearby=np.concatenate(nearby).astype(np.int32).view(_NEARBY)[:, 0].copy(),
        wall_starts=_columns(all_walls[:, 0], number),
        wall_ends=_columns(all_walls[:, 1], number),
        juts=_columns(np.concatenate(juts), bool),
        grid=grid,
        surfaces=surfaces,
        chords=chords,
    )


def _columns(rows: Array, number: type) -> Array:
    return np.ascontiguousarray(rows.T, number)


def _wall_ranges(track: Track, places: Array, reach: float) -> tuple[Array, Array]:
    """An order of the walls, in which a loop's repeat past its ends; and in it, each place's ranges."""
    order = track.wall_spans.mean(1).argsort(kind="stable")
    laps = np.arange(-1, 2) if track.closed else np.zeros(1)
    spans = (track.wall_spans[order] + track.length * laps[:, None, None]).reshape(-1, 2)
    reached, left = np.maximum.accumulate(spans[:, 1]), np.minimum.accumulate(spans[::-1, 0])[::-1]
    places = places % track.length if track.closed else places
    ranges = []
    # A straight line across the inside of a bend passes more of the centre line than its own length.
    for window in _SLACK + 1.75 * track.width + 1.15 * np.array([0, reach, SIGHT]):
        first, last = reached.searchsorted(places - window), left.searchsorted(places + window, "right")
        ranges += [first, np.minimum(last, first + len(order))]
    return np.tile(order, len(laps)), np.column_stack(ranges)


def _tile_tables(tracks: Sequence[Track], number: type) -> tuple[np.void, list[int], Array, Array]:
    """One grid with a layer for each track of tiles, after an empty layer for all others."""
    cells = np.array([cell for track in tracks for cell in track.tiles] or [(0, 0)])
    (left, top), (columns, rows) = cells.min(0) - 1, np.ptp(cells, axis=0) + 3
    layers = np.cumsum([bool(track.tiles) for track in tracks])
    if (size := (layers[-1] + 1) * rows * columns) > _MAX_GRID:
        raise InputError(f"these tracks' tiles are spread over more than {_MAX_GRID:,} places in all")
    surfaces, chords = np.zeros(size, number), np.zeros(size, fields(number, "x", "y", "step_x", "step_y"))
    first_tiles = [
        int(layer * rows * columns * bool(track.tiles)) for track, layer in zip(tracks, layers, strict=True)
    ]
    for track, first in zip(tracks, first_tiles, strict=True):
        for (x, y), (surface, (start, end)) in track.tiles.items():
            index = first + (y - top) * columns + x - left
            surfaces[index], chords[index] = surface, (*start, *(end - start))
    grid = np.array([(left, top, columns, rows)], fields(number, "left", "top", "columns", "rows"))[0]
    return grid, first_tiles, surfaces, chords
