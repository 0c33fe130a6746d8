"""The default gate on whole streams."""

import math
import pickle
import random
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import base, linear_model, naive_bayes, optim, preprocessing
from river.datasets import synth

from online_curriculum import (
    CurriculumClassifier,
    CurriculumRegressor,
    Gate,
    difficulty,
    pacing,
    teachers,
)


def linear(*args, **options):
    return preprocessing.StandardScaler() | linear_model.LinearRegression(*args, **options)


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(0.05))


def plane(count=2500, noise=lambda rng: rng.gauss(0, 0.5)):
    rng = random.Random(1)
    xs = [{"a": rng.gauss(0, 1), "b": rng.gauss(5, 2)} for _ in range(count)]
    return [(x, 10 + 2 * x["a"] - x["b"] + noise(rng)) for x in xs]


def sea(count=3000):
    return list(synth.SEA(seed=4).take(count))


def altered(events, where, change):
    return [change(x, y) if i in where else (x, y) for i, (x, y) in enumerate(events)]


def error(model, events, truth=None, start=0):
    errors = []
    for (x, y), (_, true) in zip(events, truth or events, strict=True):
        prediction = model.predict_one(x)
        wrong = isinstance(true, bool | str)
        errors.append(prediction != true if wrong else abs(prediction - true))
        model.learn_one(x, y)
    return sum(errors[start:]) / len(errors[start:])


class Watched:
    def __init__(self, model, **options):
        kind = CurriculumClassifier if isinstance(model, base.Classifier) else CurriculumRegressor
        self.dropped, self.changes = {}, []
        self.learner = kind(
            model,
            on_drop=lambda event, reason: self.dropped.update({event.index: reason}),
            on_change=lambda change, stats: self.changes.append((change, stats.state)),
            **options,
        )

    def through(self, events):
        error(self.learner, events)
        self.learner.flush()
        return self


@pytest.mark.parametrize(
    ("model", "events"),
    [
        (linear, plane(1000, lambda rng: rng.uniform(-1, 1))),
        (linear, [(x, 5.0) for x, _ in plane(600)]),
        (logistic, sea(1000)),
    ],
    ids=["regression", "constant", "classification"],
)
def test_a_clean_stream_gives_the_very_same_predictions(model, events):
    learner = Watched(model()).learner
    assert error(learner, events) == error(model(), events)
    assert learner.stats.learned == len(events)


def test_a_steep_trend_is_learned_whole():
    events = [(x, y + i / 10) for i, (x, y) in enumerate(plane(1000))]
    learner = CurriculumRegressor(linear())
    assert error(learner, events) == pytest.approx(error(linear(), events), rel=0.01)
    assert learner.stats.learned == len(events)


rng = random.Random(2)
FAULTS = {
    "sentinel": lambda x, y: (x, -9999),
    "units": lambda x, y: (x, y * 1000 + 5000),
    "junk": lambda x, y: (x, rng.choice((-1, 1)) * rng.uniform(500, 5000)),
    "feature sentinel": lambda x, y: (x | {"a": -9999}, y),
    "feature units": lambda x, y: (x | {"b": x["b"] * 1000 + 5000}, y),
}
PLACES = {
    "scattered": set(range(45, 2500, 17)),
    "first": {0, 1, 7},
    "run": set(range(100, 270)),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("place", PLACES)
def test_exactly_the_wild_events_are_dropped(fault, place):
    gated = Watched(linear()).through(altered(plane(), PLACES[place], FAULTS[fault]))
    assert set(gated.dropped) == PLACES[place]
    run = [("quarantine", "quarantine"), ("burst", "open")]
    assert gated.changes == (run if place == "run" else [])


@pytest.mark.parametrize("fault", [name for name in FAULTS if name != "units"])
def test_a_run_that_shows_no_new_level_is_sat_out_for_longer(fault):
    gated = Watched(linear()).through(altered(plane(), range(100, 900), FAULTS[fault]))
    assert set(gated.dropped) == set(range(100, 900))


def test_a_logger_that_starts_late_teaches_nothing():
    gated = Watched(linear()).through(altered(plane(600), range(150), FAULTS["sentinel"]))
    assert gated.dropped == dict.fromkeys(range(150), "target")


@pytest.mark.parametrize("place", PLACES)
def test_a_classifier_is_kept_from_wild_features(place):
    events = altered(sea(), PLACES[place], lambda x, y: (x | {0: -9999}, y))
    dropped = Watched(logistic()).through(events).dropped
    assert {index for index in dropped if dropped[index] != "label"} == PLACES[place]


def test_the_scale_of_the_target_does_not_matter():
    spiky = altered(plane(), PLACES["scattered"], lambda x, y: (x, y + 40))
    dropped = [
        Watched(linear()).through([(x, y * scale) for x, y in spiky]).dropped
        for scale in (2**-30, 1, 2**20)
    ]
    assert dropped[0] == dropped[1] == dropped[2]
    assert len(dropped[0]) > 0.9 * len(PLACES["scattered"])


def test_drift_is_released_but_not_the_faults_inside_it():
    raised = altered(plane(), range(1000, 2500), lambda x, y: (x, y + 25))
    gated = Watched(linear()).through(altered(raised, {1030, 1060}, FAULTS["sentinel"]))
    assert [change for change, _ in gated.changes] == ["quarantine", "drift"]
    assert set(gated.dropped) == {1030, 1060}


@pytest.mark.parametrize(("wait", "outcome"), [(50, "drift"), (400, "burst")])
@pytest.mark.parametrize(
    ("model", "events", "change"),
    [(linear, plane(), lambda x, y: (x, y + 30)), (logistic, sea(), lambda x, y: (x, not y))],
    ids=["regression", "classification"],
)
def test_the_wait_tells_a_burst_from_drift(wait, outcome, model, events, change):
    gated = Watched(model(), pacing=pacing.Adaptive(wait))
    gated.through(altered(events, range(1000, 1200), change))
    assert [change for change, _ in gated.changes[:2]] == ["quarantine", outcome]
    assert (len(gated.dropped) > 190) == (outcome == "burst")


@pytest.mark.parametrize("change", [lambda x, y: (x, y + 25), lambda x, y: (x, 10 - y)])
def test_a_restart_lets_an_annealed_teacher_follow_drift(change):
    events = altered(plane(4000), range(2000, 4000), change)

    def late_error(restart):
        rate = teachers.AnnealedRate(0.05, 10)
        model = linear(teachers.AnnealedGradientDescent(0.05, 10), intercept_lr=rate)
        return error(CurriculumRegressor(model, restart_annealing=restart), events, start=3000)

    assert late_error(True) < late_error(False) / 2


def test_a_warm_up_cut_short_does_not_lock_the_gate():
    learner = CurriculumRegressor(linear())
    learner.learn_one({"a": 0.0, "b": 5.0}, 0.001)
    learner.close_window()
    error(learner, [(x, y + 100) for x, y in plane(100)])
    assert learner.stats.learned == 101


@pytest.mark.parametrize(
    ("x", "y", "name"), [({"a": math.nan}, 1, "'a'"), ({}, math.inf, "target")]
)
def test_a_bare_gate_refuses_what_would_wreck_the_model(x, y, name):
    gate = Gate(difficulty.Loss(linear()))
    with pytest.raises(ValueError, match=name):
        gate.offer(x, y)
    assert gate.stats.seen == 0


def test_a_heavy_tail_is_learned():
    events = plane(4000, lambda rng: 3 * rng.lognormvariate(0, 1))
    assert len(Watched(linear()).through(events).dropped) < 20


def test_a_new_kind_of_event_is_not_locked_out():
    events = altered(plane(), range(500, 2500, 10), lambda x, y: (x | {"new shop": 1}, y + 40))
    gated = Watched(linear_model.LinearRegression(optim.SGD(0.01))).through(events)
    assert len(gated.dropped) < 10


@pytest.mark.parametrize(
    "change", [lambda y: y + 40, lambda y: y * 100 + 5000, lambda y: 0.0], ids=["up", "wild", "off"]
)
def test_runs_that_a_flag_marks_are_learned_from_the_first(change):
    days_off = {i for i in range(2500) if i % 300 >= 240}
    events = [(x | {"off": 0}, y + 500) for x, y in plane()]
    events = altered(events, days_off, lambda x, y: (x | {"off": 1}, change(y)))
    assert len(Watched(linear()).through(events).dropped) < 10


@pytest.mark.parametrize("level", [2000.0, -300.0])
def test_one_exact_level_that_a_flag_marks_is_learned(level):
    events = [(x | {"on": 0}, y) for x, y in plane()]
    events = altered(events, range(200, 2500, 10), lambda x, y: (x | {"on": 1}, level))
    assert len(Watched(linear()).through(events).dropped) < 10


def test_a_sentinel_is_dropped_even_if_a_flag_marks_it():
    faults = PLACES["scattered"] | set(range(500, 600))
    events = [(x | {"status": 0}, y) for x, y in plane()]
    events = altered(events, faults, lambda x, y: (x | {"status": 1}, -9999))
    assert set(Watched(linear()).through(events).dropped) == faults


def test_runs_that_come_back_at_the_same_hour_are_learned_in_the_end():
    events = [(x | {"hour": i // 5 % 24}, y) for i, (x, y) in enumerate(plane())]
    events = [(x, y + 40 * (x["hour"] > 21)) for x, y in events]
    events = altered(events, {75, 190}, lambda x, y: (x, y + 30))
    assert max(Watched(linear()).through(events).dropped) < 1000


@pytest.mark.parametrize(
    ("model", "events", "marked"),
    [(linear, plane(), lambda y: y + 15), (logistic, sea(2500), lambda y: False)],
    ids=["regression", "classification"],
)
def test_a_wild_code_that_marks_the_target_is_learned(model, events, marked):
    events = [(x | {"code": i % 7}, y) for i, (x, y) in enumerate(events)]
    events = altered(events, range(0, 2500, 8), lambda x, y: (x | {"code": 999}, marked(y)))
    dropped = Watched(model()).through(events).dropped
    assert all(index < 500 for index in dropped if dropped[index] == "feature")


@pytest.mark.slow
@pytest.mark.parametrize("every", [8, 25])
def test_a_wild_code_that_is_slow_to_show_never_makes_the_model_diverge(every):
    for rng in map(random.Random, range(6)):
        events = [(x | {"code": rng.randrange(7)}, y) for x, y in rng.sample(plane(), 2500)]
        events = altered(events, range(0, 2500, every), lambda x, y: (x | {"code": 999}, y - 9))
        # Never learning the code costs 9 each time that it comes.
        assert error(CurriculumRegressor(linear()), events, start=100) < 0.6 + 9 / every


def test_a_feature_that_changes_its_units_for_good_is_learned_in_the_end():
    events = altered(plane(4000), range(100, 4000), FAULTS["feature units"])
    gated = Watched(linear_model.PARegressor()).through(events)
    assert "drift" in dict(gated.changes)
    assert max(gated.dropped, default=0) < 1100


def test_a_run_that_is_open_at_the_end_is_not_called_a_burst():
    gated = Watched(linear()).through(
        altered(plane(600), range(500, 600), lambda x, y: (x, y + 30))
    )
    assert gated.changes == [("quarantine", "quarantine")]
    assert (len(gated.dropped), gated.learner.stats.held) == (100, 0)


@pytest.mark.parametrize("fault", ["junk", "feature units"])
def test_the_longest_wait_fits_the_default_capacity(fault):
    gated = Watched(linear()).through(altered(plane(), range(500, 2500), FAULTS[fault]))
    assert "drift" in dict(gated.changes)
    assert "capacity" not in gated.dropped.values()


@pytest.mark.parametrize("batch", [1, 20])
@pytest.mark.parametrize("pause", ["flush", "close_window"])
def test_drift_is_learned_on_a_stream_that_keeps_pausing(batch, pause):
    learner, events = CurriculumRegressor(linear()), plane(1500)
    error(learner, events[:500])
    shifted = [(x, y + 25) for x, y in events[500:]]
    for start in range(0, 1000, batch):
        error(learner, shifted[start : start + batch])
        for _ in range(4):
            getattr(learner, pause)()
    assert error(learner, shifted[:100]) < 1


@pytest.mark.slow
def test_wrong_labels_do_less_harm():
    ratios = []
    for seed in range(12):
        rng, clean = random.Random(seed), list(synth.SEA(seed=100 + seed).take(3000))
        noisy = [(x, y != (rng.random() < 0.2)) for x, y in clean]
        gated = error(CurriculumClassifier(logistic()), noisy, clean)
        ratios.append(gated / error(logistic(), noisy, clean))
    assert statistics.geometric_mean(ratios) < 0.95
    assert max(ratios) < 1.15


def test_a_model_that_outvotes_wrong_labels_gets_them_all():
    rng = random.Random(0)
    noisy = [(x, y != (rng.random() < 0.2)) for x, y in sea()]
    assert "label" not in Watched(naive_bayes.GaussianNB()).through(noisy).dropped.values()


@pytest.mark.slow
@pytest.mark.parametrize("where", [range(1000, 1300), range(1000, 3000, 100)], ids=["run", "rare"])
@pytest.mark.parametrize("reading", [12, 5000])
def test_a_new_class_is_learned(where, reading):
    rng = random.Random(4)
    named = [(x, str(y)) for x, y in sea()]
    events = altered(named, where, lambda x, y: (x | {0: reading + rng.random()}, "new"))
    gated = Watched(naive_bayes.GaussianNB()).through(events)
    assert gated.learner.model.predict_one({0: reading + 0.5, 1: 5, 2: 5}) == "new"


def test_a_model_without_probabilities_is_kept_from_a_burst():
    class LabelsOnly(base.Classifier):
        def __init__(self):
            self.inner = logistic()

        def learn_one(self, x, y):
            self.inner.learn_one(x, y)

        def predict_one(self, x):
            return self.inner.predict_one(x)

    gated = Watched(LabelsOnly()).through(
        altered(sea(), range(1000, 1100), lambda x, y: (x, not y))
    )
    assert 90 < len(gated.dropped) < 110


def test_a_model_that_cannot_fit_still_gets_its_events():
    rng = random.Random(5)
    xor = [(x, (x[0] > 5) != (x[1] > 5)) for x, _ in sea()]
    noise = [(x, rng.gauss(0, 1)) for x, _ in plane()]
    assert len(Watched(logistic()).through(xor).dropped) < 60
    assert len(Watched(linear()).through(noise).dropped) < 10


def test_a_score_of_the_users_own_is_fenced_too():
    model, dropped = linear(), set()
    gate = Gate(
        lambda x, y: (model.predict_one(x) - y) ** 2, on_drop=lambda e, _: dropped.add(e.index)
    )
    for x, y in altered(plane(), PLACES["scattered"], FAULTS["sentinel"]):
        for event in gate.offer(x, y):
            model.learn_one(event.x, event.y)
    gate.flush()
    assert dropped >= PLACES["scattered"]
    assert len(dropped) < len(PLACES["scattered"]) + 25


@pytest.mark.parametrize(
    ("model", "events"),
    [
        (linear, plane(10)),
        (linear, altered(plane(550), range(500, 550), FAULTS["sentinel"])),
        (logistic, altered(sea(550), range(500, 550), lambda x, y: (x, not y))),
    ],
    ids=["warming up", "wild run", "label run"],
)
def test_windows_closed_on_a_quiet_stream_settle_everything(model, events):
    learner = Watched(model()).learner
    error(learner, events)
    assert learner.stats.held and learner.stats.state != "open"
    for _ in range(8):
        learner.close_window()
    assert (learner.stats.held, learner.stats.state) == (0, "open")


def test_memory_stops_growing_on_an_endless_fault():
    learner = CurriculumRegressor(linear(), capacity=50)
    error(learner, plane(500))
    sizes = []
    for _ in range(2):
        error(learner, altered(plane(2000), range(2000), FAULTS["sentinel"]))
        sizes.append(len(pickle.dumps(learner)))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)


def rough_stream(seed, classify):
    """Spells of each kind of trouble, in a random order."""
    rng, events, level = random.Random(seed), [], 0
    for _ in range(8):
        share, wild = rng.choice([0, 0.05, 0.3, 1]), rng.choice([6, 30, -9999, math.inf])
        level += rng.choice([0, 0, 10])
        for _ in range(rng.randrange(20, 200)):
            x = {"a": rng.gauss(0, 1), "b": rng.randrange(3)}
            y = x["a"] > level / 10 if classify else round(x["a"] + level, 1)
            if rng.random() < share:
                x, y = rng.choice([(x | {"a": wild}, y), (x, not y if classify else y + wild)])
            events.append((x, y))
    return events


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1, 30, 100, None]), st.booleans())
def test_predicting_and_pickling_change_no_outcome(seed, classify, window, small):
    options = {"window": window, "capacity": 20 if small else 1000, "pacing": pacing.Adaptive(60)}
    events = rough_stream(seed, classify)
    model = logistic() if classify else linear()
    kind = CurriculumClassifier if classify else CurriculumRegressor
    learner = kind(model.clone(), when_invalid="reject", **options)
    gate, out = Gate(difficulty.Loss(model), **options), []
    gate.on_drop = lambda event, _: out.append(event.tag)

    def learn(released):
        for event in released:
            out.append(event.tag)
            model.learn_one(event.x, event.y)

    valid = [i for i, (x, y) in enumerate(events) if math.isfinite(x["a"] + y)]
    for i, (x, y) in enumerate(events):
        learner.predict_one(x)
        learner.learn_one(x, y)
        if i % 211 == 5:
            learner = pickle.loads(pickle.dumps(learner))
        if math.isfinite(x["a"] + y):
            learn(gate.offer(x, y, tag=i))
    learn(gate.flush())
    learner.flush()
    assert sorted(out) == valid
    assert learner.model[-1].weights == model[-1].weights
    assert (learner.stats.competence, learner.stats.held) == (gate.stats.competence, 0)
