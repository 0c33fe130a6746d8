"""Tells a stuck sensor, or a code for a fault, from a target that has really moved."""

from __future__ import annotations

import collections
import re

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._run import ERRATIC, FAR, NEIGHBOURS, PATIENCE, RELIEF
from online_curriculum.gate._records import Event


def is_code(value: float) -> bool:
    """All nines, or a full register: what loggers write when they have no reading."""
    size = abs(value)
    is_register = size >= 255 and size == int(size) and not int(size) & (int(size) + 1)
    return is_register or bool(re.fullmatch(r"999+\.?9*", f"{size:g}"))


class Stuck(Part):
    stored_as = "stuck"

    def __init__(self, wait: int) -> None:
        self.wait = wait
        # The latest different suspect targets, and for how long such values have been repeating.
        self.values: collections.deque[float] = collections.deque(maxlen=NEIGHBOURS)
        self.repeats = 0.0

    def ordinary(self) -> None:
        """The times at a real level, such as a heater's full power, add up. A code's never do."""
        if self.repeats:
            self.repeats = 0 if _is_fault(self.values[-1]) else max(0, self.repeats - RELIEF)

    def is_stuck(self, event: Event, limits: Limits) -> bool:
        """Whether a suspect's target is a wild value again. Between 0 and the band it is "idle"."""
        if limits.target_excess(event) <= 1:
            return False
        target = event.y
        if is_known := target in self.values:
            self.values.remove(target)
        # A rounded reading repeats too, but it also moves a little.
        distance = abs(target - limits.target[1])
        moves = any(abs(target - other) < ERRATIC * distance for other in self.values)
        self.values.append(target)
        self.repeats = self.repeats + 1 if is_known else 0
        low, _, high = _band.including(limits.target, 0.0)
        wildness = max(low - target, target - high) / (FAR * _band.reach(limits.target))
        if not is_known or wildness <= 1 or (moves and not is_code(target)):
            return False
        # Even a fault is believed in the end, but the wilder, the later.
        if _is_fault(target):
            return self.repeats < self.wait * max(PATIENCE, wildness)
        # If the target only ever has a few values, a repeat is no sign of a stuck sensor.
        return self.repeats < self.wait * PATIENCE and not 0 < len(set(limits.targets)) < _band.FEW


def _is_fault(value: float) -> bool:
    """Most codes are negative."""
    return value < 0 or is_code(value)
