"""Reads several files as one stream of rows, which can be resumed from a position."""

from __future__ import annotations

import contextlib
import math
import os
import stat
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Self, TypedDict, cast

from online_curriculum._store import CHECKSUM_KIND

from ._chunk import Chunk
from ._limits import MAX_SORTED_ROWS, REPEAT_ROWS, SAMPLE_NAMES, SAMPLE_ROWS, SAMPLE_SIZE
from ._names import find, matches, unknown, within
from ._options import ReadOptions
from ._rows import START, BadRow, InputError, Line, Record, Row
from .formats.files import STDIN, OpenFile, display_name, is_frame
from .formats.opening import FileReader, FileSummary
from .formats.tables import Entry
from .layout.finding import Layout
from .values.kinds import Declared
from .values.schema import Schema

# A run over thousands of files describes only the first.
_DESCRIBED_FILES = 10


class Position(TypedDict):
    """A place in a log, as counts and checksums of lines.

    Unlike an offset in bytes, these mean the same in a pipe, an archive or a copy.
    """

    # The line count and the checksum of each file that has been read to its end.
    finished: tuple[tuple[int, int], ...]
    lines: int
    checksum: int
    layout: Layout | None
    # The kind of checksum that Parquet files and frames get.
    checksum_kind: str
    # False if rows are read in file order. For a log that is sorted by time, this is the position
    # at the end of its files, and the fields above count the sorted rows.
    by_time: Any


_BEGINNING = Position(
    finished=(), lines=0, checksum=0, layout=None, checksum_kind=CHECKSUM_KIND, by_time=False
)


class TooLongToSort(InputError):
    """The log has more rows than can be put in order of time."""


class Log:
    """Log files, read once and in order. The package's docstring has the contract."""

    def __init__(
        self,
        paths: Any,
        options: ReadOptions,
        position: Position | None = None,
        *,
        schema: Schema | None = None,
        by_time: bool = False,
    ) -> None:
        paths = [paths] if isinstance(paths, str | os.PathLike) or is_frame(paths) else paths
        self._paths = [path if is_frame(path) else os.fspath(path) for path in paths]
        if not self._paths or [p for p in self._paths if type(p) is str].count(STDIN) > 1:
            raise InputError('name one or more files, and "-" for standard input at most once')
        self._options, self._schema = options, schema
        self._sizes = [_size(path) for path in self._paths]
        self._source: OpenFile | None = None
        # The sizes of the finished files and of the open one: bytes, or a frame's rows.
        self._amount_done = self._source_size = 0
        self.opened: list[FileSummary] = []
        # For each file that has been opened, the lines in those before it.
        self.lines_before: dict[str, int] = {}
        self._all_tables = True
        self._declared: Declared = {}
        self._chunk_size: Callable[[], int] = lambda: 0
        resumed = position or _BEGINNING | {"by_time": by_time}
        self._position = start = _BEGINNING if resumed["by_time"] else resumed
        self._line: Line = start["lines"], "", start["checksum"]
        self._entries: Iterator[Entry] = chain.from_iterable(self._files(start, self._line))
        self._sorted_rows = 0
        if resumed["by_time"]:
            with contextlib.ExitStack() as on_failure:
                on_failure.push(self)
                self._sort(resumed)
                on_failure.pop_all()

    def _sort(self, resumed: Position) -> None:
        """Read all the rows, and go on through them in order of time. Those with none come last."""
        schema, ends = self.infer_schema(), []
        rows = list(islice(self.rows(lambda: ends.append(self.position)), MAX_SORTED_ROWS + 1))
        if len(rows) > MAX_SORTED_ROWS:
            cause = f"the rows are not in order of time, and only {MAX_SORTED_ROWS:,} can be sorted"
            raise TooLongToSort(cause, advice="sort the log, oldest first")
        rows.sort(key=lambda row: math.inf if (time := schema.time_of(row)) is None else time)
        self._position = resumed | {"by_time": ends[0]}
        self._sorted_rows, lines = len(rows), _numbered(rows)
        self._line = _skip(lines, START, (resumed["lines"], "", resumed["checksum"]))
        self._entries = ((line[1], line) for line in lines)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._source:
            self._source.close()

    @property
    def position(self) -> Position:
        return self._position | {"lines": self._line[0], "checksum": self._line[2]}

    @property
    def repeatable(self) -> bool:
        return None not in self._sizes

    @property
    def progress(self) -> float | None:
        if not self.repeatable:
            return None
        if self._sorted_rows:
            return self._line[0] / self._sorted_rows
        done: float = self._amount_done
        if self._source:
            done += self._source.amount_read(self._source_size)
        return min(1.0, done / max(1, sum(filter(None, self._sizes))))

    def describe(self) -> list[str]:
        return [file.description for file in self.opened]

    def rows(self, at_end: Callable[[], object] | None = None) -> Iterator[Row]:
        return cast(Iterator[Row], self.rows_and_chunks(lambda: 0, at_end))

    def rows_and_chunks(
        self, chunk_size: Callable[[], int], at_end: Callable[[], object] | None = None
    ) -> Iterator[Row | Chunk]:
        """Yield the rows, in chunks of at most `chunk_size()` where the format allows."""
        self._chunk_size = chunk_size
        for row, line in self._entries:
            if isinstance(row, Record) or isinstance(row, (BadRow, Chunk)):  # noqa: SIM101 (faster)
                self._line = line
                yield row
            elif row is not None:
                self._position, self._line = cast(Position, {**self._position, **row}), line
            elif at_end and len(self._position["finished"]) + 1 == len(self._paths):
                at_end()
                at_end = None
        if at_end:
            at_end()

    def infer_schema(self, *, raw_categories: bool = False) -> Schema:
        """Infer a schema from the first rows, which stay unread."""
        rows, file = self._sample(SAMPLE_ROWS), display_name(self._paths[0])
        if not rows:
            raise InputError("the log is empty: it has no rows of data", file)
        if not (records := [row for row in rows if isinstance(row, Record)]):
            cause = f"{cast(BadRow, rows[0]).reason} (no row at the start of the log can be read)"
            raise InputError(cause, rows[0].file, rows[0].line)
        self._check_names(list(dict.fromkeys(chain(*(r.names for r in records)))), file)
        schema = Schema.infer(records, self._options, self._declared, raw_categories=raw_categories)
        if raw_categories and schema.identifiers:
            schema.promote_repeating_identifiers(self._sample(REPEAT_ROWS))
        return schema

    def _sample(self, most: int) -> list[Row]:
        """The first rows, which stay unread."""
        entries: list[Entry] = []
        size = names = 0
        for row, line in self._entries:
            entries.append((row, line))
            columns = row.names if isinstance(row, Record) else ()
            # A short sparse row has a cell for every column.
            size += max(len(str(line[1])), len(columns))
            names += sum(map(len, columns))
            if len(entries) > most or size > SAMPLE_SIZE or names > SAMPLE_NAMES:
                break
        self._entries = chain(iter(entries), self._entries)
        return [row for row, _ in entries if isinstance(row, Record | BadRow)]

    def _check_names(self, names: list[str], file: str) -> None:
        """Raise if a flag names a column that is not among the sample's `names`."""
        options = self._options
        # In JSON or in a later file, a label or a key may be yet to come.
        awaits_label = options.id and (len(self._paths) > 1 or not self._all_tables)
        for flag, wanted in options.role_columns(names):
            is_late = flag == "target" and awaits_label
            if find(wanted, names) is None and not (is_late and options.task):
                advice = "if labels are yet to come, pass --task" if is_late else ""
                raise InputError(unknown(flag, wanted, names), file, advice=advice)
        for flag, wanted in options.choices if self._all_tables else ():
            covers = any(within(name, wanted) or matches(name, wanted) for name in names)
            if not covers and find(wanted, names) is None:
                raise InputError(unknown(flag, wanted, names), file)

    def _files(self, resumed: Position, place: Line) -> Iterator[Iterable[Entry]]:
        """Open each file in turn and yield its entries, passing over all before `place`."""
        finished: tuple[tuple[int, int], ...] = ()
        layout, done, schema = resumed["layout"], resumed["finished"], self._schema
        if len(self._paths) <= len(done):
            advice = "name the same files in the same order, or use a new checkpoint"
            raise InputError(f"the checkpoint has read {len(done) + 1} files", advice=advice)
        for index, (path, size) in enumerate(zip(self._paths, self._sizes, strict=True)):
            is_live = bool(schema) and size is None
            source = OpenFile(path, self._options, schema, resumed["checksum_kind"], is_live)
            self._source, self._source_size = source, size or 0
            self.lines_before[source.name] = sum(lines for lines, _ in finished)
            try:
                if index < len(done):
                    _skip(source.lines, START, (done[index][0], "", done[index][1]))
                    if any(str(content).strip() for _, content, _ in source.lines):
                        raise _different_log("it has grown, but a later file was read already")
                else:
                    opening = self._open(source, layout, place if index == len(done) else START)
                    layout = opening.layout
                    yield [({"finished": finished, "layout": layout}, opening.start)]
                    yield from opening.batches(lambda: self._chunk_size())
            except InputError as error:
                raise error.at(source.name) from None
            finished += ((source.last[0], source.last[2]),)
            source.close()
            self._source = None
            self._amount_done += size or 0

    def _open(self, source: OpenFile, layout: Layout | None, place: Line) -> FileReader:
        """Find where a file's rows start: by its layout, or at the `place` to resume from."""
        opening = FileReader(source, self._options, layout, self._schema)
        if place[0]:
            opening.start = _skip(opening.lines, opening.start, place)
        else:
            opening.lay_out()
        self._all_tables &= opening.has_fixed_columns
        self._declared = self._declared or opening.declared
        if len(self.opened) < _DESCRIBED_FILES:
            self.opened.append(opening.describe())
        return opening


def _numbered(rows: list[Row]) -> Iterator[Line]:
    """Give sorted rows the numbers and the checksum that a file's lines would have."""
    checksum = 0
    for number, row in enumerate(rows, 1):
        content = row.values if isinstance(row, Record) else row.text
        yield number, row, (checksum := zlib.crc32(ascii(content).encode(), checksum))


def _size(path: Any) -> int | None:
    """A file's bytes, a frame's rows, or None for a pipe.

    A missing file fails here, before hours go into the files ahead of it.
    """
    if is_frame(path):
        return len(path)
    if path == STDIN:
        return None
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", display_name(path)) from None
    if stat.S_ISDIR(status.st_mode):
        raise InputError("this is a directory", display_name(path), advice="name the files in it")
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _skip(lines: Iterator[Line], start: Line, place: Line) -> Line:
    """Read on from `start` to `place`, and check that this is what was read before."""
    line = (deque(islice(lines, max(0, place[0] - start[0])), maxlen=1) or [start])[0]
    if line[0] < place[0]:
        raise _different_log(f"it has {line[0]:,} lines, and {place[0]:,} were read")
    if line[2] != place[2]:
        raise _different_log(f"its first {place[0]:,} lines differ")
    return line


def _different_log(how: str) -> InputError:
    advice = "give the same log, or use a new checkpoint"
    return InputError(f"a different log from the checkpoint's: {how}", advice=advice)
