"""`--skip`: stretches of a log that are left unlearned."""

from __future__ import annotations

import contextlib
import datetime
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from online_curriculum._reading import Observation, Record, is_number, ticks_per_second
from online_curriculum.replay._state import ReplayState, warn

_DAY_SECONDS = 86_400
_CLOCK = re.compile(r":|\d[T ]\d\d$")
_MONTH = re.compile(r"\d{4}-\d\d")


class _Span(NamedTuple):
    text: str
    by_time: bool
    # Whether the ends have no offset from UTC, and so are on the log's own clock.
    is_local: bool
    # Whether they are dates, and so in seconds, whatever the unit of the log's numbers.
    are_dates: bool
    start: float
    end: float


class Skips:
    """Says which rows to skip. A stretch includes its ends, which are times if they can be."""

    def __init__(self, stretches: Iterable[tuple[str, str]], state: ReplayState) -> None:
        self._stretches, self._state = stretches, state
        # Only a row shows what the time column holds.
        self._spans: list[_Span] = []

    def __call__(self, row: Record, event: Observation, number: int) -> bool:
        """Whether the row with this number in the replay is to be skipped."""
        state, cell = self._state, self._state.schema.time_cell(row)
        self._spans = self._spans or [self._span(*ends, cell) for ends in self._stretches]
        is_skipped = False
        for span in self._spans:
            place: float = number - state.rows_before_pass
            if span.by_time:
                time = event.time or 0
                time /= (span.are_dates and ticks_per_second(time)) or 1
                place = time + ((span.is_local and _offset(cell)) or 0)
            if span.start <= place <= span.end:
                state.skips_met[span.text], is_skipped = None, True
        return is_skipped

    def warn_of_unmet(self) -> None:
        for text in map("..".join, self._stretches):
            if text not in self._state.skips_met:
                warn(
                    f"--skip {text} met no row; with a --time column of numbers, give such numbers"
                )

    def _span(self, first: str, last: str, cell: Any) -> _Span:
        text, has_time = f"{first}..{last}", self._state.schema.options.time is not None
        are_rows = all(end.isdecimal() for end in (first, last) if end)
        if not (has_time or are_rows):
            raise ValueError(f"--skip {text} is no range of rows; times need --time COLUMN")
        by_time = has_time and (not are_rows or is_number(cell))
        read = self._time if by_time else float
        start, end = read(first) if first else -math.inf, read(last) if last else math.inf
        if by_time and last and not is_number(last) and not _CLOCK.search(last):
            end = math.nextafter(end + _DAY_SECONDS, -math.inf)  # A date is its whole day.
        if start > end:
            raise ValueError(f"--skip {text} ends before it starts")
        is_local, are_dates = _offset(first or last) is None, not is_number(first or last)
        return _Span(text, by_time, is_local, are_dates, start, end)

    def _time(self, text: str) -> float:
        """An end of a stretch as a time. It is written as in ISO 8601, or as in the log."""
        if _MONTH.fullmatch(text):
            raise ValueError(f"--skip has the month {text}; give its first and last day")
        if not is_number(text):
            with contextlib.suppress(ValueError):
                moment = datetime.datetime.fromisoformat(text)
                return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
        return self._state.schema.time(text, "--skip")


def _offset(cell: Any) -> float | None:
    """A time's offset from UTC in seconds, or None if it has none."""
    with contextlib.suppress(ValueError):
        if (offset := datetime.datetime.fromisoformat(str(cell).strip()).utcoffset()) is not None:
            return offset.total_seconds()
    return None
