"""Makes a track of tiles, by following them from the start until they close."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from playmill.errors import InputError
from playmill.games.racing.layout import TILE
from playmill.games.racing.tracks.tile_shapes import SLANTS, E, Port, geometry
from playmill.games.racing.tracks.track import Tile, Track, cross, distances_along, evenly_spaced, unit

Array = np.ndarray
Cell = tuple[int, int]
_SAMPLES = 512
# The game's walls stop cars this far to the right of where its sensors see them.
_CONTACT_SHIFT = 3.0


class Block(NamedTuple):
    shape: int
    alternative: int
    surface: int = 0


class Passage(NamedTuple):
    """One way through a tile, about its centre."""

    entry: Port
    exit: Port
    line: Array
    """[samples, 4]: points and tangents."""
    along: Array
    walls: Array
    wall_spans: Array


def tile_track(blocks: Mapping[Cell, Block], start: Cell, entry: Port) -> Track:
    route = list(_follow(blocks, start, entry))
    lines, along, walls, spans, done = [], [], [], [], 0.0
    for (cell, passage), (_, previous) in zip(route, route[-1:] + route[:-1], strict=True):
        centre, ledges = _centre_of(cell), _ledges(previous, passage)
        lines.append(passage.line + np.append(centre, (0, 0)))
        along.append(passage.along + done)
        walls += [ledges + centre, passage.walls + centre]
        spans += [np.full((len(ledges), 2), done), passage.wall_spans + done]
        done += passage.along[-1]
    line = evenly_spaced(np.concatenate(lines), np.concatenate(along))
    tiles = {
        cell: Tile(
            block.surface, np.array([port.point for port in _passage(*block[:2], 0)[:2]]) + _centre_of(cell)
        )
        for cell, block in blocks.items()
    }
    return Track(
        closed=True,
        length=float(done),
        points=line[:, :2],
        tangents=unit(line[:, 2:]),
        walls=np.concatenate(walls),
        wall_spans=np.concatenate(spans),
        tiles=tiles,
        contact_shift=_CONTACT_SHIFT,
    )


def _centre_of(cell: Cell) -> Array:
    return TILE * np.array(cell, float) + E


def _follow(blocks: Mapping[Cell, Block], start: Cell, entry: Port) -> Iterator[tuple[Cell, Passage]]:
    cell, point, source = start, entry.point, "the start"
    while True:
        if cell not in blocks:
            raise InputError(f"the loop does not close: {source} leads to {cell}, where there is no tile")
        ways = (_passage(*blocks[cell][:2], first) for first in range(2))
        passage = next((each for each in ways if (each.entry.point == point).all()), None)
        if passage is None:
            raise InputError(f"the loop does not close: {source} meets no port of tile {cell}")
        yield cell, passage
        step, source = passage.exit.outward, f"tile {cell}"
        cell, point = (cell[0] + int(step[0]), cell[1] + int(step[1])), passage.exit.point - TILE * step
        if cell == start and (point == entry.point).all():
            return


@cache
def _passage(shape: int, alternative: int, first: int) -> Passage:
    """The centre line is one cubic Bézier curve."""
    ports, walls = geometry(shape, alternative)
    entry, exit = ports[first], ports[1 - first]
    a, b, c, d = entry.point, _handle(entry, exit), _handle(exit, entry), exit.point
    t = np.linspace(0, 1, _SAMPLES + 1)[:, None]
    points = (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
    tangents = unit((1 - t) ** 2 * (b - a) + 2 * (1 - t) * t * (c - b) + t**2 * (d - c))
    along = distances_along(points)
    nearest = np.linalg.norm(walls[:, :, None] - points[::16], axis=-1).argmin(-1)
    return Passage(entry, exit, np.hstack([points, tangents]), along, walls, np.sort(along[::16][nearest]))


def _handle(port: Port, other: Port) -> Array:
    chord, inward = other.point - port.point, -port.outward
    angle = SLANTS.get(port.type, 0) * np.sign(cross(inward, chord))
    direction = np.cos(angle) * inward + np.sin(angle) * np.array([-inward[1], inward[0]])
    share = 0.2 if other.type in SLANTS and port.type not in SLANTS else 0.5
    return port.point + direction * share * np.linalg.norm(chord)


def _ledges(previous: Passage, passage: Passage) -> Array:
    """The parts of a seam that only one of its two tiles leaves open, about the later tile's centre."""
    outward = passage.entry.outward
    sideways = np.array([outward[1], -outward[0]])

    def openings(walls: Array, side: Array) -> Array:
        corners = walls.reshape(-1, 2)
        return corners[corners @ side == E] @ sideways

    own = openings(passage.walls, outward)
    edges = np.sort([*own, *openings(previous.walls, -outward)]).reshape(-1, 2)
    edges = edges[edges[:, 0] < edges[:, 1]]
    faces_this_tile = (own < edges.mean(1, keepdims=True)).sum(1, keepdims=True) % 2 == 1
    return E * outward + np.where(faces_this_tile, edges[:, ::-1], edges)[..., None] * sideways
