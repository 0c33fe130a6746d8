"""The bands of the target and of each feature, measured on the events admitted before.

They are plain numbers, which change only when they are measured or the user gives a range.
"""

from __future__ import annotations

import collections
import datetime
import itertools
import math
import operator
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Mapping
from typing import Any

from online_curriculum._soundness import LARGEST, number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import FEW, WILD, Band
from online_curriculum.gate._adaptive._repeats import Repeats
from online_curriculum.gate._records import Event
from online_curriculum.gate._settings import ENOUGH, Range

Features = dict[Hashable, Any]

# In events: enough to show a tail, and to span the swings of a slow series.
MEMORY = 400
# Enough for a median, and few enough to follow a model that learns and to keep for many keys.
LATEST = 100
# One event in so many is kept for longer, up to a number of them, to show how a stream wanders.
_THINNING, _THINNED = 20, 128
# A row can spare one cell in so many, if its column has not been wild for so many rows running.
_WIDE, _LASTING = 30, 3
# Bounds the memory on a stream whose feature names never end.
_MAX_FEATURES = 10_000
# The band of a feature that has not been measured. A 32-bit float can be compared with it.
ANY_VALUE: Band = (-1e38, 0.0, 1e38)


def columns(xs: Iterable[Any], names: Container[Hashable] | None = None) -> dict[Any, list[float]]:
    """The numbers in each feature, or in each of `names`."""
    found = collections.defaultdict(list)
    for x in xs:
        if isinstance(x, dict):
            for name in x if names is None else filter(names.__contains__, x):
                if type(value := x[name]) is float or (value := number(value)) is not None:
                    found[name].append(value)
    return found


def _features(kept: Any) -> Features:
    """A row of a table is kept as the table and its place, until it is asked for."""
    return kept[0][kept[1]] if type(kept) is tuple else kept  # type: ignore[no-any-return]


def _band_of(changes: Iterable[float], ordered: list[float]) -> Band:
    """Without repeats, a series that mostly rests at one value is measured by its others. But a
    level at which it rests is ordinary too."""
    band, tail = _band.of_trusted(changes), int(_band.TAIL * len(ordered))
    return _band.including(band, ordered[tail], ordered[-1 - tail]) if ordered else band


def _final(band: Band, valid: Range | None) -> Band:
    """The user's range if there is one, drawn in so that whatever is inside is safe for a model."""
    low, centre, high = band
    if valid:
        low = -math.inf if valid[0] is None else valid[0]
        high = math.inf if valid[1] is None else valid[1]
    low, high = max(low, -LARGEST), min(high, LARGEST)
    return low, min(max(low, centre), high) if valid else centre, high


class Limits(Part):
    """With many features one is often a little out, so their bands end where values are wild."""

    stored_as = "limits"

    def __init__(self, has_quantities: bool, reads: Callable[[Hashable], bool]) -> None:
        """A classifier's targets are no quantities. `reads` says if the model sees a feature."""
        self.has_quantities, self.reads = has_quantities, reads
        self.target = _band.UNKNOWN
        self.features: dict[Hashable, Band] = {}
        self.repeats = Repeats()
        # The same bands, but each ends before any code for a fault that may come back as a lag.
        self.plain_features: dict[Hashable, Band] = {}
        # No band has ended nearer to 0 than this, so flags and scaled features need no look-up.
        self._clearance = ANY_VALUE[2]
        self.xs: collections.deque[Any] = collections.deque(maxlen=LATEST)
        self.ys: collections.deque[Any] = collections.deque(maxlen=MEMORY)
        self.thinned: collections.deque[tuple[Features, Any]] = collections.deque(maxlen=_THINNED)
        # The targets without their repeats.
        self.targets: collections.deque[float] = collections.deque(maxlen=MEMORY)
        self.last_target: float | None = None
        # 0 if no recent target was negative.
        self.floor = -LARGEST
        # The band of extremes that have kept coming back, and for how many more events it counts.
        self.extremes, self.extremes_left = _band.UNKNOWN, 0
        # The latest features that were outside their bands, and for how long each still counts.
        self.strays: dict[tuple[Hashable, float], int] = {}
        # The features that have been outside their bands since those were last measured.
        self.unmeasured: dict[Hashable, None] = {}
        # The index of the latest wide event, and the index since which each feature has been wild.
        self.wild_at = 0
        self.wild_since: dict[Hashable, int] = {}
        # How often a target has left the band since that was measured.
        self.leaps = 0
        self.valid_target: Range | None = None
        self.valid_features: dict[Hashable, Range] = {}

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"xs": list(map(_features, self.xs))}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._set_bands(self.features)

    def latest(self) -> Iterator[tuple[Features, Any]]:
        """The features and the target of the latest events, newest first."""
        return zip(map(_features, reversed(self.xs)), reversed(self.ys), strict=False)

    def pin(self, target: Range | None, features: dict[Hashable, Range]) -> None:
        """Put the user's ranges in place of the bands. One that is taken away is measured again."""
        was_pinned, freed = self.valid_target, self.valid_features.keys() - features.keys()
        self.valid_target, self.valid_features = target, features
        self._set_bands({name: band for name, band in self.features.items() if name not in freed})
        self.pin_features()
        self._measure_features(freed)
        if target:
            self.set_target(self.target, ())
        elif was_pinned:
            self.measure()

    def pin_features(self) -> None:
        for name, valid in self.valid_features.items():
            self._set_band(name, _final(self.features.get(name, ANY_VALUE), valid))

    def set_target(self, band: Band, values: Collection[float]) -> None:
        self.target = _final(band, self.valid_target)
        self.floor = -LARGEST if self.valid_target or min(values, default=-1) < 0 else 0.0

    def target_of(self, event: Event) -> float | None:
        return number(event.y) if self.has_quantities else None

    def target_excess(self, event: Event) -> float:
        """A stuck value counts as outside the band, wherever it lies."""
        if (target := self.target_of(event)) is None:
            return 0.0
        return max(_band.excess(self.target, target), 2.0 * (target in self.repeats.stuck))

    @property
    def plain_targets(self) -> tuple[float, float]:
        """Between these, a target raises no doubt by its size."""
        (low, _, high), edges = self.target, self.repeats.edges
        return max(low, self.floor, edges[0]), min(high, edges[1])

    def note_target(self, event: Event) -> None:
        target, codes = self.target_of(event), self.repeats.codes
        if target is not None and not self.valid_target:
            self.repeats.note(target, self.target)
            if self.repeats.codes != codes:
                self._set_bands(self.features)

    def fit(self, x: Any) -> bool:
        """Whether every feature is a sound number inside its band."""
        if type(x) is not dict:
            return False
        band_of = self.plain_features.get
        try:
            if self._clearance > 0 and math.hypot(*x.values()) < self._clearance:
                return True
            for name in x:  # Every event comes here, and this form is the quickest.
                low, _, high = band_of(name, ANY_VALUE)
                value = x[name]
                if not (low <= value and value <= high):
                    return False
        except (ArithmeticError, AttributeError, TypeError, ValueError):
            return False
        return True

    def outside(self, x: Any) -> dict[Hashable, float]:
        """The features that are wild, or that have only ever been 0 and now are above it."""
        bands = self.features
        found = () if self.fit(x) else columns([x], bands).items()
        far = {
            name: value
            for name, (value,) in found
            if not bands[name][0] <= value <= bands[name][2] or self._is_echo(name, value)
        }
        return far and {name: value for name, value in far.items() if self.reads(name)}

    def wild(self, x: Any) -> dict[Hashable, float]:
        found = self.outside(x)
        return found and {
            name: value
            for name, value in found.items()
            if _band.excess(self.features[name], value) >= 1 or self._is_echo(name, value)
        }

    def _is_echo(self, name: Hashable, value: float) -> bool:
        """Whether a feature holds the target's code for a fault, as a lag of it does."""
        if value not in self.repeats.codes or name in self.valid_features:
            return False
        # For a flag of -1 or 1, a code of -1 is an ordinary value.
        return 2 * abs(value - self.features[name][1]) > abs(value - self.target[1])

    def faulty(self, x: Any) -> dict[Hashable, float]:
        """The wild features of a new event. A classifier's error cannot show whether one is real,
        so the values must: a tail gives a few, all different, where faults repeat or are many."""
        wild = self.wild(x)
        if self.has_quantities or not wild:
            return wild
        if 2 * len(self.strays) > FEW or self.strays.keys() & wild.items():
            return wild
        farthest = max((_band.excess(self.features[name], wild[name]) for name in wild), default=0)
        return wild if farthest > WILD**2 or any(map(_band.is_code, wild.values())) else {}

    def stand_ins(self, event: Event) -> dict[Hashable, float]:
        """Typical values for the few wild cells of a wide row, so that the rest can be learned.

        A column that stays wild may have changed for good, so it is left to be judged as a run.
        A code for a fault never has.
        """
        if not isinstance(event.x, dict) or len(event.x) < _WIDE:
            return {}
        faulty, before = self.faulty(event.x), self.wild_since
        is_next = event.index == self.wild_at + 1
        self.wild_since = {
            name: before.get(name, event.index) if is_next else event.index for name in faulty
        }
        self.wild_at = event.index
        has_lasted = any(
            event.index - self.wild_since[name] >= _LASTING and not _band.is_code(value)
            for name, value in faulty.items()
        )
        if has_lasted or _WIDE * len(faulty) > len(event.x) or self.target_excess(event) > 1:
            return {}
        self.unmeasured.update(dict.fromkeys(faulty))
        return self.typical(faulty)

    def typical(self, names: Collection[Hashable]) -> dict[Hashable, float]:
        """The medians of those features that have any."""
        found = columns((x for x, _ in itertools.islice(self.latest(), ENOUGH)), names)
        measured = (n for n in names if n in self.features and n not in self.valid_features)
        centres = {name: self.features[name][1] for name in measured}
        return centres | {name: sorted(values)[len(values) // 2] for name, values in found.items()}

    def has_crept(self, target: float) -> bool:
        """Whether `target` is close to the last one admitted, or on its way back. Faults jump."""
        if (last := self.last_target) is None:
            return False
        centre, step = self.target[1], _band.reach(self.target) / 2
        return min(last - step, centre) <= target <= max(last + step, centre)

    def note(self, outside: dict[Hashable, float]) -> None:
        """Take a new event's features that are `outside`. A flag that is raised is no stray."""
        for name, value in outside.items():
            if value == 1 and self.features[name][1:] == (0, 0):
                self.widen(name, (0.0, 0.0, FEW))
            else:
                self.unmeasured[name] = None
                self.strays = dict([*self.strays.items(), ((name, value), MEMORY)][-FEW:])

    def remember(self, event: Event) -> None:
        cells = event.x.items() if isinstance(event.x, dict) else ()
        # Dates are never judged, and would be most of the work of saving a forecaster.
        self.xs.append({name: v for name, v in cells if not isinstance(v, datetime.date)})
        self.ys.append(event.y)
        if (target := self.target_of(event)) is not None and target != self.last_target:
            self.targets.append(target)
            self.last_target = target

    def measure(self, events: int = 0, *, is_in_run: bool = False) -> None:
        """So many `events` have come since the last time."""
        self.extremes_left = max(0, self.extremes_left - events)
        if self.targets:
            places = range(-min(events, len(self.xs)) + _THINNING - 1, 0, _THINNING)
            self.thinned.extend((_features(self.xs[place]), self.ys[place]) for place in places)
            changes = values = sorted(self.targets)
            # Without repeats they are the same floats, which need no second sorting.
            if len(ys := self.ys) != len(changes) or not all(map(operator.is_, ys, self.targets)):
                values = sorted([y for y in ys if type(y) is float or isinstance(y, (float, int))])
            extremes = self.extremes if self.extremes_left else ()
            band = _band_of(changes, values)
            # Where faults are this common, the smaller ones would pass for a tail and widen it.
            if self.leaps > _band.TAIL * events > 0:
                most = _band.including(_band.of_unjudged(values), *self.target)
                band = max(band[0], most[0]), band[1], min(band[2], most[2])
            self.set_target(_band.including(band, *extremes), values[:1])
            codes = self.repeats.codes
            self.repeats.measure(values or changes)
            if self.repeats.codes != codes:
                self._set_bands(self.features)
        self.leaps = 0
        # Measuring is slow. A feature that is new, or has moved, soon shows in the newest event.
        names, self.unmeasured = {*self.unmeasured, *(name for name, _ in self.strays)}, {}
        for name, (value,) in columns(x for x, _ in itertools.islice(self.latest(), 1)).items():
            if name not in self.features or WILD * _band.excess(self.features[name], value) > 1:
                names.add(name)
        # In a run, the few values that get through would widen a band until all of them did.
        self._measure_features(names - self.features.keys() if is_in_run else names)
        self.strays = {stray: left - events for stray, left in self.strays.items() if left > events}

    def accept(self, events: Collection[Event]) -> None:
        """Take `events` as ordinary from now on, and as no less so than what came before."""
        self.thinned.clear()
        for memory in (self.xs, self.ys, self.targets):
            while len(memory) > len(events):
                memory.popleft()
        for event in events:
            self.remember(event)
        self.repeats.forget({event.y for event in events if self.target_of(event) is not None})
        self._set_bands(self.features)
        self.measure()
        self.cover(event.x for event in events)

    def cover(self, xs: Iterable[Any]) -> None:
        """Let no feature of `xs` be wild."""
        for name, values in columns(map(self.outside, xs)).items():
            centre, real = self.features[name][1], set(values) - self.repeats.codes
            self.widen(name, _band.including((centre, centre, centre), *real))

    def widen(self, name: Hashable, usual: Band, values: Collection[float] = ()) -> None:
        """Let a feature's band reach far beyond its `usual` one, and to the end of any heavy tail
        that its `values` show. A calm spell proves nothing, so a band never narrows."""
        if len(self.features) >= _MAX_FEATURES:
            self._set_bands({})
            self.pin_features()
        low, centre, high = usual
        band = centre + WILD * (low - centre), centre, centre + WILD * (high - centre)
        # A reading that has hardly moved so far may still halve or double.
        band = _band.including(band, centre / 2, 2 * centre, *self.features.get(name, ()))
        band = _band.including(band, *_band.heavy_tails(values)) if values else band
        valid = self.valid_features.get(name, None if self.reads(name) else (None, None))
        self._set_band(name, _final(band, valid))

    def start_features(self, xs: Iterable[Any]) -> None:
        """Set the features' bands anew, by events that may hold many faults."""
        self._set_bands({})
        self.pin_features()
        for name, values in columns(xs).items():
            self.widen(name, _band.of_unjudged(values), values)

    def _set_bands(self, bands: dict[Hashable, Band]) -> None:
        self.features, self.plain_features, self._clearance = {}, {}, ANY_VALUE[2]
        for name, band in bands.items():
            self._set_band(name, band)

    def _set_band(self, name: Hashable, band: Band) -> None:
        self.features[name] = low, centre, high = band
        for code in self.repeats.codes:
            if low <= code <= high and self._is_echo(name, code):
                inside = math.nextafter(code, centre)
                low, high = (inside, high) if code < centre else (low, inside)
        self.plain_features[name] = low, centre, high
        self._clearance = min(self._clearance, -low, high)

    def _measure_features(self, names: set[Hashable]) -> None:
        xs = (x for x, _ in self.latest() if not names.isdisjoint(x))
        for name, values in columns(xs if names else (), names).items():
            if len(values) >= FEW:
                changes = [value for value, _ in itertools.groupby(values)]
                self.widen(name, _band_of(changes, sorted(values)), values)
