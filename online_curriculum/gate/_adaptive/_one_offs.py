"""Tells a feature's heavy tail from its faults, for a classifier.

A regressor's error says whether an extreme value was real. A classifier's does not, so the values
must: a tail gives a few, all different, while faults are frequent, or repeat one code.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._limits import MEMORY, Limits
from online_curriculum.gate._records import Event

# A value beyond this excess, about 650 normal deviations, is a fault and not a real extreme.
_FURTHEST = 200.0


class OneOffs(Part):
    stored_as = "one-offs"

    def __init__(self) -> None:
        # More extremes than this within `MEMORY`, about 1%, are too common to be one-offs.
        self.latest: collections.deque[tuple[int, dict[Hashable, float]]] = collections.deque(
            maxlen=_band.FEW
        )

    def note(self, event: Event, limits: Limits) -> None:
        self.latest.append((event.index, limits.wild(event.x)))

    def explain(self, event: Event, now: int, limits: Limits) -> bool:
        """Whether a held event has waited for others like it, and none came."""
        wild = limits.wild(event.x)
        others = [theirs for index, theirs in self.latest if now - MEMORY < index != event.index]
        return (
            now - event.index > MEMORY // 4
            and len(others) < _band.FEW - 1
            and all(wild.items().isdisjoint(theirs.items()) for theirs in others)
            and all(
                _band.excess(limits.features[n], value) < _FURTHEST for n, value in wild.items()
            )
        )
