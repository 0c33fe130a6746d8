"""Where a time falls in each season, and the sampling interval that the slots are laid out for.

Times are seconds on the series' own wall clock, or NaN for a series that has none.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum._compiling import callable_inside, inner

from ._state import (
    DAY,
    DAY_SECONDS,
    MONTH,
    MONTH_SECONDS,
    MOST_SLOTS,
    PERIODS,
    RECENT,
    SEASONS,
    VISITS,
    WEEK,
    YEAR,
    Array,
    Record,
    State,
    empty_slots,
)

# The day on which each month starts, over the 400 years after which the calendar repeats.
_MONTH_STARTS = np.arange(400 * 12 + 1).astype("M8[M]").astype("M8[D]").astype(np.int32)
# The interval is checked after each of the first so many gaps, and then after every so many.
_CHECKED_EVERY = 16
# A settled interval stands until the median gap differs from it by this factor.
_TOLERANCE = 1.5
# No forecast looks further ahead, whatever the time.
_MOST_STEPS = 1e9
# A gap is inside a burst of readings if this share of the gaps is longer by over this factor.
_LONG_SHARE, _BURST_FACTOR = 0.1, 200
# A time within so many intervals, or within a day, is never doubted.
_PLAUSIBLE_STEPS = 100


@callable_inside
def phase(season: int, time: float) -> float:
    """How far through a season a time is, from 0 to 1. The last day of a month is its 31st."""
    if season < MONTH:
        return time / PERIODS[season] % 1.0  # type: ignore[no-any-return]
    day = time / DAY_SECONDS % _MONTH_STARTS[-1]
    month = min(int(day * DAY_SECONDS / MONTH_SECONDS) + 1, len(_MONTH_STARTS) - 2)
    while _MONTH_STARTS[month] > day:
        month -= 1
    is_last = day + 1 >= _MONTH_STARTS[month + 1]
    in_month = (30 + day % 1.0 if is_last else day - _MONTH_STARTS[month]) / 31
    return in_month if season == MONTH else (month % 12 + in_month) / 12  # type: ignore[no-any-return]


@inner
def slot_at(s: Record, season: int, time: float) -> int:
    """The number of a time's slot in a season, or -1 if that season is not in use."""
    count = s.slot_count[season]
    if not count or math.isnan(time):
        return -1
    return int((phase(season, time) - s.first_phase[season]) % 1.0 * count) % count  # type: ignore[no-any-return]


@inner
def row_at(s: Record, season: int, time: float) -> int:
    """The table's row for a time in a season, or -1 if it has none yet."""
    slot = slot_at(s, season, time)
    return s.offset[season] + slot if 0 <= slot < s.allocated[season] else -1


@inner
def has_room(s: Record, time: float) -> bool:
    """Whether the table has a row for this time in every season."""
    for season in range(len(SEASONS)):  # noqa: SIM110  # Numba has no generator expressions.
        if slot_at(s, season, time) >= s.allocated[season]:
            return False
    return True


@inner
def steps_to(s: Record, time: float) -> int:
    """The number of intervals since the latest time. It is 1 for a time that is no later."""
    if not (s.interval and time > s.latest):
        return 1
    return max(1, round(min((time - s.latest) / s.interval, _MOST_STEPS)))


@inner
def intervals_to(s: Record, time: float) -> float:
    """The time since the latest one in intervals, unrounded. Without a clock it is 1."""
    return max(time - s.latest, 0.0) / s.interval if s.interval else 1.0


@inner
def is_doubtful(s: Record, time: float) -> bool:
    """Whether a time is so far ahead that it may be mistyped, and the one before did not agree.

    That is further than the series is long, or than a year, and far more than its interval.
    """
    jump, history = time - s.latest, min(s.latest - s.origin, PERIODS[YEAR])
    is_far = s.interval > 0 and jump > max(history, _PLAUSIBLE_STEPS * s.interval, DAY_SECONDS)
    is_confirmed = abs(time - s.doubted_time) < 2 * (s.doubted_time - s.latest)
    return is_far and not is_confirmed


@inner
def median(values: Array, count: int, ordered: Array, known: int) -> float:
    """The median of the first `count` values, of which `known` are already in `ordered`."""
    _sort(values, count, ordered, known)
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2  # type: ignore[no-any-return]


@inner
def _sort(values: Array, count: int, ordered: Array, known: int) -> None:
    for i in range(known, count):
        at = i
        while at and ordered[at - 1] > values[i]:
            ordered[at] = ordered[at - 1]
            at -= 1
        ordered[at] = values[i]


@inner
def new_interval(s: Record, time: float) -> float:
    """The interval to change to before this time is learned, or 0 if the present one stands."""
    count = s.gap_count + 1
    if not time > s.latest or (count > _CHECKED_EVERY and count % _CHECKED_EVERY):
        return 0.0
    # An odd number of gaps has one in the middle.
    count = min(count, RECENT)
    count -= 1 - count % 2
    s.gaps[s.gap_count % RECENT] = time - s.latest
    gaps = np.empty(count)
    for i in range(count):
        gaps[i] = s.gaps[(s.gap_count - i) % RECENT]
    interval = _usual_gap(gaps)
    # Months differ in length, so only their mean keeps a long forecast on its dates.
    if (
        abs(interval / MONTH_SECONDS - round(interval / MONTH_SECONDS))
        < 0.1
        < interval / MONTH_SECONDS
    ):
        interval = round(interval / MONTH_SECONDS) * MONTH_SECONDS
    tolerance = _TOLERANCE if s.gap_count >= _CHECKED_EVERY else 1 + 1e-9
    return 0.0 if s.interval / tolerance < interval < s.interval * tolerance else interval


@inner
def _usual_gap(gaps: Array) -> float:
    """The median gap, without those inside bursts, whose readings count as being of one time."""
    count, ordered = len(gaps), np.empty(len(gaps))
    _sort(gaps, count, ordered, 0)
    long_gap, first = ordered[int((1 - _LONG_SHARE) * (count - 1))], 0
    while ordered[first] * _BURST_FACTOR < long_gap:
        first += 1
    return ordered[(first + count - 1) // 2]  # type: ignore[no-any-return]


@inner
def advance(s: Record, time: float) -> None:
    """Move the clock to the time of a new step."""
    if time > s.latest:
        s.gaps[s.gap_count % RECENT] = time - s.latest
        s.gap_count += 1
    if math.isnan(s.origin):
        s.origin = time
    s.latest, s.doubted_time = time, math.nan


def with_room(state: State, time: float) -> State:
    """With rows for this time. Each season's part grows by a quarter, up to its whole length."""
    s = state.series[0]
    parts = _parts(state)
    for season, count in enumerate(s["slot_count"]):
        slot = (phase(season, time) - s["first_phase"][season]) % 1.0 * count
        if count and slot + 1 >= len(parts[season]):
            missing = min(count, int(1.25 * slot) + 4) - len(parts[season])
            parts[season] = np.concatenate([parts[season], empty_slots(missing)])
    return _joined(state, parts)


def with_interval(state: State, interval: float, time: float) -> State:
    """With the slots laid out for a new interval, each filled from the old ones at its phase."""
    s, parts = state.series[0], _parts(state)
    for season, old in enumerate(parts):
        samples = round(PERIODS[season] / interval)
        count = min(samples, MOST_SLOTS[season]) if samples > 1 else 0
        first = _first_phase(season, count, s["origin"], time) if count else 0.0
        parts[season] = empty_slots(0)
        if count and old[:, VISITS].any():
            middles = (first + (np.arange(count) + 0.5) / count - s["first_phase"][season]) % 1.0
            parts[season] = _resampled(old, s["slot_count"][season], middles)
        s["slot_count"][season], s["first_phase"][season] = count, first
    s["main_season"] = next((each for each in (DAY, WEEK, YEAR) if s["slot_count"][each]), -1)
    for trends in (s["trend"], s["base_trend"]):
        trends *= interval / (s["interval"] or interval)
    s["interval"] = interval
    s["visit_samples"] = s["visit_total"] = s["due"] = 0
    s["copy_samples"] = s["copy_total"] = 0
    return _joined(state, parts)


def _first_phase(season: int, count: int, origin: float, time: float) -> float:
    """Where slot 0 begins. It holds the first time, so that the table grows from its start.

    A slot is a day of the calendar if it can be, and otherwise has the samples at its middle.
    """
    is_day = season >= MONTH and count == MOST_SLOTS[season]
    edge = -1e-9 if is_day else phase(season, time) - 0.5 / count
    return float(edge + math.floor((phase(season, origin) - edge) * count) / count)


def _resampled(old: Array, count: int, phases: Array) -> Array:
    """New slots at these phases: between two old ones that are known, or else as the nearest."""
    old = np.concatenate([old, empty_slots(count - len(old))])
    places = phases * count - 0.5
    before = np.floor(places).astype(int)
    left, right, share = old[before], old[(before + 1) % count], (places - before)[:, None]
    are_known = (left[:, [VISITS]] > 0) & (right[:, [VISITS]] > 0)
    new = np.where(are_known, left + share * (right - left), np.where(share < 0.5, left, right))
    return new[: 1 + max(np.flatnonzero(new[:, VISITS]), default=-1)]


def _parts(state: State) -> list[Array]:
    """Each season's rows of the table."""
    return np.split(state.slots, state.series[0]["offset"][1:])


def _joined(state: State, parts: list[Array]) -> State:
    s = state.series[0]
    s["allocated"] = [len(part) for part in parts]
    s["offset"] = np.cumsum(s["allocated"]) - s["allocated"]
    return state._replace(slots=np.concatenate(parts))
