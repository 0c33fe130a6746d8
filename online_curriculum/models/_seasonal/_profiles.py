"""The seasonal profiles, which all the smoothers share so that a long season stays small.

Each is learned as in Holt and Winters' method, from a slow level and trend of its own. One that
multiplies works on logarithms. The main season is the day, or the week or the year if the samples
are too far apart for that. Any other counts only as far as its slots have foretold the errors.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum._compiling import inner

from ._calendar import row_at, slot_at
from ._state import (
    MULTIPLIES,
    PERIODS,
    PROFILE_GAINS,
    PROFILES,
    SEASONS,
    SURPRISE,
    VISITS,
    Array,
    Record,
)

# An error of more than so many usual ones counts as that many, unless it is repeated.
OUTLYING = 4.0
# The usual error is that of about this many steps.
ERROR_MEMORY = 20
# The slow level follows about this share of the main season.
_LEVEL_SPAN = 0.7
# A season's trust goes by about so many of its latest cycles, and starts with so much doubt.
_TRUST_CYCLES, _DOUBT = 3, 40.0
# Keeps a factor finite.
_LARGEST_LOG = 50.0


@inner
def effects_at(s: Record, slots: Array, time: float) -> Array:
    """For each profile, the sum of its seasons' effects at a time."""
    effects = np.zeros(PROFILES)
    for season in range(len(SEASONS)):
        row = row_at(s, season, time)
        for p in range(PROFILES):
            if row >= 0 and slots[row, VISITS]:
                effects[p] += _trust(s, season, p) * slots[row, p]
            elif season == s.main_season:  # No change is known for a slot that is new.
                effects[p] += s.carried[p]
    return effects


@inner
def is_first_return(s: Record, slots: Array, time: float) -> bool:
    """Whether a time begins the main season's second cycle.

    Until its value is seen, a trend in the first cycle cannot be told from a season.
    """
    if s.has_returned or s.main_season < 0:
        return False
    row = row_at(s, s.main_season, time)
    return row >= 0 and row != row_at(s, s.main_season, s.latest) and slots[row, VISITS] > 0


@inner
def effect_of(s: Record, slots: Array, season: int, time: float) -> float:
    """What one season adds at a time, by the steady profile."""
    row = row_at(s, season, time)
    return _trust(s, season, 0) * slots[row, 0] if row >= 0 else 0.0


@inner
def terms(effects: Array, view: int) -> tuple[float, float]:
    """The factor and the offset that turn a view of the series into the series."""
    if view == PROFILES:
        return 1.0, 0.0
    if MULTIPLIES[view]:
        return math.exp(min(max(effects[view], -_LARGEST_LOG), _LARGEST_LOG)), 0.0
    return 1.0, effects[view]


@inner
def learn(s: Record, slots: Array, time: float, steps: int, y: float, effects: Array) -> None:
    """Learn a value, given the effects at its time. On a slot's first visit they change too."""
    main = s.main_season
    errors = np.zeros(PROFILES)
    for p in range(PROFILES):
        if y > 0 or not MULTIPLIES[p]:
            value = math.log(y) if MULTIPLIES[p] else y
            errors[p] = value - effects[p] - s.base[p] - steps * s.base_trend[p]
        s.base[p] += steps * s.base_trend[p]
    if main < 0:
        for p in range(PROFILES):
            s.base[p] += errors[p]
        return
    if is_first_return(s, slots, time):
        s.has_returned = True
    row = row_at(s, main, time)
    is_new = not slots[row, VISITS]
    for season in range(len(SEASONS)):
        if s.slot_count[season] and (season == main or not is_new):
            _visit(s, slots, season, time, errors)
    level_gain = min(1.0, steps * s.interval / (_LEVEL_SPAN * PERIODS[main]))
    for p in range(PROFILES):
        if is_new:  # In the first cycle, the season takes all that the series does.
            effects[p] += errors[p]
        else:
            s.base[p] += level_gain * errors[p]
            trend_gain = max(level_gain / 6, 1 / (s.steps_taken + 1))
            s.base_trend[p] += (
                level_gain * trend_gain * clipped(errors[p], OUTLYING * s.base_error[p]) / steps
            )
        s.base_error[p] += (abs(errors[p]) - s.base_error[p]) / min(s.steps_taken + 1, ERROR_MEMORY)
        s.carried[p] = s.carried[p] + errors[p] if is_new else slots[row, p]


@inner
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inner
def _trust(s: Record, season: int, p: int) -> float:
    """The slope of the errors on a season's slots, from 0 to 1."""
    if season == s.main_season:
        return 1.0
    return min(max(s.trust_product[season, p] / (s.trust_square[season, p] + _DOUBT), 0.0), 1.0)


@inner
def _visit(s: Record, slots: Array, season: int, time: float, errors: Array) -> None:
    """Add a sample to its slot's visit. The slot learns from their mean, once the visit is over."""
    slot = slot_at(s, season, time)
    if s.visit_samples[season] and s.visit_slot[season] != slot:
        _end_visit(s, slots, season)
    row = s.offset[season] + slot
    s.visit_slot[season] = slot
    s.visit_samples[season] += 1
    for p in range(PROFILES):
        said = _trust(s, season, p) * slots[row, p]
        if season == s.main_season and not slots[row, VISITS]:
            said = s.carried[p]
        s.visit_total[season, p] += errors[p] + said
    if slot_at(s, season, time + s.interval) != slot:
        _end_visit(s, slots, season)


@inner
def _end_visit(s: Record, slots: Array, season: int) -> None:
    """Move a slot towards what the visit saw. An outlier counts in full the second time running."""
    slot, samples = slots[s.offset[season] + s.visit_slot[season]], s.visit_samples[season]
    is_first = season == s.main_season and not slot[VISITS]
    surprise = s.visit_total[season, 0] / samples - slot[0]
    is_outlier = abs(surprise) > OUTLYING * s.base_error[0] and not is_first
    is_repeated = is_outlier and surprise * slot[SURPRISE] > 0
    slot[SURPRISE] = math.copysign(is_outlier, surprise)
    slot[VISITS] = 1 if is_repeated else slot[VISITS] + 1
    fade = 1 - 1 / (_TRUST_CYCLES * s.slot_count[season])
    for p in range(PROFILES):
        seen, usual = s.visit_total[season, p] / samples, s.base_error[p]
        if slot[p] and usual:
            # No one visit, however wild its slot or its value, outweighs all the others.
            weight = slot[p] / (usual**2 + (slot[p] ** 2 + seen**2) / 1000)
            s.trust_product[season, p] = fade * s.trust_product[season, p] + weight * seen
            s.trust_square[season, p] = fade * s.trust_square[season, p] + weight * slot[p]
        error = (
            seen - slot[p] if is_first or is_repeated else clipped(seen - slot[p], OUTLYING * usual)
        )
        slot[p] += max(PROFILE_GAINS[p], 1 / slot[VISITS]) * error
        s.visit_total[season, p] = 0.0
    s.visit_samples[season] = 0
