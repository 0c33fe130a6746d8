"""The compiled loop leaves a learner just as Python would, to the bit."""

import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model, optim, preprocessing, tree

from online_curriculum import (
    CurriculumClassifier,
    CurriculumRegressor,
    DivergenceWarning,
    difficulty,
    models,
    pacing,
    teachers,
)
from online_curriculum._fast import Block, Loop, obstacle
from online_curriculum.learners import core_of
from tests.fast import streams

pytestmark = pytest.mark.slow


def in_python(learner, events):
    predictions = []
    for x, y in events:
        predictions.append(learner.predict_one(x))
        learner.learn_one(x, y)
    return predictions


def in_blocks(learner, events, size=500):
    """The predictions, and how many rows Python took."""
    predictions, handed = [], 0
    for start in range(0, len(events), size):
        xs, ys = zip(*events[start : start + size], strict=True)
        loop = Loop(core_of(learner).short_cut, Block.of([dict(x) for x in xs], ys))
        own = {row: in_python(learner, [(xs[row], ys[row])])[0] for row in loop.learn()}
        predictions += [own.get(row, answer) for row, answer in enumerate(loop.predictions())]
        handed += len(own)
    return predictions, handed


def events_of(*arguments, **keywords):
    return [(streams.with_indicators(x), y) for x, y in streams.stream(*arguments, **keywords)]


def assert_same(make, events, size=500):
    ours, plain = make(), make()
    predictions, handed = in_blocks(ours, events, size)
    assert streams.contents(predictions) == streams.contents(in_python(plain, events))
    assert streams.contents(ours) == streams.contents(plain)
    return handed


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize("teacher", streams.TEACHERS)
def test_the_loop_takes_many_rows_with_every_teacher(teacher, classifies):
    events = events_of(0, classifies, {"missing", "categories"}, rows=2000)
    assert assert_same(lambda: streams.learner(teacher, classifies), events) < 1400


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize("spelled", [dict, streams.with_indicators])
def test_the_loop_takes_many_rows_of_the_blend(classifies, spelled):
    stream = streams.stream(0, classifies, {"missing", "categories", "late column"}, rows=4000)
    events = [(spelled(x), y) for x, y in stream]
    assert assert_same(lambda: streams.learner("blend", classifies), events) < 1600


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.booleans(), streams.faults, st.sampled_from([7, 2000]))
def test_a_faulty_stream_gives_the_same_blend(seed, classifies, faults, size):
    events = list(streams.stream(seed, classifies, faults))
    valid = {"a": (-2, 700), "colour": (5, 6)} if seed % 2 else None
    assert_same(lambda: streams.learner("blend", classifies, valid_features=valid), events, size)


def test_the_loop_follows_annealed_rates():
    def make():
        rate = teachers.AnnealedRate(0.02, halve_after=300, floor=0.005)
        return CurriculumRegressor(scaled(optimizer=optim.SGD(rate), intercept_lr=rate))

    assert assert_same(make, events_of(0, False, set(), rows=2000)) < 1400


@settings(max_examples=60)
@given(
    st.integers(0, 10_000),
    st.sampled_from(list(streams.TEACHERS)),
    st.booleans(),
    st.booleans(),
    streams.faults,
    st.sampled_from([7, 100, 2000]),
    st.fixed_dictionaries(
        {},
        optional={
            "window": st.sampled_from([None, 1, 17]),
            "restart_annealing": st.just(True),
            "valid_features": st.just({"a": (-2, 700)}),
            "valid_target": st.just((-3, None)),
            "pacing": st.just(pacing.Adaptive(wait=40)),
        },
    ),
)
@pytest.mark.filterwarnings("ignore::online_curriculum.DivergenceWarning")
def test_a_faulty_stream_gives_the_same_learner(
    seed, teacher, classifies, is_rivers, faults, size, chosen
):
    events = events_of(seed, classifies, faults)
    assert_same(lambda: streams.learner(teacher, classifies, is_rivers, **chosen), events, size)


@pytest.mark.parametrize("classifies", [False, True])
@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("teacher", ["annealed", "blend"])
@pytest.mark.filterwarnings("ignore:overflow")
def test_odd_values_are_left_to_python(classifies, kind, teacher):
    rng, events = random.Random(0), events_of(1, classifies, {"categories"})
    odd = [
        math.nan,
        math.inf,
        1e200,
        None,
        True,
        2,
        -1,
        0.5,
        kind(1),
        *["text"] * (teacher == "blend"),
    ]
    for row in rng.sample(range(100, len(events)), 100):
        x, y = events[row]
        value = rng.choice(odd)
        events[row] = (x, value) if row % 2 else (x | {rng.choice(list(x)): value}, y)
    assert_same(lambda: streams.learner(teacher, classifies), events)


def test_a_step_that_would_overshoot_is_cut_to_the_same_bits():
    rng = random.Random(0)
    xs = [{name: rng.gauss(0, 1) for name in range(80)} for _ in range(1500)]
    events = [(x, sum(x.values())) for x in xs]
    assert assert_same(lambda: streams.learner("sgd", False), events) < 1100


def test_a_model_that_diverges_is_still_warned_of():
    model = preprocessing.StandardScaler() | linear_model.LinearRegression(optim.SGD(0.01))
    learner, events = CurriculumRegressor(model), events_of(0, False, ())
    in_blocks(learner, events)
    model[-1].optimizer = optim.SGD(5.0)
    with pytest.warns(DivergenceWarning):
        in_blocks(learner, events)


def test_a_callback_may_change_the_model_in_the_middle_of_a_block():
    def weights(play):
        learner = streams.learner("sgd", False, is_rivers=True)
        learner.on_drop = lambda *_: learner.mutate({"model": {"LinearRegression": {"l2": 0.1}}})
        play(learner, events_of(0, False, {"spikes"}))
        assert learner.model[-1].l2
        return learner.model[-1].weights

    assert weights(in_blocks) == weights(in_python)


def scaled(**settings):
    return models.Pair(models.Scaler(), linear_model.LinearRegression(**settings))


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (CurriculumRegressor(tree.HoeffdingTreeRegressor()), "a scaler before"),
        (CurriculumClassifier(models.BlendClassifier(multiclass=True)), "more than two classes"),
        (CurriculumRegressor(scaled(l2=0.1)), "penalty"),
        (CurriculumRegressor(scaled(loss=optim.losses.Huber())), "loss"),
        (CurriculumRegressor(scaled(optimizer=optim.Adam())), "Adam"),
        (CurriculumRegressor(scaled(intercept_lr=optim.schedulers.InverseScaling(1))), "scheduler"),
        (CurriculumRegressor(scaled(), pacing.Competence()), "adaptive"),
        (CurriculumRegressor(scaled(), difficulty=difficulty.Variance()), "default difficulty"),
        (type("Own", (CurriculumRegressor,), {})(scaled()), "subclass"),
    ],
)
def test_what_the_loop_cannot_do_is_named(learner, reason):
    assert reason in obstacle(core_of(learner).short_cut)
