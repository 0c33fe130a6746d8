"""Every teacher, in every River model that takes an optimiser."""

import copy
import pickle
import random

import numpy as np
import pytest
from river import (
    anomaly,
    facto,
    linear_model,
    multiclass,
    optim,
    preprocessing,
    reco,
    time_series,
    tree,
)

from online_curriculum import teachers

from .textbook import TEACHERS, Weight, each, stream

pytestmark = pytest.mark.filterwarnings("ignore:teachers")
EVENTS = 60


def regression(x, y):
    return x, y


def binary(x, y):
    return x, y > 0


def three_classes(x, y):
    return x, int(y > -1) + int(y > 1)


def rating(x, y):
    # With whole events the same pair meets each time; with gaps, users and items come and go.
    return "a" in x, "b" in x, y


def factorisation(kind, *extra):
    names = ("weight_optimizer", "latent_optimizer", *extra)
    return lambda teacher: kind(n_factors=3, seed=1, **{name: teacher.clone() for name in names})


def with_leaves(kind, **options):
    return lambda teacher: kind(
        leaf_prediction="model",
        leaf_model=linear_model.LinearRegression(teacher),
        grace_period=20,
        delta=0.5,
        **options,
    )


MODELS = {
    "linear": (linear_model.LinearRegression, regression),
    "linear with l2": (lambda t: linear_model.LinearRegression(t, l2=0.1), regression),
    "logistic": (linear_model.LogisticRegression, binary),
    "pipeline": (
        lambda t: preprocessing.StandardScaler() | linear_model.LinearRegression(t),
        regression,
    ),
    "softmax": (linear_model.SoftmaxRegression, three_classes),
    "one-vs-rest": (
        lambda t: multiclass.OneVsRestClassifier(linear_model.LogisticRegression(t)),
        three_classes,
    ),
    "one-class SVM": (lambda t: anomaly.OneClassSVM(optimizer=t), lambda x, y: (x,)),
    "SNARIMAX": (
        lambda t: time_series.SNARIMAX(2, 0, 1, regressor=linear_model.LinearRegression(t)),
        lambda x, y: (y / 10, x),
    ),
    "tree leaves": (with_leaves(tree.HoeffdingTreeRegressor), regression),
    "Baseline": (reco.Baseline, rating),
    "FunkMF": (lambda t: reco.FunkMF(3, t, seed=1), rating),
    "BiasedMF": (lambda t: reco.BiasedMF(3, t, t, seed=1), rating),
    "FM": (factorisation(facto.FMRegressor), regression),
    "FM classifier": (factorisation(facto.FMClassifier), binary),
    "FFM": (factorisation(facto.FFMRegressor), regression),
    "FwFM": (factorisation(facto.FwFMRegressor, "int_weight_optimizer"), regression),
    "HOFM": (factorisation(facto.HOFMRegressor), regression),
}
# These never say which features an event has before they take its gradient.
BLIND = {"Baseline", "FunkMF", "BiasedMF", "FM", "FM classifier", "FFM", "FwFM", "HOFM"}
every_model = pytest.mark.parametrize("name", MODELS)


class Audit:
    """Follows every weight that a teacher steps with a textbook weight given the same gradients."""

    def __init__(self, teacher, monkeypatch, *, blind):
        self.blind = blind
        self.event = self.checks = 0
        step = type(teacher).step

        def audited_step(teacher, w, g):
            # Kept on the teacher, so that a leaf's copy of the teacher inherits it.
            books = vars(teacher).setdefault("books", {"events": set(), "weights": {}})
            books["events"].add(self.event)
            n = len(books["events"]) - 1
            owner = id(w) if isinstance(w, np.ndarray) else None
            peek = copy.copy(w) if isinstance(w, dict) else w  # Reading a defaultdict adds to it.
            before = {key: np.array(peek[key], ndmin=1) for key in g}
            assert step(teacher, w, g) is w
            assert teacher.n_iterations == n + 1
            for key, gradient in g.items():
                for i, (start, end) in enumerate(zip(before[key], np.ravel(w[key]), strict=True)):
                    entry = books["weights"].setdefault(
                        (owner, key, i), [Weight(teacher, start), n]
                    )
                    self.check(entry, n, np.ravel(gradient)[i], start, end)
            return w

        monkeypatch.setattr(type(teacher), "step", audited_step)

    def check(self, entry, n, gradient, start, end):
        weight, due = entry
        for missed in range(due, n):
            weight.learn(0.0, missed)
        if due == n or not self.blind:
            assert start == pytest.approx(weight.probe, abs=1e-9), "gradient at the wrong point"
        weight.learn(gradient, n)
        assert end == pytest.approx(weight.probe if self.blind else weight.value, abs=1e-9)
        entry[1] = n + 1
        self.checks += 1


@every_model
@each(TEACHERS)
@pytest.mark.parametrize("present", [1.0, 0.6], ids=["dense", "sparse"])
def test_each_weight_follows_the_rule_from_its_own_gradients(name, teacher, present, monkeypatch):
    build, arguments = MODELS[name]
    model = build(teacher)
    audit = Audit(teacher, monkeypatch, blind=name in BLIND)
    for x, y in stream(EVENTS, present=present):
        # Two constant features let the latent vectors' teacher see where each event starts.
        model.learn_one(*arguments({"first": 1.0, "second": 0.5} | x, y))
        audit.event += 1
    assert audit.checks >= EVENTS


@every_model
@each(TEACHERS)
def test_a_model_pickled_mid_stream_continues_bit_for_bit(name, teacher, monkeypatch):
    build, arguments = MODELS[name]
    events = [arguments({"first": 1.0} | x, y) for x, y in stream(EVENTS, present=0.5)]
    model = build(teacher)
    for event in events[: EVENTS // 2]:
        model.learn_one(*event)
    restored = pickle.loads(pickle.dumps(model))

    step, moves = type(teacher).step, []

    def recorded_step(teacher, w, g):
        step(teacher, w, g)
        moves[-1].append([np.ravel(w[key]).tolist() for key in g])
        return w

    monkeypatch.setattr(type(teacher), "step", recorded_step)
    for learner in (model, restored):
        moves.append([])
        for event in events[EVENTS // 2 :]:
            learner.learn_one(*event)
    assert moves[0]
    assert moves[0] == moves[1]


@each(TEACHERS)
def test_a_teacher_shared_by_weights_and_latents_counts_disjoint_events(teacher, recwarn):
    model = facto.FMRegressor(3, teacher, teacher, seed=1)
    rng = random.Random(0)
    for _ in range(EVENTS):
        model.learn_one({"user": str(rng.randrange(50)), "item": str(rng.randrange(50))}, 3.0)
    assert teacher.n_iterations == EVENTS
    assert not [warning for warning in recwarn if "latent" in str(warning.message)]


def test_every_teacher_is_in_the_shared_list():
    public = {getattr(teachers, name) for name in teachers.__all__}
    optimisers = {kind for kind in public if issubclass(kind, optim.base.Optimizer)}
    assert {type(t) for t in TEACHERS} == optimisers
