"""The rows that a source yields, the error for bad input, and the quoting of cells in messages."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from online_curriculum._extras import require

from ._limits import MAX_LINE

# Columns with this prefix describe a dead letter, and are never features.
RESERVED = "_oc_"
# A dead letter's unparsed text, its reason, and the cells that its CSV header has no room for.
TEXT, REASON, MORE = RESERVED + "text", RESERVED + "reason", RESERVED + "more"
# The column for a topic or key that is written before a JSON message.
PREFIX = "before_json"
# How the reason for a rejection starts, in the gate's callback and in a dead letter.
INVALID = "invalid: "
TOO_LONG = f"longer than {MAX_LINE:,} characters, which is the limit for a line"

# Enough of a cell to recognise it in a one-line message.
_SHOWN = 60
# In a URL, which may be mistyped or have any character in its password, or as an option.
_PASSWORD = re.compile(
    r"((?::/|//)/*[^\s:/@]{0,200}:)(?:\S{0,500}|[^@]{0,100})(?=@)|((?:password|secret|token)=)[^\s&]+",
    re.I,
)

# Its number; its content (text with its newline, or a row); the checksum up to its end.
Line = tuple[int, Any, int]
START: Line = (0, "", 0)


class InputError(ValueError):
    """Input that cannot be read: the `cause`, where it is, and the `advice` on what to do."""

    def __init__(self, cause: str, file: str = "", line: int | None = None, *, advice: str = ""):
        self.cause, self.advice, self.file, self.line = printable(cause), advice, file, line
        self.reason = printable(f"{cause}; {advice}" if advice else cause)
        place = printable(file) if line is None else f"{printable(file)}, line {line}"
        super().__init__(f"{place}: {self.reason}" if file else self.reason)

    def at(self, file: str, line: int | None = None) -> InputError:
        """The same error with a place, unless it has one."""
        return type(self)(self.cause, self.file or file, self.line or line, advice=self.advice)


def bad_cell(cell: Any, column: str, problem: str, advice: str = "") -> InputError:
    """The error for a cell, which quotes it and names its column."""
    return InputError(f"{quoted(cell)} in column {quoted(column)} {problem}", advice=advice)


@dataclass(slots=True)
class Record:
    """A row's raw cells. Rows of one table share `names`, which is cheaper than a dict each."""

    file: str
    line: int
    names: tuple[str, ...]
    values: Sequence[Any]
    # The keys that held an object as a string of JSON.
    opened: Sequence[str] = field(default=(), compare=False, repr=False)

    @property
    def tag(self) -> tuple[Any, ...]:
        """The record as a tuple, which a held event carries. `Record(*tag)` rebuilds it."""
        return self.file, self.line, self.names, self.values

    @property
    def cells(self) -> dict[str, Any]:
        return dict(zip(self.names, self.values, strict=True))


@dataclass(slots=True)
class BadRow:
    """A row that could not be split into cells."""

    file: str
    line: int
    text: str
    reason: str

    def error(self) -> InputError:
        return InputError(self.reason, self.file, self.line)


Row = Record | BadRow


def library(module: str, extra: str) -> Any:
    """Import the module that a format needs, or raise `InputError` with the extra to install."""
    try:
        return require(module, extra)
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None


def warn(cause: str, advice: str, file: str = "", line: int | None = None) -> None:
    """Warn of a guess, in the words and form of an error."""
    warnings.warn(str(InputError(cause, file, line, advice=advice)), stacklevel=3)


def as_text(cell: Any) -> str:
    """A cell as a CSV would have it, so that 7, 7.0 and " 7" are one category or key."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()


def printable(text: str) -> str:
    """Hide passwords, and spell out line breaks and the characters that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in _without_passwords(text))


def _without_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


def quoted(value: object) -> str:
    """A value for a message: printable, cut short and in quotes."""
    text = _without_passwords(str(value))
    return f'"{printable(text[:_SHOWN])}{"..." if len(text) > _SHOWN else ""}"'


def listed(values: Sequence[object], limit: int = 20) -> str:
    rest = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quoted, values[:limit])) + rest
