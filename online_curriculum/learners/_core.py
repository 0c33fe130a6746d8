"""A learner's workings. One step takes an event and returns what happened to it.

    check -> answer -> score -> gate -> teach what was released -> callbacks -> StepResult

The core leads each step, and each of its parts does one thing.

    inputs      checks that the model can take an event
    answers     predicts, with the model or a copy of it
    gate        holds, releases or drops the event
    trainer     teaches what is released
    intervals   keeps the errors, and gives intervals by them; `forecasts` does so for steps ahead
    verdicts    says what was made of the event
    watch       notices a model that diverges
    short_cut   does all this for an ordinary event, in a few comparisons

A step keeps the errors of the model and the callbacks in its result, so that a stream goes on.
With `raises`, as for `learn_one`, the first error ends the step and goes to the caller instead.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from online_curriculum._store import Part
from online_curriculum.gate import GATE_SETTINGS, Event, GateCore, Report, Unlearned
from online_curriculum.learners._answers import Answers
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._divergence import DivergenceWatch
from online_curriculum.learners._forecasts import Forecasts
from online_curriculum.learners._inputs import Inputs
from online_curriculum.learners._intervals import Foreseen, Intervals
from online_curriculum.learners._result import StepResult
from online_curriculum.learners._series_trainer import SeriesTrainer, TooLate
from online_curriculum.learners._settings import CALLBACKS, Task, checked, default_score
from online_curriculum.learners._several_targets import SeveralTargets
from online_curriculum.learners._short_cut import ShortCut
from online_curriculum.learners._trainer import Taught, Trainer
from online_curriculum.learners._verdict import REJECTED, Verdict, Verdicts


class LearnerCore(Part):
    """All of a learner's state and steps. `settings` are its arguments as they were given."""

    stored_as = "learner"

    def __init__(self, task: Task, settings: dict[str, Any], gate: GateCore) -> None:
        self._task, self.settings, self.gate = task, settings, gate
        self._build_parts()
        self.attach()

    @classmethod
    def new(cls, task: Task, given: Mapping[str, Any]) -> Self:
        """The core of an untrained learner, given its arguments."""
        settings, of_gate = checked(task, given)
        core = cls(task, settings, GateCore(of_gate))
        for name in CALLBACKS:
            setattr(core.gate.callbacks, name, given[name])
        core.inputs.weights.warn_if_lost(settings["pacing"])
        return core

    def to_state(self) -> dict[str, Any]:
        state = super().to_state()
        for part in self._stored_parts:
            state |= part.to_state()
        return state

    @classmethod
    def from_state(cls, task: Task, state: dict[str, Any]) -> Self:
        core = cls(task, state["settings"], GateCore.from_state(state["gate"]))
        core.watch.restore(state.get("watch", {}))
        core.trainer.copy = state["copy"] and ModelCopy(**state["copy"])
        for part in core._stored_parts:
            part.restore(state)
        if not core.trainer.copy:  # The gate may hold events that no copy was stored for.
            core._rebuild_copy()
            if copy := core.trainer.copy:  # Until the next event, it answers as it did before.
                copy.answers = core.gate.is_warming_up
        return core

    @property
    def _stored_parts(self) -> Iterable[Part]:
        return filter(None, (self.inputs, self.trainer, self.intervals, self.forecasts))

    # Settings

    def attach(
        self,
        target_name: str | None = None,
        warns: bool = True,
        explain: Callable[[Exception], str] = str,
    ) -> None:
        """Say what to call the target, whether to warn aloud, and how to word an error."""
        self.gate.explainer.target_name = target_name or self.gate.explainer.target_name
        self._warns, self._explain = warns, explain

    def configure(
        self, changes: Mapping[str, Any], of_model: Any = None, raises: bool = False
    ) -> StepResult:
        """Change the settings, and the model's. If one is bad, none of ours changes."""
        settings, of_gate = checked(self._task, {**self.settings, **changes})
        if settings["difficulty"] is None and self.settings["difficulty"] is None:
            of_gate["difficulty"] = self.gate.settings["difficulty"]
        self.verdicts.fix_latest()
        if of_model:
            self.model.mutate(of_model)
        self.settings = settings
        if is_for_gate := changes.keys() & GATE_SETTINGS:
            self.gate.configure(of_gate)
        self._read_settings()
        if is_for_gate:
            self._rebuild_copy()
        if "pacing" in changes:
            self.inputs.weights.warn_if_lost(settings["pacing"])
        for name in changes.keys() & CALLBACKS:
            setattr(self.gate.callbacks, name, changes[name])
        return self._conclude(StepResult(), raises)

    def replace_model(self, model: Any) -> None:
        """Go on with another model. The gate keeps its counts and its held events."""
        gate, has_own_score = self.gate, self.settings["difficulty"] is not None
        trainer, forecasts = self.trainer, self.forecasts
        score = {} if has_own_score else {"difficulty": default_score(self._task, model)}
        gate.configure(gate.settings | score)
        self.settings = self.settings | {"model": model}
        is_of_subclass = self.short_cut.is_of_subclass
        self._build_parts()
        self.short_cut.is_of_subclass = is_of_subclass
        if forecasts and self.forecasts:
            self.forecasts.horizon = forecasts.horizon
        if isinstance(trainer, SeriesTrainer) and isinstance(self.trainer, SeriesTrainer):
            self.trainer.take_over(trainer)

    def _build_parts(self) -> None:
        """Make new parts for the model in the settings. Only the gate stays as it is."""
        self.model = model = self.settings["model"]
        gate, task = self.gate, self._task
        self._targets = SeveralTargets(gate) if task == "several targets" else None
        self._is_number = task in ("number", "series")
        self.inputs = inputs = Inputs(model, gate, has_several_targets=bool(self._targets))
        series = SeriesTrainer(model, gate, inputs, self._fix_verdict) if task == "series" else None
        self.trainer = trainer = series or Trainer(model, gate, inputs, self._targets)
        self.answers = answers = Answers(model, gate, inputs, trainer)
        self.intervals = intervals = Intervals(gate, answers, trainer)
        self.forecasts = Forecasts(answers, intervals, series) if series else None
        self.verdicts = Verdicts(gate, answers, intervals, has_intervals=self._is_number)
        self.watch = DivergenceWatch()
        self.short_cut = ShortCut(
            model,
            gate,
            inputs,
            trainer,
            answers,
            intervals,
            self.verdicts,
            self.forecasts,
            self.watch,
        )
        gate.explainer.expect, gate.gain = answers.expect, trainer.gain
        # The features of the event that showed the model to diverge, until that is warned of.
        self._diverged_on: Any = None
        self._read_settings()

    def _read_settings(self) -> None:
        """Give the parts the settings that they use."""
        is_loss = self.settings["difficulty"] is None and not self._targets
        self._loss = self.short_cut.loss = self.answers.scorer.loss if is_loss else None
        self.answers.valid = self.gate.settings["valid_target"] if self._is_number else None
        self.intervals.level = float(self.settings["confidence_level"])

    # Steps

    def step(
        self,
        x: Any,
        y: Any,
        tag: Any = None,
        kwargs: Any = None,
        raises: bool = False,
        foreseen: Foreseen | None = None,
    ) -> StepResult:
        """Offer an event to the gate, and learn what it releases.

        `foreseen` is the prediction that was given for the event, if others were learned since.
        """
        result = StepResult()
        result.index = self.gate.ledger.seen
        if self.intervals.foreseen and not foreseen:
            foreseen = self.intervals.recall(x)
        try:
            if not kwargs and self.short_cut.learns(x, y, tag, foreseen):
                return result
        except Exception as error:
            result.error = error
        else:
            event, take = Event(x, y, kwargs or {}, tag), functools.partial(self._take, foreseen)
            if raises:
                self.trainer.offer(event, take)
            elif failure := self.gate.attempt(self.trainer.offer, event, take):
                result.error = failure
                # Unless the gate has it, it is rejected. A stream that stopped would meet it again.
                if self.gate.ledger.seen == result.index:
                    self._reject(event, "error", self._explain(failure))
        return self._conclude(result, raises)

    def judge(self, x: Any, y: Any) -> Verdict:
        """The verdict that `step` would give an event. Nothing changes."""
        example = self.inputs.features.example
        problem = self.inputs.problem(event := Event(x, y))
        self.inputs.features.example = example
        if problem and self.settings["when_invalid"] == "raise":
            raise ValueError(problem)
        if problem:
            return REJECTED
        answer, is_own = self.answers.to(event.x)
        found = self.gate.assess(event.x, event.y, self._score(event, answer, is_own))
        return self.verdicts.planned(answer, event.y, self.intervals.past(), found)()

    def trust(self, event: Event) -> StepResult:
        """Learn an event without asking the gate's rule. Any error is raised, as with `raises`."""
        self.verdicts.fix_latest()
        result = self._next_result()
        self.trainer.offer(event, self._trust)
        return self._conclude(result, raises=True)

    def reject(self, x: Any, y: Any, tag: Any, kind: str, problem: str) -> StepResult:
        """Count an event that its source has refused, and hand it back."""
        result = self._next_result()
        self._reject(Event(x, y, tag=tag), kind, problem)
        return self._conclude(result)

    def skip(self, x: Any, y: Any, tag: Any) -> StepResult:
        """Drop an event that the user has asked to leave out."""
        result, ledger = self._next_result(), self.gate.ledger
        ledger.drop(ledger.counted(Event(x, y, tag=tag)), "skipped")
        self.verdicts.latest = REJECTED
        return self._conclude(result)

    def pass_over(self, x: Any) -> None:
        """Let a forecaster take a step that has no value, and so is no event."""
        if isinstance(self.trainer, SeriesTrainer):
            self.trainer.pass_over(x)
            self._teach_released(StepResult())

    def close_window(self, raises: bool = False) -> StepResult:
        return self._settle(self.gate.close_window, raises)

    def flush(self, raises: bool = False) -> StepResult:
        if isinstance(self.trainer, SeriesTrainer):
            self.intervals.keep_streak()
            self.trainer.keep_shift()
        return self._settle(self.gate.flush, raises)

    def overrule(
        self, indices: Iterable[int] | None, reason: str | None, raises: bool = False
    ) -> StepResult:
        """Drop held events for a reason, or release them. An index that is not held raises."""
        self.verdicts.fix_latest()
        if events := self.gate.ledger.chosen(indices):
            self.gate.overrule(events, reason)
            self._rebuild_copy()
        return self._conclude(StepResult(), raises)

    # A step's first half moves events in the gate

    def _next_result(self) -> StepResult:
        """An empty result, with the index that the next event will get."""
        result = StepResult()
        result.index = self.gate.ledger.seen
        return result

    def _take(self, foreseen: Foreseen | None, event: Event) -> None:
        """Check a new event, score it, and have the gate judge it."""
        gate, targets = self.gate, self._targets
        if problem := self.inputs.problem(event):
            self._refuse(event, problem)
            return
        if is_starting := targets and gate.is_warming_up:
            targets.start_with(event)
        answer, is_own = self.answers.to(event.x)
        latest = answer, event.y, self.intervals.past()
        if gate.drops_for_range(event):
            self.verdicts.latest = latest
            return
        score = self._score(event, answer, is_own)
        trial = gate.take(event, score)
        self.verdicts.latest = latest
        if targets:
            targets.name_targets(gate.ledger.waiting.values() if is_starting else [event])
        else:
            (self.forecasts or self.intervals).note(event, answer, foreseen)
        if trial or self.trainer.copy:
            self.trainer.follow(trial)
        if self._is_number:
            self._watch(event, answer, score)

    def _score(self, event: Event, answer: Any, is_own: bool) -> float:
        """An event's score, which takes no further prediction if it is the loss of `answer`."""
        if is_own and self._loss and (self.gate.adaptive or self.settings["scale"]):
            return self._loss(answer, event.y)
        return self.gate.score(event.x, event.y)

    def _watch(self, event: Event, answer: Any, score: float) -> None:
        """Look for divergence. Its warning waits for the step's end, as a filter may raise it."""
        if self._loss and not self.watch.largest:
            self.watch.begin(score)
        if event.explanation is None and (self._loss or answer is not None):
            error = event.score if self._loss else self.answers.scorer.loss(answer, event.y)
            if self.watch.has_diverged(error, event.y):
                self._diverged_on = event.x

    def _trust(self, event: Event) -> None:
        """Check an event, and release it without a judgement."""
        if problem := self.inputs.problem(event):
            verdict = self.verdicts.latest
            self._refuse(event, problem)
            self.verdicts.latest = verdict
        else:
            self.gate.ledger.release(self.gate.ledger.counted(event))
            self.trainer.teach_copy(event)

    def _refuse(self, event: Event, problem: str) -> None:
        """Raise for an invalid event, or reject it, as the user has chosen."""
        if self.settings["when_invalid"] == "raise":
            raise ValueError(f"{problem}; fix the event, or pass when_invalid='reject'")
        self._reject(event, "invalid", problem)

    def _reject(self, event: Event, kind: str, problem: str) -> None:
        self.gate.ledger.reject(self.gate.ledger.counted(event), kind, problem)
        self.verdicts.latest = REJECTED

    def _settle(self, settle: Callable[[], None], raises: bool) -> StepResult:
        """Take a step of the gate that brings no new event."""
        self.verdicts.fix_latest()
        result = StepResult()
        if self.gate.is_warming_up:  # This ends it.
            self.trainer.copy = None
        if raises:
            settle()
        else:
            result.error = self.gate.attempt(settle)
        return self._conclude(result, raises)

    def _rebuild_copy(self) -> None:
        """Make the trial copy anew, since it cannot unlearn events that have been settled."""
        self.trainer.copy = None
        self.answers.forget()
        if self.gate.adaptive:
            self.trainer.follow(self.gate.adaptive.new_trial())

    def _fix_verdict(self) -> None:
        self.verdicts.fix_latest()

    # Its second half teaches the model and calls the callbacks

    def _conclude(self, result: StepResult, raises: bool = False) -> StepResult:
        """Teach what is released, deliver the reports, and fill in the result."""
        gate = self.gate
        reports: list[Report] = []
        try:
            self._teach_and_report(result, reports, raises)
        finally:
            if reports:
                result.take_reports(reports)
                self._settle_errors((), result.unlearned)
        if result.index is not None and (held := gate.ledger.held.get(result.index)):
            result.status, result.explanation = "held", held.explanation
        result.window, result.fault = gate.closed_window, gate.explainer.fault
        gate.closed_window = gate.explainer.fault = None
        return result

    def _teach_and_report(self, result: StepResult, reports: list[Report], raises: bool) -> None:
        """Teach the model and call the callbacks. Each report that they get is put in `reports`."""
        callbacks = self.gate.callbacks
        if raises:  # If a callback does, the released events wait for the next step.
            callbacks.report(reports)
        has_rejected = self._teach_released(result)
        if self._diverged_on is not None:
            x, self._diverged_on = self._diverged_on, None
            try:
                self.watch.warn(self.model, x, aloud=self._warns)
            except Warning as warning:
                result.error = result.error or warning
        if not raises:
            result.callback_error = callbacks.report_all(reports)
        elif has_rejected or result.error:
            callbacks.report(reports)
            if result.error:
                raise result.error

    def _teach_released(self, result: StepResult) -> bool:
        """Teach them all, and say if the model failed on any. An interrupt leaves the rest held."""
        ledger, trainer = self.gate.ledger, self.trainer
        taught: Taught = {}
        result.released = released = ledger.take_ready()
        steps = len(trainer.new_steps) if isinstance(trainer, SeriesTrainer) else 0
        if released:
            self._settle_errors(released, ())
        if self._targets:
            self._targets.update(released)
        try:
            trainer.teach(
                released, taught, ledger.take_drift() and self.settings["restart_annealing"]
            )
            if self.forecasts:
                self.forecasts.look_ahead(steps)
        finally:
            self.answers.forget()
            if is_amiss := len(taught) < len(released) or any(taught.values()):
                self._correct_books(result, taught)
        return is_amiss

    def _settle_errors(self, released: Sequence[Event], lost: Sequence[Unlearned]) -> None:
        """Add the residuals of `released` events to the intervals, and forget those of `lost`."""
        self.intervals.settle(self.intervals.errors, released, lost)
        if self.forecasts:
            self.intervals.settle(self.forecasts.errors_ahead, released, lost)

    def _correct_books(self, result: StepResult, taught: Taught) -> None:
        """Take back the released events that the model failed on, or that it never got."""
        ledger = self.gate.ledger
        ledger.put_back([event for event in result.released if event not in taught])
        result.released = [event for event, error in taught.items() if not error]
        for event, error in taught.items():
            if isinstance(error, TooLate):
                ledger.take_back(event, "late", str(error))
            elif error:
                ledger.take_back(event, "error", str(error))
                result.error = result.error or error
