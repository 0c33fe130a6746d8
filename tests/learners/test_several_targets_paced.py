"""A fixed pacing does a learner of several targets no harm on a clean stream."""

import random

import pytest
from river import linear_model, multioutput

from online_curriculum import CurriculumRegressor


def error(model):
    rng, total = random.Random(0), 0.0
    for _ in range(800):
        x = {"a": rng.gauss(0, 1), "b": rng.gauss(0, 1)}
        y = {"u": 3 * x["a"] + rng.gauss(0, 0.3), "v": x["a"] - x["b"] + rng.gauss(0, 0.3)}
        answer = model.predict_one(x)
        total += sum(abs(y[name] - answer.get(name, 0)) for name in y)
        model.learn_one(x, y)
    return total


@pytest.mark.parametrize("pacing", ["root", "annealing"])
def test_ordinary_events_are_not_held(pacing):
    bare, gated = (multioutput.RegressorChain(linear_model.LinearRegression()) for _ in range(2))
    assert error(CurriculumRegressor(gated, pacing)) < 1.03 * error(bare)
