import pickle
import random

import pytest

from online_curriculum import models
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
    assert len(pickle.dumps(model)) < 4000


def test_the_blend_can_learn_the_change():
    assert series.error(models.forecaster("blend"), series.daily(900), features=hourly) < 1.6


def test_a_constant_series_is_forecast_exactly():
    assert series.error(models.forecaster(), [7.5] * 200, first=1, features=hourly) == 0
