"""Reads a Parquet file, without the columns that the flags leave out."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from online_curriculum import _store

from .._limits import MAX_LINE
from .._names import within
from .._options import ReadOptions
from .._rows import InputError
from ..values import kinds
from ..values.inference import resolve
from ..values.kinds import ColumnFlags
from .columnar import CellsByName, flat_array

# Rows decoded at a time. Few, as a small file can repeat one huge cell in every row.
_BATCH_ROWS = 256
# Batches are joined up to so many rows or bytes, to share the cost of converting them.
_SLICE_ROWS, _SLICE_BYTES = 8_192, MAX_LINE
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Parquet:
    """A Parquet file as a `columnar.Source`."""

    title = "Parquet"

    def __init__(self, raw: Any, path: str, options: ReadOptions, checksum_kind: str) -> None:
        self._checksum_kind = checksum_kind
        with _reading():
            self._file = pyarrow.parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)
            self.row_count, stored = self._file.metadata.num_rows, self._file.schema_arrow
            # Parquet keeps the type only for text, so pandas notes it for any other column.
            noted = (stored.pandas_metadata or {}).get("columns", [])
            self.categorical = [c["field_name"] for c in noted if c["pandas_type"] == "categorical"]
            self.categorical += [f.name for f in stored if pa.types.is_dictionary(f.type)]
        if len(set(stored.names)) < len(stored.names):
            raise InputError("two columns have the same name", advice="rename one")
        leaves = [leaf for field in stored for leaf in _leaves(field)]
        unread = {} if _store.checks_every_column(checksum_kind) else _unread(leaves, options)
        self._used = [leaf.name for leaf in leaves if leaf.name not in unread] if unread else None
        # A column that is not read keeps its name and its place, so that the flags still find it.
        folders = {name: value for name, value in _partitions(path) if name not in stored.names}
        self.defaults: Mapping[str, str | None] = dict.fromkeys(stored.names) | unread | folders

    def slices(self) -> Iterator[Any]:
        batches, size = [], 0
        with _reading():
            for batch in self._file.iter_batches(_BATCH_ROWS, None, self._used, use_threads=False):
                batches.append(batch)
                size += batch.get_total_buffer_size()
                if size >= _SLICE_BYTES or len(batches) * _BATCH_ROWS >= _SLICE_ROWS:
                    yield from _joined(batches)
                    batches, size = [], 0
            yield from _joined(batches) if batches else ()

    def cells(self, rows: Any) -> CellsByName:
        with _reading():
            rows.validate(full=True)
            return dict(zip(rows.column_names, map(_column, _plain(rows).columns), strict=True))

    def stored_texts(self, rows: Any) -> Iterable[str] | None:
        with _reading():
            return _store.parquet_texts(self._checksum_kind, rows, _plain(rows))


def _joined(batches: list[Any]) -> list[Any]:
    """The batches as one. Huge lists or maps come row by row instead, since they take far more
    memory in Python, and the first row that is too long ends the run."""
    rows = pa.concat_batches(batches)
    nested = sum(column.nbytes for column in rows.columns if pa.types.is_nested(column.type))
    return [rows[i : i + 1] for i in range(len(rows))] if nested > 4 * _SLICE_BYTES else [rows]


def _plain(rows: Any) -> Any:
    """The rows, with types that Python has."""
    wanted = pa.schema(map(_in_microseconds, rows.schema))
    return rows if wanted == rows.schema else rows.cast(wanted, safe=False)


def _column(array: Any) -> Any:
    flat = flat_array(array)
    return array.to_pylist(maps_as_pydicts="lossy") if flat is None else flat


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """Turn whatever pyarrow raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        cause = f"a row does not fit in memory; the limit for a row is {MAX_LINE:,} characters"
        raise InputError(cause) from None
    except OverflowError as error:
        raise InputError(f"a time cannot be read ({error})", advice="--ignore its column") from None
    except (pa.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
        cause = f"not readable as Parquet ({error})"
        raise InputError(cause, advice="copy or export it again") from None


def _leaves(field: Any) -> list[Any]:
    """The innermost fields of a struct, which can be read one by one under their dotted names."""
    if not pa.types.is_struct(field.type):
        return [field]
    return [leaf for inner in field.flatten() for leaf in _leaves(inner)]


def _unread(leaves: list[Any], options: ReadOptions) -> dict[str, str | None]:
    """The columns that the flags leave out, each with a cell to stand in for its own.

    The stand-in is text unless the column is numbers, since the schema treats a table of numbers
    alone differently.
    """
    names, types, unread = [leaf.name for leaf in leaves], pa.types, {}
    options = resolve(options, names)
    choices, roles = ColumnFlags(options, names), [name for _, name in options.role_columns(names)]
    for leaf in leaves:
        # A list, a map or a string of JSON may hold a column that is wanted.
        kind, features = choices.kind(leaf.name), options.features
        is_wanted = any(within(name, leaf.name) for name in (*roles, *features))
        is_wanted |= kind == kinds.UNLISTED and types.is_nested(leaf.type) and choices.has_globs
        if kind in kinds.UNWANTED and not is_wanted:
            is_number = types.is_integer(leaf.type) or types.is_floating(leaf.type)
            unread[leaf.name] = None if is_number else "(not read)"
    return unread


def _partitions(path: str) -> Iterator[tuple[str, str | None]]:
    """The cells that Hive keeps in the names of folders, as in `site=north/part-0.parquet`."""
    folders = takewhile(lambda folder: "=" in folder.name, Path(path).absolute().parents)
    for folder in reversed(list(folders)):
        name, _, value = folder.name.partition("=")
        yield unquote(name), None if value == _NO_PARTITION else unquote(value)


def _in_microseconds(field: Any) -> Any:
    """The field with microseconds for any nanoseconds, for which Python has no type."""
    kind, types = field.type, pa.types
    if types.is_timestamp(kind) and kind.unit == "ns":
        kind = pa.timestamp("us", kind.tz)
    elif kind == pa.duration("ns"):
        kind = pa.duration("us")
    elif kind == pa.time64("ns"):
        kind = pa.time64("us")
    elif "[ns" not in str(kind):
        return field
    elif types.is_struct(kind):
        kind = pa.struct([_in_microseconds(inner) for inner in kind])
    elif types.is_map(kind):
        kind = pa.map_(*(_in_microseconds(f) for f in (kind.key_field, kind.item_field)))
    elif types.is_nested(kind):
        kind = pa.large_list(_in_microseconds(kind.value_field))
    return field.with_type(kind)
