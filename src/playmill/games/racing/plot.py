"""Pictures for people: a track with a car's line on it, coloured by speed; or a film from behind the car."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from playmill.engine.game import Game
from playmill.engine.state import State
from playmill.errors import InputError
from playmill.files import write_output
from playmill.games.racing.camera import chase_view
from playmill.games.racing.layout import TICKS_PER_SECOND, TILE
from playmill.games.racing.tracks.track import Track

Array = np.ndarray
_SIZE, _MARGIN, _OVERSAMPLING = 1600, 60, 2
_FILM_SIZE, _FILM_RATE, _FILM_SECONDS = (480, 270), 20, 60
_PAPER, _WALL, _CENTRE, _START = "#ffffff", "#22262b", "#b4bac2", "#d1242f"
_SURFACES = ("#eef0f3", "#f0dfc4", "#d6ecfa")
# From slow to fast, and brighter all the way, so that it also reads without colour vision.
_SPEEDS = np.array([(45, 15, 110), (150, 35, 130), (230, 85, 60), (250, 190, 20)])


def plot(path: Path, track: Track, title: str, line: Array | None = None) -> None:
    """`line` has a row of x, y and speed for each decision."""
    if path.suffix.lower() != ".png":
        raise InputError(
            f"{path}: a plot is a .png file" + ("" if line is None else ", or a .gif for a film")
        )
    low, extent = track.walls.min((0, 1)), np.ptp(track.walls, axis=(0, 1))
    unit, margin = _OVERSAMPLING, _MARGIN * _OVERSAMPLING
    zoom = (_SIZE * unit - 2 * margin) / extent.max()
    image = Image.new("RGB", (_SIZE * unit, int(extent[1] * zoom) + 3 * margin), _PAPER)
    draw = ImageDraw.Draw(image)

    def placed(points: Array) -> list[float]:
        return ((points - low) * zoom + (margin, 2 * margin)).ravel().tolist()

    _draw_track(draw, track, placed, unit)
    draw.text((margin, margin / 2), title, _WALL, font_size=22 * unit)
    if line is not None:
        slowest, fastest = line[:, 2].min(), line[:, 2].max()
        for start, colour in enumerate(_colours((line[:-1, 2] - slowest) / max(fastest - slowest, 1e-9))):
            draw.line(placed(line[start : start + 2, :2]), colour, 3 * unit)
        left, top = margin + 60 * unit, margin * 1.2
        for step, colour in enumerate(_colours(np.linspace(0, 1, 200 * unit))):
            draw.line((left + step, top, left + step, top + 14 * unit), colour)
        draw.text((left - 8 * unit, top), f"{slowest:.0f}", _WALL, anchor="rt", font_size=18 * unit)
        draw.text((left + 208 * unit, top), f"{fastest:.0f} px/s", _WALL, anchor="lt", font_size=18 * unit)
    image.reduce(_OVERSAMPLING).save(encoded := io.BytesIO(), "PNG")
    write_output(path, encoded.getvalue())


def film(path: Path, game: Game, states: Array) -> None:
    """An animated GIF of the start of a drive, in real time. There is a state for each decision."""
    seconds = states["logs"]["ticks"][:, 0] / TICKS_PER_SECOND
    shown = np.unique(np.floor(seconds[seconds < _FILM_SECONDS] * _FILM_RATE + 1e-6), return_index=True)[1]
    views = (chase_view(State(game, states.take([each]), np.zeros(1)), *_FILM_SIZE) for each in shown)
    first, *rest = (Image.fromarray(view).quantize(method=Image.Quantize.FASTOCTREE) for view in views)
    # A GIF counts time in hundredths of a second.
    lengths = 10 * np.diff(np.round(100 * seconds[shown]), append=round(100 * seconds[shown[-1]]) + 100)
    first.save(
        encoded := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=lengths.tolist(), loop=0
    )
    write_output(path, encoded.getvalue())


def _draw_track(
    draw: ImageDraw.ImageDraw, track: Track, placed: Callable[[Array], list[float]], unit: int
) -> None:
    for cell, tile in track.tiles.items():
        draw.rectangle(placed(TILE * (np.array(cell) + np.array([[0], [1]]))), _SURFACES[tile.surface])
    draw.line(placed(track.points[::4]), _CENTRE, unit)
    for wall in track.walls:
        draw.line(placed(wall), _WALL, unit * 3 // 2)
    ahead = track.tangents[0] * track.width / 2
    aside = ahead[::-1] * (-1, 1)
    draw.polygon(placed(track.points[0] + np.array([aside, 2 * ahead, -aside])), _START)


def _colours(shares: Array) -> list[tuple[int, ...]]:
    channels = [
        np.interp(shares, np.linspace(0, 1, len(_SPEEDS)), each).astype(int).tolist() for each in _SPEEDS.T
    ]
    return list(zip(*channels, strict=True))
