"""The gate around a regressor of several targets, whose `y` is a dictionary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from river import base, linear_model, multioutput, preprocessing

from online_curriculum._store import stored_in
from online_curriculum.learners import _frames
from online_curriculum.learners._learner import Learner


@stored_in("online_curriculum")
class CurriculumMultiTargetRegressor(Learner, base.MultiTargetRegressor):
    """What `CurriculumRegressor` makes of a regressor with several targets.

    An event is held whole if any of its targets is suspect, each on its own scale. The parameters
    are those of `CurriculumRegressor`, except that there is no `valid_target` and no interval.

    Examples
    --------
    >>> from river import linear_model, multioutput
    >>> from online_curriculum import CurriculumMultiTargetRegressor
    >>> model = multioutput.RegressorChain(linear_model.LinearRegression())
    >>> learner = CurriculumMultiTargetRegressor(model)
    >>> for n in range(150):
    ...     a = n % 10 / 10
    ...     learner.learn_one({"a": a}, {"low": -50 if n == 140 else a, "high": 5 * a})
    >>> [(event.index, event.explanation.column) for event in learner.held]
    [(140, 'low')]

    """

    _kind = base.MultiTargetRegressor
    _task = "several targets"

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        return self._core.answers.predict(x, kwargs)

    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """`learn_one` for each row of the data frame `X`, whose targets are a row of `y`."""
        super().learn_many(X, _frames.rows(y) if hasattr(y, "columns") else list(y), **kwargs)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        linear: Any = preprocessing.StandardScaler() | linear_model.LinearRegression()
        yield {"model": multioutput.RegressorChain(linear)}
