"""Reads `metrics.jsonl` for charts while it grows, in a time that does not depend on its length."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

Row = dict[str, Any]
_WINDOWS, _MOST_SCANNED, _TAIL = 500, 1 << 17, 1 << 22
# Even sampling would miss most of the rows that have these.
_RARE = (b'"eval/', b'"q/alarm": 1')


def sampled_rows(path: Path, cursor: str = "") -> dict[str, Any]:
    """`rows`: all of a short file, or some from each of 500 even parts of a long one, and always the newest.

    Given the `cursor` of an earlier answer, it has only later rows, and `follows` is true. That is false if
    a resume has written the file's end anew.
    """
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            start, rows = _place_of(file, cursor, size), dict[int, bytes]()
            if size - start <= _MOST_SCANNED * 4:
                block = _read(file, start, size)
                end = start + block.rfind(b"\n") + 1
                lines = block[: end - start].splitlines()
            else:
                stride = max(size // _WINDOWS, 1024)
                for at in range(start, size, stride):
                    rows |= _some_lines(_read(file, at, min(size, at + min(stride * 2, _MOST_SCANNED))), at)
                rows |= _newest_lines(file, start, size)
                end = max((at + len(line) for at, line in rows.items()), default=start)
                lines = [rows[at] for at in sorted(rows)]
            return {"rows": parsed_rows(lines), "cursor": _cursor_at(file, end), "follows": start > 0}
    except FileNotFoundError:
        return {"rows": [], "cursor": "", "follows": False}


def newest_values(path: Path) -> Row:
    """The last row, over the last one that measured strength."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        lines = _newest_lines(file, max(0, size - _MOST_SCANNED * 4), size)
        rows = parsed_rows([lines[at] for at in sorted(lines)])
        return {key: each for row in rows for key, each in row.items()}
    return {}


def parsed_rows(lines: list[bytes]) -> list[Row]:
    """Without any that a crash has spoilt."""
    rows = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(row := json.loads(line, parse_constant=lambda _: None), dict):
                rows.append(row)
    return rows


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def _line_around(block: bytes, place: int, offset: int) -> dict[int, bytes]:
    """By its place in the file, where `block` lies at `offset`. Nothing if it is not all there."""
    start, end = block.rfind(b"\n", 0, max(place, 0)) + 1, block.find(b"\n", place) + 1
    whole = place >= 0 and end and block.startswith(b"{", start)
    return {offset + start: block[start:end]} if whole else {}


def _some_lines(block: bytes, offset: int) -> dict[int, bytes]:
    first = 0 if block.startswith(b"{") else block.find(b"\n") + 1
    places = first, *(block.find(mark, first) for mark in _RARE)
    return {at: line for place in places for at, line in _line_around(block, place, offset).items()}


def _newest_lines(file: BinaryIO, start: int, size: int) -> dict[int, bytes]:
    offset = max(start, size - _TAIL)
    block = _read(file, offset, size)
    last = block.rfind(b"\n")
    return _line_around(block, block.rfind(_RARE[0], 0, last), offset) | _line_around(block, last, offset)


def _cursor_at(file: BinaryIO, place: int) -> str:
    return f"{place}-{zlib.crc32(_read(file, max(0, place - 1024), place))}"


def _place_of(file: BinaryIO, cursor: str, size: int) -> int:
    with suppress(ValueError):
        if 0 < (place := int(cursor.partition("-")[0])) <= size and _cursor_at(file, place) == cursor:
            return place
    return 0
