"""The forecaster's state with the names of its features: from River's events to arrays."""

from __future__ import annotations

import datetime
import functools
import importlib
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from online_curriculum import _soundness
from online_curriculum._store import Part

from ._state import INPUTS, LAST, RECENT, SERIES, Array, State, new_feature, untrained

EPOCH = datetime.datetime(1970, 1, 1)
# Bounds the memory on a stream whose feature names never end.
_MOST_FEATURES = 10_000
# With more values for each time than this, and more than a few in all, it is no single series.
_MOST_VALUES_PER_TIME, _FEW_VALUES = 1.5, 10
# Summer time moves a clock by at most so many seconds.
_CLOCK_CHANGE = 3600
# Every series shares this until it learns, since a gate keeps untrained copies in its warm-up.
_UNTRAINED = untrained()


@functools.cache
def forecast_kernels() -> Any:
    """The compiled functions, whose import loads numba."""
    return importlib.import_module("._kernel", __package__)


class Series(Part):
    """Where a method takes a `regressor`, None stands for the change model's own weights."""

    stored_as = "series"

    def __init__(self) -> None:
        self.state = _UNTRAINED
        # The row of each feature, and for each text the rows of its categories' indicators.
        self.columns: dict[Any, int] = {}
        self.categories: dict[Any, list[int]] = {}
        # How far its clock is ahead of UTC, in seconds, once a time has said so.
        self.utc_offset: float | None = None

    @property
    def arrays(self) -> dict[str, Any]:
        if self.state is _UNTRAINED:
            return {}
        series, slots, features = self.state
        fields = dict(zip(SERIES.names or (), series[0].item(), strict=True))
        return fields | {"slots": slots, "features": features}

    @arrays.setter
    def arrays(self, arrays: Mapping[str, Any]) -> None:
        if not arrays:
            return
        series = untrained().series
        for name in arrays.keys() & set(SERIES.names or ()):
            series[name] = arrays[name]
        self.state = State(series, np.array(arrays["slots"]), np.array(arrays["features"]))

    @property
    def has_repeated_times(self) -> bool:
        """Whether so many of its values share their times that they may be several series."""
        s = self.state.series[0]
        return bool(_FEW_VALUES < s["count"] > _MOST_VALUES_PER_TIME * (s["gap_count"] + 1))

    def learn(self, x: Mapping[Any, Any], y: float, regressor: Any) -> None:
        if self.state is _UNTRAINED:
            self.state = untrained()
        kernels, s = forecast_kernels(), self.state.series[0]
        if (time := self._prepare(x)) is None:
            return
        self._meet(x)
        given, change = self._given(x), math.nan
        values = self._filled(given, self.state.features[:, LAST])
        if values is not given:
            kernels.learn_blanks(self.state, time, given, y)
        if regressor is not None and s["count"]:
            inputs, unit = kernels.next_inputs(self.state, time, values)
            change = _change_by(regressor, named := _named(inputs, self.columns))
            if unit:
                regressor.learn_one(named, float(y - s["recent"][0]) / unit)
        kernels.learn(self.state, time, values, y, change)

    def stand_in(self, x: Mapping[Any, Any], y: float) -> None:
        """Take a step whose value is not known. `y` serves as a lag, and teaches nothing."""
        if self.state.series[0]["count"] and (time := self._prepare(x)) is not None:
            forecast_kernels().pass_over(self.state, time, y)

    def forecast(self, xs: Sequence[Mapping[Any, Any] | None], regressor: Any) -> Iterator[float]:
        """A value for each `x`, at its time or else one step after the one before.

        None is a step at which no feature changes.
        """
        kernels, state = forecast_kernels(), self.state
        if len(xs) == 1 and regressor is None and not math.isnan(value := self._next(xs[0])):
            yield value
            return
        path, is_trained = _Path(self, regressor), state.series[0]["count"]
        values = state.features[:, LAST]
        for x, (time, steps, has_say) in zip(xs, self._ahead(xs), strict=True):
            values = self._values(x, values)
            if has_say and steps <= path.steps:  # The times are not in order.
                path = _Path(self, regressor)
            by_changes = path.to(time, steps, values) if has_say else 0.0
            yield kernels.forecast(state, time, steps, values, by_changes) if is_trained else 0.0

    def _next(self, x: Mapping[Any, Any] | None) -> float:
        """The forecast for `x` in one compiled call if that is the next step, and otherwise NaN."""
        s = self.state.series[0]
        time = self._time(x, s["latest"] + s["interval"])[0]
        values = self._values(x, self.state.features[:, LAST])
        return forecast_kernels().forecast_next(self.state, time, values)  # type: ignore[no-any-return]

    def error_growths(self, xs: Sequence[Mapping[Any, Any]]) -> list[tuple[int, float]]:
        """For each `x`, the steps to it, and its usual error over that of the next step."""
        growth = forecast_kernels().error_growth
        return [(steps, growth(self.state, time, steps)) for time, steps, _ in self._ahead(xs)]

    def _ahead(self, xs: Iterable[Any]) -> Iterator[tuple[float, int, bool]]:
        """The time of each `x`, the steps to it, and whether the change model has a say there."""
        s = self.state.series[0]
        time, steps = s["latest"], 0
        for x in xs:
            time = self._time(x, time + s["interval"])[0]
            steps, has_say = forecast_kernels().steps_and_say(self.state, time, steps + 1)
            yield time, steps, has_say

    def steps_until(self, x: Mapping[Any, Any]) -> int:
        """The steps to the time in `x`: 0 if that has passed, or 1 if it is not known."""
        time = self._time(x, math.nan)[0]
        if time <= self.state.series[0]["latest"]:
            return 0
        return int(forecast_kernels().steps_and_say(self.state, time, 1)[0])

    def _prepare(self, x: Mapping[Any, Any]) -> float | None:
        """The time of the next step, for which the slots are now laid out.

        It is None for a lone time far ahead. That step is left out, so that a mistyped year does
        not become the clock.
        """
        kernels, s = forecast_kernels(), self.state.series[0]
        time, self.utc_offset = self._time(x, s["latest"] + s["interval"])
        is_doubtful, interval, needs_room = kernels.needs(self.state, time)
        if is_doubtful:
            s["doubted_time"] = time
            return None
        if interval:
            self.state = kernels.with_interval(self.state, interval, time)
        if interval or needs_room:
            self.state = kernels.with_room(self.state, time)
        return time

    def _time(self, x: Any, default: float) -> tuple[float, float | None]:
        """The first date in `x` as seconds on the series' wall clock, and that clock's offset.

        The clock follows summer time. A time that is written for another zone is converted.
        """
        moment = _soundness.moment_in(x)
        if moment is None:
            return default, self.utc_offset
        time = (moment.replace(tzinfo=None) - EPOCH).total_seconds()
        if (offset := moment.utcoffset()) is None:
            return time, self.utc_offset
        ours, theirs = self.utc_offset, offset.total_seconds()
        if ours is None or abs(theirs - ours) <= _CLOCK_CHANGE:
            return time, theirs
        return time - theirs + ours, ours

    def _meet(self, x: Mapping[Any, Any]) -> None:
        """Give a row to each new number, and to each new category of a text."""
        new = []
        for name, value in _usable(x):
            column = f"{name}={value}" if isinstance(value, str) else name
            if column in self.columns or len(self.columns) >= _MOST_FEATURES:
                continue
            self.columns[column], is_first = len(self.columns), name not in self.categories
            if isinstance(value, str):
                self.categories.setdefault(name, []).append(self.columns[column])
                value = float(is_first)
            new.append(new_feature(value, self.state.series[0]["steps_taken"], was_blank=is_first))
        if new:
            self.state = self.state._replace(features=np.vstack([self.state.features, *new]))

    def _values(self, x: Mapping[Any, Any] | None, last: Array) -> Array:
        """Every feature's value at a step ahead, given those at the step before."""
        return last.copy() if x is None else self._filled(self._given(x), last)

    def _given(self, x: Mapping[Any, Any]) -> Array:
        """Every feature's value in `x`, or NaN if it is blank."""
        values, columns = np.empty(len(self.columns)), self.columns
        values.fill(math.nan)
        for name, value in _usable(x):
            if isinstance(value, str):
                values[self.categories.get(name, [])] = 0.0
                name, value = f"{name}={value}", 1.0
            if name in columns:
                values[columns[name]] = value
        return values

    def _filled(self, given: Array, last: Array) -> Array:
        """With 0 or the `last` value for each blank. Without any, it is `given` itself."""
        has_blanks = any(map(math.isnan, given.tolist()))
        return forecast_kernels().filled(self.state, given, last.copy()) if has_blanks else given


class _Path:
    """The change model's forecasts, each made from those before it."""

    def __init__(self, series: Series, regressor: Any) -> None:
        self._series, self._regressor = series, regressor
        s = series.state.series[0]
        self._past = s["recent"][: max(1, min(s["count"], RECENT))].copy()
        self._time, self.steps, self._values = math.nan, 0, series.state.features[:, LAST]

    def to(self, time: float, steps: int, values: Array) -> float:
        """Go on to a time so many steps ahead. Until that last step, the features stay put."""
        interval = self._series.state.series[0]["interval"]
        for left in range(steps - self.steps - 1, 0, -1):
            self._step(time - left * interval, self._values)
        self._step(time, values)
        return float(self._past[0])

    def _step(self, time: float, values: Array) -> None:
        given = self._series.state, self._past, self._time, time, values - self._values
        inputs, unit, change = forecast_kernels().path_inputs(*given)
        if self._regressor is not None:
            change = _change_by(self._regressor, _named(inputs, self._series.columns))
        self.steps += 1
        value = self._past[0] + unit * change
        if self.steps > 1:
            value = forecast_kernels().kept_in_reach(self._series.state, time, self.steps, value)
        self._past = np.append(value, self._past[: RECENT - 1])
        self._time, self._values = time, values


def _named(inputs: Array, columns: Iterable[Any]) -> dict[str, float]:
    """The change model's inputs as a River regressor takes them."""
    names = (*INPUTS, *(f"change in {name}" for name in columns))
    cells = zip(names, inputs.tolist(), strict=True)
    return {name: value for name, value in cells if not math.isnan(value)}


def _change_by(regressor: Any, inputs: dict[str, float]) -> float:
    change = _soundness.number(regressor.predict_one(inputs))
    return change if change and abs(change) <= _soundness.LARGEST else 0.0


def _usable(x: Mapping[Any, Any]) -> Iterator[tuple[Any, str | float]]:
    """The text and the sound numbers in `x`."""
    for name, value in x.items():
        if isinstance(value, str):
            yield name, value
        elif (
            isinstance(value, float | numbers.Real | Decimal)
            and abs(float(value)) <= _soundness.LARGEST
        ):
            yield name, float(value)
