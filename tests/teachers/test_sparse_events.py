import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model

from online_curriculum import teachers

from .textbook import COASTING, TEACHERS, each, stream, with_zeros

values = st.floats(-2, 2)
events = st.tuples(st.dictionaries(st.sampled_from("abcd"), values), values)
changes = st.sampled_from([{"inertia": 0.0}, {"inertia": 0.5}, {"inertia": 0.99}, {"lr": 0.02}])


@settings(deadline=None, derandomize=True)
@given(st.sampled_from(COASTING), st.lists(events | changes | st.just("restart"), max_size=40))
def test_leaving_zeros_out_changes_nothing_whatever_is_retuned_meanwhile(teacher, history):
    sparse, dense = (linear_model.LinearRegression(teacher.clone()) for _ in range(2))
    for entry in [*history, (with_zeros({}), 0.0)]:
        if entry == "restart":
            sparse.optimizer.restart()
            dense.optimizer.restart()
        elif isinstance(entry, dict):
            sparse.mutate({"optimizer": entry})
            dense.mutate({"optimizer": entry})
        else:
            x, y = entry
            sparse.learn_one(x, y)
            dense.learn_one(with_zeros(x), y)
            for name in x:
                assert sparse.weights[name] == pytest.approx(dense.weights[name], abs=1e-9)


@each(TEACHERS)
@pytest.mark.filterwarnings("error")
def test_a_small_softmax_is_up_to_date_for_every_feature(teacher):
    sparse, dense = (linear_model.SoftmaxRegression(teacher) for _ in range(2))
    for x, y in stream(80, present=0.4):
        sparse.learn_one(x, y > 0)
        dense.learn_one(with_zeros(x), y > 0)
        probe = dict.fromkeys("abcd", 1.0)
        assert sparse.predict_proba_one(probe) == pytest.approx(dense.predict_proba_one(probe))


@each(TEACHERS)
def test_an_absent_features_weight_waits_for_its_return(teacher):
    model = linear_model.LinearRegression(teacher)
    model.learn_one({"rare": 1.0, "common": 1.0}, 1.0)
    left_at = model.weights["rare"]
    for _ in range(5):
        model.learn_one({"common": 1.0}, 1.0)
    assert model.weights["rare"] == left_at


def test_a_long_absence_ends_at_the_limit_of_the_geometric_series():
    model = linear_model.LinearRegression(teachers.Momentum(0.1, inertia=0.5), intercept_lr=0)
    model.learn_one({"rare": 1.0}, 1.0)
    for _ in range(2000):  # 0.5 ** 2000 underflows.
        model.learn_one({}, 0.0)
    model.learn_one({"rare": 0.0}, 0.0)
    assert model.weights["rare"] == pytest.approx(0.2 / (1 - 0.5))


class Counted:
    """A feature name that counts how often any such name is looked up."""

    look_ups = 0

    def __hash__(self):
        Counted.look_ups += 1
        return id(self)


@each(TEACHERS)
@pytest.mark.filterwarnings("ignore:teachers")
@pytest.mark.parametrize("kind", [linear_model.LogisticRegression, linear_model.SoftmaxRegression])
def test_an_event_does_no_more_look_ups_when_more_features_are_known(teacher, kind):
    def look_ups(known):
        names = [Counted() for _ in range(known)]
        model = kind(teacher.clone())
        for x in (names, names[:5], names[5:10]):
            Counted.look_ups = 0
            model.learn_one(dict.fromkeys(x, 1.0), True)
        return Counted.look_ups

    assert 0 < look_ups(2000) == look_ups(200)


@each(COASTING)
def test_an_event_that_fails_does_not_move_the_weights_twice(teacher):
    clean, interrupted = (linear_model.LinearRegression(teacher.clone()) for _ in range(2))
    for x, y in [*stream(30, present=0.6), (with_zeros({}), 0.0)]:
        with pytest.raises(TypeError):
            interrupted.learn_one(with_zeros({}), None)
        interrupted.learn_one(x, y)
        clean.learn_one(x, y)
    assert interrupted.weights == pytest.approx(clean.weights, abs=1e-9)
