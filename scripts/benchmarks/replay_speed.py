"""Time `online-curriculum replay` as a whole process, beside River alone and Vowpal Wabbit.

    python scripts/benchmarks/replay_speed.py [CASE ...] [--rows N] [--rounds N]

Each log has 10 features. The cases are:

    regression  2,000,000 rows with 1% spikes, on the path that replay chooses
    classes     2,000,000 rows of two classes with 2% wrong labels, likewise
    python      250,000 rows with 5% spikes, on the path that runs without the extra "fast"
    memory      the peak at ten times the rows, on both paths
    jobs        --jobs 2 over --jobs 1, in wall time

Vowpal Wabbit is timed if the package `vowpalwabbit` is installed.
"""

from __future__ import annotations

import argparse
import compileall
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timing

FEATURES = 10
BLOCK = 10_000

RIVER = """
import sys
from river import evaluate, linear_model, metrics, preprocessing, stream
with open(sys.argv[1]) as file:
    converters = dict.fromkeys(file.readline().strip().split(","), float)
if sys.argv[2] == "True":
    converters["y"] = "1".__eq__
rows = stream.iter_csv(sys.argv[1], target="y", converters=converters)
model, metric = linear_model.LinearRegression(), metrics.MAE()
if sys.argv[2] == "True":
    model, metric = linear_model.LogisticRegression(), metrics.Accuracy()
print(evaluate.progressive_val_score(rows, preprocessing.StandardScaler() | model, metric))
"""
# Its own driver reads its own format, into which the log is converted before the clock starts.
VOWPAL_WABBIT = """
import sys, vowpalwabbit
workspace = vowpalwabbit.Workspace(arg_list=["--data", sys.argv[1], "--quiet", *sys.argv[3:]])
workspace.run_parser()
assert workspace.get_weighted_examples() == int(sys.argv[2])
workspace.finish()
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def write_log(path: Path, rows: int, faults: float, classes: bool = False, keys: int = 0) -> Path:
    random = np.random.default_rng(0)
    weights = random.normal(size=FEATURES)
    formats = ["%.6f"] * FEATURES + ["%d" if classes else "%.6f"] + ["%d"] * bool(keys)
    with path.open("w") as file:
        print(*(f"x{i}" for i in range(FEATURES)), "y", *["key"] * bool(keys), sep=",", file=file)
        for start in range(0, rows, BLOCK):
            x = random.normal(size=(min(BLOCK, rows - start), FEATURES))
            y = x @ weights + random.normal(scale=0.1, size=len(x))
            is_faulty = random.random(len(x)) < faults
            if classes:
                y = (y > 0) != is_faulty
            else:
                y[is_faulty] += random.choice([-100, 100], size=is_faulty.sum())
            columns = [x, y, random.integers(keys, size=len(x))] if keys else [x, y]
            np.savetxt(file, np.column_stack(columns), fmt=formats, delimiter=",")
    return path


def convert_for_vowpal_wabbit(log: Path, classes: bool) -> Path:
    path = log.with_suffix(".vw")
    with log.open() as source, path.open("w") as file:
        next(source)
        for line in source:
            *x, y = line.strip().split(",")
            label = "-1" if classes and y == "0" else y
            print(label, "|", *(f"x{i}:{value}" for i, value in enumerate(x)), file=file)
    return path


def python(*arguments: object) -> Usage:
    with tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            output.seek(0)
            sys.exit(output.read())
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def replay(log: Path, *flags: object) -> Usage:
    return python("-m", "online_curriculum", "replay", log, "--target", "y", "--json", *flags)


def speed(log: Path, rows: int, rounds: int, faults: float, classes: bool, engine: str) -> None:
    # The first run ever compiles the loop, and later ones find it in the cache.
    replay(write_log(log, 1000, faults, classes), "--engine", engine.replace("auto", "fast"))
    write_log(log, rows, faults, classes)
    result = timing.compare(
        lambda: replay(log, "--engine", engine),
        lambda: python("-c", RIVER, log, classes),
        rounds=rounds,
        warm_up=0,
    )
    print(f"  Gated replay of {rows:,} rows: {result.our_seconds:.1f} s of CPU time")
    print(f"  iter_csv with progressive_val_score: {result.peer_seconds:.1f} s; ratio {result}")
    if engine == "auto" and importlib.util.find_spec("vowpalwabbit"):
        flags = ["--loss_function", "logistic"] * classes
        converted = convert_for_vowpal_wabbit(log, classes)
        times = [
            python("-c", VOWPAL_WABBIT, converted, rows, *flags).seconds for _ in range(rounds)
        ]
        seconds = np.median(times)
        print(f"  Vowpal Wabbit: {seconds:.1f} s; ratio {seconds / result.peer_seconds:.2f}")


def memory(log: Path, rows: int) -> None:
    logs = [write_log(log.with_stem(str(count)), count, 0.01) for count in (rows // 10, rows)]
    for engine in ("fast", "python"):
        short, long = (replay(path, "--engine", engine).megabytes for path in logs)
        print(f"  {engine}: {short:.0f} MB at {rows // 10:,} rows; ratio {long / short:.2f}")


def jobs(log: Path, rounds: int) -> None:
    def seconds(model: str, count: int) -> float:
        start = time.perf_counter()
        replay(log, "--key", "key", "--model", model, "--jobs", count)
        return time.perf_counter() - start

    for model, rows in [("linear", 400_000), ("tree", 40_000), ("forest", 6_000)]:
        write_log(log, rows, 0.01, keys=10)
        ratio = np.median([seconds(model, 2) / seconds(model, 1) for _ in range(rounds)])
        print(f"  {model}, {rows:,} rows of 10 keys: ratio {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--rows", type=int, help="in place of each case's own number")
    parser.add_argument("--rounds", type=int, default=3, help="at least 2")
    args = parser.parse_args()
    rows, rounds = args.rows or 2_000_000, args.rounds
    # As installing does, or each start would compile the package again.
    compileall.compile_dir(
        Path(importlib.util.find_spec("online_curriculum").origin).parent, quiet=1
    )
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        cases = {
            "regression": lambda: speed(log, rows, rounds, 0.01, False, "auto"),
            "classes": lambda: speed(log, rows, rounds, 0.02, True, "auto"),
            "python": lambda: speed(log, args.rows or 250_000, rounds, 0.05, False, "python"),
            "memory": lambda: memory(log, rows),
            "jobs": lambda: jobs(log, rounds),
        }
        if unknown := set(args.cases) - cases.keys():
            parser.error(f"there is no case {min(unknown)}; choose from {', '.join(cases)}")
        for name in args.cases or cases:
            print(name)
            cases[name]()


if __name__ == "__main__":
    main()
