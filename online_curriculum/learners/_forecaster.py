"""The gate around a River forecaster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from river import time_series
from river.utils import dataframe

from online_curriculum import _soundness
from online_curriculum._store import stored_in
from online_curriculum.gate import Gate
from online_curriculum.gate._gate import core_of
from online_curriculum.learners._learner import Learner
from online_curriculum.learners._series import SeriesTutor


def _rows(features: Any) -> list[dict[Any, Any]]:
    frame = dataframe.into_frame(features)
    return list(frame.iter_rows(named=True)) if frame.columns else [{}] * len(frame)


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
    _tutor: SeriesTutor

    def learn_one(self, y: float, x: dict[Any, Any] | None = None) -> None:  # type: ignore[override]
        """Offer the next value to the gate."""
        super().learn_one({} if x is None else x, y)

    def learn_trusted(self, y: float, x: dict[Any, Any] | None = None) -> None:  # type: ignore[override]
        """Learn the next value, which you have checked, past the gate."""
        super().learn_trusted({} if x is None else x, y)

    def forecast(self, horizon: int, xs: Iterable[dict[Any, Any]] | None = None) -> list[float]:
        """The next `horizon` values. `xs` has the features of each, if the model takes any."""
        return self._tutor.forecast(horizon, xs)

    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """`learn_one` for each row of the data frame `X`, in order, with its value in `y`."""
        if len(X) != len(y):
            raise ValueError(f"X has {len(X):,} rows and y has {len(y):,}; give one for each")
        for x, value in zip(_rows(X), y, strict=True):
            self.learn_one(value, x, **kwargs)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """The forecast for each row of the data frame `X`, which are the next steps in order."""
        forecasts = self.forecast(len(X), _rows(X), **kwargs)
        return dataframe.to_native_series(
            forecasts, name="prediction", like=dataframe.into_frame(X)
        )

    def _stand_behind(self, gate: Gate) -> None:
        self._gate = gate
        self._tutor = SeriesTutor(self, core_of(gate), self._target_problem)

    def _target_problem(self, y: Any) -> str | None:
        return _soundness.quantity_problem(y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": time_series.HoltWinters(0.4)}
