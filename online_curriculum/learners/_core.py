"""A learner's workings. One step takes an event and returns what happened to it.

    check -> score -> gate -> teach what was released -> callbacks -> StepResult

A step keeps the errors of the model and the callbacks in its result, so that a stream goes on.
With `raises`, as for `learn_one`, the first error ends the step and goes to the caller instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from online_curriculum import _arguments, _soundness, teachers
from online_curriculum.difficulty import Loss
from online_curriculum.gate import (
    GATE_SETTINGS,
    Event,
    GateCore,
    Report,
    checked_settings,
)
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._gated_model import Foreseen
from online_curriculum.learners._result import StepResult
from online_curriculum.learners._verdict import REJECTED, JudgingModel
from online_curriculum.pacing import new_pacing

# With "model", these are the keys of a core's `settings`.
SETTINGS = (*GATE_SETTINGS, "when_invalid", "restart_annealing", "confidence_level")
CALLBACKS = ("on_drop", "on_change")
# The events that the model has had so far, each with its error. It outlasts an interrupt.
Taught = dict[Event, Exception | None]


class TooLate(Exception):
    """Why a released event cannot be learned any more. It is rejected, but nothing has failed."""


class LearnerCore(JudgingModel):
    stored_as = "learner"

    def __init__(self, settings: dict[str, Any], gate: GateCore) -> None:
        super().__init__(settings, gate)
        self.attach()

    @classmethod
    def new(cls, given: Mapping[str, Any]) -> Self:
        settings, of_gate = cls._checked(given)
        core = cls(settings, GateCore(of_gate))
        core.gate.on_drop, core.gate.on_change = given["on_drop"], given["on_change"]
        core._weights.warn_if_lost(settings["pacing"])
        return core

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        parts = dict(state)
        core = cls(parts["settings"], GateCore.from_state(parts.pop("gate")))
        core.copy = parts["copy"] and ModelCopy(**parts["copy"])
        core.restore(parts)
        if not core.copy:  # An older format may have held events without one.
            core._rebuild_copy()
            if core.copy:  # Until the next event, it answers as it did when it was stored.
                core.copy.answers = core.gate.rule.state == "warming_up"
        return core

    def attach(
        self,
        target_name: str | None = None,
        warns: bool = True,
        explain: Callable[[Exception], str] = str,
    ) -> None:
        """Say what to call the target, whether to warn aloud, and how to word an error."""
        self.gate.target_name = target_name or self.gate.target_name
        self._warns, self._explain = warns, explain

    def step(
        self,
        x: Any,
        y: Any,
        tag: Any = None,
        kwargs: Any = None,
        raises: bool = False,
        foreseen: Foreseen | None = None,
    ) -> StepResult:
        result = StepResult()
        result.index = self.gate.seen
        if self._foreseen and not foreseen:
            foreseen = self._recall(x)
        try:
            if not kwargs and self.learns_at_once(x, y, tag, foreseen):
                return result
        except Exception as error:
            result.error = error
        else:
            event = Event(x, y, kwargs or {}, tag)
            if raises:
                self._take(event, foreseen)
            elif failure := self.gate.attempt(self._take, event, foreseen):
                # To stop would be to meet the same event again after every restart.
                self.gate.reject_new(event, "error", self._explain(failure))
                result.error, self._last = failure, REJECTED
        return self._conclude(result, raises)

    def trust(self, event: Event) -> StepResult:
        """Learn an event past the gate. This raises."""
        self._fix_verdict()
        result = self._next_result()
        self._trust(event)
        return self._conclude(result, raises=True)

    def reject(self, x: Any, y: Any, tag: Any, kind: str, problem: str) -> StepResult:
        result = self._next_result()
        self.gate.reject_new(Event(x, y, tag=tag), kind, problem)
        self._last = REJECTED
        return self._conclude(result)

    def skip(self, x: Any, y: Any, tag: Any) -> StepResult:
        result = self._next_result()
        self.gate.drop_new(Event(x, y, tag=tag), "skipped")
        self._last = REJECTED
        return self._conclude(result)

    def close_window(self, raises: bool = False) -> StepResult:
        return self._settle(self.gate.close_window, raises)

    def flush(self, raises: bool = False) -> StepResult:
        return self._settle(self.gate.flush, raises)

    def overrule(
        self, indices: Iterable[int] | None, reason: str | None, raises: bool = False
    ) -> StepResult:
        """Drop held events for a reason, or release them. An index that is not held raises."""
        self._fix_verdict()
        if events := self.gate.chosen(indices):
            self.gate.overrule(events, reason)
            self._rebuild_copy()
        return self._conclude(StepResult(), raises)

    def configure(
        self, changes: Mapping[str, Any], of_model: Any = None, raises: bool = False
    ) -> StepResult:
        """Change the settings, and the model's. If one is bad, none of ours changes."""
        settings, of_gate = self._checked({**self.settings, **changes})
        if settings["difficulty"] is None and self.settings["difficulty"] is None:
            of_gate["difficulty"] = self.gate.settings["difficulty"]
        self._fix_verdict()
        if of_model:
            self.model.mutate(of_model)
        self.settings = settings
        if changes.keys() & GATE_SETTINGS:
            self.gate.configure(of_gate)
            self._read_settings()
            self._rebuild_copy()
        if "pacing" in changes:
            self._weights.warn_if_lost(settings["pacing"])
        for name in changes.keys() & CALLBACKS:
            setattr(self.gate, name, changes[name])
        return self._conclude(StepResult(), raises)

    def replace_model(self, model: Any) -> None:
        gate, has_own_score = self.gate, self.settings["difficulty"] is not None
        score = {} if has_own_score else {"difficulty": self._default_score(model)}
        gate.configure(gate.settings | score)
        self.settings = self.settings | {"model": model}
        self._meet(model)

    @classmethod
    def _checked(cls, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The core's settings, and its gate's."""
        _arguments.choice("when_invalid", given["when_invalid"], ("raise", "reject"))
        if not (_soundness.number(level := given["confidence_level"]) and 0 < level < 1):
            raise ValueError(
                f"confidence_level must be above 0 and below 1, such as 0.95, not {level!r}"
            )
        model, score = given["model"], given["difficulty"]
        # A clone must score with its own model, not with a copy of this one.
        if isinstance(score, Loss) and score.model is model:
            score = None
        settings = {name: given[name] for name in ("model", *SETTINGS)}
        settings |= {"difficulty": score, "pacing": new_pacing(given["pacing"])}
        given = {**given, "pacing": settings["pacing"]}
        if score is not None:
            return settings, checked_settings(given)
        of_gate = checked_settings({**given, "difficulty": Loss(model)})
        return settings, of_gate | {"difficulty": cls._default_score(model)}

    @staticmethod
    def _default_score(model: Any) -> Callable[[Any, Any], float]:
        return Loss(model)

    # A step's first half moves events in the gate

    def _next_result(self) -> StepResult:
        result = StepResult()
        result.index = self.gate.seen
        return result

    def _take(self, event: Event, foreseen: Foreseen | None) -> None:
        if problem := self.problem(event):
            self._refuse(event, problem)
            self._last = REJECTED
            return
        answer, is_own = self._answer_to(event.x)
        last = answer, event.y, self._past()
        if self.gate.drops_for_range(event):
            self._last = last
            return
        score = self._score_of(event, answer, is_own)
        trial = self.gate.take(event, score)
        self._last = last
        self._note_error(event, answer, foreseen)
        if trial or self.copy:
            self._follow(trial)
        if self._is_watched and self._loss and not self.watch.largest:
            self.watch.begin(score)
        if self._is_watched and event.explanation is None:
            self._watch(event, answer)

    def _trust(self, event: Event) -> None:
        if problem := self.problem(event):
            self._refuse(event, problem)
        else:
            self.gate.release_new(event)
            self._teach_copy(event)

    def _refuse(self, event: Event, problem: str) -> None:
        if self.settings["when_invalid"] == "raise":
            raise ValueError(f"{problem}; fix the event, or pass when_invalid='reject'")
        self.gate.reject_new(event, "invalid", problem)

    def _settle(self, settle: Callable[[], None], raises: bool) -> StepResult:
        self._fix_verdict()
        result = StepResult()
        if self.gate.rule.state == "warming_up":  # This ends it.
            self.copy = None
        if raises:
            settle()
        else:
            result.error = self.gate.attempt(settle)
        return self._conclude(result, raises)

    def _watch(self, event: Event, predicted: Any) -> None:
        """The warning waits until the step is whole, since a filter may turn it into an error."""
        if self._loss or predicted is not None:
            miss = event.score if self._loss else self._scorer.loss(predicted, event.y)
            if self.watch.has_diverged(miss, event.y):
                self._diverged_on = event.x

    # Its second half teaches the model and calls the callbacks

    def _conclude(self, result: StepResult, raises: bool = False) -> StepResult:
        gate = self.gate
        reports: list[Report] = []
        if raises:  # If a callback does, the released events wait for the next step.
            gate.report(reports)
        has_rejected = self._teach_released(result)
        if self._diverged_on is not None:
            x, self._diverged_on = self._diverged_on, None
            try:
                self.watch.warn(self.model, x, aloud=self._warns)
            except Warning as warning:
                result.error = result.error or warning
        if not raises:
            result.callback_error = gate.report_all(reports)
        elif has_rejected or result.error:
            gate.report(reports)
            if result.error:
                raise result.error
        if result.index is not None and (held := gate.held_event(result.index)):
            result.status, result.explanation = "held", held.explanation
        result.window, result.fault = gate.closed_window, gate.fault
        gate.closed_window = gate.fault = None
        if reports:
            result.take_reports(reports)
            self._settle_errors((), result.unlearned)
        return result

    def _teach_released(self, result: StepResult) -> bool:
        """Teach them all, and say if the model failed on any. An interrupt leaves the rest held."""
        gate = self.gate
        taught: Taught = {}
        result.released = released = gate.take_ready()
        self._settle_errors(released, ())
        try:
            self._teach(released, taught, gate.take_drift() and self.settings["restart_annealing"])
        finally:
            self._asked = self._said = None
            if is_amiss := len(taught) < len(released) or any(taught.values()):
                self._correct_books(result, taught)
        return is_amiss

    def _teach(self, released: list[Event], taught: Taught, restarts: bool) -> None:
        if restarts:
            teachers.restart_annealing(self.model)
        for event in released:
            try:
                self._teach_one(self.model, event)
                taught[event] = None
            except Exception as error:
                taught[event] = error

    def _correct_books(self, result: StepResult, taught: Taught) -> None:
        self.gate.put_back([event for event in result.released if event not in taught])
        result.released = [event for event, error in taught.items() if not error]
        for event, error in taught.items():
            if isinstance(error, TooLate):
                self.gate.take_back(event, "late", str(error))
            elif error:
                self.gate.take_back(event, "error", str(error))
                result.error = result.error or error
