"""The detector, compiled. It finds a row at which a series beats its own records.

Each signal's running means are compared with the extremes of their past blocks of rows. The bar is
the third most extreme block, so that one or two earlier incidents do not hide the next. The
*excess* is how far a mean is beyond its bar, as a share of the distance between the two bars.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum import _soundness
from online_curriculum._compiling import callable_inside, compiled, inner

from . import _state as state
from ._state import BLOCK_ROWS, BLOCKS, DAYS, ERROR, HIGH, LOW, SEASON, SLOTS, VALUE, Array, Records

_is_code = callable_inside(_soundness.is_code)
_is_of_quantity = callable_inside(state.is_of_quantity)

# The bar is the most extreme block at first, and goes one rank down after each so many rows.
_RANK, _ROWS_PER_RANK = 3, 384
# A signal raises nothing in so many first rows, and three times its span. The model's errors are
# left out for longer still, since they would set records that hide all later ones.
_YOUNG, _UNTRAINED = 50, 30
# Young records rest on few independent means. At so many spans, their range counts double.
_DOUBT = 25
# A pause is a gap in time if it is this many times the usual step between two rows.
_GAP = 10
_DAY_SECONDS = 86_400
_LARGEST = 1e38


@inner
def _is_of_errors(r: Records, signal: int) -> bool:
    """Whether a signal measures the model's errors, as a classifier's only signal does."""
    return signal == ERROR or not _is_of_quantity(r)


@inner
def _usual_at(r: Records, time: float, value: float) -> float:
    """The usual value at this time of day, or NaN. It notes today's value.

    That is the median of the earlier days, or yesterday's value if that is nearer. The median of a
    series with a trend falls further behind with each day that it takes in, which is no news.
    """
    if not (_is_of_quantity(r) and abs(time) < 1e15):
        return math.nan
    day, slot = int(time // _DAY_SECONDS), int(time % _DAY_SECONDS / _DAY_SECONDS * SLOTS) % SLOTS
    if day != r.figures[state.DAY]:
        gap = day - r.figures[state.DAY]
        for earlier in range(int(gap) if 0 < gap <= DAYS else 0 if gap == -1 else DAYS + 1):
            r.days[(day - earlier) % (DAYS + 1)] = math.nan
        r.figures[state.DAY] = day + (gap == -1)
    known, count = np.empty(DAYS), 0
    for earlier in range(1, DAYS + 1):
        then = r.days[(day - earlier) % (DAYS + 1), slot]
        if then == then:
            place, count = count, count + 1
            while place and known[place - 1] > then:
                known[place], place = known[place - 1], place - 1
            known[place] = then
    r.days[day % (DAYS + 1), slot] = value
    median = (known[(count - 1) // 2] + known[count // 2]) / 2 if count else math.nan
    yesterday = r.days[(day - 1) % (DAYS + 1), slot]
    return yesterday if abs(value - yesterday) < abs(value - median) else median


@inner
def _ranked(values: Array, rank: int) -> float:
    """The largest value for rank 1, the next for 2, and the one after that for 3."""
    first = second = third = -math.inf
    for value in values:
        if value > third:
            third, second = min(value, second), max(min(value, first), second)
            first = max(value, first)
    return first if rank == 1 else second if rank == 2 else third


@inner
def _follow(r: Records, signal: int, value: float) -> None:
    """Take a signal's next value, and note its excess if that is the row's largest so far."""
    r.counts[signal] += 1
    count, ring, figures = r.counts[signal], r.means.shape[2], r.figures
    least_width = figures[state.LEAST_WIDTH] if _is_of_errors(r, signal) else 0.0
    for i in range(len(r.spans)):
        span, before = r.spans[i], r.means[signal, i, (count - 1) % ring]
        mean = before + (value - before) / min(count, span)
        r.means[signal, i, count % ring] = mean
        # A mean joins the records one span later, so that a slow rise cannot raise its own bar.
        place = count - 1 - span
        if place >= span:
            old, block = r.means[signal, i, (count - span) % ring], place // BLOCK_ROWS % BLOCKS
            for side in (HIGH, LOW):
                extreme = old if side == HIGH else -old
                if place % BLOCK_ROWS == 0 or extreme > r.extremes[signal, i, side, block]:
                    r.extremes[signal, i, side, block] = extreme
                    rank = min(_RANK, 1 + place // _ROWS_PER_RANK)
                    r.bars[signal, i, side] = _ranked(r.extremes[signal, i, side], rank)
        if count > _YOUNG + 3 * span:
            high, low = r.bars[signal, i, HIGH], -r.bars[signal, i, LOW]
            # The records are rounded to 32 bits, and the values may be far from 0.
            rounding = 1e-5 * (abs(high) + abs(low)) + 1e-9 * abs(figures[state.ORIGIN]) + 1e-30
            width = max(high - low, least_width) + rounding
            width *= 1 + _DOUBT * span / count
            side = LOW if low - mean > mean - high and _is_of_quantity(r) else HIGH
            excess = (mean - high if side == HIGH else low - mean) / width
            if excess > figures[state.EXCESS]:
                figures[state.EXCESS], figures[state.SIDE] = excess, side
                figures[state.SIGNAL], figures[state.SPAN] = signal, i


@inner
def _note_resolution(r: Records, value: float) -> None:
    """Keep the smallest move that a quantity has made from one row to the next, as LEAST_WIDTH.

    A model that has been exact would otherwise raise an alert with an error of a single step.
    """
    move = abs(value - r.means[VALUE, 0, r.counts[VALUE] % r.means.shape[2]])
    least = r.figures[state.LEAST_WIDTH]
    if _is_of_quantity(r) and move > 1e-9 * abs(value) and (move < least or not least):
        r.figures[state.LEAST_WIDTH] = move


@inner
def _is_a_fault(r: Records, y: float) -> bool:
    """Whether `y` is a code for no reading, and no value that the series could well have."""
    if not _is_code(y):
        return False
    high, low, value = r.bars[0, 0, HIGH], -r.bars[0, 0, LOW], y - r.figures[state.ORIGIN]
    if r.counts[0] <= _YOUNG:
        return y < 0 or abs(value) > 9 * abs(y - value)
    return (y < 0 <= low + y - value) or not 2 * low - high <= value <= 2 * high - low


def take(
    r: Records, ys: Array, predictions: Array, times: Array, start: int, threshold: float
) -> int:
    """Take rows from `start` on, up to the first whose excess is over `threshold`, and return its
    place or the number of rows. A code is not taken, and has an infinite excess."""
    figures = r.figures
    for row in range(start, len(ys)):
        y, time = ys[row], times[row]
        if _is_a_fault(r, y):
            figures[state.EXCESS] = math.inf
            return row
        if not figures[state.ROWS]:
            figures[state.ORIGIN], figures[state.FIRST_TIME] = y * _is_of_quantity(r), time
        # A forecast across a gap in time is bound to be worse, which is no news.
        step = (figures[state.LAST_TIME] - figures[state.FIRST_TIME]) / figures[state.ROWS]
        prediction = (
            math.nan if time - figures[state.LAST_TIME] > _GAP * step > 0 else predictions[row]
        )
        figures[state.ROWS] += 1
        figures[state.EXCESS], figures[state.LAST_TIME] = 0.0, time
        value = min(max(y - figures[state.ORIGIN], -_LARGEST), _LARGEST)
        _note_resolution(r, value)
        usual = figures[state.USUAL] = _usual_at(r, time, value)
        for signal in range(len(r.counts)):
            own = y - prediction if signal == ERROR else value
            own = value - usual if signal == SEASON else own
            is_early = figures[state.ROWS] <= _UNTRAINED and _is_of_errors(r, signal)
            if abs(own) <= _LARGEST and not is_early:
                _follow(r, signal, own)
        if figures[state.EXCESS] > threshold:
            return row
    return len(ys)


take = compiled(take, uses=[state.__file__, _soundness.__file__])
