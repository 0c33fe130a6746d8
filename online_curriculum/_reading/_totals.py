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
    texts = [
        i for i, c in enumerate(cells) if is_timestamp(c) or (is_word(c) and not is_missing(c))
    ]
    return texts[0] if len(texts) == 1 and is_total(cells[texts[0]]) else None


def category_columns(names: Sequence[str], rows: list[Cells], options: Options) -> tuple[int, ...]:
    """The columns in which such a label is an ordinary value, by the flags or the first `rows`."""
    body = rows.copy()
    while body and label_column(body[-1]) is not None:
        body.pop()
    found = {i for cells in body for i, cell in enumerate(cells) if is_total(cell)}
    given = {names.index(name) for text in options.category if (name := find(text, names))}
    return tuple(sorted(given | (found and found - value_columns(body))))
