"""A seeded stream with faults, and what the tests compare."""

import csv
import random
import time

from river import linear_model, preprocessing

from online_curriculum import CurriculumRegressor, teachers
from online_curriculum.replay import replay

COLUMNS = ("sensor", "step", "a", "b", "y")
SCHEMA = "sensor string, step long, a double, b double, y double"
ROLES = {"key": "sensor", "order": "step", "target": "y"}
FAULT = -9999.0
# Only a broken run waits this long.
PATIENCE = 180


def new_learner(**options):
    model = linear_model.LinearRegression(teachers.Momentum(0.005, 2000, 0.5))
    return CurriculumRegressor(preprocessing.StandardScaler() | model, **options)


def readings(keys, steps):
    rng, rows = random.Random(0), []
    for step in range(steps):
        for key in range(keys):
            a, b = rng.gauss(0, 1), rng.gauss(5, 2)
            y = FAULT if (step + key) % 50 == 49 else key * a - b + rng.gauss(0, 0.1)
            rows.append((f"s{key}", step, a, b, y))
    return rows


def shuffled(rows):
    return random.Random(1).sample(rows, len(rows))


def write_csv(path, rows):
    """Spark passes over a name that starts with a dot, so it never reads half a file."""
    draft = path.with_name(f".{path.name}")
    with open(draft, "w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    draft.rename(path)


def replayed(folder, rows):
    """The learners by key that `replay --key` makes of `rows`."""
    write_csv(log := folder / "log.csv", rows)
    return replay(log, "y", key="sensor", ignore=["step"], model=new_learner()).learner


def fingerprint(learner):
    scaler, regression = learner.model.steps.values()
    return (
        regression.weights,
        regression.intercept,
        dict(scaler.means),
        dict(scaler.vars),
        # Replay cannot tell whose row it failed to read, so its keys count fewer as rejected.
        (learner.stats.learned, learner.stats.held, learner.stats.dropped, learner.stats.windows),
    )


def fingerprints(learners):
    return {key: fingerprint(learner) for key, learner in learners.items()}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result
