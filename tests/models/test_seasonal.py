import datetime
import math
import pickle
import random
from zoneinfo import ZoneInfo

import pytest

from online_curriculum import CurriculumForecaster, models
from tests import series


def hourly(n):
    return {"at": series.hour(n)}


def test_times_show_it_the_season():
    profile = random.Random(0).choices(range(100), k=24)
    values = [profile[n % 24] + noise for n, noise in enumerate(series.daily(1500, swing=0))]
    assert series.error(models.forecaster(), values, first=500, features=hourly) < 3
    assert series.error(models.forecaster(), values, first=500) > 15


def test_gaps_repeats_and_uneven_times_do_not_lose_the_season():
    rng, true = random.Random(0), series.daily(2000)
    hours = sorted(rng.choices(range(2000), k=1500))
    values = [true[n] for n in hours]
    error = series.error(
        models.forecaster(), values, first=500, features=lambda n: hourly(hours[n])
    )
    assert error < 2


def test_one_corrupt_time_does_no_lasting_harm():
    def features(n):
        return hourly({600: 1e6, 700: -1e6}.get(n, n))

    assert series.error(models.forecaster(), series.daily(900), first=710, features=features) < 1.5


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_does_not_matter(unit):
    values = series.daily(300)
    scaled = series.error(models.forecaster(), [unit * y for y in values], features=hourly)
    assert scaled / unit == pytest.approx(
        series.error(models.forecaster(), values, features=hourly), rel=1e-6
    )


def test_other_columns_help():
    rng = random.Random(0)
    xs = [{"load": rng.gauss(0, 1e3), "mode": rng.choice("ab")} for _ in range(2000)]
    values = [x["load"] / 100 + 15 * (x["mode"] == "a") for x in xs]
    assert series.error(models.forecaster(), values, first=1000, features=xs.__getitem__) < 2


def test_forecasting_changes_nothing_and_goes_on_by_the_interval():
    model = models.forecaster()
    series.error(model, series.daily(1000), features=hourly)
    before = pickle.dumps(model)
    ahead = model.forecast(24)
    assert ahead == model.forecast(24, [hourly(n) for n in range(1000, 1024)])
    assert ahead == pytest.approx(series.daily(1024)[1000:], abs=5)
    assert pickle.dumps(model) == before


def test_its_state_grows_with_use():
    model = models.forecaster()
    series.error(model, series.daily(40), first=1, features=lambda n: hourly(n / 60))
    assert len(pickle.dumps(model)) < 30_000


def test_the_blend_can_learn_the_change():
    assert series.error(models.forecaster("blend"), series.daily(900), features=hourly) < 1.6


def test_a_constant_series_is_forecast_exactly():
    assert series.error(models.forecaster(), [7.5] * 200, first=1, features=hourly) == 0


def trained(times, law, *, noise=1.0, gate=False, features=lambda time: {}):
    rng, model = random.Random(0), models.forecaster()
    model = CurriculumForecaster(model) if gate else model
    for time in times:
        model.learn_one(law(time) + rng.gauss(0, noise), {"at": time, **features(time)})
    return model


def at(model, time, **features):
    return model.forecast(1, [{"at": time, **features}])[0]


def days(count):
    return [series.hour(24 * n) for n in range(count)]


def wave(time):
    return 100 + 20 * math.sin((time.hour + time.minute / 60) * math.pi / 12)


def test_a_weekend_without_rows_leaves_monday_in_place():
    weekdays = [day for day in days(300) if day.weekday() < 5]
    model = trained(weekdays, lambda day: 150 if day.weekday() == 0 else 100)
    assert at(model, series.hour(24 * 301)) == pytest.approx(150, abs=3)


@pytest.mark.parametrize(
    "hours",
    [
        [n / 3600 for n in range(10)] + list(range(1, 400)),
        list(range(300)) + [300 + n / 12 for n in range(300)],
        [n / 12 for n in range(1200)] + list(range(100, 200)),
    ],
    ids=["start-up readings", "denser", "sparser"],
)
def test_the_season_stays_in_place_when_the_rate_of_sampling_changes(hours):
    model = trained(map(series.hour, hours), wave)
    future = [series.hour(math.ceil(hours[-1]) + n) for n in range(1, 25)]
    assert [at(model, time) for time in future] == pytest.approx(list(map(wave, future)), abs=4)


def test_a_forecast_for_one_far_time_is_the_same_as_along_the_way():
    model = trained(map(series.hour, range(500)), wave)
    one_by_one = [at(model, series.hour(500 + n)) for n in range(30)]
    assert one_by_one == pytest.approx(model.forecast(30))


@pytest.mark.parametrize("day", [1, 15, "last"])
def test_it_learns_a_day_of_the_month_behind_the_gate(day):
    def law(time):
        is_last = (time + datetime.timedelta(1)).day == 1
        return 600 if time.day == day or (day == "last" and is_last) else 200

    model = trained(days(730), law, noise=10, gate=True)
    future = days(790)[730:]
    assert [at(model, time) for time in future] == pytest.approx(list(map(law, future)), rel=0.2)


def test_it_learns_a_job_of_one_sample_a_day_behind_the_gate():
    times = [series.hour(n / 4) for n in range(96 * 15)]
    model = trained(times, lambda time: 90 if (time.hour, time.minute) == (6, 0) else 10, gate=True)
    assert at(model, series.hour(24 * 15 + 6)) == pytest.approx(90, rel=0.15)
    assert at(model, series.hour(24 * 15 + 6.25)) == pytest.approx(10, abs=4)


def test_it_follows_summer_time_and_converts_a_time_from_another_zone():
    start = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
    berlin = ZoneInfo("Europe/Berlin")
    times = [(start + datetime.timedelta(hours=n)).astimezone(berlin) for n in range(24 * 33)]
    model = trained(times, lambda time: 900 if 8 <= time.hour < 18 else 100)
    opening = datetime.datetime(2024, 4, 3, 8, tzinfo=berlin)
    assert at(model, opening) == pytest.approx(900, abs=10)
    assert at(model, opening.astimezone(ZoneInfo("Asia/Tokyo"))) == at(model, opening)


def test_a_season_may_grow_with_the_level():
    def law(month):
        return (100 + 24 * (month.year - 2000) + 2 * month.month) * (1.5 if month.month == 7 else 1)

    months = [datetime.date(2000 + n // 12, n % 12 + 1, 1) for n in range(132)]
    forecasts = trained(months[:120], law).forecast(12)
    assert forecasts == pytest.approx(list(map(law, months[120:])), rel=0.05)


def test_a_counter_keeps_its_rate_through_a_restart():
    model = models.forecaster()
    for n in range(520):
        model.learn_one(3000 * (n % 500) + 5e6 * (n < 500) + n % 7, hourly(n / 60))
    assert model.forecast(100)[-1] == pytest.approx(3000 * 119, rel=0.05)


def test_a_steady_trend_has_a_useful_interval_far_ahead():
    def law(time):
        return 200 + 0.1 * (time - series.START) / datetime.timedelta(hours=1)

    model = trained(map(series.hour, range(720)), law, noise=2, gate=True)
    [interval] = model.forecast(1, [hourly(1440)], with_interval=True)
    assert law(series.hour(1440)) in interval
    assert interval.width < 120


@pytest.mark.parametrize(("off", "on"), [(0, 1), ("none", "sale")])
def test_a_feature_that_is_known_ahead_counts_at_any_horizon(off, on):
    promoted = set(random.Random(1).sample(days(500), 30))
    model = trained(
        days(500),
        lambda day: 100 + 150 * (day in promoted),
        features=lambda day: {"promotion": on if day in promoted else off},
    )
    assert at(model, series.hour(24 * 530), promotion=on) == pytest.approx(250, abs=10)
    assert at(model, series.hour(24 * 530), promotion=off) == pytest.approx(100, abs=5)


def test_a_wild_feature_cannot_throw_a_forecast_far_from_what_the_series_has_done():
    model = trained(
        days(300), lambda day: 8 + day.day / 30, noise=0.01, features=lambda d: {"a": d.day}
    )
    assert 7 < at(model, series.hour(24 * 300), a=1e6) < 10


def test_a_series_that_was_never_negative_has_no_negative_forecast_or_interval():
    model = CurriculumForecaster(models.forecaster())
    for n in range(100):
        model.learn_one(100 - n + n % 3, hourly(n))
    assert min(one.lower for one in model.forecast(50, with_interval=True)) == 0
    assert min(model.forecast(50)) == min(model.model.forecast(50)) == 0
    for n in range(100, 110):
        model.learn_one(100 - n + n % 3, hourly(n))
    assert model.forecast(10)[-1] < -10
