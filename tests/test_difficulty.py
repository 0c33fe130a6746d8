import math

import pytest
from river import base, compose, linear_model, naive_bayes, preprocessing

from online_curriculum import Gate, difficulty, pacing


class AlwaysCat(base.Classifier):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return "cat"


def test_a_class_never_seen_is_hard():
    model = naive_bayes.GaussianNB()
    loss = difficulty.Loss(model)
    assert loss({"a": 0.0}, "cat") == 0.5
    for a in (0.0, 1.0):
        model.learn_one({"a": a}, "cat")
    assert (loss({"a": 0.5}, "cat"), loss({"a": 0.5}, "dog")) == (0, 1)


def test_a_label_of_minus_one_is_the_negative_class():
    model = linear_model.LogisticRegression(intercept_init=-5)
    loss = difficulty.Loss(model)
    assert loss({}, -1) == loss({}, False) < 0.01 < 0.99 < loss({}, 1)


def test_a_model_without_probabilities_is_right_or_wrong():
    loss = difficulty.Loss(AlwaysCat())
    assert (loss({}, "cat"), loss({}, "dog")) == (0, 1)


def test_a_diverged_model_still_gives_a_finite_loss():
    assert math.isfinite(
        difficulty.Loss(linear_model.LinearRegression(intercept_init=math.nan))({}, 1)
    )


def test_scoring_does_not_train_a_transformer():
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    with compose.learn_during_predict():
        difficulty.Loss(model)({"a": 1.0}, 1.0)
        model.predict_one({"a": 1.0})
    assert model[0].counts == {"a": 1}


def test_only_arrivals_move_the_running_means():
    distance = difficulty.Distance()
    gate = Gate(distance, pacing.Competence(0, 0), window=1)
    for a in (0.0, 0.0, 9.0):
        gate.offer({"a": a}, None)
    assert distance({"a": 0.0}, None) == 3


def test_equal_values_are_of_middling_difficulty():
    assert difficulty.from_losses([3, 3]).tolist() == [0.5, 0.5]
    assert difficulty.from_variance([[1, 2], [5, 6]]).tolist() == [0.5, 0.5]


def test_the_widest_losses_do_not_overflow():
    assert difficulty.from_losses([-1.7e308, 0, 1.7e308]).tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("function", "values", "message"),
    [
        (difficulty.from_losses, [], "empty"),
        (difficulty.from_variance, [[]], "empty"),
        (difficulty.from_variance, [1, 2], "dimension"),
        (difficulty.from_losses, [1, math.nan], "position 1"),
    ],
)
def test_unusable_arrays_are_refused(function, values, message):
    with pytest.raises(ValueError, match=message):
        function(values)
