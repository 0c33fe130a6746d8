"""Finds a table's layout from its first lines, by the target's name or by a trained schema."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain, dropwhile
from typing import TypedDict

from .._limits import MAX_COLUMNS
from .._names import find, fold, unknown, unnamed
from .._options import ReadOptions
from .._rows import RESERVED, InputError, Line, listed
from ..values.cells import unescape_cell
from ..values.schema import Schema
from .head import Head, columns_with_total_as_data, is_name, namings, rows_under

_SEPARATORS = ",;\t|"
# CleverCSV's time grows with its sample, and this much settles a separator.
_DETECTOR_SAMPLE = 20_000
# A number, a date or a few words, with or without quotes around it.
_PLAIN_CELL = re.compile(r'("?)[\w .:+-]*\1')


class Layout(TypedDict):
    """A table's separator, its columns and its header.

    It is part of a position, so that a log that has grown is read as it was before.
    """

    separator: str
    names: tuple[str, ...]
    # Rows may leave out the unnamed columns past this many.
    required: int
    # The header's text, or "" without one.
    header: str
    # The number of lines above the first row of data.
    start: int
    # The texts of the header's rows under the names, such as units.
    under: tuple[str, ...]
    # The columns in which "Total" is an ordinary value, so that a last row with it is an event.
    categories: tuple[int, ...]


def find_layout(head: Sequence[Line], options: ReadOptions, previous: Layout | None) -> Layout:
    """Lay out a table from its first lines that are not blank."""
    try:
        return _find_by_target(head, options, previous)
    except InputError:
        if options.id is not None:  # The labels may be in another file.
            with contextlib.suppress(InputError):
                return _find_by_target(head, replace(options, target=options.id), previous)
        raise


def _find_by_target(head: Sequence[Line], options: ReadOptions, previous: Layout | None) -> Layout:
    """Try each separator in turn, until a row has the target's name as a cell."""
    target, given, advice = options.target, _given_separator(options), ""
    likeliest = given or _detect_separator(head)
    for separator in given or dict.fromkeys(likeliest + _SEPARATORS + " "):
        table = Head(head, separator)
        # The target's name confirms the separator, and marks the header under any title.
        index = table.row_naming(target, strictly=separator != likeliest)
        if index is not None and options.header is not False:
            layout = _headed(table, index, options, [target])
            break
    else:
        layout = _guessed(Head(head, likeliest), options, previous)
        if len(layout["names"]) == 1:
            advice = "if there should be more, pass --separator"
        elif not layout["header"]:
            advice = "no header was found, so name one of those, or pass --header or --skip-rows"
    if find(target, layout["names"]) is None:
        raise InputError(unknown("target", target, layout["names"]), advice=advice)
    return layout


def _guessed(table: Head, options: ReadOptions, previous: Layout | None) -> Layout:
    """The layout of a table in which no row has the target's name."""
    index, target = table.first_row(), options.target
    if is_name(target) and options.header is not False:
        index = index if (names := table.row_of_names()) is None else names
    if table.starts_with_header(index, target) if options.header is None else options.header:
        return _headed(table, index, options, [target])
    if previous and len(previous["names"]) == table.width:
        # A later piece of a file that was split has no header of its own.
        return _headerless(table, options, previous["names"], previous["required"])
    return _headerless(table, options, tuple(map(unnamed, range(table.width))), table.width)


def find_known_layout(
    head: Sequence[Line], options: ReadOptions, previous: Layout | None, schema: Schema
) -> Layout | None:
    """Lay out a table by the columns of a trained schema. One line is enough for that."""
    # Without a header, a comma comes late: it may be a decimal mark.
    tables = [Head(head, separator) for separator in _given_separator(options) or "\t;|, "]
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
            return _headed(table, index, options, columns)
    shapes = [previous["names"]] if previous else []
    if is_unnamed or options.header is False:
        target, truth = schema.options.target, schema.options.truth
        for absent in ((), (target,), (target, truth)):
            shapes.append(tuple(name for name in columns if name not in absent))
    for names in shapes:
        for table in tables:
            # A lone cell is what any wrong separator gives.
            if table.width == len(names) and (len(names) > 1 or all(t.width == 1 for t in tables)):
                return _headerless(table, options, names, len(names))
    return None


def _given_separator(options: ReadOptions) -> str:
    return options.separator or ("\t" if options.format == "tsv" else "")


def _detect_separator(head: Sequence[Line]) -> str:
    """The likeliest separator of a table's first lines.

    Spaces are no candidate, as any text has them. They separate where nothing else does.
    """
    texts = [text for _, text, _ in head if text.strip()]
    texts = list(dropwhile(lambda text: text.startswith("#"), texts)) or texts
    # The later lines have no title to mislead it. It cannot take a NUL.
    sample = "".join(texts[len(texts) // 2 :])[:_DETECTOR_SAMPLE].replace("\0", "")
    if separator := _obvious_separator(sample):
        return separator
    from clevercsv import Detector  # It takes as long to import and run as 20,000 rows to read.

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return "," if dialect is None else dialect.delimiter or " "


def _obvious_separator(sample: str) -> str | None:
    """The only candidate in the sample, if it parts plain cells and gives each line as many."""
    found = [separator for separator in _SEPARATORS if separator in sample]
    rows = [line.split(found[0]) for line in sample.split("\n")[:-1]] if len(found) == 1 else []
    are_alike = len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    return found[0] if are_alike and all(map(_PLAIN_CELL.fullmatch, chain(*rows))) else None


def _headed(table: Head, index: int, options: ReadOptions, wanted: Collection[str]) -> Layout:
    """The layout of a table whose header is the row at `index`.

    If a header of several rows allows several sets of names, the one with the `wanted` names is
    taken.
    """
    cells, above, below = table.rows[index], table.above(index), table.rows[index + 1 :]
    first, last, text = table.places[index]
    _check_width(len(cells), first)
    if any(cell.startswith(RESERVED) for cell in cells):
        cells, under = [unescape_cell(cell) for cell in cells], []
    elif options.header_rows:
        under = below[: options.header_rows - 1]
    else:
        under = rows_under(above, cells, below, options.missing)
    folded = set(map(fold, wanted))
    cells = max(
        namings(above, cells, under),
        key=lambda cells: (not _repeated(cells), len(folded.intersection(map(fold, cells)))),
    )
    names = tuple(cell or unnamed(column) for column, cell in enumerate(cells))
    if repeated := _repeated(names):
        cause = f"the header has duplicate columns: {listed(repeated)}"
        advice = f"rename them, or pass --no-header --skip-rows {last}"
        raise InputError(cause, line=first, advice=advice)
    places = table.places[index : index + 1 + len(under)]
    return Layout(
        separator=table.separator,
        names=names,
        required=max((column for column, cell in enumerate(cells) if cell), default=0) + 1,
        header=text,
        start=places[-1][1],
        under=tuple(text for _, _, text in places[1:]),
        categories=columns_with_total_as_data(names, below[len(under) :], options),
    )


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _headerless(table: Head, options: ReadOptions, names: tuple[str, ...], required: int) -> Layout:
    first, _, _ = table.places[table.first_row()]
    _check_width(table.width, first)
    return Layout(
        separator=table.separator,
        names=names,
        required=required,
        header="",
        start=first - 1,
        under=(),
        categories=columns_with_total_as_data(names, table.rows, options),
    )


def _check_width(width: int, line: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{width:,} columns, and the limit is {MAX_COLUMNS:,}", line=line)


def describe_header(layout: Layout) -> str:
    start = layout["start"]
    if under := layout["under"]:
        return f"header of {len(under) + 1} rows up to line {start} (--header-rows changes that)"
    if layout["header"]:
        return f"header on line {start}"
    return f"no header, data from line {start + 1}" if start else "no header"
