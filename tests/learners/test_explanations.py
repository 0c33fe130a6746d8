import logging
import warnings

import pytest
from river import datasets, linear_model, optim, preprocessing

from online_curriculum import (
    CurriculumClassifier,
    CurriculumRegressor,
    DivergenceWarning,
    Explanation,
    Gate,
    pacing,
)
from tests.gate.adaptive.test_streams import altered, error, linear, logistic, plane, sea


def after(events, kind=CurriculumRegressor, model=linear, **options):
    learner = kind(model(), **options)
    error(learner, events)
    return learner


@pytest.mark.parametrize("predicts_first", [True, False])
def test_a_held_target_has_its_limits_and_the_models_prediction(predicts_first):
    learner, x = after(plane(500)), {"a": 0.0, "b": 5.0}
    expected = (learner if predicts_first else learner.model).predict_one(x)
    learner.learn_one(x, -9999)
    [why] = [event.explanation for event in learner.held]
    assert (why.column, why.value, why.prediction) == ("target", -9999, expected)
    for y in (why.low, why.high):
        learner.learn_one(x, y)
    assert len(learner.held) == 1


def test_a_wild_feature_is_named_and_does_not_throw_the_prediction(caplog):
    learner = after(plane(500))
    learner.learn_one({"a": -9999, "b": 5.0}, 5.0)
    why = learner.held[0].explanation
    assert (why.column, why.value, why.prediction) == ("a", -9999, pytest.approx(5, abs=1))
    assert -40 < why.low < -15 < 15 < why.high < 40
    with caplog.at_level(logging.DEBUG, "online_curriculum"):
        learner.flush()
    assert f"not learned: feature ({why})" in caplog.text


def test_a_fault_in_the_warm_up_is_explained_by_the_first_limits():
    events = altered(plane(40), {3}, lambda x, y: (x, -9999))
    assert "too little to compare" in str(after(events[:10]).held[3].explanation)
    assert "target is -9999, outside" in str(after(events).held[0].explanation)


@pytest.mark.parametrize("paced", [None, pacing.Competence(0.5, 0)])
@pytest.mark.parametrize("classifies", [True, False])
def test_every_held_or_dropped_event_has_an_explanation(paced, classifies):
    faults, dropped = {*range(5, 1500, 13), *range(700, 780)}, []
    if classifies:
        kind, model, events = CurriculumClassifier, logistic, sea(1500)
    else:
        kind, model, events = CurriculumRegressor, linear, plane(1500)
    options = {"capacity": 50, "when_full": "drop", "on_drop": lambda e, _: dropped.append(e)}
    learner = kind(model(), paced, scale="rank", **options)
    for x, y in altered(events, faults, lambda x, y: (x, not y if classifies else y + 50)):
        learner.learn_one(x, y)
        assert [event.index for event in learner.held] == sorted(e.index for e in learner.held)
        assert all(isinstance(event.explanation, Explanation) for event in learner.held)
    assert dropped and all(" is " in str(event.explanation) for event in dropped)


def test_a_score_of_the_users_own_is_explained_as_such():
    gate = Gate(lambda x, y: x["cost"])
    for i in range(200):
        gate.offer({"cost": 1 + i % 10 / 10 if i != 150 else 8}, "text")
    assert str(gate.held[0].explanation).startswith("score is 8, above ")


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (("t", 1000003.0, 1000000.1, 1000001.2, None), "t is 1000003, outside 1000000 to 1000001"),
        (("t", -5, 0.0, None, 2.345678), "t is -5, below 0; the model expected 2.35"),
        ((0, 7.5, None, 6.0, None), "feature 0 is 7.5, above 6"),
        (("kind", "cat", None, None, "dog"), "kind is 'cat'; the model expected 'dog'"),
    ],
)
def test_an_explanation_is_one_sentence(fields, text):
    assert str(Explanation(*fields)) == text


@pytest.mark.parametrize("paced", [None, pacing.Competence(1, 0)])
@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (linear_model.LinearRegression(), "unscaled features .'ordinal_date'"),
        (
            preprocessing.StandardScaler() | linear_model.LinearRegression(optim.SGD(2)),
            r"rate \(2\)",
        ),
    ],
)
def test_a_model_that_diverges_warns_once_with_the_cause(model, cause, paced):
    with pytest.warns(DivergenceWarning, match=cause) as caught:
        after(list(datasets.TrumpApproval()), model=model.clone, pacing=paced)
    assert len(caught) == 1


def test_a_warning_turned_into_an_error_costs_no_event():
    learner = CurriculumRegressor(linear_model.LinearRegression())
    with warnings.catch_warnings(action="error"), pytest.raises(DivergenceWarning):
        error(learner, list(datasets.TrumpApproval()))
    assert learner.stats.learned == learner.stats.seen == learner.model.optimizer.n_iterations


def test_learning_faults_is_not_diverging(recwarn):
    events = altered(plane(), range(100, 2500, 50), lambda x, y: (x, -9999))
    after(events, pacing=pacing.Competence(1, 0))
    assert not recwarn


def test_a_trained_model_in_a_quiet_spell_has_not_diverged(recwarn):
    model = linear_model.LinearRegression(intercept_init=500, intercept_lr=0.001)
    after([({}, 0.005 + i % 7 / 1000) for i in range(200)], model=lambda: model, warmup=0)
    assert not recwarn
