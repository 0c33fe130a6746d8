import datetime
import itertools
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from river import time_series

from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests import series
from tests.replay import logs


def forecast(rows, **options):
    logs.write(Path("log.csv"), rows)
    options = {"time": "at", "forecast": True, "predictions": "out.csv"} | options
    result = replay("log.csv", "y", **options)
    return result, [row["prediction"] for row in logs.read("out.csv")]


def test_it_beats_the_last_value_which_a_plain_replay_loses_to():
    result, _ = forecast(series.rows(series.daily(800)))
    assert result.metrics["MAE"] < 0.5 * result.baseline["MAE"]
    assert "The model beats" in logs.remarks("log.csv", "--time", "at", "--forecast")[0]
    with pytest.warns(UserWarning, match="no column became a feature"):
        replay("log.csv", "y", time="at")
    plain, *_ = logs.remarks("log.csv", "--time", "at")
    assert "The model loses to" in plain
    assert "--forecast" in plain


@pytest.mark.parametrize("horizon", [1, 5])
@pytest.mark.parametrize("changed", [3, 200])
def test_no_prediction_uses_a_target_within_the_horizon(horizon, changed):
    values = series.daily(250)
    other = values[:changed] + [y + 3 for y in values[changed:]]
    ours, theirs = (forecast(series.rows(v), horizon=horizon)[1] for v in (values, other))
    assert ours[: changed + horizon] == theirs[: changed + horizon]
    assert ours[changed + horizon] != theirs[changed + horizon]
    assert [bool(p) for p in ours[: horizon + 1]] == [False] * horizon + [True]


@pytest.mark.parametrize("options", [{}, {"model": time_series.HoltWinters(0.2, 0.01, 0.3, 24)}])
def test_a_log_that_ends_in_a_run_is_served_from_that_level(options):
    values = [y + 500 * (n >= 400) for n, y in enumerate(series.daily(451))]
    *rows, last = series.rows(values)
    forecast(rows, checkpoint="state", **options)
    assert Predictor("state").predict_one(last) == pytest.approx(last["y"], abs=10)


def test_the_baseline_looks_as_far_ahead_as_the_model():
    result, _ = forecast(series.rows([float(n) for n in range(200)]), horizon=4)
    assert result.baseline["MAE"] == 4


def test_each_key_is_a_series_of_its_own():
    one, other = (series.rows(series.daily(200, level=n), site=f"s{n}") for n in (0, 5000))
    _, together = forecast([*itertools.chain(*zip(one, other, strict=True))], key="site")
    assert together[1::2] == forecast(other, ignore="site")[1]


def test_whole_numbers_and_times_in_milliseconds_are_a_series_too():
    values = [round(y / 20) for y in series.daily(300)]
    rows = [{"at": 1_704_067_200_000 + 3_600_000 * n, "y": y} for n, y in enumerate(values)]
    assert forecast(rows)[1] == forecast(series.rows(values))[1]


@pytest.mark.parametrize("options", [{}, {"horizon": 3, "compare": True}])
def test_a_replay_resumed_in_an_outage_is_the_same(options):
    rows = series.rows(series.with_outages(series.daily(1300), [1095], 20))
    whole = forecast(rows, **options)
    forecast(rows[:1100], checkpoint="state", **options)
    assert forecast(rows, checkpoint="state", **options) == whole


@pytest.mark.parametrize("cell", ["", "inf"])
def test_a_row_without_a_value_keeps_the_season_of_a_model_that_counts_rows(cell):
    rows = series.rows([cell if n % 50 == 49 else y for n, y in enumerate(series.daily(800))])
    model = time_series.HoltWinters(0.2, 0.01, 0.3, seasonality=24)
    assert forecast(rows, model=model, skip="300..305")[0].metrics["MedianAE"] < 1.5


@pytest.mark.parametrize("model", ["tree", logs.linear()])
def test_another_regressor_can_learn_the_change(model):
    result, _ = forecast(series.rows(series.daily(600)), model=model)
    assert result.metrics["MAE"] < result.baseline["MAE"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "needs --time"),
        ({"forecast": False, "horizon": 2}, "--horizon needs --forecast"),
        ({"horizon": 0}, "at least 1"),
        ({"horizon": 10**6}, "to 1000"),
        ({"task": "binary"}, "for quantities"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        forecast(series.rows(series.daily(50)), **options)


def test_a_time_in_two_columns_is_written_and_skipped_as_one():
    rows = [
        {"day": r["at"][:10], "clock": r["at"][11:], "y": r["y"]}
        for r in series.rows(series.daily(72))
    ]
    result, _ = forecast(rows, time="day,clock", skip="2024-01-02..2024-01-02", report="r.html")
    assert logs.read("out.csv")[1]["time"] == "2024-01-01 01:00:00"
    assert result.reasons == {"skipped": 24}


@pytest.mark.parametrize("pattern", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_times_that_are_digits_alone_are_read_as_dates(pattern):
    rows = series.rows(series.daily(300))
    digits = [row | {"at": series.hour(n).strftime(pattern)} for n, row in enumerate(rows)]
    assert forecast(digits)[1] == forecast(rows)[1]


def test_a_counter_that_starts_like_a_month_stays_a_number():
    rows = [{"at": 201_601 + n, "y": y} for n, y in enumerate(series.daily(300))]
    assert all(forecast(rows)[1][1:])


def test_several_rows_for_each_time_ask_for_a_key():
    rows = [row for shop in ("a", "b") for row in series.rows(series.daily(100), shop=shop)]
    rows.sort(key=lambda row: row["at"])
    with pytest.warns(UserWarning, match='such as --key "shop"'):
        forecast(rows)
    assert not forecast(rows, key="shop")[0].warnings


def test_the_season_goes_by_the_clock_that_the_times_were_written_on():
    start = datetime.datetime(2024, 3, 10, tzinfo=datetime.UTC)
    times = [start + datetime.timedelta(hours=n) for n in range(24 * 24)]
    local = [time.astimezone(ZoneInfo("Europe/Berlin")) for time in times]
    rows = [{"at": t.isoformat(), "y": 100.5 + 800 * (8 <= t.hour < 18) + t.day % 3} for t in local]
    pairs = zip(forecast(rows)[1][-72:], rows[-72:], strict=True)
    assert max(abs(float(prediction) - row["y"]) for prediction, row in pairs) < 20
