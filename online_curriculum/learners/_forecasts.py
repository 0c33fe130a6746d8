"""A forecaster's intervals, and the forecasts that the commands make some steps ahead."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Sequence
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate import Event
from online_curriculum.learners._answers import Answers
from online_curriculum.learners._errors import ErrorSnapshot, Margins, RecentErrors
from online_curriculum.learners._intervals import Foreseen, Intervals
from online_curriculum.learners._response import response
from online_curriculum.learners._series_trainer import SeriesTrainer
from online_curriculum.models import series_of

# The limit of `--horizon`, under which each row costs a forecast of that many steps.
MAX_HORIZON = 1000


class Forecasts(Part):
    """Puts intervals around forecasts, and keeps those made `horizon` steps before each row."""

    stored_as = "forecasts"

    def __init__(self, answers: Answers, intervals: Intervals, trainer: SeriesTrainer) -> None:
        self._answers, self._intervals, self._trainer = answers, intervals, trainer
        # The forecasts made `horizon` steps ahead, oldest first, and the errors of such forecasts.
        self.ahead: collections.deque[float] = collections.deque(maxlen=1)
        self.errors_ahead = RecentErrors()

    @property
    def horizon(self) -> int:
        return self.ahead.maxlen or 1

    @horizon.setter
    def horizon(self, steps: int) -> None:
        if steps != self.horizon:
            self.ahead, self.errors_ahead = collections.deque(maxlen=steps), RecentErrors()

    def intervals(self, forecasts: list[float], xs: Sequence[Any] | None) -> list[Margins]:
        """The low and the high end for each of the forecasts that have just been made."""
        return list(map(self._intervals.ends, forecasts, self.margins(forecasts, xs)))

    def margins(self, forecasts: list[float], xs: Sequence[Any] | None) -> list[Margins]:
        """What to add to each forecast for its interval.

        Our own forecaster says how its errors grow. Any other is probed for its response.
        """
        usable = None if xs is None else [self._answers.answering(x or {})[1] for x in xs]
        model, intervals = self._answers.model, self._intervals
        errors, level, past = intervals.errors, intervals.level, intervals.past()
        if series := series_of(model):
            growths = series.error_growths(usable or [{}] * len(forecasts))
            return errors.margins_grown(level, past, growths)
        return errors.margins_ahead(level, past, response(model, forecasts, usable, past))

    # For the commands

    def predict_one(self, x: Any) -> float | None:
        """What was forecast for the next step, `horizon` steps before it, if anything was known."""
        if self.horizon > 1:
            return self.ahead[0] if len(self.ahead) == self.horizon else None
        [value] = self._answers.forecast(1, [x or {}])
        return value if value or self._trainer.last is not None else None

    def interval(self, prediction: Any, x: Any) -> Margins:
        """The interval for `predict_one`, by the errors that were known when it was forecast."""
        if self.horizon > 1:
            return self._interval_ahead(prediction, self.horizon - 1)
        series = series_of(self._answers.model)
        if series and series.steps_until(x) > 1:  # It comes after a gap.
            return self.intervals([prediction], [x])[0]
        return self._intervals.around(prediction)

    @property
    def farthest(self) -> float | None:
        """The forecast for `horizon` steps after the latest, if that is more than one."""
        return self.ahead[-1] if self.ahead else None

    @property
    def farthest_interval(self) -> Margins | None:
        return self._interval_ahead(self.farthest, 0) if self.ahead else None

    def note(self, event: Event, answer: Any, foreseen: Foreseen | None) -> None:
        """Take the errors on an event that the gate has just judged."""
        trainer, horizon = self._trainer, self.horizon
        if horizon > 1 and (forecast := self.predict_one(event.x)) is not None:
            self._intervals.keep(self.errors_ahead, event.y - forecast, event, horizon - 1)
        if answer and trainer.last is None:  # Nothing is known of what it was trained on.
            trainer.may_be_negative = True
        if answer or trainer.last is not None:  # An untrained model's 0 is no forecast.
            self._intervals.note(event, answer, foreseen if horizon == 1 else None)

    def look_ahead(self, steps: int) -> None:
        """Forecast `horizon` steps ahead, now that the model has taken so many more `steps`."""
        if self.horizon > 1 and steps and self._trainer.last is not None:
            with contextlib.suppress(Exception):  # The step itself has been taken.
                self.ahead.extend(self._answers.forecast(self.horizon, None)[-1:] * steps)

    def _interval_ahead(self, forecast: Any, age: int) -> Margins:
        """The interval for a forecast that was made so many steps ago."""
        intervals = self._intervals
        errors = self.errors_ahead if self.errors_ahead.values else intervals.errors
        known = len(errors.values) - min(age, len(errors.values) // 4)
        past = ErrorSnapshot(errors.values, known, (), errors.peaks)
        return intervals.ends(forecast, errors.margins(intervals.level, past))
