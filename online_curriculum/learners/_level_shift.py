"""How a forecaster follows a change that its model has not learned yet.

The model goes on with its own forecasts while values are held. If the latest one is likely to last,
the forecasts are shifted by as much as it surprised the model. It is likely to last if the rule
sees a steady run, or if surprises like it have mostly lasted, as in a server's load.
"""

from __future__ import annotations

import collections

from online_curriculum._store import Part

_MEMORY = 64
# Surprises are alike within this factor.
_ALIKE = 4.0
# One surprise that has lasted almost whole is evidence enough, if there is none against.
_EVIDENCE = 0.9


class LevelShift(Part):
    stored_as = "level shift"

    def __init__(self) -> None:
        # Each surprise before a run, and from -1 to 1 how much of it was there a step later.
        self.record: collections.deque[tuple[float, float]] = collections.deque(maxlen=_MEMORY)
        self.latest = self.shift = 0.0
        self.value: float | None = None

    def take(self, y: float, forecast: float, *, is_held: bool, is_in_run: bool) -> None:
        """`forecast` is the model's own, without the shift."""
        surprise, latest = y - forecast, self.latest
        if latest and y != self.value:  # A sensor that is stuck stays too.
            self.record.append((latest, (abs(surprise) - abs(surprise - latest)) / abs(latest)))
        self.latest, self.value = surprise if is_held and not is_in_run else 0.0, y
        alike = (lasted for size, lasted in self.record if 1 / _ALIKE < surprise / size < _ALIKE)
        self.shift = surprise if is_held and (is_in_run or sum(alike) > _EVIDENCE) else 0.0
