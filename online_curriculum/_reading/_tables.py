"""The rows of a CSV or TSV file. A bad one never takes its neighbours with it."""

from __future__ import annotations

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, repeat

from ._cells import is_number, unescape_cell
from ._files import Line
from ._json import read_message
from ._layout import Layout, UnclosedQuote, split
from ._limits import MAX_LINE, MAX_QUOTED_LINES
from ._rows import MORE, RESERVED, BadRow, Record, Row, revive

# A row and its last line. A row of None says that what follows may be half written.
Entry = tuple[Row | None, Line]

# Lines checked at a time. Many more would keep the garbage collector busy.
_BATCH = 64


class Table:
    def __init__(self, lines: Iterator[Line], layout: Layout, file: str, is_live: bool) -> None:
        self._batch = 1 if is_live else _BATCH
        self._lines, self._layout, self._file = lines, layout, file
        self._names, self._separator = layout["names"], layout["separator"]
        self._is_dead_letters = any(name.startswith(RESERVED) for name in self._names)
        # Lines read and not yet used, some of them in search of a closing quote.
        self._ahead: deque[Line] = deque()

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[Iterable[Entry]]:
        while lines := list(islice(self._lines, self._batch)):
            yield self._plain_rows(lines) or self._careful_rows(lines)

    def _plain_rows(self, lines: list[Line]) -> Iterable[Entry] | None:
        """The rows, if all are finished, unquoted, not blank and as wide as the header."""
        separator, header = self._separator, self._layout["header"]
        text = "".join([line[1] for line in lines])
        if self._is_dead_letters or separator == " " or '"' in text or "\ufeff" in text:
            return None
        *texts, unfinished = text.split("\n")
        rows = [text.split(separator) for text in texts]
        if unfinished or header in texts or set(map(len, rows)) != {len(self._names)}:
            return None
        if not all(cells[0].strip() or "".join(cells).strip() for cells in rows):
            return None
        records = map(Record, repeat(self._file), count(lines[0][0]), repeat(self._names), rows)
        return zip(records, lines, strict=True)

    def _careful_rows(self, lines: list[Line]) -> Iterator[Entry]:
        self._ahead.extend(lines)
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
            found = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
            cure = "quote any cell that has a separator" if len(cells) > width else "add the rest"
            return BadRow(self._file, number, text, f"{found} where {width} are expected; {cure}")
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
