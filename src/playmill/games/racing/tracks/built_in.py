"""Playmill's own tracks, and a generator of more."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count

import numpy as np

from playmill.engine.streams import Purpose, derive
from playmill.games.racing.tracks.line_track import Line, line_track
from playmill.games.racing.tracks.tile_shapes import LEFT, port_at
from playmill.games.racing.tracks.tile_track import Block, tile_track
from playmill.games.racing.tracks.track import Track, distances_along

Array = np.ndarray
# In metres.
_BETWEEN_CORNERS, _CLEARANCE, _STEP = 60.0, 20.0, 2.0


def _of_tiles(*rows: str) -> Track:
    """Each tile is written as its file's AtlasId.AlternativeId. Cars start in the second one, going right."""
    blocks = {
        (x, y): Block(int(atlas) % 100, int(alternative), int(atlas) // 100)
        for y, row in enumerate(rows)
        for x, (atlas, _, alternative) in enumerate(tile.partition(".") for tile in row.split())
        if atlas != "-"
    }
    return tile_track(blocks, (1, 0), port_at(LEFT, 1))


def _eight() -> Track:
    angles = np.linspace(0, 2 * np.pi, 200) + np.pi / 8
    return line_track(Line(np.column_stack([130 * np.sin(angles), 55 * np.sin(2 * angles)])))


# Room for all of a game's tracks, which each change of its options asks for again.
@lru_cache(maxsize=1024)
def generated(seed: int, corners: int | None = None, length: float | None = None) -> Track:
    """A short tour of scattered points, with its corners rounded: it has straights, bends and hairpins."""
    for attempt in count():
        draws = derive(seed, np.arange(attempt << 12, attempt + 1 << 12), Purpose.GAME) / 2.0**64
        wanted = corners or 8 + int(7 * draws[0])
        scattered = draws[8:].reshape(-1, 2) * _BETWEEN_CORNERS * 1.45 * np.sqrt(wanted)
        points = _rounded_loop(_untangled(_spread_out(scattered, wanted)), 5 + 11 * draws[1])
        if length:
            points *= length / distances_along(points)[-1]
        if _keeps_clear(points):
            break
    waves = 2 * np.pi * (np.arange(len(points)) / len(points) * (wanted // 3) + draws[2])
    half_widths = np.repeat(6 + 1.5 * draws[3] * np.sin(waves)[:, None], 2, 1)
    return line_track(Line(points * (1, 1 if draws[4] < 0.5 else -1), half_widths), scale=16)


def _spread_out(scattered: Array, wanted: int) -> Array:
    chosen: list[Array] = []
    while len(chosen) < wanted and len(scattered):
        chosen.append(scattered[0])
        scattered = scattered[np.linalg.norm(scattered - scattered[0], axis=1) >= _BETWEEN_CORNERS]
    return np.array(chosen)


def _untangled(tour: Array) -> Array:
    """Reverses parts of the tour while that shortens it (2-opt), which leaves no crossing."""
    while True:
        apart = np.linalg.norm(tour[:, None] - tour, axis=2)
        legs = np.roll(apart, -1, 1).diagonal()
        gains = np.triu(legs[:, None] + legs - apart - np.roll(apart, (-1, -1), (0, 1)), 2)
        first, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, last] < 1e-6:
            return tour
        tour[first + 1 : last + 1] = tour[last:first:-1].copy()


def _rounded_loop(tour: Array, blur: float) -> Array:
    """It starts in the middle of the longest leg."""
    tour = np.roll(tour, -np.linalg.norm(np.roll(tour, -1, 0) - tour, axis=1).argmax() - 1, 0)
    start = (tour[-1] + tour[0]) / 2
    loop = np.vstack([start, tour, start])
    along = distances_along(loop)
    places = np.interp(np.linspace(0, along[-1], int(along[-1] / _STEP), False), along, loop @ (1, 1j))
    places = np.fft.ifft(
        np.fft.fft(places) * np.exp(-2 * (np.pi * blur * np.fft.fftfreq(len(places), _STEP)) ** 2)
    )
    return np.column_stack([places.real, places.imag])


def _keeps_clear(points: Array) -> bool:
    few = points[::3] @ (1, 1j)
    apart = np.abs(np.arange(len(few))[:, None] - np.arange(len(few)))
    far_along = np.minimum(apart, len(few) - apart) * 3 * _STEP > 3 * _CLEARANCE
    return bool(np.abs(few[:, None] - few)[far_along].min() > _CLEARANCE)


BUILT_IN: dict[str, Callable[[], Track]] = {
    "oval": partial(_of_tiles, "2.3 5.0 5.0 5.0 2.2", "2.1 5.0 5.0 5.0 2.0"),
    "terrains": partial(
        _of_tiles, "2.3 5.0 11.0 114.0 102.2", "15.1 - 202.3 205.0 102.0", "2.1 17.0 202.0 - -"
    ),
    "eight": _eight,
    "grand-prix": partial(generated, 1, corners=40, length=7000),
}
