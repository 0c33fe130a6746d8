"""A scaler and a linear model as arrays. The River objects stay the truth between two loops."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from river import compose, linear_model, optim, preprocessing

from online_curriculum import _river, models, teachers
from online_curriculum.gate import ANY_VALUE
from online_curriculum.teachers import Array, Dense, Row, constant

# By exact type throughout, since a subclass may do anything.
_TEACHERS: dict[type, type[Dense]] = {
    optim.SGD: teachers.DenseDescent,
    teachers.GradientDescent: teachers.DenseDescent,
    teachers.AnnealedGradientDescent: teachers.DenseDescent,
    teachers.Momentum: teachers.DenseCoasting,
    teachers.Nesterov: teachers.DenseCoasting,
    teachers.AdaGrad: teachers.DenseAdaGrad,
    teachers.Cocob: teachers.DenseCocob,
}
_LOSSES: dict[type, Any] = {
    linear_model.LinearRegression: optim.losses.Squared(),
    models.SteadyRegression: optim.losses.Squared(),
    linear_model.LogisticRegression: optim.losses.Log(),
}
_NO_MOMENTS = (math.nan,) * 4
_DOUBLES = frozenset({float, int, np.float64})
_flat = itertools.chain.from_iterable


def problem(model: Any) -> str | None:
    """Why the loop cannot stand in for `model`, if it cannot."""
    is_pair = type(model) in (models.Pair, compose.Pipeline) and len(model.steps) == 2
    steps: Any = model.steps.values() if is_pair else (None, None)
    scaler, linear = steps
    if type(scaler) is preprocessing.StandardScaler:
        is_plain = scaler.with_std and scaler.window_size is None
    else:
        is_plain = type(scaler) is models.Scaler and not scaler.bias
    if type(linear) is linear_model.SoftmaxRegression:
        return "the model is a softmax regression, as for more than two classes"
    if not is_plain or type(linear) not in _LOSSES or _river.learns_during_predict():
        return "the model is not a scaler before a linear or logistic regression"
    loss, teacher = _LOSSES[type(linear)], linear.optimizer
    if linear.l1 or linear.l2 or (type(linear.loss), vars(linear.loss)) != (type(loss), vars(loss)):
        return "the model has a penalty, or a loss of its own"
    if type(teacher) not in _TEACHERS:
        return f"the optimiser {type(teacher).__name__} has no compiled form"
    if type(teacher) is teachers.Cocob and type(linear) is models.SteadyRegression:
        return "SteadyRegression has no compiled form with Cocob"
    rates = getattr(teacher, "lr", 0.0), linear.intercept_lr
    if any(constant(rate) is None and type(rate) is not teachers.AnnealedRate for rate in rates):
        return "a rate follows a scheduler"
    return None


class ModelArrays:
    """For a model with no `problem`, and the features `names`. What it has yet to meet is NaN."""

    def __init__(self, model: Any, names: Sequence[Any]) -> None:
        self._scaler, self._linear = model.steps.values()
        self._names, linear = names, self._linear
        self._is_ours = type(self._scaler) is models.Scaler
        self._classifies = type(linear) is linear_model.LogisticRegression
        self.kind_of_teacher: Any = _TEACHERS[type(linear.optimizer)]
        self._arrays: tuple[Array, ...] | None = None
        self._teacher: Dense = self.kind_of_teacher(linear.optimizer)

    def load(self, bands: Mapping[Any, Row]) -> tuple[Array, ...] | None:
        """The arrays, or None if the next step must be Python's."""
        names, linear, teacher = self._names, self._linear, self._teacher
        schedule, settings = teacher.schedule(), teacher.settings(names)
        intercept_schedule = teachers.schedule_of(linear.intercept_lr)
        if schedule is None or intercept_schedule is None or settings is None or not names:
            return None
        weights, moments = _river.weights(linear), [*_flat(self._moments())]
        # One float32 in a stream leaves Python's arithmetic in float32 for good.
        if not _DOUBLES.issuperset(map(type, (linear.intercept, *moments))):
            return None
        optimizer, room = linear.optimizer, math.inf
        if type(linear) is models.SteadyRegression:
            room = 1.0 - getattr(optimizer, "inertia", 0.0)
        numbers = (
            *(linear.intercept, optimizer.n_iterations, self._classifies, self._is_ours, room),
            *(linear.clip_gradient, *intercept_schedule, *schedule, *settings),
        )
        own_bands = _flat(map(bands.get, names, itertools.repeat(ANY_VALUE)))
        own_weights = map(weights.get, names, itertools.repeat(math.nan))
        cells = *own_bands, *moments, *own_weights, *_flat(teacher.load(names)), *numbers
        if self._arrays is None:
            # One buffer behind all, since filling that takes far less than making five arrays.
            self._buffer, self._pack = np.empty(len(cells)), struct.Struct(f"{len(cells)}d")
            ends = [3 * len(names), 7 * len(names), 8 * len(names), len(cells) - len(numbers)]
            parts = np.split(self._buffer, ends)
            tables = [part.reshape(len(names), -1) for part in parts[:4]]
            self._arrays = tables[0], tables[1], parts[2], tables[3], parts[4]
        self._pack.pack_into(self._buffer.data, 0, *cells)
        return self._arrays

    def store(self, arrays: tuple[Array, ...], last: Array, events: int) -> None:
        """Take the arrays back after so many `events`, the last of which had these features."""
        _, moments, weights, state, numbers = arrays
        names, scaler, linear = self._names, self._scaler, self._linear
        own = _river.weights(linear)
        for name, weight, row in zip(names, weights.tolist(), moments.tolist(), strict=True):
            if name in own:
                own[name] = weight
            if not row[0] > 0:
                continue
            if self._is_ours:
                scaler.moments[name] = tuple(row)
            else:
                scaler.counts[name] = int(row[0])
                scaler.means[name], scaler.vars[name] = row[1:3]
        linear.intercept = numbers.item(0)
        linear.optimizer.n_iterations += events
        self._teacher.store(names, state, [names[slot] for slot in last.tolist()], events)

    def _moments(self) -> Iterable[Row]:
        scaler = self._scaler
        if self._is_ours:
            return map(scaler.moments.get, self._names, itertools.repeat(_NO_MOMENTS))
        counts, means, variances = scaler.counts, scaler.means, scaler.vars
        return (
            (counts[n], means[n], variances[n], math.sqrt(variances[n]))
            if counts.get(n)
            else _NO_MOMENTS
            for n in self._names
        )
