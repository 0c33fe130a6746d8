import dataclasses
import json
import math
import pickle
import statistics
from unittest import mock

import pytest
from river import compose, linear_model, multioutput, naive_bayes, preprocessing, time_series

from online_curriculum import (
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
    Verdict,
    pacing,
)
from online_curriculum.replay import replay
from tests.learners.test_intervals import NO_GATE, linear, plane
from tests.replay import logs

OPTIONS = [{}, {"pacing": pacing.Competence()}, NO_GATE, {"valid_target": (-50, 100)}]


def eventful():
    """A spike, a wild feature and a lasting step."""
    events = [(x, y + 50 * (n >= 350)) for n, (x, y) in enumerate(plane(600))]
    events[150], events[220] = (events[150][0], -9999), ({"a": 1e6}, 20.0)
    return events


def logistic(**options):
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    return CurriculumClassifier(model, **options)


def cases():
    for options in OPTIONS:
        yield linear(**options), eventful()
        forecaster = CurriculumForecaster(time_series.HoltWinters(0.3), **options)
        yield forecaster, [(y, x) for x, y in eventful()]
    for options in OPTIONS[:3]:
        yield logistic(**options), [(x, y > 20) for x, y in eventful()]
    chain = multioutput.RegressorChain(linear().model)
    yield CurriculumRegressor(chain), [(x, {"y": y, "z": -y}) for x, y in eventful()]


@pytest.mark.parametrize(("learner", "events"), list(cases()))
def test_judge_one_changes_nothing_and_says_what_last_verdict_will(learner, events):
    unasked = learner.clone()
    assert learner.last_verdict is None
    disagreements = 0
    for event in events:
        verdict, is_young = learner.judge_one(*event), learner.stats.state == "warming_up"
        learner.learn_one(*event)
        unasked.learn_one(*event)
        found = learner.last_verdict
        assert (found.prediction, found.low, found.high) == dataclasses.astuple(verdict)[:3]
        assert is_young or found.surprise == verdict.surprise
        disagreements += found.suspect != verdict.suspect
        assert (found.explanation is not None) == found.suspect
    # Under a fixed pacing, an event's own score moves its rank a little.
    assert disagreements <= (3 if isinstance(learner.pacing, pacing.Competence) else 0)
    assert (unasked.stats, unasked.last_verdict) == (learner.stats, learner.last_verdict)


def test_judge_one_leaves_the_stored_learner_as_it_was():
    learner = linear()
    for x, y in plane(300):
        learner.learn_one(x, y)
    before = pickle.dumps(learner)
    assert learner.judge_one({"a": 0.5}, -9999).suspect
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize("options", OPTIONS[:3], ids=str)
def test_a_verdict_has_what_was_predicted_and_a_surprise_of_about_1(options):
    learner, surprises = linear(**options), []
    for x, y in plane(1200):
        interval, prediction = learner.predict_one(x, with_interval=True), learner.predict_one(x)
        learner.learn_one(x, y)
        verdict = learner.last_verdict
        assert (verdict.low, verdict.high) == (interval.lower, interval.upper)
        assert verdict.prediction == prediction
        surprises.append(verdict.surprise)
    assert statistics.median(surprises[300:]) == pytest.approx(1, abs=0.15)
    assert learner.judge_one({"a": 0.0}, 520).surprise == pytest.approx(500 / 0.67, rel=0.3)


@pytest.mark.parametrize("act", ["flush", "close_window", "release"])
def test_the_last_verdict_is_the_same_however_late_it_is_asked_for(act):
    early, late = linear(), linear()
    for x, y in eventful()[:170]:
        for learner in (early, late):
            learner.predict_one(x)
            learner.learn_one(x, y)
    verdict = early.last_verdict
    getattr(late, act)()
    late.confidence_level = 0.5
    assert late.last_verdict == verdict
    with pytest.raises(dataclasses.FrozenInstanceError):
        verdict.suspect = True


def test_an_invalid_event_raises_or_has_a_verdict_of_its_own():
    learner = linear()
    with pytest.raises(ValueError, match="the target is nan"):
        learner.judge_one({"a": 1.0}, math.nan)
    learner.when_invalid = "reject"
    learner.learn_one({"a": 1.0}, math.nan)
    rejected = Verdict(None, None, None, math.inf, True, None)
    assert learner.last_verdict == learner.judge_one({"a": 1.0}, math.nan) == rejected


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("more", [{}, {"shop": "north"}], ids=str)
def test_an_interval_and_a_verdict_take_no_second_prediction(options, more):
    learner = CurriculumRegressor(compose.Discard("shop") | linear().model, **options)
    for x, y in plane(310):
        learner.learn_one(x | more, y)
    with mock.patch.object(learner.model, "predict_one", wraps=learner.model.predict_one) as asked:
        learner.predict_one({"a": 0.0} | more, with_interval=True)
        learner.learn_one({"a": 0.0} | more, 20.0)
        assert learner.last_verdict.low < 20 < learner.last_verdict.high
    assert asked.call_count == 1


@pytest.mark.parametrize("model", [logistic().model, naive_bayes.GaussianNB()], ids=str)
def test_a_classifier_gives_its_label_and_its_probabilities_together(model, tmp_path):
    learner, events = CurriculumClassifier(model), [(x, y > 20) for x, y in plane(150)]
    log = logs.write(tmp_path / "log.jsonl", [x | {"y": y} for x, y in events])
    replay(log, "y", model=learner, probabilities=True, predictions=(out := tmp_path / "out.jsonl"))
    for (x, y), row in zip(events, map(json.loads, out.read_text().splitlines()), strict=True):
        assert row["prediction"] == learner.predict_one(x)
        probabilities = {str(label): p for label, p in learner.predict_proba_one(x).items()}
        assert row["probabilities"] == (probabilities or None)
        learner.learn_one(x, y)
    verdict = learner.judge_one({"a": 2.0}, False)
    assert (verdict.prediction, verdict.low, verdict.high) == (True, None, None)
    assert verdict.surprise > learner.judge_one({"a": 2.0}, True).surprise


def test_debug_one_is_that_of_the_model_that_answers():
    learner = linear()
    for x, y in plane(10):
        learner.learn_one(x, y)
    prediction = learner.predict_one({"a": 1.0})
    assert prediction != learner.model.predict_one({"a": 1.0})
    assert f"Prediction: {prediction:,.2f}" in learner.debug_one({"a": 1.0}, n_decimals=2)
    with pytest.raises(NotImplementedError, match="GaussianNB has no debug_one"):
        CurriculumClassifier(naive_bayes.GaussianNB()).debug_one({"a": 1.0})
