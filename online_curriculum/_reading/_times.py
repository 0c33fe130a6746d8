"""Dates and times as seconds."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from ._cells import Notation, as_text, is_missing, is_number
from ._rows import InputError, quoted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIMESTAMP = re.compile(
    r"\[?(?:[a-z]{3,9},? )?(?:"
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.])"  # 2024-03-01, 1/3/24, 18.00.00
    r"|\d{1,2}:\d\d|\d{8}T\d|\d{4}-\d\d$"  # 18:00, 20240301T18, 2024-03
    rf"|\d{{1,2}}[-/. ]*{_MONTH}[-/, ]*\d\d|{_MONTH} +\d{{1,2}}(?:st|nd|rd|th)?,? +\d\d)",
    re.I,
)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)(?!\d)")
_MONTHS = 12
# Fills what a time leaves out, which would otherwise come from today's date.
_EPOCH = datetime(1970, 1, 1)


def is_timestamp(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_TIMESTAMP.match(cell.strip()))


def infer_day_first(cells: Iterable[Any], column: str) -> bool | None:
    """Whether 01/02/2024 is in February. None if no date is written that way."""
    matches = [match for cell in cells if (match := _DAY_AND_MONTH.match(as_text(cell)))]
    day_first = sum(int(match[1]) > _MONTHS for match in matches)
    month_first = sum(int(match[3]) > _MONTHS for match in matches)
    if day_first != month_first:
        return day_first > month_first
    if matches:
        raise _ambiguous(matches[0], column)
    return None


def _ambiguous(match: re.Match[str], column: str) -> InputError:
    mark, year = match[2], "%Y" if len(match[4]) == 4 else "%y"
    clock = " " + ":".join(("%H", "%M", "%S")[: match.string.count(":") + 1])
    rest = mark + year + (clock if ":" in match.string else "")
    return InputError(
        f"{quoted(match.string)} in column {quoted(column)} could have the day or the month "
        f'first; pass --date-format "%d{mark}%m{rest}" or --date-format "%m{mark}%d{rest}"'
    )


def read_time(
    cell: Any, column: str, date_format: str | None, day_first: bool | None, notation: Notation
) -> float:
    """A number as it is; a date as seconds since 1970, in UTC unless it has an offset."""
    if not date_format and not is_timestamp(cell) and is_number(cell):
        cell = notation.read(cell, column)
        if cell is not None:
            return float(cell)
    if is_missing(cell):
        raise InputError(f"the time in column {quoted(column)} is missing; fill it in")
    text = as_text(cell)
    try:
        if date_format:
            moment = datetime.strptime(text, date_format)
        else:
            moment = _parse(text, column, day_first)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except InputError:
        raise
    except (ValueError, ArithmeticError, re.error):
        like = f" like {quoted(date_format)}" if date_format else ""
        raise InputError(
            f"{quoted(text)} in column {quoted(column)} is not a time{like}; fix it, or give "
            "its pattern with --date-format"
        ) from None


def _parse(text: str, column: str, day_first: bool | None) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not is_timestamp(text):
            raise
    from dateutil import parser

    if match := _DAY_AND_MONTH.match(text):
        if day_first is None:
            raise _ambiguous(match, column)
        # dateutil would swap the two without a word.
        if int(match[3 if day_first else 1]) > _MONTHS:
            raise ValueError(text)
    return parser.parse(text, default=_EPOCH, dayfirst=bool(match and day_first), tzinfos=_offset)


def _offset(zone: str | None, seconds: int | None) -> int | None:
    """Refuse names such as CST, which mean different zones on different machines."""
    if zone and seconds is None:
        raise ValueError(zone)
    return seconds
