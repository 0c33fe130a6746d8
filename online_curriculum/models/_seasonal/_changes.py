"""The change model: a regression of the next change on what the series has just done.

It knows what smoothers do not, such as momentum, a return to the median, or a cycle of three steps.
Its inputs are scaled to about unit size, and its own weights are learned by AdaGrad on the absolute
error, so a spike teaches it no more than any other miss.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum._compiling import inner

from ._calendar import median, row_at
from ._state import (
    INPUTS,
    LAGS,
    LAST,
    MOVES,
    PERIODS,
    RECENT,
    SEASONS,
    SPANS,
    SQUARES,
    USUAL,
    USUAL_MOVE,
    WEIGHT,
    Array,
    Record,
)

_OWN, _LEVELS = len(INPUTS), LAGS + len(SPANS)
# After a lasting step the old levels are far off, so each pulls by at most so many usual changes.
_PULL = 4.0
# The usual size of a change is that of about this many.
_CHANGE_MEMORY = 100
# About how many inputs a series has without features. With more, each gets smaller.
_USUAL_INPUTS = 8
# How far a slot's usual value moves towards its latest.
_USUAL_GAIN = 0.4
# AdaGrad's rate. Its epsilon is 1, which keeps the first steps small.
_RATE = 0.1


@inner
def usual_at(s: Record, slots: Array, season: int, time: float) -> float:
    """The series' usual value at this point of a season, or NaN."""
    row = row_at(s, season, time)
    return slots[row, USUAL] if row >= 0 and _has_own_slots(s, season) else math.nan


@inner
def inputs_for(
    s: Record, slots: Array, features: Array, past: Array, before: Array, time: float, moves: Array
) -> tuple[Array, float]:
    """The inputs, with NaN for any that is not known, and the unit in which they are given.

    `past` has the latest values, newest first. `before` has each season's usual value one step
    earlier, and `moves` has how far each feature has moved since then.
    """
    inputs, last, limit = np.full(_OWN + len(moves), np.nan), past[0], _PULL * s.usual_change
    for lag in range(min(LAGS, len(past) - 1)):
        inputs[lag] = past[lag] - past[lag + 1]
    ordered, known = np.empty(RECENT), 0
    for i, span in enumerate(SPANS):
        pull = median(past, min(span, len(past)), ordered, known) - last
        inputs[LAGS + i], known = min(max(pull, -limit), limit) if i else pull, min(span, len(past))
    for season in range(len(SEASONS)):
        usual = usual_at(s, slots, season, time)
        if not math.isnan(usual):
            inputs[_LEVELS + season] = min(max(usual - last, -limit), limit)
            inputs[_LEVELS + len(SEASONS) + season] = usual - before[season]
    for j, move in enumerate(moves):
        if move:
            inputs[_OWN + j] = move / _usual_move(features[j], move) * s.usual_change
    length = 0.0
    for value in inputs:
        length += 0.0 if math.isnan(value) else value * value
    unit = math.sqrt(length / _USUAL_INPUTS) + s.usual_change
    for i in range(len(inputs)):
        inputs[i] = inputs[i] / unit if unit else math.nan
    return inputs, unit


@inner
def predict(s: Record, features: Array, inputs: Array) -> float:
    """The change by its own weights, in the inputs' unit."""
    change = 0.0
    for i, value in enumerate(inputs):
        if not math.isnan(value):
            change += value * (s.weight[i] if i < _OWN else features[i - _OWN, WEIGHT])
    return change


@inner
def learn_weights(s: Record, features: Array, inputs: Array, error: float) -> None:
    for i, value in enumerate(inputs):
        if math.isnan(value) or not error:
            continue
        step = _RATE * value * math.copysign(1.0, error)
        if i < _OWN:
            s.squares[i] += value * value
            s.weight[i] += step / math.sqrt(1 + s.squares[i])
        else:
            row = features[i - _OWN]
            row[SQUARES] += value * value
            row[WEIGHT] += step / math.sqrt(1 + row[SQUARES])


@inner
def learn_moves(features: Array, x: Array) -> None:
    for j, row in enumerate(features):
        if x[j] != row[LAST]:
            row[USUAL_MOVE] = _usual_move(row, x[j] - row[LAST])
            row[MOVES] += 1
            row[LAST] = x[j]


@inner
def remember(s: Record, slots: Array, time: float, y: float, is_real: bool) -> None:
    """Take the value of a step. A stand-in serves as a lag, and changes nothing else."""
    for season in range(len(SEASONS)):
        usual = usual_at(s, slots, season, time)
        s.was_usual[season] = usual
        if is_real and s.slot_count[season] and _has_own_slots(s, season):
            moved = y if math.isnan(usual) else usual + _USUAL_GAIN * (y - usual)
            slots[row_at(s, season, time), USUAL] = moved
    if is_real and s.count:
        s.usual_change += (abs(y - s.recent[0]) - s.usual_change) / min(s.count, _CHANGE_MEMORY)
    for i in range(RECENT - 1, 0, -1):
        s.recent[i] = s.recent[i - 1]
    s.recent[0] = y
    s.count += 1


@inner
def _usual_move(row: Array, move: float) -> float:
    """The mean size of a feature's moves, with this one counted."""
    return row[USUAL_MOVE] + (abs(move) - row[USUAL_MOVE]) / (row[MOVES] + 1)  # type: ignore[no-any-return]


@inner
def _has_own_slots(s: Record, season: int) -> bool:
    """Whether each sample has a slot to itself."""
    return (s.slot_count[season] + 1) * s.interval > PERIODS[season]  # type: ignore[no-any-return]
