"""A table's first rows, and which of them is its header."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from ._cells import is_missing, is_number, unescape_cell
from ._files import Line
from ._headings import Cells, is_value
from ._limits import HEAD_LINES
from ._names import fold, position
from ._options import Options
from ._quotes import UnclosedQuote, ends_row, split
from ._rows import InputError

# The first cell of the line about the station, in the files of Campbell's loggers.
_STATION = ("TOA5", "TOACI1")
# The first row of data is within this many of the names.
_NEAR = 5


class Place(NamedTuple):
    first: int
    last: int
    text: str


class Head:
    """A file's first rows that have a cell, split by one separator."""

    def __init__(self, lines: Sequence[Line], separator: str, file: str) -> None:
        self.separator, self.file = separator, file
        rows = [(place, cells) for place, cells in self._split(lines) if any(cells)]
        if not rows:
            raise InputError("the file is empty: it has separators but no cells", file)
        self.places = [place for place, _ in rows]
        self.rows = [cells for _, cells in rows]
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

    def _split(self, lines: Sequence[Line]) -> Iterator[tuple[Place, Cells]]:
        texts, first = [text.rstrip("\n") for _, text, _ in lines], 0
        while first < len(texts):
            try:
                last, cells = self._row(texts, first)
            except csv.Error:
                last, cells = first, texts[first].split(self.separator)
            cells = [" ".join(cell.split()) if "\n" in cell else cell.strip() for cell in cells]
            yield Place(lines[first][0], lines[last][0], "\n".join(texts[first : last + 1])), cells
            first = last + 1

    def _row(self, texts: Sequence[str], first: int) -> tuple[int, Cells]:
        try:
            return first, split(texts[first], self.separator)
        except UnclosedQuote:
            for last in range(first + 1, len(texts)) if texts[first][0] != "#" else ():
                if ends_row(texts[last], self.separator):
                    return last, split("\n".join(texts[first : last + 1]), self.separator)
            raise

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
        for index, cells in enumerate(self.rows):
            if not self._is_title(cells) and not self._is_remark(index):
                return index
        return 0

    def starts_with_header(self, index: int, options: Options) -> bool:
        first, rest = self.rows[index], self.rows[index + 1 :]
        if is_name(options.target):
            return not any(map(is_number, first))
        for column, cell in enumerate(first):
            numbers = sum(is_number(cells[column]) for cells in rest if column < len(cells))
            if not is_number(cell) and not is_missing(cell) and 2 * numbers > len(rest):
                return True
        counting = len(first) > 2 and first == [str(i) for i in range(len(first))]
        if counting or not any(map(is_number, first)):
            raise InputError(
                "this could be a header or data; pass --header or --no-header",
                self.file,
                self.places[index].first,
            )
        return False


def is_name(target: str) -> bool:
    return position(target) is None and not is_number(target)


def _is_comment(cells: Cells) -> bool:
    return cells[0].startswith("#")
