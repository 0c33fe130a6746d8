"""Turns a sheet of an .xlsx file into the lines of a table, to be read like any other."""

from __future__ import annotations

import contextlib
import csv
import io
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import chain, islice
from typing import Any, cast

from .._limits import (
    HEAD_LINES,
    MAX_INFLATION,
    MAX_LINE,
    MAX_SHARED_BYTES,
    MAX_SHEET_ROWS,
    SAMPLE_ROWS,
    SAMPLE_SIZE,
)
from .._names import fold
from .._options import ReadOptions
from .._rows import TOO_LONG, InputError, library, listed, quoted, warn
from ..values.cells import is_number

SEPARATOR = "\t"


def is_workbook(raw: Any) -> bool:
    with zipfile.ZipFile(raw) as archive:
        return "xl/workbook.xml" in archive.namelist()


class Worksheet:
    """The sheet that --sheet names, else the first with a `wanted` column, else the first."""

    def __init__(
        self, raw: Any, options: ReadOptions, wanted: Collection[str], closers: contextlib.ExitStack
    ) -> None:
        self._decimal, self._raw = options.decimal or ".", raw
        openpyxl = library("openpyxl", "excel")
        with _parsing():
            _refuse_inflated(raw)
            book = openpyxl.load_workbook(raw, read_only=True, data_only=True, keep_links=False)
            closers.callback(book.close)
            sheets = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
            titles = [sheet.title for sheet in sheets]
            if options.sheet is not None:
                sheets = [s for s in sheets if s.title.casefold() == options.sheet.casefold()]
                if not sheets:
                    name = quoted(options.sheet)
                    raise InputError(f"--sheet {name} is unknown; the sheets are {listed(titles)}")
            names = set(map(fold, wanted))
            self._sheet = next((s for s in sheets if self._has(s, names)), sheets[0])
        self.title = f"sheet {quoted(self._sheet.title)}"
        if len(titles) > 1 and options.sheet is None:
            self.title += f" of {len(titles)} (--sheet picks another)"

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each row as a line, with the text that its checksum is made from."""
        with _parsing():
            unsaved = self._unsaved_formula()
        if unsaved:
            cause = f"cell {unsaved} has a formula with no saved value, and such cells are empty"
            warn(cause, "open the file in a spreadsheet program, and save it again")
        # A sheet leaves out the empty cells at the end of a row.
        width = max(map(len, islice(self._rows(self._sheet), HEAD_LINES)), default=0)
        for number, cells in enumerate(self._rows(self._sheet), 1):
            if number > MAX_SHEET_ROWS:
                raise InputError(f"more than {MAX_SHEET_ROWS:,} rows, which is a sheet's limit")
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=SEPARATOR, lineterminator="").writerow(cells)
            text = buffer.getvalue()
            yield text + SEPARATOR * (width - max(1, len(cells))) + "\n", text + "\n"

    def _unsaved_formula(self) -> str | None:
        """The first cell in the sample that has a formula but no value, such as "B2".

        A program that writes formulas may not work them out.
        """
        cells = chain.from_iterable(islice(self._sheet.iter_rows(), SAMPLE_ROWS))
        # A cell that the file does not have at all has no coordinate.
        blank = {
            getattr(c, "coordinate", "") for c in cells if (c.value, c.data_type) == (None, "n")
        }
        if not any(blank):
            return None
        book = library("openpyxl", "excel").load_workbook(self._raw, read_only=True)
        (sheet := book[self._sheet.title]).reset_dimensions()
        cells = chain.from_iterable(islice(sheet.iter_rows(), SAMPLE_ROWS))
        return next(
            (c.coordinate for c in cells if c.data_type == "f" and c.coordinate in blank), None
        )

    def _has(self, sheet: Any, names: set[str]) -> bool:
        """Whether a sheet has one of the `names` and some numbers, which one of notes does not."""
        rows = list(islice(self._rows(sheet), HEAD_LINES))
        is_named = any(not names.isdisjoint(map(fold, cells)) for cells in rows)
        return is_named and any(map(is_number, chain(*rows)))

    def _rows(self, sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # Some programs state too few rows, and the rest would be lost.
        rows = sheet.iter_rows()
        while True:
            with _parsing():
                batch = list(islice(rows, HEAD_LINES))
            if not batch:
                return
            yield from map(self._cells, batch)

    def _cells(self, row: Sequence[Any]) -> list[str]:
        values = [cell.value if type(cell.value) is not time else _clock(cell) for cell in row]
        # Many cells can share one long text.
        if sum(len(value) for value in values if isinstance(value, str)) > MAX_LINE:
            raise InputError(f"a row is {TOO_LONG}")
        cells = ["" if value is None else self._text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def _text(self, value: Any) -> str:
        value = value.total_seconds() if isinstance(value, timedelta) else value
        if isinstance(value, float):
            return str(value).replace(".", self._decimal)
        return " ".join(str(value).split())


def _clock(cell: Any) -> time | timedelta:
    """A time of day, unless its format shows no hours, as mm:ss does."""
    if "h" in cell.number_format.lower():
        return cast(time, cell.value)
    return datetime.combine(datetime.min, cell.value) - datetime.min


@contextlib.contextmanager
def _parsing() -> Iterator[None]:
    """Silence openpyxl's warnings about styles, and turn its errors into an `InputError`.

    It has no exception of its own for a damaged file.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"not readable as .xlsx ({quoted(error)})", advice="save it again"
        ) from None


def _refuse_inflated(raw: Any) -> None:
    """Raise if a workbook would unpack to too much.

    `zipfile` never unpacks more than a member's stated size, so those sizes can be trusted.
    """
    with zipfile.ZipFile(raw) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > max(SAMPLE_SIZE, MAX_INFLATION * raw.seek(0, io.SEEK_END)):
        cause = f"it unpacks to more than {MAX_INFLATION} times its size"
    elif sizes.get("xl/sharedStrings.xml", 0) + sizes.get("xl/styles.xml", 0) > MAX_SHARED_BYTES:
        cause = f"its texts and styles take more than {MAX_SHARED_BYTES:,} bytes"
    else:
        return
    raise InputError(f"{cause}, which is the limit", advice="save the sheet as CSV")
