"""Takes chunks from a file with one JSON object on each line."""

from __future__ import annotations

import functools
import re

from .._chunk import Chunk
from .._messages import read_message
from .._rows import Row
from .text import Text, count_before

_BLANK = re.compile(r"\n[\s\ufeff]*\n")


def next_chunk(source: Text, file: str, most: int) -> Chunk | None:
    """Take up to `most` lines, as far as the next blank one. Any other line is a row."""
    from . import line_columns

    first = source.last[0] + 1
    text, lines = source.take(most, functools.partial(count_before, _BLANK))

    def row(index: int) -> Row:
        return read_message(lines[index].strip().removeprefix("\ufeff"), file, first + index)

    return Chunk(len(lines), row, lambda: line_columns.of_json(text, lines)) if lines else None
