"""Makes a route from the path that a car took: in a recording, or in a table of telemetry."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.files import Source, read_input, write_output
from playmill.live.packets import SLED, BadPacketError, decode
from playmill.live.profile import Limits
from playmill.live.route import MAX_POINTS, SPACING, Route
from playmill.tables import MAX_TITLE_ROWS, Row, numbers_in, plain_name, table_rows

Array = np.ndarray
_MAX_LINES = 500_000
_LEAST_STEP_M, _SHORTEST_M, _SHORTEST_LOOP_M, _MEETS_M, _BLEND_M = 0.5, 15.0, 100.0, 8.0, 60.0
_RACE_OFF = ("0", "false", "no")


def make_route(source: Source, out: Source = "route.json", *, closed: bool | None = None) -> dict[str, Any]:
    """From the longest unbroken drive. By default it is a loop if the car came round, and then one lap."""
    path = Path(source).expanduser()
    if Path(out).expanduser().exists():
        raise InputError(f"{out} already exists: remove it, or name another file with --route")
    data = b"" if path.is_dir() else read_input(Path(source))
    try:
        route = route_along(_recorded(path) if path.is_dir() else _tabled(data), closed)
    except InputError as error:
        raise InputError(
            str(error) if path.is_dir() and str(path) in str(error) else f"{source}: {error}"
        ) from None
    write_output(Path(out), route.encoded())
    return {"route": str(out), "closed": route.closed, "length_m": route.length, "points": len(route.points)}


def route_along(positions: Array, closed: bool | None = None) -> Route:
    jumps = np.flatnonzero(np.linalg.norm(np.diff(positions, axis=0), axis=1) > Limits().teleport_m) + 1
    drives = (_forward(positions[start:end]) for start, end in pairwise([0, *jumps, len(positions)]))
    path = max(drives, key=lambda each: _along(each)[-1])
    if (length := _along(path)[-1]) < _SHORTEST_M:
        raise InputError(
            f"the longest unbroken drive in it is {length:.0f} m, and a route needs {_SHORTEST_M:.0f}"
        )
    if length > MAX_POINTS * SPACING:
        raise InputError(
            f"a route may be {MAX_POINTS * SPACING / 1000:.0f} km long, and this is {length / 1000:.0f}"
        )
    lap = None if closed is False else _one_lap(_resampled(path, 1.0))
    if lap is None and closed:
        raise InputError(
            "the car never came back to where it had been, so it is no loop: drive a little over a lap"
        )
    return (
        Route(_resampled(path, SPACING), False) if lap is None else Route(_resampled(lap, SPACING)[:-1], True)
    )


def _along(path: Array) -> Array:
    return np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])


def _resampled(path: Array, spacing: float) -> Array:
    along = _along(path)
    places = np.linspace(0, along[-1], round(along[-1] / spacing) + 1)
    return np.column_stack([np.interp(places, along, each) for each in path.T])


def _forward(positions: Array) -> Array:
    """Without standing still, and without what was driven and then reversed over or rewound."""
    kept: list[tuple[float, ...]] = []
    for x, y, z in positions.tolist():
        while len(kept) > 1:
            (x0, _, z0), (x1, _, z1) = kept[-2:]
            if (x - x1) * (x1 - x0) + (z - z1) * (z1 - z0) >= 0:
                break
            kept.pop()
        if not kept or (x - kept[-1][0]) ** 2 + (z - kept[-1][2]) ** 2 >= _LEAST_STEP_M**2:
            kept.append((x, y, z))
    return np.array(kept).reshape(-1, 3)


def _one_lap(path: Array) -> Array | None:
    """`path` has a point each metre. A lap ends where the path meets itself, running the same way."""
    ways = np.gradient(path, axis=0)
    # A drive may start in a pit lane, or on a road that leads to the loop.
    for start in range(0, len(path) - int(_SHORTEST_LOOP_M), max(10, len(path) // 200)):
        first = start + int(_SHORTEST_LOOP_M)
        gaps = np.linalg.norm((path[first:] - path[start]) * (1, 3, 1), axis=1)
        meeting = np.flatnonzero((gaps < _MEETS_M) & (ways[first:] @ ways[start] > 0.8))
        if len(meeting):
            nearby = meeting[meeting < meeting[0] + 2 * _MEETS_M]
            lap = path[start : first + nearby[gaps[nearby].argmin()] + 1]
            shares = (1 + (np.arange(len(lap)) + 1 - len(lap)) / _BLEND_M).clip(0)
            return lap + shares[:, None] * (lap[0] - lap[-1])
    return None


def _recorded(folder: Path) -> Array:
    from playmill.live.recording import readings_in

    samples = (reading.heard.sample for reading in readings_in(folder))
    return np.array([each.position for each in samples if each.racing]).reshape(-1, 3)


def _tabled(data: bytes) -> Array:
    rows = table_rows(data, _MAX_LINES)
    for place, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        names = [plain_name(cell) for cell in cells]
        axes = [_column(names, f"(car|world)?(pos|position){axis}m?", f"{axis}m?") for axis in "xyz"]
        if (packets := _column(names, "(payload|packet)(hex)?", "hex")) is not None:
            return _from_packets(rows[place + 1 :], packets)
        if None not in axes:
            flag = _column(names, "(is)?raceon", "racing")
            racing = [
                row for row in rows[place + 1 :] if flag is None or _cell(row, flag).lower() not in _RACE_OFF
            ]
            positions = numbers_in(racing, [each for each in axes if each is not None]).reshape(-1, 3)
            if not (np.abs(positions) < 1e6).all():
                raise InputError("it has a position that is over 1,000 km from the origin")
            # A pause is also sent as zeros.
            return positions[positions.any(1) | (flag is not None)]
    raise InputError("it has no header with PositionX, PositionY and PositionZ, or with payload_hex")


def _column(names: list[str], *patterns: str) -> int | None:
    return next(
        (place for each in patterns for place, name in enumerate(names) if re.fullmatch(each, name)), None
    )


def _cell(row: Row, place: int) -> str:
    return row[1][place] if place < len(row[1]) else ""


def _from_packets(rows: list[Row], column: int) -> Array:
    positions = []
    for row in rows:
        try:
            sample = decode(packet := bytes.fromhex(_cell(row, column)))
        except BadPacketError:
            continue
        except ValueError:
            raise InputError(
                f"line {row[0]}, column {column + 1}: it is not a packet in hexadecimal"
            ) from None
        if len(packet) == SLED:
            raise InputError("its packets are in the Sled layout, which has no position")
        positions += [sample.position] * sample.racing
    return np.array(positions).reshape(-1, 3)
