"""Where a table starts, what separates its cells and what its columns are called."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

from ._cells import is_missing, is_number, unescape_cell
from ._files import Line
from ._limits import MAX_COLUMNS
from ._names import find, fold, position, unknown, unnamed
from ._options import Options
from ._rows import RESERVED, InputError, listed, quoted
from ._schema import Schema

_SEPARATORS = ",;\t|"
# CleverCSV's time grows with its sample, and this much settles a separator.
_DETECTOR_SAMPLE = 20_000


class Layout(TypedDict):
    """Part of a read position, so that a log that has grown is read as it was before."""

    separator: str
    names: tuple[str, ...]
    # Rows may leave out the unnamed columns past this many.
    required: int
    # The header's text, or "" without one.
    header: str
    # The number of lines above the first row of data.
    start: int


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


def find_layout(
    head: Sequence[Line], options: Options, file: str, previous: Layout | None
) -> Layout:
    """Lay out a table from its first lines that are not blank."""
    given = options.separator or ("\t" if options.format == "tsv" else "")
    likeliest = given or _detect_separator(head)
    for separator in given or dict.fromkeys(likeliest + _SEPARATORS + " "):
        table = _Head(head, separator, file)
        # The target's name confirms the separator, and marks the header under any title.
        index = table.row_naming(options.target, strictly=separator != likeliest)
        if index is not None and options.header is not False:
            return table.headed(index)
    table = _Head(head, likeliest, file)
    index = table.first_row()
    headed = table.starts_with_header(index, options) if options.header is None else options.header
    if headed:
        layout = table.headed(index)
    elif previous and len(previous["names"]) == table.width:
        # A later piece of a file that was split has no header of its own.
        layout = table.headerless(index, previous["names"], previous["required"])
    else:
        layout = table.headerless(index, tuple(map(unnamed, range(table.width))), table.width)
    if find(options.target, layout["names"]) is None:
        reason = unknown("target", options.target, layout["names"])
        if len(layout["names"]) == 1:
            reason += "; if there should be more, pass --separator"
        elif not headed:
            reason += "; no header was found, so name one of those, or pass --header or --skip-rows"
        raise InputError(reason, file)
    return layout


def find_known_layout(
    head: Sequence[Line], options: Options, file: str, previous: Layout | None, schema: Schema
) -> Layout | None:
    """Lay out a table by the columns of a trained schema. One line is enough for that."""
    given = options.separator or ("\t" if options.format == "tsv" else "")
    # Without a header, a comma comes late: it may be a decimal mark.
    tables = [_Head(head, separator, file) for separator in given or "\t;|, "]
    columns = tuple(schema.columns)
    is_unnamed = columns == tuple(map(unnamed, range(len(columns))))
    if options.header is not False:
        known, enough = set(map(fold, columns)), len(schema.inputs)
        scored = [
            (count, table, index)
            for table in tables
            for index, cells in enumerate(table.rows)
            if (count := len(known.intersection(map(fold, cells))))
            and 2 * count >= min(enough, len(cells))
        ]
        if scored:
            _, table, index = max(scored, key=lambda entry: entry[0])
            return table.headed(index)
    shapes = [previous["names"]] if previous else []
    if is_unnamed or options.header is False:
        target, truth = schema.options.target, schema.options.truth
        for absent in ((), (target,), (target, truth)):
            shapes.append(tuple(name for name in columns if name not in absent))
    for names in shapes:
        for table in tables:
            # A lone cell is what any wrong separator gives.
            if table.width == len(names) and (len(names) > 1 or all(t.width == 1 for t in tables)):
                return table.headerless(table.first_row(), names, len(names))
    return None


def _detect_separator(head: Sequence[Line]) -> str:
    """Spaces are no candidate, as any text has them. They separate where nothing else does."""
    from clevercsv import Detector  # Slow to import, and only tables need it.

    texts = [text for _, text, _ in head if text.strip()]
    # The later lines have no title to mislead it. It cannot take a NUL.
    sample = "".join(texts[len(texts) // 2 :])[:_DETECTOR_SAMPLE].replace("\0", "")
    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return "," if dialect is None else dialect.delimiter or " "


class _Head:
    """A file's first lines, split by one separator."""

    def __init__(self, head: Sequence[Line], separator: str, file: str) -> None:
        self.separator, self.file = separator, file
        rows = [(line, self._cells(line[1])) for line in head]
        rows = [(line, cells) for line, cells in rows if any(cells)]
        if not rows:
            raise InputError("the file is empty: it has separators but no cells", file)
        self.lines = [line for line, _ in rows]
        self.rows = [cells for _, cells in rows]
        widths = Counter(map(len, self.rows))
        self.width = max(widths, key=lambda width: (width > 1, widths[width], width))

    def _cells(self, text: str) -> list[str]:
        try:
            cells = split(text.rstrip("\n"), self.separator)
        except csv.Error:
            cells = text.split(self.separator)
        return [cell.strip() for cell in cells]

    def _is_title(self, cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        return self.width > 1 and len(filled) == 1 and not is_number(filled[0])

    def _is_data(self, index: int, naming: list[int]) -> bool:
        """Whether a row has the target's name as a value, as when --target names a class."""
        cells, below = self.rows[index], self.rows[index + 1 :]
        under_a_row = any(
            len(row) == self.width < 2 * sum(map(bool, row)) for row in self.rows[:index]
        )
        if any(map(is_number, cells)):
            return under_a_row or any(self.rows[other] != cells for other in naming)
        return under_a_row and not any(any(map(is_number, row)) for row in below[:2])

    def row_naming(self, target: str, *, strictly: bool) -> int | None:
        if is_number(target):
            return None
        wanted = fold(target)
        naming = [
            index
            for index, cells in enumerate(self.rows)
            if any(wanted in (fold(cell), fold(unescape_cell(cell))) for cell in cells)
        ]
        naming = [index for index in naming if not self._is_data(index, naming)]
        full = [index for index in naming if len(self.rows[index]) == self.width]
        if strictly:
            return next((index for index in full if self.width > 1), None)
        # A title, or a line of settings above the table, may mention the target too.
        plausible = [index for index in full + naming if not self._is_title(self.rows[index])]
        return next(iter(plausible + full), None)

    def first_row(self) -> int:
        for index, cells in enumerate(self.rows):
            if not self._is_title(cells) and not cells[0].startswith("#"):
                return index
        return 0

    def starts_with_header(self, index: int, options: Options) -> bool:
        first, rest = self.rows[index], self.rows[index + 1 :]
        if position(options.target) is None and not is_number(options.target):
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
                self.lines[index][0],
            )
        return False

    def headed(self, index: int) -> Layout:
        cells, (number, text, _) = self.rows[index], self.lines[index]
        self._check_width(len(cells), number)
        if any(cell.startswith(RESERVED) for cell in cells):
            cells = [unescape_cell(cell) for cell in cells]
        # NumPy's savetxt writes its header as a comment.
        elif cells[0] == "#" and len(cells) == self.width + 1:
            cells = cells[1:]
        names = tuple(cell or unnamed(column) for column, cell in enumerate(cells))
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"the header has duplicate columns: {listed(repeated)}; rename them, or pass "
                f"--no-header --skip-rows {number}",
                self.file,
                number,
            )
        required = max(column for column, cell in enumerate(cells) if cell) + 1
        return self._layout(names, required, text.rstrip("\n"), number)

    def headerless(self, index: int, names: tuple[str, ...], required: int) -> Layout:
        number = self.lines[index][0]
        self._check_width(self.width, number)
        return self._layout(names, required, "", number - 1)

    def _layout(self, names: tuple[str, ...], required: int, header: str, start: int) -> Layout:
        return Layout(
            separator=self.separator, names=names, required=required, header=header, start=start
        )

    def _check_width(self, width: int, line: int) -> None:
        if width > MAX_COLUMNS:
            reason = f"{width:,} columns, and the limit is {MAX_COLUMNS:,}"
            raise InputError(reason, self.file, line)


def describe(layout: Layout) -> str:
    header = f"header on line {layout['start']}" if layout["header"] else "no header"
    if not layout["header"] and layout["start"]:
        header += f", data from line {layout['start'] + 1}"
    return f"separated by {quoted(layout['separator'])}, {header}"
