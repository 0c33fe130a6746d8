"""A forecaster that needs no settings: it learns the change from the last value."""

from __future__ import annotations

import collections
import math
import numbers
import statistics
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from river import linear_model, optim
from river.time_series.base import Forecaster

from online_curriculum import _arguments, _soundness, teachers
from online_curriculum._store import stored_in
from online_curriculum.models._calendar import Calendar, moment_in

_LAGS = 3
# The medians of this many latest values are the levels that a series may go back to.
_SPANS = (5, 15, 60)
# After a lasting step those are far off, so all but the first pull by at most this many changes.
_PULL = 4.0
# The usual size of a change is that of about this many.
_SCALE_MEMORY = 100
# About how many inputs a series has without other columns. With more, each gets smaller.
_USUAL_INPUTS = 8
# Bounds the memory on a stream whose feature names never end.
_MAX_COLUMNS = 10_000


def change_model(teacher: Any) -> Any:
    """With the absolute error, a spike teaches it no more than any other miss."""
    return linear_model.LinearRegression(teacher, optim.losses.Absolute(), intercept_lr=0.0)


@stored_in("online_curriculum.models")
class SeasonalForecaster(Forecaster):
    """Forecasts the last value plus a change, which it learns.

    The change depends on the latest changes, on recent medians, on what the series did at this
    time in earlier seasons, and on how the features have changed. Untrained, it repeats the last
    value. The units of the series and of its features do not matter.

    Put a `datetime` or a `date` in `x`, under any name, and it finds the sampling interval and the
    seasons that fit it: hour, day, week or year. Times may be uneven, repeated or far apart.

    Parameters
    ----------
    regressor
        What learns the change, from inputs of about unit size. The default is linear.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from online_curriculum import models
    >>> model = models.SeasonalForecaster()
    >>> evaluate.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), horizon=2)
    +1 MAE: 18.970692
    +2 MAE: 23.655758

    """

    def __init__(self, regressor: Any = None) -> None:
        # The large epsilon keeps the first steps small.
        self.regressor = (
            change_model(teachers.AdaGrad(0.1, epsilon=1.0)) if regressor is None else regressor
        )
        self._recent: collections.deque[float] = collections.deque(maxlen=max(_SPANS))
        self._calendar = Calendar()
        self._changes, self._scale = 0, 0.0
        # Each feature's last value, and the count and mean size of its changes.
        self._last_x: dict[Any, Any] = {}
        self._moves: dict[Any, tuple[int, float]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_calendar": self._calendar.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _calendar=Calendar())
        self._calendar.restore(state["_calendar"])

    def learn_one(self, y: float, x: dict[Any, Any] | None = None) -> None:
        x, y, calendar = x or {}, float(y), self._calendar
        if problem := _soundness.number_problem(y):
            raise ValueError(f"the target {problem}")
        moment = moment_in(x, calendar.after(calendar.latest))
        changes = list(_changes(self._last_x, x))
        if self._recent:
            past = list(self._recent)
            inputs, size = self._inputs(past, moment, None, changes)
            # Its own forecast, standing in for a fault, has nothing to teach it.
            if size and y != self._next(past, inputs, size):
                self.regressor.learn_one(inputs, (y - past[-1]) / size)
            self._changes += 1
            self._scale += (abs(y - past[-1]) - self._scale) / min(self._changes, _SCALE_MEMORY)
        if len(self._last_x) + len(self._moves) > 2 * _MAX_COLUMNS:
            self._last_x, self._moves = {}, {}
        for name, change in changes:
            count, mean = self._moves.get(name, (0, 0.0))
            self._moves[name] = count + 1, mean + (abs(change) - mean) / (count + 1)
        self._last_x |= _usable(x)
        self._recent.append(y)
        calendar.learn(moment, y)

    def forecast(self, horizon: int, xs: Sequence[dict[Any, Any]] | None = None) -> list[float]:
        """The next `horizon` values. Without `xs`, time goes on evenly and no feature changes."""
        _arguments.count("horizon", horizon, 0)
        if xs is not None and len(xs) != horizon:
            raise ValueError(f"xs has {len(xs)} items; give one for each of {horizon} steps")
        if not self._recent:
            return [0.0] * horizon
        past, last_x, before = list(self._recent), self._last_x, None
        moment = self._calendar.latest
        for x in [None] * horizon if xs is None else xs:
            moment = moment_in(x or {}, self._calendar.after(moment))
            inputs, size = self._inputs(past, moment, before, _changes(last_x, x or {}))
            value, ahead = self._next(past, inputs, size), len(past) - len(self._recent)
            past.append(self._bounded(value, moment, ahead + 1) if ahead else value)
            last_x, before = last_x | _usable(x or {}), moment
        return past[len(self._recent) :]

    def _next(self, past: list[float], inputs: dict[Any, float], size: float) -> float:
        return past[-1] + size * float(self.regressor.predict_one(inputs) or 0.0)

    def _bounded(self, value: float, moment: float | None, steps: int) -> float:
        """Forecasts from forecasts can run away, so they keep to known levels and the trend."""
        recent = self._recent
        levels = [*recent, *self._calendar.levels(moment).values()]
        trend = steps * (recent[-1] - recent[0]) / max(1, len(recent) - 1)
        return max(min(levels) + min(trend, 0), min(value, max(levels) + max(trend, 0)))

    def _inputs(
        self,
        past: list[float],
        moment: float | None,
        before: float | None,
        changes: Iterable[tuple[Any, float]],
    ) -> tuple[dict[Any, float], float]:
        """The regressor's features, and the unit in which they and its target are given."""
        last, lags = past[-1], range(1, min(_LAGS + 1, len(past)))
        inputs = {f"change {lag} back": past[-lag] - past[-lag - 1] for lag in lags}
        shortest, *others = (statistics.median(past[-span:]) for span in _SPANS)
        inputs["latest median"] = shortest - last
        levels = dict(zip(_SPANS[1:], others, strict=True)) | self._calendar.levels(moment)
        limit = _PULL * self._scale
        for name, level in levels.items():
            inputs[f"level by {name}"] = max(-limit, min(level - last, limit))
        inputs |= self._calendar.changes(moment, before)
        for name, change in changes:
            count, mean = self._moves.get(name, (0, 0.0))
            usual = (count * mean + abs(change)) / (count + 1)
            inputs[f"change in {name}"] = change / usual * self._scale
        size = math.hypot(*inputs.values()) / math.sqrt(_USUAL_INPUTS) + self._scale
        return {name: value / size for name, value in inputs.items()} if size else {}, size

    @classmethod
    def _unit_test_params(cls) -> Iterable[dict[str, Any]]:  # type: ignore[override]
        yield {}


def steps_until(model: SeasonalForecaster, x: Mapping[Any, Any]) -> int:
    """From the latest value to the time in `x`, or 1 if that cannot be told."""
    calendar = model._calendar  # noqa: SLF001  # This module's own.
    moment = moment_in(x, None)
    if moment is None or calendar.latest is None or not calendar.interval:
        return 1
    steps = (moment - calendar.latest) / calendar.interval
    return max(1, round(steps)) if steps > 0 else 0


def _usable(x: Mapping[Any, Any]) -> dict[Any, Any]:
    """The text and the sound numbers in `x`."""
    usable: dict[Any, Any] = {}
    for name, raw in x.items():
        if isinstance(raw, str):
            usable[name] = raw
        elif (
            isinstance(raw, float | numbers.Real | Decimal)
            and abs(float(raw)) <= _soundness.LARGEST
        ):
            usable[name] = float(raw)
    return usable


def _changes(last_x: Mapping[Any, Any], x: Mapping[Any, Any]) -> Iterable[tuple[Any, float]]:
    for name, value in _usable(x).items():
        if (last := last_x.get(name, value)) == value:
            continue
        if isinstance(value, str) or isinstance(last, str):
            yield from ((f"{name}={value}", 1.0), (f"{name}={last}", -1.0))
        else:
            yield name, value - last
