"""Logs and models for the tests of replay and the command line."""

import contextlib
import csv
import io
import json
import math
import os
import random
import signal

from river import base, compose, linear_model, preprocessing

from online_curriculum.cli import main

SPIKE = -9999.0
KILL_AT = "ONLINE_CURRICULUM_TEST_KILL_AT"


def readings(count, *, spikes=0.05, seed=0):
    """Rows of `y = 2a - b + 5`, some of them spikes. `clean` is the target without them."""
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        a, b = rng.gauss(0, 1), rng.gauss(0, 1)
        clean = 2 * a - b + 5 + rng.gauss(0, 0.1)
        rows.append(
            {"a": a, "b": b, "y": SPIKE if rng.random() < spikes else clean, "clean": clean}
        )
    return rows


def plain(count, **options):
    return [{name: row[name] for name in "aby"} for row in readings(count, **options)]


def eventful(count):
    """Rows with a time, a key, a category, spikes, bad cells and missing targets."""
    rows = readings(count)
    for i, row in enumerate(rows):
        row |= {"at": 10 * i - 25 * (i % 7 == 3), "site": "NES"[i % 3], "shade": "rgb"[i % 5 % 3]}
        if i % 97 == 50:
            row["a"] = "12 kg"
        elif i % 41 == 20:
            row["y"] = ""
    return rows


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        if str(path).endswith(".jsonl"):
            file.writelines(json.dumps(row) + "\n" for row in rows)
            return path
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def remarks(log, *flags):
    """The sentences that the command prints between its table and the line on the engine."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(["replay", str(log), "--target", "y", *flags]) == 0
    _, *lines = out.getvalue().partition("\nEngine: ")[0].splitlines()
    return [line for line in lines if not line.startswith(" ")]


def linear():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def weights(learner):
    """Those of a linear model. The blend's predictions for some rows show as much of it."""
    model = learner.model[-1] if isinstance(learner.model, compose.Pipeline) else learner.model
    if not hasattr(model, "weights"):
        predict = getattr(model, "predict_proba_one", model.predict_one)
        rows = {"a": {"a": 1.0}, "b": {"a": -1.0, "b": 2.0, "shade": "r"}}
        return {name: predict(x) for name, x in rows.items()}, predict({})
    return model.weights, model.intercept


class Counter(base.Regressor):
    """Predicts how many events it has learned."""

    def __init__(self):
        self.count = 0

    def learn_one(self, x, y):
        self.count += 1

    def predict_one(self, x):
        return float(self.count)


class Diverged(Counter):
    def predict_one(self, x):
        return math.nan if self.count > 50 else 0.0


class Broken(Counter):
    def predict_one(self, x):
        return 1 / (self.count - 40)


class Mortal(linear_model.LinearRegression):
    """Sends its process the signal that the environment names, at that many events learned."""

    def learn_one(self, x, y, w=1.0):
        name, _, count = os.environ.get(KILL_AT, "").partition(":")
        if count and self.optimizer.n_iterations == int(count):
            os.kill(os.getpid(), getattr(signal, name))
        super().learn_one(x, y, w)


def mortal():
    return preprocessing.StandardScaler() | Mortal()
