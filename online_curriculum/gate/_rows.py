"""The features of several events, side by side."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np


class Rows(Sequence[dict[Any, Any]]):
    """A table of measurements. A row's dictionary is made only when it is asked for, since that
    takes longer than the compiled loop takes to learn the row."""

    def __init__(self, names: Sequence[Any], values: np.ndarray[Any, Any]) -> None:
        self.names, self.values = names, values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int:
            return dict(zip(self.names, self.values[index].tolist(), strict=True))
        return Rows(self.names, self.values[index])

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        # Filling copies column by column takes half as long as building each row's own.
        xs = list(map(dict.copy, itertools.repeat(dict.fromkeys(self.names), len(self))))
        for name, column in zip(self.names, self.values.T.tolist(), strict=True):
            collections.deque(map(operator.setitem, xs, itertools.repeat(name), column), maxlen=0)
        return iter(xs)
