import math
import pickle

import numpy as np
import pytest
from river import base, compose, ensemble, forest, linear_model, naive_bayes, preprocessing, tree

from online_curriculum import CurriculumClassifier, CurriculumRegressor, checkpoint, pacing
from online_curriculum.replay import replay
from tests.replay import logs


class Recorder(base.Regressor):
    def __init__(self):
        self.calls = []

    def predict_one(self, x):
        return 0.0

    def learn_one(self, x, y, **kwargs):
        if x.get("breaks"):
            raise ArithmeticError("broken")
        self.calls.append((y, kwargs))


def recorded(paced, **options):
    return CurriculumRegressor(Recorder(), paced, scale=None, warmup=0, **options)


def linear(**options):
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    learner = CurriculumRegressor(model, **options)
    for i in range(50):
        learner.learn_one({"a": i % 3, "b": i % 5}, i % 7)
    return learner


def test_arguments_stay_with_a_held_event():
    learner = recorded(pacing.Competence())
    learner.learn_one({}, 0.9, w=3, tag="kept")
    learner.learn_one({}, 0.1)
    learner.flush()
    assert learner.model.calls == [(0.1, {}), (0.9, {"w": 3, "tag": "kept"})]


def test_a_self_paced_weight_multiplies_w():
    learner = recorded(pacing.SelfPaced(0.4))
    learner.learn_one({}, 0.1, w=2)
    assert learner.model.calls == [(0.1, {"w": 1.5})]


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        (CurriculumClassifier, preprocessing.StandardScaler() | linear_model.SoftmaxRegression()),
        (CurriculumClassifier, forest.ARFClassifier(seed=1)),
        (CurriculumClassifier, ensemble.BaggingClassifier(naive_bayes.GaussianNB(), seed=1)),
        (
            CurriculumRegressor,
            tree.HoeffdingTreeRegressor(
                leaf_model=preprocessing.StandardScaler() | linear_model.LinearRegression()
            ),
        ),
    ],
)
def test_a_model_that_cannot_use_self_paced_weights_is_named(kind, model):
    with pytest.warns(UserWarning, match="cannot use self-paced weights"):
        learner = kind(model, pacing.SelfPaced(3), warmup=0)
    learner.learn_one({"a": 1.0}, 1)
    assert learner.stats.learned == 1


def test_a_w_that_the_model_cannot_use_is_not_ignored_in_silence():
    learner = CurriculumClassifier(naive_bayes.GaussianNB(), pacing.Competence())
    with pytest.warns(UserWarning, match="GaussianNB cannot use sample weights"):
        learner.learn_one({"a": 1.0}, "cat", w=2)


BAD_NUMBERS = [math.nan, -math.inf, 1e200, 10**400, np.float32("nan")]


@pytest.mark.parametrize("value", [*BAD_NUMBERS, "12 kg", None])
@pytest.mark.parametrize("name", ["b", "new", "target"])
def test_a_bad_value_raises_by_name_and_changes_nothing(name, value):
    learner = linear()
    before = pickle.dumps(learner.model), learner.stats
    x, y = ({"a": 1}, value) if name == "target" else ({"a": 1, name: value}, 1.0)
    with pytest.raises(ValueError, match=name if name == "target" else repr(name)):
        learner.learn_one(x, y)
    assert (pickle.dumps(learner.model), learner.stats) == before


@pytest.mark.parametrize("value", BAD_NUMBERS)
def test_a_bad_value_can_be_rejected_and_is_left_out_of_predictions(value):
    reasons = []
    learner = linear(when_invalid="reject", on_drop=lambda _, reason: reasons.append(reason))
    assert learner.predict_one({"a": 1, "b": value}) == learner.predict_one({"a": 1})
    learner.learn_one({"a": 1, "b": value}, 1.0)
    assert (learner.stats.seen, learner.stats.rejected) == (51, 1)
    assert reasons[-1].startswith("invalid: feature 'b'")


@pytest.mark.parametrize("w", [math.nan, -1, "2"])
def test_a_bad_weight_is_refused(w):
    with pytest.raises(ValueError, match="w must"):
        linear().learn_one({"a": 1}, 1.0, w=w)


def test_text_reaches_a_model_that_can_use_it():
    learner = CurriculumClassifier(
        preprocessing.OneHotEncoder() | linear_model.LogisticRegression()
    )
    for colour in ["red", "blue"] * 30:
        learner.learn_one({"colour": colour}, colour == "red")
    assert learner.predict_one({"colour": "red"}) != learner.predict_one({"colour": "blue"})


def test_new_text_features_do_not_copy_the_trained_model():
    copied = []

    class Watched(linear_model.LogisticRegression):
        def __getstate__(self):
            copied.append(self)
            return vars(self)

    learner = CurriculumClassifier(preprocessing.OneHotEncoder() | Watched(), warmup=0)
    for i in range(40):
        learner.learn_one({f"word{i}": "yes"}, i % 2)
    assert learner.stats.learned == 40
    assert copied
    assert not any(model is learner.model[-1] for model in copied)


def test_a_loaded_learner_does_not_take_a_number_in_quotes_as_a_category(tmp_path):
    rows = logs.eventful(300)
    replay(logs.write(tmp_path / "log.csv", rows), "y", checkpoint=tmp_path / "state")
    learner, reasons = checkpoint.load(tmp_path / "state"), []
    learner.on_drop = lambda _, reason: reasons.append(reason)
    learner.learn_one({"a": "150", "b": 0.0, "site": "N", "shade": "r"}, 7.0)
    assert "'a' is a measurement" in reasons[0]
    with pytest.raises(TypeError, match="'a' is a measurement"):
        learner.predict_one({"a": "150"})


def test_one_bad_text_does_not_condemn_its_feature():
    model = compose.FuncTransformer(lambda x: {"a": float(x["a"])}) | linear_model.PARegressor()
    learner = CurriculumRegressor(model, when_invalid="reject")
    for text in ["n/a", "1", "2"]:
        learner.learn_one({"a": text}, 1.0)
    assert (learner.stats.seen, learner.stats.rejected) == (3, 1)


def test_text_is_tried_with_the_arguments_that_the_model_needs():
    class Timed(Recorder):
        def learn_one(self, x, y, t):
            self.calls.append(t)

    learner = CurriculumRegressor(Timed())
    learner.learn_one({"shop": "a"}, 1.0, t=5)
    learner.flush()
    assert learner.model.calls == [5]


@pytest.mark.parametrize("label", ["0", None, math.nan, [], 2, -9999])
def test_a_label_that_a_logistic_model_would_misread_is_refused(label):
    with pytest.raises(ValueError, match="target"):
        CurriculumClassifier(linear_model.LogisticRegression()).learn_one({"a": 1.0}, label)


def test_a_model_that_raises_costs_only_that_event():
    dropped = []
    learner = recorded(pacing.Competence(), on_drop=lambda *report: dropped.append(report))
    learner.learn_one({"breaks": 1}, 0.5)
    learner.learn_one({}, 0.6)
    with pytest.raises(ArithmeticError):
        learner.flush()
    assert learner.model.calls == [(0.6, {})]
    assert [(event.y, reason) for event, reason in dropped] == [(0.5, "error: broken")]
    assert (learner.stats.learned, learner.stats.rejected) == (1, 1)
