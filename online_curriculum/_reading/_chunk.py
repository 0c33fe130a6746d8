"""Many consecutive rows of a log, which can be had one by one or as Arrow columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ._rows import Row

Array = npt.NDArray[Any]
Mask = npt.NDArray[np.bool_]


class Columns(NamedTuple):
    """A chunk's raw cells, as one Arrow array for each name. An empty or absent cell is null."""

    names: tuple[str, ...]
    arrays: list[Any]
    # The rows that Arrow has not parsed, such as a line of the wrong width. Their cells in the
    # arrays mean nothing.
    is_irregular: Mask


class Values(NamedTuple):
    """For each row of a chunk, the fields of its `Observation`."""

    # In order, each column's numbers with NaN for no value, or else each row's part of `x`.
    features: dict[str, Array | list[dict[str, Any]]]
    ys: list[Any]
    truths: list[Any]
    keys: list[str | None]
    times: list[float | None]
    utc_offsets: Array
    # The rows that the schema must read itself, in order. Their values here mean nothing.
    needs_schema: Mask
    # Other rows that it should read too, since it warns if the times start again.
    shows_order: Mask


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive rows of one file. Nothing is parsed until it is asked for."""

    size: int
    # The row at an index, exactly as it would have come on its own.
    row: Callable[[int], Row]
    # Parses all the rows. It gives None if they have no columns in common that Arrow can hold.
    columns: Callable[[], Columns | None]

    def __len__(self) -> int:
        return self.size
