import datetime
import io
import json

import pytest
from river import datasets, evaluate, linear_model, metrics, optim

from online_curriculum import CurriculumRegressor, pacing
from online_curriculum.replay import replay
from tests.replay import logs

EVENTFUL = {"time": "at", "truth": "clean"}


def pairs(rows):
    return [({"a": row["a"], "b": row["b"]}, row["y"]) for row in rows]


@pytest.mark.parametrize(
    "options", [{}, {"gate": False}, {"key": "site"}, {"delay": 200}, {"pacing": "root"}]
)
def test_the_counts_cover_every_labelled_or_bad_row(options):
    rows = logs.eventful(600)
    result = replay(logs.write("log.csv", rows), "y", dead_letter="dead.csv", **EVENTFUL, **options)
    seen, *parts = result.events.values()
    assert result.unlabelled == sum(row["y"] == "" for row in rows) > 0
    assert seen == sum(parts) == 600 - result.unlabelled
    assert result.events["rejected"] == sum(row["a"] == "12 kg" for row in rows) > 0
    assert result.events["held"] == 0
    assert len(logs.read("dead.csv")) == seen - result.events["learned"]


@pytest.mark.parametrize("delay", [None, 1, 25])
def test_without_the_gate_the_metrics_are_those_of_river(delay):
    rows = logs.plain(1500, spikes=0)
    expected = metrics.MAE() + metrics.RMSE()
    evaluate.progressive_val_score(pairs(rows), model := logs.linear(), expected, delay=delay)
    result = replay(logs.write("log.csv", rows), "y", model=logs.linear(), gate=False, delay=delay)
    assert [result.metrics["MAE"], result.metrics["RMSE"]] == pytest.approx(expected.get())
    assert result.learner.model[-1].weights == model[-1].weights


def test_a_classifiers_metrics_are_those_of_river():
    expected = metrics.Accuracy() + metrics.MacroF1()
    data = datasets.Phishing()
    evaluate.progressive_val_score(data, linear_model.LogisticRegression(), expected)
    result = replay(data.path, "is_phishing", model=linear_model.LogisticRegression(), gate=False)
    assert [result.metrics["Accuracy"], result.metrics["MacroF1"]] == pytest.approx(expected.get())


def test_compare_equals_two_separate_runs_and_shows_the_gain():
    log = logs.write("log.csv", logs.readings(1500))
    both = replay(log, "y", truth="clean", compare=True)
    gated, ungated = (replay(log, "y", truth="clean", gate=gate) for gate in (True, False))
    assert both.metrics == gated.metrics
    assert both.ungated == {name: getattr(ungated, name) for name in both.ungated}
    assert ungated.events["learned"] == 1500
    assert both.truth_metrics["MAE"] < both.ungated["truth_metrics"]["MAE"] / 10
    assert both.columns["clean"] == "the truth"


@pytest.mark.parametrize("engine", ["python", "fast"])
@pytest.mark.parametrize(("code", "flag"), [(-9999, None), (-999.9, None), (9999, 9999)])
def test_a_number_that_stands_for_no_truth_is_not_scored(code, flag, engine):
    rows = logs.readings(1500, spikes=0)
    options = {"truth": "clean", "missing_truth": flag, "engine": engine}
    outcomes = []
    for gap in ("", code):
        for row in rows[::10]:
            row["clean"] = gap
        outcomes.append(replay(logs.write("log.csv", rows), "y", **options))
    assert outcomes[0] == outcomes[1]
    assert outcomes[1].truth_metrics["MAE"] < 2


def test_a_label_arrives_when_its_delay_is_over():
    minutes = [0, 5, 14, 15, 60, 61]
    rows = [{"at": f"2024-03-01 {m // 60:02}:{m % 60:02}", "a": 1, "y": m + 0.5} for m in minutes]
    options = {"model": logs.Counter(), "gate": False, "time": "at", "predictions": "out.csv"}
    for delay in ("15m", "15 Minutes", 900, datetime.timedelta(minutes=15)):
        result = replay(logs.write("log.csv", rows), "y", delay=delay, **options)
        assert [float(row["prediction"]) for row in logs.read("out.csv")] == [0, 0, 0, 1, 4, 4]
        assert result.events["learned"] == 6
    assert logs.read("out.csv")[1]["time"] == "2024-03-01 00:05"


def test_a_row_from_the_far_future_does_not_hold_up_later_labels():
    rows = [{"at": at, "a": 1, "y": 0.5} for at in (0, 1e9, 10, 20, 30)]
    options = {"model": logs.Counter(), "gate": False, "time": "at", "predictions": "out.csv"}
    replay(logs.write("log.csv", rows), "y", delay=5, **options)
    assert [float(row["prediction"]) for row in logs.read("out.csv")] == [0, 1, 2, 3, 4]


def test_a_fixed_curriculum_advances_once_for_each_pass():
    log = logs.write("log.csv", logs.plain(1000, spikes=0))
    pure = {"scale": "rank", "check_releases": False, "capacity": 50}
    model = CurriculumRegressor(logs.linear(), "competence:initial=0.2,increment=0.4", **pure)
    result = replay(log, "y", passes=3, model=model)
    stats = result.learner.stats
    assert (stats.seen, stats.windows, stats.competence) == (3000, 2, 1.0)
    # About 80% of the first pass and 40% of the second wait for a later one.
    assert 800 < stats.dropped < 1400
    assert len(result.passes) == 3
    assert result.metrics == result.passes[-1]
    assert result.passes[-1]["MAE"] < result.passes[0]["MAE"]
    for x, y in pairs(logs.plain(100)):
        result.learner.learn_one(x, y)
    assert result.learner.stats.windows > 2


def test_dead_letters_name_a_row_once_however_many_passes():
    log = logs.write("log.csv", logs.eventful(400))
    result = replay(log, "y", passes=2, dead_letter="dead.csv", predictions="out.csv", **EVENTFUL)
    lines = [row["_oc_line"] for row in logs.read("dead.csv")]
    assert len(lines) == len(set(lines)) >= result.events["rejected"] / 2 > 0
    assert {row["pass"] for row in logs.read("out.csv")} == {"1", "2"}


def test_each_key_has_the_learner_of_its_own_rows():
    rows = [row | {"site": "NES"[i % 3]} for i, row in enumerate(logs.plain(900))]
    result = replay(logs.write("log.csv", rows), "y", key="site")
    assert list(result.learner) == list(result.keys) == ["N", "E", "S"]
    for site, learner in result.learner.items():
        own = logs.write("own.csv", [row for row in rows if row["site"] == site])
        alone = replay(own, "y", ignore="site")
        assert logs.weights(learner) == logs.weights(alone.learner)
        assert result.keys[site] == alone.events


def test_a_bad_row_stops_the_run_if_asked_to():
    with pytest.raises(ValueError, match=r'log\.csv, line 52: "12 kg" in column "a"'):
        replay(logs.write("log.csv", logs.eventful(100)), "y", bad_rows="stop")


@pytest.mark.parametrize("delay", [None, 3])
def test_a_value_that_the_learner_rejects_is_not_scored(delay):
    rows = logs.plain(100, spikes=0)
    rows[60]["y"] = 1e120
    result = replay(logs.write("log.csv", rows), "y", delay=delay)
    assert result.events["rejected"] == 1
    assert result.first_rejections[0].startswith("log.csv, line 62: ")
    assert result.metrics["MAE"] < 10


def test_a_model_that_diverges_leaves_no_nan():
    log = logs.write("log.csv", logs.plain(200))
    result = replay(log, "y", model=logs.Diverged(), gate=False, predictions="out.jsonl")
    assert result.metrics == {"MAE": None, "RMSE": None, "MedianAE": None}
    with open("out.jsonl") as file:
        assert [json.loads(line) for line in file][-1]["prediction"] is None


def test_a_model_that_raises_is_reported_with_the_row():
    with pytest.raises(RuntimeError, match=r"log\.csv, line 42: the model failed: ZeroDivision"):
        replay(logs.write("log.csv", logs.plain(99)), "y", model=logs.Broken(), gate=False)


def test_the_given_model_is_left_untrained():
    model = linear_model.LinearRegression(optim.SGD(0.02))
    result = replay(logs.write("log.csv", logs.plain(99)), "y", model=model)
    assert not model.weights
    assert result.learner.model.weights


def test_a_trained_learner_keeps_its_gate_and_callback_but_not_its_counts():
    dropped = []
    learner = CurriculumRegressor(
        logs.linear(),
        pacing.Competence(0.5, 0),
        scale="rank",
        capacity=5,
        when_full="drop",
        on_drop=lambda event, reason: dropped.append(reason),
    )
    for x, y in pairs(logs.plain(100)):
        learner.learn_one(x, y)
    dropped.clear()
    result = replay(logs.write("log.csv", logs.plain(300)), "y", model=learner)
    assert result.events["seen"] == 300
    assert result.events["dropped"] == len(dropped) > 0
    assert result.learner.on_drop is learner.on_drop


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2), ("cat", "dog", "eel")])
@pytest.mark.parametrize(("code", "flag"), [(-9999, None), (77, 77)])
def test_a_number_that_stands_for_no_truth_is_no_class(classes, code, flag):
    rows = [{"a": i, "y": y, "clean": y} for _ in range(20) for i, y in enumerate(classes)]
    outcomes = []
    for gap in ("", code):
        for row in rows[::7]:
            row["clean"] = gap
        log = logs.write("log.csv", rows)
        outcomes.append(replay(log, "y", truth="clean", missing_truth=flag))
    assert outcomes[0] == outcomes[1]


def test_a_duration_over_times_in_milliseconds_is_taken_in_their_unit():
    rows = [row | {"at": 1_700_000_000_000 + 60_000 * i} for i, row in enumerate(logs.plain(99))]
    log = logs.write("log.csv", rows)
    assert replay(log, "y", time="at", delay="15m") == replay(log, "y", time="at", delay="900000")
    with pytest.warns(UserWarning, match="met no row"):
        replay(log, "y", time="at", skip="2023-11-13..2023-11-13")
    assert replay(log, "y", time="at", skip="2023-11-14..2023-11-14").reasons["skipped"] == 99
    undated = logs.write("log.csv", [row | {"at": 30 * row["at"]} for row in rows])
    with pytest.raises(ValueError, match="900000 for milliseconds"):
        replay(undated, "y", time="at", delay="15m")


def test_a_delay_under_which_no_label_arrives_gives_a_warning(recwarn):
    rows = [row | {"at": i} for i, row in enumerate(logs.plain(99))]
    replay(logs.write("log.csv", rows), "y", time="at", delay=5)
    assert not recwarn
    with pytest.warns(UserWarning, match="no label arrived"):
        replay(logs.write("log.csv", rows), "y", time="at", delay=500)


def test_a_log_with_no_features_gives_a_warning():
    rows = [{"title": f"story {i}", "y": i % 2} for i in range(99)]
    with pytest.warns(UserWarning, match="no column became a feature"):
        replay(logs.write("log.csv", rows), "y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"log": io.StringIO("a,y\n1,2\n")}, "give the name of a file"),
        ({"target": 3}, "named by text"),
        ({"ignore": [1]}, "named by text"),
        ({"teacher": 0.1}, "teacher must be"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_by_name(arguments, message):
    with pytest.raises(TypeError, match=message):
        replay(**{"log": logs.write("log.csv", logs.plain(9)), "target": "y"} | arguments)
