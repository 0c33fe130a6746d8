"""The rows of totals that end a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence

from ._cells import is_missing, is_total, is_word
from ._headings import Cells, value_columns
from ._names import find
from ._options import Options
from ._times import is_timestamp


def label_column(cells: Cells) -> int | None:
    """Where a row has a label such as "Total", if it has nothing else but figures."""
    # After a figure, "Average" is more likely a category.
    if not is_total(next(filter(None, cells), "")) and "total" not in "".join(cells).lower():
        return None
    filled = [i for i, cell in enumerate(cells) if not is_missing(cell)]
    texts = [i for i in filled if any(test(cells[i]) for test in (is_timestamp, is_word, is_total))]
    return texts[0] if len(texts) == 1 and is_total(cells[texts[0]]) else None


def category_columns(names: Sequence[str], rows: list[Cells], options: Options) -> tuple[int, ...]:
    """The columns in which such a label is an ordinary value, by the flags or the first `rows`."""
    body = rows.copy()
    while body and label_column(body[-1]) is not None:
        body.pop()
    found = {i for cells in body or rows for i, cell in enumerate(cells) if is_total(cell)}
    found |= _places(names, [options.target])
    texts = {i for i in found if not value_columns([cells[i : i + 1] for cells in body])}
    return tuple(sorted(texts | _places(names, options.category)))


def _places(names: Sequence[str], wanted: Sequence[str]) -> set[int]:
    return {names.index(name) for text in wanted if (name := find(text, names))}
