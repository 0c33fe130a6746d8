"""Splitting a table's text into cells, of which a quoted one may span several lines."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat

from .._rows import Row

# The rest of a quoted cell, up to and with its closing quote.
_CLOSING = re.compile(r'(?:[^"]++|"")*+"')


class UnclosedQuote(csv.Error):
    pass


def split(text: str, separator: str) -> list[str]:
    """The cells of one row, given without its newline."""
    if '"' not in text:
        # Unlike `csv`, this takes a cell of any size, and tabs among aligning spaces.
        return text.split(None if separator == " " else separator)
    # Only an open quote makes the reader go on to the second line. It is strict about a row of
    # several lines, or a stray quote would take in the rows below it.
    lines = text.strip() if separator == " " else text, '"'
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict="\n" in text)
    cells = next(reader)
    if reader.line_num > 1:
        raise UnclosedQuote
    return cells


def split_leniently(text: str, separator: str) -> list[str]:
    """For a look at a line that may be damaged: wrong quotes are text, and cells are stripped."""
    try:
        cells = split(text, separator)
    except csv.Error:
        cells = text.split(separator)
    return [" ".join(cell.split()) if "\n" in cell else cell.strip() for cell in cells]


def is_open(text: str, separator: str) -> bool:
    """Whether a line ends inside a quote."""
    try:
        split(text, separator)
    except UnclosedQuote:
        return True
    return False


def ends_row(text: str, separator: str) -> bool:
    """Whether a line that starts inside a quote ends outside any. A stray quote raises."""
    closing = _CLOSING.match(text)
    return closing is not None and not is_open('"\n"' + text[closing.end() :], separator)


@dataclass(slots=True)
class PlainLines:
    """Lines that are one unquoted row each, for a caller that splits many at once."""

    # The number of the first, and each without its newline.
    first: int
    lines: list[str]
    text: str
    names: tuple[str, ...]
    separator: str
    # Makes a row of a line's number, text and cells.
    make_row: Callable[[int, str, list[str]], Row | None]

    def row(self, index: int) -> Row:
        text = self.lines[index]
        row = self.make_row(self.first + index, text, split(text, self.separator))
        assert row
        return row

    def cells(self) -> list[str]:
        """All the cells, row after row. A line of the wrong width gives empty ones."""
        separator, lines, count = self.separator, self.lines, len(self.names) - 1
        if set(map(str.count, lines, repeat(separator))) != {count}:
            lines = [
                text if text.count(separator) == count else separator * count for text in lines
            ]
        return split(separator.join(lines), separator)
