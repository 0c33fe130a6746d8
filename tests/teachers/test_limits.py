"""Where River's interface hides something from a teacher, the teacher says so, once."""

import math

import pandas as pd
import pytest
from river import facto, linear_model, multiclass, reco

from online_curriculum import teachers

from .textbook import COASTING, each, stream

pytestmark = pytest.mark.filterwarnings("error")

CLOCKED = [
    teachers.AnnealedGradientDescent(),
    teachers.Momentum(),
    teachers.Nesterov(),
    teachers.AdaGrad(teachers.AnnealedRate()),
]
CLOCKLESS = [
    teachers.GradientDescent(),
    teachers.AnnealedGradientDescent(halve_after=math.inf),
    teachers.AdaGrad(),
    teachers.Cocob(),
]


def learn_batches(teacher):
    model = linear_model.LinearRegression(teacher)
    for _ in range(3):
        model.learn_many(pd.DataFrame({"a": [1.0, 2.0]}), pd.Series([1.0, 2.0]))


def learn_latents(teacher):
    model = facto.FMRegressor(latent_optimizer=teacher, seed=1)
    for x, y in stream(3):
        model.learn_one(x, y)


def learn_returning_users(teacher):
    model = reco.Baseline(teacher)
    for user in "ababab":
        model.learn_one(user, "item", 3.0)


def learn_many_words(model):
    for start in (0, 200, 0, 200):
        model.learn_one(dict.fromkeys(range(start, start + 200), 1.0), "spam")


@each(CLOCKED)
@pytest.mark.parametrize(
    ("learn", "advice"),
    [(learn_batches, "halve_after in batches"), (learn_latents, "weight_optimizer too")],
)
def test_a_hidden_event_count_is_reported_once(teacher, learn, advice):
    with pytest.warns(UserWarning, match=advice) as caught:
        learn(teacher)
    assert len(caught) == 1


@each(COASTING)
def test_a_late_catch_up_is_reported_once_for_a_recommender(teacher):
    with pytest.warns(UserWarning, match="just after the gradient") as caught:
        learn_returning_users(teacher)
    assert len(caught) == 1


@each(COASTING)
def test_a_wide_softmax_reports_a_late_catch_up_and_one_vs_rest_has_none(teacher):
    learn_many_words(multiclass.OneVsRestClassifier(linear_model.LogisticRegression(teacher)))
    with pytest.warns(UserWarning, match="OneVsRestClassifier"):
        learn_many_words(linear_model.SoftmaxRegression(teacher))


@each(CLOCKLESS)
@pytest.mark.parametrize("learn", [learn_batches, learn_latents, learn_returning_users])
def test_a_teacher_that_needs_no_event_count_has_nothing_to_report(teacher, learn, recwarn):
    learn(teacher)
    assert not recwarn
