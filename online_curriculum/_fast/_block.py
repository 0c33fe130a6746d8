"""Lays events out in flat arrays, as the compiled loops read them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from online_curriculum.gate import FeatureTable
from online_curriculum.teachers import Array

# Enough to share the cost of making a block, few enough to stay in the processor's cache.
BLOCK_ROWS = 4096
# The kinds of cell. A model takes a 0 or 1 that MAY_INDICATE for a category's indicator.
MEASUREMENT, MAY_INDICATE, TEXT = range(3)
_NUMBERS = frozenset({float, int, bool, np.float64})


@dataclasses.dataclass(slots=True)
class Block:
    """Some events as a sparse matrix, in which row `i` has the cells `starts[i]:starts[i + 1]`.

    A NaN among its `values`, or as its target, is inside no limit, so it leaves the row to Python.
    """

    xs: Sequence[dict[Any, Any]]
    ys: Sequence[Any]
    names: Sequence[Any]
    # The name and the text of each category. A TEXT cell's value is its place here.
    words: Sequence[tuple[Any, str]]
    starts: Array
    # Each cell's place in `names`.
    slots: Array
    kinds: Array
    values: Array
    # For a forecaster: each row's seconds on its wall clock, and that clock's offset from UTC.
    clocks: Array | None = None

    @classmethod
    def of(cls, xs: Sequence[dict[Any, Any]], ys: Sequence[Any]) -> Self:
        if isinstance(xs, FeatureTable):
            rows, width = xs.values.shape
            every = np.arange(rows + 1) * width, np.tile(np.arange(width), rows)
            kinds = np.zeros(rows * width, np.uint8)
            return cls(xs, ys, xs.names, (), *every, kinds, xs.values.ravel())
        names: dict[Any, int] = {}
        words: dict[tuple[Any, str], int] = {}
        shapes: dict[tuple[Any, ...], tuple[list[int], bool]] = {}
        codes: list[int] = []
        values: list[Any] = []
        starts = [0]
        for x in xs:
            if (shape := shapes.get(key := (*x, *map(type, x.values())))) is None:
                own = [4 * names.setdefault(n, len(names)) + _kind(n, v) for n, v in x.items()]
                shape = shapes[key] = own, _NUMBERS.issuperset(key[len(x) :])
            codes += shape[0]
            values += x.values() if shape[1] else [_value(cell, words) for cell in x.items()]
            starts.append(len(codes))
        slots, kinds = np.divmod(np.array(codes, np.int64), 4)
        cells = np.array(starts), slots, kinds.astype(np.uint8), _floats(values)
        return cls(xs, ys, list(names), list(words), *cells)

    @property
    def cells(self) -> tuple[Array, ...]:
        return self.starts, self.slots, self.kinds, self.values

    def targets(self, classifies: bool) -> Array:
        """The targets as floats, with NaN for any that the loop must leave to Python."""
        ys, kinds = self.ys, _NUMBERS if classifies else _NUMBERS - {bool}
        if not kinds.issuperset(map(type, ys)):
            ys = [y if type(y) in kinds else math.nan for y in ys]
        return _floats(ys)


def _kind(name: Any, value: Any) -> int:
    if type(value) is str:
        return TEXT
    return MAY_INDICATE if type(value) is not float and "=" in str(name) else MEASUREMENT


def _value(cell: tuple[Any, Any], words: dict[tuple[Any, str], int]) -> Any:
    if type(value := cell[1]) is str:
        return words.setdefault(cell, len(words))
    return value if type(value) in _NUMBERS else math.nan


def _floats(numbers: Sequence[Any]) -> Array:
    try:
        return np.array(numbers, np.float64)
    except OverflowError:
        return np.full(len(numbers), math.nan)
