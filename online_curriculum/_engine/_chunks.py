"""Turns the reader's chunks of rows into batches of events."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from online_curriculum._engine._batches import Batch
from online_curriculum._engine._runner import read
from online_curriculum._reading import Chunk, Row, Schema, Values, read_chunk
from online_curriculum.gate import FeatureTable
from online_curriculum.teachers import Array

# Up to this share of rows that do not fit a table is left to Python, which costs less than making
# a dictionary for every row.
_ODD_SHARE = 0.02


def batches(part: Chunk | Sequence[Row], schema: Schema) -> Iterator[Batch]:
    """Read rows into one batch, or into several if the schema changes on the way.

    A new class, column or word for no value changes how rows are taken and written, so the rows
    ahead of it must be played first.
    """
    saved, outline = schema.snapshot(), _outline(schema)
    batch = _of_chunk(part, schema) if isinstance(part, Chunk) else _of_rows(part, schema)
    if (count := len(batch.xs)) == 1 or _outline(schema) == outline:
        yield batch
        return
    schema.roll_back(saved)
    for half in (range(count // 2), range(count // 2, count)):
        yield from batches(list(map(batch.row, half)), schema)


def _outline(schema: Schema) -> object:
    """The parts of a schema that must stay the same throughout a batch."""
    columns = schema.columns, schema.inputs, schema.quantities, [*schema.doubts.number_rows]
    return columns, schema.label(False), schema.label(True), [*schema.missing_words]


def _of_rows(rows: Sequence[Row], schema: Schema) -> Batch:
    return Batch.of(rows, map(read, repeat(schema), rows))


def _of_chunk(chunk: Chunk, schema: Schema) -> Batch:
    """Read a chunk a column at a time, and have the schema read the rows that this leaves."""
    row = functools.cache(chunk.row)
    if (values := read_chunk(chunk, schema)) is None:
        return _of_rows(list(map(chunk.row, range(len(chunk)))), schema)
    xs, needs_schema = _features(values)
    roles = values.ys, values.truths, values.times, values.keys
    batch = Batch(row, xs, *roles, values.utc_offsets.tolist())
    indicators = schema.indicator_count
    for i in np.flatnonzero(needs_schema | values.shows_order).tolist():
        event = read(schema, row(i))
        if needs_schema[i]:
            batch.put([(i, event)])
        if schema.indicator_count != indicators:  # Each later row has one more zero.
            batch.put((later, read(schema, row(later))) for later in range(i + 1, len(chunk)))
            break
    return batch


def _features(values: Values) -> tuple[FeatureTable | list[dict[str, Any]], Array]:
    """The rows' features, as a table if nearly all fit one, and the rows left to the schema."""
    count = len(values.ys)
    columns: dict[str, Any] = {
        name: column
        for name, column in values.features.items()
        if isinstance(column, list) or not np.isnan(column).all()
    }
    if not any(isinstance(column, list) for column in columns.values()):
        table = np.column_stack([np.empty((count, 0)), *columns.values()])
        needs_schema = values.needs_schema | np.isnan(table).any(axis=1)
        if needs_schema.sum() <= _ODD_SHARE * count:
            return FeatureTable(list(columns), table), needs_schema
    # Filling the dictionaries column by column keeps the loops in C.
    xs: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, column in columns.items():
        if isinstance(column, list):
            collections.deque(map(dict.update, xs, column), maxlen=0)
            continue
        collections.deque(map(operator.setitem, xs, repeat(name), column.tolist()), maxlen=0)
        for i in np.flatnonzero(np.isnan(column)).tolist():
            del xs[i][name]
    return xs, values.needs_schema
