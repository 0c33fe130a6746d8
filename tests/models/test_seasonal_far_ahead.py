"""Forecasts and intervals many steps ahead, against the law that made the series."""

import datetime
import itertools
import math
import random
import statistics

import pytest

from online_curriculum import CurriculumForecaster, models
from online_curriculum.replay import replay
from online_curriculum.serving import Predictor
from tests import series

DAY, WEEK, YEAR = 24, 7 * 24, 365 * 24


def hours_in(time):
    return (time - series.START) / datetime.timedelta(hours=1)


def daily(time):
    return 100 + 30 * math.sin((time.hour + time.minute / 60) * math.pi / 12)


def weekend(time):
    return time.weekday() > 4


def weekly(time):
    return daily(time) - 50 * weekend(time)


def office(time):
    return 20 + 100 * (9 <= time.hour < 18 and not weekend(time))


def yearly(time):
    return 300 + 100 * math.sin(time.timetuple().tm_yday * math.tau / 365)


def every(step, hours):
    return [series.hour(n * step) for n in range(round(hours / step))]


def ahead(times, law, steps, *, noise=2.0):
    """For the last so many times: the mean error, the coverage and the mean width."""
    rng, model = random.Random(0), CurriculumForecaster(models.forecaster())
    values = [law(time) + rng.gauss(0, noise) for time in times]
    for time, y in zip(times[:-steps], values, strict=False):
        model.learn_one(y, {"at": time})
    xs, true = [{"at": time} for time in times[-steps:]], values[-steps:]
    forecasts, intervals = model.forecast(steps, xs), model.forecast(steps, xs, with_interval=True)
    return (
        statistics.mean(abs(y - said) for y, said in zip(true, forecasts, strict=True)),
        statistics.mean(y in interval for y, interval in zip(true, intervals, strict=True)),
        statistics.mean(interval.width for interval in intervals),
    )


LONG_SEASONS = {
    "weekends": (every(1, 10 * WEEK), weekly, WEEK),
    "weekends, in the fourth week": (every(1, 4 * WEEK), weekly, WEEK),
    "weekends, by quarter hours": (every(1 / 4, 6 * WEEK), weekly, 4 * WEEK),
    "weekends, with a trend": (every(1, 12 * WEEK), lambda t: weekly(t) + hours_in(t) / 20, WEEK),
    "weekends, after a step": (
        every(1, 12 * WEEK),
        lambda t: weekly(t) + 40 * (hours_in(t) > 9.5 * WEEK),
        WEEK,
    ),
    "office hours": (every(1, 10 * WEEK), office, WEEK),
    "a month": (every(DAY, 2 * YEAR), lambda t: 100 + 3 * t.day, 60),
    "a year": (every(DAY, 3.5 * YEAR), yearly, 180),
    "a year and weekends": (every(DAY, 3.5 * YEAR), lambda t: yearly(t) + 30 * weekend(t), 180),
    "a year of weekdays": ([t for t in every(DAY, 4 * YEAR) if not weekend(t)], yearly, 130),
}


@pytest.mark.parametrize("name", LONG_SEASONS)
def test_a_longer_season_is_forecast_about_as_well_as_by_copying_it(name):
    error, coverage, width = ahead(*LONG_SEASONS[name])
    assert error < 3
    assert coverage > 0.9
    assert width < 50


def test_a_day_a_week_and_a_year_add_up():
    error, coverage, _ = ahead(every(3, 2.5 * YEAR), lambda t: yearly(t) + weekly(t), 8 * 90)
    assert error < 5
    assert coverage > 0.9


def test_an_old_season_is_not_copied_after_a_step():
    error, _, _ = ahead(every(1, 600), lambda t: daily(t) + 200 * (hours_in(t) > 400), DAY)
    assert error < 5


def test_uneven_times_have_a_narrow_interval():
    rng = random.Random(1)
    hours = itertools.accumulate(rng.expovariate(2) for _ in range(2500))
    error, coverage, width = ahead(list(map(series.hour, hours)), daily, 96, noise=1)
    assert error < 1.5
    assert coverage > 0.9
    assert width < 12


@pytest.mark.parametrize(("readings", "seconds"), [(3, 1), (3, 60), (6, 5)])
@pytest.mark.parametrize("law", [daily, lambda t: 100 + hours_in(t) / 4], ids=["season", "trend"])
def test_readings_that_come_in_bursts_have_a_narrow_interval(readings, seconds, law):
    times = [series.hour(n + k * seconds / 3600) for n in range(500) for k in range(readings)]
    error, coverage, width = ahead(times, law, 50 * readings, noise=1)
    assert error < 2
    assert coverage > 0.9
    assert width < 25


def test_two_hours_a_day_are_no_burst():
    times = [time for time in every(1 / 4, 60 * DAY) if 11 <= time.hour < 13]
    error, _, _ = ahead(times, lambda time: 100 + 20 * (time.hour - 11) + time.minute, 16)
    assert error < 3


@pytest.mark.parametrize(
    ("times", "growth", "steps"),
    [
        ([datetime.datetime(2015 + n // 12, n % 12 + 1, 1) for n in range(96)], 1.02, 12),
        (every(DAY, YEAR), 1.005, 30),
        (every(1, 1500), 1.001, WEEK),
    ],
    ids=["months", "days", "hours"],
)
def test_growth_by_a_steady_percentage_compounds(times, growth, steps):
    true = {time: 100 * growth**n for n, time in enumerate(times)}
    error, coverage, _ = ahead(times, true.get, steps, noise=1)
    assert error < 0.01 * true[times[-1]]
    assert coverage > 0.9


def test_growth_compounds_without_any_season():
    years = [datetime.datetime(1970 + n, 1, 1) for n in range(40)]
    error, coverage, _ = ahead(years, lambda time: 100 * 1.08 ** (time.year - 1970), 6, noise=5)
    assert error < 90
    assert coverage > 0.8


def test_a_trend_is_not_taken_for_a_season_when_the_first_day_ends():
    rng, model, errors = random.Random(0), models.forecaster(), []
    for n, time in enumerate(every(1 / 12, 2.5 * DAY)):
        y = 100 + 0.1 * n + rng.gauss(0, 0.2)
        errors.append(abs(y - model.forecast(1, [{"at": time}])[0]))
        model.learn_one(y, {"at": time})
    assert max(errors[20:]) < 1.5


@pytest.mark.filterwarnings("ignore:.*the times start again")
@pytest.mark.parametrize("years", [[2042], [2025], [2042, 2204]])
def test_a_mistyped_year_does_not_become_the_clock(years, tmp_path):
    times = every(1, 500)
    rows = [[time, daily(time)] for time in times]
    for row, year in zip(rows[300:], years, strict=False):
        row[0] = row[0].replace(year=year)
    (tmp_path / "log.csv").write_text("at,y\n" + "".join(f"{at},{y}\n" for at, y in rows))
    replay(tmp_path / "log.csv", "y", time="at", forecast=True, checkpoint=tmp_path / "model")
    forecast = Predictor(tmp_path / "model").predict_one({"at": str(series.hour(500))})
    assert forecast == pytest.approx(daily(series.hour(500)), abs=1)


def test_a_second_time_after_a_long_gap_moves_the_clock():
    model, later = models.forecaster(), [series.hour(2 * YEAR + n) for n in range(3)]
    for time in every(1, 500) + later[:2]:
        model.learn_one(daily(time), {"at": time})
    assert models.steps_until(model, {"at": later[2]}) == 1


def test_growth_does_not_run_away_in_a_long_outage():
    forecaster = CurriculumForecaster(models.forecaster())
    for step in range(150):
        forecaster.learn_one(100 * 1.03**step)
    foreseen = forecaster.forecast(601)[-1]
    for _ in range(600):
        forecaster.learn_one(-9999.0)
    assert forecaster.forecast(1)[0] < 3 * foreseen
