"""The half of a learner's core that deals with the model: who answers, and what it can learn."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from online_curriculum import _river, _soundness
from online_curriculum._scoring import Scorer, plain_error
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
from online_curriculum.learners._errors import Errors
from online_curriculum.learners._weights import Weights
from online_curriculum.teachers import Array

_NUMBERS = frozenset({float, int, np.float64})
_LABELS = frozenset({str, int, np.int64, np.bool_})

# A prediction whose target comes late, and how many events the gate had seen when it was made.
Foreseen = tuple[Any, int]


class GatedModel(Part):
    """`settings` are the learner's arguments as they were given. The gate's follow from them."""

    # A user's subclass of a learner may do anything, so no compiled loop can stand in for it.
    is_of_subclass = False

    def __init__(self, settings: dict[str, Any], gate: GateCore) -> None:
        self.settings, self.gate = settings, gate
        gate.expect, gate.gain = self._expect, self._gain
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
        # Likewise for any other prediction, and whether it was the model's own for those features.
        self._said: tuple[Any, Any, bool] | None = None
        self._foreseen: dict[int | None, Foreseen] = {}
        self.errors = Errors()
        # The latest verdict, or until it is asked for, the answer, the target and the past errors.
        self._last: Any = None
        self._diverged_on: Any = None
        self._read_settings()

    def _read_settings(self) -> None:
        self._is_watched = not self._scorer.classifies
        self._valid = self.gate.settings["valid_target"] if self._is_watched else None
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
            self._answer = prediction = self.model.predict_one(x)
            self._asked = x.copy()
        else:
            model, usable = self.answering(x)
            prediction = model.predict_one(usable, **kwargs)
            if not kwargs:
                self._said = own(x), prediction, model is self.model and usable is x
        return self.within_range(prediction) if self._valid else prediction

    def predict_proba(self, x: Any, kwargs: dict[str, Any]) -> Any:
        rule = self.gate.adaptive
        if rule and not (kwargs or self.copy or rule.picky.answers) and rule.limits.fit(x):
            answer = self.model.predict_proba_one(x)
            if isinstance(answer, dict):  # An active learner's is a pair.
                self._asked, self._answer = x.copy(), dict(answer)
            return answer
        model, usable = self.answering(x)
        answer = model.predict_proba_one(usable, **kwargs)
        if isinstance(answer, dict) and not kwargs:
            self._said = own(x), dict(answer), model is self.model and usable is x
        return answer

    def classify(self, x: Any) -> tuple[Any, dict[Any, float]]:
        """A classifier's label and its probabilities."""
        if self.picks_likeliest:
            answer = self.predict_proba(x, {})
            return max(answer, key=answer.get) if answer else None, answer
        model, usable = self.answering(x)
        self._said = own(x), *self._say(x)
        return model.predict_one(usable), self._said[1]

    @property
    def valid_range(self) -> tuple[float, float]:
        low, high = self._valid or (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high

    def within_range(self, prediction: Any) -> Any:
        if not self._valid or _soundness.number(prediction) is None:
            return prediction
        low, high = self.valid_range
        return float(min(max(prediction, low), high))

    def answering(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        is_on_trial = bool(self.copy and self.copy.answers)
        return self._answering_model(), self.gate.sanitized(self._usable(x), is_on_trial)

    def _usable(self, x: Any) -> Any:
        if _soundness.plainly_valid(x):
            return x
        return self.features.usable(self.model, x, self._teach_one, self._typical)

    def _typical(self, names: Collection[Any]) -> dict[Any, Any]:
        example, rule = self.features.example or {}, self.gate.adaptive
        medians = rule.limits.typical(rule.limits.features.keys() & names) if rule else {}
        return {name: example.get(name, 0.0) for name in names} | medians

    def _answering_model(self) -> Any:
        if self.copy and self.copy.answers:
            return self.copy.model
        rule = self.gate.adaptive
        return rule.picky.model if rule and rule.picky.answers else self.model

    def _answer_to(self, x: Any) -> tuple[Any, bool]:
        """The learner's answer, and whether it is the model's own. One just given is used again."""
        try:
            if self._asked and type(x) is dict and x == self._asked:
                return self._answer, True
            if self._said and x == self._said[0]:
                return self._said[1:]
        except (TypeError, ValueError):  # Not every value can be compared.
            pass
        try:
            return self._say(x)
        except Exception:  # If the score needs an answer, it raises this too.
            return None, False

    def _say(self, x: Any) -> tuple[Any, bool]:
        model, usable = self.answering(x)
        scorer = self._scorer if model is self.model else Scorer(model)
        return scorer.answer(usable), model is self.model and usable is x

    def _score_of(self, event: Event, answer: Any, is_own: bool) -> float:
        if is_own and self._loss and (self.gate.adaptive or self.settings["scale"]):
            return self._loss(answer, event.y)
        return self.gate.score(event.x, event.y)

    def _expect(self, x: Any) -> Any:
        if (rule := self.gate.adaptive) and rule.picky.answers:
            return Scorer(rule.picky.model).expect(x)
        answer, is_own = self._answer_to(x) if self._asked else (None, False)
        return self._scorer.expected(answer) if is_own else self._scorer.expect(x)

    # The short cut for ordinary events: in Python, and as `_fast.ShortCut` for the compiled loop

    def learns_at_once(
        self, x: Any, y: Any, tag: Any = None, foreseen: Foreseen | None = None
    ) -> bool:
        """An ordinary event that has just been predicted costs a few comparisons."""
        asked, loss, answer = self._asked, self._loss, self._answer
        try:
            if not (asked and loss and type(x) is dict and x == asked):
                return False
        except (TypeError, ValueError):  # Not every value can be compared.
            return False
        gate, watch, is_watched = self.gate, self.watch, self._is_watched
        if not (type(y) in _NUMBERS if is_watched else self._is_plain_label(y)):
            return False
        miss = loss(answer, y)
        if (is_watched and miss > ABSURD * watch.largest) or not gate.passes(asked, y, miss):
            return False
        self._asked = self._said = None
        self._last = answer, y, None
        if is_watched and foreseen and foreseen[0] is not None:
            self.errors.note(y - foreseen[0], gate.seen - 1, gate.seen - 1 - foreseen[1])
        elif is_watched:
            self.errors.add(y - (self.within_range(answer) if self._valid else answer))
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
        if self.gate.admits_all or (self.gate.adaptive and self._loss):
            return None
        return "it needs the gate's adaptive pacing and its own score"

    @property
    def has_callbacks(self) -> bool:
        return bool(self.gate.on_drop or self.gate.on_change)

    def plain_bands(self) -> Mapping[Any, Any] | None:
        rule = self.gate.adaptive
        is_plain = rule and not (self.copy or rule.picky.answers)
        return rule.limits.plain_features if rule and is_plain else None

    def ordinary_bounds(self) -> OrdinaryBounds | None:
        if self.copy or self.watch.message:
            return None
        if self._is_watched:
            highest_error = ABSURD * self.watch.largest
            return self.gate.ordinary_bounds(highest_error) if highest_error else None
        return None if self.settings["valid_target"] else self.gate.ordinary_bounds(math.inf)

    def admit(
        self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float], answers: Array
    ) -> None:
        self.gate.admit(xs, ys, scores)
        self._asked = self._said = None
        last = float(answers[-1])
        self._last = last if self._is_watched else {last == 1: 1.0}, ys[-1], None
        if self._is_watched:
            self.watch.admit(ys)
            self.errors.extend(np.subtract(ys, answers, dtype=float))
        elif not self.gate.adaptive:
            self.errors.extend(np.array(scores))

    # What the model can learn, and how

    def problem(self, event: Event) -> str | None:
        """Why the model cannot learn `event`. If it can, the event is now as the model takes it."""
        if type(event.y) is not float:
            event.y = self._plain_target(event.y)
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

    def _plain_target(self, y: Any) -> Any:
        is_class = self._scorer.classifies and not isinstance(y, np.ndarray)
        return y if is_class else _soundness.plain(y)

    def _is_plain_label(self, y: Any) -> bool:
        if y is True or y is False:
            return True
        return type(y) in _LABELS and not (self.settings["valid_target"] or self.target_problem(y))

    def _teach_one(self, model: Any, event: Event) -> None:
        if event.kwargs or event.weight != 1.0:
            model.learn_one(event.x, event.y, **self._weights.keywords(event))
        else:
            model.learn_one(event.x, event.y)

    def _gain(self, events: Sequence[Event], copy: Callable[[Any], Any]) -> float:
        """By how much these held events would lower the model's error on the latest ones."""
        check, model = self.gate.release_check, self.model
        return check.gain_on_recent(model, copy(model), events, self._teach_one, self._plain_error)

    def _plain_error(self, model: Any, x: Any, y: Any) -> float:
        return plain_error(model, x, y)

    # The copy that answers while events are held

    def _rebuild_copy(self) -> None:
        """What the copy has learned may have been settled. Learning cannot be undone."""
        self.copy = self._asked = self._said = None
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
