"""The same events in the same order give the same model, bit for bit, by every route."""

import asyncio
import random

import pytest
from river import linear_model, preprocessing

from online_curriculum import (
    AsyncGate,
    CurriculumClassifier,
    CurriculumForecaster,
    CurriculumRegressor,
    Gate,
    aio,
    difficulty,
    models,
    pacing,
    teachers,
)
from online_curriculum.replay import replay
from tests import series
from tests.brokers import helpers
from tests.replay import logs
from tests.spark.test_one_key import Run


def regression():
    model = linear_model.LinearRegression(teachers.Momentum())
    return CurriculumRegressor, preprocessing.StandardScaler() | model, logs.plain(1500)


def classification():
    rng = random.Random(0)
    rows = [
        row | {"y": (row["y"] > 5) != (rng.random() < 0.15)} for row in logs.plain(1500, spikes=0)
    ]
    model = linear_model.LogisticRegression(teachers.AdaGrad())
    return CurriculumClassifier, preprocessing.StandardScaler() | model, rows


def weights(model):
    return model[-1].weights, model[-1].intercept


@pytest.mark.parametrize("problem", [regression, classification])
@pytest.mark.parametrize("paced", [pacing.Adaptive(), pacing.Competence(0.2, 0.05)])
async def test_every_route_ends_with_identical_weights(problem, paced, tmp_path):
    kind, model, rows = problem()
    events = [({"a": row["a"], "b": row["b"]}, row["y"]) for row in rows]

    direct = kind(model.clone(), paced)
    for x, y in events:
        direct.learn_one(x, y)
    direct.flush()

    async def source():
        for event in events:
            yield event

    driven = kind(model.clone(), paced)
    await aio.drive(driven, source())

    consumed = model.clone()
    stream = AsyncGate(Gate(difficulty.Loss(consumed), paced, check_releases=True))

    async def produce():
        for x, y in events:
            await stream.put(x, y)
        await stream.aclose()

    producer = asyncio.create_task(produce())
    async for event in stream:
        consumed.learn_one(event.x, event.y)
    await producer

    replayed = replay(
        logs.write(tmp_path / "log.csv", rows), "y", model=model, pacing=paced
    ).learner

    assert weights(direct.model) == weights(driven.model) == weights(consumed)
    assert weights(direct.model) == weights(replayed.model) != weights(model)
    assert direct.stats == driven.stats == replayed.stats


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_series_gets_the_same_forecasts_by_every_route(horizon, tmp_path):
    rows = series.rows(series.with_outages(series.daily(300), [195]))
    options = {
        "time": "at",
        "forecast": True,
        "horizon": horizon,
        "predictions": tmp_path / "p.csv",
    }
    replay(logs.write(tmp_path / "log.csv", rows), "y", **options)
    replayed = [row["prediction"] for row in logs.read(tmp_path / "p.csv")]

    consumed = []
    for end in (200, 300):
        source = helpers.Listed(rows[:end])
        helpers.run(source, tmp_path / "state", **options | {"predictions": "out"})
        consumed += source.published
    assert [str(message["prediction"] or "") for message in consumed] == replayed
    assert consumed[-4].get("forecast") == (consumed[-1]["prediction"] if horizon > 1 else None)

    types = {"sensor": "string", "at": "timestamp_ntz", "y": "double"}
    run, results = Run(CurriculumForecaster(models.forecaster()), "at", types, horizon), []
    for batch in (rows[:200], rows[200:]):
        found = run.batch([("s", row["at"], row["y"]) for row in batch])
        results += [result for result in found if not result.gate_follow_up]
    assert [result.prediction or "" for result in results] == replayed
