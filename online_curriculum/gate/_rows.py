"""The features of several events, side by side."""

from __future__ import annotations

import itertools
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
        rows = map(np.ndarray.tolist, self.values)
        return map(dict, map(zip, itertools.repeat(self.names), rows))
