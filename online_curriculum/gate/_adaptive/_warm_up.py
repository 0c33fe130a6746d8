"""Holds the first events, which can only be compared with each other and with the model."""

from __future__ import annotations

import dataclasses
from collections.abc import Container

from online_curriculum._soundness import is_code, number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import MIN_SAMPLES, SIZE_FACTOR
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import Trial

# The limits are measured again each time that the events have grown by one in so many.
_GROWTH = 5


class WarmUp(Part):
    """Collects the first `length` events, and keeps rough limits by them.

    A target that hardly changes may be a logger that has not started, so then the warm-up goes on
    until the target moves, or for `longest` events.
    """

    stored_as = "warm-up"

    def __init__(self, limits: Limits) -> None:
        self._target, self._features = limits.target, limits.features
        self.length = self.longest = 0
        self.events: list[Event] = []
        # Those whose targets are like the others, which the trial copy learns.
        self.tried: list[Event] = []
        # How often the target has moved, and at which count the limits are next measured.
        self.moves = self.measure_at = 0
        # The largest target that the model would not find absurd, or 0 if it is untrained.
        self.expected = 0.0

    @property
    def is_over(self) -> bool:
        count = len(self.events)
        # If a trained model finds them all absurd, they are a run like any other.
        is_run = self.moves == MIN_SAMPLES and not any(map(self._is_expected, self.events))
        is_settled = count >= self.length and self.moves >= min(self.length, MIN_SAMPLES)
        return is_run or is_settled or count >= self.longest

    def add(self, event: Event) -> Trial:
        """Take an event, keep the limits roughly up to date, and say what the copy should learn."""
        events, target = self.events, self._target.value_of(event)
        self.moves += not (events and target is not None and target == events[-1].y)
        events.append(event)
        self.expected = max(self.expected, SIZE_FACTOR * abs(event.prediction or 0.0))
        start, is_new = len(events) - 1, not self.tried
        if self.moves >= self.measure_at:
            self.measure_at = self.moves + self.moves // _GROWTH + 1
            self.measure()
            start = 0
        sound = [e for i, e in enumerate(events[start:], start) if self._is_near(e, i)]
        if not start:
            # Learning cannot be undone, so a copy that may have learned a fault is made again.
            is_new = is_new or sound[: len(self.tried)] != self.tried
            is_new = is_new or any(self._features.faulty(earlier.x) for earlier in self.tried)
            self.tried = [] if is_new else self.tried
            sound = sound[len(self.tried) :]
        self.tried += sound
        return Trial(self.without_wild_cells(sound), is_new)

    def forget(self, settled: Container[Event]) -> None:
        """Leave out the events that the user has dropped."""
        self.events = [event for event in self.events if event not in settled]
        self.tried = [event for event in self.tried if event not in settled]

    def measure(self) -> None:
        """Set the limits by the events so far."""
        targets = list(map(self._target.value_of, filter(self._is_expected, self.events)))
        # If a trained model finds them all absurd, it is the one to go by.
        values = [v for v in targets or [e.prediction for e in self.events] if v is not None]
        self._target.set_band(_band.of_unjudged(values), values)
        self._features.start(event.x for event in self.events)

    def is_plausible(self, event: Event) -> bool:
        """Whether a new event is like those so far."""
        return self._is_near(event, len(self.events)) and not self._features.faulty(event.x)

    def without_wild_cells(self, events: list[Event]) -> list[Event]:
        """The events with a typical value in place of each wild one, for the copy to learn.

        Young bands call many a real value wild, and that should not cost the copy a whole row.
        """
        return [
            dataclasses.replace(event, x=event.x | self._features.typical(names))
            if (names := self._features.faulty(event.x))
            else event
            for event in events
        ]

    def _is_near(self, event: Event, position: int) -> bool:
        """Whether a target is not far out, or is close to the one before, as after a step."""
        band = self._target.band
        is_near = self._target.excess(event) <= SIZE_FACTOR
        if not is_near and position and (last := number(self.events[position - 1].y)) is not None:
            size = SIZE_FACTOR * max(map(abs, band))
            is_near = abs(event.y) <= size and abs(event.y - last) <= _band.reach(band)
        return is_near and self._is_expected(event)

    def _is_expected(self, event: Event) -> bool:
        """Whether a target is neither a fault's code nor far beyond a trained model's answers."""
        size = abs(number(event.y) or 0.0)
        is_absurd = is_code(size) or 0 < self.expected < size
        return bool(self._target.valid) or not (is_absurd and self._target.are_quantities)
