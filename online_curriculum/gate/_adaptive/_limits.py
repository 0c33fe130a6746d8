"""The limits of an ordinary event, measured on the events admitted before it.

They are plain numbers, which change only when they are measured or the user gives a range.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import math
import operator
from collections.abc import Collection, Container, Hashable, Iterable, Iterator, Sequence
from typing import Any

from online_curriculum import _soundness
from online_curriculum._soundness import number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import Band
from online_curriculum.gate._records import Event, own
from online_curriculum.gate._rule import FeatureTable
from online_curriculum.gate._settings import Range

Features = dict[Hashable, Any]

# In events: enough to show a tail, and to span the swings of a slow series.
MEMORY = 400
# With many features one is often a little out, so only this excess counts: 25 normal deviations.
WILD_FEATURE = 7.5
# A reading that has hardly moved so far may still move by this share of its size.
_LEAST_REACH = 0.1
# Bounds the memory on a stream whose feature names never end.
_MAX_FEATURES = 10_000


def columns(xs: Iterable[Any], names: Container[Hashable] | None = None) -> dict[Any, list[float]]:
    """The numbers in each feature, or in each of `names`."""
    found = collections.defaultdict(list)
    for x in xs:
        if isinstance(x, dict):
            for name in x if names is None else filter(names.__contains__, x):
                if type(value := x[name]) is float or (value := number(value)) is not None:
                    found[name].append(value)
        elif type(x) is FeatureTable:
            for place, name in enumerate(x.names):
                if names is None or name in names:
                    found[name] += x.values[:, place].tolist()
    return found


def _band_of(changes: list[float], values: list[float]) -> Band:
    """Without repeats, a series that mostly rests at one value is measured by its others. But a
    level at which it rests is ordinary too."""
    if changes == values:
        changes.sort()
        values[:] = changes
    values.sort()
    eighth = len(values) // 8
    band = _band.of_trusted(changes)
    return _band.including(band, values[eighth], values[-1 - eighth]) if values else band


def _count_of_median(ordered: list[float]) -> int:
    median = ordered[len(ordered) // 2]
    return bisect.bisect_right(ordered, median) - bisect.bisect_left(ordered, median)


def _final(band: Band, valid: Range | None) -> Band:
    """The user's range if there is one, drawn in so that whatever is inside is safe for a model."""
    low, centre, high = band
    if valid:
        low = -math.inf if valid[0] is None else valid[0]
        high = math.inf if valid[1] is None else valid[1]
    low, high = max(low, -_soundness.LARGEST), min(high, _soundness.LARGEST)
    return low, min(max(low, centre), high) if valid else centre, high


class Limits(Part):
    """A classifier's targets are no quantities. Nothing is known of a score of the user's own, so
    that gets a band too."""

    stored_as = "limits"

    def __init__(self, has_quantities: bool, has_own_score: bool) -> None:
        self.has_quantities = has_quantities
        self.has_own_score = has_own_score
        self.target = self.score = _band.UNKNOWN
        self.features: dict[Hashable, Band] = {}
        # Several in a row may share a `FeatureTable` for features. `events` has dictionaries.
        self.recent: collections.deque[tuple[Any, Any]] = collections.deque(maxlen=MEMORY)
        self.targets: collections.deque[float] = collections.deque(maxlen=MEMORY)
        self.last_target: float | None = None
        # Measuring is slow, so a feature is measured only once a value has left its band.
        self.unmeasured: dict[Hashable, None] = {}
        self.valid_target: Range | None = None
        self.valid_features: dict[Hashable, Range] = {}

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"recent": collections.deque(self.events(), MEMORY)}

    def events(self) -> Iterator[tuple[Any, Any]]:
        """The features and the target of each recent event."""
        xs = (part if type(part) is FeatureTable else [part] for part in self._parts())
        targets = map(operator.itemgetter(1), self.recent)
        yield from zip(itertools.chain.from_iterable(xs), targets, strict=True)

    @property
    def latest(self) -> tuple[Any, Any]:
        x, y = self.recent[-1]
        return x[-1] if type(x) is FeatureTable else x, y

    def _parts(self) -> Iterator[Any]:
        """The recent features, with each `FeatureTable` once, less its forgotten rows."""
        xs, place = list(map(operator.itemgetter(0), self.recent)), 0
        while place < len(xs):
            if type(x := xs[place]) is FeatureTable and not place:
                x = x[-sum(map(operator.is_, xs, itertools.repeat(x))) :]
            yield x
            place += len(x) if type(x) is FeatureTable else 1

    def pin(self, target: Range | None, features: dict[Hashable, Range]) -> None:
        """Put the user's ranges in place of the bands. One that is taken away is measured again."""
        was_pinned, self.valid_target = self.valid_target, target
        freed = self.valid_features.keys() - features.keys()
        self.valid_features = features
        for name in [name for name in self.features if name in freed or name in features]:
            if name in freed:
                del self.features[name]
                self.unmeasured[name] = None
            else:
                self.features[name] = _final(self.features[name], features[name])
        if target:
            self.set_target(self.target)
        if freed or (was_pinned and not target):
            self.measure()

    def set_target(self, band: Band) -> None:
        self.target = _final(band, self.valid_target)

    def target_of(self, event: Event) -> float | None:
        return number(event.y) if self.has_quantities else None

    def target_excess(self, event: Event) -> float:
        target = event.y
        if not self.has_quantities or (type(target) is not float and number(target) is None):
            return 0.0
        return _band.excess(self.target, float(target))

    def score_excess(self, event: Event) -> float:
        is_high = self.has_own_score and event.score > self.score[1]
        return _band.excess(self.score, event.score) if is_high else 0.0

    def fit(self, x: Any) -> bool:
        """Whether every feature has a band and is inside it, and so is a sound number too."""
        if type(x) is not dict:
            return False
        bands = self.features
        try:
            for name in x:  # Every event comes here, and this form is the quickest.
                low, _, high = bands[name]
                value = x[name]
                if not (low <= value and value <= high):
                    return False
        except (AttributeError, KeyError, TypeError, ValueError):
            return False
        return True

    def wild(self, x: Any) -> dict[Hashable, float]:
        """The features of `x` that are far outside their bands."""
        bands, found = self.features, {}
        for name, value in x.items() if isinstance(x, dict) else ():
            if (
                (band := bands.get(name))
                and (type(value) is float or (value := number(value)) is not None)
                and not band[0] <= value <= band[2]
                and _band.excess(band, value) > WILD_FEATURE
            ):
                found[name] = value
        return found

    def jumps(self, x: Any, before: Any) -> list[Hashable]:
        """The features of `x` that have left their bands since `before`, and not by creeping."""
        if self.fit(x):
            return []
        return [
            name
            for name, values in columns([before, x], self.features).items()
            if not (band := self.features[name])[0] <= values[-1] <= band[2]
            and abs(values[-1] - values[0]) > _band.reach(band) / 2
        ]

    def wakes(self, x: Any) -> bool:
        """Whether a measurement that has never been above 0 now is. A flag does not count."""
        asleep = [name for name, band in self.features.items() if band[2] == 0]
        return bool(asleep) and any(0 < v != 1 for (v,) in columns([x], set(asleep)).values())

    def note_unmeasured(self, x: Any) -> None:
        if len(self.unmeasured) < _MAX_FEATURES:
            for name, (value,) in columns([x]).items():
                band = self.features.get(name)
                if not (band and band[0] <= value <= band[2]):
                    self.unmeasured[name] = None

    def remember(self, event: Event, is_trusted: bool = False) -> None:
        self.recent.append((own(event.x), event.y))
        target = self.target_of(event)
        if target != self.last_target:
            self.remember_target(event, is_trusted or self.has_crept(target))
            self.last_target = target

    def remember_all(self, xs: Sequence[Features], ys: Sequence[Any]) -> None:
        """For events inside the limits, whose features are ours to keep."""
        self.recent.extend(zip(itertools.repeat(xs) if type(xs) is FeatureTable else xs, ys))  # noqa: B905
        if self.has_quantities:
            moved = map(operator.ne, ys, [self.last_target, *ys])
            self.targets.extend(map(float, itertools.compress(ys, moved)))
            self.last_target = float(ys[-1])

    def remember_target(self, event: Event, is_trusted: bool = False) -> None:
        # An untrained model may be near a spike by luck. Such a spike must not widen the limits.
        is_usual = self.target_excess(event) <= 1 or event.score <= _band.reach(self.target) / 2
        if (is_trusted or is_usual) and (target := self.target_of(event)) is not None:
            self.targets.append(target)

    def has_crept(self, target: float | None) -> bool:
        """Whether `target` is close to the last one admitted. Faults jump."""
        if target is None or self.last_target is None:
            return False
        return abs(target - self.last_target) <= _band.reach(self.target) / 2

    def measure(self, held: Iterable[Event] = (), scores: Collection[float] = ()) -> None:
        if self.targets:
            values = [y for _, y in self.recent if type(y) is float or isinstance(y, (float, int))]
            self.target = _band_of(list(self.targets), values)
            if values and 2 * _count_of_median(values) > len(values):
                # A target that is mostly constant shows no spread, so its held values count too.
                moved = (target for event in held if (target := self.target_of(event)) is not None)
                low, _, high = _band.of_unjudged([*values, *moved])
                self.target = _band.including(self.target, low, high)
            self.set_target(self.target)
        if self.has_own_score and scores:
            self.score = _band.of_trusted(scores)
        if self.unmeasured:
            for name, values in columns(self._parts(), self.unmeasured).items():
                if len(values) >= _band.FEW:
                    changes = [value for value, _ in itertools.groupby(values)]
                    self._widen(name, _band_of(changes, values))
            self.unmeasured = {}

    def accept(self, events: Collection[Event]) -> None:
        """Take `events` as ordinary from now on, and as no less so than what came before."""
        for memory in (self.recent, self.targets):
            while len(memory) > len(events):
                memory.popleft()
        for event in events:
            self.remember(event, is_trusted=True)
        self.measure(scores=[event.score for event in events])
        self.cover(event.x for event in events)

    def cover(self, xs: Iterable[Any]) -> None:
        """Let no feature be wild for the bulk of `xs`."""
        for name, values in columns(xs).items():
            band = self.features.get(name)
            if not band or any(_band.excess(band, value) > WILD_FEATURE for value in values):
                self._widen(name, _band.of_unjudged(values))

    def _widen(self, name: Hashable, band: Band) -> None:
        """A calm spell proves nothing, so a feature's band never narrows."""
        if len(self.features) >= _MAX_FEATURES:
            self.features.clear()
        low, _, high = self.features.get(name, band)
        least = _LEAST_REACH * band[1]
        self.features[name] = _final(
            _band.including(band, low, high, band[1] - least, band[1] + least),
            self.valid_features.get(name),
        )
