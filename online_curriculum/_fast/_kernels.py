"""The compiled loops for linear models and the blend. They repeat the arithmetic of `models` and of
River, operation by operation, so that the results are exactly the same."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from online_curriculum import models
from online_curriculum._compiling import borrowing, callable_inside, compiled, inlined, inner
from online_curriculum._fast._block import MAY_INDICATE, TEXT
from online_curriculum.teachers import Array, rate_at

_kalman = models.blend_kernels()
_blend_predict, _blend_update = _kalman.predict, _kalman.update
_blend_room, _is_of_classes = _kalman.room_for, _kalman.is_of_classes
_rate_at = inlined(rate_at)

# The model's `numbers`. The loop changes the first two. The teacher's follow the rest.
INTERCEPT, EVENTS, CLASSIFIES, HAS_INDICATORS, ROOM, CLIP, INTERCEPT_SCHEDULE = range(7)
SCHEDULE, TEACHER = INTERCEPT_SCHEDULE + 4, INTERCEPT_SCHEDULE + 8
# Splits a float into two halves whose products are exact.
_SPLITTER = 2.0**27 + 1


@inlined
def _raw(row: int, cells: Any, model: Any) -> float:
    """The prediction before any sigmoid. It is NaN if a feature is outside its band, or new."""
    starts, slots, kinds, values = cells
    bands, moments, weights, state, numbers = model
    total = 0.0
    for cell in range(starts[row], starts[row + 1]):
        slot, value = slots[cell], values[cell]
        if kinds[cell] == TEXT or not bands[slot, 0] <= value <= bands[slot, 2]:
            return math.nan
        if not (kinds[cell] == MAY_INDICATE and numbers[HAS_INDICATORS] and value in (0.0, 1.0)):
            spread = moments[slot, 3]
            value = (value - moments[slot, 1]) / spread if spread != 0.0 else 0.0
        elif not value:
            continue
        if math.isnan(state[slot, 0]):
            return math.nan
        total += weights[slot] * value
    return total + numbers[INTERCEPT]  # type: ignore[no-any-return]


@inlined
def _sigmoid(raw: float) -> float:
    return 0.0 if raw < -30 else 1.0 if raw > 30 else 1 / (1 + math.exp(-raw))


@inlined
def _log_loss_slope(raw: float, y: float) -> float:
    sign = 1.0 if y else -1.0
    z = raw * sign
    return math.exp(-z) * -sign if z > 18.0 else -sign if z < -18.0 else -sign / (math.exp(z) + 1.0)


@inlined
def _square(value: float) -> tuple[float, float]:
    """The square, and what rounding took from it."""
    spread = value * _SPLITTER
    high = spread - (spread - value)
    low, square = value - high, value * value
    return square, ((high * high - square) + 2 * high * low) + low * low


@inlined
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


@inlined
def _learn_scales(row: int, cells: Any, model: Any, used: Array, scaled: Array) -> int:
    """Update the scaler on a row, put its features in `used` and `scaled`, and count them."""
    starts, slots, kinds, values = cells
    moments, numbers, length = model[1], model[4], 0
    for cell in range(starts[row], starts[row + 1]):
        slot, value = slots[cell], values[cell]
        if not (kinds[cell] == MAY_INDICATE and numbers[HAS_INDICATORS] and value in (0.0, 1.0)):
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


@inlined
def _answer(prediction: float, classifies: bool) -> float:
    """A quantity as it is, or 1 or 0 for the probability of True."""
    return 1.0 * (prediction > 1.0 - prediction) if classifies else prediction


@inlined
def misses_of(row: int, prediction: float, classifies: bool, limits: Any, rows: Any) -> float:
    """Score a row. It gives 1 for a miss, 0 for a hit, and NaN if the row is Python's."""
    lowest, highest, highest_score, _, miss_score = limits
    targets, answers, probabilities, scores = rows
    y = targets[row]
    if not (lowest <= y <= highest and math.isfinite(prediction)):
        return math.nan
    if classifies:
        if y != 0.0 and y != 1.0:
            return math.nan
        own, rival = (prediction, 1.0 - prediction) if y else (1.0 - prediction, prediction)
        probabilities[row], score = prediction, (1 + rival - own) / 2
    else:
        score = abs(y - prediction)
    answers[row], scores[row] = _answer(prediction, classifies), score
    return math.nan if score > highest_score else 1.0 * (score >= miss_score)


@compiled
def predict_linear(cells: Any, model: Any, answers: Array) -> None:
    """A number, 1 or 0 for a class, or NaN for a row that is Python's."""
    for row in range(len(answers)):
        answers[row] = raw = _raw(row, cells, model)
        if model[4][CLASSIFIES] and not math.isnan(raw):
            answers[row] = _answer(_sigmoid(raw), True)


@functools.cache
def learning_linear(teacher: Any) -> Callable[..., tuple[int, bool, int]]:
    """The loop for one `Dense`. It returns the row at which it stopped, whether that was only for
    want of spare misses, and how many features the last row that it learned left in `used`."""
    look_ahead, step = callable_inside(teacher.look_ahead), callable_inside(teacher.step)

    def learn(
        start: int, stop: int, limits: Any, cells: Any, model: Any, rows: Any, room: Any
    ) -> tuple[int, bool, int]:
        _, _, weights, state, numbers = model
        schedule, settings, length = numbers[SCHEDULE:], numbers[TEACHER:], 0
        intercept_schedule, classifies = numbers[INTERCEPT_SCHEDULE:], numbers[CLASSIFIES] != 0
        (used, scaled), spare_misses = room, limits[3]
        for row in range(start, stop):
            y, raw = rows[0][row], _raw(row, cells, model)
            prediction = raw
            if classifies and math.isfinite(raw):
                prediction = _sigmoid(raw)
            misses = misses_of(row, prediction, classifies, limits, rows)
            if misses != 0 and not spare_misses >= misses:
                return row, misses == 1, length
            spare_misses -= misses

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
            slope = _log_loss_slope(raw, y) if classifies else 2 * (raw - y) * weight
            slope = max(min(slope, numbers[CLIP]), -numbers[CLIP])
            numbers[INTERCEPT] -= _rate_at(intercept_schedule, numbers[EVENTS]) * slope
            for i in range(length):
                x[i] *= slope
            step(weights, state, settings, slots, x, rate)
            numbers[EVENTS] += 1
        return stop, False, length

    # Each teacher has its own files in the cache.
    learn.__qualname__ = f"learn_{teacher.__name__}"
    return compiled(learn, sorted(set(map(inspect.getfile, (look_ahead, step, rate_at)))))


@inner
def _room_for_blend(start: int, stop: int, cells: Any, f: Any) -> Any:
    """Room for the codes, the values and the prediction of any of these rows."""
    starts, most = cells[0], 0
    for row in range(start, stop):
        most = max(most, starts[row + 1] - starts[row])
    return np.empty(most, np.int64), np.empty(most), _blend_room(f, most)


@borrowing
def _predict_row(row: int, cells: Any, model: Any, f: Any, room: Any) -> tuple[float, int]:
    """The blend's answer, or NaN if a number is outside its band, and its count of hashed terms."""
    starts, slots, kinds, values = cells
    bands, codes_of_names, codes_of_words = model
    first, length, fits = starts[row], starts[row + 1] - starts[row], True
    codes, own, p = room[0][:length], room[1][:length], room[2]
    for i in range(length):
        slot, kind, value = slots[first + i], kinds[first + i], values[first + i]
        if kind == TEXT and value >= 0:
            codes[i], own[i] = codes_of_words[int(value)], 1.0
        else:
            fits &= bands[slot, 0] <= value <= bands[slot, 2]
            codes[i] = codes_of_names[slot, int(kind == MAY_INDICATE and value in (0.0, 1.0))]
            own[i] = value
    count = _blend_predict(f, codes, own, p)
    return p.answer[0] if fits else math.nan, count


@borrowing
def _learn_rows(
    start: int, stop: int, limits: Any, cells: Any, model: Any, rows: Any, f: Any, room: Any
) -> tuple[int, bool]:
    spare_misses, starts, classifies = limits[3], cells[0], _is_of_classes(f)
    for row in range(start, stop):
        prediction, count = _predict_row(row, cells, model, f, room)
        misses = misses_of(row, prediction, classifies, limits, rows)
        if misses != 0 and not spare_misses >= misses:
            return row, misses == 1
        spare_misses -= misses
        codes = room[0][: starts[row + 1] - starts[row]]
        if not _blend_update(f, codes, room[2], count, rows[0][row], 1.0):
            return row, False
    return stop, False


@functools.partial(compiled, uses=_kalman.SOURCES)
def learn_blend(
    start: int, stop: int, limits: Any, cells: Any, model: Any, rows: Any, f: Any
) -> tuple[int, bool]:
    """Learn rows with the blend. Returns where it stopped, and whether only for too many misses."""
    room = _room_for_blend(start, stop, cells, f)
    return _learn_rows(start, stop, limits, cells, model, rows, f, room)


@functools.partial(compiled, uses=_kalman.SOURCES)
def predict_blend(cells: Any, model: Any, answers: Array, f: Any) -> None:
    """A number, 1 or 0 for a class, or NaN for a row that is Python's."""
    room = _room_for_blend(0, len(answers), cells, f)
    for row in range(len(answers)):
        prediction, _ = _predict_row(row, cells, model, f, room)
        if not math.isnan(prediction):
            answers[row] = _answer(prediction, _is_of_classes(f))
