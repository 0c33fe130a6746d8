"""The rows of a Parquet file, as nested mappings."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from .._limits import MAX_LINE
from .._rows import InputError, library

MAGIC = b"PAR1\x15"
# Rows decoded at a time. Few, as a small file can repeat one huge cell in every row.
_BATCH = 64
# Unlike `repr`, this does not show which library made a time or its zone.
_AS_TEXT = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=str).encode


def rows(raw: Any, checksum: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each row, with the text that its checksum is made from: its "json" or its "repr"."""
    arrow, parquet = library("pyarrow", "parquet"), library("pyarrow.parquet", "parquet")
    try:
        table = parquet.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)
        stored = table.schema_arrow
        if len(set(stored.names)) < len(stored.names):
            raise InputError("two columns have the same name", advice="rename one")
        wanted = arrow.schema([_in_microseconds(field, arrow) for field in stored])
        for batch in table.iter_batches(_BATCH, use_threads=False):
            # Row by row is slower, but stops at the first that is too long.
            size = 1 if batch.nbytes > MAX_LINE else _BATCH
            for part in (batch.slice(start, size) for start in range(0, len(batch), size)):
                plain = part if wanted == stored else part.cast(wanted, safe=False)
                found = plain.to_pylist(maps_as_pydicts="lossy")
                texts = map(str, part.to_pylist()) if checksum == "repr" else map(_AS_TEXT, found)
                yield from zip(found, texts, strict=True)
    except InputError:
        raise
    except MemoryError:
        cause = f"a row does not fit in memory; the limit for a row is {MAX_LINE:,} characters"
        raise InputError(cause) from None
    except (arrow.ArrowException, OSError, ValueError, OverflowError, TypeError) as error:
        cause = f"not readable as Parquet ({error})"
        raise InputError(cause, advice="copy or export it again") from None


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
