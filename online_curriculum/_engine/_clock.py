"""The one clock, by which rows stop waiting for labels and idle keys are retired.

It follows the rows' times. A consumer merges its partitions by time, so there it is the watermark
of the slowest. Without times it counts rows or, for a duration, the seconds for which it has run.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

from online_curriculum._store import Part


@dataclasses.dataclass
class Clock(Part):
    stored_as = "clock"

    # How much time has passed. It never goes back, even if the rows' times do.
    now: float = 0.0
    # The latest time that is believed, and a far one that waits for the next, with its row's place.
    time: float | None = None
    doubted: tuple[float, Any] | None = None
    # How many lone times were far ahead, and the place of the first.
    wrong_times: int = 0
    first_wrong: Any = None

    def follow(self, time: float, far: float, place: Any) -> float:
        """Take a row's time. A `far` one is believed only if the next bears it out.

        Returns how far that has moved the clock for the row before.
        """
        if self.time is None:
            self.time = time
        doubted, self.doubted, before = self.doubted, None, self.now
        if doubted and abs(time - self.time) > far:
            self._move(sorted([self.time, doubted[0], time])[1])
        gap = self.now - before
        if abs(time - self.time) > far:
            self.doubted = time, place
        elif time > self.time:
            self._move(time)
        if doubted and doubted[0] - self.time > far:
            self.wrong_times += 1
            self.first_wrong = self.first_wrong or doubted[1]
        return gap

    def _move(self, time: float) -> None:
        assert self.time is not None
        self.now += max(0.0, time - self.time)
        self.time = time


def idle_keys(
    last_seen: collections.OrderedDict[str, float], key: str, now: float, patience: float
) -> Iterator[str]:
    """Note that `key` has a row, and forget and yield the keys that have had none for too long."""
    # After a silence of the whole stream, it is too soon to say which keys are gone.
    if last_seen and (silence := now - next(reversed(last_seen.values()))) > patience:
        last_seen.update({name: moment + silence for name, moment in last_seen.items()})
    last_seen[key] = now
    last_seen.move_to_end(key)
    while now - next(iter(last_seen.values())) > patience:
        yield last_seen.popitem(last=False)[0]
