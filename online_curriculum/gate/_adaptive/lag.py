"""Notices drift that keeps the targets' range, so that nothing is held but the model is wrong."""

from __future__ import annotations

import math

# The errors of a slow series swing by a factor of two without any change.
_RISE = 2.5
# The usual error rises over about this many events.
_MEMORY = 1000


class Lag:
    def __init__(self, wait: int) -> None:
        self._wait = wait
        self.forget()

    def forget(self) -> None:
        self._usual = math.inf
        self._lasted = 0

    def is_drift(self, error: float, events: int) -> bool:
        """Given the typical error of the latest `events`, whether it has been high for `wait`."""
        if error <= _RISE * self._usual:
            self._lasted = 0
            # It falls at once, so that an untrained model's errors are soon forgotten.
            rise = max(0.0, error - self._usual) * min(1.0, events / _MEMORY)
            self._usual = min(error, self._usual + rise)
            return False
        self._lasted += events
        if self._lasted < self._wait:
            return False
        self.forget()
        return True
