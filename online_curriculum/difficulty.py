"""How hard an event is.

A score is any callable that takes `(x, y)` and returns a finite number, higher for a harder event.
The gate calls it again on held events, so a call must not change it.
"""

from __future__ import annotations

import math
import numbers
import statistics
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
from river import base, compose
from river.active.base import ActiveLearningClassifier

__all__ = ["Distance", "Loss", "Variance", "from_losses", "from_variance"]

# What a model scores once its predictions have overflowed: the gate needs a finite number.
_WORST_LOSS = 1e300
_DERIVED = ("_classifies", "_sampled", "_counts_labels")


def _numeric(x: Mapping[Hashable, Any]) -> dict[Hashable, float]:
    return {name: float(value) for name, value in x.items() if isinstance(value, numbers.Real)}


def _residual(prediction: Any, y: Any) -> float:
    if prediction is None:
        return _WORST_LOSS
    residual = float(abs(y - prediction))
    return residual if residual < _WORST_LOSS else _WORST_LOSS


def _margin_loss(probabilities: Mapping[Any, float], y: Any) -> float:
    # River's models for two classes take -1 for the class that they call False.
    if y is not True and y is not False and y == -1 and any(k is False for k in probabilities):
        y = False
    rival = 0.0
    for label, probability in probabilities.items():
        if probability > rival and label != y:
            rival = probability
    loss = float(1 + rival - probabilities.get(y, 0.0)) / 2
    return loss if loss <= 1 else 1.0


def _scored(model: Any) -> Any:
    """`model`, without an active learner, which adds a random request to each answer."""
    if isinstance(model, compose.Pipeline):
        *steps, last = model.steps.values()
        return model if (inner := _scored(last)) is last else compose.Pipeline(*steps, inner)
    return _scored(model.classifier) if isinstance(model, ActiveLearningClassifier) else model


def _counts_labels(model: Any) -> bool:
    """Whether `model` is a tree or naive Bayes, which outvotes scattered wrong labels itself."""
    step = model._last_step if isinstance(model, compose.Pipeline) else model
    # By name, as importing these packages is slow.
    families = ("river.tree.", "river.naive_bayes.")
    return any(kind.__module__.startswith(families) for kind in type(step).__mro__)


class Loss(base.Base):
    """The model's loss on an event before it learns it.

    A regressor's loss is its absolute error. A classifier's is in [0, 1]: 0 when it is sure and
    right, 0.5 when it is undecided, and 1 when it is sure and wrong. For two classes, that is the
    probability of the wrong one. Unlike cross-entropy, it does not rate a new class as easy.

    Parameters
    ----------
    model
        A River classifier, regressor or pipeline: the same object that learns released events.

    Examples
    --------
    >>> from river import linear_model
    >>> from online_curriculum import difficulty
    >>> difficulty.Loss(linear_model.LinearRegression())({"a": 1.0}, -3.0)
    3.0
    >>> difficulty.Loss(linear_model.LogisticRegression())({"a": 1.0}, True)
    0.5

    """

    def __init__(self, model: Any) -> None:
        if not isinstance(model, (base.Classifier, base.Regressor)):
            raise TypeError(f"model must be a River classifier or regressor, not {model!r}")
        self.model: Any = model
        self._classifies = isinstance(model, base.Classifier)
        self._sampled = None if (inner := _scored(model)) is model else inner
        self._counts_labels = _counts_labels(inner)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Loss.__init__(self, state["model"])

    def __call__(self, x: Any, y: Any) -> float:
        return (_margin_loss if self._classifies else _residual)(self._answer(x), y)

    def _answer(self, x: Any) -> Any:
        """A regressor's prediction, or a classifier's probabilities."""
        # Under `compose.learn_during_predict`, scoring would train the transformers once more.
        learning = compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT
        if not learning:
            return self._predict(x)
        compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT = False
        try:
            return self._predict(x)
        finally:
            compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT = learning

    def _predict(self, x: Any) -> Any:
        model = self.model if self._sampled is None else self._sampled
        if not self._classifies:
            return model.predict_one(x)
        try:
            return model.predict_proba_one(x)
        except NotImplementedError:
            label = model.predict_one(x)
            return {} if label is None else {label: 1.0}


class Variance(base.Base):
    """The variance across an event's own numeric features.

    Examples
    --------
    >>> from online_curriculum import difficulty
    >>> difficulty.Variance()({"a": 1.0, "b": 5.0, "colour": "red"}, None)
    4.0

    """

    def __call__(self, x: Mapping[Hashable, Any], y: Any) -> float:
        values = _numeric(x).values()
        if not values:
            return 0.0
        mean = statistics.fmean(values)
        return statistics.fmean((value - mean) * (value - mean) for value in values)


class Distance(base.Base):
    """The Euclidean distance of an event's numeric features from their running means.

    A gate calls `update` once for each event that arrives, after it has scored it.

    Examples
    --------
    >>> from online_curriculum import difficulty
    >>> distance = difficulty.Distance()
    >>> distance.update({"a": 1.0, "b": 1.0})
    >>> distance({"a": 4.0, "b": 5.0}, None)
    5.0

    """

    def __init__(self) -> None:
        self._means: dict[Hashable, tuple[int, float]] = {}

    def update(self, x: Mapping[Hashable, Any]) -> None:
        """Move the means towards `x`."""
        for name, value in _numeric(x).items():
            count, mean = self._means.get(name, (0, 0.0))
            self._means[name] = count + 1, mean + (value - mean) / (count + 1)

    def __call__(self, x: Mapping[Hashable, Any], y: Any) -> float:
        means = self._means
        gaps = (value - means.get(name, (0, value))[1] for name, value in _numeric(x).items())
        return math.hypot(*gaps)


def _finite_array(name: str, values: npt.ArrayLike, dimensions: int) -> npt.NDArray[np.float64]:
    array = np.asarray(values, dtype=float)
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if array.ndim != dimensions:
        raise ValueError(f"{name} must have {dimensions} dimension(s), not {array.ndim}")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0][0]
        raise ValueError(f"{name} holds a NaN or infinite value at position {row}")
    return array


def from_losses(losses: npt.ArrayLike) -> npt.NDArray[np.float64]:
    """Scale one loss per example to [0, 1], by min-max. Equal losses give 0.5.

    Examples
    --------
    >>> from online_curriculum import difficulty
    >>> difficulty.from_losses([2.0, 4.0, 10.0]).tolist()
    [0.0, 0.25, 1.0]

    """
    halves = _finite_array("losses", losses, 1) / 2  # Halved, so that their span cannot overflow.
    span = np.ptp(halves)
    return (halves - halves.min()) / span if span else np.full_like(halves, 0.5)


def from_variance(features: npt.ArrayLike) -> npt.NDArray[np.float64]:
    """Scale the variance of each row to [0, 1], by min-max. Equal variances give 0.5.

    Examples
    --------
    >>> from online_curriculum import difficulty
    >>> difficulty.from_variance([[1, 1], [0, 2], [0, 4]]).tolist()
    [0.0, 0.25, 1.0]

    """
    return from_losses(_finite_array("features", features, 2).var(axis=1))
