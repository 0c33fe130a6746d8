"""Events side by side in arrays."""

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
_NUMBERS = frozenset({float, int, bool, np.float64})


@dataclasses.dataclass(slots=True)
class Block:
    """Row `i` has the cells from `starts[i]` to `starts[i + 1]`, in the order of its features.

    A NaN among its `values`, or as its target, is inside no limit, so it leaves the row to Python.
    """

    xs: Sequence[dict[Any, Any]]
    ys: Sequence[Any]
    names: Sequence[Any]
    starts: Array
    # Each cell's place in `names`, and whether `models.Scaler` takes its 0 or 1 for a category's.
    slots: Array
    may_indicate: Array
    values: Array

    @classmethod
    def of(cls, xs: Sequence[dict[Any, Any]], ys: Sequence[Any]) -> Self:
        if isinstance(xs, FeatureTable):
            rows, width = xs.values.shape
            every = np.arange(rows + 1) * width, np.tile(np.arange(width), rows)
            return cls(xs, ys, xs.names, *every, np.zeros(rows * width, bool), xs.values.ravel())
        names: dict[Any, int] = {}
        shapes: dict[tuple[Any, ...], tuple[list[int], bool]] = {}
        codes: list[int] = []
        values: list[Any] = []
        starts = [0]
        for x in xs:
            if (shape := shapes.get(key := (*x, *map(type, x.values())))) is None:
                own = [
                    2 * names.setdefault(name, len(names)) + _may_indicate(name, value)
                    for name, value in x.items()
                ]
                shape = shapes[key] = own, _NUMBERS.issuperset(key[len(x) :])
            codes += shape[0]
            values += x.values() if shape[1] else [math.nan] * len(x)
            starts.append(len(codes))
        slots, may_indicate = np.divmod(np.array(codes, np.int64), 2)
        cells = np.array(starts), slots, may_indicate.astype(bool), _floats(values)
        return cls(xs, ys, list(names), *cells)

    def targets(self, classifies: bool) -> Array:
        ys, kinds = self.ys, _NUMBERS if classifies else _NUMBERS - {bool}
        if not kinds.issuperset(map(type, ys)):
            ys = [y if type(y) in kinds else math.nan for y in ys]
        return _floats(ys)


def _may_indicate(name: Any, value: Any) -> bool:
    return type(value) is not float and "=" in str(name)


def _floats(numbers: Sequence[Any]) -> Array:
    try:
        return np.array(numbers, np.float64)
    except OverflowError:
        return np.full(len(numbers), math.nan)
