"""A learner whose settings or model change, or that is interrupted, in the middle of a stream."""

import copy
import math
import pickle
import random

import pytest
from river import base, linear_model, multioutput, time_series

from online_curriculum import CurriculumForecaster, CurriculumRegressor, teachers

SEASON = [10.0, 12.0, 15.0, 19.0, 14.0, 11.0]


def teach(learner, count, level=0.0):
    rng = random.Random(0)
    for _ in range(count):
        x = {"a": rng.random()}
        learner.predict_one(x)
        learner.learn_one(x, level + x["a"] + rng.gauss(0, 0.1))


def assert_balanced(learner):
    stats = learner.stats
    assert stats.seen == stats.learned + stats.held + stats.dropped + stats.rejected
    assert stats.held == len(learner.held)


@pytest.mark.parametrize("change", ["mutate", "reopen", "replace the model"])
def test_a_drift_that_is_long_past_restarts_no_rate(change):
    model, changes = linear_model.LinearRegression(teachers.AnnealedGradientDescent(0.05, 50)), []
    learner = CurriculumRegressor(model, on_change=lambda change, _: changes.append(change))
    teach(learner, 400)
    teach(learner, 800, level=50)
    assert "drift" in changes
    learner.on_change, rate = None, model.optimizer.learning_rate
    if change == "reopen":
        learner = pickle.loads(pickle.dumps(learner))
    learner.restart_annealing = True
    if change == "replace the model":
        learner.model = copy.deepcopy(model)
    teach(learner, 5, level=50)
    learner.flush()
    assert learner.model.optimizer.learning_rate <= rate


def of_two_targets(**settings):
    model = multioutput.RegressorChain(linear_model.LinearRegression())
    return CurriculumRegressor(model, **settings)


def test_several_targets_refuse_a_valid_target_later_too():
    learner = of_two_targets()
    with pytest.raises(ValueError, match="valid_target is for a single target"):
        learner.mutate({"valid_target": (0, None), "window": 7})
    reopened = pickle.loads(pickle.dumps(learner))
    assert (reopened.valid_target, reopened.window) == (None, 100)


def test_several_targets_go_back_to_their_default_score():
    learner = of_two_targets(difficulty=lambda x, y: 0.0)
    learner.mutate({"difficulty": None})
    for n in range(150):
        a = n % 10 / 10
        learner.learn_one({"a": a}, {"low": -50 if n == 140 else a, "high": 5 * a})
    assert [(event.index, event.explanation.column) for event in learner.held] == [(140, "low")]


class Interruptible(base.Regressor):
    def __init__(self):
        self.learned, self.interrupts_at = [], None

    def predict_one(self, x):
        return 0.5

    def learn_one(self, x, y):
        if len(self.learned) == self.interrupts_at:
            self.interrupts_at = None
            raise KeyboardInterrupt
        self.learned.append(y)


@pytest.fixture
def interrupted():
    """Of 50 held events that were released, the model has learned 20."""
    learner = CurriculumRegressor(Interruptible())
    teach(learner, 200)
    teach(learner, 50, level=50)
    learner.model.interrupts_at = 220
    with pytest.raises(KeyboardInterrupt):
        learner.release()
    return learner


def test_an_interrupt_leaves_the_rest_held(interrupted):
    assert [event.index for event in interrupted.held] == list(range(220, 250))
    assert interrupted.stats.learned == len(interrupted.model.learned) == 220
    assert_balanced(interrupted)


@pytest.mark.parametrize("go_on", ["flush", "release", "close_window"])
def test_after_an_interrupt_each_event_is_learned_once(interrupted, go_on):
    learner = pickle.loads(pickle.dumps(interrupted))
    assert len(learner.held) == 30
    getattr(learner, go_on)()
    assert learner.stats.learned == len(learner.model.learned) == 250
    assert len(set(learner.model.learned)) == 250
    assert_balanced(learner)


def test_after_an_interrupt_an_event_can_still_be_dropped(interrupted):
    y = interrupted.held[0].y
    interrupted.drop([220])
    assert (interrupted.stats.learned, interrupted.stats.dropped) == (249, 1)
    assert y not in interrupted.model.learned
    assert_balanced(interrupted)


def test_an_ordinary_event_that_is_interrupted_is_not_counted_as_learned():
    learner = CurriculumRegressor(Interruptible())
    learner.model.interrupts_at = 150
    with pytest.raises(KeyboardInterrupt):
        teach(learner, 200)
    assert (learner.stats.learned, len(learner.held)) == (150, 1)
    learner.flush()
    assert learner.stats.learned == len(learner.model.learned) == 151


class Seasonal(time_series.HoltWinters):
    # Shared, so that it counts the steps of copies too.
    steps_to_interrupt = math.inf

    def learn_one(self, y, x=None):
        Seasonal.steps_to_interrupt -= 1
        if Seasonal.steps_to_interrupt == 0:
            raise KeyboardInterrupt
        super().learn_one(y, x)


def holding_a_value():
    forecaster = CurriculumForecaster(Seasonal(0.2, 0.01, 0.3, seasonality=6))
    for step, y in enumerate(SEASON * 25):
        forecaster.learn_one(500.0 if step == 146 else y)
    assert [event.y for event in forecaster.held] == [500.0]
    return forecaster


@pytest.mark.parametrize("steps", range(1, 7))
def test_an_interrupted_forecaster_still_takes_each_step_once(steps, monkeypatch):
    forecaster, unbroken = holding_a_value(), holding_a_value()
    actions = [lambda one: one.release(), *[lambda one: one.learn_one(11.0)] * 2]
    for act in actions:
        act(unbroken)
    monkeypatch.setattr(Seasonal, "steps_to_interrupt", steps)
    with pytest.raises(KeyboardInterrupt):
        while True:
            actions.pop(0)(forecaster)
    assert len(forecaster.held) == 1
    assert_balanced(forecaster)
    forecaster = pickle.loads(pickle.dumps(forecaster))
    for act in actions:
        act(forecaster)
    forecaster.flush()
    assert forecaster.stats.learned == unbroken.stats.learned
    assert forecaster.model.forecast(6) == unbroken.model.forecast(6)


def test_an_untrained_replacement_learns_a_value_that_was_held():
    forecaster, plain = holding_a_value(), time_series.HoltWinters(0.3)
    forecaster.model = plain.clone()
    forecaster.release()
    for y in (500.0, *SEASON[3:]):
        plain.learn_one(y)
    assert forecaster.model.forecast(1) == plain.forecast(1)
    assert forecaster.stats.learned == 150


def test_a_trained_replacement_keeps_its_season_and_hands_a_held_value_back():
    forecaster, reasons = holding_a_value(), []
    plain, forecaster.model = forecaster.model, copy.deepcopy(forecaster.model)
    plain.learn_one(SEASON[0])
    forecaster.on_drop = lambda event, reason: reasons.append((event.y, reason.split(":")[0]))
    forecaster.learn_one(SEASON[0])
    forecaster.release([146])
    forecaster.flush()
    assert reasons == [(500.0, "late")]
    assert forecaster.model.forecast(6) == plain.forecast(6)
    assert_balanced(forecaster)


def test_a_subclass_sets_an_argument_through_the_constructor():
    class Early(CurriculumRegressor):
        def __init__(self, model):
            self.window = 7

    class Own(CurriculumRegressor):
        def __init__(self, model, window=7):
            super().__init__(model, window=window)

    with pytest.raises(AttributeError, match=r"pass window to super\(\).__init__"):
        Early(linear_model.LinearRegression())
    learner = Own(linear_model.LinearRegression())
    learner.window = 9
    assert learner.clone().window == copy.deepcopy(learner).window == 9
