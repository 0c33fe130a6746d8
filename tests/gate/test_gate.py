import collections
import cProfile
import math
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_curriculum import Gate, pacing
from tests.test_pacing import pacings


def target(x, y):
    return y


def stated(initial=0.2, increment=0.1, score=target, **options):
    """A gate whose events state their own difficulty, as their target."""
    return Gate(score, pacing.Competence(initial, increment), scale=None, **options)


def released(gate, ys):
    return [event.y for y in ys for event in gate.offer({}, y)]


policies = st.sampled_from(["release", "drop", None])
options = st.fixed_dictionaries(
    {
        "pacing": pacings | st.builds(pacing.Adaptive, st.integers(1, 20)),
        "scale": st.sampled_from(["rank", "minmax", None]),
        "window": st.none() | st.integers(1, 12),
        "capacity": st.integers(1, 12),
        "max_hold": st.integers(1, 4),
        "when_full": policies,
        "when_overdue": policies,
        "warmup": st.integers(0, 8),
        "budget": st.integers(1, 12),
    }
)
steps = st.lists(
    st.sampled_from([0.0, 1e-6, 0.5, 1.0, "close_window", "flush"]) | st.floats(0, 1), max_size=150
)


@pytest.mark.filterwarnings("ignore:the warm-up is held")
@given(options, steps)
def test_each_event_comes_out_exactly_once(options, steps):
    learned, dropped = [], []
    gate = Gate(target, on_drop=lambda event, _: dropped.append(event.tag), **options)
    for tag, step in enumerate([*steps, "flush"]):
        events = getattr(gate, step)() if isinstance(step, str) else gate.offer({}, step, tag=tag)
        learned += [event.tag for event in events]
        assert all(0 <= event.difficulty <= 1 and 0.5 < event.weight <= 1 for event in events)
        stats = gate.stats
        assert (stats.learned, stats.dropped) == (len(learned), len(dropped))
        assert stats.seen == stats.learned + stats.held + stats.dropped + stats.rejected
        assert stats.held <= options["capacity"]
    assert sorted(learned + dropped) == [i for i, s in enumerate(steps) if not isinstance(s, str)]


@given(pacings, st.integers(1, 5), st.lists(st.floats(0, 1), max_size=60))
def test_a_fixed_pacing_loses_nothing_by_default(paced, capacity, ys):
    gate = Gate(target, paced, window=3, capacity=capacity, max_hold=2)
    assert sorted(released(gate, ys) + [event.y for event in gate.flush()]) == sorted(ys)


@pytest.mark.filterwarnings("ignore:the warm-up is held")
@given(options, st.lists(st.floats(0, 1), max_size=80), st.integers(0, 80))
def test_a_pickled_gate_goes_on_as_the_original_does(options, ys, cut):
    gate = Gate(target, **options)
    released(gate, ys[:cut])
    twin = pickle.loads(pickle.dumps(gate))
    assert released(twin, ys[cut:]) == released(gate, ys[cut:])
    assert twin.stats == gate.stats


def test_a_closing_window_releases_what_came_within_reach_easiest_first():
    gate = stated(0.2, 0.4, window=4)
    assert released(gate, [0.6, 0.9, 0.3]) == []
    assert released(gate, [0.5]) == [0.3, 0.5, 0.6]
    assert (gate.stats.held, gate.stats.competence) == (1, pytest.approx(0.6))


def test_held_events_are_scored_by_the_model_as_it_is_now():
    skill = [0.0]
    gate = stated(0.2, 0, score=lambda x, y: y - skill[0])
    assert released(gate, [0.9]) == []
    skill[0] = 0.8
    assert [event.difficulty for event in gate.close_window()] == [pytest.approx(0.1)]


def test_held_events_take_turns_within_the_budget():
    scored = []
    gate = stated(0, 0, score=lambda x, y: scored.append(y) or y, budget=2)
    released(gate, [0.1, 0.2, 0.3])
    scored.clear()
    gate.close_window()
    gate.close_window()
    assert scored == [0.1, 0.2, 0.3, 0.1]


def test_a_full_buffer_releases_its_oldest_event():
    assert released(stated(capacity=2), [0.9, 0.5, 0.7]) == [0.9]


def test_an_overdue_event_is_released():
    gate = stated(0.2, 0, max_hold=2)
    gate.offer({}, 0.9)
    assert [len(gate.close_window()) for _ in range(3)] == [0, 1, 0]


def test_dropped_events_reach_the_callback_with_their_reason():
    dropped = []
    gate = stated(
        capacity=1,
        max_hold=1,
        when_full="drop",
        when_overdue="drop",
        on_drop=lambda event, reason: dropped.append((event.y, reason)),
    )
    assert released(gate, [0.9, 0.8]) == gate.close_window() == []
    assert dropped == [(0.9, "capacity"), (0.8, "overdue")]


def test_the_warm_up_is_released_unjudged_before_the_first_window():
    gate = stated(warmup=2, window=2)
    assert gate.stats.state == "warming_up"
    assert released(gate, [0.9, 0.8, 0.7]) == [0.9, 0.8]
    assert (gate.stats.state, gate.stats.windows) == ("open", 0)


def test_a_warm_up_that_cannot_be_held_is_not_cut_in_silence():
    with pytest.warns(UserWarning, match="capacity=50 and not at warmup=80"):
        Gate(target, warmup=80, capacity=50)


def test_the_work_of_a_warm_up_grows_in_step_with_its_length():
    gate = Gate(target, warmup=2000, capacity=2000)
    with cProfile.Profile() as profile:
        assert len(released(gate, range(2000))) == 2000
    # An event costs about 500 calls.
    assert sum(entry.callcount for entry in profile.getstats()) < 1000 * 2000


def test_the_adaptive_pacing_needs_no_scale():
    assert released(Gate(target, scale=None), range(5, 45)) == list(range(5, 45))


def test_by_rank_competence_is_the_share_admitted():
    rng, gate = random.Random(1), Gate(target, pacing.Competence(0.3, 0), window=None)
    admitted = released(gate, [rng.lognormvariate(0, 3) for _ in range(1000)])
    assert len(admitted) == pytest.approx(300, abs=40)


def test_min_max_places_a_score_between_recent_extremes():
    gate = Gate(target, pacing.Competence(1, 0), scale="minmax")
    assert [gate.offer({}, y)[0].difficulty for y in (2, 2, 10, 4)] == [0.5, 0.5, 1, 0.25]


@pytest.mark.parametrize("mapping", [dict, collections.UserDict, collections.ChainMap])
def test_a_held_event_keeps_its_features_and_arguments(mapping):
    gate, x = stated(), mapping({"a": 1})
    gate.offer(x, 0.9, w=2, tag="line 7")
    x["a"] = 2
    [event] = gate.flush()
    assert (event.x, event.kwargs, event.tag) == ({"a": 1}, {"w": 2}, "line 7")


@pytest.mark.parametrize("score", [math.nan, math.inf, 1.5])
def test_an_unusable_score_changes_nothing(score):
    gate = stated()
    before = pickle.dumps(gate)
    with pytest.raises(ValueError, match="difficulty"):
        gate.offer({}, score)
    assert pickle.dumps(gate) == before


def test_an_event_that_can_no_longer_be_scored_does_not_block_the_gate():
    scores = {"poison": 0.9, "easy": 0.0}
    gate = stated(score=lambda x, y: scores[y], window=2)
    gate.offer({}, "poison")
    del scores["poison"]
    with pytest.raises(KeyError):
        gate.offer({}, "easy")
    assert (gate.stats.seen, gate.stats.held) == (1, 1)
    assert released(gate, ["easy"]) == ["easy"]
    assert gate.stats.rejected == 1


def test_a_callback_may_offer_a_dropped_event_again():
    gate, dropped = stated(0.2, 0, capacity=1, when_full="drop"), []
    gate.on_drop = lambda event, _: dropped.append(event) or gate.offer(event.x, event.y)
    assert released(gate, [0.9, 0.8] * 50 + [0.1]) == [0.1]
    assert 99 < len(dropped) <= gate.stats.dropped == gate.stats.seen - 2


def test_a_failing_callback_loses_no_released_event():
    gate = stated(0.2, 0.1, max_hold=1, when_overdue="drop", on_drop=lambda *_: 1 / 0)
    released(gate, [0.3, 0.9])
    with pytest.raises(ZeroDivisionError):
        gate.close_window()
    assert [event.y for event in gate.flush()] == [0.3]


@pytest.mark.parametrize(
    ("name", "value"),
    [("window", 0), ("capacity", 1.5), ("scale", "log"), ("when_full", "x"), ("on_drop", [])],
)
def test_a_bad_option_fails_by_name(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        Gate(target, **{name: value})
