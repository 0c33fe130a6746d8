"""Time `online-curriculum replay` as a whole process, beside River alone and Vowpal Wabbit.

    python scripts/benchmarks/replay_speed.py [--rows N] [--rounds N] [--scaling]

The log has 10 features, and 5% of its targets are spikes. Vowpal Wabbit is timed if the package
`vowpalwabbit` is installed. `--scaling` compares 2,000,000 rows with 200,000 instead.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timing

FEATURES = 10
SPIKE_SHARE = 0.05
BLOCK = 10_000

RIVER = """
import sys
from river import evaluate, linear_model, metrics, preprocessing, stream
with open(sys.argv[1]) as file:
    converters = dict.fromkeys(file.readline().strip().split(","), float)
rows = stream.iter_csv(sys.argv[1], target="y", converters=converters)
model = preprocessing.StandardScaler() | linear_model.LinearRegression()
print(evaluate.progressive_val_score(rows, model, metrics.MAE()))
"""
# Its own driver reads its own format, into which the log is converted before the clock starts.
VOWPAL_WABBIT = """
import sys, vowpalwabbit
workspace = vowpalwabbit.Workspace(arg_list=["--data", sys.argv[1], "--quiet"])
workspace.run_parser()
assert workspace.get_weighted_examples() == int(sys.argv[2])
workspace.finish()
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def write_log(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    weights = random.normal(size=FEATURES)
    with path.open("w") as file:
        print(*(f"x{i}" for i in range(FEATURES)), "y", sep=",", file=file)
        for start in range(0, rows, BLOCK):
            x = random.normal(size=(min(BLOCK, rows - start), FEATURES))
            y = x @ weights + random.normal(scale=0.1, size=len(x))
            spikes = random.random(len(x)) < SPIKE_SHARE
            y[spikes] += random.choice([-100, 100], size=spikes.sum())
            np.savetxt(file, np.column_stack([x, y]), fmt="%.6f", delimiter=",")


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


def speed(log: Path, rows: int, rounds: int) -> None:
    write_log(log, rows)
    result = timing.compare(
        lambda: replay(log), lambda: python("-c", RIVER, log), rounds=rounds, warm_up=0
    )
    print(f"Gated replay of {rows:,} rows: {result.our_seconds:.2f} s of CPU time")
    print(f"iter_csv with progressive_val_score: {result.peer_seconds:.2f} s; ratio {result}")
    if importlib.util.find_spec("vowpalwabbit") is None:
        print("Vowpal Wabbit: not timed, since the package vowpalwabbit is not installed")
        return
    converted = convert_for_vowpal_wabbit(log)
    times = [python("-c", VOWPAL_WABBIT, converted, rows).seconds for _ in range(rounds)]
    print(f"Vowpal Wabbit, no gate, from its own format: {np.median(times):.2f} s")


def scaling(log: Path) -> None:
    long_log = log.with_stem("long")
    write_log(log, 200_000)
    write_log(long_log, 2_000_000)
    # As many rows of the short log, on either side, so that a busy spell slows both alike.
    usages = [replay(path) for path in [log] * 5 + [long_log] + [log] * 5]
    long = usages.pop(5)
    short = Usage(*np.mean(usages, axis=0))
    for rows, usage in [("200,000", short), ("2,000,000", long)]:
        print(f"{rows} rows: {usage.seconds:.1f} s of CPU time, {usage.megabytes:.1f} MB at peak")
    print(
        f"Ten times the rows: {long.seconds / short.seconds:.2f} times the time, "
        f"{long.megabytes / short.megabytes:.3f} times the memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=250_000)
    parser.add_argument("--rounds", type=int, default=5, help="at least 2")
    parser.add_argument("--scaling", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        if args.scaling:
            scaling(log)
        else:
            speed(log, args.rows, args.rounds)


if __name__ == "__main__":
    main()
