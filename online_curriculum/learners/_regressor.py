"""The gate around a River regressor."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base, linear_model, preprocessing

from online_curriculum.learners import _validity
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

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        return self._predictor().predict_one(self._usable(x), **kwargs)

    def _target_problem(self, y: Any) -> str | None:
        if type(y) is float and abs(y) <= _validity.LARGEST:
            return None
        if not isinstance(y, (numbers.Real, np.bool_)):
            return f"is {reprlib.repr(y)}, not a number"
        return _validity.number_problem(y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}
