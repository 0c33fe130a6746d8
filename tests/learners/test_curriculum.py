"""Fixed pacings: difficulty by surprise, and releases that are tried on a copy first."""

import pickle
import random
import threading

import pytest
from river import base, datasets, linear_model, metrics, optim, preprocessing, time_series

from online_curriculum import (
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
    Gate,
    aio,
    difficulty,
    pacing,
)
from online_curriculum.replay import replay
from tests.replay import logs

PACINGS = ["competence", "annealing", "root", "self-paced"]


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(0.05))


def readings(count, spikes=0.05):
    return [({"a": row["a"], "b": row["b"]}, row["y"]) for row in logs.plain(count, spikes=spikes)]


def taught(learner, events):
    for x, y in events:
        learner.learn_one(x, y)
    return learner


class Mean(base.Regressor):
    """Counts its copies."""

    copies = 0

    def __init__(self):
        self.count = self.mean = 0

    def __deepcopy__(self, memo):
        Mean.copies += 1
        vars(twin := Mean()).update(vars(self))
        return twin

    def learn_one(self, x, y):
        self.count += 1
        self.mean += (y - self.mean) / self.count

    def predict_one(self, x):
        return self.mean


def spiky(count):
    rng = random.Random(0)
    return [({}, 500.0 if n > 50 and n % 10 == 0 else rng.gauss(0, 1)) for n in range(count)]


@pytest.mark.parametrize("paced", PACINGS)
def test_an_ordinary_error_is_easy(paced):
    learner = taught(CurriculumRegressor(logs.linear(), paced), readings(1000, spikes=0))
    assert learner.stats.learned > 980


@pytest.mark.parametrize("paced", PACINGS)
def test_a_flush_of_wrong_labels_does_no_harm(paced):
    rng, pages = random.Random(0), list(datasets.Phishing())
    model, reasons = logistic(), set()
    learner = CurriculumClassifier(model, paced, on_drop=lambda _, reason: reasons.add(reason))
    taught(learner, [(x, y != (rng.random() < 0.2)) for x, y in pages[:1000]]).flush()
    assert sum(model.predict_one(x) == y for x, y in pages[1000:]) > 210
    assert (reasons, learner.stats.held) == ({"harmful"}, 0)


@pytest.mark.parametrize("limit", [{}, {"capacity": 20}, {"max_hold": 2}])
def test_no_way_out_of_the_gate_skips_the_check(limit):
    learner = taught(CurriculumRegressor(Mean(), "competence:increment=0.2", **limit), spiky(400))
    taught(learner, [({}, 0.5 - n % 2) for n in range(200)])
    learner.flush()
    assert abs(learner.model.mean) < 0.5
    assert learner.stats.dropped >= 34


def test_the_pure_schedule_releases_everything():
    learner = taught(CurriculumRegressor(Mean(), "competence", check_releases=False), spiky(500))
    learner.flush()
    assert learner.stats.learned == 500


def test_a_bare_gate_makes_no_check():
    gate = Gate(difficulty.Loss(Mean()), "competence")
    released = [event for x, y in spiky(300) for event in gate.offer(x, y)]
    assert len(released + gate.flush()) == 300


def test_held_events_that_help_are_released():
    rng = random.Random(1)
    events = [({}, rng.gauss(0 if n < 300 else 50, 1)) for n in range(600)]
    learner = taught(CurriculumRegressor(Mean(), "competence"), events)
    assert learner.stats.learned > 590


def test_small_windows_and_a_small_buffer_take_no_more_copies():
    Mean.copies = 0
    taught(
        CurriculumRegressor(Mean(), "competence:initial=0.99,increment=0", window=1, capacity=3),
        spiky(3000),
    )
    assert 0 < Mean.copies <= 42


def test_a_model_that_cannot_be_copied_gets_no_held_event():
    model = logs.linear()
    model.lock = threading.Lock()
    learner = taught(CurriculumRegressor(model, "annealing"), readings(90))
    learner.learn_one({"a": 0.0, "b": 0.0}, 1e6)
    with pytest.warns(UserWarning, match="cannot be copied"):
        learner.flush()
    assert learner.stats.dropped >= 1


def test_a_forecaster_is_not_rebuilt_with_its_faults():
    learner = CurriculumForecaster(time_series.HoltWinters(0.2), "annealing")
    for n, (_, y) in enumerate(spiky(300)):
        learner.learn_one(20 + y * (n < 295))
    learner.flush()
    assert learner.forecast(1) == [pytest.approx(20, abs=2)]


def test_a_stored_learner_decides_alike():
    events = readings(900)
    unbroken = taught(CurriculumRegressor(logs.linear(), "competence"), events[:450])
    stored = taught(pickle.loads(pickle.dumps(unbroken)), events[450:])
    assert logs.weights(stored) == logs.weights(taught(unbroken, events[450:]))


def test_a_pacing_takes_the_words_of_the_flag():
    learner = CurriculumRegressor(logs.linear(), "competence:initial=0.3")
    assert isinstance(learner.clone().pacing, pacing.Competence)
    assert learner.stats.competence == 0.3
    with pytest.raises(ValueError, match="there is no pacing 'rot'"):
        learner.pacing = "rot"


async def stream(events):
    for event in events:
        yield event


@pytest.mark.parametrize("metric", [metrics.Accuracy, metrics.LogLoss])
async def test_drive_scores_each_prediction(metric):
    driven, expected, learner = metric(), metric(), CurriculumClassifier(logistic(), "root")
    await aio.drive(learner.clone(), stream(datasets.Phishing()), metric=driven)
    for x, y in datasets.Phishing():
        predict = learner.predict_one if expected.requires_labels else learner.predict_proba_one
        expected.update(y, predict(x))
        learner.learn_one(x, y)
    assert driven.get() == expected.get()


async def test_drive_says_what_it_needs():
    with pytest.raises(TypeError, match="wrap it in CurriculumRegressor"):
        await aio.drive(logistic(), stream([]))
    with pytest.raises(ValueError, match="MAE does not suit"):
        await aio.drive(CurriculumClassifier(logistic()), stream([]), metric=metrics.MAE())


def test_the_report_shows_a_curriculum_by_window(tmp_path):
    log = logs.write(str(tmp_path / "log.csv"), logs.plain(900))
    reports = [
        replay(log, "y", pacing=paced, report=tmp_path / "report.html").report
        for paced in ("root", None)
    ]
    assert ["Competence and share admitted" in report for report in reports] == [True, False]
