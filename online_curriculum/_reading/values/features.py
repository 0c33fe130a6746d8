"""Turns a row's cells into its features: numbers, categories as text, or their indicators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._limits import FEW_INDICATORS, MAX_INDICATORS
from .._rows import bad_cell
from . import kinds
from .cells import Notation, is_missing
from .columns import Column
from .gaps import Gaps
from .plans import Plan

# A column; its kind, which one that was empty takes from this cell; and the cell as a number, as
# the text of a category, or as None.
Reading = tuple[Column, str, float | str | None]


class FeatureReader:
    """Reads a row in two steps, so that a bad row leaves no trace in the columns.

    `read` changes nothing and may raise. `features` cannot fail, and notes any new category.
    """

    def __init__(self, notation: Notation, gaps: Gaps, raw_categories: bool) -> None:
        self._notation, self._gaps, self._raw_categories = notation, gaps, raw_categories

    def read(
        self,
        plan: Plan,
        cells: Sequence[Any],
        needs_zeros: bool,
        check: Callable[[Column, Any], None] | None,
    ) -> list[Reading]:
        """Read each feature's cell, after showing it to `check` if its column's kind is a guess."""
        readings = []
        for index, column in plan.features:
            if check and column.is_guessed:
                check(column, cells[index])
            readings.append(self.read_cell(column, cells[index]))
        if needs_zeros and _count_indicators(readings) >= MAX_INDICATORS:
            _refuse_new_categories(readings)
        return readings

    def read_cell(self, column: Column, cell: Any) -> Reading:
        if self._gaps.is_gap(cell, column):
            return column, column.kind, None
        if column.kind != kinds.EMPTY:
            return column, column.kind, column.read(cell, self._notation)
        if is_missing(cell):
            return column, column.kind, None
        kind = kinds.infer_kind(column.name, [cell])
        is_feature = kind in kinds.FEATURE_KINDS
        value = Column(column.name, kind).read(cell, self._notation) if is_feature else None
        return column, kind, value

    def features(self, readings: Sequence[Reading], needs_zeros: bool) -> dict[str, Any]:
        """The row's `x`. A category gives a 1, and a 0 for each other value of its column, unless
        there are many of those and the model does not need them."""
        x: dict[str, Any] = {}
        has_zeros = needs_zeros or _count_indicators(readings) <= FEW_INDICATORS
        for column, _, value in readings:
            if not isinstance(value, str):
                if value is not None:
                    x[column.name] = value
            elif self.has_indicators(column):
                feature = column.indicator(value)
                if has_zeros:
                    x.update(dict.fromkeys(column.categories.values(), 0))
                x[feature] = 1
            else:
                x[column.name] = column.category(value)
        return x

    def has_indicators(self, column: Column) -> bool:
        """Whether a column's categories become indicators, and are not handed over as text."""
        return column.needs_indicators or not self._raw_categories


def _count_indicators(readings: Sequence[Reading]) -> int:
    return sum([len(column.categories) for column, _, value in readings if type(value) is str])


def _refuse_new_categories(readings: Sequence[Reading]) -> None:
    for column, _, value in readings:
        if isinstance(value, str) and column.is_new(value):
            problem = f"is past this model's limit of {MAX_INDICATORS:,} categories in all columns"
            advice = "pass --model linear, or leave some columns out with --ignore"
            raise bad_cell(value, column.name, problem, advice)
