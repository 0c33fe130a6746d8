"""The first run. Its events have nothing to be compared with but each other, and the model."""

from __future__ import annotations

import dataclasses
from collections.abc import Container

from online_curriculum._soundness import number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import FEW
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import Trial


class WarmUp(Part):
    """Lasts `length` events. A target that hardly changes may be a logger that has not started,
    so then it goes on until the target moves, or for `longest` events."""

    stored_as = "warm-up"

    def __init__(self) -> None:
        self.length = self.longest = 0
        self.events: list[Event] = []
        # Those whose targets are like the others.
        self.tried: list[Event] = []
        self.moves = self.measure_at = 0
        # The largest target that the model would not find absurd, or 0 if it is untrained.
        self.expected = 0.0

    def is_over(self, limits: Limits) -> bool:
        count = len(self.events)
        # If a trained model finds them all absurd, they are a run like any other.
        is_run = self.moves == FEW and not any(self._is_expected(e, limits) for e in self.events)
        is_settled = count >= self.length and self.moves >= min(self.length, FEW)
        return is_run or is_settled or count >= self.longest

    def add(self, event: Event, limits: Limits) -> Trial:
        """Take an event, and keep `limits` roughly up to date, in linear time."""
        events, target = self.events, limits.target_of(event)
        self.moves += not (events and target is not None and target == events[-1].y)
        events.append(event)
        self.expected = max(self.expected, FEW * abs(event.prediction or 0.0))
        start, is_new = len(events) - 1, not self.tried
        if self.moves >= self.measure_at:
            self.measure_at = self.moves + self.moves // FEW + 1
            self.measure(limits)
            start = 0
        sound = [e for i, e in enumerate(events[start:], start) if self._is_near(e, i, limits)]
        if not start:
            # Learning cannot be undone, so a copy that may have learned a fault is made again.
            is_new = is_new or sound[: len(self.tried)] != self.tried
            is_new = is_new or any(limits.faulty(earlier.x) for earlier in self.tried)
            self.tried = [] if is_new else self.tried
            sound = sound[len(self.tried) :]
        self.tried += sound
        return Trial(without_wild_cells(sound, limits), is_new)

    def forget(self, settled: Container[Event]) -> None:
        self.events = [event for event in self.events if event not in settled]
        self.tried = [event for event in self.tried if event not in settled]

    def measure(self, limits: Limits) -> None:
        targets = [limits.target_of(e) for e in self.events if self._is_expected(e, limits)]
        # If a trained model finds them all absurd, it is the one to go by.
        values = [v for v in targets or [e.prediction for e in self.events] if v is not None]
        limits.set_target(_band.of_unjudged(values), values)
        limits.start_features(event.x for event in self.events)

    def is_plausible(self, event: Event, position: int, limits: Limits) -> bool:
        return self._is_near(event, position, limits) and not limits.faulty(event.x)

    def _is_near(self, event: Event, position: int, limits: Limits) -> bool:
        """A handful of targets shows only what is far out, and even that may be a step."""
        is_near = limits.target_excess(event) <= FEW
        if not is_near and position and (last := number(self.events[position - 1].y)) is not None:
            size = FEW * max(map(abs, limits.target))
            is_near = abs(event.y) <= size and abs(event.y - last) <= _band.reach(limits.target)
        return is_near and self._is_expected(event, limits)

    def _is_expected(self, event: Event, limits: Limits) -> bool:
        size = abs(number(event.y) or 0.0)
        is_absurd = _band.is_code(size) or 0 < self.expected < size
        return bool(limits.valid_target) or not (is_absurd and limits.has_quantities)


def without_wild_cells(events: list[Event], limits: Limits) -> list[Event]:
    """The events for a copy to learn. Young bands call many a real value wild, so such a value
    gives way to a typical one and does not cost the copy its row."""
    return [
        dataclasses.replace(event, x=event.x | limits.typical(names))
        if (names := limits.faulty(event.x))
        else event
        for event in events
    ]
