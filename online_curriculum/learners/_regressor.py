"""The gate around a River regressor."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base, linear_model, preprocessing

from online_curriculum import _soundness
from online_curriculum._storage import stored_in
from online_curriculum.difficulty import _residual
from online_curriculum.gate import Event
from online_curriculum.learners._learner import Learner

_NUMBERS = frozenset({float, int, np.float64})


@stored_in("online_curriculum")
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
        if not kwargs and self._is_plain(x):
            self._answer = prediction = self.model.predict_one(x)
            self._asked = x.copy()
            return prediction
        model, x = self._ready(x)
        return model.predict_one(x, **kwargs)

    def learn_one(self, x: Any, y: Any, **kwargs: Any) -> None:
        """Offer an event to the gate, and learn whatever it releases."""
        if kwargs or not self._learns_at_once(x, y):
            super()._learn(Event(x, y, kwargs))

    def _learn(self, event: Event) -> None:
        if event.kwargs or not self._learns_at_once(event.x, event.y, event.tag):
            super()._learn(event)

    def _learns_at_once(self, x: Any, y: Any, tag: Any = None) -> bool:
        """An ordinary event that has just been predicted costs a few comparisons."""
        asked = self._asked
        if not (asked and type(y) in _NUMBERS and type(x) is dict and x == asked):
            return False
        if self.difficulty is not None or not self._gate._passes(
            asked, y, _residual(self._answer, y)
        ):
            return False
        self._asked = None
        try:
            self.model.learn_one(x, y)
        except Exception as error:
            self._fail([(Event(x, y, tag=tag, index=self.stats.seen - 1), error)])
        return True

    def _target_problem(self, y: Any) -> str | None:
        if not isinstance(y, (float, numbers.Real, np.bool_)):
            return f"is {reprlib.repr(y)}, not a number"
        return _soundness.number_problem(y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}
