"""Notices a regressor whose predictions have left the targets far behind."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from river import compose

from online_curriculum._soundness import number
from online_curriculum._store import Part, stored_in
from online_curriculum.teachers import current_rate

# An error of this many times the largest target is divergence. A learned fault gives far less.
ABSURD = 1e4
# A first error up to this may only mean that the targets are large.
_HOPELESS = 1e9
# One wild feature throws one prediction, and says nothing of the model.
_IN_A_ROW = 5
# Scaled features are rarely this large.
_UNSCALED = 4.0


@stored_in("online_curriculum")
class DivergenceWarning(RuntimeWarning):
    """A model's predictions have grown far beyond its targets. A learner warns once.

    Examples
    --------
    >>> import warnings
    >>> from river import datasets, linear_model
    >>> from online_curriculum import CurriculumRegressor
    >>> learner = CurriculumRegressor(linear_model.LinearRegression())
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     for x, y in datasets.TrumpApproval():
    ...         learner.learn_one(x, y)
    >>> [warning.category.__name__ for warning in caught]
    ['DivergenceWarning']

    """


class DivergenceWatch(Part):
    """Compares each error with the `largest` target so far, and words the warning."""

    stored_as = "divergence"

    def __init__(self) -> None:
        self.largest = 0.0
        self.streak = 0
        self.message: str | None = None

    def begin(self, error: float) -> None:
        """Start `largest` at the first error, since a trained model may know larger targets."""
        if error < _HOPELESS:
            self.largest = error

    def has_diverged(self, error: float, y: float) -> bool:
        """Take an admitted event's error. Returns whether divergence is now to be reported."""
        if (size := abs(y)) > self.largest:
            self.largest = float(size)
        if error <= ABSURD * self.largest or not self.largest:
            self.streak = 0
            return False
        self.streak += 1
        return self.streak >= _IN_A_ROW and not self.message

    def admit(self, ys: Sequence[float]) -> None:
        """Take the targets of events whose errors were no sign of divergence."""
        self.largest, self.streak = float(max(self.largest, max(ys), -min(ys))), 0

    def warn(self, model: Any, x: Any, *, aloud: bool) -> None:
        self.message = (
            f"the model has diverged: its errors are over {ABSURD:,.0f} times the largest "
            f"target. {_cause(model, x)}"
        )
        if aloud:
            warnings.warn(self.message, DivergenceWarning, stacklevel=5)


def _cause(model: Any, x: Any) -> str:
    """A sentence on the likely cause: unscaled features, or else too high a learning rate."""
    sizes = {n: abs(number(v) or 0) for n, v in x.items()} if isinstance(x, Mapping) else {}
    name = max(sizes, key=sizes.__getitem__, default=None)
    if name is not None and sizes[name] > _UNSCALED and not _scales(model):
        return (
            f"The likely cause is unscaled features ({name!r} is {float(x[name]):.6g}); "
            "put preprocessing.StandardScaler() in front of the model"
        )
    rate = current_rate(model)
    return (
        f"The likely cause is too high a learning rate{f' ({rate:.3g})' if rate else ''}; lower it"
    )


def _scales(model: Any) -> bool:
    if isinstance(model, compose.Pipeline):
        return any(map(_scales, model.steps.values()))
    if isinstance(model, compose.TransformerUnion):
        return any(map(_scales, model.transformers.values()))
    name = type(model).__name__
    return name.endswith(("Scaler", "Normalizer")) and not name.startswith("Target")
