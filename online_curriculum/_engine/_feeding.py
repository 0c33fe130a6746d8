"""What different kinds of model need of a row, and how each is asked for a prediction."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import Any

from river import compose

from online_curriculum._engine._delay import LATEST_SECONDS
from online_curriculum._reading import Event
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
