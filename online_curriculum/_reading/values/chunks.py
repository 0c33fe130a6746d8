"""Reads the values of a chunk's rows a column at a time.

Arrow casts the plain numbers and times. Every other cell goes to the schema's parsers, once for
each different cell. A row is left for the schema to read whole if it is bad, or if the schema may
learn from it, as from a new class. The other rows can therefore be read in any order.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from online_curriculum._soundness import is_negative_code

from .. import _arrow
from .._chunk import Array, Columns, Values
from .._limits import FEW_INDICATORS, MAX_NUMBER
from .._messages import as_cell
from .._rows import InputError
from . import arrays, kinds
from .cells import is_total
from .columns import Column
from .plans import Plan
from .roles import as_key
from .schema import Schema
from .targets import REGRESSION, Classes
from .times import SHORTEST_SERIES


class _LeftToSchema(Exception):
    """A cell cannot be read without its row."""


def read_columns(columns: Columns, schema: Schema) -> Values | None:
    """A chunk's values, or None if the schema must read all its rows. The schema is not changed."""
    try:
        plan = schema.plans.of(columns.names)
    except InputError:
        return None
    options = schema.options
    # A row then has zeros or none, depending on how many of its categories are missing.
    zeros_vary = not schema.needs_zeros and schema.indicator_count > FEW_INDICATORS
    has_roles = plan.roles.keys() >= {options.target, options.time, options.key} - {None}
    if plan.late or options.id is not None or zeros_vary or not has_roles:
        return None
    return _ColumnReader(columns, schema, plan).values()


class _ColumnReader:
    """Reads one chunk's columns, and collects the rows that are left to the schema."""

    def __init__(self, columns: Columns, schema: Schema, plan: Plan) -> None:
        self._arrays, self._schema, self._plan = columns.arrays, schema, plan
        self._needs_schema = columns.is_irregular.copy()
        self._rows = np.arange(len(self._needs_schema))

    def values(self) -> Values:
        schema, options, count = self._schema, self._schema.options, len(self._rows)
        roles = {name: self._arrays[index] for name, index in self._plan.roles.items()}
        if self._plan.starts_with_stamp:
            self._leave_totals(self._arrays[0])
        features = {
            column.name: self._feature(self._arrays[index], column)
            for index, column in self._plan.features
        }
        ys = self._labels(roles[options.target], options.target, schema.role_reader.label)
        blank: list[Any] = [None] * count
        truths, keys, times = blank, blank.copy(), blank.copy()
        offsets, shows_order = np.zeros(count), np.zeros(count, bool)
        if options.truth in roles:
            truths = self._truths(roles[options.truth], options.truth)
        if options.key is not None:
            keys = self._objects(roles[options.key], _known_key)
        if options.time is not None:
            seconds, offsets = self._times(roles[options.time], options.time)
            times = seconds.tolist()
            shows_order[self._rows_that_show_order(seconds)] = options.key is None
        return Values(features, ys, truths, keys, times, offsets, self._needs_schema, shows_order)

    def _feature(self, array: Any, column: Column) -> Array | list[dict[str, Any]]:
        if column.kind in (kinds.CATEGORY, kinds.EXACT):
            return self._objects(array, functools.partial(self._known_category, column), {})
        parse = functools.partial(self._known_number, column)
        if column.kind == kinds.NUMBER:
            return self._numbers(array, parse, self._schema.gaps.codes)
        return self._parse(array, self._rows, parse, None, float)

    def _truths(self, array: Any, name: str) -> list[Any]:
        """The values of the truth column, with None for each code that means no value."""
        schema, missing = self._schema, self._schema.missing_truth
        codes = set() if missing is None else {missing}
        if schema.task == REGRESSION:
            numbers = arrays.numbers(array, schema.notation)
            codes.update(filter(is_negative_code, numbers[numbers < 0].tolist()))
        read = functools.partial(schema.role_reader.truth, missing=missing)
        return self._labels(array, name, read, codes)

    def _labels(
        self, array: Any, name: str, read: Callable[..., Any], codes: Collection[float] = ()
    ) -> list[Any]:
        """The values of the target or the truth. Of plain numbers, `read` sees only the `codes`."""

        def parse(cell: Any) -> Any:
            new: Classes = {}
            label = read(cell, name, new)
            if new or self._schema.is_evidence(label):
                raise _LeftToSchema
            return label

        if self._schema.task != REGRESSION:
            return self._objects(array, parse)
        numbers = self._numbers(array, parse, {*self._schema.gaps.codes, *codes})
        labels: list[Any] = numbers.tolist()
        for index in np.flatnonzero(np.isnan(numbers)).tolist():
            labels[index] = None
        return labels

    def _times(self, array: Any, name: str) -> tuple[Array, Array]:
        reader, count = self._schema.times, len(array)
        if reader.date_format or reader.digit_format:
            seconds, offsets = np.full(count, np.nan), np.zeros(count)
        else:
            seconds, offsets = arrays.times(array, reader.notation)
        if len(rest := np.flatnonzero(~(np.abs(seconds + offsets) <= MAX_NUMBER))):
            parse = functools.partial(reader.read, column=name)
            seconds[rest], offsets[rest] = self._parse(array, rest, parse, (0, 0), float).T
        return seconds, offsets if reader.has_local_clock else np.zeros(count)

    def _rows_that_show_order(self, seconds: Array) -> Array:
        """The rows that `StackedSeries` needs: the first, the last few before the times first
        go back, and the last few of all."""
        usual = self._rows[~self._needs_schema]
        turns = np.flatnonzero(np.diff(seconds[usual]) < 0)
        ends = 1, *(turns[:1] + 2), len(usual)
        return np.concatenate([usual[max(0, end - 1 - SHORTEST_SERIES) : end] for end in ends])

    def _leave_totals(self, stamps: Any) -> None:
        """Leave the rows that have a label such as "Total" for their date or their number."""
        if _arrow.is_text(stamps):
            worded = np.flatnonzero(_arrow.matches(stamps, r"^\D"))
            self._needs_schema[worded] |= self._parse(stamps, worded, is_total, True, bool)

    def _known_number(self, column: Column, cell: Any) -> float | None:
        if isinstance(value := self._known_value(column, cell), str):
            raise _LeftToSchema
        return value

    def _known_category(self, column: Column, cell: Any) -> dict[str, Any]:
        """The part of `x` that a category gives, unless it needs a new indicator."""
        reader, value = self._schema.feature_reader, self._known_value(column, cell)
        if isinstance(value, str) and reader.has_indicators(column) and not column.knows(value):
            raise _LeftToSchema
        return reader.features([(column, column.kind, value)], needs_zeros=True)

    def _known_value(self, column: Column, cell: Any) -> float | str | None:
        """A feature's value, unless the cell would teach the schema something."""
        schema = self._schema
        _, kind, value = schema.feature_reader.read_cell(column, cell)
        is_evidence = schema.when_refuted and schema.guesses.is_new_evidence(column, cell)
        if kind != column.kind or is_evidence:
            raise _LeftToSchema
        return value

    def _numbers(self, array: Any, parse: Callable[[Any], Any], codes: Collection[float]) -> Array:
        """Cast a column, and `parse` each cell that fails, is too large or is one of `codes`."""
        numbers = arrays.numbers(array, self._schema.notation)
        is_plain = np.abs(numbers) <= MAX_NUMBER
        for code in codes:
            is_plain &= numbers != code
        if not is_plain.all():
            rest = np.flatnonzero(~is_plain)
            numbers[rest] = self._parse(array, rest, parse, None, float)
        return numbers

    def _objects(self, array: Any, parse: Callable[[Any], Any], filler: Any = None) -> list[Any]:
        return list(self._parse(array, self._rows, parse, filler, object).tolist())

    def _parse(
        self, array: Any, rows: Array, parse: Callable[[Any], Any], filler: Any, dtype: type
    ) -> Array:
        """Parse a column's cells in these rows. A row whose cell fails is left to the schema."""
        cells, places = _arrow.distinct(array if rows is self._rows else _arrow.take(array, rows))
        values, has_failed = [filler] * len(cells), np.zeros(len(cells), bool)
        for index, cell in enumerate(cells):
            try:
                values[index] = parse(as_cell(cell))
            except (InputError, _LeftToSchema):
                has_failed[index] = True
        self._needs_schema[rows] |= has_failed[places]
        return np.array(values, dtype)[places]


def _known_key(cell: Any) -> str:
    if (key := as_key(cell)) is None:
        raise _LeftToSchema
    return key
