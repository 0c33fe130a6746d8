import json
import pickle
import warnings
from pathlib import Path

import pytest
from river import base

from online_curriculum import cli
from online_curriculum._reading import Log, ReadOptions
from online_curriculum.replay import replay


class Recorder:
    """A model that keeps each row that it predicts, with its target if that follows."""

    def __init__(self):
        self.events = []

    def learn_one(self, x, y):
        self.events[-1] = x, y


class RecordingRegressor(Recorder, base.Regressor):
    def predict_one(self, x):
        self.events.append((x, None))
        return 0.0


class RecordingClassifier(Recorder, base.Classifier):
    _multiclass = True

    def predict_proba_one(self, x):
        self.events.append((x, None))
        return {}


def records(path):
    return list(map(json.loads, Path(path).read_text("utf-8").splitlines()))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Replays a log. Gives its rows as the model gets them, (x, y), and its bad rows' messages."""

    def read(log, target="y", **options):
        log = write(log) if isinstance(log, str | bytes) else log
        # A model of one's own settles the task, so a built-in one is replayed first to find it.
        with warnings.catch_warnings(action="ignore"):
            task = options.get("task") or replay(log, target, model="linear", **options).task
        model = RecordingRegressor() if task == "regression" else RecordingClassifier()
        outputs = {"predictions": "predictions.jsonl", "dead_letter": "dead.jsonl"}
        options |= {"task": task, "model": model, "gate": False}
        events = replay(log, target, **outputs, **options).learner.model.events
        lines = [prediction["line"] for prediction in records("predictions.jsonl")]
        results = list(zip(lines, events, strict=True))
        for letter in records("dead.jsonl"):
            line, reason = letter["_oc_line"], letter["_oc_reason"].removeprefix("invalid: ")
            results.append((line, f"line {line}: {reason}"))
        # The rows of several files have the same lines, and are in order already.
        if len(results) > len(events):
            results.sort(key=lambda result: result[0])
        return [result for _, result in results]

    return read


@pytest.fixture
def predictions():
    """Replays a log, and gives the rows of its file of predictions."""

    def predictions(log, **options):
        replay(log, "y", model="linear", predictions="predictions.jsonl", **options)
        return records("predictions.jsonl")

    return predictions


@pytest.fixture
def description(capsys):
    """Replays a log with the command, and gives all that it prints."""

    def description(log):
        assert cli.main(["replay", str(log), "--target", "y", "--model", "linear"]) == 0
        return "".join(capsys.readouterr())

    return description


@pytest.fixture
def resumes():
    """Checks that a run goes on from the position after any of its rows, and gives the rows."""

    def resumes(paths):
        options = ReadOptions(target="y")
        with Log(paths, options) as log:
            log.infer_schema()
            steps = [(row, pickle.dumps(log.position)) for row in log.rows()]
        rows = [row for row, _ in steps]
        for count, (_, position) in enumerate(steps, 1):
            with Log(paths, options, pickle.loads(position)) as log:
                assert list(log.rows()) == rows[count:]
        return rows

    return resumes
