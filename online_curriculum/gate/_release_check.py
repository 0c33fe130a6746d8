"""Tries held events on a copy of the model before a fixed pacing releases them.

What a schedule has held to the last is mostly faults, and learning those together wrecks a model.
"""

from __future__ import annotations

import collections
import contextlib
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from river import base

from online_curriculum._store import Part
from online_curriculum.gate._copying import sized_copy_of
from online_curriculum.gate._records import Event, own

# A release is judged on so many of the latest events, held ones included.
RECENT_EVENTS = 200
# A trial costs so many events of the stream, or one for each so many objects in a large model.
_TRIAL_EVENTS, _OBJECTS_PER_EVENT = 100, 20
# So many events' worth of trials can be saved up.
_MOST_CREDIT = 1000
# At the end, events that fail together are tried again without their harder half, so many times.
_HALVINGS = 3

# Given a way to copy the model, by how much would these events lower its error?
Gain = Callable[[Sequence[Event], Callable[[Any], Any]], float]


class ReleaseCheck(Part):
    """Lets a release through only if it does not make a copy of the model worse on recent events.

    Each event earns credit, which each trial spends. Nothing is timed, so results are repeatable.
    """

    stored_as = "release check"

    def __init__(self) -> None:
        self.recent: collections.deque[tuple[Any, Any]] = collections.deque(maxlen=RECENT_EVENTS)
        self.credit = float(_MOST_CREDIT)
        self.has_passed = True
        # The indices that were tried last, while the model has had no event since.
        self.tried: list[int] = []
        self._has_warned = False

    def take(self, event: Event) -> None:
        """Remember a new event to test on, and earn one event's credit."""
        self.recent.append((own(event.x), event.y))
        self.credit, self.tried = min(self.credit + 1, _MOST_CREDIT), []

    def passed(self, events: list[Event], gain: Gain, *, is_due: bool) -> list[Event]:
        """`events` if they pass a trial together, or else none. Without credit for a trial they
        wait, unless they are due to leave the gate: then the last trial's result stands for them.
        """
        if self.credit > 0 or not events:
            return self.tried_now(events, gain)
        return events if is_due and self.has_passed else []

    def tried_now(self, events: list[Event], gain: Gain) -> list[Event]:
        """`events` if they pass a trial together, or else none. It is run even without credit."""
        indices = [event.index for event in events]
        if events and indices != self.tried:
            self.tried = indices
            try:
                self.has_passed = gain(events, self._copy) >= 0
            except Exception:  # The model cannot be copied.
                self.has_passed = False
        return events if self.has_passed else []

    def easiest_that_pass(self, easiest_first: list[Event], gain: Gain) -> list[Event]:
        """All the events, or else their easiest half, quarter or eighth: the first that passes."""
        for halvings in range(_HALVINGS + 1):
            if passed := self.tried_now(easiest_first[: len(easiest_first) >> halvings], gain):
                return passed
        return []

    def gain_on_recent(
        self,
        model: Any,
        trial: Any,
        events: Sequence[Event],
        teach: Callable[[Any, Event], None],
        error: Callable[[Any, Any, Any], float],
    ) -> float:
        """Teach `trial`, a copy of `model`, and compare their `error` on the latest events.

        Two classifiers differ on few events, where wrong labels often favour the worse one by
        luck. So their gain is counted less its standard error.
        """
        # An event that the model fails on is reported when its own turn comes.
        for event in events:
            with contextlib.suppress(Exception):
                teach(trial, event)
        gains = []
        for x, y in self.recent:
            with contextlib.suppress(Exception):
                gains.append(error(model, x, y) - error(trial, x, y))
        return math.fsum(gains) - math.hypot(*gains) * isinstance(model, base.Classifier)

    def _copy(self, model: Any) -> Any:
        """Copy the model, and charge the credit for a trial by its size."""
        self.credit = max(self.credit, 0.0) - _TRIAL_EVENTS
        try:
            copy, objects = sized_copy_of(model)
        except Exception as error:  # Copying runs the code of the model's own classes.
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(
                    f"{model} cannot be copied ({error}), so no held event can be tried on it, and "
                    "none is released; pass check_releases=False to follow the schedule",
                    stacklevel=2,
                )
            raise
        self.credit -= max(0.0, objects / _OBJECTS_PER_EVENT - _TRIAL_EVENTS)
        return copy
