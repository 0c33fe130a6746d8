"""Reads a pandas or polars frame, where a file would be."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals
import pyarrow as pa

from online_curriculum import _store

from .. import _arrow
from .._rows import InputError
from .columnar import CellsByName, flat_array

_SLICE_ROWS = 8_192


class Frame:
    """A frame as a `columnar.Source`. Its index counts as columns if it is named or holds times."""

    def __init__(self, frame: Any, checksum_kind: str) -> None:
        index = getattr(frame, "index", None)
        if index is not None and (any(index.names) or index.dtype.kind == "M"):
            frame = frame.reset_index(drop=set(index.names) <= set(frame.columns))
        try:
            self._frame = narwhals.from_native(frame, eager_only=True)
        except narwhals.exceptions.DuplicateError:
            raise InputError("two columns have the same name", advice="rename one") from None
        self._checksum_kind = checksum_kind
        self.row_count = len(self._frame)
        self.title = f"{self.row_count:,} rows"
        self.defaults: Mapping[str, str | None] = {}
        self.categorical = [
            _name(label)
            for label, kind in self._frame.schema.items()
            if kind in (narwhals.Categorical, narwhals.Enum)
        ]

    def slices(self) -> Iterator[Any]:
        return (self._frame[i : i + _SLICE_ROWS] for i in range(0, self.row_count, _SLICE_ROWS))

    def cells(self, rows: Any) -> CellsByName:
        return dict(zip(map(_name, rows.columns), map(_column, rows.iter_columns()), strict=True))

    def stored_texts(self, rows: Any) -> Iterable[str] | None:
        return _store.frame_texts(self._checksum_kind, rows)


def _name(label: Any) -> str:
    return "_".join(map(str, label)) if type(label) is tuple else str(label)


def _column(series: Any) -> Any:
    """A column as an Arrow array, or as a list if Arrow would refuse or change its values."""
    try:
        array = flat_array(series.to_arrow())
    except (pa.ArrowException, ValueError, TypeError, KeyError, OverflowError):
        array = None
    if array is not None and series.dtype != narwhals.Object:
        return array
    # Arrow gives mixed objects one type, which may round a long integer.
    is_faithful = array is not None and (_arrow.is_text(array) or array.type == pa.bool_())
    return array if is_faithful else series.to_list()
