"""What a row means when it has no value for a feature.

A sensor's missing reading is best taken to be as it was. A promotion's is 0: there is none. They
are told apart by whether the series moves when the feature goes blank. Until that has been seen
often enough, a feature that is blank in most rows is taken for a promotion.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum._compiling import inner

from ._profiles import effects_at
from ._state import (
    BLANK_IS_ZERO,
    BLANK_SHARE,
    BLANK_STEP,
    CENTRE,
    END_SQUARES,
    END_TOTAL,
    ENDS,
    LAST,
    MOVES,
    PRIOR_VARIANCE,
    SMOOTHED,
    VARIANCE,
    Array,
    Record,
    State,
)

# The series' moves decide once a feature has gone blank so many times.
_ENOUGH_ENDS = 16
# They must add up to so many of their standard errors.
_SIGNIFICANT = 2.8
# A feature that is blank in a smaller share of the rows always keeps its value.
_LEAST_SHARE = 0.1
# The share is that of about so many rows.
_MEMORY = 100


@inner
def filled(s: Record, features: Array, x: Array, last: Array) -> Array:
    """`x` with 0 or the `last` value in place of each NaN."""
    values = x.copy()
    for j, row in enumerate(features):
        if math.isnan(x[j]):
            values[j] = 0.0 if _is_zero_when_blank(s, row) else last[j]
    return values


@inner
def learn(state: State, time: float, x: Array, y: float) -> None:
    """Note the features that are NaN in `x`, and how the series moved if they have just ended."""
    s = state.series[0]
    of_seasons = effects_at(s, state.slots, time)[0] - effects_at(s, state.slots, s.latest)[0]
    for j, row in enumerate(state.features):
        if not math.isnan(x[j]):
            continue
        if row[LAST] and row[BLANK_STEP] < s.steps_taken:
            _note_meaning(s, row)
            move = (y - s.recent[0] - of_seasons) * np.sign(row[LAST])
            row[ENDS] += 1
            row[END_TOTAL] += move
            row[END_SQUARES] += move**2
        share = _share(s, row)
        row[BLANK_SHARE] = share + (1 - share) / min(s.steps_taken + 1, _MEMORY)
        row[BLANK_STEP] = s.steps_taken + 1


@inner
def _note_meaning(s: Record, row: Array) -> None:
    """If a blank now means something else, the feature's means and the certainty of its effect
    start again, as though it had always meant that."""
    is_zero = _is_zero_when_blank(s, row)
    if is_zero != bool(row[BLANK_IS_ZERO]):
        row[BLANK_IS_ZERO] = is_zero
        row[CENTRE] = row[LAST] * (1 - _share(s, row)) if is_zero else row[LAST]
        row[SMOOTHED] = row[CENTRE]
        row[VARIANCE] = PRIOR_VARIANCE
        row[MOVES] = 0


@inner
def _is_zero_when_blank(s: Record, row: Array) -> bool:
    if row[LAST] and row[BLANK_STEP] == s.steps_taken:  # A reading lasts through a whole outage.
        return False
    if row[ENDS] < _ENOUGH_ENDS:
        return _share(s, row) > 1 / 2
    has_effect = abs(row[END_TOTAL]) > _SIGNIFICANT * math.sqrt(row[END_SQUARES])
    return has_effect and _share(s, row) > _LEAST_SHARE


@inner
def _share(s: Record, row: Array) -> float:
    """The share of the recent rows that were blank. It is stored as it was after the last such."""
    counted = min(row[BLANK_STEP], _MEMORY)
    since = s.steps_taken - row[BLANK_STEP]
    return row[BLANK_SHARE] * counted / max(counted + since, 1.0)  # type: ignore[no-any-return]
