"""Forecast a metric that has a daily rhythm, through the outages of its logger."""

import datetime
import math
import random

from online_curriculum import CurriculumForecaster, models

rng, start = random.Random(0), datetime.datetime(2024, 1, 1)
gated, bare = CurriculumForecaster(models.forecaster()), models.forecaster()
errors, last = {"gated": [], "bare": [], "last value": []}, None

for hour in range(24 * 60):
    x = {"time": start + datetime.timedelta(hours=hour)}
    load = 50 + 30 * math.sin(hour * math.pi / 12) + rng.gauss(0, 2)
    is_outage = hour % 300 > 294
    if last is not None and not is_outage:
        errors["gated"].append(abs(gated.forecast(1, [x])[0] - load))
        errors["bare"].append(abs(bare.forecast(1, [x])[0] - load))
        errors["last value"].append(abs(last - load))
    last = last if is_outage else load
    for model in (gated, bare):
        model.learn_one(-9999 if is_outage else load, x)

for name, misses in errors.items():
    print(f"{name} MAE: {sum(misses) / len(misses):.1f}")
print("The next six hours:", [round(load) for load in gated.forecast(6)])
