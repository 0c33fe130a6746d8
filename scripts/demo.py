"""Spoil a real log, and replay it with and without the gate. Arguments go to `replay`."""

from __future__ import annotations

import csv
import random
import sys
import tempfile
from pathlib import Path

from river import datasets

from online_curriculum.cli import main

SENTINEL = -9999
SCATTERED = 10
CHANGED_UNITS = range(600, 680)


def write_log(path: Path) -> None:
    events = list(datasets.TrumpApproval())
    failures = random.Random(0).sample(range(len(events)), 2 * SCATTERED)
    rows = [x | {"approval": y, "corrected": y} for x, y in events]
    for day in CHANGED_UNITS:
        rows[day]["approval"] /= 100
    for day, column in zip(failures, ["approval", "gallup"] * SCATTERED, strict=True):
        rows[day][column] = SENTINEL
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    print(
        f"The log: {len(rows):,} days of approval polls, which River bundles. Injected faults:\n"
        f"  - {SCATTERED} targets of {SENTINEL}\n"
        f"  - {SCATTERED} readings of {SENTINEL} in the feature gallup\n"
        f"  - {len(CHANGED_UNITS)} days on which the target is a fraction, not a percentage\n"
        "The column corrected keeps the true target. It is scored, and never learned.\n",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "approval.csv")
        write_log(log)
        flags = ["--target", "approval", "--truth", "corrected", "--compare", *sys.argv[1:]]
        sys.exit(main(["replay", str(log), *flags]))
