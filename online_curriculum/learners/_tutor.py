"""A learner's workings: check, score, gate, teach. As in the gate, a step only queues reports."""

from __future__ import annotations

import contextlib
import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from online_curriculum import _arguments, _river, _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.difficulty import Loss
from online_curriculum.gate import Event, _settings
from online_curriculum.gate._core import Core
from online_curriculum.gate._records import own
from online_curriculum.gate._rule import Allowance, Trial
from online_curriculum.learners import _weights
from online_curriculum.learners._copy import ModelCopy
from online_curriculum.learners._divergence import Watch
from online_curriculum.learners._feature_check import FeatureCheck
from online_curriculum.pacing import SelfPaced
from online_curriculum.teachers import _restart

if TYPE_CHECKING:
    from online_curriculum.learners._learner import Learner

SETTINGS = (*_settings.NAMES, "when_invalid", "restart_annealing")
_NUMBERS = frozenset({float, int, np.float64})
_LABELS = frozenset({str, int, np.int64, np.bool_})


class Tutor:
    def __init__(
        self, learner: Learner, gate: Core, target_problem: Callable[[Any], str | None]
    ) -> None:
        self.learner, self.gate, self.target_problem = learner, gate, target_problem
        model = learner.model
        self._scorer = Scorer(model)
        self._is_watched = not self._scorer.classifies
        gate.expect = self._expect
        self._read_settings()
        self.watch, self.warns_aloud = Watch(), True
        # A regressor's latest prediction, for the watch, if the gate's score is not its error.
        self.predicted: Any = None
        self._uses_w = _weights.uses_weights(model)
        self._uses_paced_weight = _weights.uses_fractional_weights(model)
        self._drifts = 0
        self._diverged_on: Any = None
        self._features = FeatureCheck()
        self._copy: ModelCopy | None = None
        # The ordinary features last predicted and the answer, unless the model has learned since.
        self.asked: dict[Any, Any] | None = None
        self.answer: Any = None

    def to_state(self) -> dict[str, Any]:
        copy = self._copy and self._copy.to_state()
        return {
            "drifts": self._drifts,
            "features": self._features.to_state(),
            "copy": copy,
            "watch": self.watch.to_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._drifts = state["drifts"]
        self._features.restore(state["features"])
        self.watch.restore(state["watch"])
        if state["copy"]:
            self._copy = ModelCopy(**state["copy"])
        elif self._adaptive and self._adaptive.warm_up:
            self._renew_copy()

    @property
    def is_copy_answering(self) -> bool:
        return bool(self._copy and self._copy.answers)

    def configure(self, changes: Mapping[str, Any], of_model: Any = None) -> None:
        """Change the learner's settings, and the model's. If one is bad, none of ours changes."""
        learner, gate = self.learner, self.gate
        given = {name: getattr(learner, name) for name in SETTINGS} | dict(changes)
        _arguments.choice("when_invalid", given["when_invalid"], ("raise", "reject"))
        if isinstance(score := given["difficulty"], Loss) and score.model is learner.model:
            given["difficulty"] = score = None
        if score is None:
            score = (
                gate.settings["difficulty"] if learner.difficulty is None else Loss(learner.model)
            )
        settings = _settings.checked(given | {"difficulty": score})
        if of_model:
            learner.model.mutate(of_model)
        vars(learner).update({name: given[name] for name in changes})
        if changes.keys() & _settings.NAMES:
            gate.configure(settings)
            self._read_settings()
            self._renew_copy()
            if "pacing" in changes:
                self.warn_if_weights_are_lost()

    def overrule(self, indices: Iterable[int] | None, reason: str | None) -> None:
        if events := self.gate.chosen(indices):
            self.gate.overrule(events, reason)
            self._renew_copy()

    def trust(self, event: Event) -> None:
        if self._is_valid(event):
            self.gate.ledger.count(event)
            self.gate.ledger.release(event)
            if self._copy:
                with contextlib.suppress(Exception):  # The real model's error is the one reported.
                    self._teach_one(self._copy.model, event)

    def warn_if_weights_are_lost(self) -> None:
        if isinstance(self.gate.settings["pacing"], SelfPaced) and not self._uses_paced_weight:
            self._warn_of_unused("self-paced weights, so it learns each admitted event in full")

    def is_plain(self, x: Any) -> bool:
        """Whether the model itself answers, and `x` can reach it as it is."""
        rule = self._adaptive
        return rule is not None and not self._copy and rule.limits.fit(x)

    def plain_bands(self) -> Mapping[Any, Any] | None:
        """The bands inside which features are plain."""
        rule = self._adaptive
        return rule.limits.features if rule and not self._copy else None

    def ready(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        copy, real = self._copy, self.learner.model
        model = copy.model if copy and copy.answers else real
        x = x if _soundness.plainly_valid(x) else _soundness.usable_features(x)
        return model, self.gate.tamed(x, model is not real)

    def learns_at_once(self, x: Any, y: Any, tag: Any = None) -> bool:
        """An ordinary event that has just been predicted costs a few comparisons."""
        asked, loss = self.asked, self._loss
        if not (asked and loss and type(x) is dict and x == asked):
            return False
        gate, is_watched = self.gate, self._is_watched
        if not (type(y) in _NUMBERS if is_watched else self._is_plain_label(y)):
            return False
        if not gate.passes(asked, y, miss := loss(self.answer, y)):
            return False
        self.asked = None
        try:
            self.learner.model.learn_one(x, y)
        except Exception as error:
            gate.ledger.take_back(Event(x, y, tag=tag, index=gate.ledger.seen - 1), str(error))
            raise
        if is_watched and self.watch.has_diverged(miss, y):
            self.watch.warn(self.learner.model, x, aloud=self.warns_aloud)
        return True

    def allowance(self) -> Allowance | None:
        """The next events that `learns_at_once` would take, with nothing to warn of."""
        if self._copy or not self._loss:
            return None
        if self._is_watched:
            highest_error = self.watch.highest_error
            return self.gate.allowance(highest_error) if highest_error else None
        return None if self.learner.valid_target else self.gate.allowance(math.inf)

    def admit(self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float]) -> None:
        """Book the events of an allowance. The caller has taught them to the model."""
        self.gate.admit(xs, ys, scores)
        self.asked = None
        if self._is_watched:
            self.watch.admit(ys)

    def take(self, event: Event) -> None:
        if not self._is_valid(event) or self.gate.drops_for_range(event):
            return
        # An event that has just been predicted need not be predicted again.
        if self.asked and self._loss and type(event.x) is dict and event.x == self.asked:
            score = self._loss(self.answer, event.y)
        else:
            score = self.gate.score(event.x, event.y)
        trial = self.gate.take(event, score)
        if trial or self._copy:
            self._rehearse(trial)
        if self._is_watched and self._loss:
            self.watch.begin(score)
        if self._is_watched and event.explanation is None:
            self._watch(event)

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
        self._restart_after_drift(model)
        for event in released:
            try:
                self._teach_one(model, event)
            except Exception as error:
                ledger.take_back(event, str(error))
                failure = failure or error
        self.asked = None
        if self._diverged_on is not None:
            x, self._diverged_on = self._diverged_on, None
            self.watch.warn(model, x, aloud=self.warns_aloud)
        return failure

    def _restart_after_drift(self, models: Any) -> None:
        if self.learner.restart_annealing and self._drifts != self.gate.ledger.drifts:
            self._drifts = self.gate.ledger.drifts
            _restart.restart_annealing(models)

    def _read_settings(self) -> None:
        gate = self.gate
        self._loss = self._scorer.loss if self.learner.difficulty is None else None
        self._adaptive = gate.adaptive
        self._follows_runs = not (gate.adaptive and gate.settings["pacing"].wait)

    def _is_plain_label(self, y: Any) -> bool:
        if y is True or y is False:
            return True
        return type(y) in _LABELS and not (self.learner.valid_target or self.target_problem(y))

    def _is_valid(self, event: Event) -> bool:
        if problem := self.problem(event):
            if self.learner.when_invalid == "raise":
                raise ValueError(f"{problem}; fix the event, or pass when_invalid='reject'")
            self.gate.ledger.refuse(event, "invalid", problem)
        return not problem

    def _expect(self, x: Any) -> Any:
        is_known = self.asked and type(x) is dict and x == self.asked
        return self._scorer.expected(self.answer) if is_known else self._scorer.expect(x)

    def _watch(self, event: Event) -> None:
        """The warning waits until the step is whole, since a filter may turn it into an error."""
        predicted, self.predicted = self.predicted, None
        if self._loss or predicted is not None:
            miss = event.score if self._loss else self._scorer.loss(predicted, event.y)
            if self.watch.has_diverged(miss, event.y):
                self._diverged_on = event.x

    def _renew_copy(self) -> None:
        """What the copy has learned may have been settled. Learning cannot be undone."""
        self._copy = self.asked = None
        if self._adaptive:
            self._rehearse(self._adaptive.new_trial())

    def _end_warm_up(self) -> None:
        if self.gate.rule.state == "warming_up":
            self._copy = None

    def _rehearse(self, trial: Trial | None) -> None:
        """Keep the copy of the model in step with the rule's trial."""
        assert self._adaptive
        model, is_warming_up = self.learner.model, self._adaptive.state == "warming_up"
        if trial is None or not (is_warming_up or self._follows_runs):
            self._copy = None
            return
        if trial.is_new:
            self._copy = ModelCopy.of(model, is_warming_up)
        if self._copy:
            self._copy.learn(trial, model, self._adaptive.tamed, self._teach_one)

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
