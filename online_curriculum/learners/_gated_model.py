"""The half of a learner's core that deals with the model: who answers, and what it can learn."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from online_curriculum import _river, _soundness
from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate import (
    Event,
    GateCore,
    OrdinaryBounds,
    Trial,
    own,
)
from online_curriculum.learners._checks import FeatureCheck, label_problem, weight_problem
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._divergence import ABSURD, DivergenceWatch
from online_curriculum.learners._weights import Weights

_NUMBERS = frozenset({float, int, np.float64})
_LABELS = frozenset({str, int, np.int64, np.bool_})


class GatedModel(Part):
    """`settings` are the learner's arguments as they were given. The gate's follow from them."""

    # A user's subclass of a learner may do anything, so no compiled loop can stand in for it.
    is_of_subclass = False

    def __init__(self, settings: dict[str, Any], gate: GateCore) -> None:
        self.settings, self.gate = settings, gate
        gate.expect = self._expect
        self._meet(settings["model"])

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

    @property
    def divergence(self) -> str | None:
        return self.watch.message

    @property
    def is_copy_answering(self) -> bool:
        return self._answering_model() is not self.model

    # Predicting

    def predict(self, x: Any, kwargs: dict[str, Any]) -> Any:
        """A regressor's prediction."""
        rule = self.gate.adaptive
        if rule and not (kwargs or self.copy or rule.picky.answers) and rule.limits.fit(x):
            self._answer = self._predicted = prediction = self.model.predict_one(x)
            self._asked = x.copy()
            return prediction
        model, x = self.answering(x)
        self._predicted = prediction = model.predict_one(x, **kwargs)
        return prediction

    def predict_proba(self, x: Any, kwargs: dict[str, Any]) -> Any:
        rule = self.gate.adaptive
        if rule and not (kwargs or self.copy or rule.picky.answers) and rule.limits.fit(x):
            answer = self.model.predict_proba_one(x)
            if isinstance(answer, dict):  # An active learner's is a pair.
                self._asked, self._answer = x.copy(), dict(answer)
            return answer
        model, x = self.answering(x)
        return model.predict_proba_one(x, **kwargs)

    def answering(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        is_on_trial = bool(self.copy and self.copy.answers)
        x = x if _soundness.plainly_valid(x) else _soundness.usable_features(x)
        return self._answering_model(), self.gate.sanitized(x, is_on_trial)

    def _answering_model(self) -> Any:
        if self.copy and self.copy.answers:
            return self.copy.model
        rule = self.gate.adaptive
        return rule.picky.model if rule and rule.picky.answers else self.model

    def _expect(self, x: Any) -> Any:
        is_known = self._asked and type(x) is dict and x == self._asked
        return self._scorer.expected(self._answer) if is_known else self._scorer.expect(x)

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
        return rule.limits.features if rule and not (self.copy or rule.picky.answers) else None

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

    # What the model can learn, and how

    def problem(self, event: Event) -> str | None:
        """Why the model cannot learn `event`, if it cannot."""
        if problem := self.target_problem(event.y):
            return f"the target {problem}"
        if event.kwargs and (problem := weight_problem(event.kwargs)):
            return problem
        if _soundness.plainly_valid(event.x):
            self.features.example = own(event.x)
            return None
        return self.features.problem(self.model, event, self._teach_one)

    def target_problem(self, y: Any) -> str | None:
        if self._scorer.classifies:
            return label_problem(self.model, y)
        return _soundness.quantity_problem(y)

    def _is_plain_label(self, y: Any) -> bool:
        if y is True or y is False:
            return True
        return type(y) in _LABELS and not (self.settings["valid_target"] or self.target_problem(y))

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

    def _teach_copy(self, event: Event) -> None:
        if self.copy:
            with contextlib.suppress(Exception):  # The real model's error is the one reported.
                self._teach_one(self.copy.model, event)

    def _compare(self, copy: Any, event: Event) -> tuple[Any, float, float]:
        """The real model's answer, its loss, and the copy's loss."""
        of_copy = Scorer(copy)(event.x, event.y)
        answer = self._scorer.answer(self.gate.sanitized(event.x))
        return answer, self._scorer.loss(answer, event.y), of_copy
