"""Learns ordinary events without the gate's rule: one that was just predicted, or a whole block.

The gate's admission says which events are ordinary. This adds what the learner keeps of them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from online_curriculum._fast import Details
from online_curriculum.gate import Event, GateCore, OrdinaryBounds, without_dates
from online_curriculum.learners._answers import Answers
from online_curriculum.learners._divergence import ABSURD, DivergenceWatch
from online_curriculum.learners._forecasts import Forecasts
from online_curriculum.learners._inputs import Inputs
from online_curriculum.learners._intervals import Foreseen, Intervals
from online_curriculum.learners._series_trainer import SeriesTrainer
from online_curriculum.learners._trainer import Trainer
from online_curriculum.learners._verdict import Verdicts
from online_curriculum.teachers import Array

_NUMBERS = frozenset({float, int, np.float64})
_LABELS = frozenset({str, int, np.int64, np.bool_})


class ShortCut:
    """Updates a core's parts for ordinary events. It is the `Learner` that `_fast` works on."""

    def __init__(
        self,
        model: Any,
        gate: GateCore,
        inputs: Inputs,
        trainer: Trainer | SeriesTrainer,
        answers: Answers,
        intervals: Intervals,
        verdicts: Verdicts,
        forecasts: Forecasts | None,
        watch: DivergenceWatch,
    ) -> None:
        self.model, self._gate, self._inputs, self._trainer = model, gate, inputs, trainer
        self._answers, self._intervals, self._verdicts = answers, intervals, verdicts
        self._forecasts, self._watch = forecasts, watch
        self._series = trainer if isinstance(trainer, SeriesTrainer) else None
        self._is_number = not answers.scorer.classifies
        # The loss of an answer, if that is the gate's score.
        self.loss: Callable[[Any, Any], float] | None = None
        # A user's subclass of a learner may do anything, so no compiled loop can stand in for it.
        self.is_of_subclass = False

    # One event

    def learns(self, x: Any, y: Any, tag: Any, foreseen: Foreseen | None) -> bool:
        """Learn an event if it is ordinary and has just been predicted, and say so."""
        answers, admission, watch = self._answers, self._gate.admission, self._watch
        kept, answer, loss = answers.asked, answers.answer, self.loss
        series, is_number = self._series, self._is_number
        if not (admission and loss and type(x) is dict):
            return False
        if not (type(y) in _NUMBERS if is_number else self._is_plain_label(y)):
            return False
        try:
            if series:
                kept, answer = self._forecast_for(series, x, y)
            if kept is None or not (series or (kept and x == kept)):
                return False
            score, of_shadow = loss(answer, y), None
            if answers.is_of_shadow:
                score, of_shadow = answers.scorer(x, y), score
        except Exception:  # As for a value that cannot be compared. The full step will tell.
            return False
        if is_number and score > ABSURD * watch.largest:
            return False
        if not admission.admits(kept, y, score, of_shadow):
            return False
        answers.asked = answers.said = None
        self._verdicts.latest = answer, y, None
        if is_number and (foreseen or series or answers.valid):
            self._note_error(answer, y, foreseen)
        elif is_number:
            self._intervals.errors.add(y - answer)
        try:
            if series:
                self.model.learn_one(y=y, x=x)
                series.note_learned([x], [y])
            else:
                self.model.learn_one(x, y)
        except BaseException as failure:
            self._take_back(Event(dict(x), y, tag=tag, index=self._gate.ledger.seen - 1), failure)
            raise
        if is_number and (watch.streak or abs(y) > watch.largest):
            watch.admit([y])
        return True

    def _forecast_for(self, series: SeriesTrainer, x: Any, y: float) -> tuple[Any, Any]:
        """The features to keep and the cached forecast, or two Nones if the full step is needed."""
        said, rule, forecasts = self._answers.said, self._gate.adaptive, self._forecasts
        is_simple = series.room and forecasts and forecasts.horizon == 1
        if not (is_simple and rule and said and said[2]) or (y < 0 and series.has_floor):
            return None, None
        is_ordinary = x == said[0] and rule.fits(features := without_dates(x))
        return (features, said[1]) if is_ordinary else (None, None)

    def _is_plain_label(self, y: Any) -> bool:
        """Whether a label is valid, and needs neither converting nor checking against a range."""
        if y is True or y is False:
            return True
        has_range = self._gate.settings["valid_target"]
        return type(y) in _LABELS and not (has_range or self._inputs.target_problem(y))

    def _note_error(self, answer: Any, y: Any, foreseen: Foreseen | None) -> None:
        errors, index = self._intervals.errors, self._gate.ledger.seen - 1
        if foreseen and foreseen[0] is not None:
            errors.note(y - foreseen[0], index, index - foreseen[1])
        else:
            errors.add(y - self._answers.within_range(answer))

    def _take_back(self, event: Event, failure: BaseException) -> None:
        """Reject an admitted event that the model failed on, or hold it after an interrupt."""
        ledger = self._gate.ledger
        if isinstance(failure, Exception):
            ledger.take_back(event, "error", str(failure))
        else:
            self._trainer.offer(event, lambda event: ledger.put_back([event]))

    # A block

    @property
    def obstacle(self) -> str | None:
        gate = self._gate
        if self.is_of_subclass:
            return "the learner is a subclass"
        if self._forecasts and self._forecasts.horizon > 1:
            return "--horizon takes one row at a time"
        if gate.admits_all or (gate.adaptive and self.loss):
            return None
        return "the compiled loop needs the adaptive pacing with the default difficulty"

    @property
    def has_callbacks(self) -> bool:
        return bool(self._gate.callbacks.on_drop or self._gate.callbacks.on_change)

    @property
    def range(self) -> tuple[float, float]:
        return self._answers.range

    def ordinary_bands(self) -> Mapping[Any, Any] | None:
        rule = self._gate.adaptive
        is_own = not self._trainer.copy and self._answers.model is self.model
        return rule.ordinary_bands if rule and is_own else None

    def ordinary_bounds(self) -> OrdinaryBounds | None:
        gate, series = self._gate, self._series
        if self._trainer.copy or self._watch.message or (series and not series.room):
            return None
        if self._intervals.foreseen:  # Each row would have to be looked up among those.
            return None
        if not self._is_number:
            return None if gate.settings["valid_target"] else gate.ordinary_bounds()
        if not (self._watch.largest and (bounds := gate.ordinary_bounds())):
            return None
        events, bands, lowest, highest, highest_score, *misses = bounds
        if series:
            events = min(events, series.room)
            lowest = max(lowest, 0.0) if series.has_floor else lowest
        highest_score = min(highest_score, ABSURD * self._watch.largest)
        return OrdinaryBounds(events, bands, lowest, highest, highest_score, *misses)

    def admit(
        self, xs: Sequence[Any], ys: Sequence[Any], scores: Array, answers: Array, details: Details
    ) -> None:
        gate = self._gate
        gate.admit_block(list(map(without_dates, xs)) if self._series else xs, ys, scores.tolist())
        self._answers.forget()
        last = answers.item(-1)
        self._verdicts.latest = last if self._is_number else {last == 1: 1.0}, ys[-1], None
        if self._is_number:
            self._watch.admit(ys)
            self._intervals.note_block(ys, answers, details.interval)
        elif not gate.adaptive:
            self._intervals.errors.extend(scores)
        if self._series:
            self._series.note_learned(xs, ys)
        if details.surprise is not None and gate.adaptive:
            details.surprise[:] = gate.adaptive.surprises(scores)
        if details.limits is not None:
            details.limits.T[:] = gate.target_limits
