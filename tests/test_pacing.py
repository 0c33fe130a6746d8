import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum import pacing

unit = st.floats(0, 1)
pacings = st.one_of(
    st.builds(pacing.Competence, unit, unit),
    st.builds(pacing.Annealing, unit, unit, st.integers(1, 200)),
    st.builds(pacing.SelfPaced, st.floats(0, 5), st.floats(0.5, 3)),
    st.builds(pacing.Root, unit, st.integers(1, 200), st.floats(0.5, 10)),
)


@given(pacings, unit, unit, st.integers(0, 10**9))
def test_what_admits_an_event_admits_every_easier_one(paced, a, b, k):
    easy, hard = sorted((a, b))
    assert 0 <= paced.competence(k) <= 1
    assert 0 <= paced.weight(hard, k) <= paced.weight(easy, k) <= 1
    assert paced.admits(easy, k) or not paced.admits(hard, k)


@pytest.mark.parametrize(
    ("paced", "k", "competence"),
    [
        (pacing.Competence(0.2, 0.1), 2, 0.4),
        (pacing.Annealing(0.1, 1.0), 50, 0.55),
        (pacing.Annealing(0.9, 0.3, ramp=10), 500, 0.3),
        (pacing.SelfPaced(0.4), 2, 0.288),
        (pacing.SelfPaced(0.4), 10**6, 1),
        (pacing.SelfPaced(0), 10**6, 0),
        (pacing.Root(0.2, 10), 5, math.sqrt(0.52)),
    ],
)
def test_competence_follows_the_formula(paced, k, competence):
    assert paced.competence(k) == pytest.approx(competence)


def test_a_threshold_met_on_paper_is_met():
    assert pacing.Competence(0.7, 0.1).admits(0.8, 1)
    assert not pacing.Competence(0.7, 0.1).admits(0.8001, 1)


def test_self_pacing_is_strict_at_half_its_threshold():
    assert pacing.SelfPaced(0.4).admits(0.19, 0)
    assert not pacing.SelfPaced(0.4).admits(0.2, 0)
    assert not pacing.SelfPaced(0.1, growth=3).admits(0.15, 1)
    assert pacing.SelfPaced(0).weight(0, 3) == 0


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (pacing.Competence, "initial", 1.5),
        (pacing.Competence, "increment", math.nan),
        (pacing.Annealing, "ramp", 0),
        (pacing.SelfPaced, "lam", -1),
        (pacing.Root, "power", "2"),
        (pacing.Adaptive, "wait", 2.5),
    ],
)
def test_a_bad_parameter_fails_by_name(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})
