"""What the report shows, gathered in bounded memory from a log of any length."""

from __future__ import annotations

import collections
import dataclasses
import heapq
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from online_curriculum._engine import Side
from online_curriculum._store import Part
from online_curriculum.gate import Event, Window
from online_curriculum.replay._comparison import added, errors_of
from online_curriculum.replay._spells import Spells
from online_curriculum.teachers import Array, current_rate

# A chart has between half this many stretches and all of them: about four pixels for each.
MAX_STRETCHES = 200
_FIRST_STRETCH_ROWS = 4
# The target and the predictions are drawn from an even sample of a stretch, of up to this size.
_SAMPLE = 48
# So many of a stretch's rows are traced. Places that move by the golden ratio fit no cycle.
_TRACED, _GOLDEN = 32, (5**0.5 - 1) / 2
# A stretch keeps this many of its held events, and as many of its dropped ones, to draw as dots.
_DOTS = 4
# The columns that matter are judged on so many of the last traced rows.
_LATEST_ROWS = 300
_WORST_ROWS = 20
_CELLS = 12
_CELL_LENGTH = 40
_EXPLANATION_LENGTH = 300


@dataclasses.dataclass
class Stretch(Part):
    """Consecutive rows that make one point of a chart. The gate's figures are those at its end."""

    stored_as = "stretch"

    # For each side, the count and the sum of its errors.
    errors: list[list[float]]
    row: int = 0
    competence: float = 1.0
    rejected: int = 0
    rate: float | None = None
    # The row at which each kind of change first happened.
    changes: dict[str, int] = dataclasses.field(default_factory=dict)
    # The first and the last, if the log has times.
    times: list[float] = dataclasses.field(default_factory=list)
    # Of the `traced` rows, every `stride`th: its target, its two limits, each prediction, the
    # ends of the interval, and the truth.
    sample: list[tuple[Any, ...]] = dataclasses.field(default_factory=list)
    traced: int = 0
    stride: int = 1
    # By what became of its held events: how many they were, and some rows and times by target.
    fates: dict[str, int] = dataclasses.field(default_factory=dict)
    dots: dict[str, dict[Any, tuple[int, float | None]]] = dataclasses.field(default_factory=dict)

    @classmethod
    def empty(cls, sides: int) -> Stretch:
        return cls([[0, 0.0] for _ in range(sides)])

    def thin(self) -> None:
        """Halve the sample if it has grown too large."""
        if len(self.sample) > _SAMPLE:
            # Pairs take turns to keep their first or second, so as not to fall in with a cycle.
            pairs = enumerate(zip(self.sample[::2], self.sample[1::2], strict=False))
            self.sample = [pair[number.bit_count() % 2] for number, pair in pairs]
            self.stride *= 2

    def note(self, fate: str, count: int, dots: dict[Any, tuple[int, float | None]]) -> None:
        """Count held events of one fate, and keep those with the most extreme targets as dots."""
        self.fates[fate] = self.fates.get(fate, 0) + count
        dots = dots | self.dots.get(fate, {})
        targets = sorted(dots, key=lambda y: y if isinstance(y, float) else repr(y))
        del targets[_DOTS // 2 : -_DOTS // 2]
        self.dots[fate] = {y: dots[y] for y in targets}


class Dropped(NamedTuple):
    """A dropped row, as the report lists it among the worst."""

    difficulty: float
    order: int
    file: str
    line: int
    reason: str
    target: str
    cells: str
    explanation: str = ""


@dataclasses.dataclass
class History(Part):
    """The stretches so far, which merge in pairs as the log grows, and examples of held rows."""

    stored_as = "history"

    open: Stretch
    stretches: list[Stretch] = dataclasses.field(default_factory=list)
    stretch_rows: int = _FIRST_STRETCH_ROWS
    worst: list[Dropped] = dataclasses.field(default_factory=list)
    drops: int = 0
    spells: Spells = dataclasses.field(default_factory=Spells)
    # Under a fixed pacing, by group of `window_stride` windows: the number of windows of all keys,
    # and the sums of their competences and of their events that arrived, were admitted and held.
    windows: dict[int, list[float]] = dataclasses.field(default_factory=dict)
    window_stride: int = 1
    # The key and the features of each of the last traced rows.
    latest: collections.deque[tuple[str | None, Any]] = dataclasses.field(
        default_factory=lambda: collections.deque(maxlen=_LATEST_ROWS)
    )

    @classmethod
    def start(cls, sides: int) -> History:
        return cls(Stretch.empty(sides))

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {
            "stretches": [stretch.to_state() for stretch in self.stretches],
            "worst": list(map(tuple, self.worst)),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> History:
        *stretches, latest = (Stretch(**one) for one in (*state["stretches"], state["open"]))
        worst = [Dropped(*row) for row in state["worst"]]
        spells = Spells.from_state(state["spells"])
        history = cls(latest, stretches, state["stretch_rows"], worst, state["drops"], spells)
        history.windows, history.window_stride = state["windows"], state["window_stride"]
        history.latest.extend(state["latest"])
        return history

    def score(self, ys: Array, predictions: Array, is_scored: Array) -> None:
        """Add each side's errors to the open stretch."""
        sides = zip(self.open.errors, errors_of(ys, predictions), is_scored, strict=True)
        for sums, errors, own in sides:
            sums[:] = sums[0] + int(own.sum()), added(sums[1], errors[own])

    def note_time(self, time: float | None) -> None:
        if time is not None:
            times = self.open.times
            self.open.times = [times[0] if times else time, time]

    def is_traced(self, rows: Array) -> Any:
        """Which of these rows, by their numbers, are in the sample for the charts."""
        stride = max(1, self.stretch_rows // _TRACED)
        group, place = divmod(rows - 1, stride)
        return place == (group * _GOLDEN % 1) * stride // 1

    def trace(self, y: Any, limits: Sequence[Any], predictions: Sequence[Any]) -> None:
        stretch = self.open
        if stretch.traced % stretch.stride == 0:
            stretch.sample.append((y, *limits, *predictions))
            stretch.thin()
        stretch.traced += 1

    def mark(self, row: int, time: float | None, y: Any, fate: str) -> None:
        """Note what became of a held event, in the stretch where it arrived."""
        number = (row - 1) // self.stretch_rows
        stretch = self.stretches[number] if number < len(self.stretches) else self.open
        stretch.note(fate, 1, {y: (row, time)})

    def note_window(self, window: Window) -> None:
        if window.number >= MAX_STRETCHES * self.window_stride:
            groups, self.windows = self.windows, {}
            self.window_stride *= 2
            for group, sums in groups.items():
                self._add_windows(group // 2, sums)
        self._add_windows(window.number // self.window_stride, [1, *window[1:]])

    def _add_windows(self, group: int, sums: Sequence[float]) -> None:
        earlier = self.windows.get(group, [0] * len(sums))
        self.windows[group] = [one + other for one, other in zip(earlier, sums, strict=True)]

    def note_change(self, change: str, row: int) -> None:
        self.open.changes.setdefault(change, row)

    def note_drop(self, event: Event, reason: str, target: Any) -> None:
        self.drops, difficulty = self.drops + 1, event.score
        if len(self.worst) == _WORST_ROWS and difficulty <= self.worst[0].difficulty:
            return
        file, line, names, values = event.tag
        pairs = zip(names[:_CELLS], values, strict=False)
        cells = ", ".join(f"{clip(name)}: {clip(value)}" for name, value in pairs)
        cells += ", ..." if len(names) > _CELLS else ""
        described = reason, clip(target), cells, explain(event.explanation)
        heapq.heappush(self.worst, Dropped(difficulty, -self.drops, file, line, *described))
        if len(self.worst) > _WORST_ROWS:
            heapq.heappop(self.worst)

    def close_stretch(self, row: int, side: Side) -> None:
        stretch = self.open
        stretch.row, stretch.rejected = row, side.counts()["rejected"]
        if learners := side.learners.values():
            stretch.competence = statistics.fmean(one.stats.competence for one in learners)
            stretch.rate = current_rate(next(iter(learners)).model)
        self.stretches.append(stretch)
        self.open = Stretch.empty(len(stretch.errors))
        if len(self.stretches) == MAX_STRETCHES:
            self.stretches = list(map(_merge, self.stretches[::2], self.stretches[1::2]))
            self.stretch_rows *= 2

    def finish(self, row: int, side: Side) -> None:
        """Close the last stretch. If it is too short to see, it joins the one before."""
        is_short = bool(self.stretches) and row % self.stretch_rows < self.stretch_rows / 2
        rows_before = self.stretch_rows
        self.close_stretch(row, side)
        if is_short and self.stretch_rows == rows_before:
            self.stretches[-2:] = [_merge(*self.stretches[-2:])]


def _merge(earlier: Stretch, later: Stretch) -> Stretch:
    pairs = zip(earlier.errors, later.errors, strict=True)
    later.errors = [[ours[0] + theirs[0], ours[1] + theirs[1]] for ours, theirs in pairs]
    later.changes |= earlier.changes
    times = earlier.times + later.times
    later.times = times[:1] + times[-1:]
    later.sample = earlier.sample + later.sample
    later.thin()
    for fate, count in earlier.fates.items():
        later.note(fate, count, earlier.dots[fate])
    return later


def explain(explanation: object) -> str:
    """An explanation as text, cut to a length that the report can show."""
    return clip(explanation or "", _EXPLANATION_LENGTH)


def clip(value: Any, length: int = _CELL_LENGTH) -> str:
    text = str(value)
    return text if len(text) <= length else text[:length] + "..."
