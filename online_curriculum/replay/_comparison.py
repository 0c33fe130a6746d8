"""Sums the errors with and without the gate, split by what the gate did with each row."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_curriculum._soundness import is_code
from online_curriculum._store import Part
from online_curriculum.teachers import Array

_HOURS, _HOUR = 24, 3600
# Drops keep to a time of day if this share of them is within a few hours, on enough days.
_MOST, _FEW_HOURS, _ENOUGH_DAYS = 0.8, 8, 5
# They keep to a rhythm if most gaps between the latest runs of them are equal.
_LATEST_DROPS, _ENOUGH_GAPS = 500, 8


def error(y: Any, prediction: Any, *, classifies: bool) -> float:
    """The absolute error, or 1 for a wrong class. It is infinite for a prediction of NaN."""
    size = float(y != prediction if classifies else abs(y - prediction))
    return math.inf if math.isnan(size) else size


def errors_of(ys: Array, predictions: Array) -> Array:
    """`error` for each. Classes are in arrays of objects."""
    if ys.dtype == object:
        return np.not_equal(ys, predictions).astype(float)
    with np.errstate(all="ignore"):
        sizes = abs(ys - predictions)
    return np.where(np.isnan(sizes), np.inf, sizes)


def added(total: float, errors: Array) -> float:
    """The total with these errors added one by one, so that batches of any size round alike."""
    with np.errstate(over="ignore"):
        return float(np.append(total, errors).cumsum()[-1])


@dataclasses.dataclass
class Comparison(Part):
    """The evidence on whether the gate helped: the sums of errors, and when rows were dropped."""

    stored_as = "comparison"

    # Each group's rows, and their total error with the gate and without. Dropped rows are also
    # "confirmed" if the truth column bears them out, and are then scored against it. A
    # classifier's log losses are in groups of their own, such as "passed LogLoss".
    groups: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    # Rows by (hour of the day, whether they were dropped).
    hours: dict[tuple[int, bool], int] = dataclasses.field(default_factory=dict)
    days_with_drops: int = 0
    last_day: float = -math.inf
    # The row, the target and the gated model's error.
    latest_drops: list[tuple[int, Any, float]] = dataclasses.field(default_factory=list)
    # Whether these figures leave out the rows before the checkpoint that the replay resumed from.
    is_partial: bool = False

    def sums(self, group: str) -> list[float]:
        """A group's number of rows, and its total error with the gate and without."""
        return self.groups.get(group, [0, 0.0, 0.0])

    def add(self, group: str, errors: Array) -> None:
        """Add some rows' errors, with the gate and without."""
        if errors.size:
            count, *totals = self.sums(group)
            self.groups[group] = [count + errors.shape[1], *map(added, totals, errors)]

    def note_drop(self, row: int, y: Any, error: float, date: float | None) -> None:
        self.latest_drops.append((row, y, error))
        del self.latest_drops[:-_LATEST_DROPS]
        if date is not None:
            day, hour = divmod(int(date // _HOUR), _HOURS)
            self.hours[hour, True] = self.hours.get((hour, True), 0) + 1
            self.days_with_drops, self.last_day = self.days_with_drops + (day != self.last_day), day

    def note_passed(self, dates: Sequence[float]) -> None:
        hours = (np.array(dates) // _HOUR % _HOURS).astype(int)
        for hour, count in collections.Counter(hours.tolist()).items():
            self.hours[hour, False] = self.hours.get((hour, False), 0) + count

    def means(self, group: str) -> dict[str, Any]:
        rows, *totals = self.sums(group)
        gated, ungated = (t / rows if rows and math.isfinite(t) else None for t in totals)
        return {"rows": rows, "gated": gated, "ungated": ungated}

    def code(self) -> str | None:
        """A target such as -9999, if it is behind most of the error on dropped rows."""
        drops = self.latest_drops
        for y, count in collections.Counter(y for _, y, _ in drops).most_common():
            # One real reading may happen to fill a small register.
            if isinstance(y, float) and is_code(y) and (count > 1 or "999" in str(y)):
                share = sum(error for _, other, error in drops if other == y)
                return f"{y:.15g}" if share >= _MOST * sum(error for *_, error in drops) else None
        return None

    def pattern(self) -> str | None:
        """How the drops keep to the clock, as real peaks do and most faults do not."""
        return self._time_of_day() or self._rhythm()

    def _time_of_day(self) -> str | None:
        def count(start: int, length: int, is_dropped: bool) -> int:
            hours = range(start, start + length)
            return sum(self.hours.get((hour % _HOURS, is_dropped), 0) for hour in hours)

        if self.days_with_drops < _ENOUGH_DAYS:
            return None
        dropped, passed = count(0, _HOURS, True), count(0, _HOURS, False)
        spans = itertools.product(range(1, _FEW_HOURS + 1), range(_HOURS))
        found = [
            (count(start, length, True), start, length)
            for length, start in spans
            if count(start, length, True) >= _MOST * dropped
            and count(start, length, False) <= passed / 2
        ]
        if not found:
            return None
        # The shortest span, unless a longer one takes in every drop.
        inside, start, length = next((span for span in found if span[0] == dropped), found[0])
        share = "all" if inside == dropped else f"{100 * inside // dropped}% of them"
        return f"{share} between {start:02}:00 and {(start + length) % _HOURS:02}:00"

    def _rhythm(self) -> str | None:
        """Words for drops that recur every so many rows, or None if they do not."""
        rows = {row for row, *_ in self.latest_drops}
        starts = sorted(row for row in rows if row - 1 not in rows)
        gaps = collections.Counter(later - first for first, later in itertools.pairwise(starts))
        for gap, count in gaps.most_common(1):
            if count >= max(_ENOUGH_GAPS, gaps.total() / 2):
                return f"recurring every {gap:,} rows"
        return None
