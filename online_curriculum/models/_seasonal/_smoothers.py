"""A bank of exponential smoothers, weighted at each horizon by their recent errors there.

Each has a level and a trend, as in Holt's method, for one view of the series: see Hyndman and
others, Forecasting with Exponential Smoothing, chapter 2. No one setting suits all series, and the
best for the next step is often not the best for next week.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum._compiling import inner

from ._calendar import intervals_to
from ._profiles import ERROR_MEMORY, OUTLYING, clipped, effects_at, terms
from ._state import (
    DAMPINGS,
    ERROR_LIMITS,
    HORIZONS,
    LEVEL_GAINS,
    MULTIPLIES,
    PROFILES,
    SMOOTHERS,
    TREND_GAINS,
    TREND_SHARES,
    UNDER_WAY,
    VIEWS,
    Array,
    Record,
)

# What is left of a loss after one more is scored.
FADE = 0.99
# A weight is the loss to the power of minus this.
_SHARPNESS = 12
# Every smoother starts with so many usual errors, so that a few lucky steps decide nothing.
_PRIOR_LOSS = 3.0
# The losses one horizon away count this much, which matters while a far one has few scores.
_POOLED = 0.2
# A young trend is drawn towards 0 as if by so many steps without any.
_TREND_PRIOR = 4
# The errors at a horizon are half believed once there are so many.
_FEW_SCORES = 10
# One score adds at most so many usual errors to a loss.
MOST_LOSS = 20.0
# Keeps a weight above 0.
_MOST_LAG = 1e9
# A trend compounds while it is under this share of the level, and by at most this factor in all.
_MOST_RATE, _MOST_COMPOUNDED = 0.25, 10.0


@inner
def forecasts(s: Record, effects: Array, steps: int) -> Array:
    """What each smoother says so many steps ahead, given the seasons' effects there."""
    said = np.empty((VIEWS, SMOOTHERS))
    for view in range(VIEWS):
        factor, offset = terms(effects, view)
        for k in range(SMOOTHERS):
            said[view, k] = (s.level[view, k] + rise(s, view, k, steps)) * factor + offset
    return said


@inner
def rise(s: Record, view: int, k: int, steps: int) -> float:
    """What a smoother's trend adds to its level over so many steps."""
    return _reach(k, _damping(s, view, k, steps), steps) * s.trend[view, k]  # type: ignore[no-any-return]


@inner
def _damping(s: Record, view: int, k: int, steps: int) -> float:
    """The factor by which a trend changes with each step.

    The last smoother's keeps up with its level, unless seasons are subtracted from that. It grows
    only while the series is near its highest, so a counter that restarts stays a straight line.
    Steps without a value compound it no further than one forecast would.
    """
    if k < SMOOTHERS - 1:
        return DAMPINGS[k]  # type: ignore[no-any-return]
    level, trend = s.level[view, k], s.trend[view, k]
    has_true_zero = s.lowest >= 0 and (view == PROFILES or MULTIPLIES[view])
    if not has_true_zero or abs(trend) >= _MOST_RATE * level:
        return 1.0
    if trend > 0 and (s.recent[0] < s.highest / 2 or level > _MOST_COMPOUNDED * s.highest):
        return 1.0
    return min(level / (level - trend), _MOST_COMPOUNDED ** (1 / steps))  # type: ignore[no-any-return]


@inner
def _reach(k: int, damping: float, steps: int) -> float:
    """How many times its trend a smoother adds over so many steps."""
    total = steps if damping == 1 else damping * (1 - damping**steps) / (1 - damping)
    return TREND_SHARES[k] * total  # type: ignore[no-any-return]


@inner
def _nearest_horizon(s: Record, steps: int) -> int:
    """Of those that have been scored, the one nearest to so many steps, by their ratio."""
    nearest = 0
    while nearest + 1 < len(HORIZONS) and s.scored[nearest + 1]:
        if steps**2 < HORIZONS[nearest] * HORIZONS[nearest + 1]:
            break
        nearest += 1
    return nearest


@inner
def weights(s: Record, steps: int) -> Array:
    """Each smoother's share in a forecast so many steps ahead.

    One that a step has left behind would keep its good record at a far horizon for a long time, so
    its lag counts as one more loss.
    """
    nearest = _nearest_horizon(s, steps)
    shares = np.full((VIEWS, SMOOTHERS), _PRIOR_LOSS)
    for horizon in range(min(nearest + 2, len(HORIZONS))):
        relevance = _POOLED ** abs(horizon - nearest)
        for view in range(VIEWS):
            for k in range(SMOOTHERS):
                shares[view, k] += relevance * s.loss[horizon, view, k]
    total, usual = 0.0, s.usual_error[nearest]
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            if usual:
                shares[view, k] += min(s.lag[view, k] / usual, _MOST_LAG)
            shares[view, k] = (1 / shares[view, k]) ** _SHARPNESS
            total += shares[view, k]
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            shares[view, k] /= total
    return shares


@inner
def leave_out_seasons(shares: Array) -> None:
    """Give all the say to the smoothers that run on the series as it is."""
    total = 0.0
    for k in range(SMOOTHERS):
        total += shares[PROFILES, k]
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            shares[view, k] = shares[view, k] / total if view == PROFILES else 0.0


@inner
def blended(shares: Array, said: Array) -> float:
    """Their weighted mean, taken so that it is exact where they all agree."""
    first, total = said[0, 0], 0.0
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            total += shares[view, k] * (said[view, k] - first)
    return first + total  # type: ignore[no-any-return]


@inner
def blended_rise(s: Record, shares: Array, steps: int) -> float:
    """The weighted mean of what their trends add over so many steps."""
    total = 0.0
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            total += shares[view, k] * rise(s, view, k, steps)
    return total


@inner
def expected_error(s: Record, shares: Array, steps: int) -> float:
    """The mean size of their blend's error so many steps ahead.

    It is what their own equations imply, corrected by how far off that has been at the nearest
    horizon. The more scores there are at that horizon, the more the correction counts.
    """
    nearest = _nearest_horizon(s, steps)
    error, implied = _implied_error(s, shares, steps), _implied_error(s, shares, HORIZONS[nearest])
    if not (implied and s.usual_error[nearest]):
        return error
    trust = s.scored[nearest] / (s.scored[nearest] + _FEW_SCORES)
    return error * (s.usual_error[nearest] / implied) ** trust  # type: ignore[no-any-return]


@inner
def _implied_error(s: Record, shares: Array, steps: int) -> float:
    """The error of one step grows with the steps, as the level wanders and the trend is unsure."""
    loss = of_level = of_trend = 0.0
    for k in range(SMOOTHERS):
        trend_gain = max(TREND_GAINS[k], 1 / (s.steps_taken + _TREND_PRIOR))
        reach = _reach(k, DAMPINGS[k], steps - 1)
        for view in range(VIEWS):
            loss += shares[view, k] * s.loss[0, view, k]
            of_level += shares[view, k] * LEVEL_GAINS[k]
            of_trend += shares[view, k] * LEVEL_GAINS[k] * reach * trend_gain**0.5
    growth = math.sqrt(1 + of_level**2 * (steps - 1) + of_trend**2)
    return growth * s.usual_error[0] * loss / max(s.scored[0], 1.0)  # type: ignore[no-any-return]


@inner
def learn(s: Record, effects: Array, steps: int, y: float) -> None:
    """Take a value that comes so many steps after the last. The longer the gap, the more it counts.

    An error moves a level only up to its smoother's limit, after Huber, and no outlier moves a
    trend far. So a spike or a restart of a counter leaves the trend as it was.
    """
    taken = s.steps_taken
    for view in range(VIEWS):
        factor, offset = terms(effects, view)
        for k in range(SMOOTHERS):
            expected = rise(s, view, k, steps)
            trend = s.trend[view, k] * _damping(s, view, k, steps) ** steps
            error = (y - offset) / factor - s.level[view, k] - expected
            if not taken:
                s.level[view, k] = error
                continue
            usual = _floored(s, s.own_error[view, k])
            if taken <= _TREND_PRIOR or not usual:
                usual = math.inf
            # At first the gain is that of a plain mean, or of a line through all the values.
            least_gain = (2 if TREND_SHARES[k] else 1) / (taken + 1)
            wandered = LEVEL_GAINS[k] ** 2 * (steps - 1)
            gain = max((LEVEL_GAINS[k] + wandered) / (1 + wandered), least_gain)
            s.level[view, k] += expected + gain * clipped(error, steps * ERROR_LIMITS[k] * usual)
            move = expected + gain * clipped(error, min(ERROR_LIMITS[k], OUTLYING) * usual)
            trend_gain = min(1.0, steps * max(TREND_GAINS[k], 1 / (taken + _TREND_PRIOR)))
            s.trend[view, k] = trend + trend_gain * (move / steps - trend)
            size = abs(clipped(error, OUTLYING * usual))
            s.own_error[view, k] += (size - s.own_error[view, k]) / min(taken, ERROR_MEMORY)
            # It takes several steps to build up, so that a spike leaves little.
            s.lag[view, k] = min(abs(error) * factor, 2 * s.lag[view, k] + s.usual_error[0])


@inner
def _floored(s: Record, usual: float) -> float:
    """A long spell without errors must not shrink a usual one so far that it cannot grow back."""
    return max(usual, s.usual_change / 100)


@inner
def score(s: Record, horizon: int, said: Array, y: float) -> None:
    """Add to each smoother's loss its error over the usual one, so that a rough spell or a high
    level weighs no more than any other."""
    s.scored[horizon] = FADE * s.scored[horizon] + 1
    error = abs(y - blended(weights(s, HORIZONS[horizon]), said))
    if s.usual_error[horizon]:
        error = min(error, MOST_LOSS * _floored(s, s.usual_error[horizon]))
    s.usual_error[horizon] += (error - s.usual_error[horizon]) / s.scored[horizon]
    usual = s.usual_error[horizon]
    if usual:
        for view in range(VIEWS):
            for k in range(SMOOTHERS):
                loss = min(abs(y - said[view, k]) / usual, MOST_LOSS)
                s.loss[horizon, view, k] = FADE * s.loss[horizon, view, k] + loss


@inner
def look_ahead(s: Record, slots: Array, time: float, y: float) -> None:
    """Score the earlier forecasts for this time, and make new ones in the places that are free.

    One whose time has no value, as in a gap, is dropped. None is made from a history that is much
    shorter than its horizon, as its error would say little of later ones.
    """
    passed = intervals_to(s, time)
    for far in range(len(HORIZONS) - 1):
        horizon, due = HORIZONS[far + 1], s.due[far]
        free, latest = -1, 0.0
        for place in range(UNDER_WAY):
            left = due[place] - passed
            if due[place] and abs(left) <= 0.5 and not math.isnan(y):
                score(s, far + 1, s.pending[far, place], y)
            due[place] = left if left > 0.5 else 0.0
            free, latest = free if due[place] else place, max(latest, due[place])
        is_time = latest - 0.5 < horizon - horizon // UNDER_WAY and 2 * s.steps_taken >= horizon
        if free >= 0 and is_time and not math.isnan(y):
            said = forecasts(s, effects_at(s, slots, time + horizon * s.interval), horizon)
            due[free] = horizon
            for view in range(VIEWS):
                for k in range(SMOOTHERS):
                    s.pending[far, free, view, k] = said[view, k]


@inner
def pass_over(s: Record, steps: int) -> None:
    """Go on by so many steps that have no value."""
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            damping = _damping(s, view, k, steps)
            s.level[view, k] += rise(s, view, k, steps)
            s.trend[view, k] *= damping**steps
    for p in range(len(s.base)):
        s.base[p] += steps * s.base_trend[p]
