"""Opening a file, and streaming its lines with their numbers and a running checksum."""

from __future__ import annotations

import contextlib
import importlib
import io
import itertools
import lzma
import sys
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any
from zlib import crc32
from zlib import error as ZlibError

from .._extras import require
from ._limits import MAX_LINE
from ._rows import InputError

STDIN = "-"
# Its number; its content (text with its newline, or a Parquet row); the checksum up to its end.
Line = tuple[int, Any, int]
START: Line = (0, "", 0)

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "lzma"} | {
    b"BZh%d" % level: "bz2" for level in range(1, 10)
}
_ZIP, _ZSTD, _PARQUET, _EXCEL = b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_DAMAGE = (EOFError, OSError, ZlibError, lzma.LZMAError, zipfile.BadZipFile)
_SPREADSHEET = "this is a spreadsheet; save it as CSV"
# Characters read at a time: enough to share the overhead, few enough to stay in the cache.
_BLOCK = 16_384
# Rows decoded at a time. Few, as a small file can repeat one huge cell in every row.
_PARQUET_BATCH = 64
_TOO_LONG = f"longer than {MAX_LINE:,} characters, which is the limit for a line"


class Source:
    """One open file. `lines` streams it once, and `last` is its last line when that has ended."""

    def __init__(self, path: str, format: str | None, encoding: str, is_live: bool) -> None:
        """A live source never waits for more than the next line."""
        self.is_live = is_live
        self.name = display_name(path)
        self.last = START
        self._closers = contextlib.ExitStack()
        try:
            self._raw = self._open(path)
            magic = self._raw.peek(8)
            looks_like_parquet = magic.startswith(_PARQUET) or path.lower().endswith(".parquet")
            self.is_parquet = format == "parquet" if format else looks_like_parquet
            self.lines: Iterator[Line] = (
                self._parquet_rows()
                if self.is_parquet
                else itertools.chain.from_iterable(self._blocks(self._decompress(magic), encoding))
            )
        except BaseException as error:
            self.close()
            if isinstance(error, _DAMAGE):
                raise self._unreadable(error) from None
            raise

    def close(self) -> None:
        self._closers.close()

    @property
    def bytes_read(self) -> int:
        return 0 if self._raw.closed else self._raw.tell()

    def _open(self, path: str) -> Any:
        if path != STDIN:
            return self._closers.enter_context(open(path, "rb"))
        if sys.stdin is None:
            raise InputError("it is closed; name a file, or pipe one in", self.name)
        stdin: Any = sys.stdin.buffer
        if hasattr(stdin, "peek"):
            return stdin  # A second buffer would wait until it is full.
        reader = io.BufferedReader(stdin)
        self._closers.callback(reader.detach)
        return reader

    def _decompress(self, magic: bytes) -> Any:
        for signature, module in _COMPRESSORS.items():
            if magic.startswith(signature):
                return self._closers.enter_context(importlib.import_module(module).open(self._raw))
        if magic.startswith(_ZSTD):
            return self._arrow("pyarrow").CompressedInputStream(self._raw, "zstd")
        if magic.startswith(_ZIP):
            return self._only_member()
        if magic.startswith(_EXCEL):
            raise InputError(_SPREADSHEET, self.name)
        return self._raw

    def _only_member(self) -> IO[bytes]:
        self._need_seeking("a zip archive")
        archive = self._closers.enter_context(zipfile.ZipFile(self._raw))
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise InputError(_SPREADSHEET, self.name)
        if len(names) != 1:
            raise InputError(f"the archive has {len(names)} files; unpack it first", self.name)
        try:
            return self._closers.enter_context(archive.open(names[0]))
        except RuntimeError:
            reason = "the archive is encrypted or uses an unusual method; unpack it first"
            raise InputError(reason, self.name) from None

    def _blocks(self, stream: Any, encoding: str) -> Iterator[Iterable[Line]]:
        """Whole lines, many at a time, so that the loops over them run in C."""
        # Undecodable bytes survive until `encode` meets them, which tells us their line.
        reader = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        self._closers.callback(reader.detach)
        count, _, checksum = START
        try:
            while block := reader.read(1 if self.is_live else _BLOCK):
                # A codec such as "utf-8" or "utf-16-le" leaves the byte-order mark in.
                block = block if count else block.removeprefix("\ufeff") or reader.read(1) or "\n"
                rest = "" if block.endswith("\n") else reader.readline(MAX_LINE + 1)
                texts = io.StringIO(block + rest).readlines()
                checksums = []
                for text in texts:
                    checksums.append(checksum := crc32(text.encode(), checksum))
                if len(text) > MAX_LINE and text[MAX_LINE] != "\n":
                    raise InputError(_TOO_LONG, self.name, count + len(texts))
                if text[-1] != "\n":
                    # The log has only grown if the newline comes later.
                    checksums[-1] = checksum = crc32(b"\n", checksum)
                yield zip(itertools.count(count + 1), texts, checksums)
                count += len(texts)
        except UnicodeEncodeError:
            raise wrong_encoding(encoding, self.name, count + len(checksums) + 1) from None
        except UnicodeError:
            raise wrong_encoding(encoding, self.name, count + 1) from None
        except _DAMAGE as error:
            raise self._unreadable(error) from None
        self.last = count, "", checksum

    def _parquet_rows(self) -> Iterator[Line]:
        self._need_seeking("Parquet")
        arrow, parquet = self._arrow("pyarrow"), self._arrow("pyarrow.parquet")
        number, _, checksum = START
        try:
            table = parquet.ParquetFile(self._raw, buffer_size=1 << 16, pre_buffer=False)
            if len(set(names := table.schema_arrow.names)) < len(names):
                raise InputError("two columns have the same name; rename one", self.name)
            for batch in table.iter_batches(_PARQUET_BATCH, use_threads=False):
                # Row by row is slower, but stops at the first that is too long.
                is_large = batch.nbytes > MAX_LINE
                parts = (batch.slice(i, 1) for i in range(len(batch))) if is_large else [batch]
                for row in itertools.chain.from_iterable(part.to_pylist() for part in parts):
                    if len(text := str(row)) > MAX_LINE:
                        raise InputError(_TOO_LONG, self.name, number + 1)
                    number, checksum = number + 1, crc32(text.encode(), checksum)
                    yield number, row, checksum
        except InputError:
            raise
        except MemoryError:
            reason = (
                "this row or one soon after it does not fit in memory; the limit for a row is "
                f"{MAX_LINE:,} characters"
            )
            raise InputError(reason, self.name, number + 1) from None
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            reason = f"not readable as Parquet ({error}); copy or export it again"
            raise InputError(reason, self.name) from None
        self.last = number, "", checksum

    def _arrow(self, module: str) -> Any:
        try:
            return require(module, "parquet")
        except ModuleNotFoundError as error:
            raise InputError(str(error), self.name) from None

    def _need_seeking(self, what: str) -> None:
        if not self._raw.seekable():
            raise InputError(f"{what} cannot be read from a pipe; name the file", self.name)

    def _unreadable(self, error: BaseException) -> InputError:
        if isinstance(error, OSError) and error.strerror:
            return InputError(f"cannot be read: {error.strerror}", self.name)
        reason = f"the archive is truncated or damaged ({error}); copy it again"
        return InputError(reason, self.name)


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else path.encode(errors="backslashreplace").decode()


def wrong_encoding(encoding: str, file: str, line: int) -> InputError:
    return InputError(
        f"not {encoding.removesuffix('-sig')} text; pass its encoding, "
        "such as --encoding cp1252 or --encoding utf-16",
        file,
        line,
    )
