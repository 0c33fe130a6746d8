"""Several files as one stream of rows, which can be resumed."""

from __future__ import annotations

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, Self, TypedDict, cast

from ._choices import matches
from ._files import (
    START,
    STDIN,
    Line,
    Source,
    display_name,
)
from ._inference import Declared
from ._layout import Layout
from ._limits import SAMPLE_NAMES, SAMPLE_ROWS, SAMPLE_SIZE
from ._names import find, unknown, within
from ._opening import Opening
from ._options import Options
from ._rows import BadRow, InputError, Record, Row
from ._schema import Schema
from ._tables import Sheet

# A run over thousands of files describes only the first.
_DESCRIBED_FILES = 10


class Position(TypedDict):
    """Counts and checksums of lines, which mean the same in a pipe, an archive or a copy."""

    finished: tuple[tuple[int, int], ...]
    lines: int
    checksum: int
    layout: Layout | None


class _NewFile(NamedTuple):
    finished: tuple[tuple[int, int], ...]
    layout: Layout | None


_Entry = tuple[Row | Sheet | _NewFile | None, Line]


class Log:
    """Log files, read once and in order. The package's docstring has the contract."""

    def __init__(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        options: Options,
        position: Position | None = None,
        *,
        schema: Schema | None = None,
    ) -> None:
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        self._paths = [os.fspath(path) for path in paths]
        if not self._paths or self._paths.count(STDIN) > 1:
            raise InputError('name one or more files, and "-" for standard input at most once')
        self._options, self._schema = options, schema
        self._sizes = [_size(path) for path in self._paths]
        self._source: Source | None = None
        self._bytes_done = 0
        self._descriptions: list[str] = []
        self._all_tables = True
        self._declared: Declared = {}
        self._sheet_rows: Callable[[], int] = lambda: 0
        self._file, self._line = _NewFile((), None), START
        if position:
            self._file = _NewFile(tuple(position["finished"]), position["layout"])
            self._line = (position["lines"], "", position["checksum"])
        self._entries: Iterator[_Entry] = chain.from_iterable(self._files(self._file, self._line))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._source:
            self._source.close()

    @property
    def position(self) -> Position:
        (finished, layout), (lines, _, checksum) = self._file, self._line
        return Position(finished=finished, lines=lines, checksum=checksum, layout=layout)

    @property
    def repeatable(self) -> bool:
        return None not in self._sizes

    @property
    def progress(self) -> float | None:
        if not self.repeatable:
            return None
        done = self._bytes_done + (self._source.bytes_read if self._source else 0)
        return min(1.0, done / max(1, sum(filter(None, self._sizes))))

    def describe(self) -> list[str]:
        return list(self._descriptions)

    def rows(self, at_end: Callable[[], object] | None = None) -> Iterator[Row]:
        return cast(Iterator[Row], self.rows_and_sheets(lambda: 0, at_end))

    def rows_and_sheets(
        self, sheet_rows: Callable[[], int], at_end: Callable[[], object] | None = None
    ) -> Iterator[Row | Sheet]:
        """Plain lines come as sheets, each of up to as many rows as `sheet_rows` says just then."""
        self._sheet_rows = sheet_rows
        for row, line in self._entries:
            if isinstance(row, Record) or isinstance(row, (BadRow, Sheet)):  # noqa: SIM101 (faster)
                self._line = line
                yield row
            elif row is not None:
                self._file, self._line = row, line
            elif at_end and len(self._file.finished) + 1 == len(self._paths):
                at_end()
                at_end = None
        if at_end:
            at_end()

    def infer_schema(self) -> Schema:
        entries: list[_Entry] = []
        size = names = 0
        for row, line in self._entries:
            entries.append((row, line))
            columns = row.names if isinstance(row, Record) else ()
            # A short sparse row has a cell for every column.
            size += max(len(str(line[1])), len(columns))
            names += sum(map(len, columns))
            if len(entries) > SAMPLE_ROWS or size > SAMPLE_SIZE or names > SAMPLE_NAMES:
                break
        self._entries = chain(iter(entries), self._entries)
        records = [row for row, _ in entries if isinstance(row, Record)]
        file = display_name(self._paths[0])
        if not records:
            for row, _ in entries:
                if isinstance(row, BadRow):
                    reason = f"{row.reason} (no row at the start of the log can be read)"
                    raise InputError(reason, row.file, row.line)
            raise InputError("the log is empty: it has no rows of data", file)
        self._check_names(list(dict.fromkeys(chain(*(r.names for r in records)))), file)
        return Schema.infer(records, self._options, self._declared)

    def _check_names(self, names: list[str], file: str) -> None:
        options = self._options
        # In JSON or in a later file, a label or a key may be yet to come.
        awaits_label = options.id and (len(self._paths) > 1 or not self._all_tables)
        for flag, wanted in options.role_columns(names):
            is_late = flag == "target" and awaits_label
            if find(wanted, names) is None and not (is_late and options.task):
                advice = "; if labels are yet to come, pass --task" if is_late else ""
                raise InputError(unknown(flag, wanted, names) + advice, file)
        for flag, wanted in options.choices if self._all_tables else ():
            covers = any(within(name, wanted) or matches(name, wanted) for name in names)
            if not covers and find(wanted, names) is None:
                raise InputError(unknown(flag, wanted, names), file)

    def _files(self, resumed: _NewFile, place: Line) -> Iterator[Iterable[_Entry]]:
        finished: tuple[tuple[int, int], ...] = ()
        layout = resumed.layout
        if len(self._paths) <= len(resumed.finished):
            raise InputError(
                f"the checkpoint has read {len(resumed.finished) + 1} files; name the same files "
                "in the same order, or use a new checkpoint"
            )
        for index, path in enumerate(self._paths):
            self._source = source = Source(
                path,
                self._options,
                is_live=self._schema is not None and self._sizes[index] is None,
                wanted=self._schema.columns if self._schema else [self._options.target],
            )
            if index < len(resumed.finished):
                count, checksum = resumed.finished[index]
                _skip(source, source.lines, START, (count, "", checksum))
                if any(str(content).strip() for _, content, _ in source.lines):
                    raise _different_log(source, "it has grown, but a later file was read already")
            else:
                opening = Opening(source, self._options, layout, self._schema)
                if index == len(resumed.finished) and place[0]:
                    opening.start = _skip(source, opening.lines, opening.start, place)
                else:
                    opening.lay_out()
                self._note(opening)
                layout = opening.layout
                yield [(_NewFile(finished, layout), opening.start)]
                yield opening.entries(lambda: self._sheet_rows())
            finished += ((source.last[0], source.last[2]),)
            source.close()
            self._source = None
            self._bytes_done += self._sizes[index] or 0

    def _note(self, opening: Opening) -> None:
        self._all_tables &= opening.has_fixed_columns
        self._declared = self._declared or opening.declared
        if len(self._descriptions) < _DESCRIBED_FILES:
            self._descriptions.append(opening.describe())


def _size(path: str) -> int | None:
    """None for a pipe. A missing file fails here, before hours go into the files ahead of it."""
    if path == STDIN:
        return None
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", display_name(path)) from None
    if stat.S_ISDIR(status.st_mode):
        raise InputError("this is a directory; name the files in it", display_name(path))
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _skip(source: Source, lines: Iterator[Line], start: Line, place: Line) -> Line:
    """Read on from `start` to `place`, and check that this is what was read before."""
    line = (deque(islice(lines, max(0, place[0] - start[0])), maxlen=1) or [start])[0]
    if line[0] < place[0]:
        raise _different_log(source, f"it has {line[0]:,} lines, and {place[0]:,} were read")
    if line[2] != place[2] and not source.once_had(place):
        raise _different_log(source, f"its first {place[0]:,} lines differ")
    return line


def _different_log(source: Source, how: str) -> InputError:
    return InputError(
        f"a different log from the checkpoint's: {how}; give the same log, or use a new checkpoint",
        source.name,
    )
