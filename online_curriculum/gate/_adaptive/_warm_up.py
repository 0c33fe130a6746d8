"""The first events, which have nothing to be compared with but each other, and the model."""

from __future__ import annotations

from collections.abc import Container

from online_curriculum._soundness import number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._stuck import is_code
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import Trial


class WarmUp(Part):
    """Lasts `length` events. A target that hardly changes may be a logger that has not started,
    so then it goes on until the target moves, or for `longest` events."""

    stored_as = "warm-up"

    def __init__(self) -> None:
        self.length = self.longest = 0
        self.trusts_targets = False
        self.events: list[Event] = []
        self.tried: list[Event] = []
        self.moves = self.measure_at = 0
        # The largest target that the model would not find absurd, or 0 if it is untrained.
        self.expected = 0.0

    @property
    def is_over(self) -> bool:
        count = len(self.events)
        # If a trained model finds them all absurd, they are a run like any other.
        is_run = self.moves == _band.FEW and not any(map(self._is_expected, self.events))
        is_settled = count >= self.length and self.moves >= min(self.length, _band.FEW)
        return is_run or is_settled or count >= self.longest

    def add(self, event: Event, limits: Limits) -> Trial:
        """Take an event, and keep `limits` roughly up to date, in linear time."""
        target = limits.target_of(event)
        self.moves += not (self.events and target is not None and target == self.events[-1].y)
        self.events.append(event)
        self.expected = max(self.expected, _band.FEW * abs(event.prediction or 0.0))
        start, is_new = len(self.events) - 1, not self.tried
        if self.moves >= self.measure_at:
            self.measure_at = self.moves + self.moves // _band.FEW + 1
            self.measure(limits)
            start = 0
        sound = [
            self.events[i] for i in range(start, len(self.events)) if self._is_plausible(i, limits)
        ]
        if not start:
            # Learning cannot be undone, so a copy that has learned a fault is made again.
            is_new = is_new or sound[: len(self.tried)] != self.tried
            self.tried = [] if is_new else self.tried
            sound = sound[len(self.tried) :]
        self.tried += sound
        return Trial(sound, is_new)

    def forget(self, settled: Container[Event]) -> None:
        self.events = [event for event in self.events if event not in settled]
        self.tried = [event for event in self.tried if event not in settled]

    def measure(self, limits: Limits) -> None:
        targets = [limits.target_of(event) for event in self.events if self._is_expected(event)]
        # If a trained model finds them all absurd, it is the one to go by.
        values = targets or [event.prediction for event in self.events]
        limits.set_target(_band.of_unjudged(value for value in values if value is not None))
        limits.score = _band.of_unjudged(event.score for event in self.events)
        limits.features = {}
        limits.cover(event.x for event in self.events)

    def is_sound(self, event: Event, limits: Limits) -> bool:
        is_near = max(limits.target_excess(event), limits.score_excess(event)) <= 1
        return is_near and self._is_expected(event) and not limits.wild(event.x)

    def _is_plausible(self, position: int, limits: Limits) -> bool:
        """A handful of events shows only what is far out, and even that may be a step."""
        event = self.events[position]
        is_near = limits.target_excess(event) <= _band.FEW
        if (
            not is_near
            and position
            and (last := limits.target_of(self.events[position - 1])) is not None
        ):
            size = _band.FEW * max(map(abs, limits.target))
            is_near = abs(event.y) <= size and abs(event.y - last) <= _band.reach(limits.target)
        return is_near and self._is_expected(event) and not limits.wild(event.x)

    def _is_expected(self, event: Event) -> bool:
        size = abs(number(event.y) or 0.0)
        is_absurd = is_code(size) or 0 < self.expected < size
        return self.trusts_targets or not is_absurd
