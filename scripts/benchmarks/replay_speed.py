"""Time `online-curriculum replay` as a whole process, beside River alone and Vowpal Wabbit.

    python scripts/benchmarks/replay_speed.py [CASE ...] [--rows N] [--rounds N]

A log has 10 features and 1% spikes, unless its case says otherwise. The cases are:

    regression  2,000,000 rows, with the linear and the default model
    classes     500,000 rows of two classes with 2% wrong labels, likewise
    narrow      250,000 rows with two features
    report      250,000 rows, with --report and with --compare
    categories  250,000 rows with a time column and three categories too
    memory      the peak at ten times the rows
    jobs        --jobs 2 over --jobs 1, in wall time

Vowpal Wabbit is timed if the package `vowpalwabbit` is installed.
"""

from __future__ import annotations

import argparse
import compileall
import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

BLOCK = 10_000
# How many values each column of categories has.
CATEGORIES = {"c0": 5, "c1": 20, "c2": 200}

RIVER = """
import sys
from river import compose, evaluate, linear_model, metrics, preprocessing, stream
with open(sys.argv[1]) as file:
    names = file.readline().strip().split(",")
converters = {name: float for name in names if name[0] in "xy"}
scaler = preprocessing.StandardScaler()
model, metric = linear_model.LinearRegression(), metrics.MAE()
if sys.argv[2] == "True":
    converters["y"] = "1".__eq__
    model, metric = linear_model.LogisticRegression(), metrics.Accuracy()
if words := [name for name in names if name[0] == "c"]:
    encoder = compose.Select(*words) | preprocessing.OneHotEncoder(drop_zeros=True)
    scaler = (compose.Select(*converters.keys() - {"y"}) | scaler) + encoder
rows = stream.iter_csv(sys.argv[1], target="y", converters=converters)
print(evaluate.progressive_val_score(rows, scaler | model, metric))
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


def write_log(
    path: Path, rows: int, faults: float, classes: bool = False, keys: int = 0, features: int = 10
) -> Path:
    random = np.random.default_rng(0)
    weights = random.normal(size=features)
    formats = ["%.6f"] * features + ["%d" if classes else "%.6f"] + ["%d"] * bool(keys)
    with path.open("w") as file:
        print(*(f"x{i}" for i in range(features)), "y", *["key"] * bool(keys), sep=",", file=file)
        for start in range(0, rows, BLOCK):
            x = random.normal(size=(min(BLOCK, rows - start), features))
            y = x @ weights + random.normal(scale=0.1, size=len(x))
            is_faulty = random.random(len(x)) < faults
            if classes:
                y = (y > 0) != is_faulty
            else:
                y[is_faulty] += random.choice([-100, 100], size=is_faulty.sum())
            columns = [x, y, random.integers(keys, size=len(x))] if keys else [x, y]
            np.savetxt(file, np.column_stack(columns), fmt=formats, delimiter=",")
    return path


def with_categories(log: Path) -> Path:
    """Each row also gets a time, and categories that move its target."""
    path, rng = log.with_stem("categories"), Random(0)
    with log.open() as source, path.open("w") as file:
        print("at", *CATEGORIES, next(source), sep=",", end="", file=file)
        for number, line in enumerate(source):
            x, _, y = line.rpartition(",")
            values = list(map(rng.randrange, CATEGORIES.values()))
            at = datetime(2024, 1, 1) + timedelta(seconds=number)
            moved = f"{float(y) + sum(value % 3 for value in values) / 10:.6f}"
            print(at, *(f"v{value}" for value in values), x, moved, sep=",", file=file)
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


def speed(log: Path, rounds: int, *commands: str, classes: bool = False, rows: int = 0) -> None:
    """Each of `commands` is some flags. Given the number of `rows`, Vowpal Wabbit takes part."""
    programs = {flags: functools.partial(replay, log, *flags.split()) for flags in commands}
    if rows and importlib.util.find_spec("vowpalwabbit"):
        flags = ["--loss_function", "logistic"] * classes
        arguments = VOWPAL_WABBIT, convert_for_vowpal_wabbit(log, classes), rows, *flags
        programs["Vowpal Wabbit"] = functools.partial(python, "-c", *arguments)
    programs["River"] = functools.partial(python, "-c", RIVER, log, classes)
    times = {name: [] for name in programs}
    for number in range(rounds):
        for name in reversed(programs) if number % 2 else programs:
            times[name].append(programs[name]().seconds)
    for name, seconds in times.items():
        low, ratio, high = np.quantile(np.divide(seconds, times["River"]), [0, 0.5, 1])
        figures = f"{np.median(seconds):.1f} s, ratio {ratio:.2f} ({low:.2f} to {high:.2f})"
        print(f"  {name or 'No flags'}: {figures}", flush=True)


def memory(log: Path, rows: int) -> None:
    logs = [write_log(log.with_stem(str(count)), count, 0.01) for count in (rows // 10, rows)]
    for model in ("linear", "blend"):
        short, long = (replay(path, "--model", model).megabytes for path in logs)
        print(f"  {model}: {short:.0f} MB at {rows // 10:,} rows; ratio {long / short:.2f}")


def jobs(log: Path, rounds: int) -> None:
    def seconds(model: str, count: int) -> float:
        start = time.perf_counter()
        replay(log, "--key", "key", "--model", model, "--jobs", count)
        return time.perf_counter() - start

    for model, rows in [("linear", 400_000), ("tree", 40_000), ("forest", 12_000)]:
        write_log(log, rows, 0.01, keys=10)
        ratio = np.median([seconds(model, 2) / seconds(model, 1) for _ in range(rounds)])
        print(f"  {model}, {rows:,} rows of 10 keys: ratio {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--rows", type=int, help="in place of each case's own number")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rounds = args.rounds
    long, middling, short = (args.rows or rows for rows in (2_000_000, 500_000, 250_000))
    # As installing does, or each start would compile the package again.
    compileall.compile_dir(
        Path(importlib.util.find_spec("online_curriculum").origin).parent, quiet=1
    )
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        linear, report = "--model linear", f"--report {Path(folder, 'report.html')}"
        cases = {
            "regression": lambda: speed(write_log(log, long, 0.01), rounds, linear, "", rows=long),
            "classes": lambda: speed(
                write_log(log, middling, 0.02, classes=True), rounds, linear, "", classes=True
            ),
            "narrow": lambda: speed(write_log(log, short, 0.01, features=2), rounds, linear, ""),
            "report": lambda: speed(
                write_log(log, short, 0.01), rounds, f"{linear} {report}", report, "--compare"
            ),
            "categories": lambda: speed(
                with_categories(write_log(log, short, 0.01)),
                rounds,
                f"{linear} --time at",
                "--time at",
            ),
            "memory": lambda: memory(log, long),
            "jobs": lambda: jobs(log, rounds),
        }
        if unknown := set(args.cases) - cases.keys():
            parser.error(f"there is no case {min(unknown)}; choose from {', '.join(cases)}")
        # The first run ever compiles the loops, and later ones find them in the cache.
        for model in ("linear", "blend"):
            replay(write_log(log, 3000, 0.01), "--model", model, "--engine", "fast")
        for name in args.cases or cases:
            print(name)
            cases[name]()


if __name__ == "__main__":
    main()
