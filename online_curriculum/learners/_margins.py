"""The margins of an interval, compiled. One prediction and a block of them use the same functions.

Each error is divided by the usual size of those before it. A margin is a quantile of these
surprises, times the usual size now. So it has the shape of many errors and the size of the latest,
as in normalised conformal prediction (Papadopoulos, Gammerman and Vovk 2008).
"""

from __future__ import annotations

import functools
import math

import numpy as np

from online_curriculum import _compiling
from online_curriculum._compiling import borrowing, inner
from online_curriculum._soundness import LARGEST
from online_curriculum.learners import _errors
from online_curriculum.learners._errors import BEYOND, MEMORY, RECENT, STEP
from online_curriculum.teachers import Array

_compiled = functools.partial(_compiling.compiled, uses=[_errors.__file__])

# In the usual size, later errors weigh more. Calm and rough spells may be of any length.
_WEIGHTS = 1 / (2 + np.arange(RECENT))
_TOTALS = np.cumsum(_WEIGHTS)
# After errors of nearly 0 a surprise has no bound, so a margin has: this times the largest error.
_WIDEST = 2.0
# Peaks count once so many have come.
_FEWEST_PEAKS = 3


@inner
def _usual_sizes(errors: Array) -> Array:
    """The usual size after each error: a weighted mean of it and of those before it."""
    count = len(errors)
    sizes, padded = np.zeros(count), np.zeros(RECENT + count)
    for i in range(count):
        padded[RECENT + i] = abs(errors[i])
    for age in range(RECENT):
        earlier, weight = padded[RECENT - age :], _WEIGHTS[age]
        for i in range(count):
            sizes[i] += weight * earlier[i]
    for i in range(count):
        sizes[i] = sizes[i] / _TOTALS[min(i, RECENT - 1)] + 1 / LARGEST
    return sizes


@borrowing
def _select(values: Array, rank: int) -> float:
    """The value of this rank, from 0, by quickselect. It reorders `values`.

    No branch depends on a single value, since a processor would guess half of those wrong.
    """
    while True:
        pivot, below, above = values[rank], 0, 0
        for i in range(len(values)):
            below += values[i] < pivot
            above += values[i] > pivot
        if below <= rank < len(values) - above:
            return pivot  # type: ignore[no-any-return]
        is_below, kept = rank < below, 0
        for i in range(len(values)):
            value = values[i]
            values[i], values[kept] = values[kept], value
            kept += value < pivot if is_below else value > pivot
        rank -= 0 if is_below else len(values) - above
        values = values[:kept]


@borrowing
def _largest(values: Array) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    return largest


@borrowing
def _tails(surprises: Array, level: float) -> tuple[float, float]:
    """The two surprises between which a share `level` of them lie. It reorders them."""
    count = len(surprises)
    outside = int((1 - level) / 2 * (count + 1))
    if outside > 0:
        return _select(surprises, outside - 1), _select(surprises, count - outside)
    # There are too few for this level, so their tail is taken to fall off exponentially.
    stretch = max(1.0, -math.log(1 - level) / math.log(count + 1))
    farthest = stretch * max(1.0, _largest(surprises))
    return -farthest, farthest


@inner
def _quantiles(
    errors: Array, sizes: Array, level: float, lag: int, peaks: Array
) -> tuple[float, float, float]:
    """The low and the high surprise for a level, and the largest error.

    A model that improves fast has small surprises, which would leave the margins too narrow once
    it has settled. So they must hold for the latest errors too, as far as those are enough.
    `peaks` are rows of a place from the end, and a further error. They are no part of the sizes.
    """
    gap, largest = 1 + min(lag, len(errors) // 4), _largest(errors)
    count, peak, median = max(1, len(errors) - gap), 0, 1.0
    peaks = peaks[: len(peaks) if len(peaks) >= _FEWEST_PEAKS else 0]
    if len(peaks):
        ordered = sizes.copy()
        median = (_select(ordered, (len(sizes) - 1) // 2) + _select(ordered, len(sizes) // 2)) / 2
    surprises = np.empty(count + len(peaks))
    for i in range(count):
        while peak < len(peaks) and peaks[peak, 0] <= i - count:
            surprises[i + peak] = peaks[peak, 1] / median
            largest, peak = max(largest, abs(peaks[peak, 1])), peak + 1
        surprises[i + peak] = errors[i + gap] / sizes[i] if len(errors) > gap else 1.0
    latest = max(2 * RECENT, round(2 * BEYOND / (1 - level)))
    low_of_late, high_of_late = _tails(surprises[max(0, len(surprises) - latest) :], level)
    low, high = _tails(surprises, level)
    if low == high == 0:  # Exact predictions show no tail, so it is taken to be exponential.
        low, high = math.log(1 - level), -math.log(1 - level)
    return min(low, low_of_late), max(high, high_of_late), largest


@inner
def _scaled(low: float, high: float, largest: float, usual: float) -> tuple[float, float]:
    """The margins for these surprises at a usual size, bounded by the largest error."""
    widest = _WIDEST * largest
    return max(-widest, min(0.0, low * usual)), min(widest, max(0.0, high * usual))


@inner
def _peaks_before(peaks: Array, end: int, count: int) -> Array:
    """The peaks that came among the `count` errors before `end` or later, placed from that end."""
    found, length = np.empty((len(peaks), 2)), 0
    for peak in range(len(peaks)):
        if peaks[peak, 0] - end > -count:
            found[length, 0], found[length, 1] = min(peaks[peak, 0] - end, -1), peaks[peak, 1]
            length += 1
    return found[:length]


@_compiled
def margins(
    values: Array, first: int, held: int, peaks: Array, level: float, lag: int, known: Array
) -> Array:
    """A row of low margins and one of high, after the `first` values and after each further one.

    The last `held` values are of held events. `peaks` are rows of the number of values before a
    peak, and its error. `known` keeps the quantiles between calls, after the end that they are for.
    """
    found = np.empty((2, len(values) - first + 1))
    for end in range(first, len(values) + 1):
        if not end:
            found[0, 0], found[1, 0] = -math.inf, math.inf
            continue
        # The quantiles are most of the work, so they are found again only after each few errors.
        is_young = end - held < RECENT
        settled = end if is_young else (end - held) // STEP * STEP
        if known[0] != settled or (is_young and held):
            errors = values[max(0, settled - MEMORY) : settled]
            own_peaks = _peaks_before(peaks, settled - held * is_young, len(errors))
            known[0] = math.nan if is_young and held else settled
            known[1], known[2], known[3] = _quantiles(
                errors, _usual_sizes(errors), level, lag, own_peaks
            )
        usual, largest, count = 0.0, known[3], min(end, RECENT)
        for age in range(count):
            usual += _WEIGHTS[age] * abs(values[end - 1 - age])
            largest = max(largest, abs(values[end - 1 - age]))
        usual = usual / _TOTALS[count - 1] + 1 / LARGEST
        found[0, end - first], found[1, end - first] = _scaled(known[1], known[2], largest, usual)
    return found


@_compiled
def margins_of_sums(sums: Array, errors: Array, level: float, steps: int) -> tuple[float, float]:
    """The margins so many `steps` after the next, by the `sums` of one-step errors on the way."""
    sizes = _usual_sizes(errors)
    low, high, largest = _quantiles(sums, sizes, level, steps, np.empty((0, 2)))
    return _scaled(low, high, largest, sizes[-1])
