"""Tells a rare kind of event from scattered faults, so that it is not locked out.

Faults strike anywhere. A new shop with ten times the sales, a day off, or a class with extreme
readings gives suspects that keep to a place where ordinary events never go.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import math
import statistics
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from online_curriculum.gate._adaptive.features import Features
from online_curriculum.gate._adaptive.run import WILD
from online_curriculum.gate._records import Event, number

# How likely scattered faults may be to look like a pocket, for one feature in one window.
_CHANCE = 1e-6
_MAX_POCKETS = 32
# Enough to show a pocket among three times as many faults.
_MAX_ONSETS = 24
# A flag is believed after this few suspects. The longer a scaler goes without seeing it set, the
# larger it makes the first that are, until a linear model diverges on them.
_FLAGGED = 3
# So many events with the flag may have passed as ordinary, while the model was still far off.
_SLIPPED = 2
# Faults strike in a pocket too, so it explains only targets up to this many times its usual excess.
_REACH = 2.0
# A class owns its wild values once they lead its ordinary ones by this many. The floor keeps a
# common class from getting there through a streak of faults.
_WILD_CLASS_LEAD = 3
_LEAD_FLOOR = -20
_MAX_CLASSES = 10_000

_Place = tuple[float, str]


def _place(x: Features, name: Hashable) -> _Place:
    """Orders numbers and categories alike. An absent feature is at 0."""
    value = x.get(name)
    if type(value) is float:
        return value, ""
    return (0.0, value) if isinstance(value, str) else (number(value) or float(value is True), "")


class _Suspect(NamedTuple):
    x: Features
    y: float | None
    excess: float
    # The ordinary event before it. A slow feature has much the same value in both.
    before: Features


class Pockets:
    """Stretches of one feature in which suspect targets are the rule."""

    def __init__(self) -> None:
        self._latest: collections.deque[_Suspect] = collections.deque(maxlen=_FLAGGED)
        # Suspects that follow an ordinary event, so that a whole run counts once.
        self._onsets: collections.deque[_Suspect] = collections.deque(maxlen=_MAX_ONSETS)
        self._has_news = False
        self._known: collections.deque[tuple[Hashable, _Place, _Place, float]] = collections.deque(
            maxlen=_MAX_POCKETS
        )

    def explain(self, x: Any, excess: float) -> bool:
        if not (self._known and isinstance(x, dict)):
            return False
        return any(
            excess < reach and low < _place(x, name) < high
            for name, low, high, reach in self._known
        )

    def note(self, event: Event, excess: float, alone: bool, recent: Sequence[Features]) -> None:
        """Take a suspect, given whether it follows an ordinary event, and the latest of those."""
        # One wild value, again and again, is a sentinel wherever it comes. But 0 may mean "off".
        y, earlier = number(event.y), itertools.chain(self._latest, self._onsets)
        if excess >= WILD and y and any(y == other.y for other in earlier):
            return
        suspect = _Suspect(event.x, y, excess, recent[-1])
        self._latest.append(suspect)
        if alone:
            self._onsets.append(suspect)
            self._has_news = True
        if len(self._latest) == _FLAGGED:
            self._look_for_flag(recent)

    def search(self, recent: Sequence[Features]) -> None:
        """Look for a pocket around the latest onset."""
        if not (self._has_news and recent):
            return
        self._has_news = False
        xs = [suspect.x for suspect in self._onsets]
        ordinary = [*(suspect.before for suspect in self._onsets), *recent]
        share = len(xs) / (len(xs) + len(recent))
        size = 1 + math.ceil(math.log(_CHANCE) / math.log(share))
        for name in xs[-1] if len(xs) >= size else ():
            places = sorted(map(_place, xs, itertools.repeat(name)))
            latest = _place(xs[-1], name)
            middle = (bisect.bisect_left(places, latest) + bisect.bisect(places, latest)) // 2
            start = min(max(0, middle - size // 2), len(places) - size)
            low, high = places[start], places[start + size - 1]
            if not any(low <= _place(x, name) <= high for x in ordinary):
                inside = [one for one in self._onsets if low <= _place(one.x, name) <= high]
                self._add(name, inside, ordinary)
                return

    def _look_for_flag(self, recent: Sequence[Features]) -> None:
        """A feature that never moves, but has one other value in each of the latest suspects."""
        first, second, third = (suspect.x for suspect in self._latest)
        for name, value in first.items():
            if type(value) is float and value != second.get(name):  # Most features, and quickly.
                continue
            usual = _place(recent[0], name)
            if _place(first, name) == _place(second, name) == _place(third, name) != usual:
                moved = (x for x in recent if _place(x, name) != usual)
                if len(list(itertools.islice(moved, _SLIPPED + 1))) <= _SLIPPED:
                    self._add(name, self._latest, [recent[0]])
                    return

    def _add(self, name: Hashable, inside: Sequence[_Suspect], ordinary: Iterable[Any]) -> None:
        # The pocket is the whole gap between ordinary events.
        others = sorted([(-math.inf, ""), *(_place(x, name) for x in ordinary), (math.inf, "")])
        above = bisect.bisect(others, _place(inside[0].x, name))
        reach = _REACH * statistics.median(suspect.excess for suspect in inside)
        self._known.append((name, others[above - 1], others[above], reach))
        self._latest.clear()
        self._onsets.clear()
        self._has_news = False


class WildClasses:
    """Classes that come with wild features more often than not."""

    def __init__(self) -> None:
        self._leads: dict[Hashable, int] = {}

    def __contains__(self, label: Hashable) -> bool:
        return self._leads.get(label, 0) >= _WILD_CLASS_LEAD

    def is_ordinary(self, label: Hashable) -> bool:
        return self._leads.get(label, 0) < 0

    def count(self, label: Hashable, wild: bool) -> None:
        if len(self._leads) > _MAX_CLASSES:
            self._leads.clear()
        lead = self._leads.get(label, 0) + (1 if wild else -1)
        self._leads[label] = min(max(lead, _LEAD_FLOOR), _WILD_CLASS_LEAD)
