"""Watches the order of time, for the runs whose result depends on it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from online_curriculum._engine._batches import by_key
from online_curriculum._reading import InputError, Observation, Record, Schema
from online_curriculum._store import Part

# Rows that go back in time are only out of place while they are under one in so many, or so few.
_ONE_IN, _FEW = 5, 8
# So many of a key's latest times are kept. All but the lowest of them may be wrong.
_KEPT = 3
_HOUR, _DAY, _WEEK = 3600, 86_400, 604_800
# Summer time ends early on a Sunday. The first Sunday of 1970 began after so many seconds.
_SUNDAY = 3 * _DAY


class OutOfOrder(InputError):
    """The rows are not in order of time, and the run needs them to be."""


@dataclasses.dataclass
class Order(Part):
    stored_as = "order"

    # Each key's latest times, and how far the rows that went back are over their share.
    times: dict[str | None, list[float]] = dataclasses.field(default_factory=dict)
    excess: int = 0

    def take(self, row: Record, event: Observation, schema: Schema, *, is_strict: bool) -> None:
        """Raise if `row` shows that the log is not in order. If `is_strict`, one row is enough."""
        if (time := event.time) is None:
            return
        times = self.times.setdefault(event.key, [time])
        latest = times[-1 if is_strict else 0]
        goes_back = time < latest and not _has_wrapped(time, latest, schema.time_cell(row))
        times[:] = sorted([*times, time])[-_KEPT:]
        self.excess = max(0, self.excess + (_ONE_IN - 1 if goes_back else -1))
        if goes_back and (is_strict or self.excess > _FEW * _ONE_IN):
            cause = "the rows are not in order of time, on which the result depends"
            advice = "put the oldest first, or use files, which can be sorted"
            raise OutOfOrder(cause, row.file, row.line, advice=advice)

    def doubted(self, keys: list[str | None], times: list[float | None]) -> Sequence[int]:
        """The rows of a batch that `take` must see: each key's last few if in order, or all."""
        moments, rows = np.array(times, float), []
        for key, positions in by_key(keys).items():
            own = positions[~np.isnan(moments[positions])]
            earlier = self.times.get(key, [])[-1:]
            if self.excess or (np.diff(np.append(earlier, moments[own])) < 0).any():
                return range(len(keys))
            rows += own[-_KEPT:].tolist()
        return sorted(rows)


def _has_wrapped(time: float, latest: float, cell: object) -> bool:
    """Whether a clock on the wall has gone back, at midnight or at the end of summer time."""
    if not (isinstance(cell, str) and ":" in cell):
        return False
    return 0 <= time < _DAY or (latest - time <= _HOUR and (time - _SUNDAY) % _WEEK < 4 * _HOUR)
