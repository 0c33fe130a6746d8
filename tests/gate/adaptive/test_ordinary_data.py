"""Wide tables with long tails, and exact values that a band alone would let through."""

import math
import random

import pytest
from river import linear_model, optim, preprocessing

from online_curriculum import CurriculumRegressor

DRAWS = {
    "log-normal": lambda rng: rng.lognormvariate(0, 2),
    "pareto": lambda rng: rng.paretovariate(1.1),
    "mostly zero": lambda rng: rng.lognormvariate(0, 2) * (rng.random() < 0.15),
    "both sides": lambda rng: rng.gauss(0, 1) / rng.gauss(0, 1),
}


def linear():
    model = linear_model.LinearRegression(optim.SGD(0.005), intercept_lr=0.05)
    return preprocessing.StandardScaler() | model


class Recorder(linear_model.LinearRegression):
    """A model that keeps what it is taught, and always answers 0."""

    def __init__(self):
        super().__init__()
        self.taught = []

    def learn_one(self, x, y):
        self.taught.append((x, y))


def error(events):
    """Of a gated linear model, on `(x, logged target or None, true target)`."""
    learner, total = CurriculumRegressor(linear()), 0.0
    for x, logged, true in events:
        total += abs(learner.predict_one(x) - true)
        if logged is not None:
            learner.learn_one(x, logged)
    return total


@pytest.mark.parametrize("columns", [10, 29, 100])
@pytest.mark.parametrize("draw", DRAWS)
def test_false_holds_stay_rare_however_many_columns_have_long_tails(draw, columns):
    rng, learner = random.Random(columns), CurriculumRegressor(Recorder())
    for _ in range(800):
        learner.learn_one({n: DRAWS[draw](rng) for n in range(columns)}, rng.gauss(0, 1))
    learner.flush()
    assert learner.stats.dropped <= 16


def test_a_fault_in_a_wide_row_costs_only_its_cell():
    rng, learner = random.Random(1), CurriculumRegressor(Recorder())
    for n in range(300):
        x = {name: rng.gauss(5, 1) for name in range(40)}
        learner.learn_one(x | ({7: -9999.0} if n >= 200 else {}), rng.gauss(0, 1))
    assert learner.stats.learned == 300
    assert min(x[7] for x, _ in learner.model.taught) > 0
    assert learner.last_verdict.explanation.column == 7


def test_a_column_of_a_wide_row_that_changes_its_unit_is_learned_in_the_end():
    rng, learner = random.Random(2), CurriculumRegressor(Recorder())
    for n in range(1300):
        x = {name: rng.gauss(5, 1) for name in range(40)}
        learner.learn_one(x | ({7: x[7] * 1000} if n >= 200 else {}), rng.gauss(0, 1))
    assert learner.model.taught[-1][0][7] > 1000


@pytest.mark.parametrize("code", [-127.0, 85.0])
@pytest.mark.parametrize("share", [0.02, 0.15])
def test_an_exact_value_is_no_effect_of_a_rare_cause(code, share):
    rng, sound, faulty = random.Random(3), [], []
    for _ in range(2500):
        x = {"u": rng.gauss(0, 1), "rain": rng.expovariate(0.2) * (rng.random() < share)}
        y = 25 + 3 * x["u"] + rng.gauss(0, 1)
        fails = x["rain"] and rng.random() < 0.7
        sound.append((x, None if fails else y, y))
        faulty.append((x, code if fails else y, y))
    # 85 is near enough to be learned the first time, when it has not yet been repeated.
    assert error(faulty) < (1.35 if code == 85 else 1.2) * error(sound)


@pytest.mark.parametrize("code", [-200.0, -99.0, 1023.0])
def test_a_stuck_value_inside_a_wide_band_is_learned_once_at_most(code):
    rng, learner = random.Random(4), CurriculumRegressor(Recorder())
    for n in range(2000):
        learner.learn_one({}, code if n > 300 and n % 400 < 90 else rng.uniform(0, 800))
    learner.flush()
    assert [y for _, y in learner.model.taught].count(code) <= 1
    assert learner.stats.learned >= 2000 - 4 * 90


def test_the_explanation_of_a_stuck_value_gives_limits_that_it_is_outside():
    rng, learner = random.Random(4), CurriculumRegressor(Recorder())
    for y in [rng.uniform(0, 800) for _ in range(500)] + [-200.0] * 5:
        learner.learn_one({}, y)
    why = learner.held[-1].explanation
    assert why.value == -200 < why.low


@pytest.mark.parametrize("seed", range(4))
def test_an_outage_is_not_learned_when_it_comes_back_as_a_lag(seed):
    rng, level, logged = random.Random(seed), 0.0, []
    for n in range(2500):
        level = 0.99 * level + rng.gauss(0, 1)
        logged.append(-200.0 if n % 330 >= 300 else level + 5 * math.sin(n / 15))
    learner = CurriculumRegressor(Recorder())
    for n in range(2, len(logged)):
        learner.learn_one({"lag1": logged[n - 1], "lag2": logged[n - 2]}, logged[n])
    learner.flush()
    assert not [x for x, y in learner.model.taught if -200 in (y, *x.values())]
    assert learner.stats.learned > 2200
