"""The latest admitted events, on which the bands are measured."""

from __future__ import annotations

import collections
import datetime
import itertools
import operator
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from typing import Any

from online_curriculum._soundness import number
from online_curriculum._store import Part

Features = dict[Hashable, Any]

# The targets of so many events are kept: enough to show a tail, and the swings of a slow series.
MEMORY = 400
# The features of so many are kept: enough for a median, and few enough to keep for many keys.
LATEST = 100
# One event in so many is kept for longer, up to a number of them, to show how a stream wanders.
_THINNING, _THINNED = 20, 128


def columns(xs: Iterable[Any], names: Container[Hashable] | None = None) -> dict[Any, list[float]]:
    """The numbers in each feature, or in each of `names`."""
    found = collections.defaultdict(list)
    for x in xs:
        if isinstance(x, dict):
            for name in x if names is None else filter(names.__contains__, x):
                if type(value := x[name]) is float or (value := number(value)) is not None:
                    found[name].append(value)
    return found


def without_dates(x: Any) -> Features:
    """A copy of the features to keep. Dates are never judged, and are slow to save."""
    cells = x.items() if isinstance(x, dict) else ()
    return {n: v for n, v in cells if type(v) is float or not isinstance(v, datetime.date)}


def _features(kept: Any) -> Features:
    """The features of a remembered event. A table's row is kept as the table and its position."""
    return kept[0][kept[1]] if type(kept) is tuple else kept  # type: ignore[no-any-return]


class Memory(Part):
    stored_as = "memory"

    def __init__(self) -> None:
        self.xs: collections.deque[Any] = collections.deque(maxlen=LATEST)
        self.ys: collections.deque[Any] = collections.deque(maxlen=MEMORY)
        # The targets that are numbers, without any that only repeats the one before.
        self.changes: collections.deque[float] = collections.deque(maxlen=MEMORY)
        self.last_target: float | None = None
        self.thinned: collections.deque[tuple[Features, Any]] = collections.deque(maxlen=_THINNED)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"xs": list(map(_features, self.xs))}

    def add(self, x: Features, y: Any, target: float | None) -> None:
        """Keep an event. `target` is `y` as a number, or None if it is no quantity."""
        self.xs.append(x)
        self.ys.append(y)
        if target is not None and target != self.last_target:
            self.changes.append(target)
            self.last_target = target

    def extend(self, xs: Sequence[Features], ys: Sequence[Any], are_quantities: bool) -> None:
        """Keep a block of events, as `add` would one by one. There must be at least one."""
        self.xs.extend(zip(itertools.repeat(xs), range(len(ys))))
        self.ys.extend(ys)
        if are_quantities:
            has_moved = map(operator.ne, ys, [self.last_target, *ys])
            self.changes.extend(map(float, itertools.compress(ys, has_moved)))
            self.last_target = float(ys[-1])

    def latest(self) -> Iterator[tuple[Features, Any]]:
        """The features and the target of the latest events, newest first."""
        return zip(map(_features, reversed(self.xs)), reversed(self.ys), strict=False)

    def thin(self, new: int) -> None:
        """Copy one in `_THINNING` of the `new` latest events to `thinned`, to keep it longer."""
        places = range(-min(new, len(self.xs)) + _THINNING - 1, 0, _THINNING)
        self.thinned.extend([(_features(self.xs[place]), self.ys[place]) for place in places])

    def keep_only(self, count: int) -> None:
        """Forget all but the latest events."""
        self.thinned.clear()
        for kept in (self.xs, self.ys, self.changes):
            while len(kept) > count:
                kept.popleft()
