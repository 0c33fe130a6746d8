"""Events per second on one and two Spark executors, beside `replay --key`, and the state's size.

    python scripts/benchmarks/spark_speed.py

The times are wall time, since the work is spread over processes, so use a quiet machine.
"""

from __future__ import annotations

import csv
import os
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import local_spark
from river import forest, linear_model, preprocessing

from online_curriculum import CurriculumRegressor, checkpoint
from online_curriculum.replay import replay
from online_curriculum.spark import learn_by_key

FEATURES = [f"x{number}" for number in range(10)]
SCHEMA = "sensor string, step long, y double, " + ", ".join(f"{x} double" for x in FEATURES)
MICRO_BATCHES = 3
FAULT_RATE = 0.01
MODELS = {
    "linear": preprocessing.StandardScaler() | linear_model.LinearRegression(),
    "forest": preprocessing.StandardScaler() | forest.ARFRegressor(seed=0),
}


class Case(NamedTuple):
    model: str
    keys: int
    events: int


# It starts the Python workers and the block path, compiles the JVM's code, and is not reported.
WARM_UP = Case("linear", 10, 120_000)
CASES = [
    Case("linear", 10, 30_000),
    Case("linear", 10, 300_000),
    Case("linear", 1000, 90_000),
    Case("forest", 10, 600),
    Case("forest", 10, 6_000),
]


def write_events(folder: Path, case: Case) -> list[Path]:
    folder.mkdir()
    rng, size = random.Random(0), case.events // MICRO_BATCHES
    paths = [folder / f"{number}.csv" for number in range(MICRO_BATCHES)]
    for number, path in enumerate(paths):
        with open(path, "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["sensor", "step", "y", *FEATURES])
            for step in range(number * size, (number + 1) * size):
                x = [round(rng.gauss(0, 1), 4) for _ in FEATURES]
                y = -9999 if rng.random() < FAULT_RATE else round(sum(x) + rng.gauss(0, 0.1), 4)
                writer.writerow([f"s{step % case.keys}", step, y, *x])
        # Spark takes files in the order of their times.
        os.utime(path, (number + 1, number + 1))
    return paths


def in_one_process(paths: list[Path], case: Case) -> float:
    start = time.perf_counter()
    result = replay(paths, "y", key="sensor", ignore=["step"], model=MODELS[case.model])
    seconds = time.perf_counter() - start
    assert result.events["seen"] == case.events
    return case.events / seconds


def on_spark(spark: Any, paths: list[Path], case: Case) -> tuple[float, float]:
    """Events per second, and the mean bytes of state per key."""
    reader = spark.readStream.option("maxFilesPerTrigger", 1)
    events = reader.csv(str(paths[0].parent), SCHEMA, header=True)
    learner = CurriculumRegressor(MODELS[case.model])
    results = learn_by_key(
        events, learner, key="sensor", order="step", target="y", idle_timeout=None
    )
    with tempfile.TemporaryDirectory() as state:
        writer = results.writeStream.format("noop").option("checkpointLocation", state)
        start = time.perf_counter()
        writer.trigger(availableNow=True).start().awaitTermination()
        seconds = time.perf_counter() - start
        stored = spark.read.format("statestore").load(state).select("value.groupState.checkpoint")
        states = [row.checkpoint for row in stored.collect()]
    stats = [checkpoint.load(state).stats for state in states]
    assert sum(one.seen - one.rejected for one in stats) == case.events
    return case.events / seconds, statistics.mean(map(len, states))


def main(folder: Path) -> None:
    load_before = os.getloadavg()[0]
    logs = {
        case: write_events(folder / f"log{number}", case)
        for number, case in enumerate([WARM_UP, *CASES])
    }
    alone = {case: in_one_process(paths, case) for case, paths in logs.items()}
    clusters = []
    for executors in (1, 2):
        with local_spark.session(folder, executors) as spark:
            clusters.append({case: on_spark(spark, paths, case) for case, paths in logs.items()})

    print("| Model | Keys | Events | One process | One executor | Two executors | State per key |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in CASES:
        speeds = [cluster[case][0] for cluster in clusters]
        cells = [case.model, f"{case.keys:,}", f"{case.events:,}", f"{alone[case]:,.0f}"]
        cells += [f"{speed:,.0f} ({speed / alone[case]:.2f})" for speed in speeds]
        print("|", " | ".join([*cells, f"{clusters[-1][case][1] / 1000:,.0f} kB"]), "|")
    print(f"\nEvents per second, and the ratio to one process, on {os.cpu_count()} cores.")
    print(f"Load average: {load_before:.1f} before, {os.getloadavg()[0]:.1f} after.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
