"""Models that record what reaches them, which shows how a log or a message was read."""

import json
import tempfile
import warnings
from datetime import datetime
from pathlib import Path

from river import base

from online_curriculum import models
from online_curriculum.replay import replay
from tests.brokers import helpers
from tests.replay import logs

# The features of each row that was predicted, with its target if that followed. The list is shared,
# so that a model still adds to it once it has been copied or loaded from a checkpoint.
EVENTS = []


class Recorder:
    def __init__(self):
        self.learned = []

    def learn_one(self, x, y):
        self.learned.append((x, y))
        EVENTS[-1] = x, y


class RecordingRegressor(Recorder, base.Regressor):
    def predict_one(self, x):
        EVENTS.append((x, None))
        return 0.0


class RecordingClassifier(Recorder, base.Classifier):
    _multiclass = True

    def predict_proba_one(self, x):
        EVENTS.append((x, None))
        return {}


class RecordingForecaster(models.SeasonalForecaster):
    """Our own kind of forecaster is the only model that is given a row's time."""

    def learn_one(self, y, x=None):
        EVENTS.append((x, y))

    def forecast(self, horizon, xs=None):
        return [0.0] * horizon


def recorder(task="regression"):
    """The options that hand each row to a recording model."""
    model = RecordingRegressor() if task == "regression" else RecordingClassifier()
    return {"task": task, "model": model, "gate": False}


def task_of(log, target="y", **options):
    """A model of one's own settles the task, so a built-in one is replayed to find it."""
    with warnings.catch_warnings(action="ignore"):
        return options.get("task") or replay(log, target, model="linear", **options).task


def records(path):
    return list(map(json.loads, Path(path).read_text("utf-8").splitlines()))


def cells_of(letter):
    return {name: cell for name, cell in letter.items() if not name.startswith("_oc_")}


def replayed(log, **options):
    """The events that this run predicts, and all that its predictions and dead letters hold."""
    EVENTS.clear()
    outputs = {"predictions": "predictions.jsonl", "dead_letter": "dead.jsonl"}
    options = recorder() | outputs | options
    replay(log, "y", **options)
    return EVENTS.copy(), *(records(options[name]) if options[name] else [] for name in outputs)


def cells(log, **options):
    """Each labelled row's cells. A skipped row has them all in its dead letter."""
    return list(map(cells_of, replayed(log, skip="1..", **options)[2]))


def timed(row, **options):
    """A row's features, and its time as our forecaster gets it."""
    model = Trained([row | {"y": 0.5}], model=RecordingForecaster(), gate=False, **options)
    x = dict(model.events[-1][0])
    [name] = [name for name, value in x.items() if isinstance(value, datetime)]
    time = x.pop(name)
    return x, time


class Trained:
    """A model that has replayed some rows, and consumes more from its checkpoint.

    `result` is that of the replay, and `events` has its rows as the model got them, (x, y).
    """

    def __init__(self, rows, **options):
        folder = Path(tempfile.mkdtemp(dir="."))
        log, self.path = logs.write(folder / "log.jsonl", rows), folder / "state"
        self.options = {k: v for k, v in options.items() if k in ("id", "time", "label_timeout")}
        if "model" not in options:
            options |= recorder(task_of(log, **options))
        EVENTS.clear()
        self.result = replay(log, "y", checkpoint=self.path, **options)
        self.events, self.sent = EVENTS.copy(), []

    def read(self, *messages):
        """The events that these messages give. The first that is rejected raises its reason."""
        self.sent += messages
        self.source, before = helpers.Listed(self.sent), len(helpers.letters(self.path))
        EVENTS.clear()
        # With a long sample, a new word among numbers stays a fault however often it comes.
        helpers.run(self.source, self.path, sample=1000, predictions="out", **self.options)
        if letters := helpers.letters(self.path)[before:]:
            raise Rejected(letters[0])
        return EVENTS.copy()

    def event(self, message):
        [event] = self.read(message)
        return event

    def x(self, message):
        return self.event(message)[0]

    def y(self, message):
        return self.event(message)[1]


class Rejected(Exception):
    def __init__(self, letter):
        super().__init__(letter["_oc_reason"])
        self.letter = letter
