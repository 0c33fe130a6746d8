"""A forecaster's workings. Its model takes every step once and in order, whatever the gate decides.

The model's own forecast stands in for a value that is not admitted. While one is held, a copy from
before it is kept, with the steps since. If it is released, the model is rebuilt from those.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, Literal

from online_curriculum import _river, _soundness, teachers
from online_curriculum._scoring import Scorer
from online_curriculum.gate import (
    Event,
    GateCore,
    Trial,
    copy_of,
    including,
    own,
    reach,
)
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._core import LearnerCore, Taught, TooLate
from online_curriculum.learners._errors import Errors, Margins, Past
from online_curriculum.learners._gated_model import Foreseen
from online_curriculum.learners._level_shift import LevelShift
from online_curriculum.learners._response import response
from online_curriculum.learners._result import StepResult
from online_curriculum.models import series_of

# Under the commands, each row costs as many forecasts.
MAX_HORIZON = 1000
# Rebuilding takes time, so a value is held for at most this many steps for each place in the gate.
_STEPS_PER_PLACE = 2
_REPLACED = "the model was replaced by one that has already passed this step"


@dataclasses.dataclass(slots=True)
class _TimeStep:
    event: Event
    # A value on trial is held, but the rule finds it like its neighbours.
    fate: Literal["suspect", "on trial", "learned"] = "suspect"
    # The latest value before it that was not suspect.
    last: float | None = None


def _learned(step: _TimeStep) -> _TimeStep:
    return _TimeStep(step.event, "learned", step.last)


class ForecasterCore(LearnerCore):
    stored_as = "forecaster"

    def __init__(self, settings: dict[str, Any], gate: GateCore) -> None:
        super().__init__(settings, gate)
        # The model as it was before the oldest held value, and the steps that it has taken since.
        self.origin: Any = None
        self.steps: collections.deque[_TimeStep] = collections.deque()
        # The steps that no model has taken yet.
        self.new_steps: list[_TimeStep] = []
        self.last: float | None = None
        self.may_be_negative = False
        self.level_shift = LevelShift()
        # For the commands: the forecasts made so many steps ahead, oldest first.
        self.ahead: collections.deque[float] = collections.deque(maxlen=1)
        self.errors_ahead = Errors()

    def to_state(self) -> dict[str, Any]:
        state = super().to_state()
        for key in ("steps", "new_steps"):
            state[key] = [(step.event, step.fate, step.last) for step in state[key]]
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        steps = {key: [_TimeStep(*step) for step in state[key]] for key in ("steps", "new_steps")}
        super().restore({**state, **steps})

    @property
    def horizon(self) -> int:
        return self.ahead.maxlen or 1

    @horizon.setter
    def horizon(self, steps: int) -> None:
        if steps != self.horizon:
            self.ahead, self.errors_ahead = collections.deque(maxlen=steps), Errors()

    @property
    def farthest(self) -> float | None:
        """The forecast for `horizon` steps after the latest, if that is more than one."""
        return self.ahead[-1] if self.ahead else None

    def predict_one(self, x: Any) -> float | None:
        """What was forecast for the next step, `horizon` steps before it, if anything was known."""
        if self.horizon > 1:
            return self.ahead[0] if len(self.ahead) == self.horizon else None
        [value] = self.forecast(1, [x])
        return value if value or self.last is not None else None

    def forecast(self, horizon: int, xs: Iterable[Any] | None) -> list[float]:
        features = None if xs is None else [x or {} for x in xs]
        values, is_own = self._forecast(horizon, features)
        if values:
            self._said = own(features[0]) if features else {}, values[0], is_own
        return list(map(self.within_range, values))

    def within_range(self, prediction: Any) -> Any:
        """A series that has never been negative gets no negative forecast or interval."""
        prediction = super().within_range(prediction)
        has_a_floor = self.last is not None and not self.may_be_negative
        return 0.0 if has_a_floor and prediction is not None and prediction < 0 else prediction

    def _around(self, prediction: Any, margins: Margins) -> Margins:
        is_unbounded = margins[0] == -math.inf
        return self.valid_range if is_unbounded else super()._around(prediction, margins)

    def intervals(self, forecasts: list[float], xs: Sequence[Any] | None) -> list[Margins]:
        """The low and the high end for each of the forecasts that have just been made."""
        return list(map(self._around, forecasts, self.margins(forecasts, xs)))

    def margins(self, forecasts: list[float], xs: Sequence[Any] | None) -> list[Margins]:
        """Our own forecaster says how its errors grow. Any other is probed for its response."""
        usable = None if xs is None else [self.answering(x or {})[1] for x in xs]
        model, past = self._answering_model(), self._past()
        if series := series_of(model):
            growths = series.error_growths(usable or [{}] * len(forecasts))
            return self.errors.margins_grown(self._level, past, growths)
        return self.errors.margins_ahead(
            self._level, past, response(model, forecasts, usable, past)
        )

    def interval(self, prediction: Any) -> Margins:
        """For `predict_one`, by the errors that were known when its forecast was made."""
        if self.horizon == 1:
            series, x = series_of(self.model), self._said[0] if self._said else {}
            is_after_gap = series and series.steps_until(x) > 1
            return (
                self.intervals([prediction], [x])[0]
                if is_after_gap
                else super().interval(prediction)
            )
        return self._interval_ahead(prediction, self.horizon - 1)

    @property
    def farthest_interval(self) -> Margins | None:
        return self._interval_ahead(self.farthest, 0) if self.ahead else None

    def _interval_ahead(self, forecast: Any, age: int) -> Margins:
        errors = self.errors_ahead if self.errors_ahead.values else self.errors
        known = len(errors.values) - min(age, len(errors.values) // 4)
        return self._around(
            forecast, errors.margins(self._level, Past(errors.values, known, (), errors.peaks))
        )

    def _forecast(self, horizon: int, xs: list[Any] | None) -> tuple[list[float], bool]:
        """The values, and whether the first is the model's own for its features."""
        model, shift = self._answering_model(), self._shift
        usable = None if xs is None else [self.answering(x)[1] for x in xs]
        try:
            values = [y + shift for y in model.forecast(horizon, usable)]
        except IndexError:  # `HoltWinters` has not seen a whole season yet.
            return [self.last or 0.0] * horizon, False
        is_changed = xs and usable and usable[0] is not xs[0]
        return values, model is self.model and not (shift or is_changed)

    def _say(self, x: Any) -> tuple[Any, bool]:
        values, is_own = _river.without_learning(lambda x: self._forecast(1, [x]), x)
        return values[0], is_own

    @property
    def _shift(self) -> float:
        return self.level_shift.shift if self.steps and self._is_held(self.steps[-1]) else 0

    @property
    def _follows_held_events(self) -> bool:
        return bool(self._shift)

    def _note_error(self, event: Event, answer: Any, foreseen: Foreseen | None) -> None:
        if self.horizon > 1 and (forecast := self.predict_one(event.x)) is not None:
            self._keep_error(self.errors_ahead, event.y - forecast, event, self.horizon - 1)
        if answer and self.last is None:  # Nothing is known of what it was trained on.
            self.may_be_negative = True
        if answer or self.last is not None:  # An untrained model's 0 is no forecast.
            super()._note_error(event, answer, foreseen if self.horizon == 1 else None)

    @property
    def _all_errors(self) -> Sequence[Errors]:
        return self.errors, self.errors_ahead

    def pass_over(self, x: Any) -> None:
        """Take a step that has no value, and so is no event."""
        self.new_steps.append(_TimeStep(Event(own(x), None), last=self.last))
        self._teach_released(StepResult())

    def replace_model(self, model: Any) -> None:
        """An untrained model takes the steps from the oldest held value on. A trained one is past
        them, and to take them again would shift its season."""
        takes_steps = self.steps and not Scorer(model).answer(self._features_of(self.steps[-1]))
        origin = copy_of(model) if takes_steps else None
        super().replace_model(model)
        self.origin, self.level_shift = origin, LevelShift()
        self.ahead.clear()
        self.errors_ahead = Errors()
        if not takes_steps:
            self.steps.clear()
        self._play(model, self.steps)

    def problem(self, event: Event) -> str | None:
        if not isinstance(event.x, Mapping):
            return f"x must be a dictionary of features, not {type(event.x).__name__}"
        return super().problem(event)

    def _take(self, event: Event, foreseen: Foreseen | None) -> None:
        self._as_step(functools.partial(super()._take, foreseen=foreseen), event)

    def _trust(self, event: Event) -> None:
        self._as_step(super()._trust, event)

    def _as_step(self, take: Callable[[Event], None], event: Event) -> None:
        """An event that raises has not been taken."""
        event.x = own(event.x)
        self.new_steps.append(step := _TimeStep(event, last=self.last))
        try:
            take(event)
        except BaseException:
            self.new_steps.remove(step)
            raise
        if len(self.steps) >= _STEPS_PER_PLACE * self.gate.settings["capacity"]:
            self.gate.make_room(max(0, len(self.gate.held) - 1))

    def _teach_copy(self, event: Event) -> None:
        """The copy takes its steps in `_warm_up`."""

    def _teach(self, released: list[Event], taught: Taught, restarts: bool) -> None:
        """After an interrupt, the steps that were not finished are still new."""
        model, fresh = self.model, set(released)
        new = [_learned(step) if step.event in fresh else step for step in self.new_steps]
        if late := fresh.difference([step.event for step in new]):
            taught |= self._retake([event for event in released if event in late])
        if self.origin is None and any(map(self._is_held, new)):
            self.origin = copy_of(model)
        self._warm_up(new)
        for step in new:
            self._note_surprise(step)
        errors = self._play(model, new)
        self.new_steps = []
        self.steps.extend(new)
        values = [event.y for event in released] + [s.event.y for s in new if s.fate == "on trial"]
        if not self.may_be_negative and min(values, default=0) < 0:
            self._fix_verdict()
            self.may_be_negative = True
        for event in released:
            taught.setdefault(event, errors.get(event))
        if restarts:
            teachers.restart_annealing([model, self.origin])
        self._forget_settled_steps()
        self._look_ahead(len(new))

    def _retake(self, late: list[Event]) -> Taught:
        """Rebuild the model with values that were held. Until that is done, nothing changes."""
        if due := {step.event for step in self.steps}.intersection(late):
            steps = [_learned(step) if step.event in due else step for step in self.steps]
            errors = self._play(rebuilt := copy_of(self.origin), steps)
            self.model.__dict__ = vars(rebuilt)  # The user and the gate hold on to this object.
            self.steps = collections.deque(steps)
        return {event: errors.get(event) if event in due else TooLate(_REPLACED) for event in late}

    def _gain(self, events: Sequence[Event], copy: Callable[[Any], Any]) -> float:
        """The steps since the oldest held value are taken again, with these values and without."""
        errors = []
        for released in (set(), set(events)):
            model, total = copy(self.model if self.origin is None else self.origin), 0.0
            for step in self.steps:
                if step.event.y is not None and _soundness.quantity_problem(step.event.y) is None:
                    total += Scorer(model)(self._features_of(step), step.event.y)
                self._play(model, [_learned(step) if step.event in released else step])
            errors.append(total)
        return errors[0] - errors[1]

    def _note_surprise(self, step: _TimeStep) -> None:
        event = step.event
        is_held = self._is_held(step) and event.suspicion == "target" and self._follows_runs
        if not (is_held or self.level_shift.latest):
            return
        if event.explanation and event.explanation.prediction is not None:
            forecast = event.explanation.prediction
        elif step.fate == "learned":
            forecast = self._scorer.answer(event.x)
        else:
            return
        self.level_shift.take(event.y, forecast, is_held=is_held, is_in_run=step.fate == "on trial")

    def _is_held(self, step: _TimeStep) -> bool:
        return self.gate.holds(step.event)

    def _forget_settled_steps(self) -> None:
        """Keep the steps from the oldest held one on."""
        steps = self.steps
        self.last = next((s.event.y for s in reversed(steps) if s.fate != "suspect"), self.last)
        if self.origin is None or not any(map(self._is_held, steps)):
            self.origin = None
            steps.clear()
        while steps and not self._is_held(steps[0]):
            self._play(self.origin, [steps[0]])
            steps.popleft()

    def _look_ahead(self, steps: int) -> None:
        if self.horizon > 1 and steps and self.last is not None:
            with contextlib.suppress(Exception):  # The step itself has been taken.
                self.ahead.extend(self.forecast(self.horizon, None)[-1:] * steps)

    def _follow(self, trial: Trial | None) -> None:
        """Mark the trial's steps. In the warm-up, `_teach` has a copy take them, which answers."""
        is_warming_up = self.gate.rule.state == "warming_up"
        if trial is None or trial.is_new or not is_warming_up:
            self.copy = None
        if trial is None or trial.is_erratic:
            return
        tried = set(trial.events)
        for step in (*self.steps, *self.new_steps) if is_warming_up else self.new_steps:
            if step.event in tried or (trial.is_new and step.fate == "on trial"):
                step.fate = "on trial" if step.event in tried else "suspect"

    def _warm_up(self, new: list[_TimeStep]) -> None:
        if self.gate.rule.state == "warming_up" and self.gate.adaptive and self.origin:
            steps = new if self.copy else [*self.steps, *new]
            self.copy = self.copy or ModelCopy(copy_of(self.origin), True, True)
            self._play(self.copy.model, steps, learns=("learned", "on trial"))

    def _play(
        self, model: Any, steps: Iterable[_TimeStep], learns: Container[str] = ("learned",)
    ) -> dict[Event, Exception]:
        errors = {}
        for step in steps:
            try:
                if step.fate in learns:
                    self._teach_one(model, step.event)
                else:
                    self._stand_in(model, step)
            except Exception as error:
                errors[step.event] = error
        return errors

    def _features_of(self, step: _TimeStep) -> Any:
        return self.gate.sanitized(self._usable(step.event.x))

    def _stand_in(self, model: Any, step: _TimeStep) -> None:
        event, x = step.event, self._features_of(step)
        if event.suspicion == "feature":
            model.learn_one(y=event.y, x=x)
            return
        value = Scorer(model).answer(x)
        # An untrained model forecasts 0, which is no value of the series.
        if not value or _soundness.number_problem(value):
            has_begun = self.gate.rule.state != "warming_up" or model is not self.model
            value = step.last if has_begun else None
        elif step.last is not None:  # Forecasts from forecasts can run away.
            rule, last = self.gate.adaptive, step.last
            band = rule.limits.target if rule else (last, last, last)
            low, _, high = including(band, last - reach(band), last + reach(band))
            value = max(low, min(value, high))
        if value is not None and (series := series_of(model)):
            series.stand_in(x, float(value))
        elif value is not None:
            model.learn_one(y=value, x=x)

    def _teach_one(self, model: Any, event: Event) -> None:
        model.learn_one(y=event.y, x=event.x)  # A pipeline takes `x` first.
