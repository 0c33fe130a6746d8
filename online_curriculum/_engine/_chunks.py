"""Turns the reader's chunks of rows into batches of events."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from online_curriculum._engine import _tables
from online_curriculum._engine._batches import Batch
from online_curriculum._engine._runner import read
from online_curriculum._reading import TOTALS, InputError, Observation, PlainLines, Row, Schema
from online_curriculum.gate import FeatureTable
from online_curriculum.teachers import Array

# Up to this share of odd rows is left to Python, which costs less than a block that can hold them.
_ODD_SHARE = 0.02
# The schema warns if the times start again. For that it must see so many rows ahead of the turn.
_BEFORE_A_TURN = 10


def batches(part: PlainLines | Sequence[Row], schema: Schema) -> Iterator[Batch]:
    """One batch, unless a row shows the schema a new class, column or word for no value. That
    changes how rows are taken and written, so the rows ahead of it must be played first."""
    saved, outline = schema.to_state(), _outline(schema)
    batch = _of_lines(part, schema) if isinstance(part, PlainLines) else _of_rows(part, schema)
    if (count := len(batch.xs)) == 1 or _outline(schema) == outline:
        yield batch
        return
    schema.roll_back(saved)
    for half in (range(count // 2), range(count // 2, count)):
        yield from batches(list(map(batch.row, half)), schema)


def _outline(schema: Schema) -> object:
    columns = schema.columns, schema.inputs, schema.quantities
    return columns, schema.label(False), schema.label(True), [*schema.missing_words]


def _of_rows(rows: Sequence[Row], schema: Schema) -> Batch:
    return Batch.of(rows, map(read, repeat(schema), rows))


def _of_lines(plain: PlainLines, schema: Schema) -> Batch:
    options, count = schema.options, len(plain.lines)
    features, roles = schema.plain_places(plain.names) or ({}, {})
    wanted = {options.target, options.key, options.time} - {None}
    if roles.keys() != wanted or len(options.roles) > len(wanted):
        return _of_rows(list(map(plain.row, range(count))), schema)
    places, quantities = features | roles, set(schema.quantities)
    numbers = {name: place for name, place in places.items() if name in quantities}
    worded = {name: place for name, place in places.items() if name not in quantities}
    table, texts = _tables.cells(plain, list(numbers.values()), list(worded.values()))
    is_odd = np.isnan(table).any(axis=1)
    if any(word[0] in plain.text and word in plain.text for word in TOTALS):
        is_odd |= [line.startswith(tuple(TOTALS)) for line in plain.lines]
    cells: dict[str | None, list[Any]] = dict(zip(worded, texts, strict=True))
    for name in worded.keys() - {options.target, options.key}:
        cells[name] = _values(schema, name, cells[name], is_odd)
    times = cells.get(options.time) or [None] * count
    events = {i: read(schema, plain.row(i)) for i in _to_read(schema, cells, is_odd)}
    keys = _meanings(cells[options.key], events, "key", is_odd) if options.key else [None] * count
    if options.target in worded:
        ys = _meanings(cells[options.target], events, "y", is_odd)
    else:
        ys = table[:, -1].tolist()

    odd = np.flatnonzero(is_odd).tolist()
    xs: FeatureTable | list[dict[str, Any]]
    if features.keys() <= quantities and len(odd) <= _ODD_SHARE * count:
        xs = FeatureTable(list(features), np.ascontiguousarray(table[:, : len(features)]))
    else:
        cells.update(zip(numbers, table.T.tolist(), strict=True))
        rows = zip(*map(cells.__getitem__, features), strict=True)
        xs = list(map(dict, map(zip, repeat(features), rows)))
    batch = Batch(functools.cache(plain.row), xs, ys, keys, times)
    batch.put((i, events.get(i) or read(schema, plain.row(i))) for i in odd)
    return batch


def _values(schema: Schema, name: str, cells: list[str], is_odd: Any) -> list[Any]:
    """Each cell's time or category. The rows that have none are marked as odd."""
    known, is_time = dict.fromkeys(cells), name == schema.options.time
    for cell in known:
        try:
            known[cell] = schema.time(cell, name) if is_time else schema.plain_value(name, cell)
        except InputError:
            continue  # Reading its row gives the reason.
    if None in known.values():
        is_odd |= [known[cell] is None for cell in cells]
    return list(map(known.get, cells))


def _to_read(schema: Schema, cells: dict[str | None, list[Any]], is_odd: Array) -> list[int]:
    """The rows that the schema reads itself: the odd ones, and one of each class and each key."""
    options, usual = schema.options, np.flatnonzero(~is_odd).tolist()
    rows = set(np.flatnonzero(is_odd).tolist())
    for name in cells.keys() & {options.target, options.key}:
        rows.update(dict(zip(map(cells[name].__getitem__, usual), usual, strict=True)).values())
    if options.time:
        turns = np.flatnonzero(np.diff(np.array(cells[options.time], float)[usual]) < 0)
        for end in (1, *(turns[:1] + 2), len(usual)):
            rows.update(usual[max(0, end - 1 - _BEFORE_A_TURN) : end])
    return sorted(rows)


def _meanings(
    cells: list[str], events: dict[int, Observation | str], role: str, is_odd: Any
) -> list[Any]:
    """Each cell's class or key. The rows for which that cannot be told are marked as odd."""
    good = {i: one for i, one in events.items() if isinstance(one, Observation) and not is_odd[i]}
    known = {cells[i]: getattr(one, role) for i, one in good.items()}
    if not known.keys() >= set(cells):
        is_odd |= [cell not in known for cell in cells]
    return list(map(known.get, cells))
