"""Faulty streams, and the models that the block path stands in for."""

import random

import numpy as np
from hypothesis import strategies as st
from river import linear_model, optim, preprocessing

from online_curriculum import CurriculumClassifier, CurriculumRegressor, models, teachers
from online_curriculum._store import Part

TEACHERS = {
    "annealed": lambda: teachers.AnnealedGradientDescent(0.05, 300, floor=0.02),
    "sgd": lambda: teachers.GradientDescent(0.03),
    "river": optim.SGD,
    "momentum": lambda: teachers.Momentum(0.005),
    "nesterov": lambda: teachers.Nesterov(0.005),
    "lagged nesterov": lambda: teachers.Nesterov(0.005, lagged=True),
    "adagrad": teachers.AdaGrad,
    "lagged adagrad": lambda: teachers.AdaGrad(epsilon=1.0, lagged=True),
    "cocob": teachers.Cocob,
}
FAULTS = ("spikes", "burst", "step", "stuck", "wild", "missing", "categories", "late column")
faults = st.sets(st.sampled_from(FAULTS))


def learner(teacher, classifies, is_rivers=False, **settings):
    kind = CurriculumClassifier if classifies else CurriculumRegressor
    if teacher == "blend":
        model = models.classifier("blend") if classifies else models.regressor("blend")
        return kind(model, when_invalid="reject", **settings)
    optimiser = TEACHERS[teacher]()
    if classifies:
        linear = linear_model.LogisticRegression(optimiser)
    elif is_rivers or teacher == "cocob":
        linear = linear_model.LinearRegression(optimiser)
    else:
        linear = models.SteadyRegression(optimiser)
    if is_rivers:
        model = preprocessing.StandardScaler() | linear
    else:
        model = models.Pair(models.Scaler(), linear)
    return kind(model, when_invalid="reject", **settings)


def stream(seed, classifies, faults, rows=1200):
    """Pairs of features and target. A category is under "colour", as text."""
    rng = random.Random(seed)
    start, share = rng.randrange(rows), rng.choice((0.01, 0.03, 0.15))
    for row in range(rows):
        x = {name: rng.gauss(0, 1) * scale for name, scale in (("a", 1), ("b", 30), ("c", 0.1))}
        x["d"] = float(rng.randrange(3))
        y = 2 * x["a"] - x["b"] / 20 + rng.gauss(0, 0.2)
        if "categories" in faults:
            x["colour"] = rng.choices(["red", "green", "blue"], [20, 10, 1])[0]
            y += x["colour"] == "red"
        if "late column" in faults and row > start:
            x["e"] = rng.random()
        if "missing" in faults and rng.random() < 0.1:
            del x[rng.choice("abc")]
        if "wild" in faults and rng.random() < share / 3:
            x["a"] = rng.choice((6.0, 500.0, -9999.0))
        is_wrong = "spikes" in faults and rng.random() < share
        is_wrong |= "burst" in faults and start < row < start + 60
        is_wrong ^= "step" in faults and row > rows - start // 2
        if classifies:
            y = (y > 0) != is_wrong
        else:
            y = -9999.0 if "stuck" in faults and row % 400 > 380 else y + 80 * is_wrong
        yield x, y


def with_indicators(x):
    if (colour := x.get("colour")) is None:
        return x
    indicators = {f"colour={name}": int(name == colour) for name in ("red", "green", "blue")}
    return {name: value for name, value in x.items() if name != "colour"} | indicators


def contents(value):
    """Everything in an object, as plain data that is equal only if every number is."""
    if isinstance(value, Part):
        return contents(value.to_state())
    if hasattr(value, "items"):
        # Which earlier event is the example, and what has been tried on a clone, decide nothing.
        return {k: contents(item) for k, item in value.items() if k not in ("example", "accepted")}
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value != value:
        return "nan"
    if isinstance(value, str | bytes | int | float | type | None):
        return value
    if hasattr(value, "__iter__"):
        return [contents(item) for item in value]
    return contents(value.__getstate__())
