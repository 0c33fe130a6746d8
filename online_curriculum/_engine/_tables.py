"""The cells of many lines at once. Whatever is not plain is left to the schema."""

from __future__ import annotations

import functools
import importlib.util
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_curriculum import _soundness
from online_curriculum._extras import require
from online_curriculum._reading import PlainLines
from online_curriculum.teachers import Array

# What pyarrow and `float` both read, and to the same number.
_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def cells(
    plain: PlainLines, numbers: Sequence[int], texts: Sequence[int]
) -> tuple[Array, list[list[str]]]:
    """A table of the columns `numbers`, and a list for each of the columns `texts`.

    The table has NaN for any cell but a plain number of a safe size, and for a line that is too
    short or too long.
    """
    uses_arrow = _has_arrow() and plain.separator.isascii() and "\r" not in plain.text
    table, columns = (_by_arrow if uses_arrow else _by_python)(plain, numbers, texts)
    table[~(np.abs(table) <= _soundness.LARGEST)] = np.nan
    return table, columns


@functools.cache
def _has_arrow() -> bool:
    """The extra "fast" brings it. It parses in a third of the time."""
    return importlib.util.find_spec("pyarrow") is not None


def _by_python(
    plain: PlainLines, numbers: Sequence[int], texts: Sequence[int]
) -> tuple[Array, list[list[str]]]:
    flat, width = plain.cells(), len(plain.names)
    table = np.empty((len(plain.lines), len(numbers)))
    for place, number in enumerate(numbers):
        try:
            table[:, place] = np.fromiter(map(float, flat[number::width]), float)
        except ValueError:
            table[:, place] = list(map(_float, flat[number::width]))
    return table, [flat[number::width] for number in texts]


def _float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _by_arrow(
    plain: PlainLines, numbers: Sequence[int], texts: Sequence[int]
) -> tuple[Array, list[list[str]]]:
    arrow = require("pyarrow", "fast")
    kinds = dict.fromkeys(numbers, arrow.float64()) | dict.fromkeys(texts, arrow.string())
    try:
        table, misfits = _read(plain, kinds)
    except arrow.ArrowInvalid:
        table, misfits = _read(plain, dict.fromkeys(kinds, arrow.string()))
    found = np.empty((len(table), len(numbers)))
    for place, number in enumerate(numbers):
        found[:, place] = _floats(table[str(number)].combine_chunks())
    columns = [table[str(number)].to_pylist() for number in texts]
    for column in columns:
        for row in misfits:
            column.insert(row, "")
    if misfits:
        found = np.insert(found, np.subtract(misfits, range(len(misfits))), np.nan, axis=0)
    return found, columns


def _read(plain: PlainLines, kinds: dict[int, Any]) -> tuple[Any, list[int]]:
    arrow, csv = require("pyarrow", "fast"), require("pyarrow.csv", "fast")
    data, misfits = plain.text.encode(), []
    kinds_by_name = {str(number): kind for number, kind in kinds.items()}

    def skip(row: Any) -> str:
        misfits.append(row.number - 1)
        return "skip"

    names = list(map(str, range(len(plain.names))))
    table = csv.read_csv(
        arrow.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(delimiter=plain.separator, quote_char=False, invalid_row_handler=skip),
        csv.ConvertOptions(column_types=kinds_by_name, include_columns=list(kinds_by_name)),
    )
    return table, misfits


def _floats(column: Any) -> Array:
    arrow = require("pyarrow", "fast")
    if column.type == arrow.float64():
        return _to_numpy(column)
    compute = require("pyarrow.compute", "fast")
    column = compute.ascii_trim_whitespace(column)
    is_number = compute.match_substring_regex(column, _NUMBER)
    found, places = np.full(len(column), np.nan), _to_numpy(is_number.cast(arrow.float64())) == 1
    found[places] = _to_numpy(column.filter(is_number).cast(arrow.float64()))
    return found


def _to_numpy(column: Any) -> Array:
    """Its own `to_numpy` imports pandas, which takes as long as 100,000 rows."""
    present, data = column.buffers()
    values = np.frombuffer(data or b"", np.float64, len(column))
    if not column.null_count:
        return values
    bits = np.unpackbits(np.frombuffer(present, np.uint8), count=len(column), bitorder="little")
    return np.where(bits, values, np.nan)
