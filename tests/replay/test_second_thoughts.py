"""A guess that was made on the first rows is checked against those that follow."""

import io
import json
import math
import random
import sys

import pandas as pd
import pytest

from online_curriculum import (
    CurriculumClassifier,
    CurriculumRegressor,
    checkpoint,
    cli,
    models,
    teachers,
)
from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.replay import logs


def solar(night=1100, quiet=(0,), digits=1):
    rng = random.Random(0)
    dark = [{"sun": 0.0, "y": rng.choice(quiet)} for _ in range(night)]
    suns = [rng.random() for _ in range(300)]
    return dark + [{"sun": sun, "y": round(20 + 300 * sun, digits)} for sun in suns]


def consumed(rows, **options):
    source = helpers.Listed([json.dumps(row).encode() for row in rows])
    return helpers.run(source, "live.ckpt", **options)


def pipe(monkeypatch, rows):
    text = "".join(json.dumps(row) + "\n" for row in rows)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    return "-"


def letters():
    try:
        with open("live.ckpt.dead.jsonl") as file:
            return [one for one in map(json.loads, file) if one["_oc_reason"].startswith("invalid")]
    except FileNotFoundError:
        return []


@pytest.mark.parametrize(("quiet", "digits"), [((0,), 1), ((0,), None), ((0, 1, 2), None)])
def test_a_quiet_start_gives_the_result_of_the_right_task(quiet, digits):
    log = logs.write("log.csv", solar(quiet=quiet, digits=digits))
    result = replay(log, "y", predictions="out.csv")
    assert result == replay(log, "y", task="regression", predictions="right.csv")
    assert logs.read("out.csv") == logs.read("right.csv")
    assert "so the task is regression" in result.notes[-1]


def test_a_log_that_is_sorted_by_class_is_multiclass():
    rows = [{"a": n // 600, "y": "abc"[n // 600]} for n in range(1400)]
    result = replay(logs.write("log.csv", rows), "y")
    assert (result.task, result.events["rejected"]) == ("multiclass", 0)


def test_a_few_stray_labels_and_a_code_do_not_change_the_task():
    strays = {1100: 0.5, 1200: 7} | dict.fromkeys(range(1300, 1320), -9999)
    rows = [{"a": n % 2, "y": strays.get(n, n % 2)} for n in range(1500)]
    result = replay(logs.write("log.csv", rows), "y")
    assert (result.task, result.events["rejected"]) == ("binary", 22)
    consumed(rows)
    assert len(letters()) == 22


@pytest.mark.parametrize(
    ("classes", "fault"),
    [((0, 1), lambda n: n / 7001), (("no", "yes"), lambda n: "ERROR"), ((1, 2, 3), lambda n: n)],
)
def test_a_burst_of_bad_labels_costs_no_classifier(classes, fault):
    rows = [{"a": n % len(classes), "y": classes[n % len(classes)]} for n in range(1500)]
    for n in [*range(1100, 1170), 1400]:
        rows[n]["y"] = fault(n)
    task = "binary" if len(classes) == 2 else "multiclass"
    assert replay(logs.write("log.csv", rows), "y").task == task
    assert consumed(rows).stats.seen == 1500


@pytest.mark.parametrize(
    ("name", "later", "task"),
    [
        ("stars", lambda n: n if n % 100 == 0 else n % 5, "multiclass"),
        ("stars", lambda n: 10 * (n % 20), "regression"),
        ("kind_id", lambda n: n % 20, "multiclass"),
    ],
)
def test_many_numbered_classes_are_quantities_only_if_they_keep_coming(name, later, task):
    rows = [{"a": n % 5, name: n % 5 if n < 1100 else later(n)} for n in range(2500)]
    assert replay(logs.write("log.csv", rows), name).task == task


def test_a_bad_message_costs_none_of_those_that_wait_for_a_better_task():
    rows = [{"a": n % 2, "y": n % 2 if n < 200 else n / 7} for n in range(600)]
    rows[300]["a"] = "12 kg"
    assert isinstance(consumed(rows), CurriculumRegressor)
    assert [letter["a"] for letter in letters()] == ["12 kg"]


def test_a_consumer_whose_counts_have_grown_takes_the_task_that_it_asks_for(caplog):
    rows = [{"a": n % 4, "y": n % 4 if n < 200 else n} for n in range(600)]
    with pytest.raises(ValueError, match="start again with --task regression"):
        consumed(rows, probabilities=True)
    assert isinstance(consumed(rows, task="regression"), CurriculumRegressor)
    assert "with a new model: --task is regression" in caplog.text


def test_stray_labels_do_not_add_up_over_several_passes():
    rows = [{"a": n % 2, "y": 7 if n > 1000 and n % 50 == 0 else n % 2} for n in range(1600)]
    assert replay(logs.write("log.csv", rows), "y", passes=4).task == "binary"


def test_the_flag_settles_the_task_of_a_consumer_that_has_guessed_it():
    rows = [{"a": n % 2, "y": n % 2 if n < 200 else n / 7001} for n in range(600)]
    consumed(rows[:200])
    assert isinstance(consumed(rows, task="binary"), CurriculumClassifier)
    assert len(letters()) == 400


@pytest.mark.parametrize("engine", ["python", "fast"])
@pytest.mark.parametrize(
    ("name", "words", "has_number", "kind"),
    [
        ("payment", ["card", "cash"], lambda n: n < 1120, "category"),
        ("payment", ["card", "cash"], lambda n: n % 10 == 0, "category"),
        ("paid", ["yes", "no"], lambda n: n < 1120, "true or false"),
        ("user_id", ["guest"], lambda n: True, "category"),
        ("power", ["off", "idle"], lambda n: n % 24 < 8, "number"),
        ("level", ["unknown", "unavailable"], lambda n: n % 10, "number"),
    ],
)
def test_two_words_give_way_to_numbers_only_if_many_rows_have_those(
    name, words, has_number, kind, engine
):
    cells = [
        n % 23 + 2 if n > 1100 and has_number(n) else words[n % len(words)] for n in range(2000)
    ]
    log = logs.write("log.csv", [{name: cell, "y": n / 7} for n, cell in enumerate(cells)])
    assert replay(log, "y", engine=engine).columns[name].startswith(kind)


def test_a_replay_says_when_it_cannot_go_on_from_its_checkpoint(capsys):
    rows = [{"a": "none yet" if n < 5 else n, "y": n / 7} for n in range(50)]
    for count in (5, 50):
        log = logs.write("log.csv", rows[:count])
        assert cli.main(["replay", log, "--target", "y", "--checkpoint", "state"]) == 0
    assert "Starting again: the rows in state would now" in capsys.readouterr().err


def test_a_warm_start_keeps_a_feature_from_outside_the_envelope():
    rows = [{"size": n % 2, "payload": {"a": n % 7, "y": n % 2 + 0.5}} for n in range(50)]
    replay(log := logs.write("log.jsonl", rows), "payload.y", number="size", checkpoint="state")
    assert replay(log, "payload.y", warm_start="state").columns["size"] == "number"


def test_small_whole_numbers_get_a_note_on_the_other_reading():
    log = logs.write("log.csv", [{"a": n % 4, "y": n % 4} for n in range(100)])
    assert "pass --task regression" in replay(log, "y").notes[0]
    assert not replay(log, "y", task="multiclass").notes


def test_a_consumer_changes_over_and_loses_no_row(caplog):
    learner = consumed(solar(night=150), window=50)
    assert isinstance(learner, CurriculumRegressor)
    assert learner.predict_one({"sun": 0.5}) == pytest.approx(170, abs=5)
    assert (learner.window, letters()) == (50, [])
    assert "The task is now regression" in caplog.text


def test_a_consumer_changes_over_with_the_teacher_that_it_was_given():
    learner = consumed(solar(night=150), teacher=teachers.GradientDescent(lr=0.02))
    assert isinstance(learner, CurriculumRegressor)
    assert learner.model[-1].optimizer.lr == 0.02


def test_a_consumer_that_cannot_change_over_stops_and_then_takes_the_task():
    with pytest.raises(ValueError, match="start again with --task regression"):
        consumed(solar(night=150), probabilities=True)
    learner = consumed(solar(night=150), task="regression")
    assert learner.predict_one({"sun": 0.5}) == pytest.approx(170, abs=5)
    assert letters() == []


def test_a_pipe_stops_and_its_checkpoint_takes_the_task(monkeypatch):
    saving = {"checkpoint": "model.ckpt", "checkpoint_every": 500}
    with pytest.raises(ValueError, match="pass --task regression"):
        replay(pipe(monkeypatch, solar()), "y", **saving)
    result = replay(pipe(monkeypatch, solar()), "y", task="regression", **saving)
    assert (result.events["seen"], result.events["rejected"]) == (1400, 0)
    with pytest.raises(ValueError, match="different settings"):
        replay(pipe(monkeypatch, solar()), "y", task="binary", **saving)


def survey(answers, first=0):
    """The last of the answers comes only after the `first` rows."""
    rng = random.Random(1)
    places = [rng.randrange(len(answers) - (n < first)) for n in range(2000)]
    return [{"hours": answers[n], "y": 7 * n % 5 + rng.gauss(0, 0.1)} for n in places]


@pytest.mark.filterwarnings("ignore:.*(missing|from here on)")
@pytest.mark.parametrize("first", [0, 300])
@pytest.mark.parametrize("answer", ["5+", "2-10", "<1", "4 or more"])
def test_a_range_among_whole_numbers_makes_a_category(answer, first):
    rows = survey(["0", "1", "2", "3", answer], first)
    result = replay(logs.write("log.csv", rows), "y")
    assert result.columns["hours"].startswith("category")
    assert result.events["rejected"] == 0
    assert consumed(rows).stats.seen == 2000
    assert letters() == []


@pytest.mark.parametrize("first", [0, 1200])
def test_a_bound_among_many_numbers_counts_as_that_number(first):
    ages = [18 + 7 * n % 73 for n in range(2000)]
    rows = [{"age": "90+" if a == 90 and n > first else a, "y": a / 2} for n, a in enumerate(ages)]
    plain = logs.write("plain.csv", [{"age": age, "y": age / 2} for age in ages])
    assert replay(logs.write("log.csv", rows), "y").metrics == replay(plain, "y").metrics
    assert consumed(rows).predict_one({"age": 50.0}) == pytest.approx(25, abs=1)


def test_a_few_unknown_labels_cost_a_consumer_no_model():
    rows = [
        {"a": n % 2, "y": "unknown" if 900 < n < 910 else ["no", "yes"][n % 2]} for n in range(999)
    ]
    assert consumed(rows).stats.seen == 999


def test_rare_rain_after_a_dry_start_is_a_quantity():
    rows = [{"a": n % 7, "y": n / 7 * (n > 1100 and n % 300 == 1)} for n in range(3000)]
    assert replay(logs.write("log.csv", rows), "y").task == "regression"


def test_a_late_range_among_numbered_classes_is_a_class():
    rows = [{"a": n % 4, "y": "3+" if n > 1100 and n % 4 == 3 else n % 4 % 3} for n in range(1500)]
    assert replay(logs.write("log.csv", rows), "y").events["rejected"] == 0


def test_named_categories_stay_so_when_numbered_ones_join_them():
    names = ["beta", "stable", "nightly", "1.1", "1.2", "2.0"]
    rows = [{"version": names[n % (3 if n < 1100 else 6)], "y": n / 9} for n in range(1300)]
    assert replay(logs.write("log.csv", rows), "y").columns["version"].startswith("category")


@pytest.mark.filterwarnings("ignore:.*from here on")
@pytest.mark.parametrize("word", ["unavailable", "off"])
def test_a_late_column_that_starts_with_a_word_is_numbers(word, capsys):
    rng = random.Random(2)
    rows = [{"a": rng.random(), "y": (b := rng.uniform(0, 50)), "b": b} for _ in range(2000)]
    for n, row in enumerate(rows[:1103]):
        row["b"] = word if n >= 1100 else None
    assert cli.main(["replay", logs.write("log.jsonl", rows), "--target", "y"]) == 0
    assert f'b  number; taken as missing: "{word}"' in capsys.readouterr().err
    for learner in (replay("log.jsonl", "y").learner, consumed(rows)):
        assert learner.predict_one({"a": 0.5, "b": 40.0}) == pytest.approx(40, abs=1)


def test_the_kind_of_a_late_column_is_printed(capsys):
    rows = [{"y": n / 3} | ({"b": n / 7} if n > 1100 else {}) for n in range(1200)]
    assert cli.main(["replay", logs.write("log.jsonl", rows), "--target", "y"]) == 0
    assert "A column has come late. b: number" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*missing")
@pytest.mark.parametrize(
    ("words", "bad"),
    [({150: "Ice", 400: "Ice", 500: "Eqp"}, []), ({150: "oops", 1200: "Eqp"}, ["oops"])],
)
def test_a_consumer_takes_the_words_for_missing_that_a_replay_takes(words, bad):
    rows = [{"a": words.get(n, n / 7), "y": n / 3} for n in range(1300)]
    assert replay(logs.write("log.jsonl", rows), "y").events["rejected"] == len(bad)
    assert consumed(rows).stats.seen == 1300
    assert [letter["a"] for letter in letters()] == bad


@pytest.mark.filterwarnings("ignore:.*from here on")
def test_a_consumer_uses_a_column_whose_first_values_all_differ():
    rows = [{"store": f"s{n % 150}", "y": 10.5 * (n % 150 % 2)} for n in range(1500)]
    learner = consumed(rows, task="regression")
    assert learner.predict_one({"store": "s1"}) - learner.predict_one({"store": "s2"}) > 5


def test_a_categorical_type_is_kept():
    frame = pd.DataFrame({"code": pd.Categorical([10, 20, 999] * 200), "y": [5.1, 9.2, 2.3] * 200})
    frame.to_parquet("log.parquet")
    for log in (frame, "log.parquet"):
        assert replay(log, "y").columns["code"].startswith("category")
    learner = CurriculumRegressor(models.regressor("blend"))
    learner.learn_many(frame[["code"]], frame.y)
    assert learner.predict_many(frame[["code"]][:3]).tolist() == pytest.approx([5.1, 9.2, 2.3], 0.1)


def test_flags_match_32_bit_floats():
    frame = pd.DataFrame({"a": [0.1, 0.3, 0.2] * 50, "y": [1.5, 2.5, 9999.9] * 50}, dtype="float32")
    frame.to_parquet("log.parquet")
    for log in (frame, "log.parquet"):
        result = replay(log, "y", missing=9999.9, valid="a=0.1..0.3")
        assert (result.unlabelled, result.events["learned"]) == (50, 100)


@pytest.mark.parametrize("frequency", ["W", "Q", "M"])
def test_a_period_stands_for_its_start(frequency):
    periods = pd.period_range("2020-01-01", periods=60, freq=frequency)
    frame = pd.DataFrame({"at": periods, "y": [n % 4 + n / 10 for n in range(60)]})
    results = [
        replay(log, "y", time="at", forecast=True).metrics
        for log in (frame, frame.assign(at=periods.start_time))
    ]
    assert results[0] == results[1]


@pytest.mark.parametrize("wrap", [lambda body: {"payload": body}, lambda b: {"x": json.dumps(b)}])
def test_only_the_siblings_of_a_target_in_an_envelope_are_features(wrap):
    rows = [{"size": n % 2, **wrap({"temp": n % 7, "alarm": n % 2})} for n in range(50)]
    [outer] = wrap({})
    log, target = logs.write("log.jsonl", rows), f"{outer}.alarm"
    assert replay(log, target).columns["size"].startswith("left out: outside")
    assert replay(log, target).columns[f"{outer}.temp"] == "number"
    assert replay(log, target, number="size").columns["size"] == "number"


def hourly(count=300):
    return [{"at": 3600 * n, "y": round(500 + 300 * math.sin(n / 4), 1)} for n in range(count)]


FORECAST = {"time": "at", "forecast": True}


@pytest.mark.parametrize("options", [FORECAST, {"time": "at", "delay": "5h"}])
@pytest.mark.filterwarnings("ignore:no column became a feature")
def test_a_log_is_read_in_order_of_time_where_that_matters(options):
    right = replay(logs.write("twin.csv", hourly()), "y", **options)
    for rows in (hourly()[::-1], random.Random(0).sample(hourly(), 300)):
        assert replay(logs.write("log.csv", rows), "y", **options) == right
        assert replay(pd.DataFrame(rows), "y", **options).metrics == right.metrics


def test_a_log_that_is_newest_first_resumes_when_it_has_grown():
    for count in (200, 300):
        log = logs.write("log.csv", hourly(count)[::-1])
        result = replay(log, "y", checkpoint="model.ckpt", **FORECAST)
    assert result == replay(logs.write("twin.csv", hourly()), "y", **FORECAST)
    assert checkpoint.load("model.ckpt").stats.seen == 300


def test_a_sorted_log_starts_again_for_a_late_row():
    rows = hourly()
    rows[5], rows[6], rows[-1], rows[-2] = rows[6], rows[5], rows[-2], rows[-1]
    for count in (299, 300):
        result = replay(logs.write("log.csv", rows[:count]), "y", checkpoint="a.ckpt", **FORECAST)
    assert result == replay(logs.write("twin.csv", hourly()), "y", **FORECAST)


@pytest.mark.parametrize(
    "times",
    [
        [f"{n % 24:02}:00" for n in range(100)],
        [f"2024-10-27 0{hour}:{minute:02}" for hour in (1, 2, 2, 3) for minute in range(60)],
    ],
)
def test_a_clock_on_the_wall_may_go_back(times):
    rows = [{"at": time, "y": n / 7} for n, time in enumerate(times)]
    assert not replay(logs.write("log.csv", rows), "y", **FORECAST).notes


def test_a_pipe_stops_if_it_is_not_in_order_but_not_for_a_few_rows(monkeypatch):
    for rows in (hourly()[::-1], hourly()[200:] + hourly()[:200]):
        with pytest.raises(ValueError, match="not in order of time"):
            replay(pipe(monkeypatch, rows), "y", **FORECAST)
    rows = hourly()
    for n in range(20, 300, 25):
        rows[n], rows[n + 1] = rows[n + 1], rows[n]
    assert replay(pipe(monkeypatch, rows), "y", **FORECAST).events["seen"] == 300
