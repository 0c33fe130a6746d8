"""Shifts a forecaster's forecasts to follow a change that its model has not learned yet.

The model goes on with its own forecasts while values are held. If the latest one is likely to last,
the forecasts are shifted by its residual. It is likely to last if the gate's rule sees a steady
run, or if residuals like it have mostly lasted, as in a server's load.
"""

from __future__ import annotations

import collections

from online_curriculum._store import Part

_MEMORY = 64
# Residuals are alike within this factor.
_ALIKE = 4.0
# One residual that has lasted almost whole is evidence enough, if there is none against.
_EVIDENCE = 0.9


class LevelShift(Part):
    """Works out the `shift`. A *residual* is a value less the model's own forecast."""

    stored_as = "level shift"

    def __init__(self) -> None:
        # Each residual before a run, and from -1 to 1 how much of it was there a step later.
        self.record: collections.deque[tuple[float, float]] = collections.deque(maxlen=_MEMORY)
        self.latest = self.shift = 0.0
        self.value: float | None = None

    def take(self, y: float, forecast: float, *, is_held: bool, is_in_run: bool) -> None:
        """Set the shift after a new value. `forecast` is the model's own, without the shift."""
        residual, latest = y - forecast, self.latest
        if latest and y != self.value:  # A sensor that is stuck stays too.
            self.record.append((latest, (abs(residual) - abs(residual - latest)) / abs(latest)))
        self.latest, self.value = residual if is_held and not is_in_run else 0.0, y
        alike = (lasted for size, lasted in self.record if 1 / _ALIKE < residual / size < _ALIKE)
        self.shift = residual if is_held and (is_in_run or sum(alike) > _EVIDENCE) else 0.0
