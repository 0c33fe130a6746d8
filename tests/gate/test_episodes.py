"""Suspects are grouped into episodes, each with a start and an end."""

import pickle

import pytest

from online_curriculum import CurriculumClassifier, CurriculumRegressor
from online_curriculum.learners import core_of
from tests.gate.adaptive.test_streams import altered, linear, logistic, plane, sea


def episodes(events, learner=None, pickled_at=None):
    learner, found = learner or CurriculumRegressor(linear()), []
    for n, (x, y) in enumerate(events):
        learner = pickle.loads(pickle.dumps(learner)) if n == pickled_at else learner
        learner.predict_one(x)
        found += core_of(learner).step(x, y, f"row {n}").episodes
    return [*found, *core_of(learner).flush().episodes]


def outline(found):
    return [(one.kind, one.phase, one.index) for one in found]


def test_a_clean_stream_has_none():
    assert episodes(plane(1500)) == []


def test_a_spike_is_reported_with_its_explanation_and_its_row():
    start, end = episodes(altered(plane(600), {400}, lambda x, y: (x, 90.0)))
    assert outline([start, end]) == [("spike", "start", 400), ("spike", "end", 400)]
    assert (end.count, end.tag, end.explanation.value) == (1, "row 400", 90.0)


@pytest.mark.parametrize("pickled_at", [None, 700])
@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("stuck", lambda x, y: (x, -200.0)),
        ("run", lambda x, y: (x, y + 60)),
        ("run", lambda x, y: (x | {"a": -9999}, y)),
    ],
)
def test_a_burst_of_500_is_two_records(kind, fault, pickled_at):
    found = episodes(altered(plane(1300), range(400, 900), fault), pickled_at=pickled_at)
    assert outline(found) == [(kind, "start", 400), (kind, "end", 400)]
    assert (found[1].count, found[0].tag, found[1].tag) == (500, "row 400", "row 899")


def test_a_run_that_stays_ends_as_a_change_and_hides_no_later_spike():
    events = altered(plane(1500), range(400, 1500), lambda x, y: (x, y + 60))
    found = episodes(altered(events, {800}, lambda x, y: (x, -9999.0)))
    spike = [("spike", "start", 800), ("spike", "end", 800)]
    assert outline(found)[:3] == [("run", "start", 400), *spike]
    assert [one for one in outline(found)[3:] if one[0] != "spike"] == [("change", "end", 400)]


def test_a_level_that_halves_within_the_usual_range_is_one_episode():
    wide = [(x, 40 + 8 * x["a"] + y / 10) for x, y in plane(1200)]
    start, end = episodes(altered(wide, range(700, 1200), lambda x, y: (x, y / 2)))
    assert (start.phase, end.phase, start.index) == ("start", "end", 700)


def test_a_burst_of_wrong_labels_is_a_run():
    events = altered(sea(1400), range(1000, 1100), lambda x, y: (x, not y))
    runs = [
        one for one in episodes(events, CurriculumClassifier(logistic())) if one.kind != "spike"
    ]
    assert [(one.kind, one.phase) for one in runs] == [("run", "start"), ("run", "end")]
    assert 95 < runs[1].count < 115
