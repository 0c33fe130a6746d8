"""Lays a model out as arrays for the compiled loops, and writes what they learn back to it.

Each class can `load` the arrays, `learn` or `predict` with them, and `store` them in the model.
"""

from __future__ import annotations

import functools
import importlib
import itertools
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from river import compose, linear_model, optim, preprocessing
from river.time_series.base import Forecaster

from online_curriculum import _river, models, teachers
from online_curriculum._fast._block import Block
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
    if models.blend_of(model):
        return "the model takes more than two classes" if vars(model).get("multiclass") else None
    if isinstance(model, Forecaster):
        is_ours = models.series_of(model) and vars(model)["regressor"] is None
        return None if is_ours else "the forecaster is not the default one"
    is_pair = type(model) in (models.Pair, compose.Pipeline) and len(model.steps) == 2
    steps: Any = model.steps.values() if is_pair else (None, None)
    scaler, linear = steps
    if type(scaler) is preprocessing.StandardScaler:
        is_plain = scaler.with_std and scaler.window_size is None
    else:
        is_plain = type(scaler) is models.Scaler and not scaler.bias
    if type(linear) is linear_model.SoftmaxRegression:
        return "the model takes more than two classes"
    if not is_plain or type(linear) not in _LOSSES or _river.learns_during_predict():
        return "the model is not the blend, or a scaler before a linear or logistic regression"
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


@functools.cache
def kernels() -> Any:
    """The compiled functions, whose import loads numba."""
    return importlib.import_module("._kernels", __package__)


def arrays_of(model: Any, block: Block) -> BlendArrays | LinearArrays | SeriesArrays:
    """The arrays of a model that has no `problem`, for the features of a block."""
    if models.series_of(model):
        return SeriesArrays(model, block)
    return (BlendArrays if models.blend_of(model) else LinearArrays)(model, block)


class BlendArrays:
    """The blend's arrays. Its filters change in place, so only the cells' codes are loaded."""

    def __init__(self, model: Any, block: Block) -> None:
        blend = models.blend_of(model)
        assert blend
        self._blend = blend
        self._names, self._cells, self._known = block.names, block.cells, -1
        self._words = np.array([blend.cell(*word)[0] for word in block.words], np.int64)

    def load(self, bands: Mapping[Any, Row]) -> bool:
        blend, names = self._blend, self._names
        if self._known != len(blend.columns):
            codes = [blend.cell(name, value)[0] for name in names for value in (0.0, 1)]
            self._codes, self._known = np.array(codes, np.int64).reshape(-1, 2), len(blend.columns)
        self._arrays = _bands_of(names, bands), self._codes, self._words
        return True

    def learn(self, start: int, stop: int, limits: Row, rows: Any) -> tuple[int, bool]:
        given = self._cells, self._arrays, rows, self._blend.filters
        return kernels().learn_blend(start, stop, limits, *given)  # type: ignore[no-any-return]

    def predict(self, answers: Array) -> None:
        given = self._cells, self._arrays, answers, self._blend.filters
        kernels().predict_blend(*given)

    def store(self, events: int) -> None:
        pass


class SeriesArrays:
    """Our forecaster's arrays, which change in place. A row must have all of its features."""

    def __init__(self, model: Any, block: Block) -> None:
        self._model, self._names, self._cells = model, block.names, block.cells
        no_clocks = block.clocks is None
        self._clocks = np.full((2, len(block.xs)), np.nan) if no_clocks else block.clocks

    def load(self, bands: Mapping[Any, Row]) -> bool:
        # A model that has been rebuilt with a released value has a new series.
        series: Any = models.series_of(self._model)
        self._state = series.state
        columns = np.array([series.columns.get(name, -1) for name in self._names], np.int64)
        offset = math.nan if series.utc_offset is None else float(series.utc_offset)
        self._arrays = _bands_of(self._names, bands), columns, self._clocks, offset
        return True

    def learn(self, start: int, stop: int, limits: Row, rows: Any) -> tuple[int, bool]:
        learn = importlib.import_module("._series_kernel", __package__).learn_series
        return learn(start, stop, limits, self._cells, self._arrays, rows, self._state)  # type: ignore[no-any-return]

    def predict(self, answers: Array) -> None:
        """It leaves every row to Python, since each forecast depends on those before it."""

    def store(self, events: int) -> None:
        pass


def _bands_of(names: Sequence[Any], bands: Mapping[Any, Row]) -> Array:
    return np.fromiter(_flat(map(bands.get, names, itertools.repeat(ANY_VALUE))), float).reshape(
        -1, 3
    )


class LinearArrays:
    """The arrays of a scaler and a linear model, with NaN for features that they have not met."""

    def __init__(self, model: Any, block: Block) -> None:
        self._scaler, self._linear = model.steps.values()
        self._names, self._cells, linear = block.names, block.cells, self._linear
        # Room for a row's features and their values, and how many the last one learned had.
        self._room = np.empty(len(block.names), np.int64), np.empty(len(block.names))
        self._length = 0
        self._is_ours = type(self._scaler) is models.Scaler
        self._classifies = type(linear) is linear_model.LogisticRegression
        self._arrays: tuple[Array, ...] = ()
        self._teacher = _TEACHERS[type(linear.optimizer)](linear.optimizer)
        self._learn = kernels().learning_linear(type(self._teacher))

    def load(self, bands: Mapping[Any, Row]) -> bool:
        """Fill the arrays, unless the next step must be Python's."""
        names, linear, teacher = self._names, self._linear, self._teacher
        schedule, settings = teacher.schedule(), teacher.settings(names)
        intercept_schedule = teachers.schedule_of(linear.intercept_lr)
        if schedule is None or intercept_schedule is None or settings is None or not names:
            return False
        weights, moments = _river.weights(linear), [*_flat(self._moments())]
        # One float32 in a stream leaves Python's arithmetic in float32 for good.
        if not _DOUBLES.issuperset(map(type, (linear.intercept, *moments))):
            return False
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
        if not self._arrays:
            # One buffer behind all, since filling that takes far less than making five arrays.
            self._buffer, self._pack = np.empty(len(cells)), struct.Struct(f"{len(cells)}d")
            ends = [3 * len(names), 7 * len(names), 8 * len(names), len(cells) - len(numbers)]
            parts = np.split(self._buffer, ends)
            tables = [part.reshape(len(names), -1) for part in parts[:4]]
            self._arrays = tables[0], tables[1], parts[2], tables[3], parts[4]
        self._pack.pack_into(self._buffer.data, 0, *cells)
        return True

    def learn(self, start: int, stop: int, limits: Row, rows: Any) -> tuple[int, bool]:
        """Learn rows. Returns where the loop stopped, and whether only for too many misses."""
        given = self._cells, self._arrays, rows, self._room
        row, may_go_on, length = self._learn(start, stop, limits, *given)
        self._length = length if row > start else self._length
        return row, may_go_on

    def predict(self, answers: Array) -> None:
        kernels().predict_linear(self._cells, self._arrays, answers)

    def store(self, events: int) -> None:
        """Take the arrays back after so many `events`."""
        _, moments, weights, state, numbers = self._arrays
        last = self._room[0][: self._length]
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
