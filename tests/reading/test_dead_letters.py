import csv
import json

import pytest

from online_curriculum._reading import (
    BadRow,
    Log,
    ReadOptions,
    Schema,
    csv_header,
    csv_row,
    dead_letter,
    escape_cell,
    read_message,
)

LOG = """Title
a;=b;y
-1,5;=1+1;2
1,234;'quoted;-0,5
1.234,5;"-x;
""y"" z";3
1.234;@z;4,5
ragged
"""


def save(path, schema, rows):
    letters = [dead_letter(schema, row, "too hard") for row in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(letter, allow_nan=False) + "\n" for letter in letters)
        else:
            header = csv_header(schema)
            csv.writer(file).writerow(map(escape_cell, header))
            csv.writer(file).writerows(csv_row(letter, header) for letter in letters)
    return path


def load(path, **options):
    with Log(path, ReadOptions(target="y", **options)) as log:
        return log.infer_schema(), list(log.rows())


def active(event):
    return {name: value for name, value in event.x.items() if value}, event.y


@pytest.mark.parametrize("name", ["dead.csv", "dead.jsonl"])
@pytest.mark.parametrize("flags", [{}, {"separator": ";", "decimal": ",", "skip_rows": 1}])
def test_each_dead_letter_replays_as_the_same_event(write, tmp_path, name, flags):
    schema, (*rows, ragged) = load(write(LOG), **flags)
    assert [schema.event(row).x["a"] for row in rows] == [-1.5, 1.234, 1234.5, 1234]
    for row in rows:
        path = save(tmp_path / name, schema, [row, ragged])
        again, (letter, bad) = load(path, task="regression", **flags)
        assert active(again.event(letter)) == active(schema.event(row))
        assert (int(letter.cells["_oc_line"]), letter.cells["_oc_reason"]) == (row.line, "too hard")
        assert isinstance(bad, BadRow)
        assert bad.text == "ragged"


def test_text_cannot_run_as_a_formula(write, tmp_path):
    path = save(tmp_path / "dead.csv", *load(write(LOG)))
    cells = [cell for row in csv.reader(path.read_text().splitlines(True)) for cell in row]
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == ["-1,5", "-0,5"]


@pytest.mark.parametrize("name", ["dead.csv", "dead.jsonl"])
def test_keys_that_the_header_lacks_are_kept(tmp_path, name):
    schema = Schema.infer([{"a": 1, "y": 0.5}], ReadOptions(target="y"))
    row = read_message({"a": float("nan"), "late": {"b": -2, "c": "=x"}, "y": 1.5})
    again, [letter] = load(save(tmp_path / name, schema, [row]))
    assert active(again.event(letter)) == ({"late.b": -2, "late.c==x": 1}, 1.5)
