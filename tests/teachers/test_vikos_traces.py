"""vikos-traces.json holds coefficients computed by the Rust crate vikos 0.3.1, intercept last."""

import json
from pathlib import Path

import pytest
from river import linear_model, optim

from online_curriculum import teachers

TRACES = json.loads(Path(__file__).with_name("vikos-traces.json").read_text())
LOSSES = {"squared": optim.losses.Squared, "absolute": optim.losses.Absolute}
BUILDERS = {
    "GradientDescent": lambda learning_rate: teachers.GradientDescent(learning_rate),
    "GradientDescentAl": lambda l0, t: teachers.AnnealedGradientDescent(l0, t),
    "Momentum": lambda l0, t, inertia: teachers.Momentum(l0, t, inertia),
    "Nesterov": lambda l0, t, inertia: teachers.Nesterov(l0, t, inertia, lagged=True),
    "Adagard": lambda learning_rate, epsilon: teachers.AdaGrad(learning_rate, epsilon, lagged=True),
}


@pytest.mark.parametrize("keep_zeros", [True, False], ids=["zeros kept", "zeros left out"])
@pytest.mark.parametrize("run", TRACES["runs"], ids="{0[teacher]}-{0[stream]}-{0[loss]}".format)
def test_the_weights_of_each_events_features_match_vikos(run, keep_zeros):
    teacher = BUILDERS[run["teacher"]](**run["params"])
    model = linear_model.LinearRegression(teacher, LOSSES[run["loss"]](), intercept_lr=0)
    unchecked = dict(run["coefficients_after"])

    for count, (features, y) in enumerate(TRACES["streams"][run["stream"]], start=1):
        x = {i: value for i, value in enumerate([*features, 1.0]) if value or keep_zeros}
        model.learn_one(x, y)
        if expected := unchecked.pop(str(count), None):
            for i in x:
                assert model.weights[i] == pytest.approx(expected[i], abs=1e-9, rel=0)

    assert not unchecked
