"""What different kinds of model need of a row, and how each is asked for a prediction."""

from __future__ import annotations

import copy
import datetime
from collections.abc import Callable
from typing import Any

from river import compose

from online_curriculum._engine._delay import LATEST_SECONDS
from online_curriculum._reading import Event
from online_curriculum._scoring import Scorer
from online_curriculum.learners._learner import Learner, tutor_of
from online_curriculum.learners._series import SeriesTutor
from online_curriculum.learners._tutor import Tutor
from online_curriculum.models import Scaler, SeasonalForecaster
from online_curriculum.models._calendar import EPOCH

TIME = "(time)"


def predictor(tutor: Tutor) -> Callable[[Any], Any]:
    asked: Any = tutor if isinstance(tutor, SeriesTutor) else tutor.learner
    return asked.predict_one  # type: ignore[no-any-return]


def needs_zeros(model: Any) -> bool:
    """Whether it tells a category's indicator at 0 from an absent one."""
    return not (isinstance(model, compose.Pipeline) and isinstance(model[0], Scaler))


def goes_by_time(model: Any) -> bool:
    """River's forecasters count rows, and a date would break them."""
    return isinstance(model, SeasonalForecaster)


def add_time(event: Event) -> None:
    if (seconds := event.time) is not None:
        while abs(seconds) > LATEST_SECONDS / 2:  # It counts milliseconds, or finer.
            seconds /= 1000
        x: dict[str, Any] = event.x
        x[TIME] = EPOCH + datetime.timedelta(seconds=seconds)


def pass_over(tutor: Tutor, event: Event) -> None:
    """A row that is not offered to the gate is still a step of the season."""
    if isinstance(tutor, SeriesTutor) and not goes_by_time(tutor.learner.model):
        tutor.pass_over(event.x)


class Outlook:
    """Forecasts row after row, on a copy that takes each forecast for what happened."""

    def __init__(self, learner: Any) -> None:
        self._tutor = tutor_of(learner) if isinstance(learner, Learner) else None
        self._model = copy.deepcopy(self._tutor.ready({})[0] if self._tutor else learner)
        self._previous: tuple[float, dict[str, Any]] | None = None

    def next(self, x: dict[str, Any]) -> float:
        x = self._tutor.ready(x)[1] if self._tutor else x
        # To ask again about the same time is no further step.
        if self._previous and not (TIME in x and x[TIME] <= self._previous[1][TIME]):
            self._model.learn_one(*self._previous)
        self._previous = Scorer(self._model).answer(x), x
        return self._previous[0]
