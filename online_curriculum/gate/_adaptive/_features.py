"""Keeps a band for each feature, and finds the values that are outside theirs.

With many features one is often a little out, so each band ends only where values are wild.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

from online_curriculum._soundness import is_code
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import MIN_SAMPLES, SIZE_FACTOR, WILD, Band, Sample
from online_curriculum.gate._adaptive._memory import MEMORY, Memory, columns
from online_curriculum.gate._adaptive._target import TargetLimits, pinned
from online_curriculum.gate._records import Event
from online_curriculum.gate._settings import ENOUGH, Range

# The band of a feature that has not been measured. A 32-bit float can be compared with it.
ANY_VALUE: Band = (-1e38, 0.0, 1e38)
# A row can spare one cell in so many, if its column has not been wild for so many rows running.
_WIDE, _LASTING = 30, 3
# So many of the latest values that were outside their bands are remembered.
_MOST_STRAYS = 5
# Bounds the memory on a stream whose feature names never end.
_MOST_FEATURES = 10_000


class FeatureLimits(Part):
    """The features' bands. `outside`, `wild` and `faulty` are ever stricter tests against them."""

    stored_as = "feature limits"

    def __init__(
        self, memory: Memory, target: TargetLimits, is_read: Callable[[Hashable], bool]
    ) -> None:
        """`is_read` says whether the model sees a feature. Any other has no limit."""
        self._memory, self._target, self.is_read = memory, target, is_read
        self.bands: dict[Hashable, Band] = {}
        self.valid: dict[Hashable, Range] = {}
        # The same bands, but each ends before any code for a fault that may come back as a lag.
        self.ordinary_bands: dict[Hashable, Band] = {}
        # No band ends nearer to 0 than this, so flags and scaled features need no look-up.
        self._clearance = ANY_VALUE[2]
        # The latest values outside their bands, by feature, and for how many events they count.
        self.strays: dict[tuple[Hashable, float], int] = {}
        # The features that have been outside their bands since those were last measured.
        self.to_measure: dict[Hashable, None] = {}
        # How often each feature has held a code of the target's. A lag holds one no more often than
        # the target does, so those that do are taken to have faults of their own.
        self.code_counts: dict[Hashable, int] = {}
        self.own_codes: set[Hashable] = set()
        # The index of the latest wide event, and the index since which each feature has been wild.
        self.wild_at = 0
        self.wild_since: dict[Hashable, int] = {}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.follow_codes()

    # Judging an event's features

    def fit(self, x: Any) -> bool:
        """Whether every feature is a sound number inside its band."""
        if type(x) is not dict:
            return False
        try:
            if self._clearance > 0 and math.hypot(*x.values()) < self._clearance:
                return True
            band_of = self.ordinary_bands.get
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
        bands = self.bands
        if not bands or self.fit(x):
            return {}
        far = {
            name: value
            for name, (value,) in columns([x], bands).items()
            if not bands[name][0] <= value <= bands[name][2] or self._is_lagged_code(name, value)
        }
        return far and {name: value for name, value in far.items() if self.is_read(name)}

    def wild(self, x: Any) -> dict[Hashable, float]:
        """The features that are beyond a limit, or that hold the target's code for a fault."""
        found = self.outside(x)
        return found and {
            name: value
            for name, value in found.items()
            if _band.excess(self.bands[name], value) >= 1 or self._is_lagged_code(name, value)
        }

    def faulty(self, x: Any) -> dict[Hashable, float]:
        """The wild features of a new event that count against it.

        A classifier's error cannot show whether one is real, so the values must: a tail gives a
        few, all different, where faults repeat or are many.
        """
        wild = self.wild(x)
        if self._target.are_quantities or not wild:
            return wild
        if 2 * len(self.strays) > _MOST_STRAYS or self.strays.keys() & wild.items():
            return wild
        farthest = max(_band.excess(self.bands[name], wild[name]) for name in wild)
        return wild if farthest > WILD**2 or any(map(is_code, wild.values())) else {}

    def typical(self, names: Collection[Hashable]) -> dict[Hashable, float]:
        """The medians of those features that have any."""
        found = columns((x for x, _ in itertools.islice(self._memory.latest(), ENOUGH)), names)
        measured = (name for name in names if name in self.bands and name not in self.valid)
        centres = {name: self.bands[name][1] for name in measured}
        return centres | {name: sorted(values)[len(values) // 2] for name, values in found.items()}

    def stand_ins(self, event: Event) -> dict[Hashable, float]:
        """Typical values for the few wild cells of a wide row, so that the rest can be learned.

        A column that stays wild may have changed for good, so it is left to be judged as a run,
        unless it holds a code for a fault.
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
            event.index - self.wild_since[name] >= _LASTING and not is_code(value)
            for name, value in faulty.items()
        )
        if has_lasted or _WIDE * len(faulty) > len(event.x) or self._target.excess(event) > 1:
            return {}
        self.to_measure.update(dict.fromkeys(faulty))
        return self.typical(faulty)

    def _is_lagged_code(self, name: Hashable, value: float) -> bool:
        """Whether a feature holds the target's code for a fault, as a lag of the target does."""
        if value not in self._target.stuck_values.codes or name in self.valid:
            return False
        if name in self.own_codes:
            return False
        # For a flag of -1 or 1, a code of -1 is an ordinary value.
        return 2 * abs(value - self.bands[name][1]) > abs(value - self._target.band[1])

    # Moving the bands

    def note(self, outside: dict[Hashable, float]) -> None:
        """Remember a new event's `outside` values as `strays`, so that their bands are measured
        again. A flag's first 1 only widens its band."""
        for name, value in outside.items():
            if self._is_lagged_code(name, value):
                self._count_code(name)
            if value == 1 and self.bands[name][1:] == (0, 0):
                self.widen(name, (0.0, 0.0, SIZE_FACTOR))
            else:
                self.to_measure[name] = None
                self.strays = dict([*self.strays.items(), ((name, value), MEMORY)][-_MOST_STRAYS:])

    def measure(self, events: int, *, only_new: bool) -> None:
        """Measure the features that are new or have moved, after so many more `events`.

        To measure them all would be slow, and one that has moved soon shows in the newest event.
        """
        names, self.to_measure = {*self.to_measure, *(name for name, _ in self.strays)}, {}
        for newest, _ in itertools.islice(self._memory.latest(), 1):
            for name, (value,) in columns([newest]).items():
                band = self.bands.get(name)
                if band is None or WILD * _band.excess(band, value) > 1:
                    names.add(name)
        self._measure(names - self.bands.keys() if only_new else names)
        self.strays = {stray: left - events for stray, left in self.strays.items() if left > events}

    def start(self, xs: Iterable[Any]) -> None:
        """Set the bands anew, by events among which there may be many faults."""
        self._forget()
        for name, values in columns(xs).items():
            self.widen(name, _band.of_unjudged(values), values)

    def pin(self, valid: dict[Hashable, Range]) -> None:
        """Put the user's ranges in place of the bands. One that is taken away is measured again."""
        freed, self.valid = self.valid.keys() - valid.keys(), valid
        self._set_bands({name: band for name, band in self.bands.items() if name not in freed})
        self._apply_valid()
        self._measure(freed)

    def cover(self, xs: Iterable[Any]) -> None:
        """Widen the bands so that no feature of `xs` is wild."""
        for name, values in columns(map(self.outside, xs)).items():
            centre, real = self.bands[name][1], set(values) - self._target.stuck_values.codes
            self.widen(name, _band.including((centre, centre, centre), *real))

    def widen(self, name: Hashable, usual: Band, values: Collection[float] = ()) -> None:
        """Let a feature's band reach far beyond its `usual` one, and to the end of any heavy tail
        that its `values` show. A calm spell proves nothing, so a band never narrows."""
        if len(self.bands) >= _MOST_FEATURES:
            self._forget()
        low, centre, high = usual
        band = centre + WILD * (low - centre), centre, centre + WILD * (high - centre)
        # A reading that has hardly moved so far may still halve or double.
        band = _band.including(band, centre / 2, 2 * centre, *self.bands.get(name, ()))
        band = _band.including(band, *_band.heavy_tails(values))
        valid = self.valid.get(name, None if self.is_read(name) else (None, None))
        self._set_band(name, pinned(band, valid))

    def follow_codes(self) -> None:
        """Bring `ordinary_bands` up to date with the target's codes for a fault."""
        self._set_bands(self.bands)

    def _count_code(self, name: Hashable) -> None:
        stuck_values = self._target.stuck_values
        self.code_counts[name] = count = self.code_counts.get(name, 0) + 1
        if count > ENOUGH + sum(stuck_values.counts.get(code, 0) for code in stuck_values.codes):
            self.own_codes.add(name)
            self.follow_codes()

    def _measure(self, names: set[Hashable]) -> None:
        xs = (x for x, _ in self._memory.latest() if not names.isdisjoint(x))
        for name, values in columns(xs if names else (), names).items():
            if len(values) >= MIN_SAMPLES:
                changes = Sample.of([value for value, _ in itertools.groupby(values)])
                self.widen(name, _band.of_resting(changes, Sample.of(values)), values)

    def _forget(self) -> None:
        self.code_counts, self.own_codes = {}, set()
        self._set_bands({})
        self._apply_valid()

    def _apply_valid(self) -> None:
        for name, valid in self.valid.items():
            self._set_band(name, pinned(self.bands.get(name, ANY_VALUE), valid))

    def _set_bands(self, bands: dict[Hashable, Band]) -> None:
        self.bands, self.ordinary_bands, self._clearance = {}, {}, ANY_VALUE[2]
        for name, band in bands.items():
            self._set_band(name, band)

    def _set_band(self, name: Hashable, band: Band) -> None:
        self.bands[name] = low, centre, high = band
        for code in self._target.stuck_values.codes:
            if low <= code <= high and self._is_lagged_code(name, code):
                inside = math.nextafter(code, centre)
                low, high = (inside, high) if code < centre else (low, inside)
        self.ordinary_bands[name] = low, centre, high
        self._clearance = min(self._clearance, -low, high)
