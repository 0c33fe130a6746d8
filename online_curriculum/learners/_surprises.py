"""Whether a series stays where it has jumped to.

A copy of the model answers only once a run has shown itself. Where short runs are the rule, as in a
server's load, that would always be too late. So the forecasts move with a held value at once, if
values like it have mostly been followed by more of the same. Nothing is learned from that.
"""

from __future__ import annotations

import collections

from online_curriculum._storage import Part

_MEMORY = 64
# Surprises are alike within this factor.
_ALIKE = 4.0


class Surprises(Part):
    def __init__(self) -> None:
        # Each surprise, and from -1 to 1 how much of it was still there a step later.
        self.record: collections.deque[tuple[float, float]] = collections.deque(maxlen=_MEMORY)
        self.latest = self.shift = 0.0
        self.value: float | None = None

    def take(self, y: float, forecast: float, *, is_held: bool) -> None:
        """`forecast` is without the shift."""
        surprise, latest = y - forecast, self.latest
        if latest and y != self.value:  # A sensor that is stuck stays too.
            self.record.append((latest, (abs(surprise) - abs(surprise - latest)) / abs(latest)))
        self.latest, self.value = surprise * is_held, y
        alike = (stayed for size, stayed in self.record if 1 / _ALIKE < surprise / size < _ALIKE)
        self.shift = surprise if is_held and sum(alike) > 1 else 0.0
