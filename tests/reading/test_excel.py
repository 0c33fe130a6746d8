import io
import re
import sys
import zipfile
from datetime import date, datetime, time

import pytest

openpyxl = pytest.importorskip("openpyxl")

ROWS = [["a", "b", "y"], [1.234, 'say "x",\tthen\ny', 0.5], ["(2)", None, None], ["#N/A", None, 2]]
EVENTS = [({"a": 1.234, 'b=say "x", then y': 1}, 0.5), ({"a": -2}, None), ({}, 2)]


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def edited(content, pattern, replacement):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return buffer.getvalue()


def test_a_sheet_reads_like_a_table(read, write, resumes):
    content = workbook(Data=[["Roof sensors"], [], ROWS[0], ["m", None, "kW"], *ROWS[1:]])
    assert read(content) == read(content, decimal=",") == EVENTS
    assert resumes([write(content), write(content, "more")]) == [5, 6, 7] * 2


def test_rows_beyond_the_stated_size_are_read(read):
    assert read(edited(workbook(Data=ROWS), rb'ref="A1:C4"', b'ref="A1:C2"')) == EVENTS


def test_the_sheet_with_the_target_is_read_unless_one_is_named(description, read, write):
    content = workbook(Notes=[["y", "the load"]], Data=ROWS, More=[["y"], [7.5]])
    assert read(content) == EVENTS
    assert read(content, sheet="more") == [({}, 7.5)]
    assert 'sheet "Data" of 3 (--sheet' in description(write(content))
    with pytest.raises(ValueError, match='the sheets are "Notes", "Data", "More"'):
        read(content, sheet="other")


@pytest.mark.parametrize("columns", ["at", "day,clock"])
def test_dates_and_times_are_times(predictions, write, columns):
    row = [datetime(1970, 1, 2, 1), date(1970, 1, 2), time(1), 0.5]
    path = write(workbook(Data=[["at", "day", "clock", "y"], row]))
    assert [row["time"] for row in predictions(path, time=columns)] == ["1970-01-02 01:00:00"]


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (b"</sheetData>", b" " * 5_000_000 + b"</sheetData>", "100 times its size"),
        (b"</sheetData>", b"", "not readable as .xlsx"),
        (rb"(?s)<row.*</row>", b"", "is empty"),
    ],
    ids=["inflated", "damaged", "empty"],
)
def test_an_unusable_workbook_gets_its_cause(read, pattern, replacement, message):
    with pytest.raises(ValueError, match=message):
        read(edited(workbook(Data=ROWS), pattern, replacement))


def test_the_extra_is_named_when_it_is_missing(read, monkeypatch):
    content = workbook(Data=ROWS)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ValueError, match=r"online-curriculum\[excel\]"):
        read(content)


def test_minutes_and_seconds_are_a_duration(read):
    book = openpyxl.load_workbook(io.BytesIO(workbook(log=[["lap", "y"], [90 / 86_400, 0.5]])))
    book.active["A2"].number_format = "mm:ss"
    book.save(buffer := io.BytesIO())
    assert read(buffer.getvalue()) == [({"lap": 90}, 0.5)]


def test_a_formula_with_no_saved_value_is_named(read):
    with pytest.warns(UserWarning, match="cell A2 has a formula with no saved value"):
        assert read(workbook(log=[["a", "y"], ["=B2*2", 0.5]])) == [({}, 0.5)]


@pytest.mark.parametrize("name", ["Date", "created_at", "ts"])
def test_serial_dates_are_no_feature(read, name):
    rows = [[name, "wait_time", "y"], [45426.5, 45000, 0.5], [45427.5, 31000, 1.5]]
    assert [list(x) for x, _ in read(workbook(log=rows))] == [["wait_time"]] * 2
