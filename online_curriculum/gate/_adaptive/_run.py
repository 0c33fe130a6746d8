"""Follows a run of suspects: which of them may be real, and whether the run has ended or lasted.

One sum of evidence decides. A suspect that is like its neighbours adds 1, or less if there is
reason to doubt it, and ordinary events take some away. A run is believed once the sum reaches the
wait. The sum outlives a run, so runs that keep coming back add up and cannot lock the gate.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Container, Hashable

from online_curriculum._soundness import is_code
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import MIN_SAMPLES, WILD
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._memory import columns
from online_curriculum.gate._records import Event

# The balance is how far suspects outnumber other events. From this balance on, they are a run.
MIN_RUN = 3
# At this balance the run is reported, and here it is capped, so that the run's end soon shows.
FULL_RUN = 8
# Each reason to doubt a run makes it last this many times as long before it is believed.
PATIENCE = 5
# Junk moves, from one event to the next, by over this share of its distance from the centre.
_ERRATIC = 0.4


class Run(Part):
    """The present run of suspects, if `balance` is above 0.

    `balance` says whether the run is still going on. `evidence` says whether it has gone on long
    enough to be a real change, which it has on reaching `wait`.
    """

    stored_as = "run"

    def __init__(self, limits: Limits, wait: int, capacity: int) -> None:
        self._memory, self._target, self._features = limits.memory, limits.target, limits.features
        # The stuck target that the evidence is about, if any, and the latest suspect's place.
        self.stuck_at: float | None = None
        self.evidence, self.latest = 0.0, 0
        # The run's members, which are those of its suspects that are like their neighbours.
        self.events: collections.deque[Event] = collections.deque()
        # The latest suspects, members or not, with which each new one is compared.
        self.neighbours: collections.deque[Event] = collections.deque(maxlen=FULL_RUN + 1)
        # The latest different targets outside the band.
        self.values: collections.deque[float] = collections.deque(maxlen=FULL_RUN + 1)
        self.tune(wait, capacity)
        self.end()

    def tune(self, wait: int, capacity: int) -> None:
        self.wait = wait
        self.longest_wait = max(wait, min(PATIENCE * wait, capacity))
        self.events = collections.deque(self.events, maxlen=capacity)

    def forget(self, settled: Container[Event]) -> None:
        """Leave out the events that the user has released or dropped."""
        for events in (self.events, self.neighbours):
            kept = [event for event in events if event not in settled]
            events.clear()
            events.extend(kept)

    def end(self) -> None:
        """Forget the run's events, but keep its evidence for the next run."""
        self.balance = self.in_a_row = self.length = 0
        # The index of the first suspect, and the events that the user has released since.
        self.onset = 0
        self.released: list[Event] = []
        self.events.clear()
        self.neighbours.clear()
        self.values.clear()
        # Of the targets outside the band: the sums of their steps and of their distances.
        self.last_target: float | None = None
        self.steps = self.distance = self.count = 0.0
        # Whether they began near the band and have only moved outward. Junk lands anywhere.
        self.is_ramp = False

    @property
    def has_lasted(self) -> bool:
        """Whether the run is to be believed as a real change."""
        # The evidence of earlier runs is about targets, and must not tip a few wild features.
        return self.evidence >= self.wait and bool(self.count or 2 * len(self.events) > self.wait)

    @property
    def is_erratic(self) -> bool:
        """Whether its targets jump about as junk does."""
        # A few values of junk can be close by chance, so a young run has to be steadier.
        steady = _ERRATIC * self.distance * self.count / (self.count + 2 * FULL_RUN)
        could_harm = self.distance > WILD * self.count or self.count < 2 * FULL_RUN
        return could_harm and not self.is_ramp and self.steps > steady + self.count

    @property
    def is_quiet(self) -> bool:
        """Whether there is no run, but at most a lone suspect that one ordinary event would end."""
        return self.balance <= 1 and not (self.events or self.count)

    def covers(self, event: Event) -> bool:
        """Whether an event has come since the present run began."""
        return bool(self.balance) and event.index >= self.onset

    def is_stuck(self, event: Event) -> bool:
        """Whether a target outside the band is repeated exactly. 0 is a machine at rest."""
        y, target = event.y, self._target
        if target.excess(event) <= 1 or not y:
            return False
        # A rounded reading repeats too, but it also moves a little.
        if any(0 < abs(y - other) <= _band.reach(target.band) for other in self.values):
            return False
        if _band.is_like_a_code(y):
            return y in self.values or y in target.stuck_values.stuck or is_code(y)
        # If the target only ever has a few values, a repeat is no sign of a stuck sensor.
        is_repeat = bool(self.values) and y == self.values[-1]
        return is_repeat and not 0 < len(set(self._memory.changes)) < MIN_SAMPLES

    def has_seen(self, name: Hashable, value: float) -> bool:
        """Whether a wild value of a feature is usual in this run, or a lag of a moving target."""
        if value in self._target.stuck_values.codes and value != self.last_target:
            return False
        if value in self.values and len(self.values) >= MIN_RUN:
            return True
        values = columns((event.x for event in self.neighbours), [name]).get(name, [])
        least_reach = _band.reach(self._features.bands[name]) / WILD
        return bool(values) and is_among(value, values, least_reach)

    def at_the_level_of(self, event: Event) -> list[Event]:
        """The run's events, if an admitted target shows that their level is now expected."""
        if self._target.excess(event) <= 1 or not self.neighbours:
            return []
        near = _ERRATIC * abs(event.y - self._target.band[1])
        like = [other for other in self.neighbours if abs(other.y - event.y) < near]
        events = (self.events or like) if self.neighbours[-1] in like else ()
        return [other for other in events if not self._features.wild(other.x)]

    def real_events(self) -> list[Event]:
        """The members to learn once the run has lasted, which are those like the run as a whole.

        A few faults in a row are like their neighbours, and so have become members too.
        """
        wild = {event: self._features.wild(event.x) for event in self.events}
        found = columns((event.x for event in wild), set().union(*wild.values()))
        bands = {name: _band.of_unjudged(values) for name, values in found.items()}
        return [
            event
            for event, values in wild.items()
            if all(_band.excess(bands[name], value) <= WILD for name, value in values.items())
        ]

    def take_ordinary(self) -> None:
        """Count an event that is no suspect against the run."""
        self.balance, self.in_a_row = self.balance - 1, 0
        if not self.balance and self.values:
            self._count_occasion()

    def take_suspect(self, event: Event, place: int, is_stuck: bool) -> list[Event]:
        """Take a suspect at a `place` among the judged events, and return the new members."""
        ordinary, self.latest = max(0, place - self.latest - 1), place
        self.length = self.length + ordinary + 1 if self.balance else 0
        self.evidence = max(0.0, self.evidence - ordinary / (PATIENCE if self.stuck_at else 2))
        self.onset = self.onset if self.balance else event.index
        # A streak of wrong labels has already had to show that it is one.
        is_streak = event.suspicion == "label"
        self.balance = FULL_RUN if is_streak else min(self.balance + 1, FULL_RUN)
        self.in_a_row += 1
        if self._target.excess(event) > 1:
            self._note_value(event.y)
        if is_stuck and not self._believes(event.y):
            if self.balance >= MIN_RUN:  # One repeat may be chance.
                others = [other for other in self.neighbours if other.y != event.y]
                self.neighbours = collections.deque(others, self.neighbours.maxlen)
            return []
        self.neighbours.append(event)
        if not (self.events or is_streak) and min(self.balance, len(self.neighbours)) < MIN_RUN:
            return []
        after = self.events[-1].index if self.events else -1
        waiting = [other for other in self.neighbours if other.index > after]
        joining = list(filter(self._is_like_its_neighbours, waiting))
        for member in joining:
            self._join(member)
        return joining

    def _note_value(self, target: float) -> None:
        """Keep a target that is outside the band, and see whether the run is still a ramp."""
        band = self._target.band
        if not self.values:
            self.is_ramp = _band.excess(band, target) <= WILD
        elif abs(step := target - self.values[-1]) > _band.reach(band):
            self.is_ramp &= (step > 0) == (self.values[-1] > band[1])
        if target in self.values:
            self.values.remove(target)
        self.values.append(target)

    def _believes(self, target: float) -> bool:
        """Add a stuck target's small evidence, and say whether it now counts as a real level."""
        if target != self.stuck_at:
            if self.last_target is not None or self.balance < MIN_RUN:
                return False
            self.evidence, self.stuck_at = 0.0, target
        self.evidence += PATIENCE ** (-4 if _band.is_like_a_code(target) else -3)
        return self.evidence >= self.wait / FULL_RUN

    def _count_occasion(self) -> None:
        """Adjust the evidence that a run which has just ended leaves to the next one.

        Real extremes come back in runs. Scattered faults mostly come alone, and junk goes wild on
        both sides. A heater comes back to its full power, and that stretch then counts.
        """
        band, lowest, highest = self._target.band, min(self.values), max(self.values)
        is_junk = lowest < band[1] < highest and (
            max(_band.excess(band, lowest), _band.excess(band, highest)) > WILD
        )
        if is_junk or not (self.events or self.stuck_at in self.values):
            self.evidence = max(0.0, self.evidence - self.wait / FULL_RUN)
        elif self.stuck_at is None:
            self.evidence += max(0.0, 2 * self.wait / FULL_RUN - len(self.events))
        elif not _band.is_like_a_code(self.stuck_at):
            self.evidence += min(self.length, self.wait / 2)

    def _is_like_its_neighbours(self, event: Event) -> bool:
        """Whether a suspect is like those around it. A fault inside a run is not."""
        target = self._target
        if not all(self.has_seen(*cell) for cell in self._features.wild(event.x).items()):
            return False
        if target.are_quantities and target.value_of(event) is None:  # Only its score has a size.
            scores = [other.score for other in self.neighbours]
            return _band.excess(_band.of_unjudged(scores), event.score) <= WILD
        return target.excess(event) <= 1 or is_among(
            event.y, [other.y for other in self.neighbours], _band.reach(target.band)
        )

    def _join(self, event: Event) -> None:
        """Make a suspect a member, and add its evidence."""
        self.events.append(event)
        if self._target.excess(event) > 1:
            target, band = float(event.y), self._target.band
            if self.stuck_at not in (None, target):
                self.evidence, self.stuck_at = 0.0, None
            if self.last_target is not None:
                self.steps += abs(target - self.last_target) / _band.reach(band)
                self.distance += abs(target - band[1]) / _band.reach(band)
                self.count += 1
            self.last_target = target
        is_steady = event.suspicion != "feature" and not self.is_erratic
        self.evidence += 1.0 if is_steady else self.wait / self.longest_wait


def is_among(value: float, values: Collection[float], least_reach: float) -> bool:
    """Whether a value is inside the band of some others, or within `least_reach` of its centre."""
    band = _band.of_unjudged(values)
    return _band.excess(band, value) <= 1 or abs(value - band[1]) <= least_reach
