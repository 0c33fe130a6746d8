import random

import pytest
from river import linear_model, preprocessing

from online_curriculum import CurriculumRegressor, models, teachers
from online_curriculum.replay import replay
from tests.replay import logs

MODELS = ["blend", "linear", "softmax", "tree", "forest", "knn"]
TEACHERS = ["annealed", "sgd", "momentum", "nesterov", "adagrad", "cocob"]
PACINGS = ["adaptive", "competence", "annealing", "self-paced", "root"]


def shades(label):
    rng = random.Random(0)
    picks = [rng.randrange(3) for _ in range(900)]
    return [{"noise": rng.random(), "shade": "rgb"[i], "y": label(i)} for i in picks]


@pytest.mark.parametrize(
    ("option", "names"), [("model", MODELS), ("teacher", TEACHERS), ("pacing", PACINGS)]
)
def test_an_unknown_name_is_refused_with_all_the_known_ones(option, names):
    with pytest.raises(ValueError, match=f"choose from {', '.join(names)}($|, or )"):
        replay(logs.write("log.csv", logs.plain(50)), "y", **{option: "unknown"})


@pytest.mark.parametrize("model", ["linear", "tree"])
def test_a_regressor_learns_from_a_category(model):
    result = replay(logs.write("log.csv", shades(lambda i: 10.5 * i)), "y", model=model)
    assert result.metrics["MedianAE"] < 1


@pytest.mark.parametrize(
    ("model", "classes"),
    [*((model, ("no", "yes", "no")) for model in MODELS), ("linear", ("cat", "dog", "eel"))],
)
def test_a_classifier_learns_from_a_category(model, classes):
    result = replay(logs.write("log.csv", shades(classes.__getitem__)), "y", model=model)
    assert result.metrics["Accuracy"] > 0.75


@pytest.mark.parametrize("model", ["forest", "knn"])
def test_a_random_model_gives_the_same_result_twice(model):
    log = logs.write("log.csv", logs.plain(200, spikes=0))
    first, second = (replay(log, "y", model=model) for _ in range(2))
    assert first == second
    assert first.metrics["MedianAE"] < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("teacher", [None, "sgd", "momentum", "nesterov"])
def test_the_default_regression_survives_what_makes_plain_descent_diverge(teacher):
    rng, rows = random.Random(0), []
    for _ in range(400):
        level = rng.gauss(0, 1)
        rows.append({f"x{i}": level + rng.gauss(0, 0.1) for i in range(150)} | {"y": level})
    log = logs.write("log.csv", rows)
    assert replay(log, "y", gate=False, model=logs.linear()).metrics["MAE"] > 1000
    assert replay(log, "y", gate=False, teacher=teacher).metrics["MAE"] < 0.5


@pytest.mark.parametrize(
    "choice", [*({"teacher": name} for name in TEACHERS), *({"pacing": name} for name in PACINGS)]
)
def test_every_named_teacher_and_pacing_learns(choice):
    result = replay(logs.write("log.csv", logs.plain(1500, spikes=0)), "y", **choice)
    assert result.learner.predict_one({"a": 1.0, "b": 1.0}) == pytest.approx(6, abs=0.5)


def test_the_default_regression_is_rivers_own_while_no_step_overshoots():
    rows = logs.plain(500)
    teacher = teachers.AnnealedGradientDescent(halve_after=100)
    model = preprocessing.StandardScaler() | linear_model.LinearRegression(teacher)
    for row in rows[::9]:
        row["b"] = ""
    rows[99]["y"] = 1e15
    ours = replay(log := logs.write("log.csv", rows), "y", gate=False, teacher=teacher)
    rivers = replay(log, "y", gate=False, model=model)
    assert ours.metrics == rivers.metrics
    assert logs.weights(ours.learner) == logs.weights(rivers.learner)


def test_the_plainest_replay_equals_one_that_also_writes_predictions():
    rows = logs.eventful(500)
    rows[60]["y"] = 1e120
    log = logs.write("log.csv", rows)
    assert replay(log, "y") == replay(log, "y", predictions="out.csv")


def test_parameters_follow_a_name():
    log = logs.write("log.csv", logs.plain(50))
    learner = replay(log, "y", teacher="Nesterov: halve-after=9, lagged=True", window=7).learner
    teacher = learner.model[-1].optimizer
    assert (teacher.halve_after, teacher.lagged, learner.window) == (9, True, 7)


def test_a_users_model_settles_the_task():
    log = logs.write("log.csv", shades(lambda i: i))
    assert replay(log, "y").task == "multiclass"
    assert replay(log, "y", model=logs.linear()).task == "regression"
    with pytest.raises(ValueError, match="takes two classes"):
        replay(log, "y", model=linear_model.LogisticRegression())


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"model": "deep"}, "no model 'deep'; choose from blend"),
        ({"model": "softmax"}, "classifies, but the task is regression"),
        ({"model": "nowhere:build"}, "No module named 'nowhere'"),
        ({"model": "builtins:dict"}, "must be a River classifier or regressor"),
        (
            {"model": linear_model.LogisticRegression(), "task": "regression"},
            "does not suit the task",
        ),
        ({"model": CurriculumRegressor(logs.linear()), "window": 5}, "--window would have no"),
        ({"model": "tree", "teacher": "sgd"}, "--teacher is for"),
        ({"teacher": "sgd:rate=1"}, "any of lr"),
        ({"teacher": "sgd:lr=fast"}, "lr must"),
        ({"pacing": "slow"}, "no pacing 'slow'"),
        ({"capacity": 0}, "--capacity must"),
    ],
)
def test_a_wrong_choice_is_explained(choice, message):
    with pytest.raises(ValueError, match=message):
        replay(logs.write("log.csv", logs.plain(50)), "y", **choice)


@pytest.mark.parametrize(("model", "has_zeros"), [("linear", False), ("tree", True)])
def test_only_a_model_that_needs_them_gets_the_zeros_of_many_categories(
    model, has_zeros, monkeypatch
):
    rows = [{f"c{n}": f"v{(i + n) % 40}" for n in range(10)} | {"y": i % 7 / 2} for i in range(80)]
    sizes, predict = [], CurriculumRegressor.predict_one
    monkeypatch.setattr(
        CurriculumRegressor, "predict_one", lambda self, x: sizes.append(len(x)) or predict(self, x)
    )
    replay(logs.write("log.csv", rows), "y", model=model)
    assert sizes[-1] == (400 if has_zeros else 10)


@pytest.mark.parametrize(
    ("options", "is_blend"),
    [({}, True), ({"teacher": "sgd"}, False), ({"restart_annealing": True}, False)],
)
def test_the_blend_is_the_default_unless_a_flag_is_for_the_linear_model(options, is_blend):
    model = replay(logs.write("log.csv", logs.plain(30)), "y", **options).learner.model
    assert isinstance(model, models.BlendRegressor) == is_blend


def test_a_checkpoint_of_the_former_default_goes_on_with_it_for_new_keys_too():
    rows = [row | {"site": "pq"[n >= 1100]} for n, row in enumerate(logs.plain(1150))]
    options = {"key": "site", "checkpoint": "state"}
    replay(logs.write("log.csv", rows[:1100]), "y", model="linear", **options)
    learners = replay(logs.write("log.csv", rows), "y", **options).learner
    assert type(learners["q"].model) is type(learners["p"].model) is models.Pair
