"""Time `online-curriculum replay` as a whole process, beside River alone and Vowpal Wabbit.

    python scripts/benchmarks/replay_speed.py [CASE ...] [--rows N] [--rounds N]

A log has 500,000 rows, 10 features and 1% spikes, unless its case says otherwise.
The cases are:

    memory      the peak at ten times the rows
    regression  with the linear and the default model
    formats     quoted CSV, JSON Lines and Parquet
    outputs     with intervals, verdicts, predictions and alerts; with --report; with --compare
    keys        500 keys
    forecast    a series with no features, with intervals and alerts, clean and with spikes
    classes     two classes with 2% wrong labels
    categories  a time column and three categories too
    serving     replay of a data frame, learn_many, and the command predict
    small       1,000 rows in seconds, on a first run and on a later one
    jobs        --jobs 2 over --jobs 1, in wall time

Vowpal Wabbit is timed if the package `vowpalwabbit` is installed.
"""

from __future__ import annotations

import argparse
import compileall
import contextlib
import csv
import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas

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
FRAME = """
import sys, pandas
from online_curriculum import CurriculumRegressor, models, replay
frame = pandas.read_parquet(sys.argv[1])
if sys.argv[2] == "replay":
    replay.replay(frame, "y")
else:
    CurriculumRegressor(models.regressor()).learn_many(frame.drop(columns="y"), frame["y"])
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


Programs = dict[str, Callable[[], Usage]]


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


def in_other_formats(log: Path) -> list[Path]:
    frame = pandas.read_csv(log)
    paths = log.with_stem("quoted"), log.with_suffix(".jsonl"), log.with_suffix(".parquet")
    frame.to_csv(paths[0], index=False, quoting=csv.QUOTE_ALL)
    frame.to_json(paths[1], orient="records", lines=True)
    frame.to_parquet(paths[2])
    return list(paths)


def write_series(path: Path, rows: int, faults: float) -> Path:
    """A value for each five minutes, with a daily swing."""
    random = np.random.default_rng(0)
    y = 100 + 30 * np.sin(np.arange(rows) * 2 * np.pi / 288) + random.normal(0, 3, rows)
    y += 400 * (random.random(rows) < faults)
    times = pandas.date_range("2020-01-01", periods=rows, freq="5min")
    pandas.DataFrame({"at": times, "y": y.round(2)}).to_csv(path, index=False)
    return path


def convert_for_vowpal_wabbit(log: Path) -> Path:
    path = log.with_suffix(".vw")
    with log.open() as source, path.open("w") as file:
        next(source)
        for line in source:
            *x, y = line.strip().split(",")
            print(y, "|", *(f"x{i}:{value}" for i, value in enumerate(x)), file=file)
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


def with_flags(log: Path, *commands: str) -> Programs:
    """A replay of the log for each of `commands`, which are some flags."""
    return {
        f"{log.name} {flags}": functools.partial(replay, log, *flags.split()) for flags in commands
    }


def vowpal_wabbit(log: Path, rows: int) -> Programs:
    if not importlib.util.find_spec("vowpalwabbit"):
        return {}
    arguments = VOWPAL_WABBIT, convert_for_vowpal_wabbit(log), rows
    return {"Vowpal Wabbit": functools.partial(python, "-c", *arguments)}


def speed(programs: Programs, log: Path, rounds: int, classes: bool = False) -> None:
    """Print each program's time over that of River's loop on `log`."""
    programs = programs | {"River": functools.partial(python, "-c", RIVER, log, classes)}
    times = {name: [] for name in programs}
    for number in range(rounds):
        for name in reversed(programs) if number % 2 else programs:
            times[name].append(programs[name]().seconds)
    for name, seconds in times.items():
        low, ratio, high = np.quantile(np.divide(seconds, times["River"]), [0, 0.5, 1])
        figures = f"{np.median(seconds):.1f} s, ratio {ratio:.2f} ({low:.2f} to {high:.2f})"
        print(f"  {name}: {figures}", flush=True)


def serving(log: Path) -> Programs:
    frame = in_other_formats(log)[-1]
    replay(write_log(log.with_stem("short"), 5000, 0.01), "--checkpoint", "served")
    predict = "-m", "online_curriculum", "predict", "served", log, "--predictions", "out.csv"
    return {
        "A frame": functools.partial(python, "-c", FRAME, frame, "replay"),
        "learn_many": functools.partial(python, "-c", FRAME, frame, "learn_many"),
        "predict": functools.partial(python, *predict),
    }


def small(log: Path) -> None:
    write_log(log, 1000, 0.01)
    for model in ("linear", "blend"):
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ):
            first, *later = (replay(log, "--model", model).seconds for _ in range(4))
        print(f"  {model}: {first:.1f} s at first, and then {np.median(later):.2f} s")


def memory(log: Path, rows: int) -> None:
    logs = [write_log(log.with_stem(str(count)), count, 0.01) for count in (rows // 2, 5 * rows)]
    for model in ("linear", "blend"):
        short, long = (replay(path, "--model", model).megabytes for path in logs)
        print(f"  {model}: {short:.0f} MB at {rows // 2:,} rows; ratio {long / short:.2f}")


def jobs(log: Path, rounds: int) -> None:
    def seconds(model: str, count: int) -> float:
        start = time.perf_counter()
        replay(log, "--key", "key", "--model", model, "--jobs", count)
        return time.perf_counter() - start

    for model, rows in [("linear", 400_000), ("tree", 40_000), ("forest", 40_000)]:
        write_log(log, rows, 0.01, keys=10)
        ratio = np.median([seconds(model, 2) / seconds(model, 1) for _ in range(rounds)])
        print(f"  {model}, {rows:,} rows of 10 keys: ratio {ratio:.2f}")


def run_case(name: str, rows: int, rounds: int) -> None:
    """Run it in the present folder."""
    log, linear = write_log(Path("log.csv"), rows, 0.01), "--model linear"
    alerts = "--interval 0.95 --alerts alerts.csv"
    match name:
        case "regression":
            speed(with_flags(log, "", linear) | vowpal_wabbit(log, rows), log, rounds)
        case "formats":
            others = (with_flags(other, "") for other in in_other_formats(log))
            speed(functools.reduce(dict.__or__, others), log, rounds)
        case "outputs":
            every = f"{alerts} --verdicts --predictions out.csv"
            speed(with_flags(log, every, "--report report.html", "--compare"), log, rounds)
        case "keys":
            keyed = write_log(Path("keyed.csv"), rows, 0.01, keys=500)
            speed(with_flags(keyed, "--key key"), log, rounds)
        case "forecast":
            clean = write_series(Path("clean.csv"), rows, 0)
            spiky = write_series(Path("spiky.csv"), rows, 0.01)
            flags = f"--time at --forecast {alerts}"
            speed(with_flags(clean, flags) | with_flags(spiky, flags), log, rounds)
        case "classes":
            write_log(log, rows, 0.02, classes=True)
            speed(with_flags(log, "", linear), log, rounds, classes=True)
        case "categories":
            log = with_categories(log)
            speed(with_flags(log, "--time at", f"--time at {linear}"), log, rounds)
        case "serving":
            speed(serving(log), log, rounds)
        case "small":
            small(log)
        case "memory":
            memory(log, rows)
        case "jobs":
            jobs(log, rounds)


def main() -> None:
    cases = [line.split()[0] for line in __doc__.split("\n\n")[3].splitlines()]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.cases).difference(cases):
        parser.error(f"there is no case {min(unknown)}; choose from {', '.join(cases)}")
    # As installing does, or each start would compile the package again.
    package = Path(importlib.util.find_spec("online_curriculum").origin).parent
    compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # The first run ever compiles the loops, and later ones find them in the cache.
        flags = "--engine", "fast", "--interval", 0.9, "--alerts", "alerts.csv"
        for model in ("linear", "blend"):
            replay(write_log(Path("log.csv"), 3000, 0.01), "--model", model, *flags)
        replay(write_series(Path("log.csv"), 3000, 0.01), "--time", "at", "--forecast", *flags)
        # Memory goes first: a child's peak starts from this process's, which other cases raise.
        for name in sorted(args.cases or cases, key=cases.index):
            print(name)
            run_case(name, args.rows, args.rounds)


if __name__ == "__main__":
    main()
