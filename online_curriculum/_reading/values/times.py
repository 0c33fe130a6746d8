"""Parses dates and times into seconds, and finds the unit of a time that is a number."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from .._rows import InputError, Record, as_text, bad_cell, quoted, warn
from .cells import Notation, is_missing, is_number

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIMESTAMP = re.compile(
    r"\[?(?:[a-z]{3,9},? )?(?:"
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.])"  # 2024-03-01, 1/3/24, 18.00.00
    r"|\d{1,2}:\d\d|\d{8}T\d|\d{4}(?:-\d\d|-?Q[1-4])$"  # 18:00, 20240301T18, 2024-03, 2024Q1
    rf"|\d{{1,2}}[-/. ]*{_MONTH}[-/, ]*\d\d|{_MONTH} +\d{{1,2}}(?:st|nd|rd|th)?,? +\d\d)",
    re.I,
)
# 14-May, May 14, 5/14, 2024/05, 18h45, 2024年5月: only its column's name shows that this is a time.
PART = re.compile(rf"\d\d?[-/. ]*{_MONTH}$|{_MONTH}[-/ ]*\d+$|\d+/\d+$|\d\d?h\d\d|\d{{4}}年", re.I)
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$")
# 18, 1845, 184500, 18.45.00, 18h45
_CLOCK = re.compile(r"(\d\d??)(?:[.h]?(\d\d)(?:\.?(\d\d))?)?")
# A period stands for its start. pandas writes a week as 2024-01-01/2024-01-07.
_SPAN, _QUARTER = re.compile(r"(\d{4}-[^/]+)/\d{4}-"), re.compile(r"(\d{4})-?Q([1-4])", re.I)
_END_OF_DAY = re.compile(r" 24:00(?::00)?$")
# dateutil takes GMT+1 for an hour west, as POSIX does. JavaScript adds the zone's name in brackets.
_NAMED_OFFSET = re.compile(r" ?(?:GMT|UTC?) ?([+-]\d[\d:]*)(?: \(.*\))?$", re.I)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)(?!\d)")
_MONTHS = 12
# Fills what a time leaves out, which would otherwise come from today's date.
_EPOCH = datetime(1970, 1, 1)
_DAY_SECONDS = 86_400
# Times that are in order for fewer rows than this are no series.
SHORTEST_SERIES = 10
# Unix times from 1990 to 2100, and one that is in the year 5138.
_LIKELY_SECONDS, _LATEST_SECONDS = (6.3e8, 4.1e9), 1e11
# By their number of digits, dates such as 201601 and 2023013123.
_DIGIT_FORMATS = {digits: "%Y%m%d%H%M%S"[: digits - 2] for digits in (6, 8, 10, 12, 14)}
_LIKELY_YEARS = range(1800, 2100)
# A spreadsheet counts days. These are 1970, and the years from 1982 to 2064.
_EXCEL, _SERIAL_EPOCH, _LIKELY_SERIALS = "excel", 25_569, (30_000, 60_000)


class TimeReader(NamedTuple):
    """Reads a log's times, which are in one or more `columns`."""

    columns: list[str]
    # The pattern that --date-format gives, and the one that was found for dates of digits alone.
    date_format: str | None
    digit_format: str | None
    day_first: bool | None
    notation: Notation
    # If not, every offset from UTC is given as 0.
    has_local_clock: bool

    def cell(self, cells: Mapping[str, Any]) -> Any:
        """A row's time as one cell, from its cells by name."""
        parts = [cells.get(name) for name in self.columns]
        return join_time(parts, self.date_format) if parts else None

    def read(self, cell: Any, column: str) -> tuple[float, float]:
        """A cell's time and its offset from UTC, as `read_time` gives them."""
        pattern = self.date_format or (self.digit_format if is_number(cell) else None)
        time, offset = read_time(cell, column, pattern, self.day_first, self.notation)
        return time, offset if self.has_local_clock else 0.0


def is_timestamp(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_TIMESTAMP.match(cell.strip()))


def join_time(cells: Sequence[Any], date_format: str | None) -> Any:
    """The cells of several time columns as one.

    >>> join_time(["10/03/2004", "18.00.00"], None), join_time([2024, 5, 14, 9, 30], None)
    ('10/03/2004 18:00:00', '2024-05-14 09:30')
    """
    if len(cells) == 1:
        return cells[0]
    if any(map(is_missing, cells)):
        return None
    texts = list(map(as_text, cells))
    if date_format and date_format != _EXCEL:
        return " ".join(texts)
    if len(texts) > 2 and len(texts[0]) == 4 and "".join(texts[:3]).isdecimal():
        texts[:3] = ["-".join(text.zfill(2) for text in texts[:3])]
    texts = [_MIDNIGHT.sub("", texts[0]), *texts[1:]]
    if ":" in texts[0] and len(texts) == 2:
        texts = [_MIDNIGHT.sub("", texts[1]), texts[0]]
    date, *clock = texts
    if len(clock) == 1 and not date_format and (match := _CLOCK.fullmatch(clock[0])):
        clock = [part for part in match.groups() if part]
    if clock and "".join(clock).isdecimal() and not date_format:
        clock = [":".join(part.zfill(2) for part in [*clock, "00"][: max(2, len(clock))])]
    return " ".join([date, *clock])


def ticks_per_second(time: float) -> float | None:
    """The unit of a time that is a number. None if it is too large for seconds, and is no date.

    >>> ticks_per_second(1715644800), ticks_per_second(1715644800000)
    (1.0, 1000.0)
    """
    low, high = _LIKELY_SECONDS
    finer = (ticks for ticks in (1e3, 1e6, 1e9) if low < time / ticks < high)
    return 1.0 if time <= _LATEST_SECONDS else next(finer, None)


def in_seconds(time: float) -> float:
    """A time as seconds, even if it counts milliseconds or finer.

    Unlike `ticks_per_second`, it has an answer for any number, so that any time can be a date.
    """
    while abs(time) > _LATEST_SECONDS / 2:
        time /= 1000
    return time


def serial_dates(cells: Sequence[Any], notation: Notation) -> list[float]:
    """The numbers among the cells, if all of them could be a spreadsheet's dates."""
    low, high = _LIKELY_SERIALS
    try:
        days = [notation.read(c, "") or 0 for c in cells if is_number(c) and not is_timestamp(c)]
    except InputError:
        return []
    return days if all(low < day < high for day in days) else []


def hint_at_serials(cells: Sequence[Any], column: str, notation: Notation) -> None:
    """Warn if times that are read as seconds look like a spreadsheet's dates."""
    if days := serial_dates(cells, notation):
        cause = f"the times in column {quoted(column)}, such as {quoted(as_text(days[0]))},"
        advice = "if they are a spreadsheet's dates, pass --date-format excel"
        warn(f"{cause} are read as seconds", advice)


def infer_digit_format(cells: Iterable[Any]) -> str | None:
    """The pattern of dates that are written as digits alone, if all of the cells are such.

    >>> infer_digit_format(["201601", "201602"]), infer_digit_format(["201612", "201613"])
    ('%Y%m', None)
    """
    texts = list(map(as_text, cells))
    formats = set(map(_digit_format, texts))
    return formats.pop() if len(formats) == 1 else None


def _digit_format(text: str) -> str | None:
    pattern = _DIGIT_FORMATS.get(len(text))
    try:
        is_date = (
            pattern
            and text.isdecimal()
            and datetime.strptime(text, pattern).strftime(pattern) == text
        )
    except ValueError:
        return None
    return pattern if is_date and int(text[:4]) in _LIKELY_YEARS else None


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
    advice = f'pass --date-format "%d{mark}%m{rest}" or --date-format "%m{mark}%d{rest}"'
    return bad_cell(match.string, column, "could have the day or the month first", advice)


def read_time(
    cell: Any, column: str, date_format: str | None, day_first: bool | None, notation: Notation
) -> tuple[float, float]:
    """A number as it is, or a date as seconds since 1970, and the seconds of its offset from UTC.

    A date without an offset is taken to be in UTC.
    """
    if date_format == _EXCEL:
        if (seconds := _serial(as_text(cell), column, notation)) is not None:
            return seconds, 0.0
        date_format = None  # A sheet may have real dates among the numbers.
    elif not date_format and not is_timestamp(cell) and is_number(cell):
        cell = notation.read(cell, column)
        if cell is not None:
            return float(cell), 0.0
    if is_missing(cell):
        raise InputError(f"the time in column {quoted(column)} is missing", advice="fill it in")
    text = as_text(cell)
    try:
        if date_format:
            moment = datetime.strptime(text, date_format)
        else:
            moment = _parse(text, column, day_first)
        if (offset := moment.utcoffset()) is None:
            return moment.replace(tzinfo=UTC).timestamp(), 0.0
        return moment.timestamp(), offset.total_seconds()
    except InputError:
        raise
    except (ValueError, ArithmeticError, re.error):
        like = f" like {quoted(date_format)}" if date_format else ""
        advice = "fix it, or give its pattern with --date-format"
        raise bad_cell(text, column, f"is not a time{like}", advice) from None


def _serial(text: str, column: str, notation: Notation) -> float | None:
    """A spreadsheet's count of days, perhaps followed by a time of day, as seconds since 1970."""
    day, _, clock = text.partition(" ")
    if not is_number(day) or (days := notation.read(day, column)) is None:
        return None
    seconds = (days - _SERIAL_EPOCH) * _DAY_SECONDS
    if is_number(clock):
        seconds += (notation.read(clock, column) or 0) * _DAY_SECONDS
    elif clock:
        seconds += read_time(clock, column, None, None, notation)[0]
    # Fewer than eight decimals of a day cannot show a millisecond.
    return round(seconds, 3 if re.search(r"\d{8}$", text) else 0)


def _parse(text: str, column: str, day_first: bool | None) -> datetime:
    """Parse a date or a period that has no given pattern: as ISO 8601, or else by dateutil."""
    if span := _SPAN.match(text):
        text = span[1]
    elif quarter := _QUARTER.fullmatch(text):
        return datetime(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not is_timestamp(text):
            raise
    if end_of_day := _END_OF_DAY.search(text):
        return _parse(text[: end_of_day.start()], column, day_first) + timedelta(days=1)
    from dateutil import parser

    text = _NAMED_OFFSET.sub(r" \1", text)
    if match := _DAY_AND_MONTH.match(text):
        if day_first is None:
            raise _ambiguous(match, column)
        # dateutil would swap the two without a word.
        if int(match[3 if day_first else 1]) > _MONTHS:
            raise ValueError(text)
    return parser.parse(text, default=_EPOCH, dayfirst=bool(match and day_first), tzinfos=_offset)


def _offset(zone: str | None, seconds: int | None) -> int | None:
    """A zone's offset, for dateutil. A name alone is refused, as CST has several meanings."""
    if zone and seconds is None:
        raise ValueError(zone)
    return seconds


class StackedSeries:
    """Warns if the times start again just where a column has its second value."""

    def __init__(self) -> None:
        self._first = self._latest = Record("", 0, (), ())
        self._time, self._count = -math.inf, 0

    def watch(self, row: Record, time: float) -> bool:
        """Take a row's time, and return whether to go on watching.

        When the times first go back, it warns if the log looks like several series end to end.
        """
        if time >= self._time:
            self._first = self._first if self._count else row
            self._latest, self._time, self._count = row, time, self._count + 1
            return True
        first, latest = self._first.cells, self._latest.cells
        names = [n for n, cell in row.cells.items() if first.get(n) == latest.get(n) != cell]
        if names and self._count >= SHORTEST_SERIES:
            advice = f"if the log has several series, pass --key {quoted(names[0])}"
            warn("the times start again here", advice, row.file, row.line)
        return False
