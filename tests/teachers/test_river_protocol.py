"""Teachers behave as River's own optimisers should: settings, copies, penalties and batches."""

import math
import random

import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, linear_model, metrics, optim, preprocessing

from online_curriculum import teachers

from .textbook import TEACHERS, Weight, each, stream

DEFAULTS = [kind() for kind in dict.fromkeys(map(type, TEACHERS))]
BAD_VALUES = {
    "lr": [0, -1, math.nan, math.inf, "0.1", None, True],
    "halve_after": [0, -5, math.nan, "10"],
    "floor": [-0.1, math.nan, math.inf],
    "inertia": [-0.1, 1, math.nan],
    "epsilon": [0, -1, math.inf],
    "alpha": [0, math.nan],
    "lagged": ["no", None],
}
BAD_SETTINGS = [
    (template, name, value)
    for template in [*DEFAULTS, teachers.AnnealedRate()]
    for name in template._get_params()
    for value in BAD_VALUES[name]
]


def trained(model, events):
    for x, y in events:
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize(("template", "name", "value"), BAD_SETTINGS, ids=str)
def test_a_bad_setting_is_refused_by_name_and_changes_nothing(template, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        type(template)(**{name: value})
    copy = template.clone()
    with pytest.raises((TypeError, ValueError), match=name):
        copy.mutate({name: value})
    assert repr(copy) == repr(template)


def test_a_floor_above_the_rate_is_refused():
    with pytest.raises(ValueError, match="floor must be at most lr"):
        teachers.Momentum(lr=0.01, floor=0.1)


@pytest.mark.parametrize("lr", [np.float32(0.5), np.int64(1), optim.schedulers.Constant(0.5)])
def test_numpy_numbers_and_constant_schedulers_are_rates(lr):
    expected = getattr(lr, "learning_rate", lr)
    assert teachers.Momentum(lr).learning_rate == expected
    assert teachers.GradientDescent(lr).learning_rate == expected


@each(TEACHERS)
def test_a_clone_of_a_trained_model_starts_afresh(teacher):
    model = trained(linear_model.LinearRegression(teacher), stream(30, present=0.5))
    assert trained(model.clone(), stream(30, present=0.5)).weights == model.weights


@each(TEACHERS)
def test_the_repr_shows_settings_and_no_state(teacher):
    fresh = repr(linear_model.LinearRegression(teacher))
    assert repr(teacher) in fresh
    assert repr(trained(linear_model.LinearRegression(teacher), stream(5))) == fresh
    assert eval(repr(teacher), vars(teachers))._get_params() == teacher._get_params()


@each([teacher for teacher in TEACHERS if hasattr(teacher, "lr")])
def test_a_mutated_rate_applies_from_the_next_event(teacher):
    model = trained(linear_model.LinearRegression(teacher), stream(20))
    before = teacher.learning_rate
    model.mutate({"optimizer": {"lr": teacher.lr / 2}})
    assert teacher.learning_rate == pytest.approx(before / 2)
    assert all(map(math.isfinite, trained(model, stream(20)).weights.values()))


@each(DEFAULTS)
def test_the_defaults_learn_real_data(teacher):
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression(teacher)
    accuracy = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    assert accuracy.get() > 0.87


@pytest.mark.parametrize("penalty", [{}, {"l1": 0.001}, {"l2": 0.1}], ids=str)
def test_adagrad_can_replace_rivers(penalty):
    ours, rivers = (
        trained(linear_model.LinearRegression(kind(), **penalty), stream(200, present=0.6)).weights
        for kind in (teachers.AdaGrad, optim.AdaGrad)
    )
    assert ours == pytest.approx(rivers, abs=1e-12)


@each([teacher for teacher in DEFAULTS if not isinstance(teacher, teachers.AdaGrad)])
def test_l1_shrinks_idle_weights_and_keeps_useful_ones(teacher):
    def weights(l1):
        rng = random.Random(1)
        idle = [({f"idle{i}": rng.gauss(0, 1) for i in range(5)} | x, y) for x, y in stream(1500)]
        return trained(linear_model.LinearRegression(teacher.clone(), l1=l1), idle).weights

    def idle_size(weights):
        return sum(abs(weights[f"idle{i}"]) for i in range(5))

    penalised = weights(0.05)
    assert idle_size(penalised) < idle_size(weights(0.0)) / 2
    assert penalised["b"] == pytest.approx(-2, abs=0.2)


@each(TEACHERS)
@pytest.mark.filterwarnings("ignore:teachers")
@pytest.mark.parametrize("penalty", [{}, {"l1": 0.01}, {"l2": 0.1}], ids=str)
def test_batches_of_one_row_give_the_weights_of_learn_one(teacher, penalty):
    events = [({"e": 1.0} | x, y) for x, y in stream(25, present=0.6)]
    batched = linear_model.LinearRegression(teacher.clone(), **penalty)
    for x, y in events:
        batched.learn_many(pd.DataFrame([x]), pd.Series([y]))
    single = trained(linear_model.LinearRegression(teacher, **penalty), events)
    assert batched.weights == pytest.approx(single.weights, abs=1e-12)


@each(TEACHERS)
def test_plain_arrays_follow_the_rule(teacher):
    w = np.array([1.0, -2.0])
    expected = [Weight(teacher, start) for start in w]
    for n in range(20):
        assert teacher.look_ahead(w) is w
        assert teacher.step(w, 2 * w) is w
        for weight in expected:
            weight.learn(2 * weight.probe, n)
    assert w == pytest.approx([weight.value for weight in expected])


@each(TEACHERS)
def test_the_initializer_sets_where_a_weight_starts(teacher):
    model = linear_model.LinearRegression(teacher, initializer=optim.initializers.Constant(3.0))
    model.learn_one({"a": 0.0}, 0.0)
    assert model.weights == {"a": 3.0}
