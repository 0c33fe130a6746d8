"""A learner's workings: check, score, gate, teach. As in the gate, a step only queues reports."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from online_curriculum import _river, _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.gate import Event
from online_curriculum.gate._core import Core
from online_curriculum.gate._records import own
from online_curriculum.gate._rule import Trial
from online_curriculum.learners import _weights
from online_curriculum.learners._copy import Understudy
from online_curriculum.learners._feature_check import FeatureCheck
from online_curriculum.pacing import SelfPaced
from online_curriculum.teachers import _restart

if TYPE_CHECKING:
    from online_curriculum.learners._learner import Learner

_NUMBERS = frozenset({float, int, np.float64})


class Tutor:
    def __init__(
        self, learner: Learner, gate: Core, target_problem: Callable[[Any], str | None]
    ) -> None:
        self.learner, self.gate, self.target_problem = learner, gate, target_problem
        model, pacing, scorer = learner.model, gate.settings["pacing"], Scorer(learner.model)
        self._loss = scorer.loss if learner.difficulty is None else None
        self._has_short_cut = not scorer.classifies
        self._adaptive = gate.adaptive
        self._follows_runs = not (gate.adaptive and pacing.wait)
        self._uses_w = _weights.uses_weights(model)
        self._uses_paced_weight = _weights.uses_fractional_weights(model)
        self._drifts = 0
        self._features = FeatureCheck()
        self._understudy: Understudy | None = None
        # The ordinary features last predicted and the answer, unless the model has learned since.
        self.asked: dict[Any, Any] | None = None
        self.answer: Any = None

    def to_state(self) -> dict[str, Any]:
        copy = self._understudy and self._understudy.to_state()
        return {"drifts": self._drifts, "features": self._features.to_state(), "copy": copy}

    def restore(self, state: dict[str, Any]) -> None:
        self._drifts = state["drifts"]
        self._features.restore(state["features"])
        if state["copy"]:
            self._understudy = Understudy(**state["copy"])
        elif self._adaptive and (opening := self._adaptive.opening) and opening.tried:
            self._rehearse(Trial(opening.tried, is_new=True))

    def warn_if_weights_are_lost(self) -> None:
        if isinstance(self.gate.settings["pacing"], SelfPaced) and not self._uses_paced_weight:
            self._warn_of_unused("self-paced weights, so it learns each admitted event in full")

    def is_plain(self, x: Any) -> bool:
        """Whether the model itself answers, and `x` can reach it as it is."""
        rule = self._adaptive
        return rule is not None and not self._understudy and rule.limits.fit(x)

    def ready(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        understudy, real = self._understudy, self.learner.model
        model = understudy.model if understudy and understudy.answers else real
        x = x if _soundness.plainly_valid(x) else _soundness.usable_features(x)
        if self._adaptive:
            x = self._adaptive.tamed(x if type(x) is dict else own(x), model is not real)
        return model, x

    def learns_at_once(self, x: Any, y: Any, tag: Any = None) -> bool:
        """An ordinary event that a regressor has just predicted costs a few comparisons."""
        asked, loss, gate = self.asked, self._loss, self.gate
        if not (asked and loss and self._has_short_cut and type(y) in _NUMBERS):
            return False
        if not (type(x) is dict and x == asked and gate.passes(asked, y, loss(self.answer, y))):
            return False
        self.asked = None
        try:
            self.learner.model.learn_one(x, y)
        except Exception as error:
            gate.ledger.take_back(Event(x, y, tag=tag, index=gate.ledger.seen - 1), str(error))
            raise
        return True

    def take(self, event: Event) -> None:
        if problem := self.problem(event):
            if self.learner.when_invalid == "raise":
                raise ValueError(f"{problem}; fix the event, or pass when_invalid='reject'")
            self.gate.ledger.refuse(event, "invalid", problem)
            return
        # An event that has just been predicted need not be predicted again.
        if self.asked and self._loss and type(event.x) is dict and event.x == self.asked:
            score = self._loss(self.answer, event.y)
        else:
            score = self.gate.score(event.x, event.y)
        trial = self.gate.take(event, score)
        if trial or self._understudy:
            self._rehearse(trial)

    def close_window(self) -> None:
        self._end_warm_up()
        self.gate.close_window()

    def flush(self) -> None:
        self._end_warm_up()
        self.gate.flush()

    def problem(self, event: Event) -> str | None:
        """Why the model cannot learn `event`, if it cannot."""
        if problem := self.target_problem(event.y):
            return f"the target {problem}"
        if event.kwargs:
            w = event.kwargs.get("w", 1.0)
            if not (isinstance(w, numbers.Real) and 0 <= float(w) <= _soundness.LARGEST):
                return f"w must be a finite number of at least 0, not {w!r}"
        if _soundness.plainly_valid(event.x):
            self._features.example = own(event.x)
            return None
        return self._features.problem(self.learner.model, event, self._teach_one)

    def teach(self, released: list[Event]) -> Exception | None:
        """Learn all of `released`, even if the model raises on some. Return the first error."""
        model, ledger, failure = self.learner.model, self.gate.ledger, None
        if self.learner.restart_annealing and self._drifts != ledger.drifts:
            self._drifts = ledger.drifts
            _restart.restart_annealing(model)
        for event in released:
            try:
                self._teach_one(model, event)
            except Exception as error:
                ledger.take_back(event, str(error))
                failure = failure or error
        self.asked = None
        return failure

    def _end_warm_up(self) -> None:
        if self.gate.rule.state == "warming_up":
            self._understudy = None

    def _rehearse(self, trial: Trial | None) -> None:
        """Keep the copy of the model in step with the rule's trial."""
        assert self._adaptive
        model, is_opening = self.learner.model, self._adaptive.state == "warming_up"
        if trial is None or not (is_opening or self._follows_runs):
            self._understudy = None
            return
        if trial.is_new:
            self._understudy = Understudy.of(model, is_opening)
        if self._understudy:
            self._understudy.learn(trial, model, self._adaptive.tamed, self._teach_one)

    def _teach_one(self, model: Any, event: Event) -> None:
        if not event.kwargs and event.weight == 1.0:
            model.learn_one(event.x, event.y)
            return
        kwargs = dict(event.kwargs)
        if event.weight != 1.0 and self._uses_paced_weight:
            kwargs["w"] = kwargs.get("w", 1.0) * event.weight
        if not self._uses_w and kwargs.pop("w", 1.0) != 1.0:
            self._warn_of_unused("sample weights, so w has no effect")
        model.learn_one(event.x, event.y, **kwargs)

    def _warn_of_unused(self, what: str) -> None:
        warnings.warn(f"{_river.final_step(self.learner.model)} cannot use {what}", stacklevel=4)
