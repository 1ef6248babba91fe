"""The 28 tile shapes of AI Learns To Drive, about a tile's centre. `docs/racing.md` credits the figures."""

from typing import NamedTuple

import numpy as np

from playmill.games.racing.layout import TILE
from playmill.games.racing.tracks.track import cross

Array = np.ndarray
W, E = -TILE // 2, TILE // 2
TOP, BOTTOM, LEFT, RIGHT = range(4)
OUTWARD = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])
SLANTS = {1: np.arctan(1), 3: np.arctan(1 / 3), 4: np.arctan(3)}
"""By a port's type: how far the centre line is turned from the side's normal."""


class Port(NamedTuple):
    point: Array
    type: int

    @property
    def outward(self) -> Array:
        return np.trunc(self.point / E).astype(int)


def port_at(side: int, index: int, type: int = 0) -> Port:
    return Port(E * OUTWARD[side] + 256.0 * (index - 1) * np.abs(OUTWARD[side][::-1]), type)


class Shape(NamedTuple):
    ports: tuple[tuple[int, ...], ...]
    maps: str
    """The letter in `_MAPS` of each alternative."""
    chains: tuple[tuple[float, ...], ...]
    """Walls from border to border, as x, y, x, y..."""
    islands: tuple[tuple[float, ...], ...] = ()


_MAPS = {
    "a": ((1, 0), (0, 1)),
    "b": ((-1, 0), (0, 1)),
    "c": ((1, 0), (0, -1)),
    "d": ((0, 1), (1, 0)),
    "e": ((-1, 0), (0, -1)),
    "f": ((0, 1), (-1, 0)),
    "g": ((0, -1), (1, 0)),
    "h": ((0, -1), (-1, 0)),
}


def _pillars(*centres: tuple[int, int]) -> tuple[tuple[float, ...], ...]:
    octagon = np.array([(16, 8), (8, 16), (-8, 16), (-16, 8), (-16, -8), (-8, -16), (8, -16), (16, -8)])
    return tuple(tuple((octagon + centre).ravel().tolist()) for centre in centres)


_ALL = "abcdefgh"
_MIDDLE = Shape(((LEFT, 1), (RIGHT, 1)), "af", ((W, -96, E, -96), (W, 96, E, 96)))
_EDGE = Shape(((LEFT, 0), (RIGHT, 0)), "aefg", ((W, -352, E, -352), (W, -160, E, -160)))

# fmt: off
SHAPES = {
    1: Shape(((LEFT, 1), (TOP, 0)), _ALL, (
        (-352, W, -352, -208, -368, -208, -368, -128, W, -112),
        (-160, W, -160, -80, -192, 16, -256, 80, -320, 96, W, 96),
    )),
    2: Shape(((LEFT, 1), (TOP, 1)), "agfe", (
        (W, 96, -288, 96, -176, 80, -96, 48, 0, -16, 32, -64, 64, -128, 96, -240, 96, W),
        (W, -112, -240, -128, -192, -144, -160, -160, -144, -192, -128, -240, -112, -336, -112, W),
    )),
    3: Shape(((LEFT, 0), (TOP, 0)), "agef", (
        (W, -368, -368, -368, -368, W),
        (-160, W, -160, -288, -176, -240, -240, -176, -304, -160, W, -160),
    )),
    4: Shape(((LEFT, 1), (TOP, 2)), _ALL, (
        (W, -96, -128, -96, -20.5, -101.5, -21.5, -120.5, 63, -129.5, 112, -144, 128, -160, 139, -230, 159,
         -229.5, 160, W),
        (W, 95, -99.5, 92.5, 107, 74.5, 212.5, 41.5, 291.5, -32, 336, -130, 349.5, -263, 350.5, W),
    )),
    5: _MIDDLE,
    6: Shape(((LEFT, 1), (RIGHT, 0)), _ALL, (
        (W, -96, -230, -111.5, -104.5, -173.5, 16, -256, 140.5, -318.5, 274, -348, E, -352),
        (W, 96, -215, 81.5, -79, 33.5, 49.5, -47, 175, -121.5, 291, -152, E, -160),
    )),
    7: Shape(((LEFT, 0), (BOTTOM, 0)), _ALL, (
        (W, -352, -320, -352, -248.5, -327.5, -194, -265, -170, -159, -161.5, 65.5, -160, E),
        (W, -140, -376.5, -134.5, -375.5, -118.5, -357, -118, -352.5, 77.5, -352, E),
    )),
    8: Shape(((LEFT, 0), (BOTTOM, 2)), "agef", (
        (W, -352, -288, -352, -96, -320, 76, -242.5, 218.5, -109, 313, 80, 351, 273, 352, E),
        (W, -138, -224, -128, -61, -67.5, 50, 31, 113, 165.5, 140.5, 318, 139, E),
    )),
    9: Shape(((LEFT, 0), (RIGHT, 2)), "abgd", (
        (W, -352, -352, -352, -193.5, -315, -59, -224, 74.5, -64.5, 93.5, -70.5, 163, 19.5, 204.5, 65.5, 288,
         123.5, 349, 138, E, 140.5),
        (W, -140.5, -307, -132.5, -243, -102, -163.5, -26, -92.5, 71, -74.5, 60, 19.5, 178, 137.5, 284, 260,
         338.5, E, 352),
    )),
    10: _EDGE,
    11: _MIDDLE._replace(islands=_pillars((0, 0))),
    12: Shape(((LEFT, 1, 2), (RIGHT, 1, 2)), "af", (
        (W, -352, E, -352),
        (W, 352, E, 352),
    ), (
        (W, -160, E, -160, E, 160, W, 160),
    )),
    13: Shape(((LEFT, 1), (RIGHT, 1, 2)), "agef", (
        (W, -96, -336, -96, -216, -120, -104, -176, 48, -272, 160, -320, 272, -344, E, -352),
        (W, 96, -336, 96, -216, 120, -112, 168, -8, 240, 112, 304, 256, 344, E, 352),
    ), (
        (E, -160, 344, -160, 240, -144, 108, -84, 108, -60, 16, 0, 108, 60, 108, 84, 240, 144, 324, 156, E,
         160),
    )),
    14: Shape(((LEFT, 1), (RIGHT, 1)), "af", (
        (W, -96, -216, -96, -108, -48, 108, -48, 216, -96, E, -96),
        (W, 96, -214.7, 96, -108, 48, 108, 48, 216, 96, E, 96),
    )),
    15: Shape(((LEFT, 1), (RIGHT, 1)), "af", (
        (W, -96, -72, -96, -12, -48, 12, -48, 72, -96, E, -96),
        (W, 96, -72, 96, -12, 48, 12, 48, 72, 96, E, 96),
    )),
    16: _MIDDLE._replace(islands=_pillars((-128, 0), (128, 0))),
    17: Shape(((LEFT, 1), (RIGHT, 1)), "af", (
        (W, -96, -300, -96, -216, -144, 216, -144, 300, -96, E, -96),
        (W, 96, -300, 96, -228, 144, 216, 144, 312, 96, E, 96),
    )),
    18: _EDGE._replace(islands=_pillars((0, -256))),
    19: Shape(((LEFT, 0), (RIGHT, 0)), "aefg", (
        (W, -352, -208, -352, -112, -304, 112, -304, 208, -352, E, -352),
        (W, -160, -208, -160, -112, -208, 112, -208, 208, -160, E, -160),
    )),
    20: Shape(((LEFT, 0), (RIGHT, 0)), "aefg", (
        (W, -352, -64, -352, -8, -304, 8, -304, 72, -352, E, -352),
        (W, -160, -72, -160, -8, -208, 8, -208, 72, -160, E, -160),
    )),
    21: Shape(((BOTTOM, 1, 1), (RIGHT, 1)), "agefchbd", (
        (E, 112, 360, 136, 347, 124.7, 240, 272, 132, E),
        (-132, E, 48, 192, 252, -48, 300, -84, 348, -96, E, -96),
    )),
    22: Shape(((LEFT, 1, 1), (TOP, 1, 1)), "agfe", (
        (W, -132, -132, W),
        (132, W, W, 132),
    )),
    23: _EDGE._replace(islands=_pillars((-128, -256), (128, -256))),
    24: Shape(((LEFT, 1, 4), (TOP, 0, 3)), _ALL, (
        (-355.8, W, W, -298.5),
        (-156.2, W, W, 299.5),
    )),
    25: Shape(((LEFT, 1, 4), (TOP, 0)), _ALL, (
        (-350.7, W, -354, -374, -371.4, -337, W, -298.5),
        (-160.4, W, -183.5, -298.4, -273.3, -21.4, W, 299.5),
    )),
    26: Shape(((LEFT, 1, 3), (RIGHT, 0, 3)), _ALL, (
        (W, -100.2, E, -357.2),
        (W, 100.2, E, -155.6),
    )),
    27: Shape(((LEFT, 1), (RIGHT, 0, 3)), _ALL, (
        (W, -95.4, -323.8, -102.1, -206, -133.6, E, -357.2),
        (W, 96.5, -271.1, 85.3, -128.5, 46, 204.8, -89.8, E, -155.6),
    )),
    28: Shape(((LEFT, 1, 3), (RIGHT, 0)), _ALL, (
        (W, -100.1, 85.6, -287.1, 215.8, -327.6, 332.8, -350.1, E, -351.3),
        (W, 99.6, 5.8, -47.2, 166.2, -107.8, 310.5, -152.3, E, -161.1),
    )),
}
# fmt: on


def geometry(shape: int, alternative: int) -> tuple[list[Port], Array]:
    """A tile's two ports, and its walls as [walls, 2, 2], each facing the road. None lies on the border."""
    own = SHAPES[shape]
    matrix = np.array(_MAPS[own.maps[alternative]]).T
    ports = [Port(port.point @ matrix, port.type) for port in (port_at(*each) for each in own.ports)]
    lines = []
    for chain in (np.reshape(each, (-1, 2)) @ matrix for each in own.chains):
        beside = next(port for port in ports if chain[0] @ port.outward == E)
        lines.append(chain if cross(chain[1] - chain[0], beside.point - chain[0]) > 0 else chain[::-1])
    for island in (np.reshape(each + each[:2], (-1, 2)) @ matrix for each in own.islands):
        lines.append(island if cross(island[:-1], island[1:]).sum() < 0 else island[::-1])
    walls = np.concatenate([np.stack([line[:-1], line[1:]], 1) for line in lines]).astype(float)
    return ports, walls[~(np.abs(walls.mean(1)) == E).any(1)]
