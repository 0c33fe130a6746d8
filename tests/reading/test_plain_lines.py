import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_curriculum._reading import InputError, Log, PlainLines, ReadOptions
from online_curriculum._reading.formats import files

LINES = ["1,2", "3,4,5", "6", '"7",8', '"9', "", " ,", "a,y", "Total,3", "\ufeff1,2", "é,\udce9"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from([1, 1, 90])), max_size=12),
    st.sampled_from(["", "\n"]),
    st.sampled_from([1, 70, 500]),
)
def test_runs_hold_the_rows_and_reach_the_positions_of_single_lines(monkeypatch, runs, end, size):
    monkeypatch.setattr(files, "_BLOCK", 50)
    monkeypatch.setattr(files, "_AHEAD", 700)
    lines = ["a,y", *["1,2"] * 300, *(line for line, count in runs for _ in range(count))]
    Path("log.csv").write_bytes(("\n".join(lines) + end).encode(errors="surrogateescape"))

    def read_in(wanted):
        rows, positions, taken = [], {}, 0
        with (
            Log("log.csv", ReadOptions(target="y")) as log,
            warnings.catch_warnings(action="ignore"),
        ):
            try:
                for part in log.rows_and_plain_lines(lambda: wanted):
                    taken += (is_run := isinstance(part, PlainLines))
                    rows += map(part.row, range(len(part.lines))) if is_run else [part]
                    positions[len(rows)] = log.position
            except InputError as error:
                return str(error), {}, 1
        return rows, positions, taken

    (rows, positions, taken), (single, every, _) = read_in(size), read_in(0)
    assert taken
    assert rows == single
    assert positions.items() <= every.items()


@pytest.mark.parametrize("first", ["1,2", '"1",2'])
def test_the_mark_with_which_dos_ends_a_file_is_no_row_whatever_its_neighbours(write, first):
    with Log(write(f"a,y\n{first}\n\x1a,\n3,4\n"), ReadOptions(target="y")) as log:
        assert [row.line for row in log.rows()] == [2, 4]


def test_a_line_of_the_wrong_width_moves_no_other_cell():
    lines = PlainLines(1, ["1,2", "3", "4,5,6", "7,8"], "", ("a", "y"), ",", None)
    assert lines.cells() == ["1", "2", "", "", "", "", "7", "8"]
