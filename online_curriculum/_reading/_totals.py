"""The rows of totals that end a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile

from ._cells import is_missing, is_total, is_word
from ._headings import Cells, value_columns
from ._names import find
from ._options import Options
from ._times import is_timestamp


def are_totals(cells: Cells) -> bool:
    """Whether a row is a label such as "Total", and then nothing but figures."""
    filled = filter(str.strip, cells)
    return is_total(next(filled, "")) and not any(
        is_timestamp(cell) or (is_word(cell) and not is_missing(cell)) for cell in filled
    )


def are_categories(names: Sequence[str], rows: Sequence[Cells], options: Options) -> bool:
    """Whether such labels are ordinary values in a table that starts with `rows`."""
    if any(find(name, names) == names[0] for name in options.category):
        return True
    body = list(dropwhile(are_totals, reversed(rows)))
    labelled = {i for cells in body for i, cell in enumerate(cells) if is_total(cell)}
    return bool(labelled and labelled - value_columns(body))
