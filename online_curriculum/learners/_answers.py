"""Makes the learner's predictions, and keeps the latest so that scoring its event costs nothing.

The model itself answers, unless the trial copy or the rule's shadow model is doing better.
"""

from __future__ import annotations

import math
from typing import Any

from online_curriculum import _river, _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.gate import GateCore, Range, own
from online_curriculum.learners._inputs import Inputs
from online_curriculum.learners._series_trainer import SeriesTrainer
from online_curriculum.learners._trainer import Trainer


class Answers:
    """Predicts, and caches the latest *answer*: a number, or a classifier's probabilities."""

    def __init__(
        self, model: Any, gate: GateCore, inputs: Inputs, trainer: Trainer | SeriesTrainer
    ) -> None:
        self._model, self._gate, self._inputs, self._trainer = model, gate, inputs, trainer
        self._series = trainer if isinstance(trainer, SeriesTrainer) else None
        self.scorer = Scorer(model)
        self.picks_likeliest = self.scorer.classifies and _river.picks_likeliest(model)
        # The range that the user has given for a single numeric target.
        self.valid: Range | None = None
        # The ordinary features last predicted, the answer, and whether a shadow model gave it.
        self.asked: dict[Any, Any] | None = None
        self.answer: Any = None
        self.is_of_shadow = False
        # Any other features last predicted, the answer, and whether it was the model's own.
        self.said: tuple[Any, Any, bool] | None = None

    def forget(self) -> None:
        """Discard the cached answers. Call this whenever a model has learned."""
        self.asked = self.said = None

    # Predictions

    def predict(self, x: Any, kwargs: dict[str, Any]) -> Any:
        """A regressor's prediction."""
        if not kwargs and (model := self._model_for_ordinary(x)) is not None:
            self.answer = prediction = model.predict_one(x)
            self.asked, self.is_of_shadow = x.copy(), model is not self._model
        else:
            model, usable = self.answering(x)
            prediction = model.predict_one(usable, **kwargs)
            if not kwargs:
                self.said = own(x), prediction, model is self._model and usable is x
        return self.within_range(prediction) if self.valid else prediction

    def predict_proba(self, x: Any, kwargs: dict[str, Any]) -> Any:
        """A classifier's probabilities."""
        if not kwargs and (model := self._model_for_ordinary(x)) is not None:
            answer = model.predict_proba_one(x)
            if isinstance(answer, dict):  # An active learner's is a pair.
                self.asked, self.answer = x.copy(), dict(answer)
                self.is_of_shadow = model is not self._model
            return answer
        model, usable = self.answering(x)
        answer = model.predict_proba_one(usable, **kwargs)
        if isinstance(answer, dict) and not kwargs:
            self.said = own(x), dict(answer), model is self._model and usable is x
        return answer

    def classify(self, x: Any) -> tuple[Any, dict[Any, float]]:
        """A classifier's label and its probabilities."""
        if self.picks_likeliest:
            answer = self.predict_proba(x, {})
            return max(answer, key=answer.get) if answer else None, answer
        model, usable = self.answering(x)
        self.said = own(x), *self._say(x)
        return model.predict_one(usable), self.said[1]

    def forecast(self, horizon: int, xs: list[Any] | None) -> list[float]:
        """A forecaster's next values."""
        values, is_own = self._forecast(horizon, xs)
        if values:
            self.said = own(xs[0]) if xs else {}, values[0], is_own
        return list(map(self.within_range, values))

    # Who answers, and within what range

    @property
    def model(self) -> Any:
        """The model that answers now."""
        copy, rule = self._trainer.copy, self._gate.adaptive
        if copy and copy.answers:
            return copy.model
        shadow = rule.answering_shadow if rule else None
        return self._model if shadow is None else shadow

    def answering(self, x: Any) -> tuple[Any, Any]:
        """The model that answers, and `x` as it should see it."""
        copy = self._trainer.copy
        return self.model, self._inputs.usable(x, bool(copy and copy.answers))

    @property
    def valid_range(self) -> tuple[float, float]:
        low, high = self.valid or (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high

    @property
    def range(self) -> tuple[float, float]:
        """The valid range, but not below 0 for a series that has never been negative."""
        low, high = self.valid_range
        has_floor = self._series and self._series.has_floor
        return (max(low, 0.0), max(high, 0.0)) if has_floor else (low, high)

    def within_range(self, prediction: Any) -> Any:
        """A number moved into the `range`. Anything else stays as it is."""
        if not (self.valid or self._series) or _soundness.number(prediction) is None:
            return prediction
        low, high = self.range
        return float(min(max(prediction, low), high))

    # Answers for the gate

    def to(self, x: Any) -> tuple[Any, bool]:
        """The answer to `x`, and whether it is the model's own. One just given is used again."""
        try:
            if self.asked and type(x) is dict and x == self.asked:
                return self.answer, not self.is_of_shadow
            if self.said and x == self.said[0]:
                return self.said[1:]
        except (TypeError, ValueError):  # Not every value can be compared.
            pass
        try:
            return self._say(x)
        except Exception:  # If the score needs an answer, it raises this too.
            return None, False

    def expect(self, x: Any) -> Any:
        """The number or the class that an explanation should say was expected."""
        if (rule := self._gate.adaptive) and (shadow := rule.answering_shadow) is not None:
            return Scorer(shadow).expect(x)
        answer, is_own = self.to(x) if self.asked else (None, False)
        return self.scorer.expected(answer) if is_own else self.scorer.expect(x)

    def _model_for_ordinary(self, x: Any) -> Any:
        """The model that answers, or None if there is a trial copy or a feature is not ordinary."""
        rule = self._gate.adaptive
        if rule is None or self._trainer.copy or not rule.fits(x):
            return None
        shadow = rule.answering_shadow
        return self._model if shadow is None else shadow

    def _say(self, x: Any) -> tuple[Any, bool]:
        """A new answer to `x`, and whether it is the model's own. It teaches no transformer."""
        if self._series:
            values, is_own = _river.without_learning(lambda x: self._forecast(1, [x]), x)
            return values[0], is_own
        model, usable = self.answering(x)
        scorer = self.scorer if model is self._model else Scorer(model)
        return scorer.answer(usable), model is self._model and usable is x

    def _forecast(self, horizon: int, xs: list[Any] | None) -> tuple[list[float], bool]:
        """The next values, and whether the first is the model's own for its features."""
        assert self._series
        model, shift = self.model, self._series.shift
        usable = None if xs is None else [self.answering(x)[1] for x in xs]
        try:
            values = [y + shift for y in model.forecast(horizon, usable)]
        except IndexError:  # `HoltWinters` has not seen a whole season yet.
            return [self._series.last or 0.0] * horizon, False
        is_changed = xs and usable and usable[0] is not xs[0]
        return values, model is self._model and not (shift or is_changed)
