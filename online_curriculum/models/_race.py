"""`--teacher auto`: a linear model for each of a few teachers, of which the best so far answers."""

from __future__ import annotations

import sys
from typing import Any

from river import base, metrics

from online_curriculum import _river, _specs

# After so many events the worse half of the models stops. It halves again at twice and four times
# as many, which leaves one, so a long stream pays for the race only at its start.
_FIRST_ROUND = 5000
_ROUNDS = 3


def is_asked_for(teacher: object) -> bool:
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


def between(models: list[Any]) -> Any:
    from river import model_selection

    budget = _FIRST_ROUND * len(models) * _ROUNDS
    if isinstance(models[0], base.Classifier):
        return model_selection.SuccessiveHalvingClassifier(models, metrics.Accuracy(), budget)
    return model_selection.SuccessiveHalvingRegressor(models, metrics.MAE(), budget)


def leader(model: Any) -> str | None:
    """The teacher that leads the race in `model`, as `--teacher` takes it."""
    race = _river.final_step(getattr(model, "regressor", model))
    selection = sys.modules.get("river.model_selection.sh")  # Without it there is no race.
    if selection and isinstance(race, selection.SuccessiveHalving):
        return _specs.spelled(getattr(race.best_model, "optimizer", None))
    return None
