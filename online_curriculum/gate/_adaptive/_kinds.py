"""Tells a rare kind of event from scattered faults, so that it is not locked out.

Faults strike anywhere. A shop with ten times the sales, a day off, or a class with extreme readings
gives suspects with like targets, in a stretch of one feature where no other event goes.
A nightly job gives them at the same time of each day, and a billing run on one day of each month.
"""

from __future__ import annotations

import collections
import datetime
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from dateutil.relativedelta import relativedelta

from online_curriculum._soundness import moment_in, number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._limits import MEMORY, Features, Limits
from online_curriculum.gate._adaptive._run import RUN_LEAD
from online_curriculum.gate._records import Event, own
from online_curriculum.gate._settings import ENOUGH

# A kind is believed if random faults would show its pattern with less than this chance.
_CHANCE = 1e-7
_DAY_MINUTES = 24 * 60

_Place = tuple[float, str]
# Its features, its target, and the features of the ordinary event before it.
_Suspect = tuple[Features, Any, Features]
_Test = Callable[[Any], bool]


def _like(y: Any, limits: Limits) -> _Test:
    """The same class, or a number on the same side of the centre and from half to twice as far."""
    if not limits.has_quantities or number(y) is None:
        return lambda other: bool(other == y)
    centre = limits.target[1]
    low, high = sorted((centre + (y - centre) / 2, centre + (y - centre) * 2))
    return lambda other: (
        (type(other) is float or number(other) is not None) and low <= other <= high
    )


def _place(x: Features, name: Hashable) -> _Place:
    """Orders numbers and categories alike. An absent feature is at 0."""
    value = x.get(name)
    if type(value) is float:
        return value, ""
    return (0.0, value) if isinstance(value, str) else (number(value) or float(value is True), "")


def _minute(moment: datetime.datetime) -> int:
    """By its own clock."""
    return (24 * moment.toordinal() + moment.hour) * 60 + moment.minute


def _earlier_minutes(moment: datetime.datetime) -> Iterator[list[int]]:
    """For each season, the same point in its last two cycles.

    A date may go with the same date of other months, or be the last day of each.
    """
    for days in (1, 7):
        yield [_minute(moment) - n * days * _DAY_MINUTES for n in (1, 2)]
    if moment.year > datetime.MINYEAR + 1 and moment.date() < datetime.date.max:
        for months, days in itertools.product((1, 12), (0, 1)):
            day = moment + datetime.timedelta(days)
            shifted = (day - relativedelta(months=n * months) for n in (1, 2))
            yield [_minute(then) - days * _DAY_MINUTES for then in shifted]


def _is_repeated(event: Event, limits: Limits) -> bool:
    """An effect varies with its cause, so one exact value is a fault, unless a flag marks it."""
    return limits.target_of(event) is not None and limits.repeats.is_repeated(event.y)


def _may_be_an_effect(event: Event, limits: Limits) -> bool:
    return limits.target_excess(event) <= _band.WILD**2 and not _band.is_code(event.y)


def _jumps(x: Features, name: Hashable, latest: Iterator[tuple[Features, Any]]) -> bool:
    """Whether a feature has gone further from the latest events than they are from each other."""
    (value, text), low, high = _place(x, name), math.inf, -math.inf
    for other, _ in latest:
        theirs, their_text = _place(other, name)
        low, high = theirs if theirs < low else low, theirs if theirs > high else high
        if text == their_text and 2 * low - high <= value <= 2 * high - low:
            return False
    return True


class Kinds(Part):
    stored_as = "kinds"

    def __init__(self) -> None:
        # One suspect from each occasion, so that a burst counts once.
        self.suspects: collections.deque[_Suspect] = collections.deque(maxlen=ENOUGH)
        self.count = 0
        # The features that jumped with the first target of the present run.
        self.marks: list[Hashable] = []
        # A feature, its stretch, and a target of that kind, or None if any will do.
        self.known: collections.deque[tuple[Hashable, _Place, _Place, Any]] = collections.deque(
            maxlen=ENOUGH
        )
        # By their minute, the index and the target of the latest events that were far off.
        self.times: dict[int, tuple[int, float]] = {}

    def note_time(self, event: Event) -> None:
        if (moment := moment_in(event.x)) and not _band.is_code(event.y):
            self.times[_minute(moment)] = event.index, event.y
            if len(self.times) > MEMORY:
                del self.times[next(iter(self.times))]

    def recurs(self, event: Event, before: int) -> bool:
        """Whether a season's last two cycles, at this point, foretell it better than the model."""
        if not self.times or (moment := moment_in(event.x)) is None:
            return False
        pasts = (map(self.times.get, minutes) for minutes in _earlier_minutes(moment))
        return any(
            all(
                then and then[0] < before and abs(then[1] - event.y) < event.score / 2
                for then in past
            )
            for past in pasts
        )

    def explain(self, event: Event, limits: Limits, is_stuck: bool = False) -> bool:
        is_stuck = is_stuck or _is_repeated(event, limits)
        for name, low, high, y in self.known if isinstance(event.x, dict) else ():
            if not low < _place(event.x, name) < high:
                continue
            if y is not None and (y == event.y if is_stuck else _like(y, limits)(event.y)):
                return True
            # A cause explains any effect, but only for as long as it is rare.
            if y is None and not is_stuck and _may_be_an_effect(event, limits):
                return limits.typical([name]).get(name, math.inf) <= low[0]
        return False

    def discover(self, event: Event, earlier: int, limits: Limits, is_stuck: bool = False) -> bool:
        """Take a suspect that follows so many `earlier` ones, and say whether it shows a kind."""
        if not (limits.xs and isinstance(x := event.x, dict)):
            return False
        is_like, (before, y_before) = _like(event.y, limits), next(limits.latest())
        if is_like(y_before):  # The target then goes with the period, and not the feature.
            return False
        is_stuck = is_stuck or _is_repeated(event, limits)
        # Sensors often stick together, so for a stuck target only a switch counts.
        names = [name for name in x if not is_stuck or self._is_a_switch(event, name)]
        is_far = limits.target_excess(event) > 1
        marks = [n for n in names if is_far and (not earlier or n in self.marks)]
        # They share the latest events, whose features may have to be made from a table.
        shared = zip(marks, itertools.tee(limits.latest(), len(marks)), strict=True)
        self.marks = [name for name, xs in shared if _jumps(x, name, xs) and limits.reads(name)]
        if is_far and not (earlier or is_stuck) and self._has_found_cause(event, limits):
            return True
        if limits.has_quantities:
            usual = 0 if is_far else sum(map(is_like, limits.ys))
        else:
            usual = limits.ys.count(event.y)
        # A run is one occasion, unless a feature jumped with its target or its class is new.
        if earlier and not self.marks and (usual or limits.has_quantities):
            if earlier > 1 or not self.suspects:
                return False
            self.suspects.pop()  # Keep the run's second event, whose lags have moved too.
        self.suspects.append((own(x), event.y, before))
        self.count += 1
        # Searching is slow, so where suspects are common only some of them start a search.
        if not self.marks and self.count > ENOUGH and self.count % RUN_LEAD:
            return False
        members = [suspect for suspect in self.suspects if is_like(suspect[1])]
        share = max(usual / len(limits.ys), len(members) / (len(limits.xs) + len(self.suspects)))
        count = RUN_LEAD if self.marks else math.ceil(math.log(_CHANCE, share or _CHANCE))
        for name in (self.marks or names) if len(members) >= count else ():
            if (gap := self._gap(name, members[-count:], is_like, limits)) and limits.reads(name):
                if self.is_too_late(event, limits):
                    return False
                self.known.append((name, *gap, event.y))
                # A feature that is wild in only some of them is no part of the kind.
                xs = [limits.outside(x) for x, _, _ in members[-count:]]
                own_names = set(xs[0]).intersection(*xs) | {name}
                limits.cover({n: x[n] for n in x if n in own_names} for x in xs)
                return True
        return False

    def _is_a_switch(self, event: Event, name: Hashable) -> bool:
        """Whether a feature is a flag or a category, or is a live reading that stays at one level
        whenever this exact target comes, as a heater's voltage does at full power."""
        if (value := number(event.x[name])) is None or value in (0, 1):
            return True
        earlier = [number(x.get(name)) or 0.0 for x, y, _ in self.suspects if y == event.y]
        return all(0 < abs(other - value) < _band.TAIL * abs(value) for other in earlier)

    def is_too_late(self, event: Event, limits: Limits) -> bool:
        """A regressor takes a wild value soon or never: the longer a scaler goes without such
        values, the larger it makes the first ones, until a linear model diverges on them."""
        if not (limits.has_quantities and (names := limits.wild(event.x).keys())):
            return False
        return RUN_LEAD * sum(names <= limits.wild(x).keys() for x, _, _ in self.suspects) > ENOUGH

    def _has_found_cause(self, event: Event, limits: Limits) -> bool:
        """Whether one measurement has leapt up with the target, as rain does with a river."""
        if not limits.strays:
            return False
        wild = limits.wild(event.x)
        # One that has only lately been anything but 0 has no scale yet to be wild by.
        strays = limits.typical([name for name, _ in limits.strays])
        woken = [name for name in strays if strays[name] == 0 and number(event.x.get(name))]
        if len(names := {*wild, *woken}) != 1 or not _may_be_an_effect(event, limits):
            return False
        [name] = names
        value = event.x[name]
        highest = (0.0, "") if woken else max(_place(x, name) for x, _ in limits.latest())
        is_reading = max(highest[0], 0) < value != 1 and not _band.is_code(value)
        # A wild target may be a fault that comes with the cause. A second shows if they vary.
        # A nearer one is learned at once, since a scaler that misses it makes the next too large.
        is_effect = limits.target_excess(event) <= _band.WILD or any(
            y != event.y and _place(x, name) > highest for x, y, _ in self.suspects
        )
        if not (is_reading and is_effect) or self.is_too_late(event, limits):
            return False
        self.known.append((name, highest, (math.inf, ""), None))
        limits.cover([event.x])
        return True

    def _gap(
        self, name: Hashable, members: list[_Suspect], is_like: _Test, limits: Limits
    ) -> tuple[_Place, _Place] | None:
        """The stretch of a feature around `members`, if no unlike event is among them."""

        def others() -> Iterator[_Place]:
            for _, _, before in members:  # In a slow feature, these are side by side with them.
                yield _place(before, name)
            for x, y, *_ in itertools.chain(self.suspects, limits.latest()):
                if not is_like(y):
                    yield _place(x, name)

        places = [_place(member[0], name) for member in members]
        low, high = min(places), max(places)
        if low[1] != high[1]:  # Categories have no order.
            return None
        # Junk in a whole row is outside the band too, but with all sorts of targets.
        if band := limits.features.get(name):
            if low[0] > band[2]:
                low, high = (math.nextafter(band[2], math.inf), ""), (math.inf, "")
            elif high[0] < band[0]:
                low, high = (-math.inf, ""), (band[0], "")
        if any(low <= place <= high for place in others()):
            return None
        below = max((place for place in others() if place < low), default=(-math.inf, ""))
        return below, min((place for place in others() if place > high), default=(math.inf, ""))
