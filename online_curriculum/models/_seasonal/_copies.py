"""The seasonal copies, which forecast that a season will do what it has done in its latest cycles.

A smoother's level takes up any season that is much longer than the main one, and so cannot foretell
it. A copy has no level: it is the seasonal naive method, with the noise averaged out. It does not
depend on the latest values, so its error on each new value is also its error a whole cycle ahead.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from online_curriculum._compiling import inner

from ._calendar import slot_at
from ._profiles import effect_of
from ._state import (
    BY_AMOUNT,
    BY_RATIO,
    COPY,
    DAY,
    GROWTHS,
    MONTH,
    NO_GROWTH,
    PERIODS,
    SEASONS,
    WEEK,
    YEAR,
    Array,
    Record,
)

# A visit moves a slot by at least this share of its error.
_LEAST_GAIN = 0.35
# The bias of a copy, and the noise that it is compared with, are those of about so many visits.
_BIAS_MEMORY = 10
# A copy's error is that of so many cycles, and of at least so many seconds. So a miss that comes
# every weekend counts for more than one step in the level.
_ERROR_CYCLES, _LEAST_SECONDS = 3, 8 * PERIODS[WEEK]
# While the error of so many latest values is larger, as after a step, that counts instead.
_RECENT_VALUES = 20
# The error of a copy that has been scored on one cycle is taken to be larger by this share.
_DOUBT = 0.3
# A growth, or a week's detail, is used only if it has made the error smaller by this factor.
_MARGIN = 1.25
# A copy grows for at most so many cycles, and by a ratio of less than this.
_MOST_CYCLES, _MOST_RATIO = 8, 10
# A slot without a value, such as that of a leap day, borrows from one of so many after it, as far
# as they are within this share of the season.
_NEIGHBOURS, _NEAR = 3, 0.1


class Copy(NamedTuple):
    value: float
    error: float  # Its mean size.


@inner
def best(s: Record, slots: Array, time: float) -> Copy:
    """The copy with the least error at a time. That error is infinite if no copy is known."""
    found = Copy(0.0, math.inf)
    for season in range(len(SEASONS)):
        copied = _copied(s, slots, season, time) + _detail(s, slots, season, time)
        if math.isnan(copied) or not s.copy_scores[season]:
            continue
        cycles = max(1.0, math.ceil((time - s.latest) / PERIODS[season]))
        doubt = 1 + _DOUBT * PERIODS[season] / (s.copy_scores[season] * s.interval)
        for growth in range(GROWTHS if cycles <= _MOST_CYCLES else 1):
            # A level wanders as a random walk does, and a wrong growth adds up with each cycle.
            spread = math.sqrt(cycles) if growth == NO_GROWTH else _MARGIN * cycles
            usual = max(s.copy_error[season, growth], s.recent_copy_error[season, growth])
            error = usual * doubt * spread
            if error < found.error:
                found = Copy(_grown(s, season, growth, copied, cycles), error)
    return found


@inner
def learn(s: Record, slots: Array, time: float, y: float) -> None:
    """Score and update the copies of the main season and of the longer ones.

    The longest goes first, so that its detail does not yet have this value.
    """
    if s.main_season < 0:
        return
    for season in range(len(SEASONS) - 1, s.main_season - 1, -1):
        slot = slot_at(s, season, time)
        if slot < 0 or _is_just_visited(s, season, slot, time):
            continue
        if s.copy_samples[season] and s.copy_slot[season] != slot:
            _end_visit(s, slots, season)
        if season == YEAR and s.main_season < MONTH and not s.copy_samples[season]:
            _choose_detail(s, slots)  # Once a day.
        detail = _detail(s, slots, season, time)
        copied = _copied(s, slots, season, time) + detail
        if not math.isnan(copied):
            _score(s, season, copied, y)
            _learn_growth(s, season, time, copied, y)
        s.copy_slot[season] = slot
        s.copy_samples[season] += 1
        s.copy_total[season] += y - detail
        if slot_at(s, season, time + s.interval) != slot:
            _end_visit(s, slots, season)


@inner
def _is_just_visited(s: Record, season: int, slot: int, time: float) -> bool:
    """Whether the slot has already taken this cycle's value, as from the first of a burst."""
    is_closed = slot == s.copy_slot[season] and not s.copy_samples[season]
    return is_closed and time - s.latest < s.interval


@inner
def _copied(s: Record, slots: Array, season: int, time: float) -> float:
    """The value in a time's slot, or NaN. An earlier slot could have the latest value, so it is
    never borrowed from."""
    first, count = slot_at(s, season, time), s.slot_count[season]
    if first < 0:
        return math.nan
    for later in range(min(_NEIGHBOURS, int(_NEAR * count)) + 1):
        slot = (first + later) % count
        if slot < s.allocated[season] and not math.isnan(slots[s.offset[season] + slot, COPY]):
            return slots[s.offset[season] + slot, COPY]  # type: ignore[no-any-return]
    return math.nan


@inner
def _detail(s: Record, slots: Array, season: int, time: float) -> float:
    """What the shorter seasons add to a copy, which is 0 on average.

    A month or a year is no whole number of weeks, so its slots leave them out.
    """
    if not s.main_season < MONTH <= season:
        return 0.0
    detail = 0.0
    if s.has_weekly_detail:
        detail = _copied(s, slots, WEEK, time)
    else:
        for shorter in range(MONTH):
            detail += effect_of(s, slots, shorter, time)
    return 0.0 if math.isnan(detail) else detail - s.detail_mean


@inner
def _choose_detail(s: Record, slots: Array) -> None:
    """The steady profile has the least noise, but misses much of a week that is not its main
    season. So the week's copy serves instead where it is clearly better than the day's."""
    is_better = _MARGIN * _least_error(s, WEEK) < _least_error(s, DAY)
    s.has_weekly_detail = s.main_season == DAY and is_better
    season, column = (WEEK, COPY) if s.has_weekly_detail else (s.main_season, 0)
    total, count = 0.0, 0
    for slot in slots[s.offset[season] : s.offset[season] + s.allocated[season]]:
        if not math.isnan(slot[COPY]):
            total += slot[column]
            count += 1
    s.detail_mean = total / max(count, 1)


@inner
def _least_error(s: Record, season: int) -> float:
    errors = s.copy_error[season]
    return min(errors[NO_GROWTH], errors[BY_AMOUNT]) if s.copy_scores[season] else math.inf


@inner
def _grown(s: Record, season: int, growth: int, value: float, cycles: float) -> float:
    if growth == BY_AMOUNT:
        return value + cycles * s.growth[season, growth]  # type: ignore[no-any-return]
    return value * (1 + s.growth[season, growth]) ** cycles  # type: ignore[no-any-return]


@inner
def _score(s: Record, season: int, copied: float, y: float) -> None:
    s.copy_scores[season] += 1
    memory = max(_ERROR_CYCLES * PERIODS[season], _LEAST_SECONDS) / s.interval
    gain = 1 / min(s.copy_scores[season], memory)
    recent_gain = 1 / min(s.copy_scores[season], _RECENT_VALUES)
    for growth in range(GROWTHS):
        error = abs(y - _grown(s, season, growth, copied, 1.0))
        s.copy_error[season, growth] += gain * (error - s.copy_error[season, growth])
        recent = s.recent_copy_error[season]
        recent[growth] += recent_gain * (error - recent[growth])


@inner
def _learn_growth(s: Record, season: int, time: float, copied: float, y: float) -> None:
    """The growth is that of the last whole cycle, so that it knows nothing of the latest values."""
    if not s.cycle_samples[season]:
        s.cycle_start[season] = time
    s.cycle_samples[season] += 1
    s.cycle_copied[season] += copied
    s.cycle_excess[season] += y - copied
    samples, excess = s.cycle_samples[season], s.cycle_excess[season]
    has_room_for_more = time - s.cycle_start[season] + 2 * s.interval <= PERIODS[season]
    if has_room_for_more:
        return
    has_ratio = s.lowest >= 0 and abs(excess) < _MOST_RATIO * s.cycle_copied[season]
    s.growth[season, BY_AMOUNT] = excess / samples
    s.growth[season, BY_RATIO] = max(excess / s.cycle_copied[season], -1.0) if has_ratio else 0.0
    s.cycle_samples[season] = 0
    s.cycle_copied[season] = 0.0
    s.cycle_excess[season] = 0.0


@inner
def _end_visit(s: Record, slots: Array, season: int) -> None:
    """Move a slot towards the mean of its visit, and all the way while the errors are of one sign.

    That is Trigg and Leach's adaptive gain. It averages noise, and still follows a change at once.
    """
    slot = slots[s.offset[season] + s.copy_slot[season]]
    seen = s.copy_total[season] / s.copy_samples[season]
    s.copy_samples[season] = 0
    s.copy_total[season] = 0.0
    if math.isnan(slot[COPY]):
        slot[COPY] = seen
        return
    error, bias, noise = seen - slot[COPY], s.copy_bias[season], s.copy_noise[season]
    slot[COPY] += error * max(_LEAST_GAIN, abs(bias) / noise if noise else 1.0)
    s.copy_bias[season] += (error - bias) / _BIAS_MEMORY
    s.copy_noise[season] += (abs(error) - noise) / _BIAS_MEMORY
