"""Tells a rare kind of event from scattered faults, so that it is not locked out.

Faults strike anywhere. A new shop with ten times the sales, or a class with extreme readings, gives
suspects that keep to a place where ordinary events never go.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any

from online_curriculum.gate._adaptive.features import Features
from online_curriculum.gate._records import number

# How likely scattered faults may be to look like a pocket, for one feature in one window.
_CHANCE = 1e-6
_MAX_POCKETS = 32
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


class Pockets:
    """Stretches of one feature in which suspect targets are the rule."""

    def __init__(self) -> None:
        self._known: collections.deque[tuple[Hashable, _Place, _Place]] = collections.deque(
            maxlen=_MAX_POCKETS
        )

    def __contains__(self, x: Any) -> bool:
        if not (self._known and isinstance(x, dict)):
            return False
        return any(low < _place(x, name) < high for name, low, high in self._known)

    def search(self, suspects: Sequence[Features], ordinary: Sequence[Features]) -> bool:
        """Look for a pocket around the latest suspect, and say whether there is one."""
        if not suspects or not ordinary:
            return False
        share = len(suspects) / (len(suspects) + len(ordinary))
        size = 1 + math.ceil(math.log(_CHANCE) / math.log(share))
        for name in suspects[-1] if len(suspects) >= size else ():
            places = sorted(map(_place, suspects, itertools.repeat(name)))
            middle = bisect.bisect_left(places, _place(suspects[-1], name))
            start = min(max(0, middle - size // 2), len(places) - size)
            low, high = places[start], places[start + size - 1]
            if not any(low <= _place(x, name) <= high for x in ordinary):
                # The pocket is the whole gap between ordinary events.
                others = sorted(
                    [(-math.inf, ""), *(_place(x, name) for x in ordinary), (math.inf, "")]
                )
                above = bisect.bisect(others, low)
                self._known.append((name, others[above - 1], others[above]))
                return True
        return False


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
