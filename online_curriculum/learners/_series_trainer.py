"""Teaches a forecaster, which must take every step once and in order, whatever the gate decides.

The model's own forecast stands in for a value that is not admitted. While one is held, a copy from
before it is kept, with the steps since. If it is released, the model is rebuilt from those.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, Literal

from online_curriculum import _soundness, teachers
from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate import Event, GateCore, Trial, copy_of, own
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._inputs import Inputs
from online_curriculum.learners._level_shift import LevelShift
from online_curriculum.learners._trainer import Taught
from online_curriculum.models import series_of

# Rebuilding takes time, so a value is held for at most this many steps for each place in the gate.
_STEPS_PER_PLACE = 2
_REPLACED = "the model was replaced by one that has already passed this step"


class TooLate(Exception):
    """Why a released event cannot be learned any more. It is rejected, but nothing has failed."""


@dataclasses.dataclass(slots=True)
class _TimeStep:
    """One step of the series: its event, and whether the model learns it or stands in for it."""

    event: Event
    # A value on trial is held, but the rule finds it like its neighbours.
    fate: Literal["suspect", "on trial", "learned"] = "suspect"
    # The latest value before it that was not suspect.
    last: float | None = None


def _learned(step: _TimeStep) -> _TimeStep:
    return _TimeStep(step.event, "learned", step.last)


class SeriesTrainer(Part):
    """A forecaster's `Trainer`. It calls `on_negative` before it notes a first negative value."""

    stored_as = "series trainer"

    def __init__(
        self, model: Any, gate: GateCore, inputs: Inputs, on_negative: Callable[[], None]
    ) -> None:
        self._model, self._gate, self._inputs, self._on_negative = model, gate, inputs, on_negative
        # In the warm-up, a copy that has taken the plausible values, and answers.
        self.copy: ModelCopy | None = None
        # The model as it was before the oldest held value, and the steps that it has taken since.
        self.origin: Any = None
        self.steps: collections.deque[_TimeStep] = collections.deque()
        # The steps that no model has taken yet.
        self.new_steps: list[_TimeStep] = []
        # The latest value that was not suspect.
        self.last: float | None = None
        self.may_be_negative = False
        self.level_shift = LevelShift()
        # The shift that a flush has left, which stands until the next step.
        self.final_shift = 0.0

    def to_state(self) -> dict[str, Any]:
        state = super().to_state()
        for key in ("steps", "new_steps"):
            state[key] = [(step.event, step.fate, step.last) for step in state[key]]
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        steps = {key: [_TimeStep(*step) for step in state[key]] for key in ("steps", "new_steps")}
        super().restore({**state, **steps})

    def take_over(self, old: SeriesTrainer) -> None:
        """Go on with the series of the model that ours replaces.

        An untrained model takes the steps from the oldest held value on. A trained one is past
        them, and to take them again would shift its season.
        """
        self.new_steps, self.last = old.new_steps, old.last
        self.may_be_negative = old.may_be_negative
        if old.steps and not Scorer(self._model).answer(self._features_of(old.steps[-1])):
            self.origin, self.steps = copy_of(self._model), old.steps
            self._play(self._model, self.steps)

    @property
    def shift(self) -> float:
        """What to add to the model's forecasts, for a change that it has not learned yet."""
        is_held = self.steps and self._is_held(self.steps[-1])
        return self.level_shift.shift if is_held else self.final_shift

    def keep_shift(self) -> None:
        """Go on adding the present shift to forecasts after a flush, until the next step.

        A flush drops a held run, but the series is still at that run's level.
        """
        self.final_shift = self.shift

    @property
    def follows_held_events(self) -> bool:
        return bool(self.shift)

    @property
    def has_floor(self) -> bool:
        """Whether the series has begun, and has never been negative."""
        return self.last is not None and not self.may_be_negative

    @property
    def room(self) -> int:
        """How many values could now be learned at once: none unless the last step was simple."""
        follows_held_value = self.level_shift.latest or (
            self.steps and self._is_held(self.steps[-1])
        )
        if self.last is None or self.new_steps or follows_held_value or self.final_shift:
            return 0
        return max(0, _STEPS_PER_PLACE * self._gate.ledger.capacity - len(self.steps))

    def note_learned(self, xs: Sequence[Any], ys: Sequence[float]) -> None:
        """The model has learned these values at once. While one is held, they are steps too."""
        if self.steps:
            for x, y, last in zip(xs, ys, [self.last, *ys], strict=False):
                self.steps.append(_TimeStep(Event(own(x), y, index=-1), "learned", last))
        self.last = ys[-1]

    def pass_over(self, x: Any) -> None:
        """Queue a step that has no value, and so is no event."""
        self.new_steps.append(_TimeStep(Event(own(x), None), last=self.last))

    def offer(self, event: Event, take: Callable[[Event], None]) -> None:
        """Queue a step for a new event, unless `take` raises."""
        event.x = own(event.x)
        self.new_steps.append(step := _TimeStep(event, last=self.last))
        try:
            take(event)
        except BaseException:
            self.new_steps.remove(step)
            raise
        if len(self.steps) >= _STEPS_PER_PLACE * self._gate.ledger.capacity:
            self._gate.make_room(max(0, len(self._gate.ledger.waiting) - 1))

    def teach(self, released: list[Event], taught: Taught, restarts: bool) -> None:
        """Take the queued steps. After an interrupt, those that were not finished stay queued."""
        model, fresh = self._model, set(released)
        new = [_learned(step) if step.event in fresh else step for step in self.new_steps]
        if new or (self.steps and self.steps[-1].event in fresh):
            self.final_shift = 0.0
        if late := fresh.difference([step.event for step in new]):
            taught |= self._retake([event for event in released if event in late])
        if self.origin is None and any(map(self._is_held, new)):
            self.origin = copy_of(model)
        self._warm_up(new)
        for step in new:
            self._note_residual(step)
        errors = self._play(model, new)
        self.new_steps = []
        self.steps.extend(new)
        values = [event.y for event in released] + [s.event.y for s in new if s.fate == "on trial"]
        if not self.may_be_negative and min(values, default=0) < 0:
            self._on_negative()
            self.may_be_negative = True
        for event in released:
            taught.setdefault(event, errors.get(event))
        if restarts:
            teachers.restart_annealing([model, self.origin])
        self._forget_settled_steps()

    def teach_copy(self, event: Event) -> None:
        """Nothing is needed here, since the copy takes its steps together with the model."""

    def follow(self, trial: Trial | None) -> None:
        """Mark the steps of the rule's trial. In the warm-up, a copy takes them as real."""
        is_warming_up = self._gate.is_warming_up
        if trial is None or trial.is_new or not is_warming_up:
            self.copy = None
        if trial is None or trial.is_erratic:
            return
        tried = set(trial.events)
        for step in (*self.steps, *self.new_steps) if is_warming_up else self.new_steps:
            if step.event in tried or (trial.is_new and step.fate == "on trial"):
                step.fate = "on trial" if step.event in tried else "suspect"

    def gain(self, events: Sequence[Event], copy: Callable[[Any], Any]) -> float:
        """How much smaller the errors since the oldest held value are with these values."""
        errors = []
        for released in (set(), set(events)):
            model, total = copy(self._model if self.origin is None else self.origin), 0.0
            for step in self.steps:
                if step.event.y is not None and _soundness.quantity_problem(step.event.y) is None:
                    total += Scorer(model)(self._features_of(step), step.event.y)
                self._play(model, [_learned(step) if step.event in released else step])
            errors.append(total)
        return errors[0] - errors[1]

    def _retake(self, late: list[Event]) -> Taught:
        """Rebuild the model with values that were held. Until that is done, nothing changes."""
        if due := {step.event for step in self.steps}.intersection(late):
            steps = [_learned(step) if step.event in due else step for step in self.steps]
            errors = self._play(rebuilt := copy_of(self.origin), steps)
            self._model.__dict__ = vars(rebuilt)  # The user and the gate hold on to this object.
            self.steps = collections.deque(steps)
        return {event: errors.get(event) if event in due else TooLate(_REPLACED) for event in late}

    def _note_residual(self, step: _TimeStep) -> None:
        """Tell the level shift how far a value was from the model's own forecast."""
        event = step.event
        is_held = self._is_held(step) and event.suspicion == "target" and self._gate.follows_runs
        if not (is_held or self.level_shift.latest):
            return
        if event.explanation and event.explanation.prediction is not None:
            forecast = event.explanation.prediction
        elif step.fate == "learned":
            forecast = Scorer(self._model).answer(event.x)
        else:
            return
        self.level_shift.take(event.y, forecast, is_held=is_held, is_in_run=step.fate == "on trial")

    def _is_held(self, step: _TimeStep) -> bool:
        return self._gate.ledger.holds(step.event)

    def _forget_settled_steps(self) -> None:
        """Move the origin on to the oldest held value, and keep only the steps from there."""
        steps = self.steps
        self.last = next((s.event.y for s in reversed(steps) if s.fate != "suspect"), self.last)
        if self.origin is None or not any(map(self._is_held, steps)):
            self.origin = None
            steps.clear()
        while steps and not self._is_held(steps[0]):
            self._play(self.origin, [steps[0]])
            steps.popleft()

    def _warm_up(self, new: list[_TimeStep]) -> None:
        """In the warm-up, have the copy take these steps. A new copy takes all so far."""
        if self._gate.is_warming_up and self._gate.adaptive and self.origin:
            steps = new if self.copy else [*self.steps, *new]
            self.copy = self.copy or ModelCopy(copy_of(self.origin), True, True)
            self._play(self.copy.model, steps, learns=("learned", "on trial"))

    def _play(
        self, model: Any, steps: Iterable[_TimeStep], learns: Container[str] = ("learned",)
    ) -> dict[Event, Exception]:
        """Take a model through steps, learning those whose fate is in `learns` and standing in for
        the others. Returns the exception of each event that it failed on."""
        errors = {}
        for step in steps:
            try:
                if step.fate in learns:
                    self._inputs.teach(model, step.event)
                else:
                    self._stand_in(model, step)
            except Exception as error:
                errors[step.event] = error
        return errors

    def _features_of(self, step: _TimeStep) -> Any:
        return self._inputs.usable(step.event.x)

    def _stand_in(self, model: Any, step: _TimeStep) -> None:
        """Take a step with the model's forecast for a suspect value, or with typical features."""
        event, x = step.event, self._features_of(step)
        if event.suspicion == "feature":
            model.learn_one(y=event.y, x=x)
            return
        value = Scorer(model).answer(x)
        # An untrained model forecasts 0, which is no value of the series.
        if not value or _soundness.number_problem(value):
            has_begun = not self._gate.is_warming_up or model is not self._model
            value = step.last if has_begun else None
        elif step.last is not None:  # Forecasts from forecasts can run away.
            rule = self._gate.adaptive
            value = rule.within_reach(value, step.last) if rule else step.last
        if value is not None and (series := series_of(model)):
            series.stand_in(x, float(value))
        elif value is not None:
            model.learn_one(y=value, x=x)
