"""A run of suspect values: what in it may be real, and whether it has ended or lasted."""

from __future__ import annotations

import collections
from collections.abc import Container, Hashable
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import Band
from online_curriculum.gate._adaptive._limits import Limits, columns
from online_curriculum.gate._records import Event, own

# The lead is how far suspects outnumber other events. From this lead on, a copy learns the run.
_TRIAL_LEAD = 3
# At this lead the run is reported, and here it is capped, so that the run's end soon shows.
_FULL_LEAD = 8
# A suspect is compared with so many of the latest: a step inside a run is followed after 5.
NEIGHBOURS = 9
# Junk moves, from one event to the next, by over this share of its distance from the centre.
ERRATIC = 0.4
# Junk, and wild features, must last this many times as long as a steady change of the target.
PATIENCE = 5
# From this far out (33 normal deviations), junk can harm a copy, and a repeated target is stuck.
FAR = 10.0
# A steady run waits this much less for each ordinary event. So runs that fill over a third of the
# stream, such as a machine's working hours, add up, and cannot lock the gate.
RELIEF = 0.5


class Run(Part):
    stored_as = "run"

    def __init__(self, wait: int, capacity: int) -> None:
        self.waited = self.relief = 0.0
        # Those of the run's events that are like their neighbours.
        self.events: collections.deque[Event] = collections.deque()
        self.neighbours: collections.deque[Event] = collections.deque(maxlen=NEIGHBOURS)
        # The features of the latest events, ordinary ones too: a code for a fault comes and goes.
        self.xs: collections.deque[Any] = collections.deque(maxlen=NEIGHBOURS)
        self.tune(wait, capacity)
        self.end()

    def tune(self, wait: int, capacity: int) -> None:
        self.wait = wait
        self.longest_wait = max(wait, min(PATIENCE * wait, capacity))
        self.events = collections.deque(self.events, maxlen=capacity)

    def forget(self, settled: Container[Event]) -> None:
        for events in (self.events, self.neighbours):
            kept = [event for event in events if event not in settled]
            events.clear()
            events.extend(kept)

    def end(self) -> None:
        self.lead = 0
        # The index of the first suspect, and the events that the user has released since.
        self.onset = 0
        self.released: list[Event] = []
        self.events.clear()
        self.neighbours.clear()
        self.xs.clear()
        self.bands: dict[Hashable, Band] = {}
        self.last_target: float | None = None
        self.steps = self.distance = self.count = 0.0

    @property
    def is_full(self) -> bool:
        return self.lead == _FULL_LEAD

    @property
    def has_lasted(self) -> bool:
        return bool(self.events) and self.waited >= self.wait

    @property
    def is_erratic(self) -> bool:
        # A few values of junk can be close by chance, so a young run has to be steadier.
        steady = ERRATIC * self.distance * self.count / (self.count + 2 * NEIGHBOURS)
        could_harm = self.distance > FAR * self.count or self.count < 2 * NEIGHBOURS
        return could_harm and self.steps > steady + self.count

    def ordinary(self, x: Any) -> None:
        self.waited = max(0.0, self.waited - self.relief)
        if self.lead:
            self.lead -= 1
            self.xs.append(own(x))

    def suspect(self, event: Event, limits: Limits, is_stuck: bool) -> list[Event]:
        """Take a suspect, and return the events that now join the run."""
        self.onset = self.onset if self.lead else event.index
        self.lead = min(self.lead + 1, _FULL_LEAD)
        if is_stuck:
            for earlier in [other for other in self.neighbours if other.y == event.y]:
                self.neighbours.remove(earlier)
            return []
        self.neighbours.append(event)
        self.xs.append(own(event.x))
        if not self.events and min(self.lead, len(self.neighbours)) < _TRIAL_LEAD:
            return []
        joining = self._like_their_neighbours(limits)
        for member in joining:
            self._join(member, limits)
        return joining

    def _like_their_neighbours(self, limits: Limits) -> list[Event]:
        """The newest neighbours that agree with the rest. A fault inside a run stays out."""
        after = self.events[-1].index if self.events else -1
        waiting = {event: limits.wild(event.x) for event in self.neighbours if event.index > after}
        names = {name for wild in waiting.values() for name in wild}
        found = columns(self.xs, names)
        self.bands = {name: _around(found[name], limits.features[name]) for name in found}
        targets = [t for event in self.neighbours if (t := limits.target_of(event)) is not None]
        usual = _around(targets, limits.target)
        return [
            event
            for event, wild in waiting.items()
            if all(self.has_seen(name, value) for name, value in wild.items())
            and (limits.target_excess(event) <= 1 or _is_within(usual, event.y))
        ]

    def has_seen(self, name: Hashable, value: float) -> bool:
        """Whether a wild value of a feature is usual in this run."""
        return name in self.bands and _is_within(self.bands[name], value)

    def _join(self, event: Event, limits: Limits) -> None:
        self.events.append(event)
        if limits.target_excess(event) > 1:
            target, reach = float(event.y), _band.reach(limits.target)
            if self.last_target is not None:
                self.steps += abs(target - self.last_target) / reach
                self.distance += abs(target - limits.target[1]) / reach
                self.count += 1
            self.last_target = target
        is_steady = event.suspicion == "target" and not self.is_erratic
        pace = 1.0 if is_steady else self.wait / self.longest_wait
        self.waited += pace
        self.relief = min(RELIEF, pace)


def _is_within(band: Band, value: float) -> bool:
    return _band.excess(band, value) <= 1


def _around(values: list[float], usual: Band) -> Band:
    """The band of a run's values, which is no narrower than the usual one."""
    band, reach = _band.of_unjudged(values), _band.reach(usual)
    return _band.including(band, band[1] - reach, band[1] + reach)
