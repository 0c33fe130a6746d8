"""The rows of a CSV or TSV file. A bad one never takes its neighbours with it."""

from __future__ import annotations

import csv
from collections import deque
from collections.abc import Iterator

from ._cells import is_number, unescape_cell
from ._files import Line
from ._json import read_message
from ._layout import Layout, UnclosedQuote, split
from ._limits import MAX_LINE, MAX_QUOTED_LINES
from ._rows import MORE, RESERVED, BadRow, Record, Row, revive

# A row and its last line. A row of None says that what follows may be half written.
Entry = tuple[Row | None, Line]


class Table:
    def __init__(self, lines: Iterator[Line], layout: Layout, file: str) -> None:
        self._lines, self._layout, self._file = lines, layout, file
        self._names, self._separator = layout["names"], layout["separator"]
        self._is_dead_letters = any(name.startswith(RESERVED) for name in self._names)
        # Lines read in search of a closing quote, and not yet used.
        self._ahead: deque[Line] = deque()

    def __iter__(self) -> Iterator[Entry]:
        file, names, separator = self._file, self._names, self._separator
        width = -1 if self._is_dead_letters or separator == " " else len(names)
        header = self._layout["header"] + "\n"
        for line in self._lines:
            number, text, _ = line
            cells = text[:-1].split(separator)
            # Most rows are plain. One that starts with a blank or a BOM gets a closer look.
            if (
                len(cells) == width
                and '"' not in text
                and text[-1] == "\n"
                and " " < cells[0] < "\ufeff"
                and text[0] != " "
                and text != header
            ):
                yield Record(file, number, names, cells), line
                continue
            self._ahead.append(line)
            while self._ahead:
                yield from self._careful_row(self._ahead.popleft())

    def _careful_row(self, line: Line) -> Iterator[Entry]:
        number, text = line[0], line[1].removesuffix("\n").removeprefix("\ufeff")
        cut_short = False
        row: Row | None
        try:
            row = self._row(number, text, split(text, self._separator))
        except UnclosedQuote:
            row, line, cut_short = self._quoted_row(line, text)
        except csv.Error as error:
            row = BadRow(self._file, number, text, f"badly quoted ({error}); fix the quotes")
        if cut_short or not line[1].endswith("\n"):
            yield None, line
        if row is not None:
            yield row, line

    def _row(self, number: int, text: str, cells: list[str]) -> Row | None:
        # Files that were joined with `cat` repeat their header, and DOS ends a file with ^Z.
        if not "".join(cells).strip().strip("\x1a") or text == self._layout["header"]:
            return None
        width = len(self._names)
        if len(cells) < self._layout["required"] or "".join(cells[width:]).strip():
            count = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
            cure = "quote any cell that has a separator" if len(cells) > width else "add the rest"
            return BadRow(self._file, number, text, f"{count} where {width} are expected; {cure}")
        cells = cells[:width] + [""] * (width - len(cells))
        if not self._is_dead_letters:
            return Record(self._file, number, self._names, cells)
        letter = dict(zip(self._names, map(unescape_cell, cells), strict=True))
        if more := letter.pop(MORE, ""):
            extra = read_message(more, self._file, number)
            if isinstance(extra, BadRow):
                return extra
            letter |= extra.cells
        return revive(Record(self._file, number, tuple(letter), list(letter.values())))

    def _quoted_row(self, first: Line, text: str) -> tuple[Row | None, Line, bool]:
        """A row with line breaks in a cell; its last line; whether the file ended too soon."""
        texts, size, ended = [text], len(text), False
        while len(texts) < MAX_QUOTED_LINES and size <= MAX_LINE:
            if len(self._ahead) < len(texts):
                if (following := next(self._lines, None)) is None:
                    ended = True
                    break
                self._ahead.append(following)
            last = self._ahead[len(texts) - 1]
            texts.append(last[1].removesuffix("\n"))
            size += len(last[1])
            ended = not last[1].endswith("\n")
            if '"' not in last[1]:
                continue
            try:
                whole = "\n".join(texts)
                row = self._row(first[0], whole, split(whole, self._separator))
            except UnclosedQuote:
                continue
            except csv.Error:
                break
            if not self._is_dead_letters and (isinstance(row, BadRow) or self._are_rows(texts)):
                break
            for _ in texts[1:]:
                self._ahead.popleft()
            return row, last, False
        reason = "a quote is opened and not closed; close it, or remove it"
        return BadRow(self._file, first[0], text, reason), first, ended

    def _are_rows(self, texts: list[str]) -> bool:
        """Whether two stray quotes enclose whole rows: as wide as the table, with like numbers."""
        first, *rest = (text.replace('"', "").split(self._separator) for text in texts)
        return any(
            len(first) == len(cells) == len(self._names)
            and any(is_number(a) and is_number(b) for a, b in zip(first, cells, strict=True))
            for cells in rest
        )
