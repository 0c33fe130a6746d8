"""Estimates a column's *band*: the range of its ordinary values, as `(low, centre, high)`.

A value's *excess* is its distance from the centre, in units that put the edge of the band at 1.
"""

from __future__ import annotations

import math
import statistics
import struct
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from online_curriculum._soundness import is_code
from online_curriculum.teachers import Array

Band = tuple[float, float, float]

# The share of values on each side that may be faults without moving a band.
TAIL = 0.1
# Fewer different values than this show no spread, so a band goes by their size instead.
MIN_SAMPLES = 5
# Such a band reaches this many times that size to each side.
SIZE_FACTOR = 5
# An error of this many median errors is a miss: 3 deviations of normal data.
MISS = 4.5
# This excess, 25 deviations of normal data, is wild: no ordinary column goes there by chance.
WILD = 7.5
# The least margin, as a share of the range between the tails: 3.3 deviations of normal data.
_MARGIN = 0.8
# A cluster at a second level looks skewed as a heavy tail does, but only a tail keeps spreading.
# So skew widens a band by at most this many times the spread of the outermost values.
_MOST_SKEW = 3.0
# In a heavy tail, a tenth of the distances are over this many times their median. A normal has 2.4.
_HEAVY = 4.0

UNKNOWN: Band = (0.0, 0.0, 0.0)


class Sample(NamedTuple):
    """Some numbers in rising order, and the same without repeats."""

    ordered: Array
    distinct: Array

    @classmethod
    def of(cls, values: Collection[float]) -> Sample:
        packed = struct.pack(f"{len(values)}d", *values)  # The quickest way into an array.
        # The default sort uses AVX-512, after which some processors run the model 10% slower.
        ordered = np.frombuffer(bytearray(packed))
        ordered.sort(kind="stable")
        is_new = np.empty(len(ordered), bool)
        is_new[:1] = True
        np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
        return cls(ordered, ordered[is_new])

    def inner_ends(self) -> tuple[float, float]:
        """The lowest and the highest value once a tail is left out on each side."""
        tail = int(TAIL * len(self.ordered))
        return self.ordered.item(tail), self.ordered.item(-1 - tail)


def excess(band: Band, value: float) -> float:
    """A value's distance from the centre, where the edge is 1. It is 0 on a side of no width."""
    low, centre, high = band
    side = (high if value > centre else low) - centre
    return (value - centre) / side if side else 0.0


def reach(band: Band) -> float:
    """The width of the narrower side, which is the one that no tail has stretched."""
    low, centre, high = band
    return min(centre - low, high - centre) or high - low


def including(band: Band, *values: float) -> Band:
    """The band, widened to take in these values."""
    low, centre, high = band
    for value in values:  # It takes a third of the time of `min` and `max`.
        low, high = value if value < low else low, value if value > high else high
    return low, centre, high


def ends(band: Band) -> tuple[float | None, float | None]:
    """The two limits, with None for a side that sets none."""
    low, centre, high = band
    return None if low == centre else low, None if high == centre else high


def is_like_a_code(value: float) -> bool:
    """Whether a value could be a code for a fault. Most such codes are negative."""
    return value < 0 or is_code(value)


def of_trusted(sample: Sample) -> Band:
    """The band of values that were admitted. It reaches further on a side with a heavy tail."""
    ordered, distinct = sample
    if len(distinct) <= 1:
        return of_unjudged(distinct.tolist())
    (low, high), centre = sample.inner_ends(), ordered.item(len(ordered) // 2)
    spread = high - low or ordered.item(-1) - ordered.item(0)
    margin = spread * (_MARGIN + MIN_SAMPLES / len(distinct))
    if len(distinct) < len(ordered):
        # Count the commonest value once, or it would hide the tails of the other values.
        starts, stops = ordered.searchsorted(distinct), ordered.searchsorted(distinct, "right")
        commonest = (stops - starts).argmax()
        ordered = np.concatenate([ordered[: starts[commonest] + 1], ordered[stops[commonest] :]])
    band = low - margin, centre, high + margin
    return including(band, _tail_end(ordered), _tail_end(ordered[::-1]))


def of_resting(changes: Sample, values: Sample) -> Band:
    """The band of a series, given its `values` and the same without immediate repeats.

    A series that mostly rests at one level is measured by its moves, and that level is added.
    """
    band = of_trusted(changes)
    return including(band, *values.inner_ends()) if len(values.ordered) else band


def of_unjudged(values: Iterable[float]) -> Band:
    """The band of values among which there may be many faults. A repeated value counts once."""
    distinct = set(values)
    if len(distinct) >= MIN_SAMPLES:
        centre = statistics.median(distinct)
        # Half as wide again as a miss, since a median of a few dozen values is rough.
        width = 1.5 * MISS * statistics.median([abs(value - centre) for value in distinct])
        return centre - width, centre, centre + width
    if not distinct:
        return UNKNOWN
    if len(distinct) <= 2 and max(distinct) == 0:
        return -1.0, 0.0, 0.0  # Only a low limit: real values rise, and most codes are negative.
    # A code for a fault is larger than real readings, so a tie goes to the smaller value.
    by_size = sorted((abs(value), value) for value in distinct if value)
    size, centre = by_size[(len(by_size) - 1) // 2]
    return centre - SIZE_FACTOR * size, centre, centre + SIZE_FACTOR * size


def heavy_tails(values: Iterable[float]) -> list[float]:
    """How far a column may go by chance, on each side that has a far heavier tail than a normal.

    Distances from the median are taken to be log-normal, and the end is 5 deviations out. A tail
    has no gaps, so whatever lies beyond one is left out as a fault.
    """
    if len(ordered := sorted(values)) <= 2 / TAIL:
        return []
    centre = ordered[len(ordered) // 2]
    steps = sorted([value - centre for value in ordered if value != centre], key=abs)
    gaps = (
        n for n in range(len(steps) // 2 + 1, len(steps)) if abs(steps[n] / steps[n - 1]) > WILD
    )
    steps = steps[: next(gaps, None)]
    if len(steps) < 2 / TAIL:
        return []
    tail = steps[int((1 - TAIL) * len(steps)) :]
    usual, upper, far = (abs(steps[int(q * len(steps))]) for q in (0.5, 0.75, 1 - TAIL))
    # A tail grows at each step outward, where a second level makes one leap.
    growth = min(far / usual, min(upper / usual, far / upper) ** 4, WILD**2)
    if growth < _HEAVY:
        return []
    return [centre + math.copysign(usual * growth**4, step) for step in tail]


def _tail_end(ordered: Array) -> float:
    """About where a log-normal curve through the quantiles puts the first value in 100,000."""
    count = len(ordered)
    shares = (TAIL / 4, TAIL, 0.5, 1 - TAIL)
    end, tail, centre, opposite = [ordered.item(int(count * share)) for share in shares]
    if not (step := tail - centre):
        return float(centre)
    skew = min(
        step / (centre - opposite) if centre != opposite else math.inf,
        _MOST_SKEW * (end - tail) / step,
        1 + count * TAIL / 4,  # A few values show a heavy tail by chance.
    )
    return float(centre + step * skew * (1 + skew * math.sqrt(skew)))
