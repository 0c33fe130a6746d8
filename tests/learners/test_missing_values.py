import datetime
import decimal
import fractions
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import (
    compose,
    feature_extraction,
    linear_model,
    naive_bayes,
    neighbors,
    preprocessing,
    stats,
    time_series,
    tree,
)

from online_curriculum import (
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
    checkpoint,
    models,
)
from tests.learners.test_intervals import linear, plane

GAPS = [
    *(None, math.nan, pd.NA, pd.NaT),
    *(np.float32("nan"), np.array(math.nan), np.datetime64("NaT")),
]


def mend(x):
    return {name: 0.0 if math.isnan(value) else value for name, value in x.items()}


def gappy(gap, count=330):
    """The first event has a gap too."""
    return [(x | {"b": n % 5 / 5 if n % 7 else gap}, y) for n, (x, y) in enumerate(plane(count))]


def predictions(model, events):
    found = []
    for x, y in events:
        found.append(model.predict_one(x))
        model.learn_one(x, y)
    return found


FIRST_STEPS = {
    "select": (lambda: compose.Select("a"), math.nan),
    "discard": (lambda: compose.Discard("b"), None),
    "imputer": (lambda: preprocessing.StatImputer(("b", stats.Mean())), None),
    "function": (lambda: compose.FuncTransformer(lambda x: mend(x)), math.nan),
}


@pytest.mark.parametrize("gap", GAPS, ids=repr)
@pytest.mark.parametrize("first", FIRST_STEPS)
def test_a_pipeline_that_takes_one_kind_of_gap_bare_takes_every_kind_gated(first, gap):
    step, suitable = FIRST_STEPS[first]
    learner, bare = CurriculumRegressor(step() | linear().model), step() | linear().model
    assert predictions(learner, gappy(gap)) == predictions(bare, gappy(suitable))
    assert learner.stats.learned == 330


@pytest.mark.parametrize("gap", GAPS, ids=repr)
@pytest.mark.parametrize(
    "model",
    [
        linear().model,
        compose.Select("a", "b") | linear().model,
        preprocessing.StandardScaler() | compose.FuncTransformer(mend) | linear().model,
        preprocessing.StandardScaler() | tree.HoeffdingTreeRegressor(leaf_prediction="mean"),
        preprocessing.TargetStandardScaler(linear().model),
        neighbors.KNNRegressor(engine=neighbors.LazySearch(20)),
    ],
    ids=str,
)
def test_a_gap_never_reaches_a_model_that_it_would_spoil(model, gap):
    learner = CurriculumRegressor(model.clone(), when_invalid="reject")
    found = predictions(learner, gappy(gap, 70))
    assert all(map(math.isfinite, found))
    assert learner.stats.rejected == 10
    assert learner.predict_one({"a": 1.0, "b": gap}) == learner.predict_one({"a": 1.0, "b": None})


def test_a_gap_that_is_too_early_to_fill_does_not_condemn_later_ones():
    model = preprocessing.PreviousImputer() | linear().model
    predictions(learner := CurriculumRegressor(model, when_invalid="reject"), gappy(math.nan))
    assert learner.stats.rejected < 5


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_feature_that_the_model_must_have_gets_a_typical_value_in_a_prediction(value):
    learner = CurriculumRegressor(compose.Select("a") | linear().model)
    predictions(learner, [({"a": 50 + x["a"]}, y) for x, y in plane(300)])
    assert learner.predict_one({"a": value}) == pytest.approx(20, abs=2)


@pytest.mark.parametrize("gap", GAPS, ids=repr)
def test_a_gap_is_no_target_and_no_weight(gap):
    learners = linear(), CurriculumClassifier(naive_bayes.GaussianNB())
    for learner in learners:
        learner.predict_one({"a": 1.0})
        with pytest.raises(ValueError, match="the target is"):
            learner.learn_one({"a": 1.0}, gap)
        with pytest.raises(ValueError, match="w must"):
            learner.learn_one({"a": 1.0}, 1, w=gap)


@pytest.mark.parametrize("gap", GAPS, ids=repr)
def test_the_blend_takes_a_gap_for_an_absent_feature(gap):
    absent = [({n: v for n, v in x.items() if v is not None}, y) for x, y in gappy(None, 60)]
    gapped, without = (CurriculumRegressor(models.regressor("blend")) for _ in range(2))
    assert predictions(gapped, gappy(gap, 60)) == predictions(without, absent)


@pytest.mark.parametrize("label", ["yes", 2, -1])
def test_the_blend_takes_another_label_only_if_it_is_for_many_classes(label):
    CurriculumClassifier(models.classifier("blend", multiclass=True)).learn_one({"a": 1.0}, label)
    with pytest.raises(ValueError, match="needs True or False"):
        CurriculumClassifier(models.classifier("blend")).learn_one({"a": 1.0}, label)


def test_a_gap_is_not_mistaken_for_the_event_that_was_just_predicted():
    learner = linear(when_invalid="reject")
    predictions(learner, plane(150))
    learner.predict_one({"a": 1.0})
    learner.learn_one({"a": pd.NA}, 20.0)
    assert (learner.stats.seen, learner.stats.rejected) == (151, 1)


@pytest.mark.parametrize("gap", GAPS, ids=repr)
def test_a_forecaster_takes_gaps_if_its_model_does(gap):
    ours, none = (CurriculumForecaster(models.forecaster()) for _ in range(2))
    snarimax = CurriculumForecaster(time_series.SNARIMAX(1, 0, 0), when_invalid="reject")
    for day, ((x, y), (with_none, _)) in enumerate(zip(gappy(gap, 70), gappy(None), strict=False)):
        date = datetime.date(2024, 1, 1) + datetime.timedelta(days=day)
        ours.learn_one(y, x | {"date": date if day % 9 else gap})
        none.learn_one(y, with_none | {"date": date if day % 9 else None})
        snarimax.learn_one(y, x)
    assert ours.forecast(1, [{"b": gap}]) == none.forecast(1, [{"b": None}])
    assert (ours.stats.rejected, snarimax.stats.rejected) == (0, 10)
    assert math.isfinite(snarimax.forecast(1, [{"a": 0.0, "b": gap}])[0])


@pytest.mark.parametrize("kind", ["float64", "Float64", "object", "polars"])
def test_learn_many_takes_the_gaps_that_a_loop_takes(kind):
    xs, ys = zip(*gappy(None), strict=True)
    if kind == "polars":
        frame = pytest.importorskip("polars").DataFrame(list(xs))
    else:
        frame = pd.DataFrame(list(xs), dtype=object).astype(kind)
    looped, at_once = (
        CurriculumRegressor(FIRST_STEPS["imputer"][0]() | linear().model) for _ in range(2)
    )
    predictions(looped, gappy(None))
    at_once.learn_many(frame, ys)
    assert list(at_once.predict_many(frame)) == list(map(looped.predict_one, xs))


@pytest.mark.parametrize("kind", [fractions.Fraction, decimal.Decimal, np.array])
def test_a_target_may_be_any_kind_of_number(kind):
    events = [(x, -9999.0 if n == 200 else y) for n, (x, y) in enumerate(plane(300))]
    learner, expected = linear(), predictions(linear(), events)
    assert predictions(learner, [(x, kind(y)) for x, y in events]) == expected
    assert learner.judge_one({"a": 0.0}, kind(20)).surprise < 2
    with pytest.raises(ValueError, match="larger than"):
        learner.learn_one({"a": 0.0}, kind(1e200))


def test_a_series_of_texts_is_learned_and_gives_a_frame_of_probabilities():
    texts = pd.Series(["good film", "bad film", "odd plot"] * 20, index=range(100, 160))
    learner = CurriculumClassifier(feature_extraction.BagOfWords() | naive_bayes.MultinomialNB())
    assert learner.predict_proba_many(texts).shape == (60, 0)
    learner.learn_many(texts, labels := ["yes", "no", "maybe"] * 20)
    assert learner.predict_many(texts).tolist() == labels
    frame = learner.predict_proba_many(texts)
    assert frame.loc[101].to_dict() == learner.predict_proba_one("bad film")


def test_probabilities_have_a_column_for_each_class():
    learner = CurriculumClassifier(linear_model.LogisticRegression())
    learner.learn_many(frame := pd.DataFrame({"a": [-1.0, 1.0] * 20}), [False, True] * 20)
    found = learner.predict_proba_many(frame)
    assert found.to_dict("records") == [learner.predict_proba_one({"a": a}) for a in frame["a"]]


@pytest.mark.parametrize("name", ["on_drop", "on_change", "difficulty"])
def test_a_callback_that_cannot_be_saved_is_named(name, tmp_path):
    with pytest.raises(checkpoint.CheckpointError, match=f"the learner's {name} cannot be saved"):
        checkpoint.save(linear(**{name: lambda a, b: 0.0}), tmp_path / "state")


def test_a_stored_learner_remembers_how_its_model_takes_a_gap():
    learner = CurriculumRegressor(compose.FuncTransformer(mend) | linear().model)
    predictions(learner, gappy(None, 10))
    loaded = pickle.loads(pickle.dumps(learner))
    assert predictions(loaded, gappy(pd.NA)) == predictions(learner, gappy(math.nan))
