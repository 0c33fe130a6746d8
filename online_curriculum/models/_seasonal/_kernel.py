"""One step of the forecaster, compiled. Python and any compiled loop call the same functions."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from online_curriculum import _compiling
from online_curriculum._compiling import inner

from . import _blanks, _calendar, _changes, _copies, _effects, _profiles, _smoothers, _state
from ._calendar import with_interval, with_room  # noqa: F401
from ._state import LAST, LEVEL_GAINS, RECENT, SEASONS, SMOOTHERS, VIEWS, Array, Record, State

# For `_compiling.compiled`, the files that a loop over these functions uses.
SOURCES = (
    *(
        part.__file__ or ""
        for part in (_blanks, _calendar, _changes, _copies, _effects, _profiles, _smoothers, _state)
    ),
    __file__,
)
_compiled = functools.partial(_compiling.compiled, uses=SOURCES)

# The smoothers and the change model share the next step by their losses to the power of minus this.
_SHARPNESS = 6
# Both start with so many usual errors.
_PRIOR_LOSS = 3.0
# The change model has no say beyond so many steps, and neither has one with a smaller share.
_REACH, _LEAST_SHARE = 200, 0.01
# Its error grows as the steps to this power: between a random walk's, and a wrong trend's.
_SPREAD_OF_CHANGES = 0.8
# A seasonal copy has a say from so many steps ahead. Until then, the latest values tell more.
_FIRST_COPIED_STEP = 3


class Smoothed(NamedTuple):
    """What the smoothers say of one time."""

    value: float  # Their blend, with the features' effect.
    steps: int
    effects: Array  # By profile.
    said: Array  # By view and smoother, without the features' effect.
    shares: Array


@inner
def smoothed(state: State, time: float, steps: int, x: Array) -> Smoothed:
    s = state.series[0]
    effects = _profiles.effects_at(s, state.slots, time)
    said, shares = _smoothers.forecasts(s, effects, steps), _smoothers.weights(s, steps)
    if steps == 1 and _profiles.is_first_return(s, state.slots, time):
        _smoothers.leave_out_seasons(shares)
    value = _smoothers.blended(shares, said) + _effects.total(s, state.features, x)
    return Smoothed(value, steps, effects, said, shares)


@inner
def _share_of_changes(s: Record, steps: int) -> float:
    """Each of its forecasts is made from the one before, so its share shrinks with each step."""
    ratio = (s.loss_of_changes + _PRIOR_LOSS) / (s.loss_of_smoothers + _PRIOR_LOSS)
    first = 1 / (1 + ratio**_SHARPNESS)
    share = (1.0 if first > 1 - _LEAST_SHARE else first) ** min(steps, _REACH)
    return share if steps <= _REACH and share >= _LEAST_SHARE else 0.0


@inner
def _bounded(s: Record, value: float, of_trend: float) -> float:
    """Within half the series' range of what it has done, or further where a trend leads. It is not
    below 0 unless the series has been."""
    margin = (s.highest - s.lowest) / 2
    value = min(
        max(value, s.lowest - margin + min(of_trend, 0.0)), s.highest + margin + max(of_trend, 0.0)
    )
    return value if s.lowest < 0 else max(value, 0.0)


@inner
def mixed(s: Record, p: Smoothed, by_changes: float) -> float:
    """The forecast, from the smoothers' and the change model's."""
    value, of_trend = p.value, 0.0
    share = _share_of_changes(s, p.steps)
    if share:
        value += share * (by_changes - value)
    if not s.lowest <= value <= s.highest:
        of_trend = _smoothers.blended_rise(s, p.shares, p.steps)
    return _bounded(s, value, of_trend)


@inner
def _next_inputs(state: State, time: float, x: Array) -> tuple[Array, float]:
    s, moves = state.series[0], np.empty(len(x))
    for j in range(len(x)):
        moves[j] = x[j] - state.features[j, LAST]
    past = s.recent[: min(s.count, RECENT)]
    return _changes.inputs_for(s, state.slots, state.features, past, s.was_usual, time, moves)


@inner
def update(state: State, time: float, x: Array, p: Smoothed, by_changes: float, y: float) -> None:
    """Learn a value, given what the smoothers and the change model have said of it."""
    s, slots, features = state.series[0], state.slots, state.features
    if s.steps_taken:
        _score(s, p, by_changes, y - _effects.total(s, features, x), y)
    s.lowest, s.highest = min(s.lowest, y), max(s.highest, y)
    _changes.learn_moves(features, x)
    if len(x) and s.steps_taken:
        _effects.learn(s, features, x, y - p.value, _level_gain(p.shares))
    adjusted = y - _effects.total(s, features, x)
    _copies.learn(s, slots, time, adjusted)
    _profiles.learn(s, slots, time, p.steps, adjusted, p.effects)
    _smoothers.learn(s, p.effects, p.steps, adjusted)
    _smoothers.look_ahead(s, slots, time, adjusted)
    s.steps_taken += 1
    _changes.remember(s, slots, time, y, True)
    _calendar.advance(s, time)


@inner
def _score(s: Record, p: Smoothed, by_changes: float, adjusted: float, y: float) -> None:
    _smoothers.score(s, 0, p.said, adjusted)
    usual = s.usual_error[0]
    if usual:
        fade, most = _smoothers.FADE, _smoothers.MOST_LOSS
        s.loss_of_smoothers = fade * s.loss_of_smoothers + min(abs(y - p.value) / usual, most)
        s.loss_of_changes = fade * s.loss_of_changes + min(abs(y - by_changes) / usual, most)


@inner
def _level_gain(shares: Array) -> float:
    gain = 0.0
    for view in range(VIEWS):
        for k in range(SMOOTHERS):
            gain += shares[view, k] * LEVEL_GAINS[k]
    return gain


@_compiled
def next_inputs(state: State, time: float, x: Array) -> tuple[Array, float]:
    """The change model's inputs for the next value, and their unit."""
    return _next_inputs(state, time, x)


@_compiled
def needs(state: State, time: float) -> tuple[bool, float, bool]:
    """For a time to be learned: whether to doubt it, a new interval or 0, and if it needs room."""
    s = state.series[0]
    if _calendar.is_doubtful(s, time):
        return True, 0.0, False
    return False, _calendar.new_interval(s, time), not _calendar.has_room(s, time)


@_compiled
def filled(state: State, x: Array, last: Array) -> Array:
    """`x` with a value for each feature that is NaN in it, given their `last` values."""
    return _blanks.filled(state.series[0], state.features, x, last)


@_compiled
def learn_blanks(state: State, time: float, x: Array, y: float) -> None:
    """For a step whose `x` has NaN, before its value is learned."""
    _blanks.learn(state, time, x, y)


class NextStep(NamedTuple):
    """What the smoothers and the change model say of the next value to be learned."""

    smoothed: Smoothed
    inputs: Array
    unit: float
    by_changes: float


@inner
def next_step(state: State, time: float, x: Array) -> NextStep:
    """For a series that has had a value. It changes nothing."""
    s = state.series[0]
    inputs, unit = _next_inputs(state, time, x)
    by_changes = s.recent[0] + unit * _changes.predict(s, state.features, inputs)
    return NextStep(smoothed(state, time, _calendar.steps_to(s, time), x), inputs, unit, by_changes)


@inner
def learn_step(state: State, time: float, x: Array, step: NextStep, y: float) -> None:
    """Learn the value of a step, with the change model's own weights."""
    _changes.learn_weights(state.series[0], state.features, step.inputs, y - step.by_changes)
    update(state, time, x, step.smoothed, step.by_changes, y)


@inner
def is_plain_step(s: Record, time: float) -> bool:
    """Whether a time is one step ahead, and can be learned with the slots as they are laid out."""
    is_laid_out = not _calendar.new_interval(s, time) and _calendar.has_room(s, time)
    return is_laid_out and s.count > 0 and _calendar.steps_to(s, time) == 1


@_compiled
def forecast_next(state: State, time: float, x: Array) -> float:
    """The forecast for a time that is one step ahead, and NaN for any other."""
    s = state.series[0]
    if not s.count or _calendar.steps_to(s, time) != 1:
        return math.nan
    step = next_step(state, time, x)
    return mixed(s, step.smoothed, step.by_changes)


@_compiled
def learn(state: State, time: float, x: Array, y: float, change: float) -> None:
    """`change` is another regressor's answer to `next_inputs`, or NaN to use the own weights."""
    s = state.series[0]
    if not s.count:
        update(state, time, x, smoothed(state, time, _calendar.steps_to(s, time), x), y, y)
        return
    step = next_step(state, time, x)
    if math.isnan(change):
        learn_step(state, time, x, step, y)
    else:
        update(state, time, x, step.smoothed, s.recent[0] + step.unit * change, y)


@_compiled
def pass_over(state: State, time: float, stand_in: float) -> None:
    s = state.series[0]
    _smoothers.pass_over(s, _calendar.steps_to(s, time))
    _smoothers.look_ahead(s, state.slots, time, math.nan)
    _changes.remember(s, state.slots, time, stand_in, False)
    _calendar.advance(s, time)


@_compiled
def kept_in_reach(state: State, time: float, steps: int, value: float) -> float:
    """Forecasts from forecasts can run away, so they keep to known levels and trends."""
    s = state.series[0]
    count, low, high = min(s.count, RECENT), math.inf, -math.inf
    for i in range(count + len(SEASONS)):
        level = s.recent[i] if i < count else _changes.usual_at(s, state.slots, i - count, time)
        if not math.isnan(level):
            low, high = min(low, level), max(high, level)
    if low <= value <= high:
        return value
    recent = steps * (s.recent[0] - s.recent[count - 1]) / max(1, count - 1)
    smooth = _smoothers.blended_rise(s, _smoothers.weights(s, steps), steps)
    return max(low + min(recent, smooth, 0.0), min(value, high + max(recent, smooth, 0.0)))


@_compiled
def steps_and_say(state: State, time: float, steps: int) -> tuple[int, bool]:
    """The steps to a time, if it has a clock, and whether the change model has a say there."""
    s = state.series[0]
    steps = _calendar.steps_to(s, time) if s.interval else steps
    return steps, _share_of_changes(s, steps) > 0


@_compiled
def path_inputs(
    state: State, past: Array, time_before: float, time: float, moves: Array
) -> tuple[Array, float, float]:
    """The change model's inputs after the values in `past`, their unit, and its own change.

    `time_before` is that of the newest value, or NaN if that is the latest real one.
    """
    s, before = state.series[0], np.empty(len(SEASONS))
    for season in range(len(SEASONS)):
        usual = _changes.usual_at(s, state.slots, season, time_before)
        before[season] = s.was_usual[season] if math.isnan(time_before) else usual
    inputs, unit = _changes.inputs_for(s, state.slots, state.features, past, before, time, moves)
    return inputs, unit, _changes.predict(s, state.features, inputs)


@_compiled
def forecast(state: State, time: float, steps: int, x: Array, by_changes: float) -> float:
    """The smoothers' and the change model's forecast, moved towards that of the best copy."""
    s = state.series[0]
    value = mixed(s, smoothed(state, time, steps, x), by_changes)
    copy, share = _copy_and_share(state, time, steps)
    if not share:
        return value
    value += share * (copy.value + _effects.total(s, state.features, x) - value)
    return value if s.lowest < 0 else max(value, 0.0)


@_compiled
def error_growth(state: State, time: float, steps: int) -> float:
    """The usual error so many steps ahead, over that of the next step."""
    s = state.series[0]
    if steps == 1:
        return 1.0
    growth = _growth_without_copy(s, steps)
    copy, share = _copy_and_share(state, time, steps)
    if share:
        growth += share * (copy.error / _next_error(s) - growth)
    return max(1.0, growth)


@inner
def _copy_and_share(state: State, time: float, steps: int) -> tuple[_copies.Copy, float]:
    """The best copy, and its share in a forecast, by its error and that of the others there."""
    s = state.series[0]
    # In a model that has just been upgraded, only the change model knows what the features do.
    needs_changes = not s.scored[0] and len(state.features) > 0 and _share_of_changes(s, steps) > 0
    if steps < _FIRST_COPIED_STEP or needs_changes or not _next_error(s):
        return _copies.Copy(0.0, math.inf), 0.0
    copy = _copies.best(s, state.slots, time)
    ratio = copy.error / (_next_error(s) * _growth_without_copy(s, steps))
    share = 1 / (1 + ratio**_SHARPNESS)
    return copy, share if share >= _LEAST_SHARE else 0.0


@inner
def _next_error(s: Record) -> float:
    """The usual error one step ahead, of the smoothers or of the change model if that is less."""
    least = min(s.loss_of_smoothers, s.loss_of_changes) / s.scored[0] if s.scored[0] else 1.0
    return least * s.usual_error[0]  # type: ignore[no-any-return]


@inner
def _growth_without_copy(s: Record, steps: int) -> float:
    """The error of the smoothers and the change model so many steps ahead, over the next step's."""
    if not (s.scored[0] and _next_error(s)):
        return math.sqrt(steps)
    share = _share_of_changes(s, steps)
    error = _smoothers.expected_error(s, _smoothers.weights(s, steps), steps)
    of_smoothers = error / _next_error(s)
    of_changes = min(steps**_SPREAD_OF_CHANGES, of_smoothers)
    return max(1.0, of_smoothers + share * (of_changes - of_smoothers))
