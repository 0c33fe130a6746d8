"""The commands' models. River's larger modules are slow to import, so each waits for its use."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from river import base, linear_model, metrics, optim, preprocessing

from online_curriculum import _arguments, _river, teachers
from online_curriculum.models._blend import BlendClassifier, BlendRegressor
from online_curriculum.models._parts import Pair, Scaler, SteadyRegression
from online_curriculum.models._seasonal import SeasonalForecaster

MODELS = ("blend", "linear", "softmax", "tree", "forest", "knn")
TAUGHT = ("linear", "softmax")

# Rates for standardised features. A class's gradient is at most 1, so it can take a higher one.
_REGRESSION_RATE = 0.01
_CLASSIFICATION_RATE = 0.05
# Fixed, so that two runs give the same result.
_SEED = 0
# After so many events the worse half of a race stops. It halves again at twice and four times as
# many, which leaves one, so a long stream pays for the race only at its start.
_FIRST_ROUND = 5000
_ROUNDS = 3

Teacher = str | optim.base.Optimizer | None


def regressor(model: str | None = None, teacher: Teacher = None) -> Any:
    """The untrained regressor that the commands build, without its gate.

    Parameters
    ----------
    model
        "blend", "linear", "tree", "forest" or "knn", as for `--model`.
        The default is the blend, or with a `teacher` the linear model.
    teacher
        For the linear model, an optimiser, or what `--teacher` takes. With "auto", several race.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from online_curriculum import CurriculumRegressor, models
    >>> learner = CurriculumRegressor(models.regressor(teacher="adagrad:lr=1"))
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), learner, metrics.MAE())
    MAE: 1.913845

    """
    model = _checked(model, teacher)
    if model == "softmax":
        raise ValueError(
            "the model softmax classifies, but the task is regression; "
            "choose another, or pass --task classification"
        )
    if model == "blend":
        return BlendRegressor()
    if model == "linear":
        return Pair(Scaler(), _taught(_regression, teacher, _REGRESSION_RATE))
    from river import forest, neighbors, tree

    if model == "knn":
        return Pair(Scaler(), neighbors.KNNRegressor(engine=neighbors.SWINN(seed=_SEED)))
    # A split on an indicator needs its zeros, which `Scaler` leaves out.
    scaler, leaf = preprocessing.StandardScaler(), _taught(_regression, None, _REGRESSION_RATE)
    if model == "tree":
        return scaler | tree.HoeffdingTreeRegressor(leaf_model=leaf)
    return scaler | forest.ARFRegressor(leaf_model=leaf, seed=_SEED)


def classifier(
    model: str | None = None, teacher: Teacher = None, *, multiclass: bool = False
) -> Any:
    """The untrained classifier that the commands build, without its gate.

    Parameters
    ----------
    model
        "blend", "linear", "softmax", "tree", "forest" or "knn", as for `--model`.
        The default is the blend, or with a `teacher` the linear model.
    teacher
        For linear and softmax, an optimiser, or what `--teacher` takes. With "auto", several race.
    multiclass
        Whether the blend or linear model must take any labels. Otherwise it takes True and False.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from online_curriculum import models
    >>> evaluate.progressive_val_score(datasets.Phishing(), models.classifier(), metrics.F1())
    F1: 90.12%

    """
    model = _checked(model, teacher)
    if model == "blend":
        return BlendClassifier(multiclass)
    if model in TAUGHT:
        is_softmax = multiclass or model == "softmax"
        kind = linear_model.SoftmaxRegression if is_softmax else _logistic
        return Pair(Scaler(bias=is_softmax), _taught(kind, teacher, _CLASSIFICATION_RATE))
    from river import forest, neighbors, tree

    if model == "knn":
        return Pair(Scaler(), neighbors.KNNClassifier(engine=neighbors.SWINN(seed=_SEED)))
    return tree.HoeffdingTreeClassifier() if model == "tree" else forest.ARFClassifier(seed=_SEED)


def forecaster(model: str = "linear", teacher: Teacher = None) -> SeasonalForecaster:
    """The untrained forecaster that `--forecast` builds, without its gate.

    Parameters
    ----------
    model, teacher
        As for `regressor`. They choose what learns the change from one value to the next.

    Examples
    --------
    >>> from online_curriculum import models
    >>> model = models.forecaster()
    >>> for value in [10, 20, 30] * 200:
    ...     model.learn_one(value)
    >>> [round(value) for value in model.forecast(3)]
    [10, 20, 30]

    """
    if _checked(model, teacher) != "linear":
        return SeasonalForecaster(regressor(model))
    if teacher is None:
        return SeasonalForecaster()
    return SeasonalForecaster(_taught(_change_model, teacher, _REGRESSION_RATE))


def _checked(model: str | None, teacher: Teacher) -> str:
    """The name of the model to build."""
    if model is None:
        return "blend" if teacher is None else "linear"
    _arguments.choice("model", model, MODELS)
    if teacher is not None and model not in TAUGHT:
        raise ValueError(f"the model {model} takes no teacher; leave it out")
    return model


def _taught(build: Callable[[Any], Any], teacher: Teacher, rate: float) -> Any:
    if not is_race(teacher):
        return build(teachers.new_teacher(entrants(rate)[0] if teacher is None else teacher))
    from river import model_selection

    models = [build(teachers.new_teacher(spec)) for spec in entrants(rate)]
    budget = _FIRST_ROUND * len(models) * _ROUNDS
    if isinstance(models[0], base.Classifier):
        return model_selection.SuccessiveHalvingClassifier(models, metrics.Accuracy(), budget)
    return model_selection.SuccessiveHalvingRegressor(models, metrics.MAE(), budget)


def _change_model(teacher: Any) -> Any:
    """With the absolute error, a spike teaches it no more than any other miss."""
    return linear_model.LinearRegression(teacher, optim.losses.Absolute(), intercept_lr=0.0)


def _logistic(teacher: Any) -> Any:
    """At River's 0.01, where this rate ends, a base rate of 1 in 500 takes 50,000 events."""
    rate = teachers.AnnealedRate(1.0, halve_after=100, floor=0.01)
    return linear_model.LogisticRegression(teacher, intercept_lr=rate)


def _regression(teacher: Any) -> Any:
    if isinstance(teacher, (teachers.AdaGrad, teachers.Cocob)):  # These bound their own steps.
        return linear_model.LinearRegression(teacher)
    return SteadyRegression(teacher)


def is_race(teacher: object) -> bool:
    """Whether several teachers each train a model, of which the best so far answers."""
    return isinstance(teacher, str) and teacher.strip().lower() == "auto"


def entrants(rate: float) -> list[str]:
    """The first is the default teacher, which keeps half its rate so that it follows drift."""
    return [
        f"annealed:lr={rate:g},floor={rate / 2:g}",
        f"annealed:lr={rate:g}",
        f"sgd:lr={rate / 10:g}",
        f"sgd:lr={rate * 5:g}",
        f"momentum:lr={rate / 5:g}",
        "adagrad:lr=0.1",
        "adagrad:lr=1",
        "cocob",
    ]


def leader(model: Any) -> str | None:
    """The teacher that leads the race in `model`, as `--teacher` takes it."""
    race = _river.final_step(getattr(model, "regressor", model))
    selection = sys.modules.get("river.model_selection.sh")  # Without it there is no race.
    if selection and isinstance(race, selection.SuccessiveHalving):
        return teachers.spelled(getattr(race.best_model, "optimizer", None))
    return None
