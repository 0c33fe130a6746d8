"""The gate around a River regressor."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base, linear_model, preprocessing

from online_curriculum import _soundness
from online_curriculum.difficulty import _residual
from online_curriculum.gate._records import Event
from online_curriculum.learners._learner import Learner


class CurriculumRegressor(Learner, base.Regressor):
    """A regressor behind a gate that keeps faulty targets and wild features from it.

    Parameters
    ----------
    model
        Any River regressor, or a pipeline that ends in one. It learns in place.
    pacing, difficulty, scale, window, capacity, max_hold, when_full, when_overdue, warmup, budget
        As for `CurriculumClassifier`.
    on_drop, on_change, when_invalid, restart_annealing
        As for `CurriculumClassifier`.

    Examples
    --------
    >>> from river import datasets, linear_model, preprocessing
    >>> from online_curriculum import CurriculumRegressor
    >>> model = preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1)
    >>> learner = CurriculumRegressor(model)
    >>> for day, (x, y) in enumerate(datasets.TrumpApproval()):
    ...     learner.learn_one(x, -9999 if day % 100 == 50 else y)
    >>> learner.flush()
    >>> learner.stats.learned, learner.stats.dropped
    (991, 10)

    """

    _kind = base.Regressor
    _loss = staticmethod(_residual)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        rule = self._adaptive
        if rule and not (rule.opening or kwargs) and rule.features.is_ordinary(x):
            express = rule.express
            express.prediction = prediction = self.model.predict_one(x)
            express.x = x.copy()
            return prediction
        return self._predictor().predict_one(self._usable(x), **kwargs)

    def learn_one(self, x: Any, y: Any, **kwargs: Any) -> None:
        """Offer an event to the gate, and learn whatever it releases."""
        if kwargs or not (self._adaptive and self._adaptive.express.takes(x, y)):
            self._learn(Event(x, y, kwargs))
            return
        try:
            self.model.learn_one(x, y)
        except Exception as error:
            self._fail([(Event(x, y, index=self._gate._ledger.seen - 1), error)])

    def _learn(self, event: Event) -> list[Event]:
        rule = self._adaptive
        if rule is None or self.difficulty is not None:
            return super()._learn(event)
        if not event.kwargs and rule.express.takes(event.x, event.y):
            event.index = self._gate._ledger.seen - 1
            try:
                self.model.learn_one(event.x, event.y)
            except Exception as error:
                self._fail([(event, error)])
            return [event]
        learned = super()._learn(event)
        self._gate._open_express(rule)
        return learned

    def _target_problem(self, y: Any) -> str | None:
        if not isinstance(y, (float, numbers.Real, np.bool_)):
            return f"is {reprlib.repr(y)}, not a number"
        return _soundness.number_problem(y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}
