"""Unpacks a compressed file as it is read. Its first bytes show how it is compressed."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

from .._rows import InputError

ZIP = b"PK\x03\x04"
# What the decompressors raise for a truncated or damaged file.
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

# A frame of data, or a skippable one, as pzstd writes first.
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_SPREADSHEET = "this spreadsheet is encrypted, or is not .xlsx"


def unpacked(raw: Any, magic: bytes, closers: contextlib.ExitStack) -> Any:
    """A stream of the content of the file `raw`, which starts with the bytes `magic`."""
    if magic.startswith(b"\x1f\x8b"):
        return closers.enter_context(gzip.open(raw))
    if re.match(rb"BZh[1-9]", magic):
        return io.BufferedReader(_Streams(raw, bz2.BZ2Decompressor))
    if magic.startswith(b"\xfd7zXZ\x00"):
        return io.BufferedReader(_Streams(raw, lzma.LZMADecompressor))
    if _ZSTD.match(magic):
        import pyarrow

        return io.BufferedReader(pyarrow.CompressedInputStream(raw, "zstd"))
    if magic.startswith(ZIP):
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
    """Decompresses streams that were joined end to end, and raises if any is damaged.

    `bz2.open` and `lzma.open` would take padding or a damaged stream for the end of the file.
    """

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
