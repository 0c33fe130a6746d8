"""Tells a rare but real kind of event from scattered faults, so that it is not locked out.

Faults strike anywhere. A shop with ten times the sales, a day off, or a class with extreme readings
gives suspects with similar targets, in a stretch of one feature where no other event goes.

An *occasion* is a lone suspect or a whole run of them, so that one burst counts only once.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from online_curriculum._soundness import is_code, number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._memory import Features
from online_curriculum.gate._records import Event, own
from online_curriculum.gate._settings import ENOUGH

# A kind is believed if random faults would show its pattern with less than this chance.
_CHANCE = 1e-7
# If a feature jumped together with the target, so many occasions are enough.
_MARKED_OCCASIONS = 3
# Searching is slow, so where suspects are common only one in so many starts a search.
_SEARCH_EVERY = 3
# A regressor takes a new wild value only within its first so many occasions.
_LATEST_OCCASION = 10

# A feature's value in a form that orders numbers and categories alike.
_Place = tuple[float, str]
# A suspect's features, its target, and the features of the ordinary event before it.
_Suspect = tuple[Features, Any, Features]
_Test = Callable[[Any], bool]


def _place(x: Features, name: Hashable) -> _Place:
    """Where an event lies along a feature. An absent feature is at 0."""
    value = x.get(name)
    if type(value) is float:
        return value, ""
    return (0.0, value) if isinstance(value, str) else (number(value) or float(value is True), "")


def _jumps(x: Features, name: Hashable, latest: Iterator[tuple[Features, Any]]) -> bool:
    """Whether a feature has gone further from the latest events than they are from each other."""
    (value, text), low, high = _place(x, name), math.inf, -math.inf
    for other, _ in latest:
        theirs, their_text = _place(other, name)
        low, high = theirs if theirs < low else low, theirs if theirs > high else high
        if text == their_text and 2 * low - high <= value <= 2 * high - low:
            return False
    return True


class RareKinds(Part):
    """Remembers the latest suspects, and the kinds of event that have been found among them."""

    stored_as = "kinds"

    def __init__(self, limits: Limits) -> None:
        self._memory, self._target, self._features = limits.memory, limits.target, limits.features
        # One suspect from each occasion, so that a burst counts once, and how many there have been.
        self.suspects: collections.deque[_Suspect] = collections.deque(maxlen=ENOUGH)
        self.count = 0
        # The features that jumped together with the first target of the present run.
        self.marks: list[Hashable] = []
        # Each kind: a feature, the ends of its stretch, and a target of that kind or None for any.
        self.known: collections.deque[tuple[Hashable, _Place, _Place, Any]] = collections.deque(
            maxlen=ENOUGH
        )

    def includes(self, event: Event, is_stuck: bool = False) -> bool:
        """Whether an event is of a known kind. A stuck target must be exactly that kind's."""
        if not (self.known and isinstance(event.x, dict)):
            return False
        is_stuck = is_stuck or self._is_repeated(event)
        for name, low, high, y in self.known:
            if not low < _place(event.x, name) < high:
                continue
            if y is not None and (y == event.y if is_stuck else self._like(y)(event.y)):
                return True
            # A cause explains any effect, but only for as long as it is rare.
            if y is None and not is_stuck and self._may_be_an_effect(event):
                return self._features.typical([name]).get(name, math.inf) <= low[0]
        return False

    def discover(self, event: Event, earlier: int, is_stuck: bool = False) -> bool:
        """Note a suspect after `earlier` others in a row. Returns whether it shows a new kind."""
        memory = self._memory
        if not (memory.xs and isinstance(x := event.x, dict)):
            return False
        is_like, (before, y_before) = self._like(event.y), next(memory.latest())
        if is_like(y_before):  # The target then goes with the period, and not with a feature.
            return False
        is_stuck = is_stuck or self._is_repeated(event)
        # Sensors often stick together, so for a stuck target only a switch counts.
        names = [name for name in x if self._is_a_switch(event, name)] if is_stuck else list(x)
        is_far = self._target.excess(event) > 1
        self._mark(x, [name for name in names if is_far and (not earlier or name in self.marks)])
        if is_far and not (earlier or is_stuck) and self._has_found_cause(event):
            return True
        if self._target.are_quantities:
            admitted = 0 if is_far else sum(map(is_like, memory.ys))
        else:
            admitted = memory.ys.count(event.y)
        # A run is one occasion, unless a feature jumped with its target or its class is new.
        if earlier and not self.marks and (admitted or self._target.are_quantities):
            if earlier > 1 or not self.suspects:
                return False
            self.suspects.pop()  # Keep the run's second event, whose lags have moved too.
        self.suspects.append((own(x), event.y, before))
        self.count += 1
        if not self.marks and self.count > ENOUGH and self.count % _SEARCH_EVERY:
            return False
        return self._search(event, self.marks or names, is_like, admitted / len(memory.ys))

    def is_too_late(self, event: Event) -> bool:
        """Whether an event's wild features have been kept from a regressor too often to let in now.

        The longer a scaler goes without such values, the larger it makes the first ones, until a
        linear model diverges on them.
        """
        wild = self._features.wild
        if not (self._target.are_quantities and (names := wild(event.x).keys())):
            return False
        return sum(names <= wild(x).keys() for x, _, _ in self.suspects) > _LATEST_OCCASION

    def _mark(self, x: Features, names: list[Hashable]) -> None:
        """Note those of these features that have jumped."""
        # They share the latest events, whose features may have to be made from a table.
        shared = zip(names, itertools.tee(self._memory.latest(), len(names)), strict=True)
        self.marks = [n for n, xs in shared if _jumps(x, n, xs) and self._features.is_read(n)]

    def _search(self, event: Event, names: list[Hashable], is_like: _Test, share: float) -> bool:
        """Look for a feature that sets apart the suspects like `event`, and note their kind.

        `share` is that of such targets among the admitted events.
        """
        members = [suspect for suspect in self.suspects if is_like(suspect[1])]
        share = max(share, len(members) / (len(self._memory.xs) + len(self.suspects)))
        needed = _MARKED_OCCASIONS if self.marks else math.ceil(math.log(_CHANCE, share or _CHANCE))
        if len(members) < needed:
            return False
        for name in names:
            stretch = self._stretch(name, members[-needed:], is_like)
            if not (stretch and self._features.is_read(name)):
                continue
            if self.is_too_late(event):
                return False
            self.known.append((name, *stretch, event.y))
            # A feature that is wild in only some of them is no part of the kind.
            xs = [self._features.outside(x) for x, _, _ in members[-needed:]]
            own_names = set(xs[0]).intersection(*xs) | {name}
            self._features.cover({n: x[n] for n in x if n in own_names} for x in xs)
            return True
        return False

    def _stretch(
        self, name: Hashable, members: list[_Suspect], is_like: _Test
    ) -> tuple[_Place, _Place] | None:
        """The stretch of a feature around `members`, if no unlike event lies among them."""

        def others() -> Iterator[_Place]:
            for _, _, before in members:  # In a slow feature, these are side by side with them.
                yield _place(before, name)
            for x, y, *_ in itertools.chain(self.suspects, self._memory.latest()):
                if not is_like(y):
                    yield _place(x, name)

        places = [_place(member[0], name) for member in members]
        low, high = min(places), max(places)
        if low[1] != high[1]:  # Categories have no order.
            return None
        # Junk in a whole row is outside the band too, but with all sorts of targets.
        if band := self._features.bands.get(name):
            if low[0] > band[2]:
                low, high = (math.nextafter(band[2], math.inf), ""), (math.inf, "")
            elif high[0] < band[0]:
                low, high = (-math.inf, ""), (band[0], "")
        for place in others():
            if low <= place <= high:
                return None
        below = max((place for place in others() if place < low), default=(-math.inf, ""))
        return below, min((place for place in others() if place > high), default=(math.inf, ""))

    def _has_found_cause(self, event: Event) -> bool:
        """Whether one measurement has leapt up with the target, as rain does with a river. If so,
        that is now a kind with any target."""
        features = self._features
        if not features.strays:
            return False
        # One that has only lately been anything but 0 has no scale yet to be wild by.
        strays = features.typical([name for name, _ in features.strays])
        woken = [name for name in strays if strays[name] == 0 and number(event.x.get(name))]
        if len(names := {*features.wild(event.x), *woken}) != 1:
            return False
        [name] = names
        value = event.x[name]
        highest = (0.0, "") if woken else max(_place(x, name) for x, _ in self._memory.latest())
        is_reading = max(highest[0], 0) < value != 1 and not is_code(value)
        # A wild target may be a fault that comes with the cause. A second shows if they vary.
        # A nearer one is learned at once, since a scaler that misses it makes the next too large.
        is_effect = self._target.excess(event) <= _band.WILD or any(
            y != event.y and _place(x, name) > highest for x, y, _ in self.suspects
        )
        if not (is_reading and is_effect and self._may_be_an_effect(event)):
            return False
        if self.is_too_late(event):
            return False
        self.known.append((name, highest, (math.inf, ""), None))
        features.cover([event.x])
        return True

    def _like(self, y: Any) -> _Test:
        """A test for targets like `y`: the same class, or a number on the same side of the centre
        and from half to twice as far."""
        if not self._target.are_quantities or number(y) is None:
            return lambda other: bool(other == y)
        centre = self._target.band[1]
        low, high = sorted((centre + (y - centre) / 2, centre + (y - centre) * 2))
        return lambda other: (
            (type(other) is float or number(other) is not None) and low <= other <= high
        )

    def _is_repeated(self, event: Event) -> bool:
        """Whether the target is one exact value that keeps coming. A real effect would vary."""
        target = self._target
        return target.value_of(event) is not None and target.stuck_values.is_repeated(event.y)

    def _may_be_an_effect(self, event: Event) -> bool:
        """Whether a target could have a real cause: it is no code, and not absurdly far out."""
        return self._target.excess(event) <= _band.WILD**2 and not is_code(event.y)

    def _is_a_switch(self, event: Event, name: Hashable) -> bool:
        """Whether a feature is a flag or a category, or is a live reading that stays at one level
        whenever this exact target comes, as a heater's voltage does at full power."""
        if (value := number(event.x[name])) is None or value in (0, 1):
            return True
        earlier = [number(x.get(name)) or 0.0 for x, y, _ in self.suspects if y == event.y]
        return all(0 < abs(other - value) < _band.TAIL * abs(value) for other in earlier)
