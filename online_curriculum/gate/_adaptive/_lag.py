"""Notices drift that keeps the targets' range, so that nothing is held but the model is wrong."""

from __future__ import annotations

import math

from online_curriculum._store import Part
from online_curriculum.gate._adaptive._limits import MEMORY

# The errors of a slow series swing by a factor of two without any change.
_RISE = 2.5


class Lag(Part):
    stored_as = "lag"

    def __init__(self, wait: int) -> None:
        self.wait = wait
        self.forget()

    def forget(self) -> None:
        self.usual = math.inf
        self.lasted = 0

    def is_drift(self, error: float, events: int) -> bool:
        """Given the typical error of the latest `events`, whether it has been high for `wait`."""
        if error <= _RISE * self.usual:
            self.lasted = 0
            # It falls at once, so that an untrained model's errors are soon forgotten.
            rise = max(0.0, error - self.usual) * events / (events + 2 * MEMORY)
            self.usual = min(error, self.usual + rise)
            return False
        self.lasted += events
        if self.lasted < self.wait:
            return False
        self.forget()
        return True
