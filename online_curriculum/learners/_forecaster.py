"""The gate around a River forecaster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from river import conf, time_series

from online_curriculum._store import stored_in
from online_curriculum.learners import _frames
from online_curriculum.learners._learner import Learner
from online_curriculum.learners._verdict import Verdict


@stored_in("online_curriculum")
class CurriculumForecaster(Learner, time_series.base.Forecaster):
    """A forecaster behind a gate. Its own forecast stands in for each value that is held.

    So a fault neither shifts the season nor comes back as a lag. If a held value is released, the
    model takes the steps since then again. An invalid value that is rejected counts as a step too.

    Parameters
    ----------
    model
        Any River forecaster, such as `HoltWinters`, `SNARIMAX` or `models.forecaster()`. It learns
        in place, and must bear `copy.deepcopy`.
    pacing, difficulty, scale, window, capacity, max_hold, when_full, when_overdue, warmup, budget
        As for `CurriculumClassifier`. No value is held for more steps than twice the capacity.
    on_drop, on_change, valid_target, valid_features, when_invalid, restart_annealing
        As for `CurriculumClassifier`. Forecasts and intervals stay inside `valid_target`.
    confidence_level
        The share of sound values that an interval should cover, above 0 and below 1.
    check_releases
        As for `CurriculumClassifier`.

    Examples
    --------
    >>> from river import time_series
    >>> from online_curriculum import CurriculumForecaster
    >>> forecaster = CurriculumForecaster(time_series.HoltWinters(0.2, 0.01, 0.3, seasonality=6))
    >>> for step, y in enumerate([10, 12, 15, 19, 14, 11] * 50):
    ...     forecaster.learn_one(-9999 if step in (290, 291) else y)
    >>> [round(y) for y in forecaster.forecast(horizon=6)]
    [10, 12, 15, 19, 14, 11]

    """

    _kind = time_series.base.Forecaster
    _task = "series"

    def learn_one(self, y: float, x: dict[Any, Any] | None = None) -> None:  # type: ignore[override]
        """Offer the next value to the gate."""
        super().learn_one({} if x is None else x, y)

    def learn_trusted(self, y: float, x: dict[Any, Any] | None = None) -> None:  # type: ignore[override]
        """Learn the next value, which you have checked, past the gate."""
        super().learn_trusted({} if x is None else x, y)

    def judge_one(self, y: float, x: dict[Any, Any] | None = None) -> Verdict:  # type: ignore[override]
        """The verdict that `learn_one` would give this next value. Nothing changes."""
        return super().judge_one({} if x is None else x, y)

    def forecast(
        self, horizon: int, xs: Iterable[dict[Any, Any]] | None = None, with_interval: bool = False
    ) -> list[Any]:
        """The next `horizon` values. `xs` has the features of each, if the model takes any.

        With `with_interval`, the list has a `river.conf.Interval` around each value instead.
        """
        features = None if xs is None else [x or {} for x in xs]
        values = self._core.answers.forecast(horizon, features)
        if not with_interval:
            return values
        assert self._core.forecasts
        return [conf.Interval(*ends) for ends in self._core.forecasts.intervals(values, features)]

    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """`learn_one` for each row of the data frame `X`, in order, with its value in `y`."""
        _frames.learn(self._core, lambda x, y, **own: self.learn_one(y, x, **own), X, [*y], kwargs)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """The forecast for each row of the data frame `X`, which are the next steps in order."""
        return _frames.series(self.forecast(len(X), _frames.rows(X), **kwargs), like=X)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": time_series.HoltWinters(0.4)}
