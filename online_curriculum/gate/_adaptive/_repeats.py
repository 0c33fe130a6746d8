"""Finds the exact values that a sensor writes when it has no reading, such as -200.

Real extremes vary. A fault is one value that keeps coming back, beyond all the ordinary targets
and with few others near it. That shows it even inside a wide band, or beside a rare cause.
"""

from __future__ import annotations

import math

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._settings import ENOUGH


class Repeats(Part):
    stored_as = "repeats"

    def __init__(self) -> None:
        # Ordinary targets lie between these.
        self.edges = -math.inf, math.inf
        # Two targets are near each other within this distance.
        self.radius = 0.0
        # How often each of the latest different targets beyond the edges has come.
        self.counts: dict[float, int] = {}
        # Those that look like a code for a fault, and those of them that have been repeated.
        self.codes: set[float] = set()
        self.stuck: set[float] = set()

    def measure(self, ordered: list[float]) -> None:
        """Set the edges by the sorted targets. The outermost on each side may be a fault."""
        values = [value for value in dict.fromkeys(ordered) if value not in self.codes]
        if len(values) < ENOUGH:
            self.edges = -math.inf, math.inf
            return
        tail = int(_band.TAIL * len(values))
        low = values[1] - (values[tail] - values[1]) / 2
        high = values[-2] + (values[-2] - values[-1 - tail]) / 2
        # A level at which the target often rests is ordinary too.
        tail = int(_band.TAIL * len(ordered))
        self.edges = low, high = min(low, ordered[tail]), max(high, ordered[-1 - tail])
        self.forget({value for value in self.counts if low <= value <= high})

    def forget(self, real: set[float]) -> None:
        """Take these targets for ordinary ones."""
        self.counts = {value: n for value, n in self.counts.items() if value not in real}
        self.codes, self.stuck = self.codes - real, self.stuck - real

    def note(self, target: float, band: _band.Band) -> None:
        """Take a new event's target."""
        is_outside = _band.excess(band, target) > 1
        if not target or (self.edges[0] <= target <= self.edges[1] and not is_outside):
            return
        self.radius = _band.reach(band) / 2
        self.counts[target] = self.counts.pop(target, 0) + 1
        if len(self.counts) > ENOUGH:
            del self.counts[min(self.counts, key=self.counts.__getitem__)]
        candidates = (self.codes | {target}) & self.counts.keys()
        leads = {value: self._lead(value) for value in candidates if _band.is_like_a_code(value)}
        self.stuck = {value for value, lead in leads.items() if lead > 1}
        lone = {value for value in leads if leads[value] > 0 and _band.excess(band, value) > 1}
        self.codes = self.stuck | lone

    def is_repeated(self, target: float) -> bool:
        """Whether a target that has been noted has come far more often than all those near it."""
        return target in self.counts and self._lead(target) > 1

    def _lead(self, target: float) -> int:
        near = (n for value, n in self.counts.items() if 0 < abs(value - target) <= self.radius)
        return self.counts[target] - _band.FEW * sum(near)
