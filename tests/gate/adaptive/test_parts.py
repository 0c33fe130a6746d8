"""The rule's parts, on plain numbers. A claim about random values is made over many seeds."""

import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum import Event
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._labels import Labels
from online_curriculum.gate._adaptive._lag import Lag
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._one_offs import OneOffs
from online_curriculum.gate._adaptive._run import Run
from online_curriculum.gate._adaptive._stuck import Stuck, is_code


def generators(count=20):
    return map(random.Random, range(count))


@given(st.lists(st.floats(-1e100, 1e100), max_size=40), st.floats(-1e100, 1e100))
@pytest.mark.parametrize("measure", [_band.of_trusted, _band.of_unjudged])
def test_any_values_give_a_band_that_can_judge(measure, values, value):
    low, centre, high = band = measure(values)
    assert low <= centre <= high
    assert _band.excess(band, value) >= 0


@pytest.mark.parametrize("draw", ["gauss", "lognormvariate"])
def test_a_band_covers_light_and_heavy_tails_alike(draw):
    outside = []
    for rng in generators():
        values = [getattr(rng, draw)(0, 1) for _ in range(2400)]
        band = _band.of_trusted(values[:400])
        outside.append(statistics.mean(_band.excess(band, value) > 1 for value in values[400:]))
        assert _band.excess(band, -9) > 1
    assert statistics.mean(outside) < 0.002


def test_a_stuck_majority_does_not_capture_an_unjudged_band():
    for rng in generators():
        band = _band.of_unjudged([-9999] * 100 + [rng.gauss(20, 1) for _ in range(10)])
        assert _band.excess(band, 20) < 1 < _band.excess(band, -9999)


def usual_limits():
    """Of a target and a feature "a" that are both between -1 and 1."""
    limits, rng = Limits(has_quantities=True, has_own_score=False), random.Random(0)
    limits.accept(
        [Event({"a": rng.uniform(-1, 1), "c": "red"}, rng.uniform(-1, 1)) for _ in range(200)]
    )
    return limits


def test_the_limits_change_only_when_they_are_measured():
    limits = usual_limits()
    before = limits.target, dict(limits.features)
    for step in range(200):
        limits.note_unmeasured({"a": step / 5})
        limits.remember(Event({"a": step / 5}, step / 5))
    assert (limits.target, limits.features) == before
    limits.measure()
    assert limits.fit({"a": 39}) and limits.target_excess(Event({}, 39)) < 1


def test_only_a_known_number_far_outside_its_band_is_wild():
    limits = usual_limits()
    assert limits.wild({"a": 5, "c": 1e6, "new": 1e6}) == limits.wild({"a": None}) == {}
    assert limits.wild({"a": -9999}) == {"a": -9999}


def events_until_it_lasts(targets):
    run, stuck, limits = Run(wait=200, capacity=5000), Stuck(wait=200), usual_limits()
    for index, target in enumerate(targets):
        event = Event({}, target, index=index)
        event.suspicion = "target"
        if limits.target_excess(event) > 1:
            run.suspect(event, limits, stuck.is_stuck(event, limits))
        else:
            run.ordinary(event.x)
            stuck.ordinary()
        if run.has_lasted:
            return index + 1
        if not run.lead:
            run.end()
    return None


def test_a_steady_run_lasts_after_the_wait_and_junk_after_five_times_that():
    for rng in generators(5):
        assert 200 <= events_until_it_lasts(rng.uniform(49, 51) for _ in range(300)) < 215
        assert 900 < events_until_it_lasts(rng.uniform(-1e4, 1e4) for _ in range(2000)) < 1150


def test_the_wilder_a_stuck_value_the_later_it_is_believed():
    near, wild, wilder = (events_until_it_lasts([target] * 5000) for target in (-10, -50, -300))
    assert 200 == near < 1000 < wild < wilder
    assert events_until_it_lasts([-9999] * 5000) is None


@pytest.mark.parametrize(("level", "adds_up"), [(2000, True), (9999, False), (-200, False)])
def test_the_times_at_one_exact_level_add_up_unless_it_looks_like_a_fault(level, adds_up):
    assert bool(events_until_it_lasts(([level] * 100 + [0] * 50) * 40)) == adds_up


def test_a_code_is_all_nines_or_a_full_register():
    assert all(map(is_code, [999, -9999, 999.9, -999.99, 99999, 255, -32767, 65535.0]))
    assert not any(map(is_code, [0, 99, 127, 499, 1000, 9998, 255.5, 1e100]))


@pytest.mark.parametrize(("pause", "adds_up"), [(100, True), (300, False)])
def test_runs_that_fill_much_of_the_stream_add_up(pause, adds_up):
    targets = ([10 + n / 100 for n in range(100)] + [0] * pause) * 10
    assert bool(events_until_it_lasts(targets)) == adds_up


def test_scattered_suspects_are_no_run():
    for rng in generators(5):
        targets = (rng.uniform(9, 11) * (rng.random() < 0.15) for _ in range(5000))
        assert events_until_it_lasts(targets) is None


def test_only_a_lasting_rise_in_error_is_drift():
    lag = Lag(wait=200)
    errors = [9, 1, 1, 5, 1, 5, 5, 5, 5]
    assert [i for i, error in enumerate(errors) if lag.is_drift(error, 100)] == [6]


@pytest.mark.parametrize(
    ("values", "is_tail"),
    [([50, 70], True), ([50, 50], False), ([50, 60, 70, 80, 90], False), ([1e6], False)],
)
def test_a_tail_is_a_few_different_values(values, is_tail):
    one_offs, limits = OneOffs(), usual_limits()
    events = [Event({"a": value}, True, index=i) for i, value in enumerate(values)]
    for event in events:
        one_offs.note(event, limits)
    assert not one_offs.explain(events[0], 20, limits)
    assert one_offs.explain(events[0], 200, limits) == is_tail


def labelled(label, loss):
    event = Event({}, label)
    event.score = loss
    return event


def measured(losses, rare=()):
    labels = Labels(outvotes_noise=False)
    for i, loss in enumerate(losses):
        labels.admits(labelled("rare" if i in rare else i % 2, loss))
    labels.measure()
    return labels


def test_a_class_is_familiar_once_the_model_gets_it_right():
    losses = [0.1] * 100 + [0.9] * 20
    assert set(measured(losses, rare=range(100, 120)).familiar) == {0, 1}
    assert not measured(losses[:20]).familiar


@pytest.mark.parametrize(
    ("noise", "arrange", "share"), [(0.2, list, 0.75), (0.01, list, 0), (0.2, sorted, 0)]
)
def test_only_errors_that_are_frequent_and_independent_are_held(noise, arrange, share):
    held = []
    for rng in generators():
        sure = [rng.uniform(0, 0.4) for _ in range(800)]
        labels = measured(arrange(1 - loss if rng.random() < noise else loss for loss in sure))
        held += [not labels.admits(labelled(1, 0.99)) for _ in range(100)]
        assert labels.admits(labelled(1, 0.55))
    assert statistics.mean(held) == pytest.approx(share, abs=0.08)


def test_a_run_needs_more_errors_from_a_poorer_model():
    def errors_until_a_run(one_in):
        labels = measured([0.9 if i % one_in == 0 else 0.1 for i in range(1, 400)])
        return next(n for n in range(1, 99) if labels.weigh(labelled(1, 1)))

    assert 2 < errors_until_a_run(1000) < errors_until_a_run(3) < 12


def test_a_run_of_errors_finds_where_it_ended():
    labels = measured([0.1] * 100)
    for loss in [1] * 20 + [0] + [1] * 20 + [0] * 6:
        labels.weigh(labelled(1, loss))
    assert not labels.lead
    burst, rest = labels.end_run()
    assert (burst[-1].score, [event.score for event in rest]) == (1, [0] * 6)
