"""`--skip`: stretches of a log that are left unlearned."""

from __future__ import annotations

import contextlib
import datetime
import math
from collections.abc import Iterable
from typing import Any

from online_curriculum._reading import Event, Record, is_number
from online_curriculum.replay._state import State

_DAY_SECONDS = 86_400


def parse(given: Any) -> list[tuple[str, str]]:
    """The ends of each stretch, from one or more of "FROM..TO"."""
    stretches = []
    for text in [given] if isinstance(given, str) else given or ():
        ends = [end.strip() for end in str(text).split("..")]
        if len(ends) != 2 or not any(ends):
            raise ValueError(
                f"--skip is {text!r}; write FROM..TO, as in 500..800 or 2024-03-01..2024-03-02"
            )
        stretches.append((ends[0], ends[1]))
    return stretches


class Skips:
    """Both ends are included. They are times if they can be, and otherwise rows."""

    def __init__(self, stretches: Iterable[tuple[str, str]], state: State) -> None:
        self._stretches, self._state = stretches, state
        # Whether each goes by time, and its ends. Only a row shows what the time column holds.
        self._spans: list[tuple[bool, float, float]] = []

    def __call__(self, row: Record, event: Event) -> bool:
        self._spans = self._spans or [self._span(ends, row) for ends in self._stretches]
        number = self._state.rows - self._state.rows_before_pass
        return any(
            start <= (event.time or 0 if by_time else number) <= end
            for by_time, start, end in self._spans
        )

    def _span(self, ends: tuple[str, str], row: Record) -> tuple[bool, float, float]:
        time, (first, last) = self._state.schema.options.time, ends
        are_rows = all(end.isdecimal() for end in ends if end)
        if time is None and not are_rows:
            raise ValueError(
                f"--skip {first}..{last} is no range of rows; times need --time COLUMN"
            )
        by_time = time is not None and (not are_rows or is_number(row.cells.get(time)))
        read = self._time if by_time else float
        start, end = read(first) if first else -math.inf, read(last) if last else math.inf
        if by_time and ":" not in last and last and not is_number(last):  # A date is its whole day.
            end = math.nextafter(end + _DAY_SECONDS, -math.inf)
        if start > end:
            raise ValueError(f"--skip {first}..{last} ends before it starts")
        return by_time, start, end

    def _time(self, text: str) -> float:
        """As in ISO 8601, or as in the log."""
        if not is_number(text):
            with contextlib.suppress(ValueError):
                moment = datetime.datetime.fromisoformat(text)
                return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
        return self._state.schema.time(text, "--skip")
