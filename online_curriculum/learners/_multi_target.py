"""The gate around a regressor of several targets, whose `y` is a dictionary."""

from __future__ import annotations

import contextlib
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from river import base, linear_model, multioutput, preprocessing
from river.utils import dataframe

from online_curriculum import _soundness
from online_curriculum._store import stored_in
from online_curriculum.difficulty import FarthestTarget, Loss
from online_curriculum.gate import Event, Explanation, Gate
from online_curriculum.gate._gate import core_of
from online_curriculum.gate._records import own
from online_curriculum.gate._rule import Trial
from online_curriculum.learners._copy import _FADE_LEAD, ModelCopy
from online_curriculum.learners._learner import Learner
from online_curriculum.learners._tutor import Tutor


class _Tutor(Tutor):
    """Keeps the score up to date with the targets that are learned."""

    def take(self, event: Event) -> None:
        event.y, score = own(event.y), self._score
        is_warming_up = self.gate.rule.state == "warming_up"
        if score and is_warming_up and not self.problem(event):
            # The first events have only each other to be compared with.
            held = self.gate.ledger.held.values()
            score.start([other.y for other in (*held, event)])
            for other in held:
                other.score = score(other.x, other.y)
        super().take(event)
        for suspect in self.gate.ledger.held.values() if is_warming_up else [event]:
            self._name_the_target(suspect)

    def teach(self, released: list[Event]) -> Exception | None:
        if score := self._score:
            for event in released:
                score.update(event.y)
        return super().teach(released)

    @property
    def _score(self) -> FarthestTarget | None:
        score = self.gate.settings["difficulty"]
        return score if isinstance(score, FarthestTarget) else None

    def _read_settings(self) -> None:
        super()._read_settings()
        self._loss, self._is_watched = None, False

    def _rehearse(self, trial: Trial | None) -> None:
        """As for one target, but the race counts each error in its own target's spread."""
        model, is_warming_up = self.learner.model, self.gate.rule.state == "warming_up"
        if trial is None or not (is_warming_up or self._follows_runs):
            self._copy = None
            return
        if trial.is_new:
            self._copy = ModelCopy.of(model, is_warming_up)
        if (copy := self._copy) is None:
            return
        for event in trial.events:
            with contextlib.suppress(Exception):  # The real model's error is the one reported.
                real, ours = (
                    one.predict_one(self.gate.tamed(event.x)) for one in (model, copy.model)
                )
                gain = self._error(event.y, real) - self._error(event.y, ours)
                copy.lead = _FADE_LEAD * copy.lead + gain
                copy.answers = copy.lead > 0 or not real
                self._teach_one(copy.model, event)

    def _error(self, y: Mapping[Any, float], predictions: Mapping[Any, float]) -> float:
        spreads = self._score.spreads if self._score else {}
        return sum(abs(y[name] - predictions.get(name, 0)) / spreads.get(name, 1) for name in y)

    def _name_the_target(self, event: Event) -> None:
        found, score = event.explanation, self._score
        if score and found and found.column == "score" and found.high:
            event.explanation = Explanation(*score.farthest(event.y, found.prediction, found.high))


@stored_in("online_curriculum")
class CurriculumMultiTargetRegressor(Learner, base.MultiTargetRegressor):
    """What `CurriculumRegressor` makes of a regressor with several targets.

    An event is held whole if any of its targets is suspect, each on its own scale. The parameters
    are those of `CurriculumRegressor`, except that there is no `valid_target`.

    Examples
    --------
    >>> from river import linear_model, multioutput
    >>> from online_curriculum import CurriculumMultiTargetRegressor
    >>> model = multioutput.RegressorChain(linear_model.LinearRegression())
    >>> learner = CurriculumMultiTargetRegressor(model)
    >>> for n in range(150):
    ...     a = n % 10 / 10
    ...     learner.learn_one({"a": a}, {"low": -50 if n == 140 else a, "high": 5 * a})
    >>> [(event.index, event.explanation.column) for event in learner.held]
    [(140, 'low')]

    """

    _kind = base.MultiTargetRegressor

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        model, x = self._tutor.ready(x)
        return model.predict_one(x, **kwargs)

    def learn_many(self, X: Any, y: Any, **kwargs: Any) -> None:
        """`learn_one` for each row of the data frame `X`, whose targets are a row of `y`."""
        rows = dataframe.into_frame(y).iter_rows(named=True) if hasattr(y, "columns") else y
        super().learn_many(X, list(rows), **kwargs)

    def _stand_behind(self, gate: Gate) -> None:
        core = core_of(gate)
        if core.settings["valid_target"]:
            raise ValueError("valid_target is for a single target; leave it out")
        if isinstance(core.settings["difficulty"], Loss) and self.difficulty is None:
            core.configure(core.settings | {"difficulty": FarthestTarget(self.model)})
        self._gate, self._tutor = gate, _Tutor(self, core, self._target_problem)

    def _target_problem(self, y: Any) -> str | None:
        if not (isinstance(y, Mapping) and y):
            return f"is {reprlib.repr(y)}, not a dictionary of numbers"
        problems = ((name, _soundness.quantity_problem(value)) for name, value in y.items())
        return next((f"{name!r} {problem}" for name, problem in problems if problem), None)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        linear: Any = preprocessing.StandardScaler() | linear_model.LinearRegression()
        yield {"model": multioutput.RegressorChain(linear)}
