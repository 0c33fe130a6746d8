"""Watches the order of time, for the runs whose result depends on it."""

from __future__ import annotations

import dataclasses

from online_curriculum._reading import InputError, Observation, Row
from online_curriculum._store import Part

# Rows that go back in time are only out of place while they are under one in so many, or so few.
_ONE_IN, _FEW = 5, 8


class OutOfOrder(InputError):
    """The log should be read in order of time."""


@dataclasses.dataclass
class Order(Part):
    stored_as = "order"

    # Each key's latest time, and how far the rows that went back are over their share.
    times: dict[str | None, float] = dataclasses.field(default_factory=dict)
    excess: int = 0

    def take(self, row: Row, event: Observation, *, is_strict: bool) -> None:
        """Raise if `row` shows that the log is not in order. If `is_strict`, one row is enough."""
        if event.time is None:
            return
        goes_back = event.time < self.times.get(event.key, event.time)
        self.times[event.key] = event.time
        self.excess = max(0, self.excess + (_ONE_IN - 1 if goes_back else -1))
        if goes_back and (is_strict or self.excess > _FEW * _ONE_IN):
            cause = "the rows are not in order of time, on which the result depends"
            advice = "put the oldest first, or name the file so that it can be sorted"
            raise OutOfOrder(cause, row.file, row.line, advice=advice)
