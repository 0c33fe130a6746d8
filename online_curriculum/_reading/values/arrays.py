"""Reads a whole Arrow column of numbers or times at once.

Only the plainest spellings are read, on which Arrow agrees with the parsers for single cells to the
last bit. Any other cell gives NaN, and is left to those.
"""

from __future__ import annotations

import contextlib
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _arrow
from .._chunk import Array
from .cells import Notation

_DATE, _CLOCK = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_OFFSET = r"(?:Z|[+-]\d\d:\d\d)$"
# A float holds any whole number of microseconds up to this, from the year 1685 to 2255.
_EXACT_MICROSECONDS = 2**53


def numbers(array: pa.Array, notation: Notation) -> Array:
    """The numbers in a column."""
    if pa.types.is_decimal(array.type):  # Arrow's direct cast may be wrong in the last bit.
        return _arrow.to_numpy(array.cast(pa.string()), np.float64, np.nan)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return _arrow.to_numpy(array, np.float64, np.nan)
    values = np.full(len(array), np.nan)
    if not _arrow.is_text(array):
        return values
    if "." in notation.decimals:
        with contextlib.suppress(pa.ArrowInvalid):
            return _arrow.to_numpy(array, np.float64, np.nan)
    array, mark = pc.ascii_trim_whitespace(array), f"[{notation.decimals}]"
    pattern = rf"^-?(?:\d+{mark}?\d*|{mark}\d+)(?:[eE][-+]?\d+)?$"
    places = np.flatnonzero(_arrow.matches(array, pattern))
    plain = _arrow.take(array, places)
    if "," in notation.decimals:
        plain = pc.replace_substring(plain, ",", ".")
    values[places] = _arrow.to_numpy(plain, np.float64)
    return values


def times(array: pa.Array, notation: Notation) -> tuple[Array, Array]:
    """The times in a column of timestamps, ISO 8601 text or numbers, and their offsets from UTC."""
    if pa.types.is_timestamp(array.type):
        seconds = _seconds(array)
        return seconds, _zone_offsets(array, seconds)
    seconds, offsets = np.full(len(array), np.nan), np.zeros(len(array))
    if not (_arrow.is_text(array) and _arrow.matches(array[:64], f"^{_DATE}").any()):
        return numbers(array, notation), offsets
    with contextlib.suppress(pa.ArrowInvalid):  # A date such as 30 February.
        naive = np.flatnonzero(_arrow.matches(array, f"^{_DATE}(?:{_CLOCK})?$"))
        seconds[naive] = _seconds(_arrow.take(array, naive).cast(pa.timestamp("us")))
        if len(naive) < len(array):
            aware = np.flatnonzero(_arrow.matches(array, f"^{_DATE}{_CLOCK}{_OFFSET}"))
            texts = _arrow.take(array, aware)
            local = _seconds(
                pc.replace_substring_regex(texts, _OFFSET, "").cast(pa.timestamp("us"))
            )
            seconds[aware] = _seconds(texts.cast(pa.timestamp("us", "UTC")))
            offsets[aware] = np.round(local - seconds[aware])
    return seconds, offsets


def _seconds(timestamps: pa.Array) -> Array:
    """Timestamps in microseconds, as seconds since 1970."""
    ticks = _arrow.to_numpy(timestamps, np.int64, _EXACT_MICROSECONDS)
    return np.where(np.abs(ticks) < _EXACT_MICROSECONDS, ticks / 1e6, np.nan)


def _zone_offsets(timestamps: pa.Array, seconds: Array) -> Array:
    """Each time's offset in its column's zone, by Python's tables of zones and not Arrow's."""
    if (zone := _arrow.zone_of(timestamps.type)) is None:
        return np.zeros(len(seconds))
    if (fixed := zone.utcoffset(None)) is not None:
        return np.full(len(seconds), fixed.total_seconds())
    moments = (datetime.fromtimestamp(time, zone) for time in np.nan_to_num(seconds).tolist())
    return np.array([moment.utcoffset() for moment in moments], "m8[s]").astype(float)
