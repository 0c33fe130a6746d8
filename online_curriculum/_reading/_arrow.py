"""Moves values between Arrow, NumPy and Python.

pyarrow's own conversions, such as `array`, `scalar` and `to_numpy`, import pandas if it is
installed, which takes as long as reading 300,000 rows. These work on the buffers instead.

pyarrow itself is slow to import, so this module, and any that imports it, is imported only by the
function that needs it.
"""

from __future__ import annotations

from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._chunk import Array, Mask


def to_numpy(array: Any, dtype: type[np.generic], null: Any = 0) -> Array:
    """A copy of an array, cast to `dtype`, with `null` for each missing value."""
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    values = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))
    values = values[array.offset :].copy()
    if array.null_count:
        values[to_mask(array.is_null())] = null
    return values


def to_mask(flags: Any) -> Mask:
    return to_numpy(flags, np.uint8).view(np.bool_)


def to_python(array: Any) -> list[Any]:
    """An array's values as Python objects."""
    if not (zone := zone_of(array.type)):
        return list(array.to_pylist())
    moments = array.cast(pa.timestamp(array.type.unit)).to_pylist()
    return [moment and moment.replace(tzinfo=UTC).astimezone(zone) for moment in moments]


def value_at(array: Any, index: int) -> Any:
    return to_python(array.slice(index, 1))[0] if zone_of(array.type) else array[index].as_py()


def zone_of(kind: Any) -> tzinfo | None:
    """The time zone of an Arrow type, if it is a timestamp that has one."""
    if not (name := getattr(kind, "tz", None)):
        return None
    if name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def take(array: Any, indices: Array) -> Any:
    """The values of an array, or the rows of a table, at these indices."""
    buffer = pa.py_buffer(indices.astype(np.int64))
    return array.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def distinct(array: Any) -> tuple[list[Any], Array]:
    """An array's different values, and for each of its cells the index of its value among them."""
    if pa.types.is_null(array.type):
        return [None], np.zeros(len(array), np.int64)
    encoded = array.dictionary_encode(null_encoding="encode")
    return to_python(encoded.dictionary), to_numpy(encoded.indices, np.int64)


def is_text(array: Any) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def matches(texts: Any, pattern: str) -> Mask:
    """Which of the texts an RE2 pattern is found in."""
    return to_mask(pc.match_substring_regex(texts, pattern))


def lines_of(text: str) -> Any:
    """The lines of a text, each with its newline, as an array of UTF-8 bytes."""
    data = text.encode()
    return _from_bytes(data, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)


def repeated(text: str | None, count: int) -> Any:
    """An array that has the same text in every cell."""
    if text is None:
        return pa.nulls(count)
    data = text.encode()
    return _from_bytes(data * count, len(data) * np.arange(1, count + 1)).cast(pa.large_string())


def _from_bytes(data: bytes, ends: Array) -> Any:
    offsets = np.concatenate([[0], ends], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(ends), buffers)
