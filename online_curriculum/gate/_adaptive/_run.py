"""A run of suspects: what in it may be real, and whether it has ended or lasted.

One sum of evidence decides. A suspect that is like its neighbours adds 1, or less if there is
reason to doubt it, and ordinary events take some away. A run is believed once the sum reaches the
wait. The sum outlives a run, so runs that keep coming back add up and cannot lock the gate.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Container, Hashable

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import FEW, WILD, Band
from online_curriculum.gate._adaptive._limits import Limits, columns
from online_curriculum.gate._records import Event

# The lead is how far suspects outnumber other events. From this lead on, they are a run.
RUN_LEAD = 3
# At this lead the run is reported, and here it is capped, so that the run's end soon shows.
FULL_LEAD = 8
# Junk moves, from one event to the next, by over this share of its distance from the centre.
_ERRATIC = 0.4
# Each reason to doubt a run makes it last this many times as long before it is believed.
PATIENCE = 5


class Run(Part):
    stored_as = "run"

    def __init__(self, wait: int, capacity: int) -> None:
        # The stuck target that the evidence is about, if any, and the latest suspect's place.
        self.stuck_at: float | None = None
        self.evidence, self.latest = 0.0, 0
        # Those of the run's events that are like their neighbours.
        self.events: collections.deque[Event] = collections.deque()
        self.neighbours: collections.deque[Event] = collections.deque(maxlen=FULL_LEAD + 1)
        # The latest different targets outside the band.
        self.values: collections.deque[float] = collections.deque(maxlen=FULL_LEAD + 1)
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
        self.lead = self.in_a_row = self.length = 0
        # The index of the first suspect, and the events that the user has released since.
        self.onset = 0
        self.released: list[Event] = []
        for memory in (self.events, self.neighbours, self.values):
            memory.clear()
        # Of the targets outside the band: the sums of their steps and of their distances.
        self.last_target: float | None = None
        self.steps = self.distance = self.count = 0.0
        # Whether they began near the band and have only moved outward. Junk lands anywhere.
        self.is_ramp = False

    @property
    def has_lasted(self) -> bool:
        # The evidence of earlier runs is about targets, and must not tip a few wild features.
        return self.evidence >= self.wait and bool(self.count or 2 * len(self.events) > self.wait)

    @property
    def is_erratic(self) -> bool:
        # A few values of junk can be close by chance, so a young run has to be steadier.
        steady = _ERRATIC * self.distance * self.count / (self.count + 2 * FULL_LEAD)
        could_harm = self.distance > WILD * self.count or self.count < 2 * FULL_LEAD
        return could_harm and not self.is_ramp and self.steps > steady + self.count

    def is_stuck(self, event: Event, limits: Limits) -> bool:
        """Whether a target outside the band is repeated exactly. 0 is a machine at rest."""
        y = event.y
        if limits.target_excess(event) <= 1 or not y:
            return False
        # A rounded reading repeats too, but it also moves a little.
        if any(0 < abs(y - other) <= _band.reach(limits.target) for other in self.values):
            return False
        if _band.is_like_a_code(y):
            return y in self.values or y in limits.repeats.stuck or _band.is_code(y)
        # If the target only ever has a few values, a repeat is no sign of a stuck sensor.
        return bool(self.values) and y == self.values[-1] and not 0 < len({*limits.targets}) < FEW

    def has_seen(self, name: Hashable, value: float, limits: Limits) -> bool:
        """Whether a wild value of a feature is usual in this run, or a lag of a moving target."""
        if value in limits.repeats.codes and value != self.last_target:
            return False
        if value in self.values and len(self.values) >= RUN_LEAD:
            return True
        values = columns((event.x for event in self.neighbours), [name]).get(name, [])
        return bool(values) and is_among(value, values, _band.reach(limits.features[name]) / WILD)

    def at_the_level_of(self, event: Event, limits: Limits) -> list[Event]:
        """The run's events, if an admitted target shows that their level is now expected."""
        if limits.target_excess(event) <= 1 or not self.neighbours:
            return []
        near = _ERRATIC * abs(event.y - limits.target[1])
        like = [other for other in self.neighbours if abs(other.y - event.y) < near]
        events = (self.events or like) if self.neighbours[-1] in like else ()
        return [other for other in events if not limits.wild(other.x)]

    def real_events(self, limits: Limits) -> list[Event]:
        """A few faults in a row are like their neighbours, but not like the whole run."""
        wild = {event: limits.wild(event.x) for event in self.events}
        found = columns((event.x for event in wild), set().union(*wild.values()))
        bands = {name: _band.of_unjudged(values) for name, values in found.items()}
        return [
            event
            for event, values in wild.items()
            if all(_band.excess(bands[name], value) <= WILD for name, value in values.items())
        ]

    def ordinary(self, limits: Limits) -> None:
        self.lead, self.in_a_row = self.lead - 1, 0
        if not self.lead and self.values:
            self._count_occasion(limits)

    def suspect(self, event: Event, place: int, limits: Limits, is_stuck: bool) -> list[Event]:
        """Take a suspect at a `place` among the judged events, and return those that now join."""
        ordinary, self.latest = max(0, place - self.latest - 1), place
        self.length = self.length + ordinary + 1 if self.lead else 0
        self.evidence = max(0.0, self.evidence - ordinary / (PATIENCE if self.stuck_at else 2))
        self.onset = self.onset if self.lead else event.index
        # A streak of wrong labels has already had to show that it is one.
        is_streak = event.suspicion == "label"
        self.lead = FULL_LEAD if is_streak else min(self.lead + 1, FULL_LEAD)
        self.in_a_row += 1
        if limits.target_excess(event) > 1:
            self._note_value(event.y, limits.target)
        if is_stuck and not self._believes(event.y):
            if self.lead >= RUN_LEAD:  # One repeat may be chance.
                others = [other for other in self.neighbours if other.y != event.y]
                self.neighbours = collections.deque(others, self.neighbours.maxlen)
            return []
        self.neighbours.append(event)
        if not (self.events or is_streak) and min(self.lead, len(self.neighbours)) < RUN_LEAD:
            return []
        after = self.events[-1].index if self.events else -1
        waiting = [other for other in self.neighbours if other.index > after]
        joining = [other for other in waiting if self._is_like_its_neighbours(other, limits)]
        for member in joining:
            self._join(member, limits)
        return joining

    def _note_value(self, target: float, band: Band) -> None:
        if not self.values:
            self.is_ramp = _band.excess(band, target) <= WILD
        elif abs(step := target - self.values[-1]) > _band.reach(band):
            self.is_ramp &= (step > 0) == (self.values[-1] > band[1])
        if target in self.values:
            self.values.remove(target)
        self.values.append(target)

    def _believes(self, target: float) -> bool:
        """Weigh a stuck target. With a share of the evidence, it is a level like any other."""
        if target != self.stuck_at:
            if self.last_target is not None or self.lead < RUN_LEAD:
                return False
            self.evidence, self.stuck_at = 0.0, target
        self.evidence += PATIENCE ** (-4 if _band.is_like_a_code(target) else -3)
        return self.evidence >= self.wait / FULL_LEAD

    def _count_occasion(self, limits: Limits) -> None:
        """Real extremes come back in runs. Scattered faults mostly come alone, and junk goes wild
        on both sides. A heater comes back to its full power, and that stretch then counts."""
        centre, farthest = (
            limits.target[1],
            max(_band.excess(limits.target, v) for v in self.values),
        )
        is_junk = farthest > WILD and min(self.values) < centre < max(self.values)
        if is_junk or not (self.events or self.stuck_at in self.values):
            self.evidence = max(0.0, self.evidence - self.wait / FULL_LEAD)
        elif self.stuck_at is None:
            self.evidence += max(0.0, 2 * self.wait / FULL_LEAD - len(self.events))
        elif not _band.is_like_a_code(self.stuck_at):
            self.evidence += min(self.length, self.wait / 2)

    def _is_like_its_neighbours(self, event: Event, limits: Limits) -> bool:
        """A fault inside a run stays out of it."""
        if not all(self.has_seen(name, v, limits) for name, v in limits.wild(event.x).items()):
            return False
        if limits.has_quantities and limits.target_of(event) is None:  # Only its score has a size.
            scores = [other.score for other in self.neighbours]
            return _band.excess(_band.of_unjudged(scores), event.score) <= WILD
        return limits.target_excess(event) <= 1 or is_among(
            event.y, [other.y for other in self.neighbours], _band.reach(limits.target)
        )

    def _join(self, event: Event, limits: Limits) -> None:
        self.events.append(event)
        if limits.target_excess(event) > 1:
            target, reach = float(event.y), _band.reach(limits.target)
            if self.stuck_at not in (None, target):
                self.evidence, self.stuck_at = 0.0, None
            if self.last_target is not None:
                self.steps += abs(target - self.last_target) / reach
                self.distance += abs(target - limits.target[1]) / reach
                self.count += 1
            self.last_target = target
        is_steady = event.suspicion != "feature" and not self.is_erratic
        self.evidence += 1.0 if is_steady else self.wait / self.longest_wait


def is_among(value: float, values: Collection[float], least_reach: float) -> bool:
    band = _band.of_unjudged(values)
    return _band.excess(band, value) <= 1 or abs(value - band[1]) <= least_reach
