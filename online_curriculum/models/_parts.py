"""What the commands' built-in models add to River's own."""

from __future__ import annotations

from math import copysign, hypot, sqrt
from typing import Any

from river import base, compose, linear_model, optim
from river.utils import VectorDict

from online_curriculum import teachers
from online_curriculum._store import stored_in

_BIAS = "(bias)"
_UNSEEN = (0.0, 0.0, 0.0, 0.0)
_DESCENT = (teachers.AnnealedGradientDescent, teachers.GradientDescent)
_SQUARED = optim.losses.Squared


@stored_in("online_curriculum.models")
class Scaler(base.Transformer):
    """Standardises measurements as River's `StandardScaler` does, and leaves categories at 0 or 1.

    Standardised, a rare category's indicator would be huge. A category may also come as it is in
    the log: `{"colour": "red"}` means `{"colour=red": 1}`. Text in a feature that it knows as a
    measurement, such as "150", is a `TypeError`.

    Parameters
    ----------
    bias
        Whether to add a constant feature, for a model that has no intercept.

    Examples
    --------
    >>> from online_curriculum import models
    >>> scaler = models.Scaler()
    >>> for size in (1.0, 3.0):
    ...     scaler.learn_one({"size": size})
    >>> scaler.transform_one({"size": 4.0, "colour": "red"})
    {'size': 2.0, 'colour=red': 1.0}

    """

    def __init__(self, bias: bool = False) -> None:
        self.bias = bias
        # Each measurement's count, mean, variance and standard deviation.
        self.moments: dict[Any, tuple[float, float, float, float]] = {}

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.learn_and_transform(x)

    def learn_and_transform(self, x: dict[Any, Any]) -> dict[Any, float]:
        """Both steps in one loop, which is most of a linear model's time."""
        moments, scaled = self.moments, {_BIAS: 1.0} if self.bias else {}
        for name, value in x.items():
            if type(value) is float or self._is_measurement(name, value, scaled):
                count, mean, variance, _ = moments.get(name, _UNSEEN)
                count += 1.0
                before = (value := float(value)) - mean
                mean += before / count
                after = value - mean
                variance += (before * after - variance) / count
                spread = sqrt(variance)
                moments[name] = count, mean, variance, spread
                scaled[name] = after / spread if spread else 0.0
        return scaled

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        moments, scaled = self.moments, {_BIAS: 1.0} if self.bias else {}
        for name, value in x.items():
            if type(value) is float or self._is_measurement(name, value, scaled):
                _, mean, _, spread = moments.get(name, _UNSEEN)
                scaled[name] = (float(value) - mean) / spread if spread else 0.0
        return scaled

    def _is_measurement(self, name: Any, value: Any, indicators: dict[Any, float]) -> bool:
        """If not, and the feature shows a category, that goes in `indicators`."""
        if isinstance(value, str):
            if name in self.moments:
                raise TypeError(f"{name!r} is a measurement, so give a number, not {value!r}")
            indicators[f"{name}={value}"] = 1.0
        elif value not in (0, 1) or "=" not in str(name):
            return value is not None
        elif value:
            indicators[name] = 1.0
        return False


@stored_in("online_curriculum.models")
class SteadyRegression(linear_model.LinearRegression):
    """Linear regression whose step never overshoots the event that it learns.

    A step moves the prediction by `2 * rate * |x| ** 2` times its error. Past 2, the error grows:
    many features, or one that leaves a long constant spell, then send plain descent to 1e10.

    Examples
    --------
    >>> from online_curriculum import models, teachers
    >>> model = models.SteadyRegression(teachers.GradientDescent(0.01))
    >>> model.learn_one({"size": 1000.0}, 5.0)
    >>> round(model.predict_one({"size": 1000.0}), 3)
    5.0

    """

    def predict_one(self, x: dict[Any, Any]) -> Any:
        return self.loss.mean_func(self._weights.dot(x) + self.intercept)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        optimizer, size = self.optimizer, hypot(*x.values())
        reach = 2 * w * optimizer.learning_rate * size * size
        # Inertia repeats a step, 1 / (1 - inertia) times in all.
        room = 1.0 - getattr(optimizer, "inertia", 0.0)
        if reach > room:
            w *= room / reach
        if type(optimizer) not in _DESCENT or self.l1 or self.l2 or type(self.loss) is not _SQUARED:
            super().learn_one(x, y, w)
            return
        # River's own step, without the layers that plain descent has no use for: twice as fast.
        weights, limit = self._weights, self.clip_gradient
        slope = 2 * (weights.dot(x) + self.intercept - y) * w
        if not -limit <= slope <= limit:
            slope = copysign(limit, slope)
        self.intercept -= self.intercept_lr.get(optimizer.n_iterations) * slope
        optimizer.step(weights, VectorDict.from_scaled(x, slope))


@stored_in("online_curriculum.models")
class Pair(compose.Pipeline):
    """A `Scaler` and a model, without the time that a general pipeline spends on routing.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics
    >>> from online_curriculum import models
    >>> model = models.Pair(models.Scaler(), linear_model.LogisticRegression())
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    Accuracy: 89.28%

    """

    def learn_one(self, x: dict[Any, Any], y: Any = None, **params: Any) -> None:
        if params or len(self.steps) != 2 or self._LEARN_UNSUPERVISED_DURING_PREDICT:
            super().learn_one(x, y, **params)
            return
        scaler, model = self.steps.values()
        model.learn_one(scaler.learn_and_transform(x), y)

    def predict_one(self, x: dict[Any, Any], **params: Any) -> Any:
        if params or len(self.steps) != 2 or self._LEARN_UNSUPERVISED_DURING_PREDICT:
            return super().predict_one(x, **params)
        scaler, model = self.steps.values()
        return model.predict_one(scaler.transform_one(x))
