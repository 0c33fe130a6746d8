"""Lines that are read many at a time give the same numbers as single ones."""

import math
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from online_curriculum._engine import _tables
from online_curriculum._reading import PlainLines

numbers = st.floats(-1e100, 1e100).flatmap(
    lambda value: st.sampled_from([repr(value), f"{value:.6f}", f"{value:.18e}"])
)
junk = st.text("0123456789.eE+-_ nNaAiIfx", max_size=6)


def read(rows, uses_arrow):
    lines = [",".join(cells) for cells in rows]
    plain = PlainLines(1, lines, "\n".join([*lines, ""]), ("name", "a", "b"), ",", None)
    with mock.patch.object(_tables, "_has_arrow", return_value=uses_arrow):
        table, [names] = _tables.cells(plain, [1, 2], [0])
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
