"""Tells a wild feature value that means something, such as a code of 999, from a faulty one.

A faulty reading leaves the target like those of the events around it. A value that marks a kind of
event keeps coming with the same class, or with a target on the same side of its neighbours'.
"""

from __future__ import annotations

import dataclasses
import statistics
from collections.abc import Hashable
from typing import Any

from online_curriculum.gate._adaptive.features import Features
from online_curriculum.gate._records import Event, number

# A value is believed once this many events speak for it, and each that speaks against it cancels
# this many. At most half speak for a fault, which then gets there once in 20,000 tries or less.
_ENOUGH = 16
_SETBACK = 3
# A regressor believes it within this many events, or never. The longer a scaler goes without such
# values, the larger it makes the first ones, until a linear model diverges on them.
_SOON = 500
_MAX_FEATURES = 1000


@dataclasses.dataclass
class _Lead:
    """The class or side that leads for one feature, and the values that came with it."""

    since: int
    mark: Any
    values: list[float] = dataclasses.field(default_factory=list)

    def count(self, mark: Any, value: float, speaks: bool) -> None:
        if mark != self.mark:
            del self.values[-_SETBACK:]
            self.mark = self.mark if self.values else mark
        if mark == self.mark and speaks:
            self.values.append(value)


class Markers:
    def __init__(self, classifies: bool) -> None:
        self._classifies = classifies
        self._before: Any = None
        self._waiting: tuple[Features, Event] | None = None
        self._leads: dict[Hashable, _Lead] = {}

    @property
    def is_waiting(self) -> bool:
        return self._waiting is not None

    def suspect(self, wild: Features, event: Event) -> None:
        """Note the wild values of an event that follows an ordinary one."""
        self._waiting = wild, event

    def ordinary(self, after: Any) -> Features | None:
        """Take an ordinary event's target, and return the values that are now believed."""
        before, self._before = self._before, after
        if self._waiting is None:
            return None
        (wild, event), self._waiting = self._waiting, None
        mark = event.y if self._classifies else _side(event.y, before, after)
        speaks = mark != (before if self._classifies else 0)
        if len(self._leads) > _MAX_FEATURES:
            self._leads.clear()
        believed = {}
        for name, value in wild.items():
            lead = self._leads.setdefault(name, _Lead(event.index, mark))
            if self._classifies or event.index - lead.since <= _SOON:
                lead.count(mark, value, speaks)
            if len(lead.values) == _ENOUGH:
                believed[name] = statistics.median_low(self._leads.pop(name).values)
        return believed


def _side(*targets: Any) -> int:
    """1 if the first is above both others and -1 if below, which a trend alone never gives."""
    own, before, after = map(number, targets)
    if own is None or before is None or after is None:
        return 0
    return (own > max(before, after)) - (own < min(before, after))
