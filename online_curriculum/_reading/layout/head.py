"""A table's first rows, and which of them is its header."""

from __future__ import annotations

import contextlib
import csv
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile

from .._limits import HEAD_LINES
from .._names import fold, position
from .._rows import InputError, Line
from ..values.cells import is_missing, is_number, unescape_cell
from .headings import Cells, is_value
from .splitter import ends_row, is_open, split, split_leniently

# The first cell of the line about the station, in the files of Campbell's loggers.
_STATION = ("TOA5", "TOACI1")
# The first row of data is within this many of the names.
_NEAR = 5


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
        self._remarks = {
            index
            for index, cells in enumerate(self.rows)
            if cells[0] == "#" and len(cells) == self.width + 1
        }
        for index in self._remarks:
            del self.rows[index][0]

    def _last_line(self, texts: Sequence[str], first: int) -> int:
        """A quoted cell may take in more lines, unless its quotes are wrong or in a comment."""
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
        return cells if fits and not self._is_title(cells, alone=False) else None

    def _is_title(self, cells: Cells, *, alone: bool = True) -> bool:
        filled = [cell for cell in cells if cell]
        is_alone = self.width > 1 and len(filled) == 1 and not is_number(filled[0])
        return (alone and is_alone) or cells[0] in _STATION

    def _is_remark(self, index: int) -> bool:
        return index in self._remarks or _is_comment(self.rows[index])

    def _is_data(self, index: int, naming: list[int]) -> bool:
        """Whether a row has the target's name as a value, as when --target names a class."""
        cells, below = self.rows[index], self.rows[index + 1 :]
        under_a_row = any(
            len(row) == self.width < 2 * sum(map(bool, row)) and not self._is_remark(other)
            for other, row in enumerate(self.rows[:index])
        )
        if any(map(is_number, cells)):
            return under_a_row or any(self.rows[other] != cells for other in naming)
        return under_a_row and not any(any(map(is_number, row)) for row in below[:_NEAR])

    def row_naming(self, target: str, *, strictly: bool) -> int | None:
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
        remarks = [index for index in reversed(naming) if self._is_remark(index)][:HEAD_LINES]
        naming = [index for index in naming if not self._is_remark(index)]
        naming = [index for index in naming if not self._is_data(index, naming)]
        naming += [index for index in remarks if not self._is_data(index, remarks)]
        full = [index for index in naming if len(self.rows[index]) == self.width]
        if strictly:
            return next((index for index in full if self.width > 1), None)
        # A title, or a line of settings above the table, may mention the target too.
        plausible = [index for index in full + naming if not self._is_title(self.rows[index])]
        return next(iter(plausible + full), None)

    def row_of_names(self) -> int | None:
        """Without the target to go by: the fullest row of words above the data."""
        has_values = [any(map(is_value, cells)) for cells in self.rows]
        rows = []
        for index, cells in enumerate(self.rows):
            if len(cells) == self.width and not self._is_title(cells):
                if not has_values[index]:
                    rows.append(index)
                elif all(has_values[index : index + _NEAR]):
                    break
        plain = [index for index in rows if not self._is_remark(index)]
        return max(plain or rows, key=lambda index: len({*self.rows[index], ""}), default=None)

    def first_row(self) -> int:
        rows = (i for i, cells in enumerate(self.rows) if not self._is_title(cells))
        return next((index for index in rows if not self._is_remark(index)), 0)

    def starts_with_header(self, index: int, target: str) -> bool:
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
    return position(target) is None and not is_number(target)


def _is_comment(cells: Cells) -> bool:
    return cells[0].startswith("#")
