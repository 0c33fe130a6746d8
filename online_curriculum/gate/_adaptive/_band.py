"""The range in which a column's ordinary values lie: `(low, centre, high)`, in its own units."""

from __future__ import annotations

import bisect
import collections
import math
import statistics
from collections.abc import Iterable

from online_curriculum._soundness import is_code as is_code

Band = tuple[float, float, float]

# The share of values on each side that may be faults without moving a band.
TAIL = 0.1
# The least margin, as a share of the range between the tails: 3.3 deviations of normal data.
_MARGIN = 0.8
# Fewer different values than this show no spread, so a band goes by their size.
FEW = 5
# A cluster at a second level looks skewed as a heavy tail does, but only a tail keeps spreading.
# So skew widens a band by at most this many times the spread of the outermost values.
_GOES_ON = 3.0
# In a heavy tail, a tenth of the distances are over this many times their median. A normal has 2.4.
_HEAVY = 4.0
# An error of this many median errors is a miss: 3 deviations of normal data.
MISS = 4.5
# This excess, 25 deviations of normal data, is wild: no ordinary column goes there by chance.
WILD = 7.5

UNKNOWN: Band = (0.0, 0.0, 0.0)


def excess(band: Band, value: float) -> float:
    """0 at the centre, 1 at either edge, 2 twice as far out. A side of no width sets no limit."""
    low, centre, high = band
    side = (high if value > centre else low) - centre
    return (value - centre) / side if side else 0.0


def reach(band: Band) -> float:
    """The width of the side that no tail has stretched."""
    low, centre, high = band
    return min(centre - low, high - centre) or high - low


def including(band: Band, *values: float) -> Band:
    return min((band[0], *values)), band[1], max((band[2], *values))


def ends(band: Band) -> tuple[float | None, float | None]:
    low, centre, high = band
    return None if low == centre else low, None if high == centre else high


def is_like_a_code(value: float) -> bool:
    """Most codes for a fault are negative."""
    return value < 0 or is_code(value)


def of_trusted(values: Iterable[float]) -> Band:
    """The band of admitted values. It reaches further on a side whose tail is heavy."""
    # NumPy sorts faster, but with AVX-512, after which some processors run the model 10% slower.
    ordered = sorted(values)
    if (distinct := len(set(ordered))) <= 1:
        return of_unjudged(ordered)
    tail = int(TAIL * len(ordered))
    low, centre, high = ordered[tail], ordered[len(ordered) // 2], ordered[-1 - tail]
    margin = (high - low or ordered[-1] - ordered[0]) * (_MARGIN + FEW / distinct)
    if distinct < len(ordered):
        # Count the commonest value once, or it would hide the tails of the other values.
        [(rest, times)] = collections.Counter(ordered).most_common(1)
        start = bisect.bisect_left(ordered, rest)
        del ordered[start + 1 : start + times]
    band = low - margin, centre, high + margin
    return including(band, _tail_end(ordered), _tail_end(ordered[::-1]))


def of_unjudged(values: Iterable[float]) -> Band:
    """The band of values that may hold many faults. One that is repeated counts once."""
    distinct = set(values)
    if len(distinct) >= FEW:
        centre = statistics.median(distinct)
        # Half as wide again as a miss, since a median of a few dozen values is rough.
        width = 1.5 * MISS * statistics.median(abs(value - centre) for value in distinct)
        return centre - width, centre, centre + width
    if not distinct:
        return UNKNOWN
    if len(distinct) <= 2 and max(distinct) == 0:
        return -1.0, 0.0, 0.0  # Only a low limit: real values rise, and most codes are negative.
    # A code for a fault is larger than real readings, so a tie goes to the smaller value.
    by_size = sorted((abs(value), value) for value in distinct if value)
    size, centre = by_size[(len(by_size) - 1) // 2]
    return centre - FEW * size, centre, centre + FEW * size


def heavy_tails(values: Iterable[float]) -> list[float]:
    """How far a column may go by chance, on each side that has a far heavier tail than a normal.

    Distances from the median are taken to be log-normal, and the end is 5 deviations out. A tail
    has no gaps, so whatever lies beyond one is left out as a fault.
    """
    ordered = sorted(values)
    centre = ordered[len(ordered) // 2]
    steps = sorted((value - centre for value in ordered if value != centre), key=abs)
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


def _tail_end(ordered: list[float]) -> float:
    """About where a log-normal curve through the quantiles puts the first value in 100,000."""
    count = len(ordered)
    shares = (TAIL / 4, TAIL, 0.5, 1 - TAIL)
    end, tail, centre, opposite = (ordered[int(count * share)] for share in shares)
    if not (step := tail - centre):
        return centre
    skew = min(
        step / (centre - opposite) if centre != opposite else math.inf,
        _GOES_ON * (end - tail) / step,
        1 + count * TAIL / 4,  # A few values show a heavy tail by chance.
    )
    return centre + step * skew * (1 + skew * math.sqrt(skew))
