"""Made-up series, for the tests of forecasting."""

import datetime
import math
import random

START = datetime.datetime(2024, 1, 1)


def daily(count, *, level=100.0, swing=20.0, seed=0):
    """Hourly values with a daily season, and noise of size 1."""
    rng = random.Random(seed)
    return [level + swing * math.sin(n * math.pi / 12) + rng.gauss(0, 1) for n in range(count)]


def hour(n):
    return START + datetime.timedelta(hours=n)


def rows(values, **others):
    return [{"at": str(hour(n)), **others, "y": y} for n, y in enumerate(values)]


def with_outages(values, starts, length=10):
    lost = {start + n for start in starts for n in range(length)}
    return [-9999.0 if n in lost else y for n, y in enumerate(values)]


def error(model, values, true=None, *, first=100, features=lambda n: None):
    """The mean error of the next forecast, on the sound values from `first` on."""
    errors = []
    for n, (y, real) in enumerate(zip(values, true or values, strict=True)):
        x = features(n)
        if n >= first and y == real:
            errors.append(abs(model.forecast(1, x and [x])[0] - y))
        model.learn_one(y, x)
    return sum(errors) / len(errors)
