"""Finds wild feature values, which wreck a scaler whether or not the prediction shows it."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from online_curriculum.gate._adaptive import band
from online_curriculum.gate._records import number

Features = dict[Hashable, Any]

# As many admitted events as arrive while a suspect is held.
_MEMORY = 300
# A band is measured again only when a value leaves it, and then at most this often.
_REMEASURE_AFTER = 50
# A feature that few events have is left alone: there is too little to compare it with.
_FEWEST_VALUES = 15
_MAX_FEATURES = 10_000
# With many features, one is often a little out, so their bands end at 5 deviations of normal data.
_WIDER = 1.5
# A reading that has hardly moved so far may still move by this share of its size.
_LEAST_REACH = 0.15
# From here on (150 deviations of normal data) a prediction is better off without the value.
_ABSURD = 30.0


def _columns(xs: Iterable[Any]) -> dict[Hashable, list[float]]:
    columns = collections.defaultdict(list)
    for x in xs:
        for name, raw in x.items() if isinstance(x, dict) else ():
            if (value := number(raw)) is not None:
                columns[name].append(value)
    return columns


def _lenient(usual: band.Band) -> band.Band:
    low, centre, high = usual
    wider = (centre + _WIDER * (edge - centre) for edge in (low, high))
    return usual.including(*wider, centre * (1 - _LEAST_REACH), centre * (1 + _LEAST_REACH))


class Bands(dict[Hashable, band.Band]):
    """A band for each of some features."""

    @classmethod
    def among(cls, xs: Iterable[Any]) -> Bands:
        """The bands of events that nobody has judged."""
        return cls({name: _lenient(band.of_mixed(values)) for name, values in _columns(xs).items()})

    def outside(self, x: Any) -> dict[Hashable, float]:
        """The excess of each feature of `x` that lies outside its band."""
        excesses = {}
        for name, value in x.items() if isinstance(x, dict) else ():
            try:
                if (usual := self.get(name)) and not usual[0] <= value <= usual[2]:
                    excesses[name] = usual.excess(float(value))
            except (TypeError, ValueError):  # Not a number this time.
                pass
        return excesses

    def tamed(self, x: Any) -> Any:
        """`x` with typical values in place of absurd ones."""
        outside = self.outside(x)
        absurd = outside and {
            name: self[name].centre for name in outside if outside[name] > _ABSURD
        }
        return x | absurd if absurd else x


class FeatureWatch:
    """Keeps a band for each common feature.

    A calm spell proves nothing, so bands do not narrow, except while the stream is young.
    """

    def __init__(self) -> None:
        self.bands = Bands()
        self.recent: collections.deque[Features] = collections.deque(maxlen=_MEMORY)
        # The bands' edges again, as plain tuples, which unpack several times as fast.
        self._edges: dict[Hashable, tuple[float, float]] = {}
        self._measured_at: dict[Hashable, int] = {}
        self._admitted = 0

    @property
    def _is_young(self) -> bool:
        return self._admitted < _MEMORY

    def is_ordinary(self, x: Any) -> bool:
        """Whether every feature has a band and is inside it, and so is a sound number too."""
        edges = self._edges
        try:
            for name, value in x.items():
                low, high = edges[name]
                if not low <= value <= high:
                    return False
        except (AttributeError, KeyError, TypeError, ValueError):
            return False
        return type(x) is dict

    def excess(self, x: Any) -> float:
        """How far out the oddest feature has jumped, or 0 if none has."""
        worst = 0.0
        if self.is_ordinary(x):
            return worst
        for name in self.bands.outside(x):
            if self._admitted - self._measured_at[name] >= _REMEASURE_AFTER:
                self._measure(name)
            usual, value, last = self.bands[name], float(x[name]), number(self.recent[-1].get(name))
            if last is None or abs(value - last) > usual.step:
                worst = max(worst, usual.excess(value))
        return worst

    def admit(self, x: Any) -> None:
        if isinstance(x, dict):
            self.admit_copies([x.copy()])

    def admit_copies(self, xs: Sequence[Features]) -> None:
        self.recent.extend(xs)
        self._admitted += len(xs)

    def discover(self) -> None:
        """Start to watch the latest event's features."""
        if len(self.bands) > _MAX_FEATURES:
            self.bands.clear()
            self._edges.clear()
            self._measured_at.clear()
        for name in self.recent[-1] if self.recent else ():
            if name not in self.bands or self._is_young:
                self._measure(name)

    def extend_to(self, xs: Iterable[Any]) -> None:
        """Take the values of `xs` as ordinary from now on."""
        for name, values in _columns(xs).items():
            if name in self.bands:
                self._set(name, self.bands[name].including(*values))

    def _measure(self, name: Hashable) -> None:
        values = [value for x in self.recent if (value := number(x.get(name))) is not None]
        # Without repeats, a feature that is mostly 0 is measured by its other values.
        usual = _lenient(band.of_trusted(value for value, _ in itertools.groupby(values)))
        if len(values) >= _FEWEST_VALUES and usual != band.EVERYTHING:
            before = usual if self._is_young else self.bands.get(name, usual)
            self._set(name, usual.including(before.low, before.high))
        if name in self.bands:
            self._measured_at[name] = self._admitted

    def _set(self, name: Hashable, usual: band.Band) -> None:
        self.bands[name] = usual
        self._edges[name] = usual.sound_edges
