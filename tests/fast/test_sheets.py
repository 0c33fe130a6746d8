"""Lines that are read many at a time are the same rows, and their cells the same numbers."""

import math
import warnings
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_curriculum._fast import _sheets
from online_curriculum._reading import InputError, Log, Options, Sheet, _files

numbers = st.floats(-1e100, 1e100).flatmap(
    lambda value: st.sampled_from([repr(value), f"{value:.6f}", f"{value:.18e}"])
)
junk = st.text("0123456789.eE+-_ nNaAiIfx", max_size=6)


def read(rows, uses_arrow):
    lines = [",".join(cells) for cells in rows]
    layout = {"names": ("name", "a", "b"), "separator": ","}
    sheet = Sheet(1, lines, "\n".join([*lines, ""]), layout, "log.csv", None)
    table, [names] = _sheets.cells(sheet, [1, 2], [0], uses_arrow=uses_arrow)
    return table.tolist(), names


@given(st.lists(st.tuples(st.just("NA"), numbers, numbers), min_size=1), st.booleans())
def test_plain_numbers_are_all_read(rows, uses_arrow):
    assert read(rows, uses_arrow) == (
        [[float(a), float(b)] for _, a, b in rows],
        ["NA"] * len(rows),
    )


@given(st.lists(st.lists(numbers | junk, min_size=2, max_size=4), min_size=1), st.booleans())
def test_anything_else_is_left_out_and_moves_no_other_row(rows, uses_arrow):
    table, names = read(rows, uses_arrow)
    for cells, found, name in zip(rows, table, names, strict=True):
        if len(cells) != 3:
            assert all(map(math.isnan, found))
            continue
        assert name == cells[0]
        assert all(math.isnan(n) or n == float(c) for n, c in zip(found, cells[1:], strict=True))


LINES = ["1,2", "3,4,5", "6", '"7",8', '"9', "", " ,", "a,y", "Total,3", "\ufeff1,2", "é,\udce9"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from([1, 1, 90])), max_size=12),
    st.sampled_from(["", "\n"]),
    st.sampled_from([1, 70, 500]),
)
def test_sheets_hold_the_rows_and_reach_the_positions_of_single_lines(monkeypatch, runs, end, size):
    monkeypatch.setattr(_files, "_BLOCK", 50)
    monkeypatch.setattr(_files, "_AHEAD", 700)
    lines = ["a,y", *["1,2"] * 300, *(line for line, count in runs for _ in range(count))]
    Path("log.csv").write_bytes(("\n".join(lines) + end).encode(errors="surrogateescape"))

    def read_in(wanted):
        rows, positions, sheets = [], {}, 0
        with Log("log.csv", Options(target="y")) as log, warnings.catch_warnings(action="ignore"):
            try:
                for part in log.rows_and_sheets(lambda: wanted):
                    sheets += (is_sheet := isinstance(part, Sheet))
                    rows += map(part.row, range(len(part.lines))) if is_sheet else [part]
                    positions[len(rows)] = log.position
            except InputError as error:
                return str(error), {}, 1
        return rows, positions, sheets

    (rows, positions, sheets), (single, every, _) = read_in(size), read_in(0)
    assert sheets
    assert rows == single
    assert positions.items() <= every.items()
