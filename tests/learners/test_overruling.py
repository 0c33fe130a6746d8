import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model

from online_curriculum import AsyncGate, CurriculumRegressor, Gate, difficulty, pacing
from tests.gate.adaptive.test_streams import Watched, altered, error, linear, logistic, plane, sea

X = {"a": 0.0, "b": 5.0}
CHANGES = {
    "step": lambda x, y: (x, y + 40),
    "constant": lambda x, y: (x, -500.0),
    "feature": lambda x, y: (x | {"a": x["a"] + 300}, y),
}


def in_a_run(length, change=CHANGES["step"], **options):
    events, gated = altered(plane(1200), range(500, 1200), change), Watched(linear(), **options)
    error(gated.learner, events[: 500 + length])
    return gated, events[500 + length :]


def holding(length):
    """Without callbacks, so that it can be pickled."""
    learner = in_a_run(length)[0].learner
    learner.mutate({"on_drop": None, "on_change": None})
    return learner


@pytest.mark.parametrize("length", [3, 20, 150])
@pytest.mark.parametrize("change", CHANGES)
def test_after_a_run_is_released_the_new_level_is_not_held_again(change, length):
    gated, rest = in_a_run(length, CHANGES[change])
    learner = gated.learner
    assert len(learner.held) == length
    learner.release()
    assert (learner.stats.learned, learner.stats.state) == (500 + length, "open")
    assert learner.predict_one(rest[0][0]) == learner.model.predict_one(rest[0][0])
    for x, y in rest[:100]:
        learner.learn_one(x, y)
        assert not learner.held
    assert [change for change, _ in gated.changes[:2]] == ["quarantine", "drift"] or length == 3
    learner.learn_one(rest[0][0], -9999)
    assert len(learner.held) == 1


def test_a_run_may_be_released_one_event_at_a_time():
    gated, rest = in_a_run(20, CHANGES["feature"])
    for event in gated.learner.held:
        gated.learner.release([event.index])
    error(gated.learner, rest[:60])
    assert gated.learner.stats.learned == 580


@pytest.mark.parametrize("length", [20, 200], ids=["released", "lasting"])
def test_a_new_level_of_the_users_own_score_stays_accepted(length):
    gate = Gate(lambda x, y: x["cost"])
    for i in range(500 + length + 300):
        if i == 500 + length:
            gate.release()
        gate.offer({"cost": 1 + i % 10 / 10 + 8 * (i >= 500)}, "text")
    assert gate.stats.learned == gate.stats.seen


def test_releases_do_not_prolong_the_warm_up():
    learner = CurriculumRegressor(linear())
    for x, y in plane(30):
        learner.release()
        learner.learn_one(x, y)
    assert learner.stats.state == "open"


@pytest.mark.parametrize(
    "act", [lambda one: one.drop([510]), lambda one: one.mutate({"budget": 9})]
)
def test_the_copy_goes_on_answering(act):
    act(learner := holding(150))
    assert learner.predict_one(X) == pytest.approx(45, abs=4)


def test_another_model_is_the_one_that_the_gate_asks():
    learner = holding(0)
    learner.model = linear_model.LinearRegression(intercept_init=7, intercept_lr=0, l2=1)
    error(learner, [({}, y) for _, y in plane(40)])
    learner.learn_one({}, -9999)
    assert learner.held[0].explanation.prediction == 7


def test_releasing_one_spike_does_not_open_the_gate_to_others():
    learner = holding(0)
    for x, y in [(X, 90.0), *plane(20)]:
        learner.learn_one(x, y)
    learner.release([500])
    error(learner, [*plane(200), (X, 90.0)])
    assert len(learner.held) == 1


def test_a_dropped_run_is_forgotten_by_the_gate_and_by_the_copy():
    gated, rest = in_a_run(170)
    gated.learner.drop()
    assert gated.dropped == dict.fromkeys(range(500, 670), "manual")
    assert gated.changes[-1] == ("burst", "open")
    assert gated.learner.predict_one(X) == pytest.approx(5, abs=1)
    error(gated.learner, rest[:100])
    assert gated.learner.stats.learned == 500


def test_a_run_of_changed_labels_can_be_released():
    events, learner = (
        altered(sea(), range(1000, 3000), lambda x, y: (x, not y)),
        Watched(logistic()).learner,
    )
    error(learner, events[:1060])
    assert learner.stats.state == "quarantine"
    learner.release()
    error(learner, events[1060:1160])
    assert (learner.stats.held, learner.stats.state) == (0, "open")


@pytest.mark.parametrize("indices", [[505, 4], [True], 505, "505"])
@pytest.mark.parametrize("action", ["release", "drop"])
def test_an_index_that_is_not_held_changes_nothing(action, indices):
    learner = holding(20)
    before = pickle.dumps(learner)
    with pytest.raises((ValueError, TypeError), match=r"not held|indices"):
        getattr(learner, action)(indices)
    assert pickle.dumps(learner) == before


def test_a_trusted_event_is_learned_at_once_but_must_be_a_number():
    learner = CurriculumRegressor(linear(), valid_target=(0, 1))
    learner.learn_trusted(X, 1000.0)
    assert (learner.stats.seen, learner.stats.learned) == (1, 1)
    assert learner.model.predict_one(X) > 1
    with pytest.raises(ValueError, match="target"):
        learner.learn_trusted(X, float("nan"))


async def test_an_async_consumer_gets_what_is_released():
    stream = AsyncGate(Gate(lambda x, y: y, pacing.Competence(0.2, 0), scale=None))
    for y in (0.9, 0.8, 0.7, 0.1):
        await stream.put({}, y)
    assert (await anext(stream)).y == 0.1
    stream.drop([stream.held[0].index])
    stream.release([2])
    assert (await anext(stream)).y == 0.7
    assert (stream.stats.learned, stream.stats.held, stream.stats.dropped) == (2, 1, 1)


@pytest.mark.parametrize("paced", [None, pacing.Competence(1, 0)])
def test_a_value_outside_its_range_is_dropped_at_once_and_reaches_no_prediction(paced):
    model, seen = linear(), []
    predict = model[0].transform_one
    model[0].transform_one = lambda x: seen.append(x.get("a", 0)) or predict(x)
    gated = Watched(model, pacing=paced, valid_target=(-10, None), valid_features={"a": (-5, 5)})
    events = altered(plane(400), {0, 200}, lambda x, y: (x | {"a": 5.5}, y))
    for i, (x, y) in enumerate(altered(events, {1, 300}, lambda x, y: (x, -10.5))):
        gated.learner.predict_one(x)
        gated.learner.learn_one(x, y)
        assert (gated.dropped.get(i) == "range") == (i in (0, 1, 200, 300))
    assert max(seen) <= 5


@pytest.mark.parametrize("where", [{0, 1, 20}, {300}, range(300, 350)], ids=str)
def test_a_value_inside_its_range_is_never_suspect(where):
    events = altered(plane(600), where, lambda x, y: (x | {"a": 500.0}, 9999.0))
    gated = Watched(linear(), valid_target=(None, 1e4), valid_features={"a": (None, None)})
    error(gated.learner, events[:30])
    for x, y in events[30:]:
        gated.learner.learn_one(x, y)
        assert not gated.learner.held
    assert not gated.dropped


@pytest.mark.parametrize("valid", [(5, 1), 5, (1, 2, 3), ("0", 1), (float("nan"), 1)])
def test_a_bad_range_is_refused_by_name(valid):
    with pytest.raises(ValueError, match="valid_target"):
        Gate(difficulty.Loss(linear()), valid_target=valid)
    with pytest.raises(ValueError, match=r"valid_features\['a'\]"):
        CurriculumRegressor(linear(), valid_features={"a": valid})


def test_a_new_range_settles_what_is_held_and_can_be_taken_away():
    gated, rest = in_a_run(20)
    learner = gated.learner
    learner.learn_one(X, -9999)
    learner.mutate({"valid_target": (-50, 100), "capacity": 5})
    assert (gated.dropped, learner.held, gated.changes[-1][0]) == ({520: "range"}, (), "drift")
    error(learner, rest[:200])
    assert learner.stats.learned == 720
    learner.valid_target = None
    learner.learn_one(X, -9999)
    assert len(learner.held) == 1


def test_assigning_a_pacing_takes_effect_and_is_stored():
    learner = holding(20)
    learner.mutate({"pacing": pacing.Competence(1, 0), "check_releases": False})
    learner = pickle.loads(pickle.dumps(learner))
    learner.learn_one(X, -9999)
    learner.close_window()
    assert learner.stats.learned == 521
    learner.pacing = None
    error(learner, [*plane(100), (X, -9999)])
    assert [event.y for event in learner.held] == [-9999]


def test_a_new_wait_and_capacity_apply_to_the_run_in_hand():
    gated, rest = in_a_run(100)
    gated.learner.mutate({"capacity": 60, "pacing": {"wait": 500}})
    assert gated.dropped == dict.fromkeys(range(500, 540), "capacity")
    error(gated.learner, rest[:200])
    assert gated.learner.stats.learned == 500
    assert gated.learner.predict_one(X) == pytest.approx(5, abs=1)
    assert gated.learner.clone().pacing.wait == 500


@pytest.mark.parametrize(
    "bad", [{"window": 0}, {"pacing": "rot"}, {"colour": 1}, {"model": 3}, {"model": {"a": 1}}]
)
def test_one_bad_setting_changes_none(bad):
    learner = holding(20)
    before = pickle.dumps(learner)
    with pytest.raises((TypeError, ValueError, KeyError), match=f"{next(iter(bad))}|'a'"):
        learner.mutate({"capacity": 5} | bad)
    assert pickle.dumps(learner) == before


changes = st.sampled_from(
    [
        {"pacing": pacing.Competence(0.3, 0.1)},
        {"pacing": pacing.Adaptive(20)},
        {"pacing": None},
        {"capacity": 40},
        {"window": 7},
        {"warmup": 0},
        {"scale": "minmax"},
        {"difficulty": difficulty.Variance()},
        {"difficulty": None},
        {"valid_target": (0, 30)},
        {"valid_target": None},
        {"valid_features": {"a": (-1, 1)}},
        {"valid_features": None},
    ]
)
spells = st.tuples(st.sampled_from([0, 40, -9999]), st.integers(1, 40))
actions = st.sampled_from(["release", "drop", "flush", "close_window", "half", "pickle"])


@settings(max_examples=100)
@given(st.lists(spells | changes | actions, max_size=14))
def test_the_books_balance_whatever_the_user_does(steps):
    learner, events = CurriculumRegressor(linear()), iter(plane(600))
    for step in [*steps, "flush"]:
        if isinstance(step, dict):
            learner.mutate(step)
        elif isinstance(step, tuple):
            error(
                learner,
                [(x, y + step[0]) for _, (x, y) in zip(range(step[1]), events, strict=False)],
            )
        elif step == "half":
            learner.release([event.index for event in learner.held[::2]])
        elif step == "pickle":
            learner = pickle.loads(pickle.dumps(learner))
        else:
            getattr(learner, step)()
        stats = learner.stats
        assert stats.seen == stats.learned + len(learner.held) + stats.dropped
        assert stats.learned == learner.model[-1].optimizer.n_iterations
        assert all(event.explanation for event in learner.held)
    assert not learner.held
