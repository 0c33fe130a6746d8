"""Tells a rare kind of event from scattered faults, so that it is not locked out.

Faults strike anywhere. A shop with ten times the sales, a day off, or a class with extreme readings
gives suspects with like targets, in a stretch of one feature where no other event goes.
"""

from __future__ import annotations

import collections
import itertools
import math
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from online_curriculum._soundness import number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._limits import Features, Limits
from online_curriculum.gate._records import Event, own

# A kind is believed if random faults would show its pattern with less than this chance.
_CHANCE = 1e-7
# How many suspects and kinds are kept: enough to show a kind for a class of half the events.
_MEMORY = 32

# So many are enough if a feature jumps with the target. The longer a scaler goes without such
# values, the larger it makes the first ones, until a linear model diverges on them.
_MARKED = 3
_LAST = chr(sys.maxunicode)

_Place = tuple[float, str]
_Suspect = tuple[Features, Any, Features]
_Test = Callable[[Any], bool]


def _place(x: Features, name: Hashable) -> _Place:
    """Orders numbers and categories alike. An absent feature is at 0."""
    value = x.get(name)
    if type(value) is float:
        return value, ""
    return (0.0, value) if isinstance(value, str) else (number(value) or float(value is True), "")


def _is_mingled(name: Hashable, members: list[_Suspect]) -> bool:
    """A quick way to rule a gap out: an event just before one of them lies among them."""
    low, high = math.inf, -math.inf
    for x, _, _ in members:
        if type(value := x.get(name)) is not float:
            return False
        low, high = value if value < low else low, value if value > high else high
    for _, _, before in members:
        if type(value := before.get(name)) is float and low <= value <= high:
            return True
    return False


class Kinds(Part):
    stored_as = "kinds"

    def __init__(self) -> None:
        # One suspect from each occasion, so that a burst counts once, and the event before it: in
        # a slow feature, those two are side by side.
        self.suspects: collections.deque[_Suspect] = collections.deque(maxlen=_MEMORY)
        self.count = 0
        # The features that jumped with the first target of the present run.
        self.marks: list[Hashable] = []
        self.known: collections.deque[tuple[Hashable, _Place, _Place, Any]] = collections.deque(
            maxlen=_MEMORY
        )

    def explain(self, event: Event, limits: Limits) -> bool:
        if not self.known:
            return False
        return isinstance(event.x, dict) and any(
            low < _place(event.x, name) < high and self._like(y, limits)(event.y)
            for name, low, high, y in self.known
        )

    def discover(self, event: Event, streak: int, limits: Limits, by_flags: bool) -> bool:
        """Take the `streak`th suspect in a row, and say whether it shows a new kind.

        Sensors often stick together, so for a stuck target only a flag or a category counts.
        """
        if not (limits.recent and isinstance(event.x, dict)):
            return False
        is_like, (before, y_before) = self._like(event.y, limits), limits.latest
        is_far = limits.target_excess(event) > 1
        # A far target is like no ordinary one, which spares a count.
        usual = 0 if is_far else sum(is_like(y) for _, y in limits.recent)
        if is_like(y_before):  # The target then goes with the period, and not the feature.
            return False
        if streak == 1:
            self.marks = limits.jumps(event.x, before) if is_far else []
        elif self.marks:
            self.marks = [name for name in limits.jumps(event.x, before) if name in self.marks]
        # A run is one occasion, unless a feature jumped with its target or its class is new.
        if streak > 1 and not self.marks and (usual or limits.has_quantities):
            if streak > 2 or not self.suspects:
                return False
            self.suspects.pop()  # Keep the run's second event, whose lags have moved too.
        self.suspects.append((own(event.x), event.y, before))
        self.count += 1
        # Searching is slow, so where suspects are common it waits for a few new ones.
        if self.count > _MEMORY and self.count % _MARKED and not self.marks:
            return False
        like = [suspect for suspect in self.suspects if is_like(suspect[1])]
        share = (usual + len(like)) / (len(limits.recent) + len(self.suspects) + 1)
        needed = math.ceil(math.log(_CHANCE) / math.log(share)) if like else 1
        count = _MARKED if self.marks else needed
        members = like[-count:]
        for name in (self.marks or event.x) if len(like) >= count else ():
            if by_flags and number(event.x[name]) not in (None, 0, 1):
                continue
            if not _is_mingled(name, members) and (
                gap := self._gap(name, members, is_like, limits)
            ):
                if self.is_too_late(event, limits):
                    return False
                self.known.append((name, *gap, event.y))
                limits.cover(x for x, *_ in members)
                return True
        return False

    def is_too_late(self, event: Event, limits: Limits) -> bool:
        """A regressor takes a wild value soon or never, for the reason given at `_MARKED`."""
        if not (limits.has_quantities and (names := limits.wild(event.x).keys())):
            return False
        return sum(names <= limits.wild(x).keys() for x, *_ in self.suspects) > _MEMORY // _MARKED

    def _gap(
        self, name: Hashable, members: list[_Suspect], is_like: _Test, limits: Limits
    ) -> tuple[_Place, _Place] | None:
        """The stretch of a feature around `members`, if no unlike event is among them."""

        def others() -> Iterator[_Place]:
            for _, _, before in members:
                yield _place(before, name)
            for x, y, *_ in itertools.chain(self.suspects, limits.events()):
                if isinstance(x, dict) and not (is_like(y) or is_in_step(x, y)):
                    yield _place(x, name)

        def is_in_step(x: Features, y: Any) -> bool:
            """Whether the target goes with the size of a wild value, as a flow does with rain."""
            own_x, own_y, _ = members[-1]
            if not (limits.has_quantities and name in limits.wild(x).keys() & self.marks):
                return False
            dose = _band.excess(limits.features[name], x[name])
            own_dose = _band.excess(limits.features[name], own_x[name])
            effect = (y - limits.target[1]) / (own_y - limits.target[1])
            is_opposite = effect < 0 and _band.excess(limits.target, y) > 1
            return (dose - own_dose) * (effect - 1) > 0 and not is_opposite

        places = [_place(member[0], name) for member in members]
        low, high = min(places), max(places)
        # Junk in a whole row is outside the band too, but with all sorts of targets.
        if band := limits.features.get(name):
            if low[0] > band[2]:
                low, high = (band[2], _LAST), (math.inf, "")
            elif high[0] < band[0]:
                low, high = (-math.inf, _LAST), (band[0], "")
        for place in others():
            if low <= place <= high:
                return None
        below = max((place for place in others() if place < low), default=(-math.inf, ""))
        return below, min((place for place in others() if place > high), default=(math.inf, _LAST))

    def _like(self, y: Any, limits: Limits) -> _Test:
        if not limits.has_quantities or number(y) is None:
            return lambda other: bool(other == y)
        # On the same side of the centre, and from half to twice as far.
        centre = limits.target[1]
        low, high = sorted((centre + (y - centre) / 2, centre + (y - centre) * 2))
        return lambda other: (
            low <= other <= high
            if type(other) is float
            else (value := number(other)) is not None and low <= value <= high
        )
