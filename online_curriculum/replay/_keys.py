"""Keeps a small chart of each key for the report, since keys may differ in unit and in size."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any

import numpy as np

from online_curriculum._engine import Raised, by_key
from online_curriculum._store import Part
from online_curriculum.teachers import Array

# A key's chart has between half this many points and all of them.
_POINTS = 128
# The places of so many of a key's latest alerts are kept.
_MARKS = 50
# A point's rows: their number, last time, lowest and highest target, and then one of each.
ROWS, TIME, LOW, HIGH, TARGET, PREDICTION, TRUTH = range(7)


@dataclasses.dataclass
class Trace(Part):
    """One key's targets and predictions, merged into at most `_POINTS` points, and its alerts."""

    stored_as = "trace"

    # Each point is of `stride` rows, and the last may have fewer.
    points: Array = field(default_factory=lambda: np.empty((0, TRUTH + 1)))
    stride: int = 1
    rows: int = 0
    # How many alerts have started, and the row of each of the latest.
    alerts: int = 0
    marks: list[int] = field(default_factory=list)
    # The time, target, prediction and truth of the rows that are not yet in a point.
    waiting: list[list[float]] = field(default_factory=list)

    def add(self, rows: list[list[float]]) -> None:
        self.waiting += rows
        self.rows += len(rows)
        if len(self.waiting) >= _POINTS // 4:
            self.settle()

    def to_state(self) -> dict[str, Any]:
        self.settle()
        return super().to_state()

    def settle(self) -> None:
        """Put the waiting rows into points. A point keeps its last row, and its range."""
        times, ys, *others = np.array(self.waiting, float).reshape(-1, 4).T
        new = np.column_stack([np.ones(len(ys)), times, ys, ys, ys, *others])
        points, self.waiting = np.concatenate([self.points, new]), []
        while self.rows > _POINTS * self.stride:
            self.stride *= 2
        if len(points):
            starts = np.flatnonzero(
                (np.cumsum(points[:, ROWS]) - points[:, ROWS]) % self.stride == 0
            )
            self.points = points[np.append(starts[1:], len(points)) - 1]
            for column, merge in ((ROWS, np.add), (LOW, np.fmin), (HIGH, np.fmax)):
                self.points[:, column] = merge.reduceat(points[:, column], starts)


@dataclasses.dataclass
class KeyTraces(Part):
    stored_as = "key traces"

    traces: dict[Any, Trace] = field(default_factory=dict)
    # The kinds of each key's alerts that were open at the end of the log.
    open: dict[Any, list[str]] = field(default_factory=dict)

    def of(self, key: Any) -> Trace:
        if key not in self.traces:
            self.traces[key] = Trace()
        return self.traces[key]

    def take(
        self, keys: list[Any], rows: Array, is_shown: Array, alerts: Iterable[tuple[int, Raised]]
    ) -> None:
        """Take each step's time, target, prediction and truth, and the alerts by their steps."""
        shown = {key: own[is_shown[own]] for key, own in by_key(keys).items()}
        for position, (key, alert) in alerts:
            if alert.phase == "start":
                trace, earlier = self.of(key), int(np.searchsorted(shown.get(key, ()), position))
                trace.alerts += 1
                trace.marks = [*trace.marks, trace.rows + earlier][-_MARKS:]
        for key, positions in shown.items():
            if len(positions):
                self.of(key).add(rows[positions].tolist())

    def to_state(self) -> dict[str, Any]:
        traces = {key: trace.to_state() for key, trace in self.traces.items()}
        return super().to_state() | {"traces": traces}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({**state, "traces": {k: Trace(**t) for k, t in state["traces"].items()}})
