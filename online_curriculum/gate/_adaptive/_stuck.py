"""Finds the exact values that a sensor writes when it has no reading, such as -200.

Real extremes vary. A fault is one value that keeps coming back, beyond all the ordinary targets
and with few others near it. That shows it even inside a wide band, or beside a rare cause.
"""

from __future__ import annotations

import math

import numpy as np

from online_curriculum._soundness import is_code
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._settings import ENOUGH

# A value is repeated once it has come over so many times as often as all those near it.
_OUTNUMBERS = 5


class StuckValues(Part):
    """Counts how often each extreme target has come, to find those that are codes."""

    stored_as = "stuck values"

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

    def measure(self, targets: _band.Sample) -> None:
        """Set the edges by the admitted targets. The outermost on each side may be a fault."""
        values = targets.distinct
        for code in self.codes:
            values = values[values != np.float64(code)]
        if len(values) < ENOUGH:
            self.edges = -math.inf, math.inf
            return
        tail, at = int(_band.TAIL * len(values)), values.item
        low, high = at(1) - (at(tail) - at(1)) / 2, at(-2) + (at(-2) - at(-1 - tail)) / 2
        # A level at which the target often rests is ordinary too.
        inner_low, inner_high = targets.inner_ends()
        self.edges = low, high = min(low, inner_low), max(high, inner_high)
        if real := {value for value in self.counts if low <= value <= high}:
            self.forget(real)

    def forget(self, real: set[float]) -> None:
        """Take these targets for ordinary ones."""
        self.counts = {value: n for value, n in self.counts.items() if value not in real}
        self.codes, self.stuck = self.codes - real, self.stuck - real

    def note(self, target: float, band: _band.Band) -> None:
        """Count a new event's target, if it is beyond the edges or outside the band."""
        is_outside = _band.excess(band, target) > 1
        if not target or (self.edges[0] <= target <= self.edges[1] and not is_outside):
            return
        self.radius = _band.reach(band) / 2
        self.counts[target] = self.counts.pop(target, 0) + 1
        if len(self.counts) > ENOUGH:
            del self.counts[min(self.counts, key=self.counts.__getitem__)]
        candidates = filter(self._is_like_a_code, (self.codes | {target}) & self.counts.keys())
        surplus = {value: self._surplus(value) for value in candidates}
        self.stuck = {value for value, times in surplus.items() if times > 1}
        lone = {value for value in surplus if surplus[value] > 0 and _band.excess(band, value) > 1}
        self.codes = self.stuck | lone

    def is_repeated(self, target: float) -> bool:
        """Whether a target that has been noted has come far more often than all those near it."""
        return self.counts.get(target, 0) > 1 and self._surplus(target) > 1

    def _is_like_a_code(self, target: float) -> bool:
        """Whether a target could be a code for a fault, by its digits or by being negative.

        Being negative counts only if it is over twice as far below 0 as any ordinary target. Nearer
        to them, it may be a real reading that repeats because it was rounded.
        """
        if -math.inf < 2 * self.edges[0] <= target:
            return is_code(target)
        return _band.is_like_a_code(target)

    def _surplus(self, target: float) -> int:
        """How many more times a target has come than its neighbours can account for."""
        near = [n for value, n in self.counts.items() if 0 < abs(value - target) <= self.radius]
        return self.counts[target] - _OUTNUMBERS * sum(near)
