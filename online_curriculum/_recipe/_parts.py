"""What the built-in models add to River's own. Checkpoints name these, so they must stay here."""

from __future__ import annotations

import math
from typing import Any

from river import base, linear_model, preprocessing

_BIAS = "(bias)"


class Scaler(base.Transformer):
    """Standardises measurements, and leaves the indicators of categories at 0 or 1.

    Standardised, a rare indicator would be huge. A category may also come as it is in the log:
    `{"colour": "red"}` means `{"colour=red": 1}`.

    Parameters
    ----------
    bias
        Whether to add a constant feature, for a model that has no intercept.

    """

    def __init__(self, bias: bool = False) -> None:
        self.bias = bias
        self.measurements = preprocessing.StandardScaler()

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.measurements.learn_one(_split(x)[0])

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        measurements, indicators = _split(x)
        if self.bias:
            indicators[_BIAS] = 1.0
        scaled: dict[Any, Any] = self.measurements.transform_one(measurements)
        return scaled | indicators


def _split(x: dict[Any, Any]) -> tuple[dict[Any, Any], dict[Any, float]]:
    measurements, indicators = {}, {}
    for name, value in x.items():
        if type(value) is float:
            measurements[name] = value
        elif isinstance(value, str):
            indicators[f"{name}={value}"] = 1.0
        elif "=" in str(name) and value in (0, 1):
            if value:
                indicators[name] = 1.0
        elif value is not None:
            measurements[name] = value
    return measurements, indicators


class SteadyRegression(linear_model.LinearRegression):
    """Linear regression whose step never overshoots the event that it learns.

    A step moves the prediction by `2 * rate * |x| ** 2` times its error. Past 2, the error grows:
    many features, or one that leaves a long constant spell, then send plain descent to 1e10.
    """

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        optimizer, size = self.optimizer, math.hypot(*x.values())
        # Inertia repeats a step, 1 / (1 - inertia) times in all.
        reach = 2 * w * optimizer.learning_rate * size * size
        room = 1.0 - getattr(optimizer, "inertia", 0.0)
        super().learn_one(x, y, w * room / reach if reach > room else w)


def no_difficulty(x: Any, y: Any) -> float:
    """The score behind an open gate, which only checks and counts."""
    return 0.0
