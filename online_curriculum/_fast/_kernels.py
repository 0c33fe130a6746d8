"""The compiled loops. Each line of arithmetic follows one of `models.py` or of River."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from online_curriculum._extras import require
from online_curriculum.teachers import Array, rate_at

numba = require("numba", "fast")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _inlined(function: _Function) -> _Function:
    return cast(_Function, numba.njit(function, error_model="numpy", inline="always"))


_rate_at = _inlined(rate_at)

# The model's `numbers`. The loop changes the first two. The teacher's follow the rest.
INTERCEPT, EVENTS, CLASSIFIES, HAS_INDICATORS, ROOM, CLIP, INTERCEPT_SCHEDULE = range(7)
SCHEDULE, TEACHER = INTERCEPT_SCHEDULE + 4, INTERCEPT_SCHEDULE + 8
# Splits a float into two halves whose products are exact.
_SPLITTER = 2.0**27 + 1


@_inlined
def _raw(row: int, cells: Any, model: Any) -> float:
    """The prediction before any sigmoid. It is NaN if a feature is outside its band, or new."""
    starts, slots, may_indicate, values = cells
    bands, moments, weights, state, numbers = model
    total = 0.0
    for cell in range(starts[row], starts[row + 1]):
        slot, value = slots[cell], values[cell]
        if not bands[slot, 0] <= value <= bands[slot, 2]:
            return math.nan
        if not (may_indicate[cell] and numbers[HAS_INDICATORS] and value in (0.0, 1.0)):
            spread = moments[slot, 3]
            value = (value - moments[slot, 1]) / spread if spread != 0.0 else 0.0
        elif not value:
            continue
        if math.isnan(state[slot, 0]):
            return math.nan
        total += weights[slot] * value
    return total + numbers[INTERCEPT]  # type: ignore[no-any-return]


@_inlined
def _sigmoid(raw: float) -> float:
    return 0.0 if raw < -30 else 1.0 if raw > 30 else 1 / (1 + math.exp(-raw))


@_inlined
def _log_loss_slope(raw: float, y: float) -> float:
    sign = 1.0 if y else -1.0
    z = raw * sign
    return math.exp(-z) * -sign if z > 18.0 else -sign if z < -18.0 else -sign / (math.exp(z) + 1.0)


@_inlined
def _square(value: float) -> tuple[float, float]:
    """The square, and what rounding took from it."""
    spread = value * _SPLITTER
    high = spread - (spread - value)
    low, square = value - high, value * value
    return square, ((high * high - square) + 2 * high * low) + low * low


@_inlined
def _hypot(values: Array) -> float:
    """Rounded correctly, as `math.hypot` is, by carrying twice the digits."""
    total = rest = 0.0
    for value in values:
        square, lost = _square(value)
        new = total + square
        part = new - total
        rest += lost + ((total - (new - part)) + (square - part))
        total = new
    if not total:
        return 0.0
    root = math.sqrt(total + rest)
    square, lost = _square(root)
    return root + (((total - square) - lost) + rest) / (2 * root)


@_inlined
def _learn_scales(row: int, cells: Any, model: Any, used: Array, scaled: Array) -> int:
    """Put the row's features in `used` and their values in `scaled`, and return their number."""
    starts, slots, may_indicate, values = cells
    moments, numbers, length = model[1], model[4], 0
    for cell in range(starts[row], starts[row + 1]):
        slot, value = slots[cell], values[cell]
        if not (may_indicate[cell] and numbers[HAS_INDICATORS] and value in (0.0, 1.0)):
            moments[slot, 0] = count = moments[slot, 0] + 1.0
            before = value - moments[slot, 1]
            moments[slot, 1] = mean = moments[slot, 1] + before / count
            after = value - mean
            moments[slot, 2] += (before * after - moments[slot, 2]) / count
            moments[slot, 3] = spread = math.sqrt(moments[slot, 2])
            value = after / spread if spread else 0.0
        elif not value:
            continue
        used[length], scaled[length] = slot, value
        length += 1
    return length


def _cached(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, error_model="numpy", cache=True)
    except RuntimeError:  # No folder can be written to.
        return numba.njit(function, error_model="numpy")


@_cached
def predict(cells: Any, model: Any, answers: Array) -> None:
    """A number, 1 or 0 for a class, or NaN for a row that is Python's."""
    for row in range(len(answers)):
        answers[row] = raw = _raw(row, cells, model)
        if model[4][CLASSIFIES] and not math.isnan(raw):
            answers[row] = _sigmoid(raw) > 1.0 - _sigmoid(raw)


@functools.cache
def learning(teacher: Any) -> Any:
    """The loop for one `Dense`. It returns the row at which it stopped, whether that was only for
    want of spare errors, and how many features the last row that it learned left in `used`."""
    look_ahead, step = teacher.look_ahead, teacher.step
    for function in (look_ahead, step):
        _register(function)
    # Numba's cache notices a change to this file or to a closure, but not to another file.
    sources = sorted({inspect.getfile(function) for function in (look_ahead, step, rate_at)})
    version = hashlib.sha256(b"".join(Path(file).read_bytes() for file in sources)).hexdigest()

    def learn(
        start: int, stop: int, limits: Any, cells: Any, model: Any, rows: Any
    ) -> tuple[int, bool, int]:
        assert version
        lowest, highest, highest_score, errors, error_score = limits
        targets, answers, probabilities, scores, used, scaled = rows
        _, _, weights, state, numbers = model
        schedule, settings, length = numbers[SCHEDULE:], numbers[TEACHER:], 0
        intercept_schedule = numbers[INTERCEPT_SCHEDULE:]
        for row in range(start, stop):
            y, raw = targets[row], _raw(row, cells, model)
            if not (lowest <= y <= highest and math.isfinite(raw)):
                return row, False, length
            if numbers[CLASSIFIES]:
                yes = _sigmoid(raw)
                own, rival = (yes, 1.0 - yes) if y else (1.0 - yes, yes)
                answer, score = 1.0 * (yes > 1.0 - yes), (1 + rival - own) / 2
                probabilities[row] = yes
                if y != 0.0 and y != 1.0:
                    return row, False, length
            else:
                answer, score = raw, abs(y - raw)
            if score > highest_score:
                return row, False, length
            if score >= error_score:
                if errors < 1:
                    return row, True, length
                errors -= 1
            answers[row], scores[row] = answer, score

            length = _learn_scales(row, cells, model, used, scaled)
            slots, x = used[:length], scaled[:length]
            rate, weight = _rate_at(schedule, numbers[EVENTS]), 1.0
            if numbers[ROOM] < np.inf:
                size = _hypot(x)
                reach = 2 * rate * size * size
                weight = numbers[ROOM] / reach if reach > numbers[ROOM] else 1.0
            look_ahead(weights, state, settings, slots, numbers[EVENTS])
            raw = 0.0
            for i in range(length):
                raw += weights[slots[i]] * x[i]
            raw += numbers[INTERCEPT]
            slope = _log_loss_slope(raw, y) if numbers[CLASSIFIES] else 2 * (raw - y) * weight
            slope = max(min(slope, numbers[CLIP]), -numbers[CLIP])
            numbers[INTERCEPT] -= _rate_at(intercept_schedule, numbers[EVENTS]) * slope
            for i in range(length):
                x[i] *= slope
            step(weights, state, settings, slots, x, rate)
            numbers[EVENTS] += 1
        return stop, False, length

    # Each teacher has its own files in the cache.
    learn.__qualname__ = f"learn_{teacher.__name__}"
    return _cached(learn)


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    numba.extending.register_jitable(error_model="numpy")(function)
