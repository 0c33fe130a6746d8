"""Shows whether disputed events are faults, by a race between the model and a shadow copy of it.

    resting -> racing    when the disputes hint at faults
    racing  -> resting   when one is clearly ahead, or neither gets ahead

One of the two skips the disputed events, and the other learns them. At first the shadow skips
them. If skipping wins, the gate holds such events from the model, and in later races it is the
shadow that learns them. The same result again doubles the rest, so a steady stream pays little.
"""

from __future__ import annotations

import contextlib
import math
from typing import Any

from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate._adaptive._memory import MEMORY
from online_curriculum.gate._adaptive._residuals import NOTABLE, SURE, TOSS_UP, Residuals
from online_curriculum.gate._copying import copy_of
from online_curriculum.gate._records import Event
from online_curriculum.gate._settings import ENOUGH

# One disputed label in so many is learned anyway, to correct a model that is sure and wrong.
_SPARED = 4


class ShadowRace(Part):
    """Runs the races. `skipping_won` says whether the gate now holds disputed events."""

    stored_as = "shadow race"

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.skipping_won = False
        # The number of disputes so far, and in events the length of a rest and what is left of it.
        self.disputes = self.rest = self.rest_left = 0
        self._start(None)

    def _start(self, shadow: Any) -> None:
        # While it skips and is ahead, the shadow answers in place of the model.
        self.shadow, self.answers = shadow, False
        self._scorer: Scorer | None = None
        # The sum of what skipping has gained on each event, the sum of the squares, and the events.
        self.total_gain = self.squares = 0.0
        self.age = 0

    @property
    def is_awake(self) -> bool:
        """Whether either model skips disputed events."""
        return self.skipping_won or self.shadow is not None

    def error(self, event: Event) -> float:
        """The error on a new event of the model that skips, or of the only model."""
        return event.score if self.skipping_won else self._error_of_shadow(event)

    def take(self, event: Event, error: float, is_disputed: bool, classifies: bool) -> bool:
        """Count an event in the race and teach the shadow. Returns whether to hold the event."""
        self.disputes += is_disputed
        skips = is_disputed and not (classifies and self.disputes % _SPARED == 0)
        if self.shadow is not None:
            other = self._error_of_shadow(event) if self.skipping_won else event.score
            # A classifier that skips is always the surer one, so only being right counts.
            gain = (other >= TOSS_UP) - (error >= TOSS_UP) if classifies else other - error
            self.total_gain += gain
            self.squares += gain * gain
            self.age += 1
            self.answers = self.total_gain > 0 and not self.skipping_won
            if self.skipping_won or not skips:
                with contextlib.suppress(Exception):  # The real model's error is the one reported.
                    self.shadow.learn_one(event.x, event.y, **event.kwargs)
        return skips and self.skipping_won

    def review(self, model: Any, residuals: Residuals, events: int) -> None:
        """Start or end a race, after so many more `events`."""
        if self.shadow is None:
            self.rest_left = max(0, self.rest_left - events)
            if not self.rest_left and residuals.hints_at_faults:
                self.rest_left = MEMORY
                with contextlib.suppress(Exception):  # Then nothing is ever shown to be a fault.
                    self._start(copy_of(model))
            elif not self.rest_left:
                self.skipping_won = False
        elif (has_won := self._result(residuals)) is not None:
            is_repeat = has_won == self.skipping_won
            doubled = min(2 * self.rest, MEMORY * ENOUGH) if is_repeat else MEMORY
            self.skipping_won, self.rest = has_won, MEMORY + doubled
            self.rest_left = self.rest
            self._start(None)

    def _result(self, residuals: Residuals) -> bool | None:
        """Whether skipping has won, or None if the race goes on."""
        classifies = residuals.of == "labels"
        least = 0.0 if classifies else NOTABLE * residuals.usual * self.age
        if abs(self.total_gain) > (bar := max(SURE * math.sqrt(self.squares), least)):
            return self.total_gain > 0
        is_due, hints = self.age >= 2 * MEMORY, residuals.hints_at_faults
        if self.skipping_won:
            return self.total_gain > -bar / 2 if is_due else None
        # Two classifiers seldom differ, so their race goes on while there are hints of faults.
        is_worthwhile = (hints or self.age < MEMORY) and (classifies or not is_due)
        return None if is_worthwhile or self.total_gain > bar / 2 else False

    def _error_of_shadow(self, event: Event) -> float:
        if self.shadow is not None:
            self._scorer = self._scorer or Scorer(self.shadow)
            with contextlib.suppress(Exception):
                return self._scorer(event.x, event.y)
        return event.score
