"""A cell that pyarrow reads has the value that `float` gives it."""

import math

from hypothesis import given
from hypothesis import strategies as st

from online_curriculum._fast import _sheets
from online_curriculum._reading import Sheet

numbers = st.floats(-1e100, 1e100).flatmap(
    lambda value: st.sampled_from([repr(value), f"{value:.6f}", f"{value:.18e}"])
)
junk = st.text("0123456789.eE+-_ nNaAiIfx", max_size=6)


def read(rows):
    lines = [(number, ",".join(cells) + "\n", 0) for number, cells in enumerate(rows, 1)]
    layout = {"names": ("name", "a", "b"), "separator": ","}
    sheet = Sheet(lines, "".join(line[1] for line in lines), layout, "log.csv", None)
    table, [names] = _sheets.cells(sheet, [1, 2], [0])
    return table.tolist(), names


@given(st.lists(st.tuples(st.just("NA"), numbers, numbers), min_size=1))
def test_plain_numbers_are_all_read(rows):
    assert read(rows) == ([[float(a), float(b)] for _, a, b in rows], ["NA"] * len(rows))


@given(st.lists(st.lists(numbers | junk, min_size=2, max_size=4), min_size=1))
def test_anything_else_is_left_out_and_moves_no_other_row(rows):
    table, names = read(rows)
    for cells, found, name in zip(rows, table, names, strict=True):
        if len(cells) != 3:
            assert all(map(math.isnan, found))
            continue
        assert name == cells[0]
        assert all(math.isnan(n) or n == float(c) for n, c in zip(found, cells[1:], strict=True))
