"""The rows that are no data: units under the names, a data frame's levels, and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile, zip_longest

from .._names import find
from .._options import ReadOptions
from ..values.cells import is_missing, is_number, is_total, is_word, mostly
from ..values.times import is_timestamp

Cells = list[str]

# Campbell's loggers write two, and a data frame one for each level.
_MOST_UNDER = 4
# In a file from the USGS, a column's width, and whether it has text, numbers or dates.
_FORMAT = re.compile(r"\d+[snd]", re.I)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_timestamp(cell)


def are_formats(cells: Cells) -> bool:
    return all(map(_FORMAT.fullmatch, cells)) and "n" in "".join(cells).lower()


def value_columns(rows: Sequence[Cells]) -> set[int]:
    """The columns of numbers or times."""
    columns = [
        [c for c in cells if not is_missing(c)] for cells in zip_longest(*rows, fillvalue="")
    ]
    return {
        i for i, cells in enumerate(columns) if cells and mostly(sum(map(is_value, cells)), cells)
    }


def rows_under(
    above: Cells | None, header: Cells, below: Sequence[Cells], missing: Collection[str]
) -> list[Cells]:
    """The rows at the start of `below` that belong to the header."""
    below = list(takewhile(header.__ne__, below))
    if not below or is_value(below[0][0]):
        return []
    if are_formats(below[0]):
        return below[:1]
    values = value_columns([cells for cells in below if any(map(is_value, cells))])
    for count, cells in enumerate(below[: _MOST_UNDER + 1]):
        rest = below[count + 1 :]
        if (count or above) and _ends_levels(cells, header, rest, values):
            return below[: count + 1]
        # A level may be numbers, such as years, but then the index's name has a row of its own.
        is_level = 0 in values and not is_value(cells[0]) and bool(rest)
        is_level = is_level and _ends_levels(rest[0], header, rest[1:], values)
        words = ["" if cell in missing else cell for cell in cells]
        if not is_level and not _describes(words, header, rest, values):
            return below[:count]
    return []


def _describes(cells: Cells, header: Cells, rest: Sequence[Cells], values: set[int]) -> bool:
    """Whether a row has words where the others have numbers, and nothing that they have."""
    # "1" is the unit of a ratio, and "<0.5" is a reading.
    if any((is_value(cell) and cell != "1") or cell.startswith(("<", ">")) for cell in cells):
        return False
    if len(cells) != len(header):
        return cells[0].startswith("#")
    if set(cells) <= {"", "-"}:  # No unit, unless that is how the data has no value.
        return cells.count("-") > 1 and not any("-" in row for row in rest)
    words = {i: cell for i, cell in enumerate(cells) if not is_missing(cell) and cell != "1"}
    among_values = {cell for i, cell in words.items() if i in values}
    # One word among the numbers, beside a name or a 1, is as likely to be a bad reading.
    if len(values.intersection(words)) < (1 if len(words) == 1 and "1" not in cells else 2):
        return False
    return not any(
        cell == words.get(i) or (i in values and cell in among_values)
        for row in rest
        if row == cells or any(map(is_value, row))
        for i, cell in enumerate(row)
    )


def _index_names(cells: Cells, header: Cells) -> Cells:
    """pandas gives them a last row of their own, and leaves their place in the others empty."""
    names = list(takewhile(bool, cells))
    is_alone = len(names) < len(cells) == len(header) and not any(cells[len(names) :])
    return names if is_alone and not any(header[1 : len(names)]) else []


def _ends_levels(cells: Cells, header: Cells, rest: Sequence[Cells], values: set[int]) -> bool:
    names, index = _index_names(cells, header), Counter(row[0] for row in rest)
    if not names or any(map(is_value, names)) or names[0] in index:
        return False
    # Among identifiers it could be one more, in a row with no readings.
    return 0 in values or not header[0] or 2 * len(index) <= len(rest)


def namings(above: Cells | None, header: Cells, under: Sequence[Cells]) -> Iterator[Cells]:
    """The ways to name the columns, the plainest first: "load", and then "load_north"."""
    index = _index_names(under[-1], header) if under and (above or under[1:]) else []
    levels = [header, *(row for row in under[: -1 if index else None] if len(row) == len(header))]
    if levels[1:]:
        # A spreadsheet merges the cells of a name that spans several columns.
        pairs = zip(header, _spread(header), levels[1], strict=True)
        levels[0] = [own or (spread if lower else "") for own, spread, lower in pairs]
        levels[0][0] = header[0].lstrip("# ")
    own, counts = levels[0], Counter(levels[0])
    yield index + own[len(index) :]
    for rows in [levels] * bool(levels[1:]) + ([[_spread(above), *levels]] if above else []):
        joined = ["_".join(filter(None, parts)) for parts in zip(*rows, strict=True)]
        joined[0] = joined[0] if own[0] or rows is not levels else ""
        where_needed = [
            short if counts[short] == 1 and short else long
            for short, long in zip(own, joined, strict=True)
        ]
        yield from (index + names[len(index) :] for names in (where_needed, joined))


def _spread(cells: Cells) -> Cells:
    spread = cells[:1]
    for cell in cells[1:]:
        spread.append(cell or spread[-1])
    return spread


def label_column(cells: Cells) -> int | None:
    """Where a row has a label such as "Total", if it has nothing else but figures."""
    # After a figure, "Average" is more likely a category.
    if not is_total(next(filter(None, cells), "")) and "total" not in "".join(cells).lower():
        return None
    filled = [i for i, cell in enumerate(cells) if not is_missing(cell)]
    texts = [i for i in filled if any(test(cells[i]) for test in (is_timestamp, is_word, is_total))]
    return texts[0] if len(texts) == 1 and is_total(cells[texts[0]]) else None


def category_columns(
    names: Sequence[str], rows: list[Cells], options: ReadOptions
) -> tuple[int, ...]:
    """The columns in which such a label is an ordinary value, by the flags or the first `rows`."""
    body = rows.copy()
    while body and label_column(body[-1]) is not None:
        body.pop()
    found = {i for cells in body or rows for i, cell in enumerate(cells) if is_total(cell)}
    found |= {names.index(name)} if (name := find(options.target, names)) else set()
    texts = {i for i in found if not value_columns([cells[i : i + 1] for cells in body])}
    given = {names.index(name) for text in options.category if (name := find(text, names))}
    return tuple(sorted(texts | given))
