"""The parts of the adaptive rule, on plain numbers and with no model."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum import Event, pacing
from online_curriculum.gate._adaptive import AdaptiveRule, Admission
from online_curriculum.gate._adaptive._band import Sample
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._residuals import Residuals
from online_curriculum.gate._adaptive._run import Run
from online_curriculum.gate._adaptive._stuck import StuckValues
from online_curriculum.gate._adaptive._target import TargetLimits
from online_curriculum.gate._books import Ledger

BAND = 10.0, 20.0, 30.0
# Evenly spread from 15 to 25.
TARGETS = [15 + n / 10 for n in range(101)]


def event(y, index=0, score=1.0):
    made = Event({}, y, index=index)
    made.score = score
    return made


def run_of(targets, wait=20):
    """A run that has taken these suspects, one after another."""
    limits = Limits(are_quantities=True, is_read=lambda name: True)
    limits.target.set_band(BAND, TARGETS)
    run = Run(limits, wait, capacity=1000)
    for index, y in enumerate(targets):
        suspect = event(y, index)
        run.take_suspect(suspect, index, run.is_stuck(suspect))
    return run


def level(count):
    """Targets that vary a little around 100."""
    return [100 + n % 7 / 10 for n in range(count)]


def test_a_run_at_a_new_level_has_lasted_once_it_is_as_long_as_the_wait():
    assert not run_of(level(19)).has_lasted
    assert run_of(level(20)).has_lasted


def test_a_fault_inside_a_run_is_not_one_of_its_events():
    run = run_of([*level(10), 5000.0, *level(10)])
    assert [member.index for member in run.events] == [*range(10), *range(11, 21)]


def test_junk_and_a_stuck_code_are_not_believed_as_soon_as_a_level():
    rng = random.Random(0)
    junk = run_of([rng.choice([-1, 1]) * rng.uniform(500, 1000) for _ in range(40)])
    assert junk.is_erratic and not junk.has_lasted
    stuck = run_of([-9999.0] * 200)
    assert not stuck.events and not stuck.has_lasted


def residuals_of(usual):
    """Those of a model whose errors on the `TARGETS` have this median."""
    residuals = Residuals("numbers")
    residuals.errors.extend([usual / 2, usual, 2 * usual] * 33)
    residuals.measure(TARGETS)
    return residuals


def test_surprise_is_the_error_over_the_usual_one_but_never_over_less_than_half_a_step():
    assert residuals_of(0.5).surprise(5.0) == 10
    assert residuals_of(1e-6).surprise(5.0) == pytest.approx(100)


def test_only_a_model_that_beats_a_constant_disputes_a_target():
    good, poor = residuals_of(0.5), residuals_of(2.5)
    assert good.disputes(20.0, error=3.0) and not good.disputes(20.0, error=2.0)
    assert not poor.disputes(20.0, error=1000.0)


def test_misses_in_a_row_are_a_streak_and_are_not_disputed_until_it_has_ended():
    residuals, found = residuals_of(0.5), []
    for error in [9.0] * 4 + [0.5] * 6:
        residuals.follow_streak(20.0, error)
        found.append(residuals.is_streak)
        assert not (residuals.is_streak and residuals.disputes(20.0, error=9.0))
    assert found == [False] * 3 + [True] * 6 + [False]
    assert residuals.disputes(20.0, error=9.0)


@pytest.mark.parametrize(
    ("targets", "stuck"),
    [
        ([-200.0], set()),
        ([-200.0, -200.0], {-200.0}),
        ([-201.0, -200.0, -200.0], set()),
        ([0.0] * 9, set()),
        ([200.0] * 9, set()),
    ],
    ids=["once", "repeated", "among others like it", "at rest", "unlike a code"],
)
def test_a_value_is_stuck_if_it_is_like_a_code_and_comes_back_alone(targets, stuck):
    values = StuckValues()
    for target in targets:
        values.note(target, BAND)
    assert values.stuck == stuck


def test_a_stuck_value_is_outside_even_a_band_that_contains_it():
    limits, wide = TargetLimits(are_quantities=True), (-980.0, 20.0, 1020.0)
    limits.set_band(wide, TARGETS)
    limits.stuck_values.measure(Sample.of(TARGETS))
    assert limits.excess(event(-200.0)) == pytest.approx(0.22)
    for _ in range(2):
        limits.stuck_values.note(-200.0, wide)
    assert limits.excess(event(-201.0)) < 1 < limits.excess(event(-200.0))


@pytest.mark.parametrize(
    ("lowest", "valid", "expected"),
    [(-1.0, None, (-10, 30)), (1.0, None, (0, 30)), (1.0, (-50.0, 25.0), (-50, 25))],
    ids=["the band", "no target was negative", "the user's range"],
)
def test_the_ordinary_range_goes_by_the_band_the_sign_and_the_user(lowest, valid, expected):
    limits = TargetLimits(are_quantities=True)
    limits.valid = valid
    limits.set_band((-10.0, 10.0, 30.0), [lowest])
    assert limits.ordinary_range == expected


def calm_rule():
    """A rule that has judged a window of the `TARGETS`, with scores from 1 to 2."""
    limits = {"capacity": 1000, "max_hold": 3, "valid_target": None, "valid_features": {}}
    rule = AdaptiveRule(None, {"pacing": pacing.Adaptive(wait=20), "warmup": 30, **limits})
    rng = random.Random(0)
    for index, y in enumerate(rng.sample(TARGETS, len(TARGETS))):
        rule.judge(event(y, index, rng.uniform(1, 2)))
    rule.close_window([])
    return rule


def admission_for(rule):
    ledger = Ledger()
    ledger.window = 1000
    return Admission(rule, ledger)


def test_the_admission_takes_an_ordinary_event_and_leaves_any_other_to_the_rule():
    admission = admission_for(calm_rule())
    assert admission.admits({}, 20.0, score=1.5)
    assert not admission.admits({}, 100.0, score=1.5)
    assert not admission.admits({}, 20.0, score=50.0)


def summary(decision):
    released, dropped = ([e.index for e in events] for events in (decision.release, decision.drop))
    return released, dropped, list(decision.changes)


# A target and a score, so many times in a row.
STRETCHES = st.tuples(
    st.floats(15, 25) | st.floats(0, 40) | st.sampled_from([100.0, -9999.0]),
    st.floats(1, 2) | st.floats(0, 10),
    st.sampled_from([1, 1, 2, 10]),
)


@given(st.lists(STRETCHES, min_size=5, max_size=30))
def test_the_admission_changes_no_decision_and_nothing_that_the_rule_remembers(stretches):
    alone, helped = calm_rule(), calm_rule()
    admission = admission_for(helped)
    stream = [(y, score) for y, score, count in stretches for _ in range(count)]
    for index, (y, score) in enumerate(stream, len(TARGETS)):
        expected = summary(alone.judge(event(y, index, score)))
        if admission.admits({}, y, score):
            assert expected == ([index], [], [])
        else:
            assert summary(helped.judge(event(y, index, score))) == expected
            admission.forget_bounds()
    assert helped.admitted() == alone.admitted()
    assert helped.residuals.to_state() == alone.residuals.to_state()
    assert (helped.run.evidence, helped.run.balance) == (alone.run.evidence, alone.run.balance)
    assert helped.limits.target.to_state() == alone.limits.target.to_state()
