"""Streams a text file's lines, with their numbers and a running checksum."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from zlib import crc32

from .._limits import MAX_CHUNK_SIZE, MAX_LINE
from .._rows import START, TOO_LONG, InputError, Line

# Gives any error inside it the file's name, and the line that its argument returns.
Failing = Callable[[Callable[[], int | None]], AbstractContextManager[None]]

# Characters read at a time: enough to share the overhead, few enough to stay in the cache.
BLOCK = 16_384
# Characters looked at for a chunk at a time. This is the `csv` module's limit for a quoted cell, so
# no line that passes that limit, or the one for a line, gets into a chunk.
_AHEAD = 131_072
# Between two troublesome lines, fewer than this are quicker to read one by one.
_FEWEST_LINES = 64


class Text:
    """The lines of one text, which can be taken singly from `lines`, or in bulk by `take`.

    `lines` reads a block ahead, and `last` is that block's last line. `take` goes on from there, so
    it may be called only when `lines` has yielded that line. A live text reads one line at a time.
    """

    def __init__(self, start: str, reader: io.TextIOWrapper, is_live: bool, failing: Failing):
        self._reader, self._is_live, self._failing = reader, is_live, failing
        self.last = START
        # What has been read beyond `last`.
        self._unread = ""
        self.lines: Iterator[Line] = itertools.chain.from_iterable(self._blocks(start))

    def take(self, most: int, count_rows: Callable[[str, list[str]], int]) -> tuple[str, list[str]]:
        """Take up to `most` whole lines, as one text and as a list without their newlines.

        `count_rows` gets some lines in those two forms, and says how many at their start to take.
        """
        texts: list[str] = []
        taken: list[str] = []
        while len(taken) < most and len(texts) * _AHEAD < MAX_CHUNK_SIZE:
            text, lines = _first_lines(self._ahead(), most - len(taken))
            count = count_rows(text, lines) if lines and _is_decoded(text) else 0
            if is_cut_short := count < len(lines):
                text, lines = _first_lines(text, count)
            if not lines or (is_cut_short and len(taken) + count < _FEWEST_LINES):
                break
            self.last = self.last[0] + count, "", crc32(text.encode(), self.last[2])
            self._unread = self._unread[len(text) :]
            texts.append(text)
            taken += lines
        return "".join(texts), taken

    def _ahead(self) -> str:
        if len(self._unread) < _AHEAD:
            with self._failing(lambda: self.last[0] + 1):
                self._unread += self._reader.read(_AHEAD) + self._reader.readline(MAX_LINE + 1)
        return self._unread[:_AHEAD]

    def _blocks(self, block: str) -> Iterator[Iterable[Line]]:
        """Yield whole lines, many at a time, so that the loops over them run in C."""
        count, _, checksum = START
        checksums: list[int] = []
        with self._failing(lambda: count + len(checksums) + 1):
            while block:
                rest = "" if block.endswith("\n") else self._reader.readline(MAX_LINE + 1)
                texts = io.StringIO(block + rest).readlines()
                for text in texts:
                    checksums.append(checksum := crc32(text.encode(), checksum))
                if len(text) > MAX_LINE and text[MAX_LINE] != "\n":
                    checksums.pop()
                    raise InputError(TOO_LONG)
                if text[-1] != "\n":
                    # The log has only grown if the newline comes later.
                    checksums[-1] = checksum = crc32(b"\n", checksum)
                self.last = count + len(texts), "", checksum
                yield zip(itertools.count(count + 1), texts, checksums)
                (count, _, checksum), checksums = self.last, []
                size = self._unread.find("\n", BLOCK) + 1 or len(self._unread)
                block, self._unread = self._unread[:size], self._unread[size:]
                block = block or self._reader.read(1 if self._is_live else BLOCK)


def count_before(pattern: re.Pattern[str], text: str, lines: list[str]) -> int:
    """How many lines come before the first that `pattern` matches, from newline to newline."""
    found = pattern.search("\n" + text)
    return text.count("\n", 0, found.start()) if found else len(lines)


def _first_lines(text: str, most: int) -> tuple[str, list[str]]:
    *lines, rest = text.split("\n", most)
    return text[: len(text) - len(rest)], lines


def _is_decoded(text: str) -> bool:
    """Whether a text is free of undecodable bytes. If not, `lines` finds the line that has one."""
    try:
        text.encode()
    except UnicodeError:
        return False
    return True
