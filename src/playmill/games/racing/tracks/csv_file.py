"""Reads a centre line from a table, as programs and spreadsheets save it."""

import csv
import re
from collections import Counter

import numpy as np

from playmill.errors import InputError
from playmill.games.racing.tracks.line_files import in_metres, unnamed_line
from playmill.games.racing.tracks.line_track import MAX_POINTS, Line

Array = np.ndarray
Row = tuple[int, list[str]]
"""A line's number, and its cells."""
MAX_LINES, MAX_LINE_LENGTH, _MAX_TITLE_ROWS = 2 * MAX_POINTS, 10_000, 1000
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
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
    rows = _rows(data.decode("utf-8-sig", "replace"))
    first = next((place for place, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]) if _is_data(cells)), None)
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
        [row for row in rows[headers[-1][0] + 1 : first] if any(map(_NUMBER.fullmatch, row[1]))]
        if headers
        else []
    )
    body = [row for row in broken + rows[first:] if not _COMMENT.match(row[1][0])]
    if len(body) > MAX_POINTS:
        raise InputError(f"a track may have {MAX_POINTS:,} points, and this has {len(body):,}")
    if headers:
        return _named_line(body, headers[-1][1])
    used = sorted({place for _, cells in body for place, cell in enumerate(cells) if cell})
    return unnamed_line(_numbers(body, used))


def _rows(text: str) -> list[Row]:
    lines = re.split(r"\r\n?|\n", text, maxsplit=MAX_LINES)
    if len(lines) > MAX_LINES or max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"a table may have {MAX_LINES:,} lines, of {MAX_LINE_LENGTH:,} characters each")
    sample = [
        re.sub('".*?"', "", line[:500]).strip() for line in lines[:2000] if re.search(r"\d", line[:500])
    ]
    votes = Counter(next((mark for mark in ";\t|," if mark in line), " ") for line in sample)
    delimiter = max(votes, key=votes.__getitem__, default=",")
    try:
        # Line by line, so that a stray quote in a title cannot swallow the rows below it.
        split = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
    except csv.Error as error:
        raise InputError(f"it is not a table: {error}") from None
    rows = [
        (number, [cell.strip().replace("−", "-") for cell in cells]) for number, cells in enumerate(split, 1)
    ]
    return [row for row in rows if any(row[1])]


def _is_data(cells: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return numbers >= 2 and 2 * numbers > sum(map(bool, cells)) and not _COMMENT.match(cells[0])


def _named_columns(cells: list[str]) -> dict[str, int]:
    """Names match whatever their letter case, spaces and punctuation, with or without metres as the unit."""
    plain = [re.sub("[^a-z]", "", cell.lower()) for cell in cells[cells[0] == "#" and len(cells) > 1 :]]
    return {
        column: place
        for column, pattern in _COLUMNS.items()
        for place, name in reversed(list(enumerate(plain)))
        if re.fullmatch(f"({pattern})(m|deg)?", name)
    }


def _named_line(body: list[Row], named: dict[str, int]) -> Line:
    def columns(*names: str) -> Array:
        return _numbers(body, [named[name] for name in names])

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


def _numbers(body: list[Row], places: list[int]) -> Array:
    table, marks = [], {}
    for number, cells in body:
        chosen = [cells[place] if place < len(cells) else "" for place in places]
        for place, cell in zip(places, chosen, strict=True):
            if not _NUMBER.fullmatch(cell):
                raise InputError(f"line {number}, column {place + 1}: {cell!r:.40} is not a number")
            marks["," if "," in cell else "." if "." in cell else ""] = number
        table.append([float(cell.replace(",", ".")) for cell in chosen])
    if "," in marks and "." in marks:
        raise InputError(
            f"numbers have a comma on line {marks[',']} and a point on line {marks['.']}: use only one"
        )
    return np.array(table)
