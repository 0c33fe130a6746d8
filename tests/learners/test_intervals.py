import copy
import math
import operator
import pathlib
import pickle
import random
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import base, conf, dummy, linear_model, preprocessing, stats, time_series

from online_curriculum import CurriculumForecaster, CurriculumRegressor, models, pacing
from online_curriculum._fast import _choice
from tests.brokers import helpers

NO_GATE = {"pacing": pacing.Competence(1, 0), "difficulty": operator.is_, "scale": None}


class Zero(base.Regressor):
    def predict_one(self, x):
        return 0.0

    def learn_one(self, x, y):
        pass


def linear(**options):
    model = preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1)
    return CurriculumRegressor(model, **options)


def plane(count, seed=1):
    rng = random.Random(seed)
    return [({"a": (a := rng.gauss(0, 1))}, 20 + 3 * a + rng.gauss(0, 1)) for _ in range(count)]


def walk(count, seed=1):
    return (100 + np.random.default_rng(seed).normal(size=count).cumsum()).tolist()


def intervals(learner, events):
    found = []
    for x, y in events:
        found.append(learner.predict_one(x, with_interval=True))
        learner.learn_one(x, y)
    return found


def coverage(found, events):
    return statistics.fmean(y in one for one, (_, y) in zip(found, events, strict=True))


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("options", [{}, {"pacing": pacing.Competence()}, NO_GATE], ids=str)
def test_an_interval_covers_as_many_targets_as_its_level_says(level, options):
    events = plane(2500)
    found = intervals(linear(confidence_level=level, **options), events)[500:]
    assert coverage(found, events[500:]) == pytest.approx(level, abs=(1 - level) / 4 + 0.005)
    width = 2 * statistics.NormalDist().inv_cdf((1 + level) / 2)
    assert statistics.fmean(one.width for one in found) == pytest.approx(width, rel=0.25)
    assert isinstance(found[0], conf.Interval)


def test_the_first_interval_has_no_bounds_and_the_next_are_wide():
    runs = [(intervals(linear(), plane(30, seed)), plane(30, seed)) for seed in range(20)]
    assert all(0 < found[1].width < 150 < found[0].width == math.inf for found, _ in runs)
    assert statistics.fmean(coverage(found[1:], events[1:]) for found, events in runs) > 0.93


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, math.nan, "0.9", None, True])
def test_a_level_outside_0_and_1_is_refused(level):
    learner = linear()
    with pytest.raises(ValueError, match="confidence_level must be above 0 and below 1"):
        linear(confidence_level=level)
    with pytest.raises(ValueError, match="confidence_level"):
        learner.confidence_level = level
    assert learner.confidence_level == 0.95


def test_the_level_can_be_changed_and_is_stored_with_the_errors():
    learner = linear()
    wide = intervals(learner, plane(300))[-1]
    learner.confidence_level = 0.5
    narrow = learner.predict_one({"a": 0.0}, with_interval=True)
    assert narrow.width < wide.width / 2
    assert pickle.loads(pickle.dumps(learner)).predict_one({"a": 0.0}, with_interval=True) == narrow
    assert learner.clone().confidence_level == 0.5


@pytest.mark.parametrize("folder", ["v1-states", "v2-states"])
def test_a_learner_from_an_earlier_release_has_the_default_level(folder):
    path = pathlib.Path(__file__).parents[1] / "stored" / folder / "untrained.pickle"
    assert pickle.loads(path.read_bytes()).confidence_level == 0.95


@pytest.mark.parametrize("where", [range(5, 1500, 30), range(1000, 1100)], ids=str)
def test_faults_that_are_dropped_do_not_widen_it(where):
    events = plane(1500)
    faulty = [(x, -9999 if n in where else y) for n, (x, y) in enumerate(events)]
    sound, found = intervals(linear(), events), intervals(linear(), faulty)
    after = range(1101 if len(where) == 100 else 300, 1500)
    assert max(found[n].width / sound[n].width for n in after) < 1.5


def test_real_peaks_that_keep_coming_are_inside_it_though_they_are_dropped():
    rng = random.Random(0)
    events = [(x, y + rng.uniform(100, 200) * (rng.random() < 0.04)) for x, y in plane(3000)]
    found = intervals(learner := linear(confidence_level=0.99), events)
    assert learner.stats.dropped > 80
    assert coverage(found[500:], events[500:]) > 0.98
    # They are too rare to reach into an interval that may leave out a tenth on each side.
    assert intervals(linear(confidence_level=0.8), events)[-1].width < 4


def test_a_burst_of_junk_is_no_peak():
    rng = random.Random(0)
    events = [
        (x, rng.uniform(100, 900) if 1000 <= n < 1060 else y)
        for n, (x, y) in enumerate(plane(1300))
    ]
    assert intervals(linear(confidence_level=0.99), events)[-1].width < 10


def test_it_follows_a_run_that_the_answers_follow():
    events = [(x, y + 100 * (n >= 600)) for n, (x, y) in enumerate(plane(750))]
    found = intervals(learner := linear(), events)
    assert len(learner.held) > 100
    assert coverage(found[610:], events[610:]) > 0.9
    assert found[-1].width < 10


def test_it_is_wider_in_a_rough_spell_and_longer_on_the_side_of_the_tail():
    rng = random.Random(1)
    events = [({}, rng.expovariate(1) * (3 if n >= 900 else 1) - 0.3) for n in range(930)]
    found = intervals(CurriculumRegressor(Zero(), **NO_GATE), events)
    assert found[899].upper > -3 * found[899].lower > 0
    assert found[-1].upper > 1.5 * found[899].upper


@given(st.lists(st.floats(-1e100, 1e100), max_size=150), st.floats(0.01, 0.999))
def test_it_is_finite_and_holds_the_prediction_whatever_the_targets(ys, level):
    learner = CurriculumRegressor(Zero(), confidence_level=level, **NO_GATE)
    for found in intervals(learner, [({}, y) for y in ys])[1:]:
        assert -math.inf < found.lower <= 0 <= found.upper < math.inf


def test_a_spike_after_no_error_at_all_does_not_blow_it_up():
    events = [({}, float(n % 120 == 119)) for n in range(1080)]
    found = intervals(CurriculumRegressor(Zero(), confidence_level=0.995, **NO_GATE), events)
    assert max(one.upper for one in found[1:]) <= 2


def test_asking_for_intervals_changes_nothing():
    asked, unasked = linear(), linear()
    last = intervals(asked, events := plane(1300))[-1]
    for x, y in events[:-1]:
        unasked.learn_one(x, y)
    assert unasked.predict_one(events[-1][0], with_interval=True) == last


@pytest.mark.parametrize("delay", [5, 30])
def test_with_late_labels_it_covers_the_errors_of_the_predictions_that_were_made(delay):
    events = [({"row": n % 100}, y) for n, y in enumerate(walk(4000))]
    model = dummy.StatisticRegressor(stats.EWMean(0.9))
    learner, found = CurriculumRegressor(model, confidence_level=0.9), []
    for n, (x, _) in enumerate(events):
        found.append(learner.predict_one(x, with_interval=True))
        if n >= delay:
            learner.learn_one(*events[n - delay])
    assert 0.85 < coverage(found[500:], events[500:]) < 0.96


def test_predictions_and_intervals_stay_in_the_valid_range(monkeypatch):
    monkeypatch.setattr(_choice, "WORTH_ROWS", 0)
    events = [(x, min(max(y, 18), 22)) for x, y in plane(1200)]
    frame, ys = pd.DataFrame([x for x, _ in events]), [y for _, y in events]
    looped, at_once = linear(valid_target=(18, 22)), linear(valid_target=(18, 22))
    assert all(18 <= one.lower <= one.upper <= 22 for one in intervals(looped, events))
    at_once.learn_many(frame, ys)
    predictions = at_once.predict_many(frame).tolist()
    assert (min(predictions), max(predictions)) == (18, 22)
    assert predictions == [looped.predict_one(x) for x, _ in events]
    assert at_once.last_verdict == looped.last_verdict


def test_a_learner_with_few_events_stores_few_errors():
    learner = linear()
    intervals(learner, plane(50))
    assert len(pickle.dumps(learner.__getstate__()["errors"])) < 1000


FORECASTERS = [
    models.forecaster(),
    time_series.HoltWinters(0.5),
    time_series.SNARIMAX(1, 1, 0),
]


@pytest.mark.parametrize("model", FORECASTERS, ids=str)
def test_a_forecast_is_covered_at_every_step_though_none_was_asked_for_before(model):
    forecaster, hits = CurriculumForecaster(model.clone(), confidence_level=0.9), []
    for n, y in enumerate(values := walk(2500)):
        if 500 <= n < 2480 and n % 10 == 0:
            found = forecaster.forecast(16, with_interval=True)
            hits.append([values[n + step] in one for step, one in enumerate(found)])
        forecaster.learn_one(y)
    assert all(0.83 < share < 0.98 for share in np.mean(hits, axis=0))
    assert 2.5 < found[-1].width / found[0].width < 7


def test_a_steady_season_is_nearly_as_sure_far_ahead():
    rng, forecaster = (
        random.Random(1),
        CurriculumForecaster(time_series.HoltWinters(0.02, 0.01, 0.1, 6)),
    )
    for y in [10, 12, 15, 19, 14, 11] * 200:
        forecaster.learn_one(y + rng.gauss(0, 0.5))
    before = pickle.dumps(copy.deepcopy(forecaster))
    found = forecaster.forecast(72, iter([{}] * 72), with_interval=True)
    assert found[0].width <= found[-1].width < 1.5 * found[0].width
    assert all(y in one for y, one in zip(forecaster.forecast(72), found, strict=True))
    assert pickle.dumps(copy.deepcopy(forecaster)) == before


@pytest.mark.parametrize(
    "model", [*FORECASTERS, time_series.HoltWinters(0.3, 0.1, 0.1, 6)], ids=str
)
def test_a_young_forecaster_has_intervals_in_the_valid_range(model):
    forecaster = CurriculumForecaster(model.clone(), valid_target=(0, None))
    assert forecaster.forecast(0, with_interval=True) == []
    for y in range(40, -1, -1):
        pairs = zip(forecaster.forecast(8), forecaster.forecast(8, with_interval=True), strict=True)
        for value, one in pairs:
            assert 0 <= one.lower <= value <= one.upper
            assert one.upper < math.inf or y > 35
        forecaster.learn_one(y)


def test_at_a_horizon_the_interval_is_that_of_the_old_forecast(tmp_path):
    source = helpers.Listed({"y": y} for y in walk(4000))
    options = {"model": time_series.HoltWinters(0.9), "horizon": 10, "interval": 0.9}
    helpers.run(source, tmp_path / "state", predictions="out", **options)
    pairs = zip(source.published[310:], walk(4000)[310:], strict=True)
    assert 0.86 < statistics.fmean(one["low"] <= y <= one["high"] for one, y in pairs) < 0.95
    last = source.published[-1]
    assert last["forecast_low"] + 2 < last["forecast"] < last["forecast_high"] - 2


def test_a_consumer_leaves_out_the_ends_of_an_unbounded_interval(tmp_path):
    source = helpers.Listed({"y": y} for y in walk(40))
    options = {"model": time_series.HoltWinters(0.9), "horizon": 3, "interval": 0.95}
    helpers.run(source, tmp_path / "state", predictions="out", **options)
    first = next(one for one in source.published if "forecast" in one)
    assert "forecast_high" not in first and "forecast_high" in source.published[-1]


def test_an_interval_has_a_width_once_an_exact_model_has_missed():
    forecaster = CurriculumForecaster(models.forecaster())
    for y in [1.0] * 1000 + [0.0, 1.0]:
        forecaster.learn_one(y)
    [interval] = forecaster.forecast(1, with_interval=True)
    assert interval.lower < 1 < interval.upper
