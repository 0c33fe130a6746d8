"""A forecaster's workings. Its model takes every step once and in order, whatever the gate decides.

The model's own forecast stands in for a value that is not admitted. While one is held, a copy from
before it is kept, with the steps since. If it is released, the model is rebuilt from those.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import numbers
from collections.abc import Callable, Container, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from online_curriculum import _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.gate import Event
from online_curriculum.gate._adaptive._band import including, reach
from online_curriculum.gate._adaptive._run import FAR
from online_curriculum.gate._adaptive._stuck import is_code
from online_curriculum.gate._core import Core
from online_curriculum.gate._records import own
from online_curriculum.gate._rule import TARGET, Trial
from online_curriculum.learners._copy import ModelCopy, copy_of
from online_curriculum.learners._surprises import Surprises
from online_curriculum.learners._tutor import Tutor

if TYPE_CHECKING:
    from online_curriculum.learners._learner import Learner

# Under the commands, each row costs as many forecasts.
MAX_HORIZON = 1000
# Rebuilding takes time, so a value is held for at most this many steps for each place in the gate.
_STEPS_PER_PLACE = 2


@dataclasses.dataclass(slots=True)
class _Step:
    event: Event
    # A value on trial is held, but the rule finds it like its neighbours.
    fate: Literal["suspect", "on trial", "learned"] = "suspect"
    # The latest value before it that was not suspect.
    last: float | None = None


class SeriesTutor(Tutor):
    def __init__(
        self, learner: Learner, gate: Core, target_problem: Callable[[Any], str | None]
    ) -> None:
        super().__init__(learner, gate, target_problem)
        self._origin: Any = None
        self._steps: collections.deque[_Step] = collections.deque()
        # The steps that no model has taken yet.
        self._new: list[_Step] = []
        self._last: float | None = None
        self._surprises = Surprises()
        # For the commands: the forecasts made so many steps ahead, oldest first.
        self._ahead: collections.deque[float] = collections.deque(maxlen=1)

    def to_state(self) -> dict[str, Any]:
        series = {
            "origin": self._origin,
            "steps": [(step.event, step.fate, step.last) for step in self._steps],
            "last": self._last,
            "ahead": self._ahead,
            "surprises": self._surprises.to_state(),
        }
        return super().to_state() | {"series": series}

    def restore(self, state: dict[str, Any]) -> None:
        series = state["series"]
        self._origin, self._last, self._ahead = series["origin"], series["last"], series["ahead"]
        self._steps.extend(_Step(*step) for step in series["steps"])
        self._surprises.restore(series["surprises"])
        super().restore(state)

    @property
    def horizon(self) -> int:
        return self._ahead.maxlen or 1

    @horizon.setter
    def horizon(self, steps: int) -> None:
        if steps != self.horizon:
            self._ahead = collections.deque(maxlen=steps)

    @property
    def farthest(self) -> float | None:
        """The forecast for `horizon` steps after the latest, if that is more than one."""
        return self._ahead[-1] if self._ahead else None

    def predict_one(self, x: Any) -> float | None:
        """What was forecast for the next step, `horizon` steps before it, if anything was known."""
        if self.horizon > 1:
            return self._ahead[0] if len(self._ahead) == self.horizon else None
        [value] = self.forecast(1, [x])
        return value if value or self._last is not None else None

    def forecast(self, horizon: int, xs: Iterable[Any] | None) -> list[float]:
        model, _ = self.ready({})
        shift = self._surprises.shift if self._steps and self._is_held(self._steps[-1]) else 0
        try:
            tamed = None if xs is None else [self.ready(x or {})[1] for x in xs]
            return [y + shift for y in model.forecast(horizon, tamed)]
        except IndexError:  # `HoltWinters` has not seen a whole season yet.
            return [self._last or 0.0] * horizon

    def take(self, event: Event) -> None:
        with self._as_step(event):
            if not self._drops_as_code(event):
                super().take(event)

    def trust(self, event: Event) -> None:
        with self._as_step(event):
            if self._is_valid(event):
                self.gate.ledger.count(event)
                self.gate.ledger.release(event)

    def pass_over(self, x: Any) -> None:
        """Take a step that has no value, and so is no event."""
        self._new.append(_Step(Event(own(x), None), last=self._last))
        self.teach([])

    def problem(self, event: Event) -> str | None:
        if problem := self.target_problem(event.y):
            return f"the target {problem}"
        if not isinstance(event.x, Mapping):
            return f"x must be a dictionary of features, not {type(event.x).__name__}"
        return _soundness.feature_problem(event.x)

    def teach(self, released: list[Event]) -> Exception | None:
        model, ledger = self.learner.model, self.gate.ledger
        new, self._new, fresh = self._new, [], set(released)
        is_late = bool(fresh - {step.event for step in new})
        for step in (*self._steps, *new) if is_late else new:
            step.fate = "learned" if step.event in fresh else step.fate
        errors: dict[Event, Exception] = {}
        if is_late:
            rebuilt = copy_of(self._origin)
            errors = self._play(rebuilt, self._steps)
            model.__dict__ = vars(rebuilt)  # The user and the gate hold on to this object.
        if self._origin is None and any(map(self._is_held, new)):
            self._origin = copy_of(model)
        self._warm_up(new)
        for step in new:
            self._note_surprise(step)
        errors |= self._play(model, new)
        self._restart_after_drift([model, self._origin])
        self._remember(new)
        self._look_ahead(len(new))
        failures = [(event, errors[event]) for event in released if event in errors]
        for event, error in failures:
            ledger.take_back(event, str(error))
        if self._diverged_on is not None:
            x, self._diverged_on = self._diverged_on, None
            self.watch.warn(model, x, aloud=self.warns_aloud)
        return failures[0][1] if failures else None

    @contextlib.contextmanager
    def _as_step(self, event: Event) -> Any:
        """An event that raises has not been taken."""
        event.x = own(event.x)
        self._new.append(step := _Step(event, last=self._last))
        try:
            yield
        except BaseException:
            self._new.remove(step)
            raise
        self._make_room()

    def _drops_as_code(self, event: Event) -> bool:
        """Beside wide swings, the rule takes -9999 for a real level. It knows a farther one."""
        gate, y = self.gate, event.y
        if not (isinstance(event.y, numbers.Real) and y < 0):
            return False
        if not gate.adaptive or gate.settings["valid_target"] or self.problem(event):
            return False
        band = gate.adaptive.limits.target
        is_far = y < min(band[0], 0) - 2 * FAR * reach(band) and not gate.adaptive.warm_up
        if is_far or not is_code(y):
            return False
        event.score = Scorer(self.learner.model)(gate.tamed(event.x), y)
        if event.score < -y / 2:
            return False
        gate.ledger.count(event)
        gate.explain(event, (TARGET, y, None, None))
        gate.ledger.drop(event, "target")
        return True

    def _note_surprise(self, step: _Step) -> None:
        event = step.event
        is_held = self._is_held(step) and event.suspicion == "target" and self._follows_runs
        if not (is_held or self._surprises.latest):
            return
        if event.explanation and event.explanation.prediction is not None:
            forecast = event.explanation.prediction
        elif step.fate == "learned":
            forecast = Scorer(self.learner.model).answer(event.x)
        else:
            return
        self._surprises.take(event.y, forecast, is_held=is_held, is_in_run=step.fate == "on trial")

    def _make_room(self) -> None:
        ledger = self.gate.ledger
        if len(self._steps) >= _STEPS_PER_PLACE * ledger.capacity and (oldest := ledger.oldest()):
            ledger.settle(oldest, ledger.when_full, "capacity")

    def _is_held(self, step: _Step) -> bool:
        """One that has been released still waits while a callback offers other events."""
        ledger = self.gate.ledger
        return ledger.held.get(step.event.index) is step.event or step.event in ledger.ready

    def _remember(self, new: list[_Step]) -> None:
        """Keep the steps from the oldest held one on."""
        steps = self._steps
        steps.extend(new)
        self._last = next((s.event.y for s in reversed(steps) if s.fate != "suspect"), self._last)
        if not (self.gate.ledger.held or self.gate.ledger.ready):
            self._origin = None
            steps.clear()
        while steps and not self._is_held(steps[0]):
            self._play(self._origin, [steps.popleft()])

    def _look_ahead(self, steps: int) -> None:
        if self.horizon > 1 and steps and self._last is not None:
            with contextlib.suppress(Exception):  # The step itself has been taken.
                self._ahead.extend(self.forecast(self.horizon, None)[-1:] * steps)

    def _rehearse(self, trial: Trial | None) -> None:
        """Mark the trial's steps. In the warm-up, `teach` has a copy take them, which answers."""
        is_warming_up = self.gate.rule.state == "warming_up"
        if trial is None or trial.is_new or not is_warming_up:
            self._copy = None
        if trial is None or trial.is_erratic:
            return
        tried = set(trial.events)
        for step in (*self._steps, *self._new) if is_warming_up else self._new:
            if step.event in tried or (trial.is_new and step.fate == "on trial"):
                step.fate = "on trial" if step.event in tried else "suspect"

    def _warm_up(self, new: list[_Step]) -> None:
        if self.gate.rule.state == "warming_up" and self.gate.adaptive and self._origin:
            steps = new if self._copy else [*self._steps, *new]
            self._copy = self._copy or ModelCopy(copy_of(self._origin), True, True)
            self._play(self._copy.model, steps, learns=("learned", "on trial"))

    def _play(
        self, model: Any, steps: Iterable[_Step], learns: Container[str] = ("learned",)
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

    def _stand_in(self, model: Any, step: _Step) -> None:
        event = step.event
        x = self.gate.tamed(_soundness.usable_features(event.x))
        if event.suspicion == "feature":
            model.learn_one(event.y, x)
            return
        value = Scorer(model).answer(x)
        # An untrained model forecasts 0, which is no value of the series.
        if not value or _soundness.number_problem(value):
            has_begun = self.gate.rule.state != "warming_up" or model is not self.learner.model
            value = step.last if has_begun else None
        elif step.last is not None:  # Forecasts from forecasts can run away.
            rule, last = self.gate.adaptive, step.last
            band = rule.limits.target if rule else (last, last, last)
            low, _, high = including(band, last - reach(band), last + reach(band))
            value = max(low, min(value, high))
        if value is not None:
            model.learn_one(value, x)

    def _teach_one(self, model: Any, event: Event) -> None:
        model.learn_one(event.y, event.x)
