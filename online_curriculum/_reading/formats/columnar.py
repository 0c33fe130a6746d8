"""Streams the rows of a Parquet file or a frame, with their numbers and a running checksum."""

from __future__ import annotations

import bisect
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from online_curriculum import _soundness

from .. import _arrow
from .._chunk import Array, Chunk, Columns
from .._limits import MAX_CHUNK_SIZE, MAX_LINE
from .._messages import read_message
from .._rows import START, TEXT, TOO_LONG, InputError, Line, Record, Row
from .text import Failing

# By name, an Arrow array from `flat_array`, or else a list of Python's values.
CellsByName = dict[str, Any]

# Single rows are converted so many at a time.
_BLOCK_ROWS = 256
_FLAT_TYPES = (
    pa.types.is_null,
    pa.types.is_boolean,
    pa.types.is_integer,
    pa.types.is_float64,
    pa.types.is_decimal,
    pa.types.is_string,
    pa.types.is_large_string,
)
# Checksums are stored, so these must never change: SplitMix64's multiplier, the hash of a missing
# value, and the text of a value that is not a number or a string.
_MULTIPLIER, _MISSING = np.uint64(0xBF58476D1CE4E5B9), 0x7FF8DEAD00000001
_AS_TEXT = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=str).encode


class Source(Protocol):
    """A Parquet file or a frame, as a sequence of slices that can be sliced in turn."""

    title: str
    row_count: int
    # The columns that the source itself calls categorical.
    categorical: list[str]
    # The cells that every row has, unless it has its own. They set the order of the columns.
    defaults: Mapping[str, str | None]

    def slices(self) -> Iterator[Any]: ...

    def cells(self, rows: Any) -> CellsByName: ...

    def stored_texts(self, rows: Any) -> Iterable[str] | None:
        """A text for each row, if a resumed checkpoint has a checksum of such texts, or None."""


class _Piece(NamedTuple):
    cells: CellsByName
    # The running checksum after each row.
    checksums: Array

    def cut(self, part: slice) -> _Piece:
        return _Piece({n: column[part] for n, column in self.cells.items()}, self.checksums[part])


class Columnar:
    """The rows of one source, which can be taken singly from `lines`, or in bulk by `next_chunk`.

    As in a `Text`, `lines` reads ahead to `last`, and a chunk can be taken only from there.
    """

    def __init__(self, source: Source, file: str, failing: Failing) -> None:
        self._source, self._file, self._failing = source, file, failing
        self.last = START
        self._pieces = self._all_pieces()
        self._unread: _Piece | None = None
        self.lines = self._lines()

    @property
    def share_read(self) -> float:
        return self.last[0] / max(1, self._source.row_count)

    def next_chunk(self, most: int) -> Chunk | None:
        """Take up to `most` rows. There are none at the end."""
        pieces: list[CellsByName] = []
        first, starts, size = self.last[0] + 1, [0], 0
        while starts[-1] < most and size < MAX_CHUNK_SIZE:
            if not (piece := self._take(most - starts[-1])):
                break
            pieces.append(piece.cells)
            starts.append(starts[-1] + len(piece.checksums))
            size += sum(getattr(column, "nbytes", MAX_LINE) for column in piece.cells.values())

        def row(index: int) -> Row:
            number = bisect.bisect(starts, index) - 1
            at = index - starts[number]
            cells = {name: _value_at(column, at) for name, column in pieces[number].items()}
            return read_message({**self._source.defaults, **cells}, self._file, first + index)

        return Chunk(starts[-1], row, lambda: self._columns(pieces, starts[-1])) if pieces else None

    def _columns(self, pieces: Sequence[CellsByName], count: int) -> Columns | None:
        """Join the pieces, if each column is an Arrow array of one type in all of them."""
        arrays = {n: _arrow.repeated(text, count) for n, text in self._source.defaults.items()}
        for name in pieces[0]:
            parts = [piece[name] for piece in pieces]
            if not all(isinstance(p, pa.Array) and p.type == parts[0].type for p in parts):
                return None
            arrays[name] = pa.concat_arrays(parts)
        record = read_message(dict.fromkeys(arrays))
        if not isinstance(record, Record) or TEXT in record.names:
            return None
        may_hold_json = np.zeros(count, bool)
        for array in filter(_arrow.is_text, arrays.values()):
            may_hold_json |= _arrow.to_mask(pc.starts_with(array, "{"))
        return Columns(record.names, list(arrays.values()), may_hold_json)

    def _lines(self) -> Iterator[Line]:
        while piece := self._take(_BLOCK_ROWS):
            columns = [c if type(c) is list else _arrow.to_python(c) for c in piece.cells.values()]
            first = self.last[0] + 1 - len(piece.checksums)
            rows = zip(piece.checksums.tolist(), *columns, strict=True)
            for number, (checksum, *values) in enumerate(rows, first):
                cells = dict(self._source.defaults)
                cells.update(zip(piece.cells, values, strict=True))
                yield number, cells, checksum

    def _take(self, most: int) -> _Piece | None:
        with self._failing(lambda: self.last[0] + 1):
            piece = self._unread or next(self._pieces, None)
        if piece is None:
            return None
        self._unread = piece.cut(slice(most, None)) if len(piece.checksums) > most else None
        piece = piece.cut(slice(most))
        self.last = self.last[0] + len(piece.checksums), "", piece.checksums.item(-1)
        return piece

    def _all_pieces(self) -> Iterator[_Piece]:
        for rows in self._source.slices():
            try:
                piece = self._piece(rows)
            except InputError:  # Row by row, the error gets its line.
                yield from (self._piece(rows[i : i + 1]) for i in range(len(rows)))
            else:
                yield piece

    def _piece(self, rows: Any) -> _Piece:
        """Convert the rows that follow `last`."""
        cells, (number, _, checksum) = self._source.cells(rows), self.last
        hashes = _row_hashes(cells, np.arange(number, number + len(rows), dtype=np.uint64))
        if (texts := self._source.stored_texts(rows)) is None:
            return _Piece(cells, np.cumsum(hashes) + np.uint64(checksum))
        sums = itertools.accumulate(texts, lambda c, t: crc32(t.encode(), c), initial=checksum)
        return _Piece(cells, np.array(list(sums)[1:]))


def flat_array(array: Any) -> Any:
    """The array in a type that chunks can hold, or None if it has none.

    A 32-bit float becomes the decimal that it stands for, which is what a flag can name.
    """
    if isinstance(array, pa.ChunkedArray):
        return flat_array(array.combine_chunks())
    if pa.types.is_dictionary(array.type):
        return flat_array(array.dictionary_decode())
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    if pa.types.is_float32(array.type):
        return array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp("us", array.type.tz), safe=array.type.unit != "ns")
    elif not pa.types.is_date(array.type):
        return array if any(is_flat(array.type) for is_flat in _FLAT_TYPES) else None
    # Raise now for a time that Python cannot hold, whether or not its row is ever converted.
    for extreme in pc.min_max(array).values():
        _arrow.to_python(pa.repeat(extreme, 1))
    return array


def _value_at(column: Any, index: int) -> Any:
    return column[index] if type(column) is list else _arrow.value_at(column, index)


def _row_hashes(cells: CellsByName, numbers: Array) -> Array:
    """Hash each row with its number, and refuse a row whose text is too long.

    The checksum is the sum of these, so it does not depend on how the rows were sliced.
    """
    hashes, lengths = numbers, np.zeros(len(numbers), np.int64)
    for name, column in cells.items():
        if (bits := _bits(column)) is None:
            is_list = type(column) is list
            values, places = (
                (column, np.arange(len(column))) if is_list else _arrow.distinct(column)
            )
            bits, sizes = np.array(list(map(_hash_and_length, values)), np.int64)[places].T
            lengths += sizes
        hashes = ((hashes + np.uint64(crc32(name.encode()))) ^ bits.view(np.uint64)) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(31)
    if lengths.max() > MAX_LINE:
        raise InputError(TOO_LONG)
    return hashes


def _bits(column: Any) -> Array | None:
    """The 64 bits of each value, for a column of numbers or timestamps."""
    if type(column) is list:
        return None
    if pa.types.is_float64(column.type):
        values = _arrow.to_numpy(column, np.float64, np.nan)
        return np.where(np.isnan(values), _MISSING, values.view(np.int64))
    if pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type):
        return _arrow.to_numpy(column, np.int64, _MISSING)
    return None


def _hash_and_length(value: Any) -> tuple[int, int]:
    if _soundness.is_missing(value):
        return _MISSING, 0
    text = value if type(value) is str else _AS_TEXT(value)
    return crc32(text.encode()), len(text)
