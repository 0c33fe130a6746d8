"""Whatever a stream has been through, the gate neither locks nor wrecks the model."""

import math
import random
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model, preprocessing

from online_curriculum import CurriculumRegressor, pacing
from tests.gate.adaptive import spells

# Longer than any wait that a moving target can cause, and then time for the model to settle.
RECOVERY, JUDGED = 2000, 500


def linear():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def predictions(model, events):
    made = []
    for x, y in events:
        made.append(model.predict_one(x))
        model.learn_one(x, y)
    return made


def error(model, events):
    made = predictions(model, events)
    return sum(abs(p - y) for p, (_, y) in zip(made, events, strict=True)) / len(events)


def assert_recovers(learner, bare, level, seed):
    events = spells.stream([("rounded" if seed % 2 else "steady", level, RECOVERY + JUDGED)], seed)
    for model in (learner, bare):
        predictions(model, events[:RECOVERY])
    learned = learner.stats.learned
    assert error(learner, events[RECOVERY:]) < 1.05 * error(bare, events[RECOVERY:])
    assert learner.stats.state == "open"
    assert learner.stats.learned - learned >= 0.99 * JUDGED


levels = st.sampled_from(spells.LEVELS)
spell = st.tuples(st.sampled_from(list(spells.LAWS)), levels, st.sampled_from([5, 40, 150, 600]))


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(spell, min_size=1, max_size=5), levels, st.sampled_from([None, 60]), st.integers())
def test_once_a_stream_turns_clean_the_error_is_the_ungated_models(past, level, wait, seed):
    learner, bare = CurriculumRegressor(linear(), pacing.Adaptive(wait)), linear()
    for model in (learner, bare):
        predictions(model, spells.stream(past, seed))
    assert_recovers(learner, bare, level, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_it_still_recovers_after_50_000_events_of_everything(seed):
    rng = random.Random(seed)
    learner, bare = CurriculumRegressor(linear()), linear()
    while learner.stats.seen < 50_000:
        past = [
            (rng.choice(list(spells.LAWS)), rng.choice(spells.LEVELS), rng.randrange(5, 1500))
            for _ in range(12)
        ]
        for model in (learner, bare):
            predictions(model, spells.stream(past, seed))
        assert_recovers(learner, bare, rng.choice(spells.LEVELS), seed)


@pytest.mark.parametrize("new", [[200, 201, 199, 202], [500, 501], [-100, -101], [500, 5000]])
def test_a_level_with_few_different_values_is_learned(new):
    rng, learner = random.Random(0), CurriculumRegressor(linear())
    predictions(learner, spells.stream([("rounded", 10, 500)], 0))
    predictions(learner, [({"a": rng.random()}, rng.choice(new)) for _ in range(2500)])
    assert learner.stats.state == "open"
    assert min(new) < learner.model.predict_one({"a": 0.5}) < max(new)


@pytest.mark.slow
@pytest.mark.parametrize(("floor", "start"), [(0.01, 0), (0, 500), (0, 1200)])
def test_a_sparse_feature_that_moves_the_target_does_not_wreck_the_model(floor, start):
    ratios = []
    for rng in map(random.Random, range(8)):
        events = []
        for i in range(2500):
            rain = (
                rng.expovariate(0.2) if i > start and rng.random() < 0.05 else floor * rng.random()
            )
            x = {"a": rng.gauss(0, 1), "rain": rain}
            events.append((x, 10 + x["a"] + rain + rng.gauss(0, 0.1)))
        ratios.append(error(CurriculumRegressor(linear()), events) / error(linear(), events))
    assert statistics.geometric_mean(ratios) < 1.05
    assert max(ratios) < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormvariate(0, 1),
        lambda rng: rng.lognormvariate(0, 1.5),
        lambda rng: rng.paretovariate(2.5),
        lambda rng: rng.expovariate(0.02) * (rng.random() < 0.05),
    ],
    ids=["log-normal", "wide log-normal", "Pareto", "mostly zero"],
)
def test_big_values_that_are_real_do_not_bias_the_mean(draw):
    events, gated, bare = [], [], []
    for rng in map(random.Random, range(3)):
        xs = [{"a": rng.gauss(0, 1)} for _ in range(4000)]
        stream = [(x, math.exp(x["a"] / 4) * draw(rng)) for x in xs]
        events += stream
        gated += predictions(CurriculumRegressor(linear()), stream)
        bare += predictions(linear(), stream)
    targets = [y for _, y in events]
    assert sum(gated) == pytest.approx(sum(bare), rel=0.04)
    assert math.dist(gated, targets) < 1.01 * math.dist(bare, targets)
