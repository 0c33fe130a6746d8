"""The rows of a Parquet file, as nested mappings."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from .._limits import MAX_LINE
from .._names import within
from .._options import ReadOptions
from .._rows import InputError, library
from ..values import kinds
from ..values.inference import resolve
from ..values.kinds import Choices

MAGIC = b"PAR1\x15"
# Rows decoded at a time. Few, as a small file can repeat one huge cell in every row.
_BATCH = 64
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Unlike `repr`, this does not show which library made a time or its zone.
AS_TEXT = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=str).encode


def rows(
    raw: Any, path: str, options: ReadOptions, text: str, categorical: list[str]
) -> Iterator[tuple[Any, str]]:
    """Each row, with the `text` that its checksum is made from. This fills `categorical` at once.

    That text is the JSON of the columns that are "used", or the "json" or the "repr" of them all.
    """
    arrow, parquet = library("pyarrow", "parquet"), library("pyarrow.parquet", "parquet")
    with _reading(arrow):
        table = parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)
        stored = table.schema_arrow
        # Parquet keeps the type only for text, so pandas notes it for any other column.
        noted = (stored.pandas_metadata or {}).get("columns", [])
        categorical += [one["field_name"] for one in noted if one["pandas_type"] == "categorical"]
        categorical += [field.name for field in stored if arrow.types.is_dictionary(field.type)]
    return _rows(table, path, options, text, arrow)


def _rows(
    table: Any, path: str, options: ReadOptions, text: str, arrow: Any
) -> Iterator[tuple[Any, str]]:
    with _reading(arrow):
        stored = table.schema_arrow
        if len(set(stored.names)) < len(stored.names):
            raise InputError("two columns have the same name", advice="rename one")
        leaves = [leaf for field in stored for leaf in _leaves(field, arrow)]
        unread = _unread(leaves, options, arrow) if text == "used" else {}
        used = [leaf.name for leaf in leaves if leaf.name not in unread]
        # A column that is not read keeps its name and its place, so that the flags still find it.
        blank = dict.fromkeys(stored.names) | unread
        blank |= {name: value for name, value in _partitions(path) if name not in stored.names}
        wanted = None
        for batch in table.iter_batches(_BATCH, None, used if unread else None, use_threads=False):
            wanted = wanted or arrow.schema([_in_microseconds(f, arrow) for f in batch.schema])
            singles = [field.name for field in wanted if field.type == arrow.float32()]
            # Row by row is slower, but stops at the first that is too long.
            size = 1 if batch.nbytes > MAX_LINE else _BATCH
            for part in (batch.slice(start, size) for start in range(0, len(batch), size)):
                plain = part if wanted == part.schema else part.cast(wanted, safe=False)
                found = plain.to_pylist(maps_as_pydicts="lossy")
                texts = map(str, part.to_pylist()) if text == "repr" else map(AS_TEXT, found)
                yield from zip(
                    (as_written(blank | row, singles) for row in found), texts, strict=True
                )


def as_written(row: dict[str, Any], singles: list[str]) -> dict[str, Any]:
    """The row with each 32-bit float as the decimal that it stands for, which flags can name."""
    return row | {
        name: float(str(np.float32(row[name])))
        for name in singles
        if isinstance(row[name], float | np.floating)
    }


@contextlib.contextmanager
def _reading(arrow: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        cause = f"a row does not fit in memory; the limit for a row is {MAX_LINE:,} characters"
        raise InputError(cause) from None
    except OverflowError as error:
        raise InputError(f"a time cannot be read ({error})", advice="--ignore its column") from None
    except (arrow.ArrowException, OSError, ValueError, TypeError) as error:
        cause = f"not readable as Parquet ({error})"
        raise InputError(cause, advice="copy or export it again") from None


def _leaves(field: Any, arrow: Any) -> list[Any]:
    """The fields of a struct can be read one by one, under their dotted names."""
    if not arrow.types.is_struct(field.type):
        return [field]
    return [leaf for inner in field.flatten() for leaf in _leaves(inner, arrow)]


def _unread(leaves: list[Any], options: ReadOptions, arrow: Any) -> dict[str, str | None]:
    """A stand-in for each column that is left out. It shows whether the table is all numbers."""
    names, types, unread = [leaf.name for leaf in leaves], arrow.types, {}
    options = resolve(options, names)
    choices, roles = Choices(options, names), [name for _, name in options.role_columns(names)]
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
    """Hive keeps a column in the names of the folders, as in `site=north/part-0.parquet`."""
    folders = takewhile(lambda folder: "=" in folder.name, Path(path).absolute().parents)
    for folder in reversed(list(folders)):
        name, _, value = folder.name.partition("=")
        yield unquote(name), None if value == _NO_PARTITION else unquote(value)


def _in_microseconds(field: Any, arrow: Any) -> Any:
    """Python has no type for nanoseconds, so pyarrow would need pandas for them."""
    kind, types = field.type, arrow.types
    if types.is_timestamp(kind) and kind.unit == "ns":
        kind = arrow.timestamp("us", kind.tz)
    elif kind == arrow.duration("ns"):
        kind = arrow.duration("us")
    elif kind == arrow.time64("ns"):
        kind = arrow.time64("us")
    elif "[ns" not in str(kind):
        return field
    elif types.is_struct(kind):
        kind = arrow.struct([_in_microseconds(inner, arrow) for inner in kind])
    elif types.is_map(kind):
        kind = arrow.map_(*(_in_microseconds(f, arrow) for f in (kind.key_field, kind.item_field)))
    elif types.is_nested(kind):
        kind = arrow.large_list(_in_microseconds(kind.value_field, arrow))
    return field.with_type(kind)
