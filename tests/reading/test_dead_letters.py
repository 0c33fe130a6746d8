import csv
from pathlib import Path

import pytest

from online_curriculum.replay import replay
from tests.reading.recording import recorder, records
from tests.replay import logs

LOG = """Title
a;=b;y
-1,5;=1+1;2
1,234;'quoted;-0,5
1.234,5;"-x;
""y"" z";3
1.234;@z;4,5
ragged
"""


def save(log, name, skip, **options):
    """Writes the dead letters of the bad rows, and of those to `skip`."""
    replay(log, "y", skip=skip, dead_letter=name, **recorder(), **options)
    return Path(name)


def active(event):
    x, y = event
    return {name: value for name, value in x.items() if value}, y


@pytest.mark.parametrize("name", ["letters.csv", "letters.jsonl"])
@pytest.mark.parametrize("flags", [{}, {"separator": ";", "decimal": ",", "skip_rows": 1}])
def test_each_dead_letter_replays_as_the_same_event(read, write, name, flags):
    *events, _ = read(log := write(LOG), **flags)
    assert [x["a"] for x, _ in events] == [-1.5, 1.234, 1234.5, 1234]
    for row, (line, event) in enumerate(zip([3, 4, 5, 7], events, strict=True), 1):
        path = save(log, name, f"{row}..{row}", **flags)
        letter, _ = logs.read(path) if path.suffix == ".csv" else records(path)
        assert (int(letter["_oc_line"]), letter["_oc_reason"]) == (line, "skipped")
        again, _ = read(path, task="regression", **flags)
        assert active(again) == active(event)
        assert [bad["_oc_text"] for bad in records("dead.jsonl")] == ["ragged"]


def test_text_cannot_run_as_a_formula(write):
    path = save(write(LOG), "letters.csv", "1..")
    cells = [cell for row in csv.reader(path.read_text().splitlines(True)) for cell in row]
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == ["-1,5", "-0,5"]


@pytest.mark.parametrize("name", ["letters.csv", "letters.jsonl"])
def test_keys_that_the_header_lacks_are_kept(read, name):
    late = {"a": float("nan"), "late": {"b": -2, "c": "=x"}, "y": 1.5}
    log = logs.write("log.jsonl", [{"a": 1, "y": 0.5}] * 1_100 + [late])
    [event] = read(save(log, name, "1101.."))
    assert active(event) == ({"late.b": -2, "late.c==x": 1}, 1.5)
