"""Where a value or a row is in a chart, as a share of its height or width."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import datetime
import itertools
import math
from collections.abc import Sequence

from online_curriculum.replay._history import Stretch

# Values that span more than this factor are drawn on a logarithmic axis.
_WIDE_RANGE = 30
# A value is a spike if it is this many times the highest of all but the top 2%.
_SPIKE = 3
# Errors that have all but vanished, or exploded, would squeeze the rest into a line.
_MAX_DECADES = 12
_LARGEST = 1e300
# Time that goes back by less than this share of the log is only a little out of order.
_JITTER = 0.02
_TICKS = 7
_DAY = 86400
_CLOCK_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_EPOCH = datetime.datetime(1970, 1, 1)


@dataclasses.dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    is_logarithmic: bool = False

    @classmethod
    def between(cls, low: float, high: float, count: int) -> Axis:
        return cls(low, high, _multiples(low, high, _round_step((high - low) / count)))

    @classmethod
    def from_zero(cls, values: Sequence[float], count: int, *, may_be_logarithmic: bool) -> Axis:
        values = [value for value in values if 1 / _LARGEST < value < _LARGEST]
        top = max(values, default=1)
        if may_be_logarithmic and top > _WIDE_RANGE * min(values, default=1):
            middle = math.floor(math.log10(sorted(values)[len(values) // 2]))
            low = max(math.floor(math.log10(min(values))), middle - _MAX_DECADES // 2)
            high = max(low + 1, min(math.ceil(math.log10(top)), low + _MAX_DECADES))
            powers = math.ceil((high - low) / (count + 1))
            ticks = [10.0**power for power in range(low, high + powers, powers)]
            return cls(ticks[0], ticks[-1], ticks, True)
        # One spike must not flatten all the rest. It is drawn at the edge.
        usual = sorted(values)[-1 - len(values) // 50] if values else top
        top = top if top <= _SPIKE * usual else 2 * usual
        step = _round_step(top / count)
        step = max(step, 1) if all(isinstance(value, int) for value in values) else step
        top = step * math.ceil(top / step - 1e-9)
        return cls(0, top, _multiples(0, top, step))

    def share(self, value: float) -> float:
        """How far up the axis `value` is. Beyond either end, it is at that end."""
        low, high = self.low, self.high
        value = min(max(value, low), high)
        if self.is_logarithmic:
            value, low, high = map(math.log10, (value, low, high))
        return (value - low) / (high - low)


class Timeline:
    """The axis that all charts share: time if the rows are in its order, and otherwise rows."""

    def __init__(self, stretches: Sequence[Stretch], *, has_dates: bool) -> None:
        self._has_dates = has_dates
        self._rows = [0, *(stretch.row for stretch in stretches)]
        times = [time for stretch in stretches for time in stretch.times]
        latest = list(itertools.accumulate(times, max))
        length = latest[-1] - times[0] if times else 0
        setback = max((top - time for top, time in zip(latest, times, strict=True)), default=0)
        self.is_out_of_order = setback > _JITTER * length
        # A replay that is resumed may have begun without keeping times.
        is_whole = all(one.times or not one.errors[0][0] for one in stretches)
        self.is_by_time = is_whole and length > 0 and not self.is_out_of_order
        edges: list[float] = [row for pair in itertools.pairwise(self._rows) for row in pair]
        if self.is_by_time:
            given = (time for one in stretches for time in one.times or times[:1] * 2)
            edges = list(itertools.accumulate(given, max))
        self._axis = Axis(edges[0], edges[-1] if edges[-1] > edges[0] else 1, [])
        shares = list(map(self._axis.share, edges))
        # Where each stretch starts and ends, and whether the log pauses before it.
        self.spans = list(zip(shares[::2], shares[1::2], strict=True))
        gaps = [0.0, *(b[0] - a[1] for a, b in itertools.pairwise(self.spans))]
        usual = sorted(end - start for start, end in self.spans)[len(self.spans) // 2]
        self.pauses = [gap > max(2 * usual, _JITTER) for gap in gaps]
        for number, gap in enumerate(gaps):
            if number and not self.pauses[number]:
                start, end = self.spans[number]
                self.spans[number] = start - gap, end

    def of_row(self, row: int, time: float | None = None) -> float:
        if self.is_by_time and time is not None:
            return self._axis.share(time)
        number = max(bisect.bisect_left(self._rows, row), 1) - 1
        (start, end), (first, last) = self.spans[number], self._rows[number : number + 2]
        return start + (end - start) * (row - first) / max(last - first, 1)

    def ticks(self) -> list[tuple[float, str]]:
        low, high = self._axis.low, self._axis.high
        least = (high - low) / _TICKS
        if not (self.is_by_time and self._has_dates):
            step = _round_step(least) if self.is_by_time else max(_round_step(least), 1)
            ticks = _multiples(low, high, step)
            return list(zip(map(self._axis.share, ticks), labels(ticks), strict=True))
        step = next((s for s in _CLOCK_STEPS if s >= least), _DAY * math.ceil(least / _DAY))
        part = slice(10) if step >= _DAY else slice(5, 16) if step >= 3600 else slice(11, None)
        ticks = _multiples(low, high, step)
        return [(self._axis.share(tick), self.spell(tick)[part]) for tick in ticks]

    def spell(self, time: float) -> str:
        if self._has_dates:
            with contextlib.suppress(OverflowError):
                return (_EPOCH + datetime.timedelta(seconds=time)).isoformat(" ", "seconds")
        return f"{time:.15g}"


class Diagonal:
    """In place of a timeline, a chart's own axis of shares. A line has a value at each end."""

    spans, pauses = ((0.0, 0.0), (1.0, 1.0)), (False, False)

    def __init__(self, axis: Axis) -> None:
        self._axis = axis

    def ticks(self) -> list[tuple[float, str]]:
        return [(self._axis.share(tick), f"{100 * tick:.3g}%") for tick in self._axis.ticks]


def labels(ticks: Sequence[float]) -> list[str]:
    """With as few digits as show each tick exactly."""
    gap = min((b - a for a, b in itertools.pairwise(ticks)), default=1)

    def label(tick: float) -> str:
        texts = (f"{tick:.{digits}g}" for digits in range(3, 18))
        text = next(text for text in texts if abs(float(text) - tick) <= gap / 100)
        return f"{tick:,.0f}" if 1e3 <= abs(tick) < 1e7 and tick % 1 == 0 else text

    return list(map(label, ticks))


def _round_step(least: float) -> float:
    """The next 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(max(least, 1 / _LARGEST)))
    return next(power * k for k in (1, 2, 5, 10, 20) if power * k >= least)


def _multiples(low: float, high: float, step: float) -> list[float]:
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [step * number for number in range(first, last + 1)]
