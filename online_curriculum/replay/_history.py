"""What the report shows, gathered in bounded memory from a log of any length."""

from __future__ import annotations

import dataclasses
import heapq
import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from online_curriculum.replay._lane import Lane
from online_curriculum.teachers._restart import current_rate

# A chart has between half this many stretches and all of them: about four pixels for each.
MAX_STRETCHES = 200
_FIRST_STRETCH_ROWS = 8
# A stretch's median is that of an even sample of its errors, of up to this size.
_SAMPLE = 64
_WORST_ROWS = 20
_CELLS = 12
_CELL_LENGTH = 40


@dataclasses.dataclass
class Tally:
    """One lane's errors in one stretch."""

    count: int = 0
    total: float = 0.0
    sample: list[float] = dataclasses.field(default_factory=list)
    stride: int = 1

    def add(self, error: float) -> None:
        if self.count % self.stride == 0:
            self.sample.append(error)
            self._thin()
        self.count += 1
        self.total += error

    def absorb(self, later: Tally) -> None:
        stride = max(self.stride, later.stride)
        self.sample = (
            self.sample[:: stride // self.stride] + later.sample[:: stride // later.stride]
        )
        self.count, self.total = self.count + later.count, self.total + later.total
        self.stride = stride
        self._thin()

    def _thin(self) -> None:
        if len(self.sample) > _SAMPLE:
            del self.sample[1::2]
            self.stride *= 2


@dataclasses.dataclass
class Stretch:
    """A run of rows. The gate's figures are those at its end, but `held` is the highest seen."""

    tallies: list[Tally]
    row: int = 0
    competence: float = 1.0
    held: int = 0
    dropped: int = 0
    rejected: int = 0
    rate: float | None = None
    # The row at which each kind of change first happened.
    changes: dict[str, int] = dataclasses.field(default_factory=dict)


class Dropped(NamedTuple):
    difficulty: float
    order: int
    file: str
    line: int
    reason: str
    target: str
    cells: str


@dataclasses.dataclass
class History:
    open: Stretch
    stretches: list[Stretch] = dataclasses.field(default_factory=list)
    stretch_rows: int = _FIRST_STRETCH_ROWS
    worst: list[Dropped] = dataclasses.field(default_factory=list)
    drops: int = 0

    @classmethod
    def start(cls, lanes: int) -> History:
        return cls(Stretch([Tally() for _ in range(lanes)]))

    def to_state(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"worst": list(map(tuple, self.worst))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> History:
        *stretches, latest = (
            Stretch(**fields | {"tallies": [Tally(**tally) for tally in fields["tallies"]]})
            for fields in (*state["stretches"], state["open"])
        )
        worst = [Dropped(*row) for row in state["worst"]]
        return cls(latest, stretches, state["stretch_rows"], worst, state["drops"])

    def score(self, y: Any, predictions: Sequence[Any], *, classifies: bool) -> None:
        for tally, prediction in zip(self.open.tallies, predictions, strict=True):
            if prediction is not None:
                error = float(y != prediction if classifies else abs(y - prediction))
                tally.add(math.inf if math.isnan(error) else error)

    def note_change(self, change: str, row: int) -> None:
        self.open.changes.setdefault(change, row)

    def note_drop(self, difficulty: float, tag: Any, reason: str, target: Any) -> None:
        self.drops += 1
        if len(self.worst) == _WORST_ROWS and difficulty <= self.worst[0].difficulty:
            return
        file, line, names, values = tag
        pairs = zip(names[:_CELLS], values, strict=False)
        cells = ", ".join(f"{_clip(name)}: {_clip(value)}" for name, value in pairs)
        cells += ", ..." if len(names) > _CELLS else ""
        heapq.heappush(
            self.worst, Dropped(difficulty, -self.drops, file, line, reason, _clip(target), cells)
        )
        if len(self.worst) > _WORST_ROWS:
            heapq.heappop(self.worst)

    def close_stretch(self, row: int, lane: Lane) -> None:
        stretch, totals = self.open, lane.counts()
        stretch.row, stretch.held = row, totals["held"]
        stretch.dropped, stretch.rejected = totals["dropped"], totals["rejected"]
        if learners := lane.learners.values():
            stretch.competence = statistics.fmean(one.stats.competence for one in learners)
            stretch.rate = current_rate(next(iter(learners)).model)
        self.stretches.append(stretch)
        self.open = Stretch([Tally() for _ in stretch.tallies])
        if len(self.stretches) == MAX_STRETCHES:
            self.stretches = list(map(_merge, self.stretches[::2], self.stretches[1::2]))
            self.stretch_rows *= 2

    def finish(self, row: int, lane: Lane) -> None:
        """Close the last stretch. If it is too short to see, it joins the one before."""
        is_short = bool(self.stretches) and row % self.stretch_rows < self.stretch_rows / 2
        rows_before = self.stretch_rows
        self.close_stretch(row, lane)
        if is_short and self.stretch_rows == rows_before:
            self.stretches[-2:] = [_merge(*self.stretches[-2:])]


def _merge(earlier: Stretch, later: Stretch) -> Stretch:
    for tally, more in zip(earlier.tallies, later.tallies, strict=True):
        tally.absorb(more)
    return dataclasses.replace(
        later,
        tallies=earlier.tallies,
        held=max(earlier.held, later.held),
        changes=later.changes | earlier.changes,
    )


def _clip(value: Any) -> str:
    text = str(value)
    return text if len(text) <= _CELL_LENGTH else text[:_CELL_LENGTH] + "..."
