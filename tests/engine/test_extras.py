"""The columns that `--interval`, `--verdicts` and `--probabilities` add, and `--alerts`."""

import json
import random
from pathlib import Path

import pytest
from river import dummy, stats

from online_curriculum import CurriculumRegressor, models
from online_curriculum.cli import main
from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests import series
from tests.brokers import helpers
from tests.replay import logs
from tests.replay.test_late_labels import split
from tests.spark.test_one_key import Run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def replayed(rows, **options):
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    replay("log.jsonl", "y", predictions="out.jsonl", **options)
    return lines("out.jsonl")


def classes(count):
    return [row | {"y": "high" if row["y"] > 5 else "low"} for row in logs.plain(count, spikes=0)]


def with_burst(count=1200):
    rows = logs.plain(count, spikes=0)
    return [
        row | {"at": n, "y": -9999 if 400 <= n < 900 else row["y"]} for n, row in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("rows", "options", "added"),
    [
        (logs.plain(400), {"interval": 0.9, "verdicts": True}, "low high surprise suspect"),
        (classes(300), {"probabilities": True}, "probability probabilities"),
        (
            series.rows(series.daily(300)),
            {"interval": 0.9, "forecast": True, "time": "at", "horizon": 3},
            "low high",
        ),
    ],
)
def test_a_replay_and_a_consumer_add_the_same_cells(rows, options, added):
    helpers.run(source := helpers.Listed(rows), "state", predictions="out", **options)
    for name in ("prediction", *added.split()):
        cells = [one[name] for one in replayed(rows, **options)]
        assert cells[-1] is not None
        assert cells == [one.get(name) for one in source.published]


def test_spark_adds_them_too():
    rows = logs.plain(300)
    learner = CurriculumRegressor(models.regressor("linear"))
    run = Run(learner, extras={"interval": 0.9, "verdicts": True})
    results = run.batch([("s", n, r["a"], r["b"], r["y"]) for n, r in enumerate(rows)], flush=True)
    expected = replayed(rows, model=learner, interval=0.9, verdicts=True)
    for name in ("low", "high", "surprise", "suspect", "explanation"):
        assert [result.extras.get(name) for result in results] == [one[name] for one in expected]


@pytest.mark.parametrize("options", [{}, {"delay": 20}, {"id": "id"}])
def test_intervals_hold_their_share_also_with_late_labels(options):
    rng = random.Random(99)
    rows = [row | {"y": row["y"] + rng.gauss(0, 1)} for row in logs.plain(1000, spikes=0)]
    found = replayed(split(rows, 20) if "id" in options else rows, interval=0.8, **options)
    assert (found[0]["low"], found[0]["high"]) == (None, None)
    pairs = zip(found[200:], rows[200:], strict=True)
    assert sum(one["low"] <= row["y"] <= one["high"] for one, row in pairs) / 800 == pytest.approx(
        0.8, abs=0.06
    )


def test_the_probability_is_the_positive_classs_in_a_table_and_in_predict():
    log = logs.write("log.csv", classes(300))
    replay(log, "y", probabilities=True, predictions="out.csv", checkpoint="model")
    assert main(["predict", "model", "log.csv", "--probabilities", "--predictions", "new.csv"]) == 0
    for name in ("out.csv", "new.csv"):
        for row in logs.read(name)[100:]:
            assert (float(row["probability"]) > 0.5) == (row["prediction"] == "low")
            assert "probabilities" not in row
    answer = Predictor("model", probabilities=True).predict_one({"a": 3, "b": 0})
    assert answer["probabilities"]["high"] == pytest.approx(1 - answer["probability"])


def test_predict_gives_intervals_and_judges_the_rows_that_have_a_target():
    replayed(logs.plain(400, spikes=0), checkpoint="model")
    predictor = Predictor("model", interval=0.9, verdicts=True)
    wild, bare = (predictor.predict_one({"a": 0, "b": 0} | more) for more in ({"y": 500}, {}))
    assert bare["low"] < bare["prediction"] < bare["high"]
    assert (wild["suspect"], bare["suspect"]) == (True, None)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (logs.plain(50), {"interval": 95}, "--interval"),
        (logs.plain(50), {"interval": 1}, "between 0 and 1"),
        (logs.plain(50), {"probabilities": True}, "is for classes"),
        (classes(50), {"interval": 0.9}, "is for quantities"),
    ],
)
def test_a_flag_that_does_not_fit_is_explained(rows, options, message):
    with pytest.raises(ValueError, match=message):
        replayed(rows, **options)


def test_a_burst_is_two_alerts_by_every_route():
    rows = [row | {"site": "s"} for row in with_burst()]
    replayed(rows, time="at", key="site", alerts="alerts.jsonl")
    burst = [alert for alert in lines("alerts.jsonl") if alert["kind"] != "spike"]
    assert [(a["key"], a["phase"], a["time"]) for a in burst] == [
        ("s", "start", 400),
        ("s", "end", 899),
    ]
    assert burst[1]["count"] == 500 and "y is" in burst[0]["explanation"]

    helpers.run(source := helpers.Listed(rows), "state", time="at", key="site", alerts="alerts")
    placeless = [{n: a[n] for n in a if n not in ("file", "line")} for a in lines("alerts.jsonl")]
    assert all(a.items() <= b.items() for a, b in zip(placeless, source.published, strict=True))

    run = Run(CurriculumRegressor(models.regressor("linear")), has_alerts=True)
    results = run.batch([("s", row["at"], row["a"], row["b"], row["y"]) for row in rows])
    raised = [alert for result in results if result.extras for alert in result.extras["alerts"]]
    assert [a["time"] for a in raised if a["kind"] != "spike"] == ["400", "899"]


class Wobbly(dummy.StatisticRegressor):
    """Far off for some of the rows."""

    def predict_one(self, x):
        return super().predict_one(x) + 1e9 * (200 <= self.statistic.n < 300)


@pytest.mark.filterwarnings("ignore:the model has diverged")
@pytest.mark.parametrize(("count", "lasts"), [(500, 97), (250, 46)])
def test_a_divergence_ends_when_the_model_recovers_or_the_log_ends(count, lasts):
    model = Wobbly(stats.Mean())
    replayed(logs.plain(count, spikes=0), model=model, gate=False, alerts="alerts.jsonl")
    found = [(a["phase"], a["count"]) for a in lines("alerts.jsonl") if a["kind"] == "divergence"]
    assert found == [("start", 1), ("end", lasts)]


def test_an_explanation_names_the_logs_own_labels():
    rows = [{"a": n % 10, "y": "fraud" if (n % 10 > 6) != (n == 580) else "ok"} for n in range(600)]
    replay(logs.write("log.csv", rows), "y", verdicts=True, predictions="out.jsonl")
    assert lines("out.jsonl")[580]["explanation"] == "y is 'fraud'; the model expected 'ok'"


def wandering(count, seed):
    """The target has an offset that wanders, which only a model that learns can follow."""
    rng, offset = random.Random(seed), 0.0
    for _ in range(count):
        offset = 0.98 * offset + rng.gauss(0, 0.5)
        yield {"a": (a := rng.uniform(0, 10)), "y": 4 * a + offset + rng.gauss(0, 0.3)}


def test_a_served_interval_allows_for_a_model_that_no_longer_learns():
    inside = []
    for seed in range(4):
        rows = list(wandering(2300, seed))
        replay(logs.write(f"{seed}.csv", rows[:2000]), "y", checkpoint=f"{seed}.ckpt")
        answers = map(Predictor(f"{seed}.ckpt", interval=0.9).predict_one, rows[2000:])
        pairs = zip(answers, rows[2000:], strict=True)
        inside += [one["low"] <= row["y"] <= one["high"] for one, row in pairs]
    assert sum(inside) / len(inside) == pytest.approx(0.9, abs=0.08)


def test_a_served_blend_stays_at_the_end_of_a_trend():
    rows = [row | {"y": row["y"] + n / 4} for n, row in enumerate(wandering(2000, seed=0))]
    learner = replay(logs.write("log.csv", rows), "y", checkpoint="model").learner
    assert Predictor("model").predict_one({"a": 5}) == learner.predict_one({"a": 5.0})


def test_a_served_blend_keeps_a_step_that_came_just_before_the_end():
    rng = random.Random(0)
    rows = [
        {"a": (a := rng.uniform(0, 10)), "y": 4 * a + 6 * (n > 1900) + rng.gauss(0, 0.3)}
        for n in range(2000)
    ]
    replay(logs.write("log.csv", rows), "y", checkpoint="model")
    assert Predictor("model").predict_one({"a": 5}) == pytest.approx(26, abs=1)
