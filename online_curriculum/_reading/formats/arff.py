"""Reads Weka's ARFF, dense and sparse.

The libraries for it stop at the first bad row, and cannot say which line a row came from.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from .._limits import MAX_COLUMNS, SAMPLE_SIZE
from .._options import ReadOptions
from .._rows import BadRow, InputError, Line, Record, Row, quoted
from ..values.kinds import IDENTIFIER, NUMBER, TIMESTAMP

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# Commas and spaces separate alike. The last choice is a quote that is not closed.
_TOKEN = re.compile(rf"""{_QUOTED}|[^\s,{{}}%'"][^\s,{{}}%]*|[{{}}]|%.*|['"].*""")
_SPECIAL = re.compile(r"""['"{}%]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TYPES = dict.fromkeys(("numeric", "real", "integer"), NUMBER)
_TYPES |= {"string": IDENTIFIER, "date": TIMESTAMP}
# Java's patterns for dates, as `strptime` has them.
_JAVA_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*")
_JAVA_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_JAVA_FIELDS |= {java: f"%{own}" for java, own in zip("yMdHhmsSaEZX", "YmdHIMSfpazz", strict=True)}


class Arff:
    """An ARFF file's attributes. Making one reads the header from `lines`, up to the first row."""

    def __init__(self, lines: Iterator[Line], options: ReadOptions) -> None:
        self.declared: dict[str, str | tuple[str, ...]] = {}
        self._patterns: dict[int, str] = {}
        size, tokens = 0, list[str]()
        for line in lines:
            try:
                keyword = line[1].lstrip()[:10].lower()
                if tokens and keyword.startswith("@"):  # It was never finished, which this reports.
                    self._declare(tokens[1:], reads_dates=False)
                if keyword.startswith("@data"):
                    break
                if tokens or keyword == "@attribute":
                    if (size := size + len(line[1])) > SAMPLE_SIZE:
                        raise InputError(f"the header passes its limit, {SAMPLE_SIZE:,} characters")
                    tokens += (more := _tokens(line[1]))
                    # A list of values may go on over several lines.
                    if len(tokens) > 2 and (tokens[2] != "{" or "}" in more):
                        self._declare(tokens[1:], reads_dates=not options.date_format)
                        tokens = []
            except InputError as error:
                raise error.at("", line[0]) from None
        else:
            raise InputError("the ARFF header has no end", advice="put @data above the rows")
        self.last_line = line
        self._names = tuple(self.declared)
        # What a sparse row leaves out is 0, which for categories is the first.
        self._zeros = [
            kind[0] if isinstance(kind, tuple) else 0 if kind == NUMBER else None
            for kind in self.declared.values()
        ]

    def _declare(self, tokens: list[str], *, reads_dates: bool) -> None:
        """Add the attribute whose name and type these tokens give."""
        if len(tokens) < 2:
            raise InputError("an @attribute needs a name and a type", advice="add them")
        name, kind, *rest = map(_unquote, tokens)
        if name in self.declared:
            raise InputError(f"the attribute {quoted(name)} appears twice", advice="rename one")
        if len(self.declared) == MAX_COLUMNS:
            raise InputError(f"more than {MAX_COLUMNS:,} columns, which is the limit")
        if kind == "{" and rest[1:] and rest[-1] == "}":
            self.declared[name] = tuple(rest[:-1])
        elif known := _TYPES.get(kind.partition("[")[0].lower()):
            if known == TIMESTAMP and rest and reads_dates:
                self._patterns[len(self.declared)] = _JAVA_FIELD.sub(_field, " ".join(rest))
            self.declared[name] = known
        else:
            raise InputError(
                f"the attribute {quoted(name)} has the type {quoted(' '.join([kind, *rest]))}",
                advice="make it numeric, string, date or {a list, of values}",
            )

    def row(self, text: str, file: str, number: int) -> Row | None:
        """The row on a line of data, or None for a comment."""
        try:
            if not (tokens := _tokens(text)):
                return None
            if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                del tokens[-3:]  # The row's weight.
            cells = self._sparse(tokens) if tokens[0] == "{" else self._dense(tokens)
        except InputError as error:
            return BadRow(file, number, text, error.reason)
        for index, pattern in self._patterns.items():
            # A date that does not fit is a fault only if it is the time.
            with contextlib.suppress(ValueError, TypeError, re.error):
                cells[index] = str(datetime.strptime(cells[index], pattern))
        return Record(file, number, self._names, cells)

    def _dense(self, tokens: list[str]) -> list[Any]:
        if len(tokens) != len(self._names):
            raise InputError(
                f"{len(tokens)} values where {len(self._names)} are expected",
                advice="write ? for a missing one, and quote any that has a space",
            )
        return list(map(_value, tokens))

    def _sparse(self, tokens: list[str]) -> list[Any]:
        indexes, values = tokens[1:-1:2], tokens[2:-1:2]
        if tokens[-1] != "}" or len(indexes) != len(values) or len(set(indexes)) < len(indexes):
            raise InputError("a sparse row must look like {0 1.5, 3 red}, with each index once")
        cells: list[Any] = self._zeros.copy()
        for index, value in zip(indexes, values, strict=True):
            if not (index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
                raise InputError(f"{quoted(index)} is not an index from 0 to {len(cells) - 1}")
            cells[int(index)] = _value(value)
        return cells


def _tokens(text: str) -> list[str]:
    if not _SPECIAL.search(text):
        return text.replace(",", " ").split()
    tokens: list[str] = [token for token in _TOKEN.findall(text) if token[0] != "%"]
    if tokens and tokens[-1][0] in "'\"" and not re.fullmatch(_QUOTED, tokens[-1]):
        raise InputError("a quote is opened and not closed", advice="close it, or remove it")
    return tokens


def _value(token: str) -> str | None:
    return None if token == "?" else _unquote(token)


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _field(match: re.Match[str]) -> str:
    """The `strptime` directive for a field of one of Java's date patterns."""
    return _JAVA_FIELDS.get(match[0]) or _JAVA_FIELDS.get(match[1]) or match[0].strip("'")
