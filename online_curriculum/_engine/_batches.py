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
    row: Callable[[int], Row]
    xs: FeatureTable | list[dict[str, Any]]
    ys: list[Any]
    keys: list[Key]
    times: list[float | None]
    # For each row that the schema has read itself: its event, or why it has none.
    read: dict[int, Observation | str] = dataclasses.field(default_factory=dict)
    # The number of its first row in the replay.
    first: int = 1

    @classmethod
    def of(cls, rows: Sequence[Row], events: Iterable[Observation | str]) -> Batch:
        blank: list[Any] = [None] * len(rows)
        batch = cls(rows.__getitem__, [{}] * len(rows), blank.copy(), blank.copy(), blank)
        batch.put(enumerate(events))
        return batch

    def put(self, events: Iterable[tuple[int, Observation | str]]) -> None:
        for i, event in events:
            self.read[i] = event
            event = Observation({}, None) if isinstance(event, str) else event
            self.ys[i], self.keys[i], self.times[i] = event.y, event.key, event.time
            if isinstance(self.xs, FeatureTable):
                self.xs.values[i] = np.nan
            else:
                self.xs[i] = event.x

    def event(self, i: int) -> Observation | str:
        if event := self.read.get(i):
            return event
        return Observation(self.xs[i], self.ys[i], time=self.times[i], key=self.keys[i])

    @property
    def truths(self) -> list[Any]:
        return [getattr(self.read.get(i), "truth", None) for i in range(len(self.ys))]

    @property
    def utc_offsets(self) -> list[float]:
        return [getattr(self.read.get(i), "utc_offset", 0.0) for i in range(len(self.ys))]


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
