"""Opens a file or a frame, recognises it by its first bytes, and streams its numbered lines."""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from zlib import crc32

from .._limits import MAX_LINE
from .._options import ReadOptions
from .._rows import START, TOO_LONG, InputError, Line
from ..values.schema import Schema
from . import archives, excel, json_documents
from .replies import Replies
from .text import BLOCK, Text

if TYPE_CHECKING:
    from .columnar import Columnar, Source

STDIN = "-"
# What a file's lines are: its own, typed rows, the objects in a JSON document or a sheet's rows.
LINES, COLUMNAR, DOCUMENT, WORKSHEET = "text", "columnar", "document", "sheet"

_PARQUET = b"PAR1\x15"


class OpenFile:
    """One open file or frame, whose `lines` can be read once.

    A live one never waits for more than the next line. A trained `schema` says which columns to
    look for, in a format that may hold several tables.
    """

    def __init__(
        self,
        path: Any,
        options: ReadOptions,
        schema: Schema | None,
        checksum_kind: str,
        is_live: bool,
    ) -> None:
        self.name, self.is_live = display_name(path), is_live
        self._path, self._options, self._schema = path, options, schema
        self._checksum_kind = checksum_kind
        self.kind = self.title = LINES
        # The columns that the file itself calls categorical.
        self.categorical: list[str] = []
        # Where `lines` come from, for the two kinds of file that can also give chunks.
        self.text: Text | None = None
        self.columnar: Columnar | None = None
        self._last = START
        self._closers = contextlib.ExitStack()
        try:
            with self._failing(lambda: None):
                self.lines = self._open_frame() if is_frame(path) else self._open_file()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closers.close()

    @property
    def last(self) -> Line:
        """The last line that has been read, which may be ahead of those that `lines` has given."""
        stream = self.text or self.columnar
        return stream.last if stream else self._last

    def amount_read(self, size: int) -> float:
        """How much has been read of the file's `size`, in the same unit."""
        if self.columnar:
            return size * self.columnar.share_read
        return 0 if self._raw.closed else self._raw.tell()

    def fork(self, lines: Iterator[Line]) -> tuple[Iterator[Line], ...]:
        """Give `lines`, which are all of the file's, and a second iterator over the same lines.

        A file is opened again for that. Only a pipe's lines must be held in memory.
        """
        if self._path == STDIN or not os.path.isfile(self._path):
            return itertools.tee(lines)
        copy = OpenFile(self._path, self._options, self._schema, self._checksum_kind, self.is_live)
        self._closers.callback(copy.close)
        return lines, copy.lines

    def _open_frame(self) -> Iterator[Line]:
        from .frames import Frame

        return self._columnar_lines(Frame(self._path, self._checksum_kind))

    def _open_file(self) -> Iterator[Line]:
        self._raw = raw = self._open_bytes()
        options, schema, magic = self._options, self._schema, raw.peek(8)
        format, chosen = options.format, schema.options if schema else options
        wanted = schema.columns if schema else [options.target]
        looks_like_parquet = magic.startswith(_PARQUET) or self._path.lower().endswith(".parquet")
        if format == "parquet" if format else looks_like_parquet:
            from .parquet import Parquet

            self._need_seeking("Parquet")
            return self._columnar_lines(Parquet(raw, self._path, chosen, self._checksum_kind))
        if magic.startswith(archives.ZIP) or format == "xlsx":
            self._need_seeking("a zip archive or an .xlsx file")
            if format == "xlsx" or excel.is_workbook(raw):
                sheet = excel.Worksheet(raw, options, wanted, self._closers)
                self.kind, self.title = WORKSHEET, sheet.title
                return self._numbered(sheet.lines())
        named = [*chosen.roles.values(), *chosen.features, *chosen.category]
        replies = Replies(self.name, chosen.target, wanted, named)
        return self._text_lines(
            self._decoded(archives.unpacked(raw, magic, self._closers)), replies
        )

    def _open_bytes(self) -> Any:
        if self._path != STDIN:
            return self._closers.enter_context(open(self._path, "rb"))
        if sys.stdin is None:
            raise InputError("it is closed", advice="name a file, or pipe one in")
        stdin: Any = sys.stdin.buffer
        if hasattr(stdin, "peek"):
            return stdin  # A second buffer would wait until it is full.
        reader = io.BufferedReader(stdin)
        self._closers.callback(reader.detach)
        return reader

    def _decoded(self, stream: Any) -> io.TextIOWrapper:
        """The stream as text. Undecodable bytes survive until their line is known."""
        encoding = self._options.encoding
        if encoding == ReadOptions.encoding:
            encoding = json.detect_encoding(stream.peek(4)[:4])
        reader = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        self._closers.callback(reader.detach)
        return reader

    def _text_lines(self, reader: io.TextIOWrapper, replies: Replies) -> Iterator[Line]:
        """The text's own lines, or a line for each row if it is a JSON array or an API's reply."""
        # A codec such as "utf-8" or "utf-16-le" leaves the byte-order mark in.
        format, start = self._options.format, reader.readline(BLOCK).removeprefix("\ufeff")
        while start.strip() in ("", "[") and len(start) < BLOCK:
            if not (more := reader.readline(BLOCK)):
                break
            start += more
        texts = None
        if format in (None, "json", "jsonl") and json_documents.ARRAY_START.match(start):
            self.title, texts = "JSON array", json_documents.elements(start, reader.read)
        elif format in (None, "json") and start.lstrip().startswith("{"):
            start, is_reply = json_documents.peek_reply(start, reader, replies)
            if is_reply:
                self.title, texts = "JSON reply", json_documents.reply_rows(start, reader, replies)
        if texts:
            self.kind = DOCUMENT
            return self._numbered((text + "\n", text) for text in texts)
        self.text = Text(start, reader, self.is_live, self._failing)
        return self.text.lines

    def _columnar_lines(self, source: Source) -> Iterator[Line]:
        from .columnar import Columnar

        self.kind, self.title, self.categorical = COLUMNAR, source.title, source.categorical
        self.columnar = Columnar(source, self.name, self._failing)
        return self.columnar.lines

    def _numbered(self, rows: Iterator[tuple[str, str]]) -> Iterator[Line]:
        """Make lines from pairs of their content and the text that goes into the checksum."""
        with self._failing(lambda: self._last[0] + 1):
            for content, text in rows:
                if len(text) > MAX_LINE:
                    raise InputError(TOO_LONG)
                self._last = self._last[0] + 1, content, crc32(text.encode(), self._last[2])
                yield self._last

    def _need_seeking(self, what: str) -> None:
        if not self._raw.seekable():
            raise InputError(f"{what} cannot be read from a pipe", advice="name the file")

    @contextlib.contextmanager
    def _failing(self, line: Callable[[], int | None]) -> Iterator[None]:
        """Turn a failure to read into an `InputError` with the file and the line it reached."""
        try:
            yield
        except InputError as error:
            raise error.at(self.name, line()) from None
        except UnicodeError:
            raise wrong_encoding(self._options.encoding).at(self.name, line() or 1) from None
        except archives.DAMAGE as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"cannot be read: {error.strerror}", self.name) from None
            cause = f"the archive is truncated or damaged ({error})"
            raise InputError(cause, self.name, advice="copy it again") from None


def is_frame(thing: object) -> bool:
    if isinstance(thing, str | os.PathLike | list | tuple):
        return False
    import narwhals  # Only frames need it.

    if hasattr(type(thing), "collect"):
        raise TypeError("the frame is lazy; call its collect(), or give the file's path")
    return bool(narwhals.dependencies.is_into_dataframe(thing))


def display_name(path: Any) -> str:
    if not isinstance(path, str):
        return "the frame"
    return "standard input" if path == STDIN else path.encode(errors="backslashreplace").decode()


def wrong_encoding(encoding: str, line: int | None = None) -> InputError:
    advice = "pass its encoding, such as --encoding cp1252 or --encoding utf-16"
    return InputError(f"not {encoding.removesuffix('-sig')} text", line=line, advice=advice)
