"""How hard an event is.

A score is any callable that takes `(x, y)` and returns a finite number, higher for a harder event.
The gate calls it again on held events, so a call must not change it.
"""

from __future__ import annotations

import collections
import math
import numbers
import statistics
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
from river import base, time_series

from online_curriculum._scoring import Scorer
from online_curriculum._soundness import LARGEST

__all__ = ["Distance", "FarthestTarget", "Loss", "Variance", "from_losses", "from_variance"]


_MODELS = base.Classifier, base.Regressor, base.MultiTargetRegressor, time_series.base.Forecaster
# A target's usual values are those of so many events, and are measured again after every twentieth.
_TARGET_MEMORY, _MEASURE_EVERY = 400, 20


def _numeric(x: Mapping[Hashable, Any]) -> dict[Hashable, float]:
    return {name: float(value) for name, value in x.items() if isinstance(value, numbers.Real)}


class Loss(base.Base):
    """The model's loss on an event before it learns it.

    A regressor's loss is its absolute error. A classifier's is in [0, 1]: 0 when it is sure and
    right, 0.5 when it is undecided, and 1 when it is sure and wrong. For two classes, that is the
    probability of the wrong one. Unlike cross-entropy, it does not rate a new class as easy.

    Parameters
    ----------
    model
        A River classifier, regressor, forecaster or pipeline: the one that learns released events.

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
        if not isinstance(model, _MODELS):
            raise TypeError(
                f"model must be a River classifier, regressor or forecaster, not {model!r}"
            )
        self.model: Any = model
        self._scorer = Scorer(model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorer"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._scorer = Scorer(self.model)

    def __call__(self, x: Any, y: Any) -> float:
        return self._scorer(x, y)


class FarthestTarget(base.Base):
    """For several targets: how far out the farthest is, in units of its own spread.

    A target that the model has seen coming counts as usual. The learner of several targets makes
    this score and keeps it up to date. The name is public because checkpoints store it, but any
    release may change its methods.

    Parameters
    ----------
    model
        A River regressor of several targets.

    Examples
    --------
    >>> from river import linear_model, multioutput
    >>> from online_curriculum import difficulty
    >>> model = multioutput.RegressorChain(linear_model.LinearRegression())
    >>> score = difficulty.FarthestTarget(model)
    >>> score.start([{"wind": n, "pressure": 1000 + 10 * n} for n in range(5)])
    >>> score({}, {"wind": 22, "pressure": 1060})
    10.0

    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self._recent: collections.deque[Any] = collections.deque(maxlen=_TARGET_MEMORY)
        # Each target's median and spread.
        self._usual: dict[Any, tuple[float, float]] = {}
        self._count = 0

    @property
    def spreads(self) -> dict[Any, float]:
        """The width of the middle half of each target's values."""
        return {name: spread for name, (_, spread) in self._usual.items()}

    def start(self, ys: Iterable[Mapping[Any, float]]) -> None:
        """Take these targets for usual, until enough have been learned."""
        values = collections.defaultdict(list)
        for y in ys:
            for name, value in y.items():
                values[name].append(float(value))
        self._usual = {}
        for name, column in values.items():
            column.sort()
            quarter, centre = len(column) // 4, column[len(column) // 2]
            spread = column[-1 - quarter] - column[quarter] or column[-1] - column[0]
            self._usual[name] = centre, spread or abs(centre) or 1.0

    def update(self, y: Mapping[Any, float]) -> None:
        """Take the targets of an event that has been learned."""
        self._recent.append(y)
        self._count += 1
        if self._count % _MEASURE_EVERY == 0:
            self.start(self._recent)

    def __call__(self, x: Any, y: Any) -> float:
        return max(self._distances(y, Scorer(self.model).answer(x)).values(), default=0.0)

    def farthest(self, y: Any, predictions: Any, limit: float) -> tuple[Any, Any, Any, Any, Any]:
        """That target's name and value, the values that would score `limit`, and its prediction."""
        distances = self._distances(y, predictions or {})
        name = max(distances, key=distances.__getitem__)
        centre, spread = self._usual[name]
        ends = centre - limit * spread, centre + limit * spread
        return name, y[name], *ends, (predictions or {}).get(name)

    def _distances(self, y: Any, predictions: Mapping[Any, float]) -> dict[Any, float]:
        distances = {}
        for name, (centre, spread) in self._usual.items():
            distance = abs(y.get(name, centre) - centre)
            is_foreseen = abs(y.get(name, centre) - predictions.get(name, centre)) < distance / 2
            distances[name] = min(distance / spread, 1.0 if is_foreseen else LARGEST)
        return distances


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
