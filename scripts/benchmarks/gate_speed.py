"""Time the gate beside its peers. Exits with 1 if a limit is missed."""

from __future__ import annotations

import asyncio
import gc
import itertools
import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas
from river import linear_model, preprocessing
from timing import Comparison, compare, seconds_taken

from online_curriculum import (
    AsyncGate,
    CurriculumClassifier,
    CurriculumRegressor,
    Gate,
    checkpoint,
    difficulty,
    models,
    pacing,
)
from online_curriculum.gate import copy_of

FEATURES = [f"x{i}" for i in range(10)]
EVENTS_PER_ROUND = 3000
ROUNDS = 31


def stream(target: Callable, seed: int = 0) -> list[tuple]:
    rng = random.Random(seed)
    xs = [{name: rng.gauss(0, 1) for name in FEATURES} for _ in range(EVENTS_PER_ROUND)]
    return [(x, target(sum(x.values()), rng)) for x in xs]


def spiky(signal: float, rng: random.Random) -> float:
    spike = rng.choice((-1, 1)) * rng.uniform(5, 20) * 10**0.5 if rng.random() < 0.05 else 0
    return signal + rng.gauss(0, 1) + spike


def mislabelled(signal: float, rng: random.Random) -> bool:
    return (signal > 0) != (rng.random() < 0.14)


def clicks(count: int) -> list[tuple]:
    """Eight categories of 1,000 values each, a few of them common. About one in ten is a click."""
    rng = random.Random(0)
    effects = {f"c{i}={value}": rng.gauss(0, 0.5) for i in range(8) for value in range(1000)}
    events = []
    for _ in range(count):
        x = {f"c{i}={int(1000 ** rng.random())}": 1 for i in range(8)}
        odds = math.exp(sum(map(effects.get, x)) - 2.5)
        events.append((x, rng.random() < odds / (1 + odds)))
    return events


def linear():
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def predicting_and_learning(model, events: list[tuple]) -> Callable[[], None]:
    def run() -> None:
        for x, y in events:
            model.predict_one(x)
            model.learn_one(x, y)

    return run


def learner_against_bare(kind: type, model: Callable, target: Callable) -> Comparison:
    events = stream(target)
    ours, peer = (predicting_and_learning(m, events) for m in (kind(model()), model()))
    return compare(ours, peer, rounds=ROUNDS)


def along(ours, peer, events: list[tuple], rounds: int) -> Comparison:
    """Both go through one long stream, since a model that sees an event again hardly grows."""

    def next_part(model) -> Callable[[], None]:
        rest, size = iter(events), len(events) // (rounds + 1)
        return lambda: predicting_and_learning(model, list(itertools.islice(rest, size)))()

    return compare(next_part(ours), next_part(peer), rounds=rounds)


def on_clicks() -> Comparison:
    ours, peer = (linear_model.LogisticRegression() for _ in range(2))
    return along(CurriculumClassifier(ours), peer, clicks((ROUNDS + 1) * EVENTS_PER_ROUND), ROUNDS)


def around(name: str) -> str:
    ours, peer = CurriculumRegressor(models.regressor(name)), models.regressor(name)
    events = [event for seed in range(4) for event in stream(spiky, seed)]
    result = along(ours, peer, events[:10_000], rounds=9)
    copying = seconds_taken(lambda: copy_of(ours.model))
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "saved"), time.perf_counter()
        checkpoint.save(ours, path)
        saving, size = time.perf_counter() - start, path.stat().st_size
    return (
        f"{result}; the peer takes {result.peer_seconds * 1000:.0f} µs an event. After "
        f"{ours.stats.seen:,} events a copy takes {copying * 1000:.1f} ms, and a checkpoint of "
        f"{size / 1e6:.2f} MB {saving * 1000:.0f} ms"
    )


def frame_against_loop() -> tuple[Comparison, Comparison]:
    """`learn_many` and `predict_many`, once the block path has started."""
    xs, ys = zip(*(event for seed in range(15) for event in stream(spiky, seed)), strict=True)
    frame, ours, peer = pandas.DataFrame(xs), *(CurriculumRegressor(linear()) for _ in range(2))
    return (
        compare(
            lambda: ours.learn_many(frame, ys), lambda: list(map(peer.learn_one, xs, ys)), rounds=5
        ),
        compare(
            lambda: ours.predict_many(frame), lambda: list(map(peer.predict_one, xs)), rounds=5
        ),
    )


def async_against_sync() -> Comparison:
    events = stream(spiky)

    def synchronously() -> None:
        model = linear()
        gate = Gate(difficulty.Loss(model))
        for x, y in events:
            for event in gate.offer(x, y):
                model.learn_one(event.x, event.y)

    async def asynchronously() -> None:
        model = linear()
        queue = AsyncGate(Gate(difficulty.Loss(model)))

        async def produce() -> None:
            for x, y in events:
                await queue.put(x, y)
            await queue.aclose()

        producer = asyncio.create_task(produce())
        async for event in queue:
            model.learn_one(event.x, event.y)
        await producer

    return compare(lambda: asyncio.run(asynchronously()), synchronously, rounds=ROUNDS)


def holding(count: int) -> Callable[[], None]:
    """A full buffer: each event is held and pushes out the oldest, and each window rescores."""
    learner = CurriculumRegressor(
        linear(), pacing.Competence(0, 0), capacity=count, max_hold=10**9, window=100
    )
    events = stream(spiky)
    for x, y in itertools.cycle(events):
        learner.learn_one(x, y)
        if learner.stats.held == count:
            return predicting_and_learning(learner, events)
    raise AssertionError("the cycle is endless")


def slowest_event(learner, events: list[tuple]) -> str:
    seconds = []
    gc.collect()
    for x, y in events:
        start = time.thread_time()
        learner.predict_one(x)
        learner.learn_one(x, y)
        seconds.append(time.thread_time() - start)
    slowest, median = max(seconds), statistics.median(seconds)
    return f"{slowest * 1000:.1f} ms, {slowest / median:.0f} times the median event"


def with_a_late_burst() -> list[tuple]:
    """After 10,000 events a run starts, for which the model is copied."""
    events = [event for seed in range(4) for event in stream(spiky, seed)]
    return events[:10_000] + [(x, y + 100) for x, y in events[10_000:10_100]]


def main() -> int:
    rows = [
        ("CurriculumRegressor", learner_against_bare(CurriculumRegressor, linear, spiky), 1.6),
        (
            "CurriculumClassifier",
            learner_against_bare(CurriculumClassifier, logistic, mislabelled),
            2.4,
        ),
        ("One-hot clicks", on_clicks(), 2.0),
        ("AsyncGate", async_against_sync(), 1.3),
        ("100,000 held", compare(holding(100_000), holding(1000), rounds=9), 1.5),
    ]
    for name, result, limit in rows:
        each = result.peer_seconds / EVENTS_PER_ROUND * 1e6
        print(f"{name:22}{result}, limit {limit}; the peer takes {each:.1f} µs an event")
    print("learn_many {}, and predict_many {}".format(*frame_against_loop()))
    for name in ("linear", "blend", "tree", "forest"):
        print(f"Around the commands' {name} model: {around(name)}")
    for name, learner, target in [
        ("regressor", CurriculumRegressor(linear()), spiky),
        ("classifier", CurriculumClassifier(logistic()), mislabelled),
        ("1,000 rescored", CurriculumRegressor(linear(), pacing.Competence(0, 0)), spiky),
    ]:
        print(f"Slowest event, {name}: {slowest_event(learner, stream(target) * 10)}")
    forest = CurriculumRegressor(models.regressor("forest"))
    print(f"Slowest event, forest: {slowest_event(forest, with_a_late_burst())}")
    return int(any(result.ratio > limit for _, result, limit in rows))


if __name__ == "__main__":
    sys.exit(main())
