"""Parses many lines of CSV or JSON into columns, with Arrow.

Arrow and Python differ on stray quotes, repeated keys, huge integers and much else. So each line is
first matched against a pattern on which the two agree, and Arrow gets only the lines that match.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from .. import _arrow
from .._chunk import Columns, Mask
from .._messages import read_message
from .._rows import TEXT, Record

# A float holds any integer of 15 digits. Python reads "-0" as an integer, which has no sign.
_JSON_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+(?:[eE][-+]?\d\d?)?|[eE][-+]?\d\d?)|0|-?[1-9]\d{0,14}"
# An integer of 64 bits, such as a time in nanoseconds.
_JSON_LONG, _SMALLEST_LONG = r"[1-9]\d{0,17}|[1-8]\d{18}", 10**15
# No \u escape of ASCII, which could hide a brace, and none that could be half a surrogate pair.
_ESCAPE = r'\\["\\/bfnrt]|\\u(?i:00[89a-f]|0[1-9a-f][\da-f]|[1-9a-cef][\da-f]{2})[[:xdigit:]]'
# A string that starts with a brace may hold an object.
_JSON_STRING = rf'"(?:(?:[^{{"\\\x00-\x1f]|{_ESCAPE})(?:[^"\\\x00-\x1f]|{_ESCAPE})*)?"'
# The fullest of a chunk's first lines shows its keys and their types.
_EXAMPLES = 8


def count_well_quoted(text: str, separator: str) -> int:
    """How many lines at the start of a CSV text have quotes only around whole cells."""
    mark = re.escape(separator)
    # In a line that has quotes, Python drops the spaces before a cell and Arrow does not.
    cell = rf'(?:"(?:[^"]|"")*"|[^" {mark}][^"{mark}]*|)'
    fits = _arrow.matches(_arrow.lines_of(text), rf'^(?:[^"]*|{cell}(?:{mark}{cell})*)\n$')
    return len(fits) if fits.all() else int(fits.argmin())


def of_csv(text: str, names: tuple[str, ...], separator: str) -> Columns | None:
    """The cells of well-quoted lines, as text. A line of the wrong width is irregular."""
    data, places, misfits = text.encode(), list(map(str, range(len(names)))), []

    def skip(row: Any) -> str:
        misfits.append(row.number - 1)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=places),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=skip),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(places, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    is_parsed = np.ones(len(table) + len(misfits), bool)
    is_parsed[misfits] = False
    return _columns(names, table, is_parsed) if len(table) else None


def of_json(text: str, lines: Sequence[str]) -> Columns | None:
    """The values of JSON objects. A line is irregular unless it has an example's keys, or some of
    them, in the same order and with the same types."""
    example = max(lines[:_EXAMPLES], key=_count_values)
    if not isinstance(record := read_message(example), Record) or TEXT in record.names:
        return None
    try:
        pattern, kind = _shape(json.loads(example))
        each = _arrow.lines_of(text)
        if not (is_parsed := _arrow.matches(each, rf"^ *{pattern} *\n$")).any():
            return None
        if not is_parsed.all():
            each = _arrow.take(each, np.flatnonzero(is_parsed))
        data = each.buffers()[2].slice(0, each.total_values_length)
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema(kind)),
        )
    except (ValueError, TypeError):  # Not a plain object, or one too large for a pattern.
        return None
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    is_same = tuple(table.column_names) == record.names
    return _columns(record.names, table, is_parsed) if is_same else None


def _count_values(line: str) -> int:
    row = read_message(line)
    return sum(value is not None for value in row.values) if isinstance(row, Record) else 0


def _shape(example: Any) -> tuple[str, Any]:
    """A pattern for the JSON values that are like the example, and their Arrow type."""
    match example:
        case None:
            return "null", pa.null()
        case bool():
            return "(?:true|false|null)", pa.bool_()
        case int() if example >= _SMALLEST_LONG:
            return f"(?:{_JSON_LONG}|null)", pa.int64()
        case int() | float():
            return f"(?:{_JSON_NUMBER}|null)", pa.float64()
        case str():
            return f"(?:{_JSON_STRING}|null)", pa.string()
        case dict() if example:
            patterns, kinds = zip(*map(_shape, example.values()), strict=True)
            first, *others = map("{} *: *{}".format, map(_key_pattern, example), patterns)
            optional = "".join(f"(?: *, *{member})?" for member in others)
            return rf"\{{ *{first}{optional} *\}}", pa.struct(zip(example, kinds, strict=True))
    raise TypeError("a list or an empty object has no fixed columns")


def _key_pattern(key: str) -> str:
    spellings = dict.fromkeys([json.dumps(key), json.dumps(key, ensure_ascii=False)])
    return f"(?:{'|'.join(map(re.escape, spellings))})"


def _columns(names: tuple[str, ...], table: Any, is_parsed: Mask) -> Columns:
    """Give a table of the parsed lines a row for every line. Any row will do to fill a gap."""
    if not is_parsed.all():
        table = _arrow.take(table, np.maximum(np.cumsum(is_parsed) - 1, 0))
    return Columns(names, [column.combine_chunks() for column in table.columns], ~is_parsed)
