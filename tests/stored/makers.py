"""Each kind of stored data, made from the first `count` of one fixed series of events.

`python -m tests.stored.makers tests/stored/vN` stores them for a new format version, and those of
`states`, `since_2` and `since_3` beside it. A released version's files are never made again, and
the series never changes: they stand for what users have.
"""

import asyncio
import contextlib
import csv
import json
import pickle
import random
import sys
from pathlib import Path

from river import linear_model, preprocessing

from online_curriculum import (
    CurriculumClassifier,
    CurriculumRegressor,
    _store,
    checkpoint,
    difficulty,
    pacing,
    teachers,
)
from online_curriculum.brokers import Message, Source, consume
from online_curriculum.replay import replay
from online_curriculum.spark import _columns, _job
from online_curriculum.spark._keyed import Keyed

# The data is stored in the middle of this burst, so that every gate holds events.
BURST = range(1060, 1130)
STORED, ALL = 1100, 1600


def rows(count):
    rng = random.Random(0)
    for step in range(count):
        a, b = round(rng.uniform(-1, 1), 3), round(rng.uniform(-1, 1), 3)
        fault = 50 if step in BURST or step % 97 == 50 else 0
        yield {"step": step, "a": a, "b": b, "y": round(2 * a - b + fault, 3)}


def new_learners():
    def regressor(teacher, *arguments, **options):
        model = linear_model.LinearRegression(teacher, intercept_lr=teachers.AnnealedRate())
        return CurriculumRegressor(preprocessing.StandardScaler() | model, *arguments, **options)

    return [
        CurriculumClassifier(linear_model.LogisticRegression(teachers.Cocob())),
        regressor(teachers.Momentum()),
        regressor(teachers.Nesterov(), pacing.Root(), capacity=50),
        regressor(teachers.AdaGrad(), pacing.SelfPaced(growth=1.01), scale="minmax", capacity=50),
        regressor(
            teachers.GradientDescent(),
            pacing.Annealing(),
            difficulty=difficulty.Distance(),
            capacity=50,
        ),
        regressor(
            teachers.AnnealedGradientDescent(),
            pacing.Competence(0.5, 0),
            difficulty=difficulty.Variance(),
            capacity=50,
        ),
    ]


def teach(learner, count):
    for row in list(rows(count))[learner.stats.seen :]:
        y = row["y"]
        if isinstance(learner, CurriculumClassifier):
            y = (2 * row["a"] > row["b"]) != (row["step"] in BURST)
        learner.learn_one({"a": row["a"], "b": row["b"]}, y)
    return learner


# Each maker goes on from its file if that exists, rewrites it, and returns its learners.


def pickled(path, count):
    learners = pickle.loads(path.read_bytes()) if path.exists() else new_learners()
    path.write_bytes(pickle.dumps([teach(learner, count) for learner in learners]))
    return learners


def saved(path, count):
    learner = teach(checkpoint.load(path) if path.exists() else new_learners()[1], count)
    checkpoint.save(learner, path)
    return [learner]


def replayed(path, count):
    with open("log.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, ["step", "a", "b", "y"])
        writer.writeheader()
        writer.writerows(rows(count))
    options = {"time": "step", "delay": 5, "report": "report.html"}
    result = replay("log.csv", "y", checkpoint=path, **options)
    for extra in ("log.csv", "report.html", f"{path}.lock"):
        Path(extra).unlink(missing_ok=True)
    return [result.learner]


def consumed(path, count):
    class Rows(Source):
        async def open(self, progress):
            self.left = list(rows(count))[progress.positions.get("rows", -1) + 1 :]

        async def fetch(self):
            batch, self.left = self.left, []
            return [Message("rows", row["step"], row) for row in batch] or None

    learner = asyncio.run(consume(Rows(), "y", checkpoint=path, ignore=["step"]))
    for extra in path.parent.glob(f"{path.name}.*"):
        extra.unlink()
    return [learner]


def spark_state(path, count):
    first = _job.first_state(new_learners()[1])
    state = path.read_bytes() if path.exists() else first
    types = {"key": "string", "step": "long", "a": "double", "b": "double", "y": "double"}
    job = _job.Job(
        first_state=first,
        columns=_columns.choose(types, first, "key", "step", "y", None),
        omits_missing=False,
        rejects_late=True,
        idle_milliseconds=1,
    )
    keyed, start = Keyed(job, state), checkpoint.load(state).stats.seen
    keyed.take([json.dumps({"key": "k"} | row) for row in list(rows(count))[start:]])
    keyed.results()
    path.write_bytes(keyed.state())
    return [checkpoint.load(path)]


MAKERS = {
    "learners.pickle": pickled,
    "save.ckpt": saved,
    "replay.ckpt": replayed,
    "consume.ckpt": consumed,
    "spark.ckpt": spark_state,
}


def fingerprint(learners):
    """The counts and an answer of each learner, in one list of numbers."""
    numbers = []
    for learner in learners:
        stats, x = learner.stats, {"a": 0.25, "b": 0.75}
        numbers += [stats.seen, stats.learned, stats.held, stats.dropped, stats.competence]
        classifies = isinstance(learner, CurriculumClassifier)
        numbers.append(learner.predict_proba_one(x)[True] if classifies else learner.predict_one(x))
    return numbers


if __name__ == "__main__":
    from tests.stored import since_2, since_3, states

    states.store(f"{Path(sys.argv[1])}-states")
    since_2.store(f"{Path(sys.argv[1])}-since-2", since_2.MAKERS)
    since_2.store(f"{Path(sys.argv[1])}-since-3", since_3.MAKERS)
    Path(sys.argv[1]).mkdir()
    with contextlib.chdir(sys.argv[1]):
        held = {name: fingerprint(make(Path(name), STORED)) for name, make in MAKERS.items()}
        Path("contents.json").write_text(json.dumps(held, indent=1) + "\n")
        Path("keys.json").write_text(json.dumps(_store.KEYS, indent=1) + "\n")
