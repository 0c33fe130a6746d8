import copy
import math
import pickle
import random
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks

from online_curriculum import models

# The mean absolute size of noise with a standard deviation of 1.
NOISE = math.sqrt(2 / math.pi)


def stream(law, count=3000, features=3):
    """`law(n, x, rng)` gives the target, and may change `x`."""
    rng, events = random.Random(0), []
    for n in range(count):
        x = {f"x{i}": rng.gauss(0, 1) for i in range(features)}
        events.append((x, law(n, x, rng)))
    return events


def linear(n, x, rng):
    return 3 * x["x0"] - 2 * x["x1"] + rng.gauss(0, 1)


def predictions(model, events):
    answers = []
    for x, y in events:
        answers.append(model.predict_one(x))
        model.learn_one(x, y)
    return answers


def late_error(events):
    pairs = zip(predictions(models.regressor("blend"), events), events, strict=True)
    return statistics.fmean([abs(answer - y) for answer, (_, y) in pairs][-len(events) // 3 :])


def trained(events, model=None):
    predictions(model := model or models.regressor("blend"), events)
    return model


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [models.BlendRegressor(), models.BlendClassifier(), models.BlendClassifier(multiclass=True)],
    ids=["regressor", "binary", "multiclass"],
)
def test_rivers_checks_pass_with_nothing_skipped(model):
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12, 1e90])
def test_it_reaches_the_noise_in_any_unit_beside_constant_and_duplicated_columns(unit):
    events = [
        ({"a": x["x0"] * unit, "again": x["x0"] * unit, "b": 1e6 + x["x1"], "c": 5}, y * unit)
        for x, y in stream(linear)
    ]
    assert late_error(events) / unit < 1.07 * NOISE


def test_it_learns_curves_and_products():
    events = stream(lambda n, x, rng: abs(x["x0"]) + x["x0"] * x["x1"], features=2)
    assert late_error(events) < 0.3  # No line gets under 0.75.


def test_it_uses_a_thousand_categories_and_bears_missing_values():
    def law(n, x, rng):
        user = rng.randrange(1000)
        x |= {"user": f"u{user}", "x2": rng.choice([None, math.nan, x["x2"]])}
        return 10.0 * (user % 2) + x["x0"]

    assert late_error(stream(law, 20_000)) < 1  # Without the user, 5.


@pytest.mark.slow
def test_it_uses_the_last_of_a_thousand_numbers():
    events = stream(lambda n, x, rng: x["x999"], count=2400, features=1000)
    assert late_error(events) < 0.6 * NOISE


def test_it_tells_a_hundred_classes_apart():
    def law(n, x, rng):
        label = rng.randrange(100)
        x |= {"x0": x["x0"] / 10 + label % 10, "row": f"r{label // 10}"}
        return label

    events = stream(law)
    answers = predictions(model := models.classifier("blend", multiclass=True), events)
    assert sum(a == y for a, (_, y) in zip(answers[-500:], events[-500:], strict=True)) > 375
    assert sum(model.predict_proba_one({}).values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "changed",
    [
        lambda n, x, y: (x, 1e12 if n == 1000 else y),
        lambda n, x, y: (x | {"x0": 1e12} if n == 1000 else x, y),
        lambda n, x, y: (x, y + 1000 * (n > 1000)),
        lambda n, x, y: (x, y if n > 1000 else -y),
    ],
    ids=["wild target", "wild feature", "step", "reversal"],
)
def test_it_recovers(changed):
    assert late_error([changed(n, *event) for n, event in enumerate(stream(linear))]) < 1.3 * NOISE


def test_it_follows_a_change_after_a_long_spell_without_errors():
    targets = [n % 3 for n in range(50)] + [0] * 30_000 + [50] * 300
    assert trained([({}, y) for y in targets]).predict_one({}) == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize(
    "law",
    [
        lambda n, x, rng: math.exp(0.5 * x["x0"] + rng.gauss(0, 1)),
        lambda n, x, rng: rng.expovariate(0.01) * (rng.random() < 0.1),
    ],
    ids=["lognormal", "mostly zeros"],
)
def test_its_total_is_right_on_skewed_targets(law):
    events = stream(law, 10_000)
    total = sum(predictions(models.regressor("blend"), events))
    assert total == pytest.approx(sum(y for _, y in events), rel=0.05)


def test_it_soon_finds_a_rare_base_rate():
    events = stream(lambda n, x, rng: n % 200 == 199, 2000)
    model = trained(events, models.classifier("blend"))
    rate = statistics.fmean(model.predict_proba_one(x)[True] for x, _ in events)
    assert rate == pytest.approx(0.005, abs=0.003)


def test_weights_count_as_repeats():
    regressor, classifier = models.regressor("blend"), models.classifier("blend")
    for _, label in stream(lambda n, x, rng: rng.random() < 0.5):
        regressor.learn_one({}, float(label), w=3 if label else 1)
        classifier.learn_one({}, label, w=3 if label else 1)
    assert regressor.predict_one({}) == pytest.approx(0.75, abs=0.08)
    assert classifier.predict_proba_one({})[True] == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize(
    ("multiclass", "y", "w", "problem"),
    [
        (None, math.nan, 1, "target is nan"),
        (None, "3", 1, "not a number"),
        (None, 1, -1, "w must be"),
        (False, "yes", 1, "multiclass=True"),
        (True, None, 1, "not a class"),
        (True, "new", math.nan, "w must be"),
    ],
)
def test_a_bad_event_is_refused_and_changes_nothing(multiclass, y, w, problem):
    model = models.BlendRegressor() if multiclass is None else models.BlendClassifier(multiclass)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=problem):
        model.learn_one({"a": 1.0}, y, w)
    assert pickle.dumps(model) == before


def test_predicting_and_a_weight_of_zero_change_nothing():
    before = pickle.dumps(model := trained(stream(linear, 50)))
    model.predict_one(x := {"x0": 9.0, "new": 1.0, "colour": "red"})
    model.learn_one(x, 100, w=0)
    assert pickle.dumps(model) == before


values = st.one_of(st.floats(), st.integers(-5, 5), st.booleans(), st.none(), st.text(max_size=1))
rows = st.dictionaries(st.sampled_from(["a", "b", "c=d", 4]), values)


@given(st.lists(st.tuples(rows, st.floats(-1e100, 1e100), st.floats(0, 1e6)), max_size=40))
def test_any_events_leave_it_finite_whatever_the_order_of_their_features(events):
    one, other, classifier = (
        models.BlendRegressor(),
        models.BlendRegressor(),
        models.BlendClassifier(),
    )
    for x, y, w in events:
        one.learn_one(x, y, w)
        other.learn_one(dict(reversed(x.items())), y, w)
        classifier.learn_one(x, y > 0, w)
        assert math.isfinite(one.predict_one(x))
        assert one.predict_one(x) == other.predict_one(x)
        assert 0 < classifier.predict_proba_one(x)[True] < 1


def test_a_category_may_come_as_indicators_and_in_any_case():
    model = trained([({"colour": c}, len(c)) for c in ["red", "yellow"] * 50])
    indicators = {"colour=red": 0, "colour=Yellow": np.True_}
    assert model.predict_one(indicators) == model.predict_one({"colour": "YELLOW"}) > 5.5


def test_a_categorys_code_is_the_same_in_every_process():
    blend = models.blend_of(models.BlendRegressor())
    assert blend.cell("colour", "red") == (
        0x7EBE19737FA699B4,
        1.0,
    )


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_goes_on_bit_for_bit_and_apart(twin):
    events = stream(linear, 600)
    other = twin(model := trained(events[:300]))
    assert predictions(other, events[300:]) == predictions(model, events[300:])


def test_it_is_small_early_on():
    events = stream(linear, 1000, features=10)
    assert trained(events[:100])._raw_memory_usage < 50_000
    assert len(pickle.dumps(trained(events))) < 50_000


@pytest.mark.slow
def test_endless_categories_fill_a_limit_and_spare_those_that_repeat():
    def law(n, x, rng):
        x |= {f"id{i}": str(n) for i in range(100)} | {"site": (site := rng.choice("ab"))}
        return 10.0 * (site == "a")

    model = trained(stream(law, 5000, features=0))
    assert model._raw_memory_usage < 19e6
    assert model.predict_one({"site": "a"}) - model.predict_one({"site": "b"}) > 9


def test_endless_names_and_classes_meet_their_limits():
    model = trained([({f"{n} {i}": 1.5 for i in range(3000)}, n) for n in range(5)])
    assert len(models.blend_of(model).columns) == 10_000
    model = trained([({}, n) for n in range(1000)], models.BlendClassifier(multiclass=True))
    with pytest.raises(ValueError, match="at most 1,000 classes"):
        model.learn_one({}, "one more")


def test_debug_one_splits_the_prediction_among_the_features():
    model, x = trained(stream(linear)), {"x2": 1.0, "x1": 1.0, "x0": 1.0}
    lines = [line.split() for line in model.debug_one(x).splitlines()[1:]]
    parts = {line[0]: float(line[-1]) for line in lines}
    assert list(parts) == ["x0", "x1", "x2", "Baseline"]
    assert list(parts.values()) == pytest.approx([3, -2, 0, 0], abs=0.2)


def test_debug_one_explains_the_likeliest_class():
    events = stream(lambda n, x, rng: "high" if x["x1"] > 0 else "low", 300)
    model = trained(events, models.classifier("blend", multiclass=True))
    title, _, first, *_ = model.debug_one({"x0": 2.0, "x1": -1.0}).splitlines()
    assert "'low'" in title
    assert first.split()[0] == "x1"


def test_influence_ranks_the_columns():
    def law(n, x, rng):
        x |= {f"mode={(mode := rng.choice('ab'))}": 1, "constant": 7.0}
        return 20 * (mode == "a") + linear(n, x, rng)

    events = stream(law)
    shares = models.blend_of(trained(events)).influence(x for x, _ in events[-300:])
    assert list(shares) == ["mode", "x0", "x1", "x2", "constant"]
    assert shares["mode"] == pytest.approx(10 / (10 + 5 * math.sqrt(2) * NOISE), abs=0.05)
    assert shares["x2"] < 0.02


def test_it_follows_its_features_past_the_targets_so_far_but_not_to_a_new_sign():
    rng, model = random.Random(0), models.regressor("blend")
    for _ in range(400):
        a = rng.uniform(1, 10)
        model.learn_one({"a": np.array(a)}, 10 * a + rng.gauss(0, 1))
    assert model.predict_one({"a": 12}) == pytest.approx(120, abs=3)
    assert model.predict_one({"a": -2}) == 0
