"""A learner's workings. One step takes an event and returns what happened to it.

    check -> score -> gate -> teach what was released -> callbacks -> StepResult

A step keeps the errors of the model and the callbacks in its result, so that a stream goes on.
With `raises`, as for `learn_one`, the first error ends the step and goes to the caller instead.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from online_curriculum import _arguments, _river, _soundness, teachers
from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.difficulty import Loss
from online_curriculum.gate import (
    GATE_SETTINGS,
    Event,
    GateCore,
    OrdinaryBounds,
    Report,
    Trial,
    checked_settings,
)
from online_curriculum.learners._checks import FeatureCheck, label_problem, weight_problem
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._divergence import ABSURD, DivergenceWatch
from online_curriculum.learners._result import StepResult
from online_curriculum.learners._weights import Weights

# With "model", these are the keys of a core's `settings`.
SETTINGS = (*GATE_SETTINGS, "when_invalid", "restart_annealing")
CALLBACKS = ("on_drop", "on_change")
_NUMBERS = frozenset({float, int, np.float64})
_LABELS = frozenset({str, int, np.int64, np.bool_})


class TooLate(Exception):
    """Why a released event cannot be learned any more. It is rejected, but nothing has failed."""


class LearnerCore(Part):
    """`settings` are the learner's arguments as they were given. The gate's follow from them."""

    stored_as = "learner"
    # A user's subclass of a learner may do anything, so no compiled loop can stand in for it.
    is_of_subclass = False

    def __init__(self, settings: dict[str, Any], gate: GateCore) -> None:
        self.settings, self.gate = settings, gate
        gate.expect = self._expect
        self.attach()
        self._meet(settings["model"])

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
        if not core.copy and core.gate.rule.state == "warming_up":
            core._rebuild_copy()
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

    @property
    def divergence(self) -> str | None:
        return self.watch.message

    @property
    def is_copy_answering(self) -> bool:
        return bool(self.copy and self.copy.answers)

    # Predicting

    def predict(self, x: Any, kwargs: dict[str, Any]) -> Any:
        """A regressor's prediction."""
        rule = self.gate.adaptive
        if rule and not (kwargs or self.copy) and rule.limits.fit(x):
            self._answer = self._predicted = prediction = self.model.predict_one(x)
            self._asked = x.copy()
            return prediction
        model, x = self.answering(x)
        self._predicted = prediction = model.predict_one(x, **kwargs)
        return prediction

    def predict_proba(self, x: Any, kwargs: dict[str, Any]) -> Any:
        rule = self.gate.adaptive
        if rule and not (kwargs or self.copy) and rule.limits.fit(x):
            answer = self.model.predict_proba_one(x)
            if isinstance(answer, dict):  # An active learner's is a pair.
                self._asked, self._answer = x.copy(), dict(answer)
            return answer
        model, x = self.answering(x)
        return model.predict_proba_one(x, **kwargs)

    def answering(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        model = self.copy.model if self.copy and self.copy.answers else self.model
        x = x if _soundness.plainly_valid(x) else _soundness.usable_features(x)
        return model, self.gate.sanitized(x, model is not self.model)

    # The steps

    def step(
        self, x: Any, y: Any, tag: Any = None, kwargs: Any = None, raises: bool = False
    ) -> StepResult:
        result = StepResult(self.gate.seen)
        try:
            if not kwargs and self.learns_at_once(x, y, tag):
                return result
        except Exception as error:
            result.error = error
        else:
            event = Event(x, y, kwargs or {}, tag)
            if raises:
                self._take(event)
            elif failure := self.gate.attempt(self._take, event):
                # To stop would be to meet the same event again after every restart.
                self.gate.reject_new(event, "error", self._explain(failure))
                result.error = failure
        return self._conclude(result, raises)

    def trust(self, event: Event) -> StepResult:
        """Learn an event past the gate. This raises."""
        result = StepResult(self.gate.seen)
        self._trust(event)
        return self._conclude(result, raises=True)

    def reject(self, x: Any, y: Any, tag: Any, kind: str, problem: str) -> StepResult:
        self.gate.reject_new(event := Event(x, y, tag=tag), kind, problem)
        return self._conclude(StepResult(event.index))

    def skip(self, x: Any, y: Any, tag: Any) -> StepResult:
        self.gate.drop_new(event := Event(x, y, tag=tag), "skipped")
        return self._conclude(StepResult(event.index))

    def close_window(self, raises: bool = False) -> StepResult:
        return self._settle(self.gate.close_window, raises)

    def flush(self, raises: bool = False) -> StepResult:
        return self._settle(self.gate.flush, raises)

    def overrule(
        self, indices: Iterable[int] | None, reason: str | None, raises: bool = False
    ) -> StepResult:
        """Drop held events for a reason, or release them. An index that is not held raises."""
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

    # The short cut for ordinary events: in Python, and as `_fast.ShortCut` for the compiled loop

    def learns_at_once(self, x: Any, y: Any, tag: Any = None) -> bool:
        """An ordinary event that has just been predicted costs a few comparisons."""
        asked, loss = self._asked, self._loss
        if not (asked and loss and type(x) is dict and x == asked):
            return False
        gate, watch, is_watched = self.gate, self.watch, self._is_watched
        if not (type(y) in _NUMBERS if is_watched else self._is_plain_label(y)):
            return False
        miss = loss(self._answer, y)
        if (is_watched and miss > ABSURD * watch.largest) or not gate.passes(asked, y, miss):
            return False
        self._asked = None
        try:
            self.model.learn_one(x, y)
        except BaseException as error:
            event = Event(dict(x), y, tag=tag, index=gate.seen - 1)
            if isinstance(error, Exception):
                gate.take_back(event, "error", str(error))
            else:
                gate.put_back([event])
            raise
        if is_watched and (watch.streak or abs(y) > watch.largest):
            watch.admit([y])
        return True

    @property
    def obstacle(self) -> str | None:
        if self.is_of_subclass:
            return "the learner is a subclass"
        if not self.gate.adaptive or self.settings["difficulty"] is not None:
            return "it needs the gate, with its adaptive pacing and its own score"
        return None

    @property
    def has_callbacks(self) -> bool:
        return bool(self.gate.on_drop or self.gate.on_change)

    def plain_bands(self) -> Mapping[Any, Any] | None:
        rule = self.gate.adaptive
        return rule.limits.features if rule and not self.copy else None

    def ordinary_bounds(self) -> OrdinaryBounds | None:
        if self.copy or not self._loss:
            return None
        if self._is_watched:
            highest_error = ABSURD * self.watch.largest
            return self.gate.ordinary_bounds(highest_error) if highest_error else None
        return None if self.settings["valid_target"] else self.gate.ordinary_bounds(math.inf)

    def admit(self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float]) -> None:
        self.gate.admit(xs, ys, scores)
        self._asked = None
        if self._is_watched:
            self.watch.admit(ys)

    # Checking

    def problem(self, event: Event) -> str | None:
        """Why the model cannot learn `event`, if it cannot."""
        if problem := self.target_problem(event.y):
            return f"the target {problem}"
        if event.kwargs and (problem := weight_problem(event.kwargs)):
            return problem
        return self._feature_problem(event)

    def target_problem(self, y: Any) -> str | None:
        if self._scorer.classifies:
            return label_problem(self.model, y)
        return _soundness.quantity_problem(y)

    def _feature_problem(self, event: Event) -> str | None:
        return self.features.problem(self.model, event, self._teach_one)

    def _is_plain_label(self, y: Any) -> bool:
        if y is True or y is False:
            return True
        return type(y) in _LABELS and not (self.settings["valid_target"] or self.target_problem(y))

    def _is_valid(self, event: Event) -> bool:
        if problem := self.problem(event):
            if self.settings["when_invalid"] == "raise":
                raise ValueError(f"{problem}; fix the event, or pass when_invalid='reject'")
            self.gate.reject_new(event, "invalid", problem)
        return not problem

    # Settings

    @classmethod
    def _checked(cls, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The core's settings, and its gate's."""
        _arguments.choice("when_invalid", given["when_invalid"], ("raise", "reject"))
        model, score = given["model"], given["difficulty"]
        # A clone must score with its own model, not with a copy of this one.
        if isinstance(score, Loss) and score.model is model:
            score = None
        settings = {name: given[name] for name in ("model", *SETTINGS)} | {"difficulty": score}
        if score is not None:
            return settings, checked_settings(given)
        of_gate = checked_settings({**given, "difficulty": Loss(model)})
        return settings, of_gate | {"difficulty": cls._default_score(model)}

    @staticmethod
    def _default_score(model: Any) -> Callable[[Any, Any], float]:
        return Loss(model)

    def _meet(self, model: Any) -> None:
        """Start afresh on all that is about the model."""
        self.model, self._scorer, self._weights = model, Scorer(model), Weights(model)
        self.picks_likeliest = self._scorer.classifies and _river.picks_likeliest(model)
        self.features, self.watch = FeatureCheck(), DivergenceWatch()
        self.copy: ModelCopy | None = None
        # The ordinary features last predicted and the answer, unless the model has learned since.
        self._asked: dict[Any, Any] | None = None
        self._answer: Any = None
        # A regressor's latest prediction, for the watch, if the gate's score is not its error.
        self._predicted: Any = None
        self._diverged_on: Any = None
        self._read_settings()

    def _read_settings(self) -> None:
        self._is_watched = not self._scorer.classifies
        self._loss = self._scorer.loss if self.settings["difficulty"] is None else None
        self._follows_runs = not (self.gate.adaptive and self.gate.settings["pacing"].wait)

    # A step's first half moves events in the gate

    def _take(self, event: Event) -> None:
        if not self._is_valid(event) or self.gate.drops_for_range(event):
            return
        # An event that has just been predicted need not be predicted again.
        if self._asked and self._loss and type(event.x) is dict and event.x == self._asked:
            score = self._loss(self._answer, event.y)
        else:
            score = self.gate.score(event.x, event.y)
        trial = self.gate.take(event, score)
        if trial or self.copy:
            self._follow(trial)
        if self._is_watched and self._loss:
            self.watch.begin(score)
        if self._is_watched and event.explanation is None:
            self._watch(event)

    def _trust(self, event: Event) -> None:
        if self._is_valid(event):
            self.gate.release_new(event)
            if self.copy:
                with contextlib.suppress(Exception):  # The real model's error is the one reported.
                    self._teach_one(self.copy.model, event)

    def _settle(self, settle: Callable[[], None], raises: bool) -> StepResult:
        result = StepResult()
        if self.gate.rule.state == "warming_up":  # This ends it.
            self.copy = None
        if raises:
            settle()
        else:
            result.error = self.gate.attempt(settle)
        return self._conclude(result, raises)

    def _expect(self, x: Any) -> Any:
        is_known = self._asked and type(x) is dict and x == self._asked
        return self._scorer.expected(self._answer) if is_known else self._scorer.expect(x)

    def _watch(self, event: Event) -> None:
        """The warning waits until the step is whole, since a filter may turn it into an error."""
        predicted, self._predicted = self._predicted, None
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
        self._teach_released(result)
        if self._diverged_on is not None:
            x, self._diverged_on = self._diverged_on, None
            try:
                self.watch.warn(self.model, x, aloud=self._warns)
            except Warning as warning:
                result.error = result.error or warning
        if not raises:
            result.callback_error = gate.report_all(reports)
        elif result.error:
            gate.report()
            raise result.error
        if result.index is not None and (held := gate.held_event(result.index)):
            result.status, result.explanation = "held", held.explanation
        if reports:
            result.take_reports(reports)
        return result

    def _teach_released(self, result: StepResult) -> None:
        """Teach them all, even if the model raises on some. An interrupt leaves the rest held."""
        gate, failed = self.gate, []
        released, result.released = gate.take_ready(), (learned := [])
        restarts = gate.take_drift() and self.settings["restart_annealing"]
        try:
            for event, error in self._teach(released, restarts):
                if error is None:
                    learned.append(event)
                    continue
                failed.append(event)
                if isinstance(error, TooLate):
                    gate.take_back(event, "late", str(error))
                else:
                    gate.take_back(event, "error", str(error))
                    result.error = result.error or error
        except BaseException:
            settled = {*learned, *failed}
            gate.put_back([event for event in released if event not in settled])
            raise
        finally:
            self._asked = None

    def _teach(
        self, released: list[Event], restarts: bool
    ) -> Iterator[tuple[Event, Exception | None]]:
        """Yield each event once the model has had it, with the model's error."""
        if restarts:
            teachers.restart_annealing(self.model)
        for event in released:
            try:
                self._teach_one(self.model, event)
            except Exception as error:
                yield event, error
            else:
                yield event, None

    def _teach_one(self, model: Any, event: Event) -> None:
        if event.kwargs or event.weight != 1.0:
            model.learn_one(event.x, event.y, **self._weights.keywords(event))
        else:
            model.learn_one(event.x, event.y)

    # The copy that answers while events are held

    def _rebuild_copy(self) -> None:
        """What the copy has learned may have been settled. Learning cannot be undone."""
        self.copy = self._asked = None
        if self.gate.adaptive:
            self._follow(self.gate.adaptive.new_trial())

    def _follow(self, trial: Trial | None) -> None:
        """Keep the copy in step with the rule's trial."""
        is_warming_up = self.gate.rule.state == "warming_up"
        if trial is None or not (is_warming_up or self._follows_runs):
            self.copy = None
            return
        if trial.is_new:
            self.copy = ModelCopy.of(self.model, is_warming_up)
        if self.copy:
            self.copy.race(trial, self._compare, self._teach_one)

    def _compare(self, copy: Any, event: Event) -> tuple[Any, float, float]:
        """The real model's answer, its loss, and the copy's loss."""
        of_copy = Scorer(copy)(event.x, event.y)
        answer = self._scorer.answer(self.gate.sanitized(event.x))
        return answer, self._scorer.loss(answer, event.y), of_copy
