"""The one clock, by which rows stop waiting for labels and idle keys are retired.

It is a watermark: it stands at the latest time that is believed, and never adds up its moves. So
rows that come late, or a return from them, cannot make time pass for anyone else. A consumer
merges its partitions by time, so there the slowest sets it. Without times it counts rows or, for a
duration, the seconds for which the consumer has run.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from online_curriculum._store import Part

# A time that is so many timeouts ahead is no reason to wait for that long.
WRONG_TIME = 1000


@dataclasses.dataclass
class Clock(Part):
    stored_as = "clock"

    # The watermark, as a distance from the first row's time and as a time.
    now: float = 0.0
    time: float | None = None
    # Of the rows with far times that have just come in a row: the first time, the latest time,
    # their number, and the place of the first.
    doubted: tuple[float, float, int, Any] | None = None
    # How many rows had a time far ahead that was not believed, and the place of the first.
    wrong_times: int = 0
    first_wrong: Any = None

    def follow(self, time: float, far: float, place: Any) -> None:
        """Take a row's time. One that is `far` from the clock, either way, is believed only when
        such rows alone have gone on for that long: after a gap, or when a log starts again."""
        if self.time is None:
            self.time = time
        if self.doubted and abs(time - self.time) > far and time >= self.doubted[1] - far:
            first, latest, count, first_place = self.doubted
            self.doubted = first, max(latest, time), count + 1, first_place
            if time - first <= far:
                return
            self.doubted = None
            self._move(latest)
        elif self.doubted:
            self._dismiss()
        if abs(time - self.time) > far:
            self.doubted = time, time, 1, place
        elif time > self.time:
            self._move(time)

    def end(self) -> None:
        """Move on to the doubted time as the rows end, if two or more were that far ahead."""
        if self.doubted and self.time is not None:
            _, latest, count, _ = self.doubted
            if count > 1 and latest > self.time:
                self.doubted = None
                self._move(latest)

    def moment_of(self, time: float | None, far: float) -> float:
        """When a row starts to wait: now, or at its own time if the clock has yet to get there."""
        ahead = 0.0 if time is None or self.time is None else time - self.time
        return self.now + ahead if 0 < ahead < WRONG_TIME * far else self.now

    def _dismiss(self) -> None:
        """Stop waiting for the doubted times to be borne out, and count those ahead as wrong."""
        assert self.doubted and self.time is not None
        (first, _, count, place), self.doubted = self.doubted, None
        if first > self.time:
            self.wrong_times += count
            self.first_wrong = self.first_wrong or place

    def _move(self, time: float) -> None:
        assert self.time is not None
        self.now += time - self.time
        self.time = time


class IdleKeys:
    """Finds the keys that have had no row for too long. It keeps `last_seen` up to date."""

    def __init__(self, last_seen: dict[str, float], now: float) -> None:
        self._last_seen, self._now = last_seen, now
        # No key was last seen before this.
        self._oldest = -math.inf

    def after(self, key: str, now: float, patience: float) -> list[str]:
        """Note that `key` has a row, and forget and return the idle keys."""
        last_seen, silence = self._last_seen, now - self._now
        # After a silence of the whole stream, it is too soon to say which keys are gone.
        if silence > patience:
            for name, moment in last_seen.items():
                last_seen[name] = max(moment, min(moment + silence, now))
        self._now = last_seen[key] = now
        self._oldest = min(self._oldest, now)
        if now - self._oldest <= patience:
            return []
        idle = [name for name, moment in last_seen.items() if now - moment > patience]
        for name in idle:
            del last_seen[name]
        self._oldest = min(last_seen.values())
        return idle
