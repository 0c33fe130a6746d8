"""What a source yields, and the error for what it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from online_curriculum._extras import require

from ._limits import MAX_LINE

# Columns with this prefix describe a dead letter, and are never features.
RESERVED = "_oc_"
# A dead letter's unparsed text, its reason, and the cells that its CSV header has no room for.
TEXT, REASON, MORE = RESERVED + "text", RESERVED + "reason", RESERVED + "more"
# How the reason for a rejection starts, in the gate's callback and in a dead letter.
INVALID = "invalid: "
TOO_LONG = f"longer than {MAX_LINE:,} characters, which is the limit for a line"

# Enough of a cell to recognise it in a one-line message.
_SHOWN = 60


class InputError(ValueError):
    """Input that cannot be read. `reason` is the message without the file and line."""

    def __init__(self, reason: str, file: str = "", line: int | None = None) -> None:
        place = file if line is None else f"{file}, line {line}"
        super().__init__(printable(f"{place}: {reason}" if file else reason))
        self.reason = printable(reason)


@dataclass(slots=True)
class Record:
    """A row's raw cells. Rows of one table share `names`, which is cheaper than a dict each."""

    file: str
    line: int
    names: tuple[str, ...]
    values: Sequence[Any]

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
    """The module that a format needs. Without it, the file cannot be read."""
    try:
        return require(module, extra)
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None


def printable(text: str) -> str:
    """Spell out line breaks and control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(value: object) -> str:
    text = str(value)
    return f'"{printable(text[:_SHOWN])}{"..." if len(text) > _SHOWN else ""}"'


def listed(values: Sequence[object], limit: int = 20) -> str:
    rest = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quoted, values[:limit])) + rest


def revive(record: Record) -> Row:
    """A dead letter that never had cells is the same bad row again."""
    cells = record.cells
    if cells.get(TEXT) and all(v in ("", None) for k, v in cells.items() if RESERVED not in k):
        reason = str(cells.get(REASON)).removeprefix(INVALID)
        return BadRow(record.file, record.line, str(cells[TEXT]), reason)
    return record
