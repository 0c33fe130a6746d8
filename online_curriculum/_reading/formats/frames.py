"""A pandas or polars frame, where a file would be."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from .._rows import InputError, Line
from . import parquet
from .files import COLUMNAR, OpenFile


def is_frame(thing: object) -> bool:
    if isinstance(thing, str | os.PathLike | list | tuple):
        return False
    import narwhals  # It comes with River, and only frames need it.

    if hasattr(type(thing), "collect"):
        raise TypeError("the frame is lazy; call its collect(), or give the file's path")
    return bool(narwhals.dependencies.is_into_dataframe(thing))


class OpenFrame(OpenFile):
    """Its size is in rows. An index counts as columns if it has a name, or holds times."""

    bytes_read = 0

    def _open(self, frame: Any) -> Any:
        import narwhals

        index = getattr(frame, "index", None)
        if index is not None and (any(index.names) or index.dtype.kind == "M"):
            frame = frame.reset_index(drop=set(index.names) <= set(frame.columns))
        try:
            return narwhals.from_native(frame, eager_only=True)
        except narwhals.exceptions.DuplicateError:
            raise InputError("two columns have the same name", advice="rename one") from None

    def _lines(self, *_: Any) -> Iterator[Line]:
        self.kind, self.title = COLUMNAR, f"{len(self._raw):,} rows"
        names = ["_".join(map(str, n)) if type(n) is tuple else str(n) for n in self._raw.columns]
        types = dict(
            zip(names, (type(kind).__name__ for kind in self._raw.schema.values()), strict=True)
        )
        self.categorical = [name for name in names if types[name] in ("Categorical", "Enum")]
        return self._numbered(self._rows(names, [n for n in names if types[n] == "Float32"]))

    def _rows(self, names: list[str], singles: list[str]) -> Iterator[tuple[dict[str, Any], str]]:
        for values in self._raw.iter_rows():
            self.bytes_read += 1
            row = dict(zip(names, values, strict=True))
            yield parquet.as_written(row, singles) if singles else row, parquet.AS_TEXT(values)
