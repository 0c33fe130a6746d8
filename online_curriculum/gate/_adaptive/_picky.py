"""Shows whether disputed events are faults, by a race between the model and a copy of it.

    resting -> racing    when the disputes hint at faults
    racing  -> resting   when one is clearly ahead, or neither gets ahead

The picky one skips the disputed events, and the other learns them. At first the copy is the picky
one. If it wins, the gate holds such events from the model, and in later races the copy learns them.
The same result again doubles the rest, so a steady stream pays little.
"""

from __future__ import annotations

import contextlib
import math
from typing import Any

from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate._adaptive._limits import MEMORY
from online_curriculum.gate._adaptive._surprise import NOTABLE, SURE, TOSS_UP, Surprise
from online_curriculum.gate._copying import copy_of
from online_curriculum.gate._records import Event
from online_curriculum.gate._settings import ENOUGH

# One disputed label in so many is learned anyway, to correct a model that is sure and wrong.
_SPARED = 4


class PickyCopy(Part):
    stored_as = "picky copy"

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.has_won = False
        self.disputes = self.rest = self.rest_left = 0
        self._start(None)

    def _start(self, model: Any) -> None:
        self.model, self.answers = model, False
        self._scorer: Scorer | None = None
        # The sum of the picky one's gains, and of their squares.
        self.lead = self.squares = 0.0
        self.age = 0

    @property
    def is_awake(self) -> bool:
        return self.has_won or self.model is not None

    def error(self, event: Event) -> float:
        """The picky one's error on a new event."""
        return event.score if self.has_won else self._error_of_copy(event)

    def take(self, event: Event, error: float, is_disputed: bool, classifies: bool) -> bool:
        """Race on an event with that `error`, and say whether it is to be held."""
        self.disputes += is_disputed
        skips = is_disputed and not (classifies and self.disputes % _SPARED == 0)
        if self.model is not None:
            other = self._error_of_copy(event) if self.has_won else event.score
            # A picky classifier is always the surer one, so only being right counts.
            gain = (other >= TOSS_UP) - (error >= TOSS_UP) if classifies else other - error
            self.lead += gain
            self.squares += gain * gain
            self.age += 1
            self.answers = self.lead > 0 and not self.has_won
            if self.has_won or not skips:
                with contextlib.suppress(Exception):  # The real model's error is the one reported.
                    self.model.learn_one(event.x, event.y, **event.kwargs)
        return skips and self.has_won

    def review(self, model: Any, surprise: Surprise, events: int) -> None:
        """Start or end a race, after so many more `events`."""
        if self.model is None:
            self.rest_left = max(0, self.rest_left - events)
            if not self.rest_left and surprise.hints_at_faults:
                self.rest_left = MEMORY
                with contextlib.suppress(Exception):  # Then nothing is ever shown to be a fault.
                    self._start(copy_of(model))
            elif not self.rest_left:
                self.has_won = False
        elif (has_won := self._result(surprise)) is not None:
            doubled = min(2 * self.rest, MEMORY * ENOUGH) if has_won == self.has_won else MEMORY
            self.has_won, self.rest = has_won, MEMORY + doubled
            self.rest_left = self.rest
            self._start(None)

    def _result(self, surprise: Surprise) -> bool | None:
        """Whether the picky one has won, if the race is over."""
        classifies = surprise.of == "labels"
        least = 0.0 if classifies else NOTABLE * surprise.usual * self.age
        if abs(self.lead) > (bar := max(SURE * math.sqrt(self.squares), least)):
            return self.lead > 0
        is_due, hints = self.age >= 2 * MEMORY, surprise.hints_at_faults
        if self.has_won:
            return self.lead > -bar / 2 if is_due else None
        # Two classifiers seldom differ, so their race goes on while there are hints of faults.
        is_worthwhile = (hints or self.age < MEMORY) and (classifies or not is_due)
        return None if is_worthwhile or self.lead > bar / 2 else False

    def _error_of_copy(self, event: Event) -> float:
        if self.model is not None:
            self._scorer = self._scorer or Scorer(self.model)
            with contextlib.suppress(Exception):
                return self._scorer(event.x, event.y)
        return event.score
