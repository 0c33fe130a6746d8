"""A model's answer to an event, and its loss. `difficulty.Loss` is the public face of this."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from river import base, compose
from river.active.base import ActiveLearningClassifier
from river.time_series.base import Forecaster

from online_curriculum import _river

# What a model scores once its predictions have overflowed: the gate needs a finite number.
_WORST_LOSS = 1e300


def residual(prediction: Any, y: Any) -> float:
    """The absolute error, which is huge but finite if there is no usable prediction."""
    if prediction is None:
        return _WORST_LOSS
    error = float(abs(y - prediction))
    return error if error < _WORST_LOSS else _WORST_LOSS


def margin_loss(probabilities: Mapping[Any, float], y: Any) -> float:
    """0 for a label that the model is sure of, 0.5 for a tie, and 1 if it is sure of another."""
    # River's models for two classes take -1 for the class that they call False.
    if y is not True and y is not False and y == -1 and any(k is False for k in probabilities):
        y = False
    rival = 0.0
    for label, probability in probabilities.items():
        if probability > rival and label != y:
            rival = probability
    loss = float(1 + rival - probabilities.get(y, 0.0)) / 2
    return loss if loss <= 1 else 1.0


def plain_error(model: Any, x: Any, y: Any) -> float:
    """A regressor's absolute error, or for a classifier 1 if it is wrong and otherwise 0."""
    scorer = Scorer(model)
    return float(scorer(x, y) >= 0.5) if scorer.classifies else scorer(x, y)


class Scorer:
    """Asks any River model for its answer to an event, without teaching it, and scores that.

    A number's loss is the absolute error. A label's is the margin loss, from 0 to 1.
    """

    def __init__(self, model: Any) -> None:
        self._model = _without_sampler(model)
        self.classifies = isinstance(model, base.Classifier)
        self.loss = margin_loss if self.classifies else residual
        self.forecasts = isinstance(model, Forecaster)

    def __call__(self, x: Any, y: Any) -> float:
        return self.loss(_river.without_learning(self._predict, x), y)

    def answer(self, x: Any) -> Any:
        """A regressor's prediction, or a classifier's probabilities."""
        return _river.without_learning(self._predict, x)

    def expect(self, x: Any) -> Any:
        return self.expected(self.answer(x))

    def expected(self, answer: Any) -> Any:
        """The number or the class in an answer."""
        return max(answer, key=answer.get, default=None) if self.classifies else answer

    def _predict(self, x: Any) -> Any:
        if not self.classifies:
            return _next_value(self._model, x) if self.forecasts else self._model.predict_one(x)
        try:
            return self._model.predict_proba_one(x)
        except NotImplementedError:
            label = self._model.predict_one(x)
            return {} if label is None else {label: 1.0}


def _next_value(model: Forecaster, x: Any) -> Any:
    try:
        return model.forecast(1, [x])[0]
    except IndexError:  # `HoltWinters` has not seen a whole season yet.
        return 0.0


def _without_sampler(model: Any) -> Any:
    """An active learner adds a random request to each answer."""
    if isinstance(model, compose.Pipeline):
        *steps, last = model.steps.values()
        inner = _without_sampler(last)
        return model if inner is last else compose.Pipeline(*steps, inner)
    is_sampler = isinstance(model, ActiveLearningClassifier)
    return _without_sampler(model.classifier) if is_sampler else model
