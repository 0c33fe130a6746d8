"""The limits of the target: its band, its floor, and the values at which it gets stuck."""

from __future__ import annotations

import math
from collections.abc import Collection

from online_curriculum._soundness import LARGEST, number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import Band, Sample
from online_curriculum.gate._adaptive._memory import Memory
from online_curriculum.gate._adaptive._stuck import StuckValues
from online_curriculum.gate._records import Event
from online_curriculum.gate._settings import Range


def pinned(band: Band, valid: Range | None) -> Band:
    """The band with the user's range as its ends, if there is one, and neither beyond `LARGEST`."""
    low, centre, high = band
    if valid:
        low = -math.inf if valid[0] is None else valid[0]
        high = math.inf if valid[1] is None else valid[1]
    low, high = max(low, -LARGEST), min(high, LARGEST)
    return low, min(max(low, centre), high) if valid else centre, high


class TargetLimits(Part):
    """The band of the target. A classifier's targets are not quantities, and have no limits."""

    stored_as = "target limits"

    def __init__(self, are_quantities: bool) -> None:
        self.are_quantities = are_quantities
        self.band = _band.UNKNOWN
        self.valid: Range | None = None
        self.stuck_values = StuckValues()
        # 0 if no recent target was negative.
        self.floor = -LARGEST
        # The band of extremes that have kept coming back, and for how many more events it counts.
        self.extremes, self.extremes_left = _band.UNKNOWN, 0
        # How often a target has left the band since that was measured.
        self.leaps = 0

    @property
    def ordinary_range(self) -> tuple[float, float]:
        """The lowest and the highest target that raises no doubt by its size."""
        (low, _, high), edges = self.band, self.stuck_values.edges
        return max(low, self.floor, edges[0]), min(high, edges[1])

    def value_of(self, event: Event) -> float | None:
        """An event's target, if it is a quantity."""
        return number(event.y) if self.are_quantities else None

    def excess(self, event: Event) -> float:
        """The excess of an event's target. A stuck value is outside the band wherever it lies."""
        if not self.are_quantities or (target := number(event.y)) is None:
            return 0.0
        excess = _band.excess(self.band, target)
        return 2.0 if excess < 2 and target in self.stuck_values.stuck else excess

    def set_band(self, band: Band, values: Collection[float]) -> None:
        """Set the band, and the floor by the lowest of the `values` that it was measured on."""
        self.band = pinned(band, self.valid)
        self.floor = -LARGEST if self.valid or min(values, default=-1) < 0 else 0.0

    def measure(self, memory: Memory, events: int) -> Sample | None:
        """Measure the band again, after so many more `events`, and return the targets as sorted."""
        self.extremes_left, leaps, self.leaps = max(0, self.extremes_left - events), self.leaps, 0
        if not memory.changes:
            return None
        changes = values = Sample.of(memory.changes)
        if memory.ys != memory.changes:
            values = Sample.of([y for y in memory.ys if type(y) is float or number(y) is not None])
        band = _band.of_resting(changes, values)
        # Where faults are this common, the smaller ones would pass for a tail and widen it.
        if leaps > _band.TAIL * events > 0:
            most = _band.including(_band.of_unjudged(values.distinct.tolist()), *self.band)
            band = max(band[0], most[0]), band[1], min(band[2], most[2])
        extremes = self.extremes if self.extremes_left else ()
        self.set_band(_band.including(band, *extremes), values.ordered[:1].tolist())
        self.stuck_values.measure(values if len(values.ordered) else changes)
        return values
