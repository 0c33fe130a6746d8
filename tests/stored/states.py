"""Stored data in the states and with the settings that `makers` does not reach.

`v1-states` is the work of commit 17a10b8. With that tree unpacked in OLD and this one in NEW, it
was made from a third folder by `PYTHONPATH=OLD:NEW python -m tests.stored.states v1-states`.
As in `makers`, the series never change.
"""

import asyncio
import contextlib
import csv
import dataclasses
import json
import pickle
import random
import sys
from pathlib import Path

from river import linear_model, naive_bayes, preprocessing
from river.feature_extraction import BagOfWords

from online_curriculum import (
    AsyncGate,
    CurriculumClassifier,
    CurriculumRegressor,
    Gate,
    checkpoint,
    pacing,
    teachers,
)
from online_curriculum.brokers import Message, Source, consume
from online_curriculum.replay import replay
from tests.stored import makers

RUN = range(150, 220)
OPENING, EARLY, IN_RUN, ALL = 12, 60, 190, 600


def events(fault, count):
    """Features, a quantity and a class."""
    rng = random.Random(0)
    for step in range(count):
        a, b = round(rng.gauss(0, 1), 2), round(rng.gauss(0, 1), 2)
        x, y, label = {"a": a, "b": b}, round(2 * a - b, 2), 2 * a > b
        if fault in ("run", "text") and step in RUN:
            y, label = y + 50, not label
        if fault == "text":
            x = f"{'good fine' if 2 * a > b else 'bad poor'} {rng.choice(['so', 'very'])}"
        if fault == "wild" and step % 41 == 3:
            x["a"] = round(rng.uniform(300, 600), 2)
        if fault == "marker" and step % 9 == 8 and step > 35:
            x["b"], y = 999.0, y + 9
        if fault == "pocket":
            x["open"] = float(step > 35 and step % 11 == 0)
            y += 60 * x["open"]
        yield x, y, label


def size(x, y):
    return min(1.0, abs(y) / 100)


class Counting(CurriculumRegressor):
    """Has attributes of its own, and a callback that refers back to it."""

    def __init__(self, model):
        super().__init__(model, capacity=30)
        self.name, self._drops = "mine", 0
        self.on_drop = self.count

    def count(self, event, reason):
        self._drops += 1


def regression():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def regressor(*arguments, **options):
    return lambda: CurriculumRegressor(regression(), *arguments, **options)


def classifier():
    return CurriculumClassifier(preprocessing.StandardScaler() | linear_model.LogisticRegression())


def text_classifier():
    return CurriculumClassifier(BagOfWords() | naive_bayes.MultinomialNB())


# As in `makers`, each maker goes on from its file if that exists, and returns its learners.


def pickled(new, fault):
    def make(path, count):
        one = pickle.loads(path.read_bytes()) if path.exists() else new()
        for x, y, label in list(events(fault, count))[one.stats.seen :]:
            if isinstance(one, AsyncGate):
                asyncio.run(one.put(x, y))
            elif isinstance(one, Gate):
                one.offer(x, y, tag="mine", w=2.0)
            else:
                one.predict_one(x)
                one.learn_one(x, label if isinstance(one, CurriculumClassifier) else y)
        path.write_bytes(pickle.dumps(one))
        return [one]

    return make


def rows(count, classifies):
    for step, (x, y, label) in enumerate(events("run", count)):
        target = ["no", "yes"][label] if classifies else y
        yield x | {"shop": "pq"[step % 2], "y": target}


def replayed(classifies=False, is_interrupted=False, **options):
    def make(path, count):
        log = list(rows(count, classifies))
        stops = is_interrupted and count < ALL
        with open("log.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, log[0])
            writer.writeheader()
            writer.writerows(log + stops * [log[0] | {"a": "broken"}])
        with contextlib.suppress(*[ValueError] * stops):
            replay(
                "log.csv", "y", checkpoint=path, checkpoint_every=count, bad_rows="stop", **options
            )
        for name in ("log.csv", "report.html", f"{path}.lock"):
            Path(name).unlink(missing_ok=True)
        return opened(path)

    return make


def consumed(classifies=False, **options):
    def make(path, count):
        class Rows(Source):
            async def open(self, progress):
                start = progress.positions.get("rows", -1) + 1
                self.left = list(enumerate(rows(count, classifies)))[start:]

            async def fetch(self):
                batch, self.left = self.left, []
                return [Message("rows", offset, row) for offset, row in batch] or None

        learner = asyncio.run(consume(Rows(), "y", checkpoint=path, sample=10, **options))
        for extra in path.parent.glob(f"{path.name}.*"):
            extra.unlink()
        return [learner]

    return make


# Each file's maker, and after how many events it is stored.
MAKERS = {
    "untrained.pickle": (pickled(regressor(), "run"), 0),
    "opening.pickle": (pickled(regressor(), "wild"), OPENING),
    "classifier-opening.pickle": (pickled(classifier, "wild"), OPENING),
    "lead.pickle": (pickled(regressor(), "marker"), EARLY),
    "pocket.pickle": (pickled(regressor(), "pocket"), 90),
    "tails.pickle": (pickled(classifier, "wild"), 131),
    "value-quarantine.pickle": (pickled(regressor(pacing.Adaptive()), "run"), IN_RUN),
    "label-quarantine.pickle": (pickled(classifier, "run"), IN_RUN),
    "wait.pickle": (pickled(regressor(pacing.Adaptive(wait=50)), "run"), EARLY),
    "own-score.pickle": (pickled(regressor(difficulty=size), "run"), IN_RUN),
    "text.pickle": (pickled(text_classifier, "text"), EARLY),
    "subclass.pickle": (pickled(lambda: Counting(regression()), "run"), IN_RUN),
    "fixed-warmup.pickle": (pickled(regressor(pacing.Root()), "run"), OPENING),
    "gate.pickle": (pickled(lambda: Gate(size), "run"), IN_RUN),
    "unscaled-gate.pickle": (
        pickled(lambda: Gate(size, pacing.Competence(0.02, 0.1), scale=None), "run"),
        EARLY,
    ),
    "async.pickle": (pickled(lambda: AsyncGate(Gate(size), window_seconds=0.02), "run"), OPENING),
    "replay-classes.ckpt": (replayed(classifies=True, report="report.html", delay=3), IN_RUN),
    "replay-keys.ckpt": (replayed(key="shop", pacing=pacing.Adaptive(wait=50)), EARLY),
    "replay-no-gate.ckpt": (replayed(gate=False, teacher="nesterov"), EARLY),
    "replay-interrupted.ckpt": (replayed(is_interrupted=True, pacing=pacing.Adaptive()), IN_RUN),
    "replay-model.ckpt": (
        replayed(model=regressor(pacing.Adaptive())(), ignore=["shop"]),
        EARLY,
    ),
    "consume-opening.ckpt": (consumed(pacing=pacing.Adaptive()), OPENING),
    "consume-classes.ckpt": (consumed(classifies=True, teacher=teachers.AdaGrad()), IN_RUN),
    "spark-opening.ckpt": (makers.spark_state, OPENING),
}


def opened(path):
    found = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else checkpoint.load(path)
    if isinstance(found, dict):
        return list(found.values())
    return found if isinstance(found, list) else [found]


def contents(one):
    """What every later release must find: the counts, the held events and the model's answer."""
    # Each release runs this, and the first had no `held`.
    events = one.held if hasattr(one, "held") else getattr(one, "_gate", one)._ledger.held.values()
    held = [[e.index, e.x, e.y, e.kwargs] for e in events]
    found = {"stats": dataclasses.asdict(one.stats), "held": held, "answer": None}
    if isinstance(one, CurriculumRegressor):
        found["answer"] = one.model.predict_one({"a": 0.25, "b": 0.75})
    elif isinstance(one, CurriculumClassifier):
        is_text = isinstance(getattr(one.model, "_last_step", None), naive_bayes.MultinomialNB)
        answer = one.model.predict_proba_one("so good" if is_text else {"a": 0.25, "b": 0.75})
        found["answer"] = answer[True]
    return found


def store(folder):
    Path(folder).mkdir()
    with contextlib.chdir(folder):
        lines = [
            f'"{name}": {json.dumps(list(map(contents, make(Path(name), count))))}'
            for name, (make, count) in MAKERS.items()
        ]
        Path("contents.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    from tests.stored import states  # So that pickles name this module, and not `__main__`.

    states.store(sys.argv[1])
