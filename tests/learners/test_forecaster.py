import copy
import itertools
import math
import pickle
import random
import statistics

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import datasets, evaluate, linear_model, metrics, preprocessing, time_series

from online_curriculum import CurriculumForecaster, models, pacing
from tests import series

MODELS = {
    "holt-winters": lambda: time_series.HoltWinters(0.2, 0.01, 0.3, seasonality=24),
    "snarimax": lambda: time_series.SNARIMAX(p=2, d=0, q=1, m=24, sd=1),
    "ours": models.forecaster,
}
each_model = pytest.mark.parametrize("new", MODELS.values(), ids=MODELS)


class Diary(time_series.base.Forecaster):
    """Keeps every value, and always forecasts 10.05."""

    def __init__(self):
        self.values = []

    def learn_one(self, y, x=None):
        self.values.append(y)

    def forecast(self, horizon, xs=None):
        return [10.05] * horizon


def taught(learner, values):
    for y in values:
        learner.learn_one(y)
    return learner


@each_model
def test_a_clean_series_gives_the_bare_model(new):
    values = series.daily(500)
    assert taught(CurriculumForecaster(new()), values).forecast(24) == taught(
        new(), values
    ).forecast(24)


@each_model
def test_an_outage_neither_shifts_the_season_nor_comes_back_as_a_lag(new):
    true = series.daily(800)
    faulty = series.with_outages(true, (200, 390, 611), 7)
    clean = series.error(new(), true)
    assert series.error(CurriculumForecaster(new()), faulty, true) < 1.2 * clean
    assert series.error(new(), faulty, true) > 10 * clean


@pytest.mark.parametrize("new", [MODELS["holt-winters"], MODELS["ours"]])
def test_a_real_change_is_followed_and_then_learned(new):
    values = [y + 500 * (n >= 400) for n, y in enumerate(series.daily(900))]
    learner = CurriculumForecaster(new())
    held = values[402:570]
    repeating = statistics.mean(abs(a - b) for a, b in itertools.pairwise(held))
    assert series.error(learner, values[:570], first=403) < repeating
    assert learner.stats.held > 160
    assert taught(learner, values[570:]).forecast(3) == taught(new(), values).forecast(3)
    assert learner.stats.learned > 890


@each_model
def test_a_stream_that_ends_in_a_run_is_forecast_from_that_level(new):
    values = [y + 500 * (n >= 400) for n, y in enumerate(series.daily(450))]
    learner = taught(CurriculumForecaster(new()), values)
    before = learner.forecast(3)
    learner.flush()
    assert (learner.stats.dropped, before[0] > 400) == (50, True)
    assert pickle.loads(pickle.dumps(learner)).forecast(3) == before
    assert taught(learner, series.daily(451)[-1:]).forecast(1)[0] < 400


def test_a_flush_leaves_the_interval_of_a_young_run_as_wide_as_it_was():
    values = [y + 500 * (n >= 400) for n, y in enumerate(series.daily(404))]
    learner = taught(CurriculumForecaster(models.forecaster()), values)
    [before] = learner.forecast(1, with_interval=True)
    learner.flush()
    [after] = pickle.loads(pickle.dumps(learner)).forecast(1, with_interval=True)
    assert after.lower > 100
    assert (after.lower, after.upper) == pytest.approx((before.lower, before.upper), rel=0.05)


def test_a_run_that_the_user_drops_is_not_followed():
    values = [y + 500 * (n >= 400) for n, y in enumerate(series.daily(450))]
    learner = taught(CurriculumForecaster(models.forecaster()), values)
    learner.drop()
    learner.flush()
    assert learner.forecast(1)[0] < 400


def test_a_code_within_the_swings_of_a_series_is_dropped_and_explained():
    true, dropped = series.daily(400, level=15_000, swing=12_000), []
    learner = CurriculumForecaster(MODELS["holt-winters"](), on_drop=lambda e, _: dropped.append(e))
    taught(learner, series.with_outages(true, [300], 2))
    assert [event.index for event in dropped] == [300, 301]
    assert "target is -9999, outside 13600 to 16300; the model expected" in str(
        dropped[0].explanation
    )


@pytest.mark.parametrize("swing", [300, 1000, 12_000])
@pytest.mark.parametrize("starts", [[0], range(1, 100, 6), [200, 300]])
def test_a_code_is_never_followed_however_near_it_is(swing, starts):
    true = series.daily(400, level=swing + 100, swing=swing)
    learner = CurriculumForecaster(models.forecaster())
    for y in series.with_outages(true, starts, 4):
        learner.learn_one(y)
        assert learner.forecast(1)[0] > -5000


def test_stand_ins_do_not_run_away_under_a_fixed_pacing():
    learner = CurriculumForecaster(models.forecaster(), pacing.Competence(0.2, 0.02))
    assert series.error(learner, series.daily(1000)) < 25


def test_short_runs_that_keep_coming_are_followed_at_once():
    rng, values = random.Random(1), []
    for _ in range(40):
        values += [rng.gauss(1, 0.05) for _ in range(40)] + [rng.gauss(90, 1) for _ in range(6)]
    repeating = sum(abs(a - b) for a, b in itertools.pairwise(values[400:])) / len(values[400:])
    learner = CurriculumForecaster(models.forecaster())
    assert series.error(learner, values, first=400) < 1.1 * repeating


def test_spikes_are_not_followed():
    true = series.daily(1200)
    spiky = [y + 300 * (n % 20 == 19) for n, y in enumerate(true)]
    learner = CurriculumForecaster(MODELS["holt-winters"]())
    assert series.error(learner, spiky, true, first=200) < 1.5


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([10.0, 500.0, -9999.0, math.nan]),
            st.integers(1, 40),
            st.sampled_from([None, "release", "drop", "flush", "close_window", "pickle"]),
        ),
        max_size=8,
    ),
    st.sampled_from([None, pacing.Adaptive(wait=20), pacing.Competence(0.5, 0.05)]),
)
def test_the_model_takes_every_step_once_and_in_order(spells, pace):
    lost, rng = set(), random.Random(0)
    learner = CurriculumForecaster(Diary(), pace, window=20, capacity=30, when_invalid="reject")
    values = [10 + rng.random() / 10 for _ in range(40)]
    learner.on_drop = note = lambda event, _: lost.add(event.index)
    taught(learner, values)
    for level, length, action in spells:
        spell = [level + rng.random() / 10 * (level > 0) for _ in range(length)]
        values += spell
        taught(learner, spell)
        if action == "pickle":
            learner.on_drop = None
            learner = pickle.loads(pickle.dumps(learner))
            learner.on_drop = note
        elif action:
            getattr(learner, action)()
        missing = lost | {event.index for event in learner.held}
        for n, (y, taken) in enumerate(zip(values, learner.model.values, strict=True)):
            assert (taken != y or y in values[:n]) if n in missing else taken == y
        assert learner.stats.learned == len(values) - len(missing)


@each_model
def test_a_copy_made_in_a_run_goes_on_identically(new):
    values = [y + 500 * (n >= 200) for n, y in enumerate(series.daily(450))]
    learner = taught(CurriculumForecaster(new()), values[:230])
    twin = pickle.loads(pickle.dumps(learner))
    assert taught(twin, values[230:]).forecast(3) == taught(learner, values[230:]).forecast(3)


@pytest.mark.parametrize("bad", [math.nan, None, "12", math.inf])
def test_a_bad_value_raises_and_changes_nothing(bad):
    learner = taught(CurriculumForecaster(Diary()), series.daily(50))
    before = copy.deepcopy(learner)
    with pytest.raises(ValueError, match="the target is"):
        learner.learn_one(bad)
    learner.learn_trusted(7.0)
    assert learner.model.values == [*before.model.values, 7.0]


def test_a_wild_feature_costs_no_value():
    learner = CurriculumForecaster(Diary())
    values = series.daily(100, level=10, swing=2)
    for n, y in enumerate(values):
        learner.learn_one(y, {"a": -9999.0 if n == 80 else n % 7})
    assert [event.index for event in learner.held] == [80]
    assert learner.model.values == values


def test_a_callback_may_offer_further_values():
    learner = CurriculumForecaster(Diary(), on_change=lambda *_: learner.learn_trusted(1.0))
    taught(learner, [10 + n % 7 / 10 + 500 * (n >= 100) for n in range(400)])
    assert len(learner.model.values) == learner.stats.seen == 402


def test_it_works_in_rivers_evaluation():
    def score(model):
        return evaluate.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), 12).get()

    model = time_series.HoltWinters(0.3, 0.1, 0.6, seasonality=12, multiplicative=True)
    assert score(CurriculumForecaster(model).clone()) == pytest.approx(score(model), rel=0.05)


def test_a_data_frame_is_a_run_of_steps():
    values, frame = series.daily(100), pd.DataFrame({"at": map(series.hour, range(103))})
    one, many = (CurriculumForecaster(models.forecaster()) for _ in range(2))
    series.error(one, values, first=99, features=lambda n: {"at": series.hour(n)})
    many.learn_many(frame[:100], pd.Series(values))
    assert many.predict_many(frame[100:]).tolist() == one.forecast(3)


def test_only_a_forecaster_is_taken():
    with pytest.raises(TypeError, match="River forecaster"):
        CurriculumForecaster(linear_model.LinearRegression())


def test_a_forecaster_can_stand_behind_a_transformer():
    def build():
        return preprocessing.StandardScaler() | time_series.SNARIMAX(1, 1, 0)

    gated, bare = CurriculumForecaster(build(), when_invalid="reject"), build()
    for n in range(200):
        gated.learn_one(-9999 if n == 150 else n + n % 2, {"a": n % 2})
        bare.learn_one(y=n + n % 2, x={"a": n % 2})
    assert gated.stats.rejected == 0
    xs = [{"a": 0}, {"a": 1}]
    assert gated.forecast(2, xs) == pytest.approx(bare.forecast(2, xs), abs=1)
    assert gated.forecast(2, xs, with_interval=True)[1].width > 0
