"""A forecaster that needs no settings, as a River estimator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from river.time_series.base import Forecaster

from online_curriculum import _arguments, _soundness, _store
from online_curriculum._store import stored_in

from ._series import EPOCH, Series, forecast_kernels  # noqa: F401


@stored_in("online_curriculum.models")
class SeasonalForecaster(Forecaster):
    """Blends exponential smoothers with a model of the next change, by their recent errors.

    The smoothers know trends, seasons that add or multiply, and what each feature adds. The change
    model knows momentum and short cycles, and has a say in the nearest steps. Further ahead, a
    copy of the latest week, month or year has a say, as far as its errors are smaller. A forecast
    aims at the median. The units of the series and of its features do not matter.

    A feature that is missing keeps its last value, unless it is one such as a promotion, which is
    blank on ordinary days. Then it counts as 0.

    Put a `datetime` or a `date` in `x`, under any name, and it finds the sampling interval and the
    seasons that fit it: hour, day, week, month or year. Times may be uneven, repeated or far apart.

    Parameters
    ----------
    regressor
        What learns the change, from inputs of about unit size. The default is linear, and compiled.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from online_curriculum import models
    >>> model = models.SeasonalForecaster()
    >>> evaluate.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), horizon=2)
    +1 MAE: 11.36833
    +2 MAE: 12.989423

    """

    def __init__(self, regressor: Any = None) -> None:
        self.regressor = regressor
        self._series = Series()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"format": _store.FORMAT, "_series": self._series.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _store.upgraded("forecaster", state)
        vars(self).update(state, _series=Series())
        del self.format  # type: ignore[attr-defined]
        self._series.restore(state["_series"])

    def learn_one(self, y: float, x: dict[Any, Any] | None = None) -> None:
        if problem := _soundness.number_problem(y := float(y)):
            raise ValueError(f"the target {problem}")
        self._series.learn(x or {}, y, self.regressor)

    def forecast(self, horizon: int, xs: Sequence[dict[Any, Any]] | None = None) -> list[float]:
        """The next `horizon` values. Without `xs`, time goes on evenly and no feature changes."""
        _arguments.count("horizon", horizon, 0)
        if xs is not None and len(xs) != horizon:
            raise ValueError(f"xs has {len(xs)} items; give one for each of {horizon} steps")
        steps: Sequence[Any] = [None] * horizon if xs is None else [x or {} for x in xs]
        return list(self._series.forecast(steps, self.regressor))

    @classmethod
    def _unit_test_params(cls) -> Iterable[dict[str, Any]]:  # type: ignore[override]
        yield {}


def series_of(model: Any) -> Series | None:
    """The state in `model`, if it is exactly our forecaster: a subclass may do anything."""
    return vars(model)["_series"] if type(model) is SeasonalForecaster else None


def steps_until(model: SeasonalForecaster, x: Any) -> int:
    """The steps to the time in `x`: 0 if that has passed, or 1 if it is not known."""
    return model._series.steps_until(x)  # noqa: SLF001  # This module's own.
