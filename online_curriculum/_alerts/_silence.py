"""Finds the keys that have stopped sending, by the runner's clock and by the wall's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from online_curriculum._store import Part

from ._watch import Alert

_Key = str | None


class Silence(Part):
    """Raises an alert for each silent key, and ends it at the key's next row.

    A moment is a pair: by the runner's clock, and in seconds for which a consumer has run.
    """

    stored_as = "silence"

    def __init__(self) -> None:
        # The moment and the tag of each key's latest row, and the explanation of each open alert.
        self.heard: dict[_Key, tuple[float, float, Any]] = {}
        self.open: dict[_Key, str] = {}
        self.seconds = 0.0
        # No key without an alert was last heard before this moment.
        self._oldest = -math.inf, -math.inf

    def hear(self, key: _Key, moment: float, tag: Any, span: float, why: str) -> Iterator[Alert]:
        """Note a key's row, and yield the end of any silence.

        If the whole stream has paused, only this row shows that it did, so the start comes now too.
        """
        before = self.heard.get(key)
        if before and key not in self.open and moment - before[0] > span:
            yield self._start(key, why)
        self.heard[key] = moment, self.seconds, tag
        self._oldest = min(self._oldest[0], moment), min(self._oldest[1], self.seconds)
        yield from self.end(key)

    def expect(self, key: _Key, moment: float) -> None:
        """Treat a key that has never been heard from as if it had been just now."""
        self.heard.setdefault(key, (moment, self.seconds, None))
        self._oldest = -math.inf, -math.inf

    def forget(self, key: _Key) -> None:
        """Stop waiting for a key's next row."""
        self.heard.pop(key, None)

    def stop_listening(self) -> None:
        """Forget when the keys without an alert were heard, since their next rows will not be."""
        self.heard = {key: self.heard[key] for key in self.open}

    def check(
        self, now: float, span: float, seconds: float, why: str
    ) -> Iterator[tuple[_Key, Alert]]:
        """Start an alert for each key that has had no row for `span`, or for `seconds`."""
        if now - self._oldest[0] <= span and self.seconds - self._oldest[1] <= seconds:
            return
        oldest = [math.inf, math.inf]
        for key, (moment, second, _) in self.heard.items():
            if key in self.open:
                continue
            if now - moment > span or self.seconds - second > seconds:
                yield key, self._start(key, why)
            else:
                oldest = [min(oldest[0], moment), min(oldest[1], second)]
        self._oldest = oldest[0], oldest[1]

    def end(self, key: _Key) -> Iterator[Alert]:
        if why := self.open.pop(key, None):
            yield Alert("silence", "end", 0, why, 1.0, None, None, self.heard[key][2])

    def end_all(self) -> list[tuple[_Key, Alert]]:
        return [(key, alert) for key in list(self.open) for alert in self.end(key)]

    def _start(self, key: _Key, why: str) -> Alert:
        self.open[key] = why
        return Alert("silence", "start", 0, why, 1.0, None, None, self.heard[key][2])
