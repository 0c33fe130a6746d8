"""A batch: many rows that have been read, as columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from online_curriculum._engine._state import Key
from online_curriculum._reading import Observation, Row
from online_curriculum.gate import FeatureTable
from online_curriculum.teachers import Array


@dataclasses.dataclass(slots=True)
class Batch:
    """Rows as columns, one for each field of `Observation`. `row(i)` gives a row as written."""

    row: Callable[[int], Row]
    xs: FeatureTable | list[dict[str, Any]]
    ys: list[Any]
    truths: list[Any]
    times: list[float | None]
    keys: list[Key]
    utc_offsets: list[float]
    # For each row that the schema has read itself: its event, or why it has none.
    read: dict[int, Observation | str] = dataclasses.field(default_factory=dict)
    # The number of its first row in the replay.
    first: int = 1

    @classmethod
    def of(cls, rows: Sequence[Row], events: Iterable[Observation | str]) -> Batch:
        ys, truths, times, keys = ([None] * len(rows) for _ in range(4))
        blank: Any = [{}] * len(rows), ys, truths, times, keys, [0.0] * len(rows)
        batch = cls(rows.__getitem__, *blank)
        batch.put(enumerate(events))
        return batch

    def put(self, events: Iterable[tuple[int, Observation | str]]) -> None:
        """Set some rows, each by its position, to what the schema has read."""
        for i, event in events:
            self.read[i] = event
            event = Observation({}, None) if isinstance(event, str) else event
            self.ys[i], self.truths[i], self.keys[i] = event.y, event.truth, event.key
            self.times[i], self.utc_offsets[i] = event.time, event.utc_offset
            if isinstance(self.xs, FeatureTable):
                self.xs.values[i] = np.nan  # This leaves the row to Python.
            else:
                self.xs[i] = event.x

    def event(self, i: int) -> Observation | str:
        """A row's event, or why it has none."""
        if event := self.read.get(i):
            return event
        fields = self.xs[i], self.ys[i], self.truths[i], self.times[i], self.keys[i]
        return Observation(*fields, utc_offset=self.utc_offsets[i])


def by_key(keys: list[Key]) -> dict[Key, Array]:
    """Each key's positions, in the order in which the keys first come."""
    if keys and keys.count(keys[0]) == len(keys):
        return {keys[0]: np.arange(len(keys))}
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    codes = np.fromiter(map(numbers.__getitem__, keys), np.int32, len(keys))
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)).tolist()
    return {
        key: order[start:end] for key, start, end in zip(numbers, [0, *ends], ends, strict=False)
    }
