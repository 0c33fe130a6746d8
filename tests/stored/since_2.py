"""The kinds of stored data that format 1 did not have. `makers` stores them in `vN-since-2`."""

import asyncio
import contextlib
import datetime
import json
import pickle
from pathlib import Path

from river import linear_model, multioutput, time_series

from online_curriculum import (
    CurriculumForecaster,
    CurriculumMultiTargetRegressor,
    checkpoint,
    models,
)
from online_curriculum.brokers import consume
from online_curriculum.replay import replay
from tests.brokers.helpers import Listed
from tests.stored.makers import STORED, rows

START = datetime.datetime(2024, 1, 1)


def forecasters(path, count):
    new = [CurriculumForecaster(m) for m in (models.forecaster(), time_series.HoltWinters(0.3))]
    learners = pickle.loads(path.read_bytes()) if path.exists() else new
    for learner in learners:
        for row in list(rows(count))[learner.stats.seen :]:
            learner.learn_one(row["y"], {"at": START + datetime.timedelta(hours=row["step"])})
    path.write_bytes(pickle.dumps(learners))
    return learners


def several_targets(path, count):
    new = CurriculumMultiTargetRegressor(
        multioutput.RegressorChain(linear_model.LinearRegression())
    )
    learner = checkpoint.load(path) if path.exists() else new
    for row in list(rows(count))[learner.stats.seen :]:
        learner.learn_one({"a": row["a"]}, {"b": row["b"], "y": row["y"]})
    checkpoint.save(learner, path)
    return [learner]


def halves(count):
    """Each label comes five rows after its features."""
    whole = list(rows(count + 5))
    for step, row in enumerate(whole):
        yield {"id": step, "a": row["a"], "b": row["b"]}
        if step >= 5:
            yield {"id": step - 5, "y": whole[step - 5]["y"]}


def replayed(path, messages, **options):
    Path("log.jsonl").write_text("".join(json.dumps(message) + "\n" for message in messages))
    learner = replay("log.jsonl", "y", checkpoint=path, **options).learner
    for extra in ("log.jsonl", f"{path}.lock"):
        Path(extra).unlink(missing_ok=True)
    return [learner]


def consumed(path, count):
    learner = asyncio.run(consume(Listed(halves(count)), "y", checkpoint=path, id="id"))
    for extra in path.parent.glob(f"{path.name}.*"):
        extra.unlink()
    return [learner]


MAKERS = {
    "forecasters.pickle": forecasters,
    "targets.ckpt": several_targets,
    "forecast.ckpt": lambda path, n: replayed(path, rows(n), time="step", forecast=True, horizon=3),
    "race-by-id.ckpt": lambda path, n: replayed(path, halves(n), id="id", teacher="auto"),
    "consume-by-id.ckpt": consumed,
}


def fingerprint(learners):
    numbers = []
    for learner in learners:
        stats = learner.stats
        if isinstance(learner, CurriculumForecaster):
            answer = learner.forecast(2)
        else:
            answer = learner.predict_one({"a": 0.25, "b": 0.75})
            answer = list(answer.values()) if isinstance(answer, dict) else [answer]
        numbers += [stats.seen, stats.learned, stats.held, stats.dropped, *answer]
    return numbers


def store(folder, makers):
    Path(folder).mkdir()
    with contextlib.chdir(folder):
        held = {name: fingerprint(make(Path(name), STORED)) for name, make in makers.items()}
        Path("contents.json").write_text(json.dumps(held, indent=1) + "\n")
