"""Seeded logs in each format that comes in chunks, with every kind of damage that it can have."""

import json
import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import polars
import pyarrow
from pyarrow import parquet

FORMATS = ("csv", "quoted", "european", "jsonl", "nested", "parquet", "pandas", "polars")
# The first rows, from which the columns are inferred, never come in a chunk.
SAMPLE, ROWS = 1_000, 2_500

TEXTS = ["", " ", "NA", "nan", "12 kg", "inf", "1e120", " 1.5", "+2", "1_0", "0x1p3", "1e", "-0"]
TEXTS += ["Total", "é", "Ice", "-9999", "1,5", "1.234", "(3)", "5+", "yes", "2", '{"k": 1}', "\0"]
TIMES = ["2024-02-30", "2024-03-01T24:00", "1500-01-01 00:00:00.000001", "2024-03-01", "1.5e9"]
TIMES += ["2024-03-01T10:00Z", "2024-03-01 10:00:00.1234567", "2024-03-01 10:00-03:30", "Average"]
JSON_VALUES = ["null", "NaN", "-Infinity", "-0", "-0.0", "1e400", "1E2", "01", "1.", "true", "[1]"]
JSON_VALUES += ["9007199254740993", "9" * 30, '{"k": 1}', "{}", r'"\ud800"', r'"\u00e9\/"', '"\t"']
JSON_VALUES += [r'"\u007b\"k\": 1}"', *map(json.dumps, TEXTS + TIMES)]
QUOTES = ['"', '"7', '7"', ' "7"', '"7" ', '"a""b"', '"a,b"', '"two\nlines"', '""', "\ufeff7"]


def make(format, seed):
    """A log in the working folder or a frame, and the options to read it with."""
    rng = random.Random(seed)
    rows, share = list(_rows(rng)), rng.choice([0.002, 0.01, 0.1])
    faulty = {i for i in range(SAMPLE, ROWS) if rng.random() < share}
    choices = {"time": "at", "key": "site", "truth": "truth", "missing": "-9999"}
    options = {name: value for name, value in choices.items() if rng.random() < 0.5}
    options["ignore"] = [name for name in ("site", "colour", "truth") if rng.random() < 0.6]
    if format in ("parquet", "pandas", "polars"):
        return _typed(format, rows, faulty, rng), options
    write = _json_line if format in ("jsonl", "nested") else _csv_line
    lines = [write(format, row, i in faulty, rng) for i, row in enumerate(rows)]
    if write is _csv_line:
        lines.insert(0, _csv_line(format, {name: name for name in rows[0]}, False, rng))
        lines += rng.choice([[], [], [_csv_line(format, rows[0] | _TOTALS, False, rng)]])
    Path("log").write_text("\n".join(lines) + rng.choice(["", "\n"]), "utf-8")
    return "log", options


_TOTALS = {"at": "Total", "open": "", "colour": "", "site": "", "truth": "", "y": 1}


def _rows(rng):
    zone = rng.choice([None, timezone(timedelta(hours=5, minutes=30))])
    start, is_number = datetime(2024, 3, 30, tzinfo=zone), rng.random() < 0.3
    classes, gaps = rng.choice([None, None, ["no", "yes"], [0, 1, 2]]), rng.choice([0, 0.005, 0.1])
    period, ticks = rng.choice([ROWS, 1_700]), rng.choice([1, 10**9])
    for i in range(ROWS):
        time = start + timedelta(seconds=i % period * 60.25)
        y = rng.choice(classes) if classes else rng.gauss(0, 1)
        yield {
            "at": (1_711_000_000 + i % period) * ticks if is_number else time,
            "a": None if rng.random() < gaps else round(rng.gauss(0, 1), 4),
            "n": rng.randrange(1_000),
            "open": rng.random() < 0.5,
            "colour": rng.choice(["red", " RED", "Grün", None, f"shade {i // 900}"]),
            "site": f"site {rng.randrange(1 + i // 100)}",
            "truth": y if rng.random() < 0.5 else None,
            "y": y,
        }


def _csv_line(format, row, is_faulty, rng):
    cells = ["" if cell is None else str(cell) for cell in row.values()]
    if format == "european":
        cells[1:] = [cell.replace(".", ",") for cell in cells[1:]]
    fault = rng.choice(["cell", "cell", "time", "quote", "width", "line"]) if is_faulty else None
    if fault in ("cell", "time"):
        place, texts = (0, TIMES) if fault == "time" else (rng.randrange(len(cells)), TEXTS)
        cells[place] = rng.choice(texts)
    if format == "quoted":
        cells = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    separator = ";" if format == "european" else ","
    match fault:
        case "quote":
            cells[rng.randrange(len(cells))] = rng.choice(QUOTES)
        case "width":
            cells = rng.choice([cells[:-2], [*cells, ""], [*cells, "7"]])
        case "line":
            cells = rng.choice([[""], [" ", ""], ['""', '""'], ["\x1a"], list(row), ["Total", "3"]])
    return separator.join(cells)


def _json_line(format, row, is_faulty, rng):
    members = [(name, json.dumps(cell, default=str)) for name, cell in row.items()]
    place = rng.randrange(len(members))
    fault = rng.choice(["value", "value", "keys", "line"]) if is_faulty else None
    if fault == "value":
        members[place] = members[place][0], rng.choice(JSON_VALUES)
    texts = [f'"{name}": {value}' for name, value in members]
    if format == "nested":
        texts[1:3] = ['"m": {' + ", ".join(texts[1:3]) + "}"]
    if fault == "keys":
        without = texts[:place] + texts[place + 1 :]
        texts = rng.choice([without, texts[::-1], [*texts, texts[1]], [*texts, '"late": 1']])
    line = "{" + ", ".join(texts) + "}"
    if fault == "line":
        return rng.choice(["", " ", line[:-5], line + line, f"topic {line}", f"\ufeff{line}", "[]"])
    return line


def _typed(format, rows, faulty, rng):
    for row in map(rows.__getitem__, sorted(faulty)):
        match rng.choice(["null", "number", "text"]):
            case "null":
                row[rng.choice(list(row))] = None
            case "number":
                row["a"] = rng.choice([float("nan"), float("inf"), -9999.0, -0.0, 1e-30])
            case "text":
                row[rng.choice(["colour", "site"])] = rng.choice(TEXTS)
    columns = {name: pyarrow.array([row[name] for row in rows]) for name in rows[0]}
    columns["a"] = columns["a"].cast(rng.choice(["float32", "float64"]))
    if rng.random() < 0.3:
        columns["colour"] = columns["colour"].dictionary_encode()
    if rng.random() < 0.3:
        columns["n"] = pyarrow.array([row["n"] and Decimal(row["n"]) / 100 for row in rows])
    if pyarrow.types.is_timestamp(columns["at"].type):
        unit, zone = rng.choice(["ms", "us", "ns"]), rng.choice([None, "UTC", "Europe/Paris"])
        columns["at"] = columns["at"].cast(pyarrow.timestamp(unit, zone))
    table = pyarrow.table(columns)
    if format == "parquet":
        parquet.write_table(table, "log", row_group_size=700)
        return "log"
    return table.to_pandas() if format == "pandas" else polars.from_arrow(table)
