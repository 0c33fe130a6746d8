"""Merges partitions by time, since a broker keeps order only within each. Nothing here does I/O.

Each partition keeps its own order. The next item is the earliest of their first ones, which is
known only once every partition has shown its first or is at its end. So the slowest sets the clock.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

_T = TypeVar("_T")

# A time is checked against this many that follow it, so four wrong ones in a row do no harm.
_FOLLOWERS = 9
# With this many items in all, a partition is paused if it has two fetches' worth.
_ROOM, _ENOUGH = 30_000, 1_000


class Merge(Generic[_T]):
    def __init__(self) -> None:
        self._queues: dict[str, collections.deque[tuple[float | None, _T]]] = {}
        # When each queue's first item is due. The partition's name settles a tie.
        self._due: dict[str, tuple[float, str]] = {}
        self._ahead: set[str] = set()

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def __iter__(self) -> Iterator[_T]:
        return (item for queue in self._queues.values() for _, item in queue)

    def add(self, partition: str, time: float | None, item: _T) -> None:
        queue = self._queues.setdefault(partition, collections.deque())
        queue.append((time, item))
        if len(queue) <= 1 + _FOLLOWERS:
            self._schedule(partition)

    def pop(self, at_end: Mapping[str, bool]) -> _T | None:
        """The earliest item, or None if a partition that is not at its end may have an earlier."""
        unfinished = (name for name, is_at_end in at_end.items() if not is_at_end)
        if not self._due or any(len(self._queues.get(n, ())) <= _FOLLOWERS for n in unfinished):
            return None
        _, partition = min(self._due.values())
        _, item = self._queues[partition].popleft()
        if self._queues[partition]:
            self._schedule(partition)
        else:
            del self._queues[partition], self._due[partition]
        return item

    def ahead(self) -> set[str]:
        """The partitions to pause. One stays so until it runs low, since a pause costs a fetch."""
        self._ahead = {n for n in self._ahead if len(self._queues.get(n, ())) >= _ENOUGH // 2}
        if len(self) >= _ROOM:
            self._ahead |= {name for name, queue in self._queues.items() if len(queue) >= _ENOUGH}
        return set(self._ahead)

    def _schedule(self, partition: str) -> None:
        (due, _), *followers = itertools.islice(self._queues[partition], 1 + _FOLLOWERS)
        later = sorted([time for time, _ in followers if time is not None])
        if due is None:
            due = -math.inf  # It goes straight after the item before it.
        elif later and due > later[len(later) // 2]:
            due = later[0]  # A time far ahead must not hold back the rest of its partition.
        self._due[partition] = due, partition
