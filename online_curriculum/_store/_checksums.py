"""The older kinds of checksum for a Parquet file or a frame, which a position may still have.

A position's `checksum_kind` names it. Each older one is a CRC of one text for each row: the
"repr" or the "json" of all the columns, or the JSON of those that are "used".
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

# The present kind, which `_reading` works out a column at a time.
CHECKSUM_KIND = "columns"

_AS_JSON = json.JSONEncoder(ensure_ascii=False, skipkeys=True, default=str).encode


def checks_every_column(kind: str) -> bool:
    """Whether the checksum also covers the columns that the flags leave out."""
    return kind in ("repr", "json")


def parquet_texts(kind: str, as_stored: Any, in_microseconds: Any) -> Iterable[str] | None:
    """The text of each row of an Arrow batch, or None for the present kind."""
    if kind == CHECKSUM_KIND:
        return None
    if kind == "repr":
        return map(str, as_stored.to_pylist())
    return map(_AS_JSON, in_microseconds.to_pylist(maps_as_pydicts="lossy"))


def frame_texts(kind: str, frame: Any) -> Iterable[str] | None:
    """The text of each row of a narwhals frame, or None for the present kind."""
    return None if kind == CHECKSUM_KIND else map(_AS_JSON, frame.iter_rows())
