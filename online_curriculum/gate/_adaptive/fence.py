"""Finds faulty numeric targets, and outliers among scores of the user's own."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from online_curriculum.gate._adaptive import band
from online_curriculum.gate._records import Event, number

# Long enough to show a tail, and to span the swings of a slow series.
_MEMORY = 500
# The model agrees with an event up to this multiple of the upper quartile of its recent scores:
# for normal errors, 3.4 standard deviations.
_AGREEMENT = 3.0


class Series:
    """The band of one series' trusted values."""

    def __init__(self) -> None:
        self._values: collections.deque[float] = collections.deque(maxlen=_MEMORY)
        self.band = band.EVERYTHING
        # Going back to how things were before a drift needs no second wait.
        self._former: band.Band | None = None

    @property
    def varies(self) -> bool:
        return len(self._values) > 1

    def excess(self, value: float) -> float:
        """How far out `value` has jumped, or 0 if it has not."""
        usual = self.band
        if usual[0] <= value <= usual[2] or abs(value - self._values[-1]) <= usual.step:
            return 0.0
        excess = usual.excess(value)
        return min(excess, self._former.excess(value)) if self._former else excess

    def add(self, *values: float) -> None:
        # Without repeats, a series that is mostly 0 is measured by its other values.
        known = self._values
        last = known[-1] if known else None
        for value in values:
            if value != last:
                known.append(last := value)

    def measure(self) -> None:
        self.band = band.of_trusted(self._values)

    def start_over(self) -> None:
        self._former = None if self.band == band.EVERYTHING else self.band
        self.band = band.EVERYTHING
        self._values.clear()


class Fence:
    """A target is suspect when it is unlike recent ones *and* the model disputes it.

    Either alone would hold good events: a trend leaves the band while the model follows it, and a
    model that lags disputes ordinary targets, which are the ones that it needs.

    Nothing is known of a score other than `Loss`, so that is also fenced as a series of its own.
    """

    def __init__(self, fence_scores: bool) -> None:
        self.targets = Series()
        self._scores = Series() if fence_scores else None
        self._agreement = 0.0
        self._last_target = 0.0

    def disputes(self, event: Event) -> bool:
        return event._score > self._agreement

    def excess(self, event: Event) -> float:
        if event._score <= self._agreement:
            return 0.0
        target = number(event.y)
        excess = 0.0 if target is None else self.targets.excess(target)
        if self._scores and event._score > self._scores.band.centre:
            return max(excess, self._scores.excess(event._score))
        return excess

    def excesses_among(self, events: Sequence[Event]) -> list[float]:
        """How far each of `events` lies from the others."""
        targets = [number(event.y) for event in events]
        usual = band.of_mixed(target for target in targets if target is not None)
        excesses = [0.0 if target is None else usual.excess(target) for target in targets]
        if not self._scores:
            return excesses
        usual = band.of_mixed(event._score for event in events)
        scores = [usual.excess(max(event._score, usual.centre)) for event in events]
        return list(map(max, excesses, scores))

    def admit(self, event: Event, trusted: bool) -> None:
        if self._scores:
            self._scores.add(event._score)
        if (target := number(event.y)) is None:
            return
        # A model that is still far off agrees with anything. A spike does it no harm then, but
        # must not widen the band, or spikes would keep it wide for good.
        if (
            trusted
            or self.targets.excess(target) <= 1
            or min(event._score, abs(target - self._last_target)) <= self.targets.band.step
        ):
            self.targets.add(target)
        self._last_target = target

    def admit_ordinary(self, targets: Sequence[float]) -> None:
        """`admit`, for targets inside the band."""
        self.targets.add(*targets)
        self._last_target = targets[-1]

    def measure(self, upper_quartile: float) -> None:
        self._agreement = _AGREEMENT * upper_quartile
        self.targets.measure()
        if self._scores:
            self._scores.measure()

    def start_over(self) -> None:
        self.targets.start_over()
        if self._scores:
            self._scores.start_over()
