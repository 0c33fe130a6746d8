"""The range in which a series' ordinary values lie, in its own units."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from online_curriculum import _soundness

# Tail shares, each a third of the one before. The last is as far out as a few hundred values can
# show, and leaves room for some faults to have slipped in.
_TAIL_SHARES = (0.45, 0.15, 0.05)
# So many more thirds lead out to one value in 1,600.
_TAIL_STEPS = 4
# How much each step may grow. 2 suits a tail so heavy that it has no variance.
_MAX_TAIL_GROWTH = 2.0
# Fewer values show a heavy tail by chance, so they are allowed less growth in proportion.
_ENOUGH_FOR_TAILS = 300
# The least margin, as a share of the 5-95% range: the band of normal data ends at 3.3 deviations.
_MARGIN = 0.5
# With fewer values than these, their size is the only scale that there is.
_ENOUGH_FOR_QUANTILES = 15
_ENOUGH_FOR_MEDIANS = 5
_TIMES_SIZE = 4.0
# 7 median deviations are 4.7 standard ones: wide, as a median of a few dozen values is rough.
_MEDIAN_DEVIATIONS = 7.0


class Band(NamedTuple):
    low: float
    centre: float
    high: float

    @property
    def step(self) -> float:
        """The largest move that is no jump. Faults jump; a slow series creeps out of its band."""
        return (self.high - self.low) / 4

    @property
    def sound_edges(self) -> tuple[float, float]:
        """The edges, drawn in so that any value between them is safe for a model."""
        return max(self.low, -_soundness.LARGEST), min(self.high, _soundness.LARGEST)

    def excess(self, value: float) -> float:
        """0 at the centre, 1 at either edge, 2 twice as far out."""
        edge = self.high if value > self.centre else self.low
        return (value - self.centre) / (edge - self.centre)

    def including(self, *values: float) -> Band:
        return Band(min(self.low, *values), self.centre, max(self.high, *values))


EVERYTHING = Band(-math.inf, 0.0, math.inf)


def _between(low: float, centre: float, high: float) -> Band:
    # Values without any spread or size say nothing of what would be odd.
    return Band(low, centre, high) if low < centre < high else EVERYTHING


def _of_size(size: float, centre: float) -> Band:
    return _between(-_TIMES_SIZE * size, centre, _TIMES_SIZE * size)


def _tail(inner: float, middle: float, outer: float, max_growth: float) -> float:
    """How far a tail goes on past `outer`, if each step grows as the last did."""
    step, before = abs(outer - middle), abs(middle - inner)
    growth = min(step / before, max_growth) if before else max_growth / 2
    return step * sum(growth**k for k in range(1, _TAIL_STEPS + 1))


def of_trusted(values: Iterable[float]) -> Band:
    """The band of admitted values. It reaches further on a side whose tail is heavy."""
    # NumPy sorts faster, but with AVX-512, after which some processors run the model 10% slower.
    ordered = sorted(values)
    if not (count := len(ordered)):
        return EVERYTHING
    centre = ordered[count // 2]
    if count < _ENOUGH_FOR_QUANTILES:
        return _of_size(max(abs(ordered[0]), abs(ordered[-1])), centre)
    _, _, low = lows = [ordered[int(share * count)] for share in _TAIL_SHARES]
    _, _, high = highs = [ordered[-1 - int(share * count)] for share in _TAIL_SHARES]
    growth = _MAX_TAIL_GROWTH * min(1, count / _ENOUGH_FOR_TAILS)
    margin = _MARGIN * (high - low)
    below, above = (max(margin, _tail(a, b, c, growth)) for a, b, c in (lows, highs))
    return _between(low - below, centre, high + above)


def of_mixed(values: Iterable[float]) -> Band:
    """The band of values that nobody has judged. A stuck one counts once, however often it came."""
    distinct = set(values)
    if len(distinct) < _ENOUGH_FOR_MEDIANS:
        # A sentinel is larger than real readings, so a tie goes to the smaller value.
        by_size = sorted((abs(value), value) for value in distinct if value) or [(0.0, 0.0)]
        return _of_size(*by_size[(len(by_size) - 1) // 2])
    centre = statistics.median(distinct)
    reach = _MEDIAN_DEVIATIONS * statistics.median(abs(value - centre) for value in distinct)
    return _between(centre - reach, centre, centre + reach)
