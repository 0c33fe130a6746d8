"""What we assume of River's private parts. If one fails, a new River has moved it."""

import pytest
from river import (
    compose,
    datasets,
    ensemble,
    linear_model,
    multiclass,
    optim,
    preprocessing,
    tree,
)

from online_curriculum import _river, models, teachers


def scaled(model):
    return preprocessing.StandardScaler() | model


def test_a_pipeline_shows_its_last_step():
    model = linear_model.LinearRegression()
    assert _river.final_step(compose.Pipeline(compose.Select("a"), scaled(model))) is model


def test_a_wrapper_shows_its_model():
    model = linear_model.LinearRegression()
    assert _river.wrapped(preprocessing.TargetStandardScaler(model)) is model


def test_a_classifier_says_whether_it_takes_many_classes():
    assert _river.takes_many_classes(linear_model.SoftmaxRegression())
    assert not _river.takes_many_classes(linear_model.LogisticRegression())


def test_parameters_are_exact_and_nested():
    kind, inner = _river.parameters(linear_model.LinearRegression(optim.Adam(1.4e-5)))["optimizer"]
    assert kind is optim.Adam
    assert "1.4e-05" in repr(inner)


def test_learning_during_a_prediction_can_be_turned_off_for_one_call():
    model = scaled(linear_model.LinearRegression())
    with compose.learn_during_predict():
        _river.without_learning(model.predict_one, {"a": 1.0})
        assert not model[0].counts
        model.predict_one({"a": 1.0})
    assert model[0].counts == {"a": 1}


@pytest.mark.parametrize(
    "around",
    [
        scaled,
        multiclass.OneVsRestClassifier,
        lambda model: ensemble.BaggingClassifier(model, 2, seed=1),
    ],
)
def test_the_optimiser_that_is_found_is_one_that_steps(around):
    model = around(linear_model.LogisticRegression(optim.SGD(0.1)))
    for x, y in datasets.Phishing().take(20):
        model.learn_one(x, y)
    assert _river.first_optimiser(model).n_iterations > 0
    assert _river.first_optimiser(tree.HoeffdingTreeClassifier()) is None


def test_our_subclasses_learn_as_rivers_classes_do():
    """`SteadyRegression` and `Pair` take River's own step by a shorter way, through its insides."""
    ours = models.Pair(models.Scaler(), models.SteadyRegression(teachers.GradientDescent(0.001)))
    theirs = scaled(linear_model.LinearRegression(optim.SGD(0.001)))
    for x, y in datasets.TrumpApproval().take(100):
        ours.learn_one(x := {name: float(value) for name, value in x.items()}, y)
        theirs.learn_one(x, y)
    assert ours[-1].weights == pytest.approx(theirs[-1].weights)


def test_a_linear_model_shows_its_own_weights():
    model = linear_model.LinearRegression()
    _river.weights(model)["a"] = 2.0
    assert model.predict_one({"a": 3.0}) == 6.0


def test_a_pipeline_shows_whether_predicting_teaches_it():
    with compose.learn_during_predict():
        assert _river.learns_during_predict()
    assert not _river.learns_during_predict()
