"""The rows of a Parquet file, as nested mappings."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ._limits import MAX_LINE
from ._rows import InputError, library

MAGIC = b"PAR1\x15"
# Rows decoded at a time. Few, as a small file can repeat one huge cell in every row.
_BATCH = 64
# Unlike `repr`, this does not show which library made a time or its zone.
_AS_TEXT = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=str).encode


def rows(raw: Any, arrow: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Each row, with the text that its checksum is made from."""
    try:
        table = _open(raw)
        stored = table.schema_arrow
        if len(set(stored.names)) < len(stored.names):
            raise InputError("two columns have the same name; rename one")
        wanted = arrow.schema([_in_microseconds(field, arrow) for field in stored])
        for batch in _batches(table):
            plain = batch if wanted == stored else batch.cast(wanted, safe=False)
            for row in plain.to_pylist(maps_as_pydicts="lossy"):
                yield row, _AS_TEXT(row)
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"a row does not fit in memory; the limit for a row is {MAX_LINE:,} characters"
        ) from None
    except (arrow.ArrowException, OSError, ValueError, OverflowError, TypeError) as error:
        raise InputError(f"not readable as Parquet ({error}); copy or export it again") from None


def former_texts(raw: Any) -> Iterator[str]:
    """What release 0.1 made its checksums from."""
    return (str(row) for batch in _batches(_open(raw)) for row in batch.to_pylist())


def _open(raw: Any) -> Any:
    parquet = library("pyarrow.parquet", "parquet")
    return parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)


def _batches(table: Any) -> Iterator[Any]:
    for batch in table.iter_batches(_BATCH, use_threads=False):
        # Row by row is slower, but stops at the first that is too long.
        is_large = batch.nbytes > MAX_LINE
        yield from (batch.slice(i, 1) for i in range(len(batch))) if is_large else [batch]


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
