"""How much evidence a run needs, and what comes back often enough to be believed."""

import decimal
import fractions
import math
import random

import pytest
from river import compose, linear_model, multioutput, preprocessing, time_series

from online_curriculum import CurriculumForecaster, CurriculumRegressor, Gate, difficulty
from tests.gate.adaptive.test_streams import Watched, altered, error, linear, plane


def first_learned(targets):
    """After usual targets from -1 to 1, how many of these come before a wild one is learned."""
    rng, gate = random.Random(0), Gate(lambda x, y: 1.0 + (abs(y) > 5) * 100)
    for _ in range(500):
        gate.offer({}, rng.uniform(-1, 1))
    for count, y in enumerate(targets, 1):
        if any(abs(event.y) > 5 for event in gate.offer({}, y or rng.uniform(-1, 1))):
            return count
    return None


def test_a_steady_run_lasts_after_the_wait_and_junk_after_five_times_that():
    for rng in map(random.Random, range(3)):
        assert 180 <= first_learned(rng.uniform(49, 51) for _ in range(300)) < 195
        assert 800 < first_learned(rng.uniform(-1e4, 1e4) for _ in range(2000)) < 1050


def test_a_stuck_value_is_believed_only_in_the_end_and_a_negative_one_later_still():
    assert 2800 < first_learned([50.0] * 4000) < 3100
    assert first_learned([-50.0] * 4000) is None


@pytest.mark.parametrize("stuck", [-200.0, -40.0, 85.0, 500.0, 9999999.0])
def test_a_sensor_that_is_stuck_for_long_costs_nothing(stuck):
    sound = [(x, y + 20) for x, y in plane()]
    faulty = altered(sound, range(700, 2000), lambda x, y: (x, stuck))
    assert error(CurriculumRegressor(linear()), faulty, sound) < 1.05 * error(linear(), sound)


@pytest.mark.parametrize(("level", "adds_up"), [(2000, True), (9999, False), (-200, False)])
def test_the_times_at_one_exact_level_add_up_unless_it_looks_like_a_fault(level, adds_up):
    learned_at = first_learned(([level] * 100 + [0] * 300) * 6)
    assert (learned_at is not None and learned_at < 1000) if adds_up else learned_at is None


@pytest.mark.parametrize(("length", "pause"), [(100, 100), (5, 30)])
def test_runs_that_keep_coming_add_up(length, pause):
    run = [90 + n / 100 for n in range(length)]
    assert first_learned((run + [0] * pause) * 10) < 500


@pytest.mark.parametrize(("length", "pause"), [(100, 300), (5, 150), (1, 5)])
def test_spikes_and_rare_runs_do_not_add_up(length, pause):
    run = [90 + n / 100 for n in range(length)]
    assert first_learned((run + [0] * pause) * (3000 // pause)) is None


def test_extremes_that_keep_coming_are_seldom_dropped_once_they_are_known():
    rng, loads = random.Random(1), []
    while len(loads) < 3000:
        loads += [rng.gauss(1, 0.05) for _ in range(rng.randrange(5, 70))]
        loads += [rng.uniform(60, 100) for _ in range(rng.randrange(3, 8))]
    gated = Watched(linear()).through([({}, load) for load in loads])
    assert len(gated.dropped) < 0.02 * len(loads)


def test_the_evidence_of_real_extremes_does_not_let_the_lags_of_an_outage_in():
    rng, values = random.Random(2), []
    for _ in range(4):
        values += [rng.gauss(1, 0.05) for _ in range(100 if not values else 8)]
        values += [rng.uniform(2, 2.2) for _ in range(4)]
    values += [1.0, 1.1, 0.9, -9999.0, *(rng.gauss(1, 0.05) for _ in range(50))]
    lagged = [
        ({lag: values[n - lag] for lag in (1, 2, 3)}, values[n]) for n in range(3, len(values))
    ]
    scaler = Watched(linear()).through(lagged).learner.model[0]
    assert min(scaler.means.values()) > 0


@pytest.mark.parametrize("signs", [(1,), (1, -1)])
def test_faults_of_many_sizes_do_not_creep_in(signs):
    rng, sound = random.Random(3), plane()
    faults = {n for n in range(200, 2500) if rng.random() < 0.3}
    faulty = altered(
        sound, faults, lambda x, y: (x, y + rng.choice(signs) * 10 ** rng.uniform(0, 3))
    )
    assert error(CurriculumRegressor(linear()), faulty, sound) < 1.2 * error(linear(), sound)


def test_a_forecaster_accepts_a_noisy_step_to_a_level_that_looks_like_a_code():
    rng, learner = random.Random(0), CurriculumForecaster(time_series.HoltWinters(0.3))
    for n in range(900):
        learner.learn_one(round(rng.gauss(20 if n < 400 else -255, 0.6)))
    learner.flush()
    assert learner.stats.dropped < 10
    assert learner.model.forecast(1) == [pytest.approx(-255, abs=2)]


@pytest.mark.parametrize(("count", "are_real_ones_kept"), [(100, True), (1000, False)])
def test_a_stream_that_ends_young_doubts_little(count, are_real_ones_kept):
    highs = set(range(count - 60, count, 12))
    events = altered(plane(count), highs, lambda x, y: (x, y + 100))
    events = altered(events, {40}, lambda x, y: (x, -9999))
    dropped = Watched(linear()).through(events).dropped
    assert set(dropped) == {40} | (set() if are_real_ones_kept else highs)


def test_a_stream_that_ends_young_still_drops_spikes_on_both_sides():
    spikes = set(range(40, 200, 15))
    events = altered(plane(200), spikes, lambda x, y: (x, y + (80 if y > 5 else -80)))
    assert set(Watched(linear()).through(events).dropped) == spikes


@pytest.mark.parametrize(
    "first",
    [
        lambda: compose.Discard("note"),
        lambda: compose.Select("a", "b"),
        lambda: compose.Select("a") + compose.Select("b"),
        lambda: preprocessing.StandardScaler() | compose.Discard("note"),
    ],
)
def test_a_column_that_the_pipeline_leaves_out_is_not_judged(first):
    spikes = set(range(100, 600, 20))
    events = [
        (x | {"note": -9999 if n % 7 == 6 and n > 50 else 0}, y)
        for n, (x, y) in enumerate(plane(600))
    ]
    events = altered(events, spikes, lambda x, y: (x | {"note": 1}, y + 50))
    model = first() | preprocessing.StandardScaler() | linear_model.LinearRegression()
    assert set(Watched(model).through(events).dropped) == spikes


def test_a_counter_that_starts_at_0_does_not_excuse_spikes():
    spikes = set(range(62, 900, 30))
    events = [(x | {"day": n // 60 * 2}, y) for n, (x, y) in enumerate(plane(900))]
    dropped = Watched(linear()).through(altered(events, spikes, lambda x, y: (x, y + 60))).dropped
    assert len(spikes - set(dropped)) <= 1


@pytest.mark.parametrize("signs", [(1,), (1, -1)])
@pytest.mark.parametrize("seed", range(3))
def test_faults_of_many_sizes_do_not_pass_for_the_tail_of_a_skewed_target(signs, seed):
    rng = random.Random(seed)
    lengths = [rng.lognormvariate(0, 0.6) for _ in range(2500)]
    sound = [({"a": a}, 3 + 2 * a + rng.gauss(0, 0.3)) for a in lengths]
    faults = {n for n in range(100, 2500) if rng.random() < 0.3}
    faulty = altered(
        sound, faults, lambda x, y: (x, y + rng.choice(signs) * 10 ** rng.uniform(0.3, 3))
    )
    assert error(CurriculumRegressor(linear()), faulty, sound) < 2 * error(linear(), sound)


def test_rejected_events_do_not_keep_a_change_from_being_believed():
    learner = CurriculumRegressor(linear(), when_invalid="reject")
    for n, (x, y) in enumerate(plane(800)):
        learner.learn_one(x, y + 100 * (n >= 500))
        for _ in range(3):
            learner.learn_one(x, float("nan"))
    assert learner.stats.learned > 790


def test_wild_features_just_before_a_real_change_are_not_learned_with_it():
    events = altered(plane(1000), range(500, 1000), lambda x, y: (x, y + 100))
    events = altered(events, range(494, 500), lambda x, y: (x | {"a": -9999.0}, y))
    learner = CurriculumRegressor(linear())
    error(learner, events)
    assert learner.stats.dropped == 6
    assert learner.model[0].vars["a"] < 2


def test_a_few_faults_in_the_warm_up_do_not_open_the_band_to_more():
    early = altered(plane(700), (0, 3, 10), lambda x, y: (x, y - 8))
    faults = range(40, 130, 9)
    gated = Watched(linear()).through(altered(early, faults, lambda x, y: (x, y - 25)))
    assert set(faults) <= set(gated.dropped)


def test_the_small_values_of_a_feature_in_new_units_do_not_end_its_run():
    rng, changes = random.Random(3), []
    learner = CurriculumRegressor(linear(), on_change=lambda change, _: changes.append(change))
    for n in range(1700):
        b = rng.random()
        learner.learn_one({"b": b * (200 if n > 500 else 1)}, b + rng.gauss(0, 0.5))
    assert changes[:2] == ["quarantine", "drift"]


@pytest.mark.parametrize("seed", range(4))
def test_a_fault_in_one_event_of_a_new_kind_does_not_become_usual(seed):
    rng, learner = random.Random(seed), CurriculumRegressor(linear())
    for n in range(1500):
        is_big, a = n > 150 and rng.random() < 0.1, rng.gauss(0, 1)
        x = {"big": float(is_big), "a": -9999.0 if n > 150 and rng.random() < 0.1 else a}
        learner.learn_one(x, (20 + a) * (10 if is_big else 1))
    assert learner.model[0].vars["a"] < 2


@pytest.mark.parametrize("kind", [fractions.Fraction, decimal.Decimal])
def test_a_bare_gate_takes_exact_numbers_as_targets(kind):
    gate = Gate(difficulty.Loss(linear()))
    for n in range(300):
        gate.offer({"a": n % 5}, kind(900 if n == 250 else n % 7))
    assert [str(event.explanation)[:13] for event in gate.held] == ["target is 900"]


def test_faults_inside_a_real_change_of_several_targets_stay_out():
    learner = CurriculumRegressor(multioutput.RegressorChain(linear()))
    for n, (x, y) in enumerate(plane(1100)):
        target = -9999 if n % 70 == 69 else y + 100 * (n >= 700)
        learner.learn_one(x, {"u": target, "v": 2 * target})
    learner.flush()
    assert learner.stats.dropped == 1100 // 70


def test_a_column_that_the_pipeline_discards_may_hold_anything():
    learner = CurriculumRegressor(compose.Discard("junk") | linear())
    for n, (x, y) in enumerate(plane(400)):
        learner.learn_one(x | {"junk": (math.inf, 0.0, -1e200, n / 7)[n % 4]}, y)
    assert learner.stats.learned == 400
