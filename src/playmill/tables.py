"""Tables of numbers, as programs and spreadsheets save them."""

import csv
import re
from collections import Counter

import numpy as np

from playmill.errors import InputError

Array = np.ndarray
Row = tuple[int, list[str]]
"""A line's number, and its cells."""
MAX_LINE_LENGTH, MAX_TITLE_ROWS, MAX_CELLS = 10_000, 1000, 6_000_000
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def table_rows(data: bytes, max_lines: int) -> list[Row]:
    lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig", "replace"), maxsplit=max_lines)
    if len(lines) > max_lines or max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"a table may have {max_lines:,} lines, of {MAX_LINE_LENGTH:,} characters each")
    sample = [
        re.sub('".*?"', "", line[:1000]).strip() for line in lines[:2000] if re.search(r"\d", line[:1000])
    ]
    votes = Counter(next((mark for mark in ";\t|," if mark in line), " ") for line in sample)
    delimiter = max(votes, key=votes.__getitem__, default=",")
    if data.count(delimiter.encode()) > MAX_CELLS:
        raise InputError(f"a table may have {MAX_CELLS:,} cells")
    try:
        # Line by line, so that a stray quote in a title cannot swallow the rows below it.
        split = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
    except csv.Error as error:
        raise InputError(f"it is not a table: {error}") from None
    rows = [
        (number, [cell.strip().replace("−", "-") for cell in cells]) for number, cells in enumerate(split, 1)
    ]
    return [row for row in rows if any(row[1])]


def plain_name(cell: str) -> str:
    """Names match whatever their letter case, spaces and punctuation."""
    return re.sub("[^a-z]", "", cell.lower())


def numbers_in(body: list[Row], places: list[int]) -> Array:
    table, marks = [], {}
    for number, cells in body:
        chosen = [cells[place] if place < len(cells) else "" for place in places]
        for place, cell in zip(places, chosen, strict=True):
            if not NUMBER.fullmatch(cell):
                raise InputError(f"line {number}, column {place + 1}: {cell!r:.40} is not a number")
            marks["," if "," in cell else "." if "." in cell else ""] = number
        table.append([float(cell.replace(",", ".")) for cell in chosen])
    if "," in marks and "." in marks:
        raise InputError(
            f"numbers have a comma on line {marks[',']} and a point on line {marks['.']}: use only one"
        )
    return np.array(table)
