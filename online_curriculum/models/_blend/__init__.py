"""A blend of Kalman filters, as River estimators."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from river import base
from river.utils.pretty import print_table

from online_curriculum import _soundness
from online_curriculum._store import stored_in

from ._blend import Blend, blend_kernels  # noqa: F401
from ._state import BINARY, MULTICLASS, REGRESSION


class _Estimator:
    _blend: Blend

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_blend": self._blend.to_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _blend=Blend(REGRESSION))
        self._blend.restore(state["_blend"])

    def _table(self, x: dict[Any, Any], of_class: int, total: float, decimals: int) -> str:
        parts = self._blend.contributions(x)[of_class].tolist()
        parts.append(total - sum(parts))
        columns = [
            [*map(str, x), "Baseline"],
            [*map(str, x.values()), ""],
            [f"{part:,.{decimals}f}" for part in parts],
        ]
        order = sorted(range(len(x)), key=lambda cell: -abs(parts[cell]))
        return print_table(["Name", "Value", "Contribution"], columns, [*order, len(x)])


@stored_in("online_curriculum.models")
class BlendRegressor(_Estimator, base.Regressor):
    """Five Kalman filters, from steady to quick, of which the best of late have the most say.

    It needs no settings and no scaler. Text is a category, and None or NaN is a missing value. It
    aims at the mean, and goes beyond the targets that it has learned by at most their range.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from online_curriculum import models
    >>> model = models.BlendRegressor()
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0.265049

    """

    def __init__(self) -> None:
        self._blend = Blend(REGRESSION)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        if problem := _soundness.quantity_problem(y):
            raise ValueError(f"the target {problem}")
        self._blend.learn(x, float(y), w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self._blend.predict(x)[0]

    def debug_one(self, x: dict[Any, Any], decimals: int = 5) -> str:
        """A table of what each feature adds to the prediction, the largest first."""
        return self._table(x, 0, self.predict_one(x), decimals)


@stored_in("online_curriculum.models")
class BlendClassifier(_Estimator, base.Classifier):
    """The filters of `BlendRegressor`, for the log odds of a class.

    Parameters
    ----------
    multiclass
        Whether it must take any labels, up to 1,000 of them. Otherwise it takes True and False.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from online_curriculum import models
    >>> model = models.BlendClassifier()
    >>> evaluate.progressive_val_score(datasets.Bananas(), model, metrics.Accuracy())
    Accuracy: 83.62%

    """

    def __init__(self, multiclass: bool = False) -> None:
        self.multiclass = multiclass
        self._blend = Blend(MULTICLASS if multiclass else BINARY)

    @property
    def _multiclass(self) -> bool:
        return bool(self.multiclass)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        if y is None or y != y:
            raise ValueError(f"the target is {y!r}, not a class")
        if self.multiclass:
            self._blend.learn_class(x, y, w)
        elif y in (0, 1, -1):
            self._blend.learn(x, float(y == 1), w)
        else:
            raise ValueError(f"the target is {y!r}; give True or False, or pass multiclass=True")

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        answer = self._blend.predict(x)
        if self.multiclass:
            return dict(zip(self._blend.classes, answer, strict=True))
        return {False: 1.0 - answer[0], True: answer[0]}

    def debug_one(self, x: dict[Any, Any], decimals: int = 5) -> str:
        """A table of what each feature adds to the log odds of True, or of the likeliest class."""
        if (label := self.predict_one(x) if self.multiclass else True) is None:
            return "It has learned no class yet."
        p = self.predict_proba_one(x)[label]
        log_odds = math.log(p / (1 - p)) if p < 1 else math.inf
        table = self._table(x, self._blend.classes.get(label, 0), log_odds, decimals)
        return f"The log odds of {label!r}, whose probability is {p:.{decimals}f}:\n{table}"

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield from ({}, {"multiclass": True})


def blend_of(model: Any) -> Blend | None:
    """The filters in `model`, if it is exactly one of ours: a subclass may do anything."""
    return vars(model)["_blend"] if type(model) in (BlendRegressor, BlendClassifier) else None
