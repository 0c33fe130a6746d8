"""A forecaster of format 3 opens with its seasons and its features, and keeps them."""

import array
import collections
import datetime
import math
import random
import statistics

import pytest
from river import linear_model, optim

from online_curriculum import models, teachers

START = datetime.datetime(2019, 3, 10)
HOUR, DAY = 3600, 86_400
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 31_557_600}


def at(seconds):
    return START + datetime.timedelta(seconds=seconds)


def weekly(time):
    return 200 + 50 * math.sin(time.hour * math.pi / 12) - 80 * (time.weekday() > 4)


def yearly(time):
    return 300 + 100 * math.sin(time.timetuple().tm_yday * math.tau / 365)


def both(time):
    return yearly(time) + 30 * (time.weekday() > 4)


def format_3(law, interval, count, weights=(), **more):
    """The state that format 3 stored after so many values, but for its regressor's weights."""
    rng, origin = random.Random(0), (START - models.EPOCH).total_seconds()
    values = [law(at(n * interval)) + rng.gauss(0, 2) for n in range(count)]
    usual, was_usual = {}, {}
    for name, period in PERIODS.items():
        if (points := round(period / interval)) < 2:
            continue
        usual[name] = known = array.array("d")
        for n, y in enumerate(values):
            point = round(n * interval / period * points) % points
            known.extend([math.nan] * (point + 1 - len(known)))
            was_usual[name] = was = known[point]
            known[point] = y if math.isnan(was) else was + 0.4 * (y - was)
    regressor = linear_model.LinearRegression(
        teachers.AdaGrad(0.1, epsilon=1.0), optim.losses.Absolute(), intercept_lr=0.0
    )
    regressor._weights.update(dict(weights))
    times = {"origin": origin, "latest": origin + (count - 1) * interval, "interval": interval}
    return {
        "regressor": regressor,
        "_recent": collections.deque(values, maxlen=60),
        "_calendar": times | {"first": {}, "usual": usual, "was_usual": was_usual},
        "_changes": count - 1,
        "_scale": statistics.mean(abs(values[-n] - values[-n - 1]) for n in range(1, 9)),
        "_last_x": {},
        "_moves": {},
    } | more


def opened(state):
    model = models.SeasonalForecaster.__new__(models.SeasonalForecaster)
    model.__setstate__(state)
    return model


@pytest.mark.parametrize("more", [0, 30, 120, 400])
@pytest.mark.parametrize(
    ("law", "interval", "count", "steps", "most"),
    [
        (weekly, HOUR, 1700, 336, 3),
        (yearly, DAY, 1500, 300, 5),
        (both, DAY, 1500, 300, 8),
        (yearly, 7 * DAY, 260, 52, 5),
        (yearly, HOUR, 20_000, 2400, 5),
    ],
    ids=["a week", "a year", "a year and a week", "a year of weeks", "a year of hours"],
)
def test_it_keeps_its_seasons(law, interval, count, steps, most, more):
    season = "week" if law is weekly else "year"
    model = opened(format_3(law, interval, count, {f"change by {season}": 1.0}))
    rng, times = random.Random(1), [at(n * interval) for n in range(count, count + more + steps)]
    for time in times[:more]:
        model.learn_one(law(time) + rng.gauss(0, 2), {"at": time})
    forecasts = zip(times[more:], model.forecast(steps), strict=True)
    assert statistics.mean(abs(law(time) - said) for time, said in forecasts) < most


def test_its_errors_do_not_grow_where_it_knows_the_season():
    series = models.series_of(opened(format_3(weekly, HOUR, 1700, {"change by week": 1.0})))
    assert max(growth for _, growth in series.error_growths([{}] * 168)) < 2


def test_it_keeps_what_its_features_do():
    state = format_3(
        lambda time: 100,
        DAY,
        400,
        {"change in heat": 1.0, "change in sky=sun": 0.5, "change in sky=rain": -0.5},
        _last_x={"heat": 20.0, "sky": "rain"},
        _moves={"heat": (399, 2.0), "sky=sun": (99, 1.0), "sky=rain": (99, 1.0)},
    )
    model, change = opened(state), state["_scale"]

    def effect(**features):
        return model.forecast(1, [features])[0] - model.forecast(1)[0]

    assert effect() == 0
    assert effect(heat=18.0) == pytest.approx(-change, rel=0.02)
    assert effect(sky="sun") == pytest.approx(change, rel=0.02)
    assert model.forecast(5, [{"heat": 19.0}] * 5)[-1] < model.forecast(5)[-1] - change / 4


@pytest.mark.parametrize("count", [14, 1700])
def test_its_times_are_not_taken_to_be_repeated(count):
    state = format_3(weekly, HOUR, count)
    if count < 16:  # The interval was not known yet.
        first = {state["_calendar"]["origin"] + n * HOUR: 200.0 for n in range(count)}
        state["_calendar"] |= {"first": first, "interval": 0.0, "usual": {}, "was_usual": {}}
    model = opened(state)
    assert not models.series_of(model).has_repeated_times
    model.learn_one(200.0, {"at": at(count * HOUR)})
    assert models.steps_until(model, {"at": at((count + 3) * HOUR)}) == 3
