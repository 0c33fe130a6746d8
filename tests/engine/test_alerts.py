"""What raises an alert, what it says, and that each start has one end."""

import asyncio
import collections
import json
import math
import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_curriculum import CurriculumForecaster, CurriculumRegressor, models
from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.replay import logs

START = 1_700_000_000
FORECAST = {"time": "at", "forecast": True}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(count=900, changes=(), seed=0, **cells):
    """Hourly requests with a daily swing. `changes` gives other values by row."""
    rng, changes = random.Random(seed), dict(changes)
    usual = (
        round(800 + 300 * math.sin(n * math.tau / 24) + rng.gauss(0, 15)) for n in range(count)
    )
    return [{"at": START + 3600 * n, "y": changes.get(n, y), **cells} for n, y in enumerate(usual)]


def raised(rows, **options):
    replay(logs.write("log.csv", rows), "y", alerts="alerts.jsonl", **options)
    with open("alerts.jsonl") as file:
        return list(map(json.loads, file))


def outline(alerts):
    return [(alert["phase"], alert["kind"], alert["line"] - 2) for alert in alerts]


def test_a_peak_that_comes_every_day_is_no_news():
    assert raised(load(changes=dict.fromkeys(range(5, 900, 24), 5000)), **FORECAST) == []


def test_an_alert_says_what_is_new():
    start, end = raised(load(changes={700: 12}), **FORECAST)
    assert outline([start, end]) == [("start", "spike", 700), ("end", "spike", 700)]
    assert (start["direction"], start["column"], start["severity"] > 1) == ("down", "y", True)
    assert start["explanation"].startswith("y is 12 ")
    assert "never" in start["explanation"] and start["explanation"].endswith(" in 29 days")


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("run", {n: 3000 + n for n in range(700, 706)}),
        ("stuck", dict.fromkeys(range(700, 706), 3000)),
        ("change", {n: 5000 + n % 7 for n in range(700, 900)}),
    ],
)
def test_an_end_says_what_kind_of_thing_it_was(kind, changes):
    start, end, *_ = outline(raised(load(changes=changes), **FORECAST))
    assert (start, end[1]) == (("start", "spike", 700), kind)


def every_five_minutes(values):
    return [{"at": START + 300 * n, "y": y} for n, y in enumerate(values)]


@pytest.mark.parametrize("seed", [9, 10, 11])
@pytest.mark.parametrize("level", [-90, 0])
def test_a_rounded_negative_reading_that_repeats_is_no_fault_code(level, seed):
    rng = random.Random(seed)
    rows = every_five_minutes(round(rng.gauss(level, 6)) for _ in range(3000))
    assert "stuck" not in [alert["kind"] for alert in raised(rows, **FORECAST)]


@pytest.mark.parametrize(("level", "blip"), [(1, 0), (0, 4)])
def test_one_blip_on_a_flat_series_is_one_spike(level, blip):
    rows = every_five_minutes([level] * 1000 + [blip] + [level] * 700)
    start, end = outline(raised(rows, **FORECAST))
    assert (start, end[:2]) == (("start", "spike", 1000), ("end", "spike"))


def test_an_error_far_below_the_resolution_of_a_series_is_no_news():
    assert raised(every_five_minutes(range(9000, 11_000)), **FORECAST) == []


def test_a_machine_that_sends_two_wild_readings_and_dies_has_raised_an_alert():
    source = helpers.Listed(load(702, {700: 9000, 701: 9100}))
    helpers.run(source, "live.ckpt", alerts="alerts", **FORECAST)
    assert [(alert["phase"], alert["offset"]) for alert in source.published] == [("start", 700)]


@pytest.mark.parametrize("gate", [True, False])
def test_a_sensor_that_often_fails_can_still_raise_a_real_alert(gate):
    changes = dict.fromkeys(range(10, 900, 40), -9999) | {700: 3000}
    alerts = raised(load(changes=changes), gate=gate, **FORECAST)
    starts = {row: kind for phase, kind, row in outline(alerts) if phase == "start"}
    assert starts.items() >= (dict.fromkeys(range(10, 900, 40), "stuck") | {700: "spike"}).items()


def test_a_value_outside_its_valid_range_alerts_at_once_and_delays_no_other():
    rows = [row | {"a": n % 5} for n, row in enumerate(load(changes={700: 3000}))]
    rows[3]["a"] = 70
    alerts = raised(rows, valid=["a=0..10", "y=0..5000"], **FORECAST)
    starts = [(a["line"] - 2, a["column"], a["direction"]) for a in alerts if a["phase"] == "start"]
    assert starts == [(3, "a", "up"), (700, "y", "up")]


def test_sensitivity_moves_the_threshold():
    rows = load(changes={600: 1000, 750: 1500})
    counts = [len(raised(rows, sensitivity=one, **FORECAST)) for one in (0.01, 1, 20)]
    assert 0 == counts[0] < counts[1] < counts[2]


def test_a_regressor_alerts_on_its_error_and_a_classifier_on_its_rate_of_errors():
    rows = logs.plain(900, spikes=0)
    rows[700]["y"] += 3
    assert outline(raised(rows))[0] == ("start", "spike", 700)
    labels = [row | {"y": (row["a"] > 0) != (n >= 700)} for n, row in enumerate(rows)]
    start, _ = raised(labels)
    assert 700 < start["line"] < 720 and "predictions of y are wrong" in start["explanation"]


@settings(max_examples=15)
@given(st.dictionaries(st.integers(0, 299), st.sampled_from([-9999, 0, 3000, 1e9]), max_size=40))
def test_each_start_has_one_end(changes):
    alerts = raised(load(300, changes), **FORECAST)
    phases = collections.defaultdict(list)
    for alert in alerts:
        phases[alert["explanation"]].append(alert["phase"])
    assert all(own == ["start", "end"] * (len(own) // 2) for own in phases.values())


def fleet():
    """Of three hosts, "b" pauses for 100 hours and "c" stops."""
    hosts = zip(*(load(600, seed=n, host=host) for n, host in enumerate("abc")), strict=True)
    rows = ((n, row) for n, rows in enumerate(hosts) for row in rows)
    gaps = {"a": (), "b": range(200, 300), "c": range(400, 600)}
    return [row for n, row in rows if n not in gaps[row["host"]]]


def test_silence_is_noticed_and_ends_when_the_key_is_back():
    alerts = raised(fleet(), key="host", silence="6h", **FORECAST)
    hours = [(a["key"], a["phase"], (a["time"] and int(a["time"]) - START) / 3600) for a in alerts]
    assert hours == [("b", "start", 199), ("b", "end", 300), ("c", "start", 399), ("c", "end", 399)]
    assert {alert["kind"] for alert in alerts} == {"silence"}


def test_a_restart_and_a_retired_key_leave_no_alert_without_its_end():
    options, published = {"key": "host", "silence": "6h", "retire_after": "7d", **FORECAST}, []
    for count in (700, None):
        source = helpers.Listed(fleet()[:count])
        helpers.run(source, "live.ckpt", alerts="alerts", **options)
        published += [(alert["key"], alert["phase"]) for alert in source.published]
    assert published == [("b", "start"), ("b", "end"), ("c", "start"), ("c", "end")]


async def test_a_stream_that_stops_altogether_is_noticed(caplog):
    caplog.set_level("INFO", "online_curriculum")
    source = helpers.Endless(load(120, host="a"))
    options = {"alerts": "alerts", "silence": "50ms", "key": "host"}
    async with helpers.running(source, "live.ckpt", **options):
        await helpers.until(lambda: source.published)
        await asyncio.sleep(0)
    assert [(one["kind"], one["phase"]) for one in source.published] == [("silence", "start")]
    assert caplog.records[-1].status["alerting"] == ["a"]


def test_a_keys_state_is_small_and_is_there_only_with_alerts():
    for alerts in ("alerts", None):
        helpers.run(helpers.Listed(load()), f"{alerts}.ckpt", alerts=alerts, **FORECAST)
    assert 1000 < os.path.getsize("alerts.ckpt") - os.path.getsize("None.ckpt") < 20_000


@pytest.mark.parametrize("levels", [[5.0], [0.0], [20.0, 80.0], [0.132, 0.134, 0.134, 0.132, 0.2]])
def test_an_ordinary_row_of_a_stepped_series_is_no_great_surprise(levels):
    learner, surprises = CurriculumForecaster(models.forecaster()), []
    for n in range(1000):
        learner.learn_one(levels[n // 40 % len(levels)] + 0.002 * (n == 900))
        surprises.append(learner.last_verdict.surprise)
    assert max(surprises[n] for n in range(300, 1000) if n % 40 > 1) < 100


def test_an_explanation_from_the_warm_up_has_no_expectation():
    learner = CurriculumRegressor(models.regressor("blend"))
    for n in range(31):
        learner.learn_one({"a": n % 3}, -9999 if n == 5 else 20 + n % 7)
    assert "expected" not in str(learner.held[0].explanation)


def test_the_report_leads_with_the_key_in_trouble():
    rows = fleet()
    rows[-1]["y"] = 9000
    result = replay(logs.write("log.csv", rows), "y", key="host", report="report.html", **FORECAST)
    table = result.report.partition('<table id="keys">')[2]
    assert table.index(">b<") < table.index(">a<")
    assert "For the typical key, the model's error is 0." in result.notes[-1]
    assert "<h3>Target and predictions</h3>" not in result.report


def plant(changes, count=900):
    """A target that follows a feature. `changes` gives other cells by row."""
    rng = random.Random(0)
    xs = (round(rng.uniform(10, 30), 2) for _ in range(count))
    rows = [{"x": x, "y": round(x + rng.gauss(0, 1), 2)} for x in xs]
    return [row | changes.get(n, {}) for n, row in enumerate(rows)]


def starts(alerts):
    return [(one["column"], one["line"] - 2) for one in alerts if one["phase"] == "start"]


def test_a_steady_rise_is_no_news_at_midnight():
    rng = random.Random(0)
    rows = [{"at": START + 900 * n, "y": 0.1 * n + rng.gauss(100, 0.2)} for n in range(900)]
    assert [one for one in raised(rows, time="at") if "time of day" in one["explanation"]] == []


def test_a_faulty_feature_does_not_hide_an_incident_in_the_target():
    changes = {n: {"x": -50} for n in range(600, 700)} | {650: {"x": -50, "y": 220}}
    assert starts(raised(plant(changes), valid="x=0..50")) == [("x", 600), ("y", 650)]


@pytest.mark.parametrize(
    ("row", "cells", "options"),
    [
        (4, {"x": -9999}, {}),
        (600, {"x": -9999}, {"pacing": "root"}),
        (600, {"x": 70, "y": ""}, {"valid": "x=0..50"}),
    ],
)
def test_a_fault_in_a_feature_always_starts_an_alert(row, cells, options):
    assert ("x", row) in starts(raised(plant({row: cells}), **options))


def test_an_alert_on_a_late_label_knows_its_time():
    [start, _] = raised(load(changes={800: 5000}), time="at", delay="2h")
    assert start["explanation"].endswith("days")


def test_a_consumer_goes_on_with_the_records_of_its_warm_start():
    rows = plant({820: {"y": 500}})
    raised(rows[:800], checkpoint="replayed")
    helpers.run(source := helpers.Listed(rows[800:]), "live", warm_start="replayed", alerts="a")
    assert [(one["phase"], one["offset"]) for one in source.published][:1] == [("start", 20)]


@pytest.mark.parametrize(
    "restarts",
    [[{"alerts": "a"}], [{"retire_after": "1d"}, {"alerts": "a", "silence": "6h"}]],
    ids=["without --silence", "retired while there were no alerts"],
)
def test_a_silence_ends_although_the_flags_have_changed(restarts):
    rows, published = [row for row in fleet() if row["host"] != "c"], []
    counts = [440, *[490] * (len(restarts) - 1), 495]
    for count, options in zip(counts, [{"alerts": "a", "silence": "6h"}, *restarts], strict=True):
        helpers.run(
            source := helpers.Listed(rows[:count]), "live", key="host", **FORECAST | options
        )
        published += [(alert["key"], alert["phase"]) for alert in source.published]
    assert published == [("b", "start"), ("b", "end")]


@pytest.mark.parametrize("is_warm", [False, True])
async def test_a_stream_that_never_starts_is_noticed(is_warm):
    options = {"alerts": "a", "silence": "50ms"}
    if is_warm:
        replay(logs.write("log.csv", load(200, host="a")), "y", key="host", checkpoint="replayed")
        options["warm_start"] = "replayed"
    async with helpers.running(source := helpers.Endless([]), "live", **options):
        await helpers.until(lambda: source.published)
    [alert] = source.published
    assert (alert["kind"], alert["key"]) == ("silence", "a" if is_warm else None)
