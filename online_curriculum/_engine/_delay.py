"""Holds labels back under `--delay`, and gives them out in the order of River's `simulate_qa`.

River keeps its queue inside a generator, where no checkpoint reaches, so this has its own.
"""

from __future__ import annotations

import datetime
import heapq
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from online_curriculum import _arguments
from online_curriculum._reading import ticks_per_second

# Each waiting row is kept in memory, and in every checkpoint.
MAX_WAITING = 1_000_000

_DELAY = re.compile(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)")
_SECONDS = {"ms": 0.001} | {
    spelling: seconds
    for spellings, seconds in (
        ("s sec second seconds", 1),
        ("m min minute minutes", 60),
        ("h hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for spelling in spellings.split()
}


class Delay(NamedTuple):
    """A length of time, as a flag gives it. If it `is_duration`, its `lag` is in seconds."""

    # In the time column's unit (seconds for dates), or in rows without one.
    lag: float
    is_duration: bool

    @classmethod
    def parse(cls, given: str | float | datetime.timedelta | None, flag: str = "--delay") -> Self:
        delay, is_duration = given or 0, False
        if isinstance(delay, datetime.timedelta):
            delay, is_duration = delay.total_seconds(), True
        elif isinstance(delay, str):
            match = _DELAY.fullmatch(delay.strip().lower())
            if not match or (match[2] and match[2] not in _SECONDS):
                raise ValueError(
                    f"{flag} is {delay!r}; give a number of rows, or with --time a duration "
                    "such as 30s, 15m, 2h or 7d"
                )
            delay, is_duration = float(match[1]) * _SECONDS.get(match[2], 1), bool(match[2])
        return cls(_arguments.number(flag, delay, 0), is_duration)

    def span(self, time: float | None) -> float:
        """The length in the unit of the time column, which is told from one `time` in it."""
        return self.lag * (ticks_per_second(time) or 1) if self.is_duration and time else self.lag

    def check_unit(self, first_time: float, flag: str) -> None:
        if self.is_duration and not ticks_per_second(first_time):
            raise ValueError(
                f"--time starts at {first_time:.0f}, which is too large for seconds; give {flag} "
                f"in the column's own unit ({self.lag * 1000:.0f} for milliseconds), or pass "
                "--date-format"
            )


NEVER = Delay(math.inf, is_duration=False)


class Waiting(NamedTuple):
    """A row that has been predicted, and whose label is yet to arrive."""

    number: int
    moment: float
    key: str | None
    x: dict[str, float]
    y: Any
    tag: Any
    # What was predicted, as fields of an `Outcome`.
    answer: dict[str, Any]


class LateLabels:
    """A queue of rows by when their labels are due. It keeps `waiting` current for checkpoints."""

    def __init__(self, delay: Delay, waiting: dict[int, Waiting]) -> None:
        self._delay, self._waiting = delay, waiting
        self._queue = sorted((self._due(row), row.number) for row in waiting.values())

    def add(self, row: Waiting) -> None:
        if not self._waiting:
            self._delay.check_unit(row.moment, "--delay")
        self._waiting[row.number] = row
        heapq.heappush(self._queue, (self._due(row), row.number))
        if len(self._waiting) > MAX_WAITING:
            raise ValueError(
                f"more than {MAX_WAITING:,} rows are waiting for their labels; "
                "check --time, or give a shorter --delay"
            )

    def due(self, moment: float) -> Iterator[Waiting]:
        while self._queue and self._queue[0][0] <= moment:
            yield self._waiting.pop(heapq.heappop(self._queue)[1])

    def _due(self, row: Waiting) -> float:
        return row.moment + self._delay.span(row.moment)
