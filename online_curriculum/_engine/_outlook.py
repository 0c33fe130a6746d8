"""A stored forecaster's answers for rows that lie ahead of its log."""

from __future__ import annotations

import copy
from typing import Any

from online_curriculum._engine._feeding import TIME, goes_by_time
from online_curriculum._reading import InputError
from online_curriculum._scoring import Scorer
from online_curriculum.learners._learner import Learner
from online_curriculum.models._seasonal import steps_until

MAX_STEPS = 100_000


def outlook(learner: Any) -> ByTime | ByRow:
    model = learner.model if isinstance(learner, Learner) else learner
    return ByTime(learner, model) if goes_by_time(model) else ByRow(model)


class ByTime:
    """A row gets the forecast for its time, whatever was asked before."""

    def __init__(self, learner: Any, model: Any) -> None:
        self._learner, self._model = learner, model
        self._path: list[float] = []

    def predict_one(self, x: dict[str, Any]) -> float:
        steps = steps_until(self._model, x)
        if not 0 < steps <= MAX_STEPS:
            where = f"over {MAX_STEPS:,} steps after" if steps else "not after"
            raise InputError(f"the time is {where} the last one that the model has learned")
        if steps > len(self._path):
            self._path = self._learner.forecast(min(2 * steps, MAX_STEPS))
        # What the row's own features would add to the next step, they add to a later one.
        features = {name: value for name, value in x.items() if name != TIME}
        effect: float = self._learner.forecast(1, [features])[0] - self._path[0]
        return self._path[steps - 1] + effect


class ByRow:
    """Each row is the next step, on a copy that takes each forecast for what happened."""

    def __init__(self, model: Any) -> None:
        self._model = copy.deepcopy(model)

    def predict_one(self, x: dict[str, Any]) -> Any:
        forecast = Scorer(self._model).answer(x)
        self._model.learn_one(forecast, x)
        return forecast
