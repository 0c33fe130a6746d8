"""Faults inside the usual range, which only the model can see."""

import datetime
import math
import pickle
import random

import pytest
from river import linear_model, optim, preprocessing, time_series

from online_curriculum import (
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
    Gate,
    difficulty,
    models,
)
from tests import series
from tests.gate.adaptive.test_streams import Watched, altered, error, linear, logistic, plane, sea


class Counted(linear_model.LinearRegression):
    """Counts what it and its copies learn."""

    lessons = 0

    def learn_one(self, x, y):
        Counted.lessons += 1
        super().learn_one(x, y)


def mirrored(events, share=0.15, seed=0):
    rng = random.Random(seed)
    faults = {n for n in range(len(events)) if rng.random() < share}
    return altered(events, faults, lambda x, y: (x, 10 - y)), faults


def test_targets_that_are_wrong_for_their_features_are_dropped_and_explained():
    (faulty, faults), dropped = mirrored(sound := plane()), []
    learner = CurriculumRegressor(linear(), on_drop=lambda event, _: dropped.append(event))
    assert error(learner, faulty, sound, start=500) < 0.65 * error(linear(), faulty, sound, 500)
    found = [event for event in dropped if event.index in faults]
    assert len(found) > max(0.4 * len(faults), 0.95 * len(dropped))
    for why in (event.explanation for event in found):
        assert why.low < why.prediction < why.high
        assert not why.low <= why.value <= why.high


def test_a_bare_gate_holds_the_same_faults_as_a_learner():
    faulty, model = mirrored(plane(1500))[0], linear()
    gate, learner = Gate(difficulty.Loss(model)), CurriculumRegressor(linear())
    for n, (x, y) in enumerate(faulty):
        for event in gate.offer(x, y):
            model.learn_one(event.x, event.y)
        learner.predict_one(x)
        learner.learn_one(x, y)
        learner = pickle.loads(pickle.dumps(learner)) if n % 170 == 0 else learner
    assert gate.stats == learner.stats
    assert gate.stats.dropped > 50
    assert model[-1].weights == learner.model[-1].weights


@pytest.mark.parametrize(("share", "most"), [(0, 1.06), (0.15, 1.3)])
def test_the_picky_copy_rests_while_it_has_nothing_to_show(share, most):
    Counted.lessons = 0
    learner = CurriculumRegressor(preprocessing.StandardScaler() | Counted())
    error(learner, mirrored(plane(5000), share)[0])
    assert Counted.lessons < most * 5000


def test_a_change_inside_the_range_is_learned_even_while_faults_are_held():
    sound = altered(plane(4000), range(2000, 4000), lambda x, y: (x, 10 - y))
    faulty = mirrored(sound)[0]
    assert error(CurriculumRegressor(linear()), faulty, sound, 2000) < error(
        linear(), faulty, sound, 2000
    )


def test_a_target_inside_the_users_range_is_never_disputed():
    assert not Watched(linear(), valid_target=(-50, 50)).through(mirrored(plane())[0]).dropped


def test_competence_grows_as_the_model_learns_and_falls_while_faults_are_held():
    learner = CurriculumRegressor(preprocessing.StandardScaler() | Counted(optim.SGD(0.002)))
    competences = [learner.stats.competence]
    for start in range(0, 900, 150):
        error(learner, plane(900)[start : start + 150])
        competences.append(learner.stats.competence)
    assert competences[0] == 0 < competences[1] < competences[3] < competences[-1] < 1
    error(learner, mirrored(plane(2000))[0])
    assert learner.stats.competence < competences[-1]


def test_difficulty_follows_the_surprise():
    model = linear()
    gate, x = Gate(difficulty.Loss(model)), {"a": 0.0, "b": 5.0}
    for event in (one for x, y in plane(600) for one in gate.offer(x, y)):
        model.learn_one(event.x, event.y)
    easy, usual, hard = (gate.offer(x, model.predict_one(x) + off)[0] for off in (0.01, 0.35, 3))
    assert easy.difficulty < 0.1 < 0.4 < usual.difficulty < 0.6 < 0.85 < hard.difficulty


def test_a_forecast_stands_in_for_a_value_that_is_out_of_season():
    true, faults, dropped = series.daily(900), set(range(414, 900, 96)), set()
    faulty = [true[n - 12] if n in faults else y for n, y in enumerate(true)]
    model = time_series.HoltWinters(0.2, 0.01, 0.3, seasonality=24)
    learner = CurriculumForecaster(model.clone(), on_drop=lambda e, _: dropped.add(e.index))
    assert series.error(learner, faulty, true) < 1.02 * series.error(model, true)
    assert dropped == faults


def test_a_step_inside_the_range_of_a_series_is_learned_at_its_second_value():
    values = [y - 15 * (n >= 414) for n, y in enumerate(series.daily(416))]
    model = time_series.HoltWinters(0.2, 0.01, 0.3, seasonality=24)
    learner = CurriculumForecaster(model.clone())
    for y in values:
        learner.learn_one(y)
        model.learn_one(y)
    assert learner.forecast(3) == model.forecast(3)


@pytest.mark.parametrize("far", [0, 100], ids=["faint", "marked by a wild reading"])
def test_rare_positives_keep_their_log_loss(far):
    rng, events = random.Random(0), []
    for _ in range(4000):
        y = rng.random() < 0.03
        events.append(({"a": rng.gauss(y, 1), "b": rng.gauss(0, 1) + y * far * rng.random()}, y))

    def log_loss(model):
        total = 0.0
        for x, y in events:
            total -= math.log(max(model.predict_proba_one(x)[y], 1e-6))
            model.learn_one(x, y)
        return total

    assert log_loss(CurriculumClassifier(logistic())) < 1.03 * log_loss(logistic())


@pytest.mark.parametrize(
    ("values", "dropped"), [([300, 500], 0), ([300, 300], 1), ([-9999], 1), ([1e7], 1)]
)
def test_a_classifier_takes_a_few_different_extremes_for_a_tail(values, dropped):
    events = sea(900)
    for n, value in enumerate(values):
        events[500 + 20 * n] = (events[500 + 20 * n][0] | {2: value}, events[500 + 20 * n][1])
    assert len(Watched(logistic()).through(events).dropped) == dropped


def hourly(learner, targets):
    start = datetime.datetime(2024, 5, 13)
    for n, y in enumerate(targets):
        learner.learn_one(y, {"t": start + datetime.timedelta(hours=n)})
    learner.flush()
    return learner


@pytest.mark.parametrize(("season", "peaks"), [(24, [2]), (24, [8, 9, 17]), (168, [50])])
def test_a_peak_that_comes_each_day_or_week_is_learned_from_the_third(season, peaks):
    rng = random.Random(0)
    targets = [10 + 5 * (n % season in peaks) + rng.gauss(0, 0.1) for n in range(1200)]
    learner = hourly(CurriculumForecaster(models.forecaster()), targets)
    assert learner.stats.dropped <= 2 * len(peaks)


def test_neither_a_nightly_code_nor_a_burst_of_several_days_is_a_season():
    rng, faults = random.Random(0), {*range(2, 1200, 24), *range(600, 720)}
    targets = [10 + 5 * (n in faults) + rng.gauss(0, 0.1) for n in range(1200)]
    targets[2::24] = [-9999] * 50
    assert hourly(CurriculumForecaster(models.forecaster()), targets).stats.dropped == len(faults)
