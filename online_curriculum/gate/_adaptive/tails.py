"""Tells a feature's heavy tail from its faults, for a classifier.

A regressor's error says whether an extreme value was real. A classifier's does not, so the values
must: a tail gives a few, all different, while faults are frequent, or repeat one sentinel.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable

from online_curriculum.gate._records import Event

# A tail gives at most this many wild events in the span: 1%.
_MOST_IN_SPAN = 3
_SPAN = 300
# How long a wild event waits for others like it.
_PROBATION = 150
# No tail is believed beyond this excess: 1,000 deviations of normal data.
_FURTHEST = 200.0
_MEMORY = 64


class Tails:
    def __init__(self) -> None:
        self._wild: collections.deque[tuple[int, set[tuple[Hashable, float]]]] = collections.deque(
            maxlen=_MEMORY
        )

    def note(self, event: Event, outside: dict[Hashable, float]) -> None:
        self._wild.append((event.index, {(name, float(event.x[name])) for name in outside}))

    def explain(self, event: Event, outside: dict[Hashable, float], now: int) -> bool:
        if now - event.index < _PROBATION or max(outside.values(), default=0.0) > _FURTHEST:
            return False
        values = {(name, float(event.x[name])) for name in outside}
        others = [(index, theirs) for index, theirs in self._wild if index != event.index]
        recent = sum(index > now - _SPAN for index, _ in others)
        return recent < _MOST_IN_SPAN and all(values.isdisjoint(theirs) for _, theirs in others)
