import datetime
import decimal
import doctest
import json
import math

import pytest
from river import compose, dummy, linear_model, naive_bayes, preprocessing, stats

from online_curriculum import CurriculumClassifier, CurriculumRegressor, checkpoint, models
from online_curriculum.replay import replay
from online_curriculum.spark import learn_by_key
from tests.spark import sensors
from tests.spark.sensors import ROLES, SCHEMA

pytestmark = pytest.mark.spark


def run(events, learner=None, **options):
    return learn_by_key(events, learner or sensors.new_learner(), **ROLES | options).collect()


def learners(results):
    saved = [(row[0], row.gate_checkpoint) for row in results if row.gate_checkpoint]
    assert len(saved) == len(dict(saved))
    return {key: checkpoint.load(state) for key, state in saved}


def running_mean():
    return CurriculumRegressor(dummy.StatisticRegressor(stats.Mean()))


def test_each_event_comes_out_once_and_each_model_equals_replays(spark, tmp_path):
    rows = sensors.readings(5, 300)
    results = run(spark.createDataFrame(sensors.shuffled(rows), SCHEMA))
    assert sorted(row[:5] for row in results) == sorted(rows)
    faults = [row for row in results if row.y == sensors.FAULT]
    assert faults and all(row.gate_status == "dropped" and row.gate_reason for row in faults)
    assert all(", outside " in row.gate_explanation for row in faults)
    expected = sensors.replayed(tmp_path, rows)
    assert sensors.fingerprints(learners(results)) == sensors.fingerprints(expected)


def test_nulls_and_bad_values_are_rejected_with_their_reasons(spark):
    reasons = {
        (None, 1.0, 1.0, "1", "1"): "the key 'sensor' is null",
        ("s", None, 1.0, "1", "1"): "the order 'step' is null",
        ("s", math.nan, 1.0, "1", "1"): "the order 'step' is null or not finite",
        ("s", 1.0, None, "1", "1"): "feature 'a' is null",
        ("s", 2.0, math.nan, "1", "1"): "feature 'a' is nan",
        ("s", 3.0, -math.inf, "1", "1"): "feature 'a' is -inf",
        ("s", 4.0, 1e200, "1", "1"): "feature 'a' is larger",
        ("s", 5.0, 1.0, "oops", "1"): "the model cannot use feature 'b' = 'oops'",
        ("s", 6.0, 1.0, "1", None): "the target 'y' is null",
        ("s", 7.0, 1.0, "1", "NaN"): "the target is nan",
        ("s", 8.0, 1.0, "1", "n/a"): "the target is 'n/a', not a number",
    }
    rows = [*reasons, ("s", 9.0, 1.0, "2.5", "3")]
    schema = "sensor string, step double, a double, b string, y string"
    results = run(spark.createDataFrame(rows, schema))
    by_row = {str(row[:5]): row for row in results}
    for row, reason in reasons.items():
        assert by_row[str(row)].gate_status == "rejected"
        assert by_row[str(row)].gate_reason.startswith(f"invalid: {reason}")
    [(key, learner)] = learners(results).items()
    assert (key, learner.stats.learned, learner.stats.rejected) == ("s", 1, len(reasons) - 1)
    assert learner.model["StandardScaler"].means["b"] == 2.5


def test_omitting_missing_features_equals_replay(spark, tmp_path):
    gaps = {3: None, 5: math.nan}
    rows = [(s, t, gaps.get(t % 7, a), b, y) for s, t, a, b, y in sensors.readings(2, 100)]
    results = run(spark.createDataFrame(rows, SCHEMA), when_missing="omit")
    expected = sensors.replayed(tmp_path, rows)
    assert sensors.fingerprints(learners(results)) == sensors.fingerprints(expected)


def test_columns_of_any_name_and_type_come_back_unchanged(spark):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 678901)
    cells = {
        "`sensor id` long": 2**63 - 1,
        "`t.n` decimal(38, 18)": decimal.Decimal("1700000000.000000000000000001"),
        "`wind.speed` float": 0.1,
        "`odd``name` boolean": True,
        "`y (°C)` double": 0.1 + 0.2,
        "key string": 'say "é"\n\U0001f600',
        "row string": "",
        "_corrupt_record string": "{broken",
        "seen timestamp": moment,
        "wall timestamp_ntz": moment,
        "day date": datetime.date(1500, 1, 1),
        "raw binary": b"\x00\xff",
        "nested struct<list: array<double>, tags: map<string, int>>": ([1.5, None], {"a": 1}),
        "span interval day to second": datetime.timedelta(seconds=1.5),
    }
    rows = [tuple(cells.values()), (None,) * len(cells)]
    events = spark.createDataFrame(rows, ", ".join(cells))
    roles = {"key": "SENSOR ID", "order": "t.n", "target": "y (°C)"}
    results = run(events, **roles, features=["wind.speed", "odd`name"])
    original, _ = events.collect()
    assert sorted((row[: len(cells)] for row in results), key=str) == [original[:], rows[1]]
    assert results[0].__fields__[: len(cells)] == events.columns
    means = learners(results)[2**63 - 1].model["StandardScaler"].means
    assert dict(means) == {"wind.speed": original["wind.speed"], "odd`name": 1.0}


@pytest.mark.parametrize(
    "step",
    [
        # Every half hour, through the hour that Berlin's clocks repeat.
        "timestamp_seconds(1729987200 + 1800 * id)",
        "timestamp_micros(1729987200000000 + id)",
        "cast(timestamp_micros(1729987200000000 + 250000 * id) as timestamp_ntz)",
        "9007199254740992 + id",
        "1700000000.000000000000BD + 0.000000000001BD * id",
    ],
)
def test_the_order_is_exact(spark, step):
    spark.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    try:
        events = spark.range(8).selectExpr("0 sensor", f"{step} step", "2 * id y")
        results = run(events.sort("y", ascending=False), running_mean())
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    predictions = [row.prediction for row in sorted(results, key=lambda row: row.y)]
    assert predictions == [0, *range(7)]


def test_a_second_order_column_breaks_ties_and_dates_are_no_features(spark):
    days = "date_add(date'2024-01-01', int(id / 4)) day"
    events = spark.range(8).selectExpr("0 sensor", days, "id % 4 n", "now() seen", "2 * id y")
    results = run(events, running_mean(), order=["day", "n"])
    assert [row.prediction for row in sorted(results, key=lambda row: row.y)] == [0, *range(7)]


@pytest.mark.parametrize(
    ("labels", "model", "predictions"),
    [
        ((False, True), linear_model.LogisticRegression(), (False, True)),
        ((0, 1), linear_model.LogisticRegression(), (0, 1)),
        (("no", "Yes"), linear_model.LogisticRegression(), (False, True)),
        (("cold", "hot"), naive_bayes.MultinomialNB(), ("cold", "hot")),
    ],
)
def test_a_classifier_learns_from_text_and_predicts_labels(spark, labels, model, predictions):
    rows = [("s", step, ("01", "1")[step % 2], labels[step % 2]) for step in range(100)]
    events = spark.createDataFrame(rows, ["sensor", "step", "zone", "y"])
    learner = CurriculumClassifier(compose.Pipeline(preprocessing.OneHotEncoder(), model))
    last = sorted(run(events, learner), key=lambda row: row.step)[-2:]
    assert repr(tuple(row.prediction for row in last)) == repr(predictions)


def test_bytes_that_are_not_text_fail_no_job(spark):
    events = spark.sql("select string(unhex('ff')) sensor, 1 step, string(unhex('fe')) y")
    [row] = run(events)
    assert (row.sensor, row.gate_status) == ("\N{REPLACEMENT CHARACTER}", "rejected")


def test_a_key_past_the_year_9999_fails_no_job(spark):
    events = spark.sql("select date_add(date'9999-12-31', 1) sensor, 1 step, 1 y")
    results = learn_by_key(events, running_mean(), **ROLES)
    assert results.select("gate_status").first() == ("learned",)


def test_a_category_stays_text_beside_numbers_that_spark_read_as_text(spark):
    zones = ("01", "1", "NaN")
    rows = [("s", step, zones[step % 3], str(step), 1.0) for step in range(6)]
    events = spark.createDataFrame(rows, ["sensor", "step", "zone", "a", "y"])
    encoded = (compose.Select("zone") | preprocessing.OneHotEncoder()) + compose.Select("a")
    [learner] = learners(
        run(events, CurriculumRegressor(encoded | linear_model.LinearRegression()))
    ).values()
    assert set(learner.model["LinearRegression"].weights) == {"a", *(f"zone_{z}" for z in zones)}


def test_no_events_give_no_rows(spark):
    assert run(spark.createDataFrame([], SCHEMA)) == []


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ([], {"key": "nope"}, "key names 'nope', which is not a column"),
        ([], {"key": ["sensor"]}, "key must name a column"),
        ([], {"order": []}, "order must name at least one"),
        ([], {"order": "sensor"}, "order column 'sensor' has the type string"),
        ([], {"features": ["a", "y"]}, "the target 'y' cannot also be"),
        ([], {"when_late": "drop"}, "when_late must be one of"),
        ([], {"idle_timeout": 0}, "idle_timeout must be"),
        ([], {"idle_timeout": "1 hour"}, "idle_timeout must be"),
        ([], {"learner": linear_model.LinearRegression()}, "wrap your model"),
        (["array(a) list"], {}, "feature column 'list' has the type array"),
        (["now() seen"], {"target": "seen"}, "target column 'seen' has the type timestamp"),
        (["now() seen"], {"key": "seen"}, "key column 'seen' has the type timestamp"),
        (["a Prediction"], {}, "adds a column 'Prediction'"),
        (["a"], {}, "more than one column 'a'"),
    ],
)
def test_a_mistake_is_named_before_any_job_runs(spark, more, options, message):
    events = spark.createDataFrame([], SCHEMA).selectExpr("*", *more)
    with pytest.raises((ValueError, TypeError), match=message):
        learn_by_key(events, **{"learner": sensors.new_learner(), **ROLES, **options})


def test_the_docstring_example_runs(spark):
    # It is marked to be skipped, so that the other doctests need no Java.
    text = learn_by_key.__doc__.replace("# doctest: +SKIP", "")
    example = doctest.DocTestParser().get_doctest(text, {}, "learn_by_key", None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_forecasts_and_their_extra_columns_equal_replays(spark, tmp_path):
    rows = sensors.readings(2, 200)
    options = {"forecast": True, "interval": 0.9, "verdicts": True}
    events = spark.createDataFrame(rows, SCHEMA)
    results = learn_by_key(events, **sensors.ROLES, **options, alerts=True).sort("step", "sensor")
    sensors.write_csv(log := tmp_path / "log.csv", rows)
    files = {"predictions": tmp_path / "out.jsonl", "alerts": tmp_path / "alerts.jsonl"}
    replay(log, "y", key="sensor", time="step", **options, **files)
    expected, alerts = (
        [*map(json.loads, file.read_text().splitlines())] for file in files.values()
    )
    found = results.collect()
    for name in ("prediction", "low", "high", "surprise", "suspect", "explanation"):
        assert [row[name] for row in found] == [one[name] for one in expected]
    raised = [(row.sensor, one.time, one.phase) for row in found for one in row.alerts or ()]
    assert sorted(raised) == sorted((one["key"], one["time"], one["phase"]) for one in alerts) != []


def test_probabilities_are_a_column_and_a_map(spark):
    events = spark.createDataFrame(
        [("s", n, n % 3, n % 3 > 0) for n in range(60)], "k string, t long, a long, y boolean"
    )
    learner = CurriculumClassifier(models.classifier("blend"))
    results = learn_by_key(events, learner, key="k", order="t", target="y", probabilities=True)
    last = results.sort("t").collect()[-1]
    assert last.prediction and last.probability == last.probabilities["True"] > 0.5
