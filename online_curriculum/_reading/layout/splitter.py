"""Splits a table's text into cells, of which a quoted one may span several lines."""

from __future__ import annotations

import csv
import re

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
    """The stripped cells of a line that may be damaged. Wrong quotes are taken for text."""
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
