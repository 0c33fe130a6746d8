"""Finds the rows of a table that are no data: titles, the header with its units, and totals."""

from __future__ import annotations

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, dropwhile, takewhile, zip_longest

from .._limits import HEAD_LINES
from .._names import find, fold, position
from .._options import ReadOptions
from .._rows import InputError, Line
from ..values.cells import is_missing, is_number, is_total, is_word, mostly, unescape_cell
from ..values.times import is_timestamp
from .splitter import ends_row, is_open, split, split_leniently

# The first cell of the line about the station, in the files of Campbell's loggers.
_STATION = ("TOA5", "TOACI1")
# The first row of data is within this many of the names.
_NEAR = 5
Cells = list[str]

# Campbell's loggers write two, and a data frame one for each level.
_MOST_UNDER = 4
# In a file from the USGS, a column's width, and whether it has text, numbers or dates.
_FORMAT = re.compile(r"\d+[snd]", re.I)


class Head:
    """A file's first rows that have a cell, split by one separator."""

    def __init__(self, lines: Sequence[Line], separator: str) -> None:
        self.separator = separator
        self.rows: list[Cells] = []
        # For each row: the numbers of its first and last lines, and its text.
        self.places: list[tuple[int, int, str]] = []
        texts, first = [text.rstrip("\n") for _, text, _ in lines], 0
        while first < len(texts):
            last = self._last_line(texts, first)
            text = "\n".join(texts[first : last + 1])
            if any(cells := split_leniently(text, separator)):
                self.rows.append(cells)
                self.places.append((lines[first][0], lines[last][0], text))
            first = last + 1
        if not self.rows:
            raise InputError("the file is empty: it has separators but no cells")
        widths = Counter(map(len, list(dropwhile(_is_comment, self.rows)) or self.rows))
        self.width = max(widths, key=lambda width: (width > 1, widths[width], width))
        # NumPy's savetxt and many agencies write the header as a comment.
        self._commented = {
            index
            for index, cells in enumerate(self.rows)
            if cells[0] == "#" and len(cells) == self.width + 1
        }
        for index in self._commented:
            del self.rows[index][0]

    def _last_line(self, texts: Sequence[str], first: int) -> int:
        """The index of the last line of the row that starts at `first`.

        A quoted cell may take in more lines, unless its quotes are wrong or in a comment.
        """
        last = first
        with contextlib.suppress(csv.Error):
            if is_open(texts[first], self.separator) and texts[first][0] != "#":
                later = range(first + 1, len(texts))
                last = next((i for i in later if ends_row(texts[i], self.separator)), first)
            split("\n".join(texts[first : last + 1]), self.separator)
            return last
        return first

    def above(self, index: int) -> Cells | None:
        """The row above a header, if it could be a level of it."""
        cells = self.rows[index - 1]
        fits = index and len(cells) == len(self.rows[index]) and any(cells[1:])
        return cells if fits and cells[0] not in _STATION else None

    def _is_title(self, cells: Cells) -> bool:
        filled = [cell for cell in cells if cell]
        is_alone = self.width > 1 and len(filled) == 1 and not is_number(filled[0])
        return is_alone or cells[0] in _STATION

    def _is_comment_row(self, index: int) -> bool:
        """Whether a row is a comment, also if its lone "#" has been taken off."""
        return index in self._commented or _is_comment(self.rows[index])

    def _is_data(self, index: int, naming: list[int]) -> bool:
        """Whether a row has the target's name as a value, as when --target names a class."""
        cells, below = self.rows[index], self.rows[index + 1 :]
        under_a_row = any(
            len(row) == self.width < 2 * sum(map(bool, row)) and not self._is_comment_row(other)
            for other, row in enumerate(self.rows[:index])
        )
        if any(map(is_number, cells)):
            return under_a_row or any(self.rows[other] != cells for other in naming)
        return under_a_row and not any(any(map(is_number, row)) for row in below[:_NEAR])

    def row_naming(self, target: str, *, strictly: bool) -> int | None:
        """The index of the header, which is the row with the target's name, if there is one.

        To find it `strictly`, it must be as wide as a table of several columns.
        """
        if is_number(target):
            return None
        wanted = fold(target)
        naming = [
            index
            for index, cells in enumerate(self.rows)
            if any(wanted in (fold(cell), fold(unescape_cell(cell))) for cell in cells)
            and cells[0] not in _STATION
        ]
        # A comment may mention the target, so the one nearest to the data comes first.
        comments = [index for index in reversed(naming) if self._is_comment_row(index)][:HEAD_LINES]
        naming = [index for index in naming if not self._is_comment_row(index)]
        naming = [index for index in naming if not self._is_data(index, naming)]
        naming += [index for index in comments if not self._is_data(index, comments)]
        full = [index for index in naming if len(self.rows[index]) == self.width]
        if strictly:
            return next((index for index in full if self.width > 1), None)
        # A title, or a line of settings above the table, may mention the target too.
        plausible = [index for index in full + naming if not self._is_title(self.rows[index])]
        return next(iter(plausible + full), None)

    def row_of_names(self) -> int | None:
        """The index of the fullest row of words above the data, for when no row has the target."""
        has_values = [any(map(is_value, cells)) for cells in self.rows]
        rows = []
        for index, cells in enumerate(self.rows):
            if len(cells) == self.width and not self._is_title(cells):
                if not has_values[index]:
                    rows.append(index)
                elif all(has_values[index : index + _NEAR]):
                    break
        plain = [index for index in rows if not self._is_comment_row(index)]
        return max(plain or rows, key=lambda index: len({*self.rows[index], ""}), default=None)

    def first_row(self) -> int:
        """The index of the first row that is neither a title nor a comment."""
        rows = (i for i, cells in enumerate(self.rows) if not self._is_title(cells))
        return next((index for index in rows if not self._is_comment_row(index)), 0)

    def starts_with_header(self, index: int, target: str) -> bool:
        """Whether the row at `index` is a header. It raises if that cannot be told."""
        first, rest = self.rows[index], self.rows[index + 1 :]
        if is_name(target):
            return not any(map(is_number, first))
        for column, cell in enumerate(first):
            numbers = sum(is_number(cells[column]) for cells in rest if column < len(cells))
            if not is_number(cell) and not is_missing(cell) and 2 * numbers > len(rest):
                return True
        counting = len(first) > 2 and first == [str(i) for i in range(len(first))]
        if counting or not any(map(is_number, first)):
            cause, advice = "this could be a header or data", "pass --header or --no-header"
            raise InputError(cause, line=self.places[index][0], advice=advice)
        return False


def is_name(target: str) -> bool:
    """Whether --target gives a name, and not a position."""
    return position(target) is None and not is_number(target)


def _is_comment(cells: Cells) -> bool:
    return cells[0].startswith("#")


def is_value(cell: str) -> bool:
    return is_number(cell) or is_timestamp(cell)


def are_formats(cells: Cells) -> bool:
    """Whether a row gives each column's width and type, as in files from the USGS."""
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
        if not is_level and not _is_row_of_units(words, header, rest, values):
            return below[:count]
    return []


def _is_row_of_units(cells: Cells, header: Cells, rest: Sequence[Cells], values: set[int]) -> bool:
    """Whether a row holds units or descriptions: words where the others have numbers."""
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
    """The names of a pandas index, if `cells` is the header's row for them.

    pandas gives them a last row of their own, and leaves their place in the others empty.
    """
    names = list(takewhile(bool, cells))
    is_alone = len(names) < len(cells) == len(header) and not any(cells[len(names) :])
    return names if is_alone and not any(header[1 : len(names)]) else []


def _ends_levels(cells: Cells, header: Cells, rest: Sequence[Cells], values: set[int]) -> bool:
    """Whether `cells` is the row of index names that ends a header of several levels."""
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
    """Fill each empty cell from its left, as a spreadsheet's merged cells are meant."""
    spread: Iterator[str] = accumulate(cells, lambda left, cell: cell or left)
    return list(spread)


def totals_column(cells: Cells) -> int | None:
    """For a row of totals, the column of its word such as "Total". Otherwise None."""
    # After a figure, "Average" is more likely a category.
    if not is_total(next(filter(None, cells), "")) and "total" not in "".join(cells).lower():
        return None
    filled = [i for i, cell in enumerate(cells) if not is_missing(cell)]
    texts = [i for i in filled if any(test(cells[i]) for test in (is_timestamp, is_word, is_total))]
    return texts[0] if len(texts) == 1 and is_total(cells[texts[0]]) else None


def columns_with_total_as_data(
    names: Sequence[str], rows: list[Cells], options: ReadOptions
) -> tuple[int, ...]:
    """The columns in which "Total" is an ordinary value, by the flags or the first `rows`."""
    body = rows.copy()
    while body and totals_column(body[-1]) is not None:
        body.pop()
    found = {i for cells in body or rows for i, cell in enumerate(cells) if is_total(cell)}
    found |= {names.index(name)} if (name := find(options.target, names)) else set()
    texts = {i for i in found if not value_columns([cells[i : i + 1] for cells in body])}
    given = {names.index(name) for text in options.category if (name := find(text, names))}
    return tuple(sorted(texts | given))
