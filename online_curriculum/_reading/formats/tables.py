"""Reads the rows of a CSV or TSV file, so that a bad one never takes its neighbours with it."""

from __future__ import annotations

import contextlib
import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from .._chunk import Chunk
from .._limits import MAX_FOOTER_LINES, MAX_LINE, MAX_QUOTED_LINES, MAX_TOTALS
from .._messages import read_message, revive
from .._rows import MORE, RESERVED, BadRow, InputError, Line, Record, Row, quoted, warn
from ..layout.finding import Layout
from ..layout.head import totals_column
from ..layout.splitter import UnclosedQuote, ends_row, split, split_leniently
from ..values.cells import is_number, unescape_cell
from .failures import FLUX_ERRORS, flux_failure
from .files import OpenFile
from .text import count_before

# A row and its last line. A row of None says that what follows may be half written, and a mapping
# that these keys of the position have changed.
Entry = tuple[Row | Chunk | Mapping[str, Any] | None, Line]

# InfluxDB starts each header with these, and has a new one wherever its columns change.
INFLUX_COLUMNS = ("result", "table")
_INFLUX_NOTES = ("#group", "#datatype", "#default")
_INFLUX_MARKS = ("#", ",".join(INFLUX_COLUMNS), "error,reference")

# Lines checked at a time. Many more would keep the garbage collector busy.
_BATCH = 64


class Table:
    """Turns a table's lines into rows or chunks.

    `chunk_size` says how many rows the caller would take in a chunk just now, if any.
    """

    def __init__(
        self, lines: Iterator[Line], layout: Layout, source: OpenFile, chunk_size: Callable[[], int]
    ) -> None:
        self._lines, self._layout, self._source, self._file = lines, layout, source, source.name
        self._batch, self._chunk_size = 1 if source.is_live else _BATCH, chunk_size
        self._names, self._separator = layout["names"], layout["separator"]
        self._lower_names = [name.strip().casefold() for name in self._names]
        self._is_dead_letters = any(name.startswith(RESERVED) for name in self._names)
        self._headers = (layout["header"], *layout["under"])
        self._is_influx = self._names[1:3] == INFLUX_COLUMNS
        # Text that a line must not have if it is to be read in bulk.
        self._marks = ["\0", "\ufeff", *(_INFLUX_MARKS * self._is_influx)]
        headers = "|".join(map(re.escape, self._headers))
        self._no_row = re.compile(rf'\n(?:{headers}|[\s\x1a"{re.escape(self._separator)}]*)\n')
        # Only the end of the file shows that a row is the last, and a live one cannot wait for it.
        self._drops_totals = not (source.is_live or self._is_dead_letters)
        # Lines read and not yet used, some of them in search of a closing quote or of the end.
        self._ahead: deque[Line] = deque()
        # Whether those lines could end in totals. If not, no row among them is checked for that.
        self._may_have_footer = False
        # The last line that is known not to close a quote, so that none is searched twice.
        self._unclosed_to = 0

    def batches(self) -> Iterator[Iterable[Entry]]:
        source, number = self._source, -1
        while True:
            # A chunk comes straight from the file, once the lines that were read ahead are used up.
            wanted, left = self._chunk_size(), source.last[0] - number
            if wanted and not left and (chunk := self._next_chunk(wanted)):
                number = source.last[0]
                yield [(chunk, source.last)]
                continue
            size = left if wanted and 0 < left < self._batch else self._batch
            if not (lines := list(islice(self._lines, size))):
                return
            number = lines[-1][0]
            yield self._entries(lines)

    def _next_chunk(self, most: int) -> Chunk | None:
        """Take up to `most` lines, as far as the first that is not a whole row on its own."""
        source, names, separator = self._source.text, self._names, self._separator
        if not (source and separator.isascii()):
            return None
        from . import line_columns

        def count_rows(text: str, lines: list[str]) -> int:
            count = self._count_plain(text, lines)
            if count and '"' in text:
                count = min(count, line_columns.count_well_quoted(text, separator))
            # Only the lines after it show whether a row of totals ends the file.
            return 0 if count and self._is_totals(lines[count - 1]) else count

        first = source.last[0] + 1
        text, lines = source.take(most, count_rows)

        def row(index: int) -> Row:
            found = self._row(first + index, lines[index], split(lines[index], separator))
            assert found
            return found

        if not lines:
            return None
        return Chunk(len(lines), row, lambda: line_columns.of_csv(text, names, separator))

    def _count_plain(self, text: str, lines: list[str]) -> int:
        """How many lines come before the first that is blank, is a header or has a special mark."""
        if self._is_dead_letters or self._separator == " ":
            return 0
        marked = [text.count("\n", 0, at) for mark in self._marks if (at := text.find(mark)) >= 0]
        return min([count_before(self._no_row, text, lines), *marked])

    def _entries(self, lines: list[Line]) -> Iterator[Entry]:
        """Read the lines one by one, and any more that a quoted cell takes in."""
        self._ahead.extend(lines)
        last = lines[-1][1]
        self._may_have_footer = self._drops_totals and (
            not any(self._cells(last)) or self._is_totals(last)
        )
        while self._ahead:
            yield from self._entries_at(self._ahead.popleft())

    def _entries_at(self, line: Line) -> Iterator[Entry]:
        """Yield the entries for the row that starts at a line. Totals and notes give none."""
        number, text = line[0], line[1].removesuffix("\n").removeprefix("\ufeff")
        if self._is_influx and (FLUX_ERRORS.match(text) or text.startswith("{")):
            following = (later[1] for later in chain(self._ahead, self._lines))
            raise flux_failure(text, following).at(self._file, number)
        cut_short = False
        row: Row | Mapping[str, Any] | None = None
        try:
            cells = split(text, self._separator)
            if self._may_have_footer and self._are_last_totals(number, cells):
                return
            if self._is_influx and tuple(cells[1:3]) == INFLUX_COLUMNS:
                row = self._new_header(text, cells)
            elif not (self._is_influx and cells[0] in _INFLUX_NOTES):
                row = self._row(number, text, cells)
        except UnclosedQuote:
            row, line, cut_short = self._quoted_row(line, text)
        except csv.Error as error:
            row = self._badly_quoted(number, text, error)
        if cut_short or not line[1].endswith("\n"):
            yield None, line
        if row is not None:
            yield row, line

    def _new_header(self, text: str, cells: list[str]) -> Mapping[str, Any]:
        """Take up the header of InfluxDB's next block, and return the change to the position."""
        self._names = (self._names[0], *cells[1:])
        self._layout = self._layout | {"names": self._names, "required": len(cells), "header": text}
        return {"layout": self._layout}

    def _row(self, number: int, text: str, cells: list[str]) -> Row | None:
        """The record or the bad row that these cells make, or None if they are no row."""
        # Files that were joined with `cat` repeat their header, and DOS ends a file with ^Z.
        if not "".join(cells).strip().strip("\x1a") or text in self._headers:
            return None
        if cells[0].strip().casefold() in self._lower_names:
            self._refuse_another_order(number, cells)
        width = len(self._names)
        if len(cells) < self._layout["required"] or "".join(cells[width:]).strip():
            found = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
            advice = "quote any cell that has a separator" if len(cells) > width else "add the rest"
            return BadRow(self._file, number, text, f"{found} where {width} are expected; {advice}")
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

    def _refuse_another_order(self, number: int, cells: list[str]) -> None:
        """Raise if these cells are the header in another order, as the rows under it then are."""
        names = [cell.strip().casefold() for cell in cells]
        if names != self._lower_names and sorted(names) == sorted(self._lower_names):
            cause = "the header comes again here, with its columns in another order"
            advice = "split the file at this line, and name both parts"
            raise InputError(cause, self._file, number, advice=advice)

    def _peek(self, index: int) -> Line | None:
        """A line after the present one, which stays unread, or None past the end."""
        if index == len(self._ahead):
            self._ahead.extend(islice(self._lines, 1))
            self._may_have_footer = self._drops_totals
        return self._ahead[index] if index < len(self._ahead) else None

    def _cells(self, text: str) -> list[str]:
        return split_leniently(text.strip("\x1a\n"), self._separator)

    def _is_totals(self, text: str) -> bool:
        return totals_column(self._cells(text)) is not None

    def _are_last_totals(self, number: int, cells: list[str]) -> bool:
        """Whether this row and all that follow it are totals. If so, it warns."""
        column = totals_column([cell.strip() for cell in cells[: len(self._names)]])
        if column is None or column in self._layout["categories"]:
            return False
        totals = 1
        for index in range(MAX_FOOTER_LINES):
            if (line := self._peek(index)) is None:
                cause = f"the row with {quoted(cells[column])} is taken for totals"
                advice = f"if it is one, pass --category {quoted(self._names[column])}"
                warn(f"{cause}, and is not an event", advice, self._file, number)
                return True
            totals += any(self._cells(line[1]))
            if totals > MAX_TOTALS or (any(self._cells(line[1])) and not self._is_totals(line[1])):
                break
        return False

    def _quoted_row(self, first: Line, text: str) -> tuple[Row | None, Line, bool]:
        """Read a row that has line breaks in a quoted cell.

        Returns the row, its last line, and whether the file ended before the quote was closed.
        """
        texts, size, ended = [text], len(text), False
        while len(texts) < MAX_QUOTED_LINES and size <= MAX_LINE:
            if (last := self._peek(len(texts) - 1)) is None:
                ended = True
                break
            texts.append(last[1].removesuffix("\n"))
            size += len(last[1])
            ended = not last[1].endswith("\n")
            try:
                if last[0] <= self._unclosed_to or not ends_row(texts[-1], self._separator):
                    self._unclosed_to = max(self._unclosed_to, last[0])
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
        """Whether an opening and a closing quote are faults in two separate rows.

        They are if both lines are as wide as the table, and look alike.
        """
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
        cause = f"a quoted cell takes in {len(texts) - 1} more lines, which look like rows"
        warn(cause, "if they are, remove its quotes", self._file, number)
        return False

    def _loose_cells(self, text: str) -> list[str]:
        """The cells of a line in which one quote may have no partner."""
        before, _, after = text.rpartition('"')
        with contextlib.suppress(csv.Error):
            return split(before + after, self._separator)
        return text.replace('"', "").split(self._separator)
