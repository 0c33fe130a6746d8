"""Joins the lines of each point into one row, for InfluxDB's exports with one field on a line."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any
from zlib import crc32

from .._limits import MAX_DOCUMENT, MAX_SERIES, SAMPLE_ROWS
from .._messages import read_message
from .._names import fold
from .._rows import InputError, Line, Record, Row
from .influx import Outline, outline, read_point

# A row with some of a point's fields, and the point's time and series if it has them.
Part = tuple[Row, tuple[Any, Hashable] | None]

FLUX_HEADER = re.compile(r"(?!.*\{)(?=.*\b_time\b)(?=.*\b_field\b)(?=.*\b_value\b)")
# These describe the query, and not the point.
_FLUX_QUERY = ("column1", "result", "table", "_start", "_stop")


class SplitPoints:
    """Finds the points whose fields are on several lines, one of which has a `wanted` column."""

    def __init__(self, wanted: set[str]) -> None:
        self._wanted = wanted
        # For each series, its last line and its latest time.
        self._series: dict[Hashable, tuple[Outline, int]] = {}

    def are_in(self, lines: Iterable[Line]) -> bool:
        """Whether any point is split over several of these lines.

        A sample of whole rows shows that none is. After a lone field, the point's next one may come
        much later, so the search goes on.
        """
        size, has_whole_rows = 0, False
        for number, text, _ in lines:
            if point := outline(text):
                if self._is_split(point):
                    return True
                has_whole_rows |= len(point.fields) > 1 and self._is_wanted(point)
            size += len(text)
            if size > MAX_DOCUMENT or (has_whole_rows and number > SAMPLE_ROWS):
                break
        return False

    def refuse(self, lines: Iterable[Line], file: str) -> Iterator[Line]:
        """Yield the lines, and raise at a split point, whose first part has been used by then."""
        for line in lines:
            if (point := outline(line[1])) and self._is_split(point):
                cause = "these fields belong to rows that were read already"
                advice = "put a point's fields on one line, or name the file if it is piped"
                raise InputError(cause, file, line[0], advice=advice)
            yield line

    def _is_split(self, point: Outline) -> bool:
        """Whether a series goes back over its times with other fields."""
        if len(self._series) > MAX_SERIES:
            self._series.clear()
        last, latest = self._series.get(point.series, (point, point.time))
        self._series[point.series] = point, max(latest, point.time)
        goes_back = point.time <= latest and point.fields.isdisjoint(last.fields)
        return goes_back and (self._is_wanted(point) or self._is_wanted(last))

    def _is_wanted(self, point: Outline) -> bool:
        names = [*point.fields, *(tag.partition("=")[0] for tag in point.series)]
        return any(fold(name.replace("\\", "")) in self._wanted for name in names)


def hold(lines: Iterable[Line]) -> Iterator[Line]:
    """Read all the lines into memory, or raise if they are too many.

    None is parsed until they are known to fit, so that a refusal is quick.
    """
    held, size = [], 0
    for line in lines:
        held.append(line)
        if (size := size + len(line[1])) > MAX_DOCUMENT:
            cause = f"longer than {MAX_DOCUMENT:,} characters, which is the limit for an export"
            raise InputError(cause, advice="export shorter spans of time, and name them in order")
    return iter(held)


def protocol_parts(lines: Iterable[Line], file: str) -> Iterator[Part]:
    """The row on each line of line protocol, with the point that it belongs to."""
    for number, text, _ in lines:
        if text.strip() and (row := read_point(text.strip().removeprefix("\ufeff"), file, number)):
            point = outline(text)
            yield row, point and (point.time, point.series)


def flux_part(row: Row) -> Part:
    """A row of Flux's CSV, with its `_value` in the column that its `_field` names."""
    if not (isinstance(row, Record) and {"_time", "_field", "_value"} <= set(row.names)):
        return row, None
    cells = {name: cell for name, cell in row.cells.items() if name not in _FLUX_QUERY}
    field, value = cells.pop("_field"), cells.pop("_value")
    # Without its Z, a whole second sorts before its fractions.
    point = cells["_time"].removesuffix("Z"), frozenset(cells.items())
    return read_message(cells | {field: value}, row.file, row.line), point


def join(parts: Iterable[Part]) -> Iterator[Line]:
    """Merge the parts of each point, and yield the points in order of time, then any other rows.

    In place of its text, each `Line` has a pair: the row, and whether a log that is still being
    written may yet change it.
    """
    points: dict[tuple[Any, Hashable], tuple[str, int, dict[str, Any]]] = {}
    others = []
    for row, point in parts:
        if point and isinstance(row, Record):
            points.setdefault(point, (row.file, row.line, {}))[2].update(row.cells)
        else:
            others.append(row)
    order, checksum = sorted(points, key=lambda point: point[0]), 0
    for number, point in enumerate(order, 1):
        file, line, cells = points.pop(point)
        checksum = crc32(ascii(sorted(cells.items())).encode(), checksum)
        yield number, (read_message(cells, file, line), point[0] == order[-1][0]), checksum
    for number, row in enumerate(others, len(order) + 1):
        yield number, (row, True), checksum
