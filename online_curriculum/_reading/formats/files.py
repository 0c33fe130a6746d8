"""Opening and unpacking a file, and streaming its lines with their numbers and a checksum."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import io
import itertools
import json
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from zlib import crc32

from .._limits import MAX_LINE
from .._options import ReadOptions
from .._rows import START, TOO_LONG, InputError, Line, library
from ..values.schema import Schema
from . import excel, json_documents, parquet
from .replies import Replies

STDIN = "-"
# What a file's lines are: its own, typed rows, the objects in a JSON document or a sheet's rows.
LINES, COLUMNAR, DOCUMENT, WORKSHEET = "text", "columnar", "document", "sheet"

# Characters read at a time: enough to share the overhead, few enough to stay in the cache.
_BLOCK = 16_384
# The most that `ahead` shows, which must not pass the limit for a line.
_AHEAD = MAX_LINE // 2
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_ZIP = b"PK\x03\x04"

# A frame of data, or a skippable one, as pzstd writes first.
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_SPREADSHEET = "this spreadsheet is encrypted, or is not .xlsx"


class OpenFile:
    """One open file. `lines` streams it once, and `last` is its last line when that has ended.

    A live one never waits for more than the next line. A trained `schema` says what is wanted.
    """

    def __init__(
        self, path: Any, options: ReadOptions, schema: Schema | None, checksum: str, is_live: bool
    ) -> None:
        self.name, self.is_live, self._encoding = display_name(path), is_live, options.encoding
        self.kind = self.title = LINES
        self.last = START
        # The columns that the file itself calls categorical.
        self.categorical: list[str] = []
        # For text: the last line that `lines` has been given, and what has been read beyond it.
        self.cut, self._unread = START, ""
        self._reader: io.TextIOWrapper | None = None
        self._closers = contextlib.ExitStack()
        self._path, self._settings = path, (options, schema, checksum, is_live)
        try:
            with self._failing(lambda: None):
                self._raw = self._open(path)
                self.lines = self._lines(path, options, schema, checksum)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closers.close()

    @property
    def bytes_read(self) -> int:
        return 0 if self._raw.closed else self._raw.tell()

    def ahead(self) -> str:
        """Whole lines from after `cut`, as one text. They stay unread, unless they are skipped."""
        if self._reader and len(self._unread) < _AHEAD:
            with self._failing(lambda: self.cut[0] + 1):
                self._unread += self._reader.read(_AHEAD) + self._reader.readline(MAX_LINE + 1)
        return self._unread[: self._unread.rfind("\n", 0, _AHEAD) + 1]

    def fork(self, lines: Iterator[Line]) -> tuple[Iterator[Line], ...]:
        """`lines`, which are all of the file's, and a copy. Only a pipe must hold them for that."""
        if self._path == STDIN or not os.path.isfile(self._path):
            return itertools.tee(lines)
        copy = OpenFile(self._path, *self._settings)
        self._closers.callback(copy.close)
        return lines, copy.lines

    def skip(self, text: str, lines: int) -> bool:
        """Pass over the start of `ahead`, which has so many lines, unless it cannot be decoded."""
        try:
            checksum = crc32(text.encode(), self.cut[2])
        except UnicodeError:  # Line by line, the error gets its place.
            return False
        self.cut, self._unread = (self.cut[0] + lines, "", checksum), self._unread[len(text) :]
        return True

    def _open(self, path: str) -> Any:
        if path != STDIN:
            return self._closers.enter_context(open(path, "rb"))
        if sys.stdin is None:
            raise InputError("it is closed", advice="name a file, or pipe one in")
        stdin: Any = sys.stdin.buffer
        if hasattr(stdin, "peek"):
            return stdin  # A second buffer would wait until it is full.
        reader = io.BufferedReader(stdin)
        self._closers.callback(reader.detach)
        return reader

    def _lines(
        self, path: str, options: ReadOptions, schema: Schema | None, checksum: str
    ) -> Iterator[Line]:
        raw, format = self._raw, options.format
        magic, chosen = raw.peek(8), schema.options if schema else options
        wanted = schema.columns if schema else [options.target]
        looks_like_parquet = magic.startswith(parquet.MAGIC) or path.lower().endswith(".parquet")
        if format == "parquet" if format else looks_like_parquet:
            self._need_seeking("Parquet")
            self.kind, self.title = COLUMNAR, "Parquet"
            return self._numbered(parquet.rows(raw, path, chosen, checksum, self.categorical))
        if magic.startswith(_ZIP) or format == "xlsx":
            self._need_seeking("a zip archive or an .xlsx file")
            if format == "xlsx" or excel.is_workbook(raw):
                sheet = excel.Worksheet(raw, options, wanted, self._closers)
                self.kind, self.title = WORKSHEET, sheet.title
                return self._numbered(sheet.lines())
        stream = _unpacked(raw, magic, self._closers)
        is_given = options.encoding != ReadOptions.encoding
        encoding = options.encoding if is_given else json.detect_encoding(stream.peek(4)[:4])
        # Undecodable bytes survive until `encode` meets them, which tells us their line.
        reader = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        self._closers.callback(reader.detach)
        # A codec such as "utf-8" or "utf-16-le" leaves the byte-order mark in.
        start = reader.readline(_BLOCK).removeprefix("\ufeff")
        while start.strip() in ("", "[") and len(start) < _BLOCK:
            if not (more := reader.readline(_BLOCK)):
                break
            start += more
        texts = None
        if format in (None, "json", "jsonl") and json_documents.ARRAY_START.match(start):
            self.title, texts = "JSON array", json_documents.elements(start, reader.read)
        elif format in (None, "json") and start.lstrip().startswith("{"):
            named = [*chosen.roles.values(), *chosen.features, *chosen.category]
            replies = Replies(self.name, chosen.target, wanted, named)
            start, is_reply = json_documents.peek_reply(start, reader, replies)
            if is_reply:
                self.title, texts = "JSON reply", json_documents.reply_rows(start, reader, replies)
        if texts:
            self.kind = DOCUMENT
            return self._numbered((text + "\n", text) for text in texts)
        return itertools.chain.from_iterable(self._blocks(start, reader))

    def _blocks(self, block: str, reader: io.TextIOWrapper) -> Iterator[Iterable[Line]]:
        """Whole lines, many at a time, so that the loops over them run in C."""
        count, _, checksum = START
        checksums: list[int] = []
        self._reader = reader
        with self._failing(lambda: count + len(checksums) + 1):
            while block:
                rest = "" if block.endswith("\n") else reader.readline(MAX_LINE + 1)
                texts = io.StringIO(block + rest).readlines()
                for text in texts:
                    checksums.append(checksum := crc32(text.encode(), checksum))
                if len(text) > MAX_LINE and text[MAX_LINE] != "\n":
                    checksums.pop()
                    raise InputError(TOO_LONG)
                if text[-1] != "\n":
                    # The log has only grown if the newline comes later.
                    checksums[-1] = checksum = crc32(b"\n", checksum)
                self.cut = count + len(texts), "", checksum
                yield zip(itertools.count(count + 1), texts, checksums)
                (count, _, checksum), checksums = self.cut, []
                size = self._unread.find("\n", _BLOCK) + 1 or len(self._unread)
                block, self._unread = self._unread[:size], self._unread[size:]
                block = block or reader.read(1 if self.is_live else _BLOCK)
        self.last = count, "", checksum

    def _numbered(self, rows: Iterator[tuple[Any, str]]) -> Iterator[Line]:
        """Lines from their content and the text to check."""
        number, _, checksum = START
        with self._failing(lambda: number + 1):
            for content, text in rows:
                if len(text) > MAX_LINE:
                    raise InputError(TOO_LONG)
                checksum = crc32(text.encode(), checksum)
                number += 1
                yield number, content, checksum
        self.last = number, "", checksum

    def _need_seeking(self, what: str) -> None:
        if not self._raw.seekable():
            raise InputError(f"{what} cannot be read from a pipe", advice="name the file")

    @contextlib.contextmanager
    def _failing(self, line: Callable[[], int | None]) -> Iterator[None]:
        """Whatever goes wrong in reading gets the file's name, and the line that was reached."""
        try:
            yield
        except InputError as error:
            raise error.at(self.name, line()) from None
        except UnicodeError:
            raise wrong_encoding(self._encoding).at(self.name, line() or 1) from None
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"cannot be read: {error.strerror}", self.name) from None
            cause = f"the archive is truncated or damaged ({error})"
            raise InputError(cause, self.name, advice="copy it again") from None


def display_name(path: Any) -> str:
    if not isinstance(path, str):
        return "the frame"
    return "standard input" if path == STDIN else path.encode(errors="backslashreplace").decode()


def wrong_encoding(encoding: str, line: int | None = None) -> InputError:
    advice = "pass its encoding, such as --encoding cp1252 or --encoding utf-16"
    return InputError(f"not {encoding.removesuffix('-sig')} text", line=line, advice=advice)


def _unpacked(raw: Any, magic: bytes, closers: contextlib.ExitStack) -> Any:
    """A stream of the file's content. Its first bytes show how it is compressed."""
    if magic.startswith(b"\x1f\x8b"):
        return closers.enter_context(gzip.open(raw))
    if re.match(rb"BZh[1-9]", magic):
        return io.BufferedReader(_Streams(raw, bz2.BZ2Decompressor))
    if magic.startswith(b"\xfd7zXZ\x00"):
        return io.BufferedReader(_Streams(raw, lzma.LZMADecompressor))
    if _ZSTD.match(magic):
        return io.BufferedReader(library("pyarrow", "parquet").CompressedInputStream(raw, "zstd"))
    if magic.startswith(_ZIP):
        return closers.enter_context(_only_member(closers.enter_context(zipfile.ZipFile(raw))))
    if magic.startswith(_OLD_EXCEL):
        raise InputError(_SPREADSHEET, advice="save it as .xlsx or CSV")
    return raw


def _only_member(archive: zipfile.ZipFile) -> Any:
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise InputError(_SPREADSHEET, advice="save it as .xlsx or CSV")
    if len(names) != 1:
        raise InputError(f"the archive has {len(names)} files", advice="unpack it first")
    try:
        return archive.open(names[0])
    except RuntimeError:
        cause = "the archive is encrypted or uses an unusual method"
        raise InputError(cause, advice="unpack it first") from None


class _Streams(io.RawIOBase):
    """Joined streams. `bz2.open` and `lzma.open` take padding or a damaged one for the end."""

    def __init__(self, raw: Any, new_decompressor: Callable[[], Any]) -> None:
        self._raw, self._new = raw, new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = b""
            if self._decompressor.eof:
                packed = self._decompressor.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._raw.read1()):
                        return 0
                self._decompressor = self._new()
            elif self._decompressor.needs_input and not (packed := self._raw.read1()):
                raise EOFError("it ends in the middle of a stream")
            data = self._decompressor.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)
