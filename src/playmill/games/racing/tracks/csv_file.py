"""Reads a centre line from a table, as programs and spreadsheets save it."""

import re

import numpy as np

from playmill.errors import InputError
from playmill.games.racing.tracks.line_files import in_metres, unnamed_line
from playmill.games.racing.tracks.line_track import MAX_POINTS, Line
from playmill.tables import MAX_TITLE_ROWS, NUMBER, Row, numbers_in, plain_name, table_rows

Array = np.ndarray
MAX_LINES = 2 * MAX_POINTS
# Not a spreadsheet's error, such as #N/A or #DIV/0!.
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
_COLUMNS = {
    "x": r"(pos|position|cent(er|re))?x",
    "y": r"(pos|position|cent(er|re))?y",
    "longitude": r"lon|lng|long|longitude",
    "latitude": r"lat|latitude",
    "right": r"(w|wtr|width)right|rightwidth|right",
    "left": r"(w|wtr|width)left|leftwidth|left",
    "width": r"(track|road)?width|w",
    "race line": r"psi|psirad|kappa|kapparadpm|vx|vxmps",
}


def csv_line(data: bytes) -> Line:
    rows = table_rows(data, MAX_LINES)
    first = next((place for place, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]) if _is_data(cells)), None)
    if first is None:
        raise InputError(
            "it is not a track: neither JSON, nor a NumPy array, nor UTF-8 text with rows of numbers"
        )
    headers = [(place, _named_columns(cells)) for place, (_, cells) in enumerate(rows[:first])]
    headers = [
        each
        for each in headers
        if {"x", "y"} <= each[1].keys() or {"longitude", "latitude"} <= each[1].keys()
    ]
    # Below a header, a row with any number is meant as data, however broken.
    broken = (
        [row for row in rows[headers[-1][0] + 1 : first] if any(map(NUMBER.fullmatch, row[1]))]
        if headers
        else []
    )
    body = [row for row in broken + rows[first:] if not _COMMENT.match(row[1][0])]
    if len(body) > MAX_POINTS:
        raise InputError(f"a track may have {MAX_POINTS:,} points, and this has {len(body):,}")
    if headers:
        return _named_line(body, headers[-1][1])
    used = sorted({place for _, cells in body for place, cell in enumerate(cells) if cell})
    return unnamed_line(numbers_in(body, used))


def _is_data(cells: list[str]) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    return numbers >= 2 and 2 * numbers > sum(map(bool, cells)) and not _COMMENT.match(cells[0])


def _named_columns(cells: list[str]) -> dict[str, int]:
    """Names match with or without metres as the unit."""
    plain = [plain_name(cell) for cell in cells[cells[0] == "#" and len(cells) > 1 :]]
    return {
        column: place
        for column, pattern in _COLUMNS.items()
        for place, name in reversed(list(enumerate(plain)))
        if re.fullmatch(f"({pattern})(m|deg)?", name)
    }


def _named_line(body: list[Row], named: dict[str, int]) -> Line:
    def columns(*names: str) -> Array:
        return numbers_in(body, [named[name] for name in names])

    sides = named.keys() & {"right", "left"}
    if len(sides) == 1:
        raise InputError(f"it has a width to the {sides.pop()}, but none to the other side")
    widths = (
        columns("right", "left") if sides else columns("width", "width") / 2 if "width" in named else None
    )
    if widths is None and "race line" in named:
        raise InputError(
            "it is a race line (headings and speeds, but no widths), not a track; use the centre line"
        )
    return Line(
        columns("x", "y") if {"x", "y"} <= named.keys() else in_metres(columns("longitude", "latitude")),
        widths,
    )
