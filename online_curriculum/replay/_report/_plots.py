"""What each of the report's charts shows. `sides` are the name and style of each model."""

from __future__ import annotations

import collections
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from online_curriculum._reading import printable
from online_curriculum.replay._history import History, Stretch, clip
from online_curriculum.replay._keys import ROWS, Trace
from online_curriculum.replay._report._axes import Axis, Diagonal, Timeline
from online_curriculum.replay._report._charts import Series, chart
from online_curriculum.replay._result import Result
from online_curriculum.replay._scores import ClassScores, Scores

# The places in a row of a stretch's sample.
_TARGET, _LOW, _HIGH, _PREDICTIONS = range(4)
_CLASSES = 3
# Values are wild beyond a gap of this many times the range of those nearer the middle.
_WILD_GAP = 4
# The axis leaves out this share of the values at each end, and then adds some room.
_TAIL, _ROOM = 0.01, 0.1
_SHARES = Axis.between(0, 1, 2)
_FATES = (("dropped", "dropped", "dropped"), ("learned", "held, then learned", "held"))

Sides = Sequence[tuple[str, str]]


def target(
    history: History, timeline: Timeline, sides: Sides, result: Result, label: Callable[[Any], Any]
) -> Iterator[str]:
    """The target beside the predictions, with the limits and what was held or dropped."""
    stretches = history.stretches
    each = _each_point(history)
    targets = [y for stretch in stretches for y in _column(stretch, _TARGET)]

    def series(middle: Callable[[list[Any]], float]) -> list[Series]:
        found = [
            Series(name, style, _dots(stretches, timeline, fate, middle), "dots")
            for fate, name, style in _FATES * (sides[0][1] == "gated")
        ]
        for column, side in [*enumerate(sides, _PREDICTIONS), (_TARGET, ("target", "target"))]:
            samples = (_column(stretch, column) for stretch in stretches)
            found.append(Series(*side, [middle(one) if one else None for one in samples]))
        return found

    if result.task == "regression":
        limits = list(map(_limits, stretches))
        axis = _axis(targets, list(filter(None, limits)))
        intervals = [_interval(stretch, _PREDICTIONS + len(sides)) for stretch in stretches]
        bands = [
            Series("interval", "gated", intervals, "band"),
            Series("range of targets", "range", [_range(one, axis) for one in stretches], "band"),
            Series("the gate's limits", "limits", limits, "band"),
        ]
        note = f"The lines show medians. {each} Values beyond the scale are drawn at its edge."
        truths = [_column(stretch, _PREDICTIONS + len(sides) + 2) for stretch in stretches]
        medians = [statistics.median_low(one) if one else None for one in truths]
        lines = [*series(statistics.median_low), Series("truth", "drift", medians)]
        yield chart("Target and predictions", note, timeline, lines + bands, height=260, axis=axis)
        return
    commonest = [y for y, _ in collections.Counter(targets).most_common(_CLASSES)]
    for y in [True] if result.task == "binary" and True in commonest else commonest:
        title = f"Target and predictions for the class {printable(clip(label(y)))}"
        note = (
            f"The share of rows that had this class, or were predicted to have it. {each} "
            "A held row is a dot: at the top if it had this class, and otherwise at the bottom."
        )
        lines = series(lambda labels, y=y: labels.count(y) / len(labels))  # type: ignore[misc]
        yield chart(title, note, timeline, lines, height=140, unit="share", axis=_SHARES)


def course(history: History, timeline: Timeline, sides: Sides, result: Result) -> Iterator[str]:
    """The error, the events that were not learned at once, the competence and the rate."""
    stretches = history.stretches
    each = _each_point(history)
    classifies = result.task != "regression"
    errors = [
        Series(name, style, [_mean(*stretch.errors[side]) for stretch in stretches])
        for side, (name, style) in enumerate(sides)
    ]
    for change, name in (("quarantine", "a run is held"), ("drift", "a lasting change")):
        rows = [stretch.changes[change] for stretch in stretches if change in stretch.changes]
        errors.append(Series(name, change, list(map(timeline.of_row, rows)), "rules"))
    measure = "The share of wrong predictions" if classifies else "The mean absolute error"
    reference = "the truth column" if result.truth_metrics else "the log's targets, faults included"
    note = f"{measure}, measured against {reference}. {each}"
    unit: Any = "share" if classifies else "error"
    keyed = result.keys is not None
    if classifies or not keyed:  # Keys may differ in their units.
        yield chart("Error", note, timeline, errors, height=170, unit=unit)

    dropped = [stretch.fates.get("dropped", 0) for stretch in stretches]
    held = [sum(stretch.fates.values()) - stretch.fates.get("dropped", 0) for stretch in stretches]
    totals = [0, *(stretch.rejected for stretch in stretches)]
    rejected = [after - before for before, after in itertools.pairwise(totals)]
    lost = [
        Series("dropped", "dropped", dropped, "bars"),
        Series("held, then learned", "held", _stacked(dropped, held), "bars"),
        Series("rejected", "plain", _stacked(dropped, held, rejected), "bars"),
    ]
    note = f"How many rows were held or rejected, at the place where they arrived. {each}"
    yield chart("Not learned at once", note, timeline, lost)

    if sides[0][1] == "gated" and not history.windows:
        competence = Series("competence", "gated", [stretch.competence for stretch in stretches])
        note = (
            "How large an error the gate lets through, on a scale where 0.5 is the model's usual "
            "error and 1 is any error." + " This is the mean over the keys." * keyed
        )
        yield chart("Competence", note, timeline, [competence])
    rates = [stretch.rate for stretch in stretches]
    note = "The size of the optimiser's steps" + ", for the first key" * keyed + "."
    yield chart("Learning rate", note, timeline, [Series("rate", "plain", rates)])


def of_key(key: str, trace: Trace, *, classifies: bool, has_dates: bool) -> str:
    """One key's target and predictions, on its own scale, with its alerts marked."""
    trace.settle()
    ends = trace.points[:, ROWS].cumsum().tolist()
    columns: list[Any] = [[v if v == v else None for v in one] for one in trace.points.T.tolist()]
    _, times, lows, highs, *lines = columns
    stretches = [
        Stretch([[1, 0]], int(end), times=[] if time is None else [time, time])
        for end, time in zip(ends, times, strict=True)
    ]
    timeline = Timeline(stretches, has_dates=has_dates)
    marks = (min(row + 1, trace.rows) for row in trace.marks)
    series = [Series("alert", "dropped", [timeline.of_row(row) for row in marks], "rules")]
    if classifies:
        wrong = Series("a wrong prediction", "plain", highs, "bars")
        return chart(printable(clip(key)), "", timeline, [*series, wrong], axis=Axis(0, 1, []))
    names = ("target", "target"), ("prediction", "gated"), ("truth", "drift")
    series += [Series(*name, line) for name, line in zip(names, lines, strict=True)]
    series.append(Series("range of targets", "range", list(zip(lows, highs, strict=True)), "band"))
    axis = _axis(lines[0], [])
    return chart(printable(clip(key)), "", timeline, series, height=130, axis=axis)


def curriculum(history: History) -> Iterator[str]:
    """A fixed pacing's competence, the share that it admitted and the number held, by window."""
    groups, stride = sorted(history.windows.items()), history.window_stride
    windows = Timeline([Stretch([[0, 0]], (n + 1) * stride) for n, _ in groups], has_dates=False)
    sums = [sums for _, sums in groups]
    competence = [total / count for count, total, *_ in sums]
    admitted = [_mean(arrived, admitted) for _, _, arrived, admitted, _ in sums]
    lines = [Series("competence", "gated", competence), Series("admitted", "plain", admitted)]
    note = (
        "Competence is the highest difficulty that the gate lets through, and it rises by a "
        "schedule. The admitted rows are those that were easy enough to be learned at once."
    )
    yield chart(
        "Competence and share admitted",
        note,
        windows,
        lines,
        height=140,
        unit="share",
        axis=_SHARES,
    )
    held = Series("held", "held", [total / count for count, *_, total in sums], "bars")
    note = "How many rows a gate still held at the end of each window."
    yield chart("Rows held", note, windows, [held])


def calibration(scores: Sequence[Scores], sides: Sides) -> Iterator[str]:
    groups = [one.probabilities.calibration() for one in scores if isinstance(one, ClassScores)]
    if not any(groups):
        return
    shares = [share for points in groups for point in points for share in point]
    axis = Axis.from_zero(shares, 5, may_be_logarithmic=False)
    series = [
        Series(*side, [(axis.share(given), found) for given, found in points], "dots")
        for side, points in zip(sides, groups, strict=True)
    ]
    series.append(Series("perfect", "plain", [axis.low, axis.high]))
    note = (
        "Each dot is a group of rows. Across is the probability that the model gave the positive "
        "class, and up is how often that class came. Dots near the diagonal are good."
    )
    yield chart("Calibration", note, Diagonal(axis), series, height=240, unit="share", axis=axis)


def _each_point(history: History) -> str:
    rows = history.stretch_rows
    return f"Each point covers {rows:,} row{'s' * (rows != 1)}."


def _stacked(*counts: list[int]) -> list[int]:
    """The tops of the last kind's bars, which stand on the others. It has none for a count of 0."""
    return [sum(bar) if bar[-1] else 0 for bar in zip(*counts, strict=True)]


def _mean(count: float, total: float) -> float | None:
    return total / count if count else None


def _column(stretch: Stretch, column: int) -> list[Any]:
    values = (row[column] for row in stretch.sample if column < len(row))
    return [value for value in values if value is not None and value == value]


def _dots(
    stretches: Sequence[Stretch], timeline: Timeline, fate: str, value: Callable[[list[Any]], float]
) -> list[tuple[float, float]]:
    dots = (dot for stretch in stretches for dot in stretch.dots.get(fate, {}).items())
    return [(timeline.of_row(*place), value([y])) for y, place in dots]


def _range(stretch: Stretch, axis: Axis) -> tuple[float, float] | None:
    values = [y for y in _column(stretch, _TARGET) if axis.low <= y <= axis.high]
    return (min(values), max(values)) if values else None


def _interval(stretch: Stretch, column: int) -> tuple[float, float] | None:
    lows, highs = _column(stretch, column), _column(stretch, column + 1)
    return (statistics.median_low(lows), statistics.median_high(highs)) if lows and highs else None


def _limits(stretch: Stretch) -> tuple[float, float] | None:
    lows, highs = _column(stretch, _LOW), _column(stretch, _HIGH)
    if not (lows or highs):
        return None
    return min(lows, default=-math.inf), max(highs, default=math.inf)


def _axis(targets: Sequence[float], limits: Sequence[tuple[float, float]]) -> Axis:
    """A scale for the ordinary values, however many wild ones there are."""
    # Among distinct values, a code such as -9999 counts once.
    values = sorted(set(targets)) or [0.0]
    first, last = (round(share * (len(values) - 1)) for share in (0.35, 0.65))
    while True:
        below = values[first] - values[first - 1] if first else math.inf
        above = values[last + 1] - values[last] if last + 1 < len(values) else math.inf
        gap = min(below, above)
        if gap == math.inf or (first < last and gap > _WILD_GAP * (values[last] - values[first])):
            break
        first, last = (first - 1, last) if below < above else (first, last + 1)
    tail = int(_TAIL * (last - first))
    low, high = values[first + tail], values[last - tail]
    if limits:
        # The usual limits are shown too, if they are near.
        lowest, highest = map(statistics.median_low, zip(*limits, strict=True))
        reach = high - low
        low = lowest if low - reach <= lowest < low else low
        high = highest if high < highest <= high + reach else high
    room = max(_ROOM * (high - low), 1e-9 * abs(high)) if high > low else abs(high) or 1
    return Axis.between(low - room, high + room, 7)
