"""Each safeguard on its own."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from online_curriculum.gate._adaptive.ceiling import Ceiling
from online_curriculum.gate._adaptive.features import FeatureWatch
from online_curriculum.gate._adaptive.fence import Series
from online_curriculum.gate._adaptive.lag import Lag
from online_curriculum.gate._adaptive.markers import Markers
from online_curriculum.gate._adaptive.pockets import Pockets, WildClasses
from online_curriculum.gate._adaptive.run import Run
from online_curriculum.gate._adaptive.tails import Tails

from online_curriculum import Event
from online_curriculum.gate._adaptive import alarm, band, record


@pytest.fixture
def rng():
    return random.Random(0)


@given(st.lists(st.floats(-1e100, 1e100), max_size=40), st.floats(-1e100, 1e100))
@pytest.mark.parametrize("measure", [band.of_trusted, band.of_mixed])
def test_any_values_give_a_band_that_can_judge(measure, values, value):
    usual = measure(values)
    assert usual.low < usual.centre < usual.high
    assert usual.excess(value) >= 0


@pytest.mark.parametrize("draw", ["gauss", "lognormvariate"])
def test_a_band_covers_light_and_heavy_tails_alike(rng, draw):
    values = [getattr(rng, draw)(0, 1) for _ in range(5500)]
    usual = band.of_trusted(values[:500])
    assert sum(usual.excess(value) > 1 for value in values[500:]) < 25
    assert usual.excess(-6) > 1


def test_a_stuck_majority_does_not_capture_a_mixed_band(rng):
    usual = band.of_mixed([-9999] * 100 + [rng.gauss(20, 1) for _ in range(10)])
    assert usual.excess(20) < 1 < usual.excess(-9999)


def test_a_series_may_creep_out_of_its_band_but_not_jump(rng):
    series = Series()
    for _ in range(300):
        series.add(rng.gauss(0, 1))
    series.measure()
    assert series.excess(8) > 1
    series.add(7.5)
    assert series.excess(8) == 0


def watching(xs):
    watch = FeatureWatch()
    for x in xs:
        watch.admit(x)
    watch.discover()
    return watch


def test_only_common_numeric_features_are_watched(rng):
    watch = watching({"a": rng.random(), "colour": "red", f"word{i}": 1} for i in range(50))
    assert watch.excess({"a": 0.5, "colour": 7, "word49": 1e6}) == watch.excess({"a": None}) == 0
    assert watch.excess({"a": -9999}) > 1000


def test_only_an_absurd_value_is_replaced_for_a_prediction(rng):
    bands = watching({"a": rng.random(), "b": rng.random()} for _ in range(50)).bands
    assert bands.tamed({"a": -9999, "b": 5}) == {"a": pytest.approx(0.5, abs=0.2), "b": 5}


def events_until_drift(excess, stuck=False):
    run = Run(wait=200)
    for index in range(5000):
        run.suspect(index, excess, stuck)
        if run.is_drift:
            return index + 1
    return None


def test_a_wilder_run_waits_longer():
    waits = [events_until_drift(excess) for excess in (1.2, 3, 1e300)]
    assert waits == pytest.approx([58, 207, 1607], abs=1)


def test_a_stuck_run_waits_in_full_and_for_ever_if_wild():
    assert (events_until_drift(1.2, True), events_until_drift(100, True)) == (207, None)


@pytest.mark.parametrize(("pause", "adds_up"), [(100, True), (300, False)])
def test_runs_that_fill_much_of_the_stream_add_up_to_drift(pause, adds_up):
    run, drifts = Run(wait=200), False
    for index in range(1000):
        run.suspect(index, 3, False)
        drifts |= run.is_drift
        if index % 100 == 99:
            run.ordinary(pause)
    assert drifts == adds_up


def test_scattered_suspects_are_no_run(rng):
    run = Run(wait=200)
    for index in range(5000):
        run.suspect(index, 5, False) if rng.random() < 0.15 else run.ordinary()
        assert not run.active


def test_only_a_lasting_rise_in_error_is_drift():
    lag = Lag(wait=200)
    errors = [9, 1, 1, 5, 1, 5, 5, 5, 5]
    assert [i for i, error in enumerate(errors) if lag.is_drift(error, 100)] == [6]


@pytest.mark.parametrize(
    ("extra", "found"), [({}, False), ({"shop": "new"}, True), ({"b": 1}, True)]
)
def test_a_pocket_is_found_only_where_suspects_keep_together(rng, extra, found):
    pockets, ordinary = Pockets(), [{"a": rng.random()} for _ in range(300)]
    for _ in range(20):
        pockets.note(Event({"a": rng.random()} | extra, 50.0), 2, True, ordinary)
    pockets.search(ordinary)
    assert pockets.explain({"a": 0.5} | extra, 2) == found
    assert not pockets.explain({"a": 0.5}, 2)
    assert not pockets.explain({"a": 0.5} | extra, 1000)


def believed(targets, classifies=False, gap=5):
    """What comes of wild values with these targets before, with and after them."""
    markers = Markers(classifies)
    for i, (before, own, after) in enumerate(targets):
        markers.ordinary(before)
        markers.suspect({"code": 999.0}, Event({}, own, index=i * gap))
        if values := markers.ordinary(after):
            return values
    return None


def test_a_wild_value_is_believed_only_if_it_marks_the_target(rng):
    assert believed([(0, 5, 1)] * 20) == believed([(0, -5, 1)] * 20) == {"code": 999}
    assert believed([("a", "b", "a"), ("b", "b", "a")] * 20, classifies=True) == {"code": 999}
    assert not believed([(i, i + 1, i + 2) for i in range(100)])
    assert not believed([[rng.random() for _ in range(3)] for _ in range(500)], gap=1)
    assert not believed([rng.choices("ab", [9, 1], k=3) for _ in range(2000)], classifies=True)


def test_a_regressor_believes_a_wild_value_soon_or_never():
    assert not believed([(0, 5, 1)] * 100, gap=100)
    assert believed([(0, 5, 1)] * 100, classifies=True, gap=100)


def test_a_class_owns_wild_values_only_if_it_mostly_has_them():
    classes = WildClasses()
    for wild in [False] * 30 + [True] * 10:
        classes.count("common", wild)
    for _ in range(3):
        classes.count("rare", True)
    assert ("common" in classes, "rare" in classes) == (False, True)


@pytest.mark.parametrize(
    ("values", "is_tail"), [([50, 70], True), ([50, 50], False), ([50, 60, 70, 80], False)]
)
def test_a_tail_is_a_few_different_values(values, is_tail):
    tails, events = Tails(), [Event({"a": v}, True, index=i) for i, v in enumerate(values)]
    for event in events:
        tails.note(event, {"a": 10})
    assert not tails.explain(events[0], {"a": 10}, now=20)
    assert tails.explain(events[0], {"a": 10}, now=200) == is_tail


def recorded(losses, rare=()):
    result = record.Record()
    for i, loss in enumerate(losses):
        result.add("rare" if i in rare else i % 2, loss)
    result.sum_up()
    return result


def test_a_class_is_familiar_once_the_model_gets_it_right():
    losses = [0.1] * 100 + [0.9] * 20
    assert recorded(losses, rare=range(100, 120)).familiar == {0, 1}
    assert recorded(losses[:20]).familiar == set()


@pytest.mark.parametrize(
    ("noise", "arrange", "held"), [(0.2, list, 75), (0.01, list, 0), (0.2, sorted, 0)]
)
def test_the_ceiling_holds_only_errors_that_are_frequent_and_independent(rng, noise, arrange, held):
    sure = [rng.uniform(0, 0.4) for _ in range(500)]
    ceiling = Ceiling()
    ceiling.adjust(recorded(arrange(1 - loss if rng.random() < noise else loss for loss in sure)))
    assert sum(ceiling.holds(0.99) for _ in range(100)) == held
    assert not ceiling.holds(0.55)


def test_the_alarm_needs_more_errors_from_a_poorer_model():
    def errors_until_alarm(error_rate):
        bell = alarm.Alarm()
        return next(n for n in range(1, 99) if bell.fires(alarm.run_evidence(1, error_rate)))

    assert 2 < errors_until_alarm(0) < errors_until_alarm(0.4) < 10


def test_a_quarantine_finds_where_its_run_ended():
    run = alarm.Quarantine()
    for loss in [1] * 20 + [0] + [1] * 20 + [0] * 6:
        assert not run.has_ended
        run.add(Event({}, True), alarm.run_evidence(loss, 0.1))
    assert (run.has_ended, run.length) == (True, 41)
