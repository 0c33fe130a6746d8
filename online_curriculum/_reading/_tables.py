"""The rows of a CSV or TSV file. A bad one never takes its neighbours with it."""

from __future__ import annotations

import contextlib
import csv
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, repeat

from ._cells import is_number, unescape_cell
from ._files import Line
from ._json import read_message
from ._layout import Layout
from ._limits import MAX_FOOTER_LINES, MAX_LINE, MAX_QUOTED_LINES
from ._quotes import UnclosedQuote, ends_row, split
from ._rows import MORE, RESERVED, BadRow, Record, Row, printable, quoted, revive
from ._totals import are_totals

# A row and its last line. A row of None says that what follows may be half written.
Entry = tuple[Row | None, Line]

# Lines checked at a time. Many more would keep the garbage collector busy.
_BATCH = 64


class Table:
    def __init__(
        self, lines: Iterator[Line], layout: Layout, file: str, is_live: bool = False
    ) -> None:
        self._batch = 1 if is_live else _BATCH
        self._lines, self._layout, self._file = lines, layout, file
        self._names, self._separator = layout["names"], layout["separator"]
        self._is_dead_letters = any(name.startswith(RESERVED) for name in self._names)
        self._headers = (layout["header"], *layout.get("under", ()))
        # Only the end of the file shows that a row is the last, and a live one cannot wait for it.
        self._drops_totals = not (is_live or self._is_dead_letters or layout.get("keeps_totals"))
        # Lines read and not yet used, some of them in search of a closing quote or of the end.
        self._ahead: deque[Line] = deque()

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[Iterable[Entry]]:
        while lines := list(islice(self._lines, self._batch)):
            yield self._plain_rows(lines) or self._careful_rows(lines)

    def _plain_rows(self, lines: list[Line]) -> Iterable[Entry] | None:
        """The rows, if all are finished, unquoted, not blank and as wide as the header."""
        separator = self._separator
        text = "".join([line[1] for line in lines])
        if self._is_dead_letters or separator == " " or '"' in text or "\ufeff" in text:
            return None
        *texts, unfinished = text.split("\n")
        rows = [text.split(separator) for text in texts]
        if unfinished or set(map(len, rows)) != {len(self._names)}:
            return None
        if any(header in texts for header in self._headers) or are_totals(rows[-1]):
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
            cells = split(text, self._separator)
            if self._drops_totals and are_totals(cells) and self._only_totals_follow():
                self._warn(
                    number,
                    f"{quoted(text)} is taken for totals, and is not an event; if it is one, "
                    f"pass --category {quoted(self._names[0])}",
                )
                return
            row = self._row(number, text, cells)
        except UnclosedQuote:
            row, line, cut_short = self._quoted_row(line, text)
        except csv.Error as error:
            row = self._badly_quoted(number, text, error)
        if cut_short or not line[1].endswith("\n"):
            yield None, line
        if row is not None:
            yield row, line

    def _row(self, number: int, text: str, cells: list[str]) -> Row | None:
        # Files that were joined with `cat` repeat their header, and DOS ends a file with ^Z.
        if not "".join(cells).strip().strip("\x1a") or text in self._headers:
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

    def _peek(self, index: int) -> Line | None:
        if index == len(self._ahead):
            self._ahead.extend(islice(self._lines, 1))
        return self._ahead[index] if index < len(self._ahead) else None

    def _only_totals_follow(self) -> bool:
        for index in range(MAX_FOOTER_LINES):
            if (line := self._peek(index)) is None:
                return True
            cells = [cell.strip('"\x1a \n') for cell in line[1].split(self._separator)]
            if any(cells) and not are_totals(cells):
                break
        return False

    def _quoted_row(self, first: Line, text: str) -> tuple[Row | None, Line, bool]:
        """A row with line breaks in a cell; its last line; whether the file ended too soon."""
        texts, size, ended = [text], len(text), False
        while len(texts) < MAX_QUOTED_LINES and size <= MAX_LINE:
            if (last := self._peek(len(texts) - 1)) is None:
                ended = True
                break
            texts.append(last[1].removesuffix("\n"))
            size += len(last[1])
            ended = not last[1].endswith("\n")
            try:
                if not ends_row(texts[-1], self._separator):
                    continue
            except csv.Error:
                break
            whole = "\n".join(texts)
            try:
                row = self._row(first[0], whole, split(whole, self._separator))
            except csv.Error as error:
                row = self._badly_quoted(first[0], whole, error)
            if not self._is_dead_letters and self._are_stray(texts, first[0], row):
                break
            for _ in texts[1:]:
                self._ahead.popleft()
            return row, last, False
        reason = "a quote is opened and not closed; close it, or remove it"
        return BadRow(self._file, first[0], text, reason), first, ended

    def _badly_quoted(self, number: int, text: str, error: csv.Error) -> BadRow:
        return BadRow(self._file, number, text, f"badly quoted ({error}); fix the quotes")

    def _are_stray(self, texts: list[str], number: int, row: Row | None) -> bool:
        """Whether the two quotes are in rows of their own: as wide as the table, and alike."""
        first, last = self._loose_cells(texts[0]), self._loose_cells(texts[-1])
        if not len(first) == len(last) == len(self._names):
            return False
        if isinstance(row, BadRow):
            return True
        if not any(is_number(a) and is_number(b) for a, b in zip(first, last, strict=True)):
            return False
        # With the quote in the last column, any first line is as wide as the table.
        if len(self._loose_cells(texts[0].rpartition('"')[2])) > 1:
            return True
        self._warn(
            number,
            f"a quoted cell takes in {len(texts) - 1} more lines, which look like rows; if they "
            "are, remove its quotes",
        )
        return False

    def _loose_cells(self, text: str) -> list[str]:
        """The cells of a line in which one quote may have no partner."""
        before, _, after = text.rpartition('"')
        with contextlib.suppress(csv.Error):
            return split(before + after, self._separator)
        return text.replace('"', "").split(self._separator)

    def _warn(self, number: int, message: str) -> None:
        warnings.warn(printable(f"{self._file}, line {number}: {message}"), stacklevel=2)
