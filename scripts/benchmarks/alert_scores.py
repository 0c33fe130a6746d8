"""Scores `--alerts` on the Numenta Anomaly Benchmark, at several sensitivities.

Give it a folder with NAB's `data` and `labels`, from https://github.com/numenta/NAB. It uses the
series that it finds there, and NAB's standard profile (Lavin and Ahmad 2015).
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import pandas as pd

from online_curriculum.replay import replay

SENSITIVITIES = (0.25, 0.5, 1, 2, 4)
FALSE_ALERT_COST = 0.11


def alerted_rows(path: Path, sensitivity: float) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "alerts.jsonl")
        replay(path, "value", time="timestamp", forecast=True, alerts=out, sensitivity=sensitivity)
        alerts = map(json.loads, out.read_text().splitlines())
        return sorted({alert["line"] - 2 for alert in alerts if alert["phase"] == "start"})


def sigmoid(place: float) -> float:
    """NAB's weight for an alert. `place` is -1 at an incident's start, and 0 at its end."""
    return -math.tanh(2.5 * place) if place <= 3 else -1.0


def scored(rows: list[int], incidents: list[tuple[int, int]]) -> tuple[float, int, int]:
    """The points, of which each incident can give two; those found; and the false alerts."""
    points, found, false = 0.0, set(), 0
    for row in rows:
        first, last = max((one for one in incidents if one[0] <= row), default=(-2, -1))
        if row > last:
            false += 1
            points += FALSE_ALERT_COST * (
                sigmoid((row - last) / (last - first)) if last > 0 else -1
            )
        elif first not in found:
            found.add(first)
            points += 1 + sigmoid((row - last - 1) / (last - first + 1)) / sigmoid(-1)
    return points, len(found), false


def measure(folder: Path, sensitivity: float) -> str:
    windows = json.loads((folder / "labels" / "combined_windows.json").read_text())
    totals = []
    for name in filter(lambda name: (folder / "data" / name).exists(), windows):
        times = pd.read_csv(path := folder / "data" / name, parse_dates=["timestamp"]).timestamp
        start = min(int(0.15 * len(times)), 750)  # A detector may learn these rows unscored.
        inside = (times.index[times.between(*window)] for window in windows[name])
        incidents = [(rows[0], rows[-1]) for rows in inside if rows[-1] >= start]
        rows = [row for row in alerted_rows(path, sensitivity) if row >= start]
        days = (times.max() - times[start]).total_seconds() / 86_400
        totals.append((*scored(rows, incidents), len(incidents), days))
    points, found, false, count, days = map(sum, zip(*totals, strict=True))
    cells = f"{50 * points / count:.1f}", f"{found} of {count}", false, f"{false / days:.2f}"
    return f"| {sensitivity} | {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print("| `--sensitivity` | Score | Incidents found | False alerts | For each series and day |")
    print("|--:|--:|--:|--:|--:|")
    for sensitivity in SENSITIVITIES:
        print(measure(folder, sensitivity), flush=True)
