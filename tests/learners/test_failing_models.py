"""A model or a callback that fails in the middle of a step costs no event and no memory."""

import contextlib
import pickle
import random
import subprocess
import sys

import pytest
from river import base, linear_model, time_series

from online_curriculum import CurriculumRegressor
from online_curriculum.replay import replay
from tests.brokers import helpers


class Mean(base.Regressor):
    """It fails at the prediction for which `fails_in` has counted down to 0."""

    def __init__(self):
        self.mean, self.count, self.fails_in = 0.0, 0, -1

    def learn_one(self, x, y):
        self.count += 1
        self.mean += (y - self.mean) / self.count

    def predict_one(self, x):
        self.fails_in -= 1
        if not self.fails_in:
            raise RuntimeError("a hiccup")
        return self.mean


class Uncopyable(Mean):
    def __deepcopy__(self, memo):
        if self.count:
            raise TypeError("it is in use")
        return Uncopyable()


class Counting(time_series.base.Forecaster):
    def __init__(self):
        self.steps = 0

    def learn_one(self, y, x=None):
        self.steps += 1

    def forecast(self, horizon, xs=None):
        return [10.0] * horizon


def wide_row(rng):
    return {f"f{n}": rng.gauss(0, 1) for n in range(40)}


def trained_on_wide_rows(rng, **options):
    learner = CurriculumRegressor(Mean(), **options)
    for _ in range(250):
        learner.learn_one(wide_row(rng), rng.gauss(10, 1))
    return learner


def assert_balanced(stats):
    assert stats.seen == stats.learned + stats.held + stats.dropped + stats.rejected


@pytest.mark.parametrize("prediction", [1, 2, 3, 4])
def test_any_prediction_for_a_row_with_a_wild_cell_may_fail(prediction):
    learner = trained_on_wide_rows(rng := random.Random(0))
    learner.model.fails_in = prediction
    with contextlib.suppress(RuntimeError):
        learner.learn_one(wide_row(rng) | {"f0": 1e6}, 10.0)
    assert_balanced(learner.stats)


def test_a_rejected_row_is_handed_back_with_its_wild_cell():
    lost, rng = [], random.Random(0)
    learner = trained_on_wide_rows(rng, on_drop=lambda event, _: lost.append(event.x["f0"]))
    learner.model.count = None
    with pytest.raises(TypeError):
        learner.learn_one(wide_row(rng) | {"f0": 1e6}, 10.0)
    assert lost[-1] == 1e6


@pytest.mark.filterwarnings("error")
def test_a_failure_after_the_gate_has_taken_an_event_does_not_count_it_twice(tmp_path):
    rng = random.Random(0)
    rows = [{"a": rng.random(), "y": rng.gauss(10 + 90 * (n > 140), 1)} for n in range(150)]
    learner = helpers.run(helpers.Listed(rows), tmp_path / "live", model=Uncopyable())
    assert learner.stats.seen == len(rows)
    assert_balanced(learner.stats)


def test_a_callback_that_raises_leaves_no_errors_waiting():
    def refuse(event, reason):
        raise RuntimeError

    sizes = []
    for callback in (None, refuse):
        rng, learner = random.Random(0), CurriculumRegressor(Mean(), on_drop=callback)
        for n in range(6000):
            with contextlib.suppress(RuntimeError):
                learner.learn_one({}, -9999.0 if n % 20 == 19 and n < 5000 else rng.gauss(10, 1))
        learner.on_drop = None
        sizes.append(len(pickle.dumps(learner)))
    assert sizes[1] < sizes[0] + 1000


def test_a_model_of_the_wrong_kind_cannot_take_the_place_of_one():
    with pytest.raises(TypeError, match="must be a River regressor"):
        CurriculumRegressor(Mean()).model = linear_model.LogisticRegression()


@pytest.mark.parametrize("delay", [None, 1])
def test_a_row_with_no_target_is_a_step_of_a_forecaster(delay, tmp_path):
    rng = random.Random(0)
    cells = ("" if n % 10 == 9 and n > 100 else rng.gauss(10, 1) for n in range(300))
    (log := tmp_path / "log.csv").write_text("a,y\n" + "".join(f"0.5,{y}\n" for y in cells))
    assert replay(log, "y", model=Counting(), delay=delay).learner.model.steps == 300


@pytest.mark.slow
def test_a_learner_that_is_asked_for_no_interval_loads_no_compiler():
    program = """if True:
        import sys
        from river import linear_model
        from online_curriculum import CurriculumRegressor
        learner = CurriculumRegressor(linear_model.LinearRegression())
        for n in range(300):
            learner.learn_one({"a": n % 7}, n % 5)
        learner.flush()
        sys.exit("numba" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
