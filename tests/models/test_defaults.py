import decimal

import pytest
from river import evaluate, metrics

from online_curriculum import CurriculumRegressor, models
from online_curriculum.replay import replay
from tests.replay import logs


@pytest.mark.parametrize("choice", [{}, {"model": "tree"}, {"teacher": "momentum:lr=0.002"}])
def test_python_gets_the_model_of_the_command(choice, tmp_path):
    rows = logs.plain(300)
    replayed = replay(logs.write(tmp_path / "log.csv", rows), "y", **choice).learner
    learner = CurriculumRegressor(models.regressor(**choice or {"model": "blend"}))
    for row in rows:
        learner.predict_one(x := {"a": row["a"], "b": row["b"]})
        learner.learn_one(x, row["y"])
    learner.flush()
    assert learner.predict_one({"a": 1.0, "b": 2.0}) == replayed.predict_one({"a": 1.0, "b": 2.0})


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_the_race_ends_near_its_best_and_names_a_winner_that_can_be_given(task, tmp_path):
    label = {"regression": float, "binary": lambda y: y > 5, "multiclass": lambda y: f"c{y // 3}"}
    rows = [row | {"y": label[task](row["y"])} for row in logs.plain(500, spikes=0)]
    log = logs.write(tmp_path / "log.csv", rows)

    def error(result):
        return result.metrics["MAE"] if task == "regression" else 1.02 - result.metrics["Accuracy"]

    result = replay(log, "y", teacher="auto", gate=False)
    race = (models.regressor if task == "regression" else models.classifier)("linear", "auto")[-1]
    racing = [model.optimizer for model in race.models]
    assert len(racing) == 8
    best = min(error(replay(log, "y", teacher=one, gate=False)) for one in racing)
    assert error(result) < 1.1 * best
    assert error(replay(log, "y", teacher=result.teacher, gate=False)) == best
    remarks = logs.remarks(log, "--teacher", "auto", "--no-gate")
    assert any(line.endswith(f"--teacher {result.teacher}") for line in remarks)


def test_the_linear_classifier_soon_finds_a_rare_base_rate():
    events = [({"a": float(n % 7)}, n % 500 == 499) for n in range(10_000)]
    loss = evaluate.progressive_val_score(events, models.classifier("linear"), metrics.LogLoss())
    assert loss.get() < 1.25 * 0.0144  # That of a constant which knows the rate.


def test_a_model_without_a_teacher_refuses_one():
    with pytest.raises(ValueError, match="takes no teacher"):
        models.classifier("tree", "auto")


@pytest.mark.parametrize("name", ["linear", "blend", "knn"])
def test_decimal_features_are_numbers(name):
    exact, rounded = models.regressor(name), models.regressor(name)
    for n in range(20):
        exact.learn_one({"price": decimal.Decimal(n) / 4}, n)
        rounded.learn_one({"price": n / 4}, n)
    assert exact.predict_one({"price": decimal.Decimal(2)}) == rounded.predict_one({"price": 2.0})
