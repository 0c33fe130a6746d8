import copy
import pickle

import pytest
from river import (
    ensemble,
    facto,
    forest,
    linear_model,
    model_selection,
    multiclass,
    multioutput,
    naive_bayes,
    optim,
    preprocessing,
    reco,
    rules,
    tree,
)

from online_curriculum import teachers
from online_curriculum.teachers import current_rate, restart_annealing

from .test_every_model import MODELS, regression, with_leaves
from .textbook import TEACHERS, each, stream

pytestmark = pytest.mark.filterwarnings("ignore:teachers")
LR, HALVE_AFTER = 0.01, 10


def rate():
    return teachers.AnnealedRate(LR, HALVE_AFTER)


def learn(model, arguments=regression, events=100):
    for x, y in stream(events):
        model.learn_one(*arguments(x, y))
    return model


def test_the_rate_is_a_half_then_a_third_and_stops_at_the_floor():
    floored = teachers.AnnealedRate(0.6, 10, floor=0.15)
    assert [floored.get(n) for n in (0, 10, 20, 10**9)] == pytest.approx([0.6, 0.3, 0.2, 0.15])


def test_a_teacher_stops_at_its_floor():
    teacher = teachers.Momentum(LR, 1, floor=LR / 4)
    assert current_rate(learn(linear_model.LinearRegression(teacher))) == LR / 4


@pytest.mark.parametrize("kind", [optim.SGD, teachers.GradientDescent])
def test_the_scheduler_turns_plain_descent_into_annealed_descent(kind):
    annealed = linear_model.LinearRegression(teachers.AnnealedGradientDescent(LR, HALVE_AFTER))
    assert learn(linear_model.LinearRegression(kind(rate()))).weights == learn(annealed).weights


def test_an_annealed_intercept_moves_as_a_constant_feature_would():
    teacher = teachers.AnnealedGradientDescent(LR, HALVE_AFTER)
    model = learn(linear_model.LinearRegression(teacher.clone(), intercept_lr=rate()))
    constant = linear_model.LinearRegression(teacher, intercept_lr=0)
    learn(constant, lambda x, y: (x | {"one": 1.0}, y))
    assert model.intercept == pytest.approx(constant.weights["one"])


Linear = linear_model.LinearRegression
NESTED = MODELS | {
    "adaptive tree": (with_leaves(tree.HoeffdingAdaptiveTreeRegressor, seed=1), regression),
    "forest": (lambda t: forest.ARFRegressor(2, leaf_model=Linear(t), seed=1), regression),
    "bagging": (lambda t: ensemble.BaggingRegressor(Linear(t), 2, seed=1), regression),
    "rules": (lambda t: rules.AMRules(pred_model=Linear(t)), regression),
    "scaled target": (lambda t: preprocessing.TargetStandardScaler(Linear(t)), regression),
    "averaged": (lambda t: Linear(optim.Averager(t)), regression),
    "selection": (
        lambda t: model_selection.GreedyRegressor([Linear(t), Linear(t.clone())]),
        regression,
    ),
    "chain": (lambda t: multioutput.RegressorChain(Linear(t)), lambda x, y: (x, {"y": y})),
    "one-vs-one": (
        lambda t: multiclass.OneVsOneClassifier(linear_model.LogisticRegression(t)),
        MODELS["softmax"][1],
    ),
}
ANNEALED = [teachers.Momentum(LR, HALVE_AFTER), optim.SGD(rate()), teachers.AdaGrad(rate())]


@each(ANNEALED)
@pytest.mark.parametrize("name", NESTED)
def test_a_restart_reaches_every_optimiser_that_steps(name, teacher, monkeypatch):
    build, arguments = NESTED[name]
    model = learn(build(teacher), arguments)
    assert 0 < current_rate(model) < LR / 2

    restart_annealing(model)
    model = pickle.loads(pickle.dumps(model))

    assert current_rate(model) == LR
    step, first_rates = type(teacher).step, {}

    def recorded_step(optimizer, w, g):
        first_rates.setdefault(id(optimizer), optimizer.learning_rate)
        return step(optimizer, w, g)

    monkeypatch.setattr(type(teacher), "step", recorded_step)
    learn(model, arguments, events=3)
    # A leaf that splits now hands its children a rate that is a few events old.
    assert min(first_rates.values()) > LR / 1.5


@pytest.mark.parametrize("kind", [Linear, facto.FMRegressor])
def test_a_restarted_intercept_anneals_again(kind):
    model = learn(kind(intercept_lr=rate()))
    restart_annealing(model)
    learn(model, events=HALVE_AFTER)
    assert model.intercept_lr.get(100 + HALVE_AFTER) == LR / 2


@each(TEACHERS)
def test_a_restart_moves_no_weight(teacher):
    model = learn(Linear(teacher))
    weights = dict(model.weights)
    restart_annealing(model)
    assert model.weights == weights


@each([teachers.AdaGrad(), teachers.Cocob()])
def test_a_restarted_adaptive_teacher_steps_as_a_new_one(teacher):
    restarted = learn(Linear(teacher))
    replaced = copy.deepcopy(restarted)
    replaced.optimizer = teacher.clone()
    restart_annealing(restarted)
    assert learn(restarted).weights == learn(replaced).weights


def test_a_restart_does_not_follow_a_callback_to_another_model():
    model, other = (learn(Linear(optim.SGD(rate()))) for _ in range(2))
    model.on_drift = other.learn_one
    restart_annealing(model)
    assert current_rate(other) < current_rate(model)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (Linear(optim.Adam(0.3)), 0.3),
        (linear_model.SoftmaxRegression(optim.SGD(0.2)), 0.2),
        (reco.FunkMF(), 0.1),
        (Linear(teachers.Cocob()), None),
        (Linear(optim.AdaDelta()), None),
        (Linear(optim.FTRLProximal()), None),
        (preprocessing.StandardScaler() | naive_bayes.GaussianNB(), None),
        (tree.HoeffdingTreeClassifier(), None),
        (learn(tree.HoeffdingTreeRegressor(leaf_prediction="mean")), None),
    ],
    ids=str,
)
def test_the_current_rate_is_none_for_a_model_that_has_none(model, expected):
    assert current_rate(model) == expected
