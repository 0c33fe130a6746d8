"""The built-in models. River's larger modules are slow to import, so each waits for its use."""

from __future__ import annotations

from typing import Any

from river import linear_model, preprocessing

from online_curriculum import teachers
from online_curriculum._reading import Schema
from online_curriculum.models import Pair, Scaler, SteadyRegression

MODELS = ("linear", "softmax", "tree", "forest", "knn")
TAUGHT = ("linear", "softmax")

# Rates for standardised features. A class's gradient is at most 1, so it can take a higher one.
_REGRESSION_RATE = 0.01
_CLASSIFICATION_RATE = 0.05
# The share of its first rate that the default teacher keeps, so that it still follows drift.
_FLOOR = 0.5
# Fixed, so that two runs give the same result.
_SEED = 0


def built_in(name: str, teacher: Any, schema: Schema) -> Any:
    classifies = schema.task != "regression"
    if not classifies and name == "softmax":
        raise ValueError(
            f"the model {name} classifies, but the task is regression; "
            "choose another, or pass --task classification"
        )
    if name in TAUGHT:
        if not classifies:
            return Pair(Scaler(), _regression(teacher))
        teacher = teacher or _default_teacher(_CLASSIFICATION_RATE)
        if name == "linear" and schema.task == "binary":
            return Pair(Scaler(), linear_model.LogisticRegression(teacher))
        return Pair(Scaler(bias=True), linear_model.SoftmaxRegression(teacher))
    if name == "knn":
        from river import neighbors

        kind = neighbors.KNNClassifier if classifies else neighbors.KNNRegressor
        return Pair(Scaler(), kind(engine=neighbors.SWINN(seed=_SEED)))
    return _trees(name, classifies)


def _trees(name: str, classifies: bool) -> Any:
    from river import forest, tree

    if classifies:
        return (
            tree.HoeffdingTreeClassifier() if name == "tree" else forest.ARFClassifier(seed=_SEED)
        )
    # A split on an indicator needs its zeros, which `Scaler` leaves out.
    scaler, leaf = preprocessing.StandardScaler(), _regression(None)
    if name == "tree":
        return scaler | tree.HoeffdingTreeRegressor(leaf_model=leaf)
    return scaler | forest.ARFRegressor(leaf_model=leaf, seed=_SEED)


def _regression(teacher: Any) -> Any:
    teacher = teacher or _default_teacher(_REGRESSION_RATE)
    if isinstance(teacher, (teachers.AdaGrad, teachers.Cocob)):  # These bound their own steps.
        return linear_model.LinearRegression(teacher)
    return SteadyRegression(teacher)


def _default_teacher(rate: float) -> Any:
    return teachers.AnnealedGradientDescent(rate, floor=rate * _FLOOR)
