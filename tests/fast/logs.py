"""Damaged logs, and everything that a replay makes of one."""

import json
import random
from pathlib import Path

from hypothesis import strategies as st

from online_curriculum.replay import replay
from tests.fast import streams

# The first rows, from which the columns are inferred, are never read as a sheet.
ROWS = 3000
CELLS = [
    "",
    "NA",
    "12 kg",
    "inf",
    "1e120",
    "1e200",
    " 1.5",
    "+2",
    "1_0",
    "0x1p3",
    "1e",
    "Total",
    "é",
]
DAMAGE = ("cells", "widths", "no target", "blank lines", "quotes", "headers", "no last newline")
damage = st.sets(st.sampled_from(DAMAGE), max_size=3)


def write(path, seed=0, classifies=False, faults=("spikes",), damage=(), keys=0, rows=ROWS):
    rng, events = random.Random(seed), list(streams.stream(seed, classifies, faults, rows))
    names = list(dict.fromkeys(name for x, _ in events for name in x))
    header = ["at", *names, "y", *["site"] * bool(keys)]
    lines, share = [",".join(header)], rng.choice((0.002, 0.05))
    for number, (x, y) in enumerate(events):
        cells = [f"2024-01-01 00:{number // 60 % 60:02}:{number % 60:02}"]
        cells += [str(x.get(name, "")) for name in names]
        cells.append(["no", "yes"][y] if classifies else str(y))
        cells += [f"={rng.randint(0, min(keys, number // 400))}"] * bool(keys)
        match rng.choice(sorted(damage)) if damage and number and rng.random() < share else None:
            case "cells":
                cells[rng.randrange(len(cells))] = rng.choice(CELLS)
            case "widths":
                cells = rng.choice([cells[:-2], [*cells, ""], [*cells, "7"]])
            case "no target":
                cells[len(names) + 1] = ""
            case "blank lines":
                lines.append(rng.choice(["", " ", ",,"]))
            case "quotes":
                cells[1] = rng.choice([f'"{cells[1]}"', '"'])
            case "headers":
                lines.append(lines[0])
        lines.append(",".join(cells))
    Path(path).write_text("\n".join(lines) + "\n" * ("no last newline" not in damage), "utf-8")
    return path


def everything(log, suffix=".csv", **options):
    """The result, the bytes of both outputs, and the learners' whole contents."""
    outputs = {"predictions": f"predictions{suffix}", "dead_letter": f"dead{suffix}"}
    result = replay(log, "y", **outputs, **options)
    assert result.engine == options.get("engine", result.engine)
    return (
        json.dumps(result.to_dict()),
        (result.first_rejections, result.columns),
        [Path(path).read_bytes().splitlines() for path in outputs.values()],
        streams.contents(result.learner),
        result.report,
    )
