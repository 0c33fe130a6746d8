"""The first events, which have nothing to be compared with but each other."""

from __future__ import annotations

from online_curriculum.gate._adaptive.features import Bands
from online_curriculum.gate._adaptive.screen import Screen
from online_curriculum.gate._records import Event

# A handful of events shows only what is far out.
_PROVISIONAL_EXCESS = 5.0


class Opening:
    """Lasts `length` events. A target that hardly changes may be a logger that has not started,
    so then it goes on until the target moves, or for `longest` events."""

    def __init__(self, length: int, longest: int) -> None:
        self._length = length
        self._longest = longest
        self._changes = 0
        self.events: list[Event] = []
        self.plausible: list[Event] = []
        self.bands = Bands()

    @property
    def is_over(self) -> bool:
        count = len(self.events)
        return count >= self._longest or min(count, 2 * self._changes) >= self._length

    def add(self, event: Event, stuck: bool, screen: Screen) -> None:
        self.events.append(event)
        self._changes += not stuck
        if stuck and len(self.events) > self._length:  # Nothing new, so nothing to judge again.
            if self.plausible[-1:] == self.events[-2:-1]:
                self.plausible.append(event)
            return
        self.plausible = screen.alike(self.events, _PROVISIONAL_EXCESS)
        self.bands = Bands.among(event.x for event in self.events)
