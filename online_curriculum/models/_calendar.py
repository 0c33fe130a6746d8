"""The seasons that fit a series' sampling interval, and its usual value at each point of them."""

from __future__ import annotations

import array
import datetime
import itertools
import math
import statistics
from collections.abc import Mapping
from typing import Any

from online_curriculum._store import Part

EPOCH = datetime.datetime(1970, 1, 1)

_SEASONS = {"hour": 3600, "day": 86_400, "week": 604_800, "year": 31_557_600}
# A season fits if it has from 2 to this many samples, which is a week of minutes.
_MOST_SAMPLES = 10_080
# The interval is the median step between this many different times.
_FIRST_TIMES = 16
# How far a point of a season moves towards its latest value.
_RATE = 0.4


def moment_in(x: Mapping[Any, Any], default: float | None) -> float | None:
    """The first date in `x`, in seconds. Seasons follow the clock on the wall, not its zone."""
    for value in x.values():
        if isinstance(value, datetime.datetime):
            return (value.replace(tzinfo=None) - EPOCH).total_seconds()
        if isinstance(value, datetime.date):
            return (value - EPOCH.date()).total_seconds()
    return default


class Calendar(Part):
    stored_as = "calendar"

    def __init__(self) -> None:
        self.latest: float | None = None
        self.origin = self.interval = 0.0
        # The values by time, until they show the interval.
        self.first: dict[float, float] = {}
        # By season: the usual value at each point up to the farthest so far, NaN if there is none
        # yet, and what that was at the latest time, before the latest value moved it.
        self.usual: dict[str, array.array[float]] = {}
        self.was_usual: dict[str, float] = {}

    def after(self, moment: float | None) -> float | None:
        return None if moment is None else moment + self.interval

    def levels(self, moment: float | None) -> dict[Any, float]:
        """The usual value at `moment` in each season that has been there before."""
        seasons = () if moment is None else self.usual.items()
        points = ((name, usual, self._point(name, moment)) for name, usual in seasons)
        levels = ((name, usual[point]) for name, usual, point in points if point < len(usual))
        return {name: level for name, level in levels if level == level}

    def changes(self, moment: float | None, before: float | None) -> dict[str, float]:
        """The usual change to `moment` from `before`, or from the latest time."""
        earlier = self.was_usual if before is None else self.levels(before)
        levels = self.levels(moment).items()
        changes = ((name, level - earlier.get(name, math.nan)) for name, level in levels)
        return {f"change by {name}": change for name, change in changes if change == change}

    def learn(self, moment: float | None, y: float) -> None:
        if moment is None:
            return
        self.latest = moment
        for name, usual in self.usual.items():
            point = self._point(name, moment)
            if point >= len(usual):
                usual.extend([math.nan] * (point + 1 - len(usual)))
            was = self.was_usual[name] = usual[point]
            usual[point] = was + _RATE * (y - was) if was == was else y
        if not self.interval:
            self.first[moment] = y
            if len(self.first) == _FIRST_TIMES:
                self._choose_seasons()

    def _choose_seasons(self) -> None:
        times = sorted(self.first)
        self.origin = times[0]
        self.interval = statistics.median_low(b - a for a, b in itertools.pairwise(times))
        for name, seconds in _SEASONS.items():
            if 2 <= round(seconds / self.interval) <= _MOST_SAMPLES:
                self.usual[name] = array.array("d")
        first, self.first = self.first, {}
        for moment, y in first.items():
            self.learn(moment, y)

    def _point(self, name: str, moment: Any) -> int:
        samples = round(_SEASONS[name] / self.interval)
        return int(round((moment - self.origin) / _SEASONS[name] * samples) % samples)
