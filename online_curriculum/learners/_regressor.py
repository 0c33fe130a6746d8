"""The gate around a River regressor."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from river import base, conf, linear_model, preprocessing

from online_curriculum._store import stored_in
from online_curriculum.learners._learner import Learner
from online_curriculum.learners._multi_target import CurriculumMultiTargetRegressor


@stored_in("online_curriculum")
class CurriculumRegressor(Learner, base.Regressor):
    """A regressor behind a gate that keeps faulty targets and wild features from it.

    Parameters
    ----------
    model
        Any River regressor, or a pipeline that ends in one. It learns in place. With one of
        several targets, the result is a `CurriculumMultiTargetRegressor`.
    pacing, difficulty, scale, window, capacity, max_hold, when_full, when_overdue, warmup, budget
        As for `CurriculumClassifier`.
    on_drop, on_change, valid_target, valid_features, when_invalid, restart_annealing
        As for `CurriculumClassifier`. Predictions and intervals stay inside `valid_target`.
    confidence_level
        The share of sound targets that an interval should cover, above 0 and below 1.
    check_releases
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
    _task = "number"

    @functools.wraps(Learner.__init__, assigned=())  # type: ignore[misc]
    def __new__(cls, model: Any = None, *arguments: Any, **keywords: Any) -> Any:
        # River's metrics tell one target from several by the learner's class.
        if cls is CurriculumRegressor and isinstance(model, base.MultiTargetRegressor):
            return CurriculumMultiTargetRegressor(model, *arguments, **keywords)
        return super().__new__(cls)

    def predict_one(self, x: Any, with_interval: bool = False, **kwargs: Any) -> Any:
        """The prediction, or with `with_interval` a `river.conf.Interval` around it."""
        prediction = self._core.answers.predict(x, kwargs)
        if not with_interval:
            return prediction
        self._core.intervals.foresee(x, prediction)
        return conf.Interval(*self._core.intervals.around(prediction))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}
