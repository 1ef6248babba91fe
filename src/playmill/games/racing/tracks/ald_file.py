"""Reads the `.track` files of AI Learns To Drive, in both of their layouts."""

import re
from typing import Any

from playmill.errors import InputError
from playmill.games.racing.documents import integer, member, members
from playmill.games.racing.tracks.tile_shapes import SHAPES, port_at
from playmill.games.racing.tracks.tile_track import Block, Cell, tile_track
from playmill.games.racing.tracks.track import Track
from playmill.games.racing.vehicles import SURFACES

MAX_TILES, MAX_COORDINATE = 1000, 100


def ald_track(document: Any) -> Track:
    tiles = members(member(document, "Tiles"), "Tiles")
    if len(tiles) > MAX_TILES:
        raise InputError(f"a track may have {MAX_TILES:,} tiles, and this has {len(tiles):,}")
    blocks = {(cell := _cell(key)): _block(tile, f"tile {cell}: ") for key, tile in tiles.items()}
    side, index = (
        integer(path, member(document, path), 0, highest)
        for path, highest in (("StartTileConnection.Side", 3), ("StartTileConnection.Index", 2))
    )
    return tile_track(blocks, _cell(member(document, "StartTileCoords")), port_at(side, index))


def _cell(text: Any) -> Cell:
    match = re.fullmatch(r"(?:vector2i)?\((-?\d{1,9}),(-?\d{1,9})\)", str(text).lower().replace(" ", ""))
    if not match:
        raise InputError(f"a tile's place is written as Vector2i(x, y), not as {text!r:.40}")
    x, y = (
        integer("a tile's coordinate", int(each), -MAX_COORDINATE, MAX_COORDINATE) for each in match.groups()
    )
    return x, y


def _block(tile: Any, where: str) -> Block:
    atlas, alternative = (
        member(tile, f"Block.TileSetId.{key}", where) for key in ("AtlasId", "AlternativeId")
    )
    surface, shape = divmod(integer(f"{where}AtlasId", atlas, 1, 100 * len(SURFACES) - 1), 100)
    if shape not in SHAPES:
        raise InputError(f"{where}shape {shape} is unknown; the shapes are 1 to {len(SHAPES)}")
    return Block(
        shape, integer(f"{where}AlternativeId", alternative, 0, len(SHAPES[shape].maps) - 1), surface
    )
