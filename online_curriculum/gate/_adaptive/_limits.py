"""Keeps the limits of the target and of the features in step with the latest admitted events.

They are plain numbers, which change only when they are measured or the user gives a range.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._features import FeatureLimits
from online_curriculum.gate._adaptive._memory import Memory, without_dates
from online_curriculum.gate._adaptive._target import TargetLimits
from online_curriculum.gate._records import Event
from online_curriculum.gate._settings import Range


class Limits(Part):
    """The memory of admitted events, and the bands of target and features measured on it."""

    stored_as = "limits"

    def __init__(self, are_quantities: bool, is_read: Callable[[Hashable], bool]) -> None:
        self.memory, self.target = Memory(), TargetLimits(are_quantities)
        self.features = FeatureLimits(self.memory, self.target, is_read)

    def pin(self, target: Range | None, features: dict[Hashable, Range]) -> None:
        """Put the user's ranges in place of the bands. One that is taken away is measured again."""
        was_pinned, self.target.valid = self.target.valid, target
        self.features.pin(features)
        if target:
            self.target.set_band(self.target.band, ())
        elif was_pinned:
            self.measure()

    def note_target(self, event: Event) -> None:
        """Take a new event's target, which may show that a value is a code for a fault."""
        target, stuck_values = self.target.value_of(event), self.target.stuck_values
        if target is not None and not self.target.valid:
            codes = stuck_values.codes
            stuck_values.note(target, self.target.band)
            if stuck_values.codes != codes:
                self.features.follow_codes()

    def remember(self, event: Event) -> None:
        self.memory.add(without_dates(event.x), event.y, self.target.value_of(event))

    def has_crept(self, target: float) -> bool:
        """Whether `target` is close to the last one admitted, or on its way back. Faults jump."""
        if (last := self.memory.last_target) is None:
            return False
        centre, step = self.target.band[1], _band.reach(self.target.band) / 2
        return min(last - step, centre) <= target <= max(last + step, centre)

    def measure(self, events: int = 0, *, is_in_run: bool = False) -> _band.Sample | None:
        """Measure the bands again, after so many more `events`. Returns the targets as sorted."""
        codes = self.target.stuck_values.codes
        if targets := self.target.measure(self.memory, events):
            self.memory.thin(events)
        if self.target.stuck_values.codes != codes:
            self.features.follow_codes()
        # In a run, the few values that get through would widen a band until all of them did.
        self.features.measure(events, only_new=is_in_run)
        return targets

    def accept(self, events: Collection[Event]) -> None:
        """Take `events` as ordinary from now on. What came before them weighs no more than they."""
        self.memory.keep_only(len(events))
        for event in events:
            self.remember(event)
        targets = {event.y for event in events if self.target.value_of(event) is not None}
        self.target.stuck_values.forget(targets)
        self.features.follow_codes()
        self.measure()
        self.features.cover(event.x for event in events)
