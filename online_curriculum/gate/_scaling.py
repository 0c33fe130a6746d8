"""Running maps from an event's score to its difficulty, in [0, 1], for the fixed pacings."""

from __future__ import annotations

import bisect
import collections
import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import LATEST, MISS, usual_error
from online_curriculum.gate._records import Event

# Enough scores to place a rank within a few percent, and few enough to follow a learning model.
_RANKED = 500
# Fewer errors than this do not show what is usual, so until then every event is easy.
_MIN_ERRORS = 10
# The median of so many errors follows a change from its third event.
_STREAK = 5
# Up to this loss a classifier was not sure of another label, and has most to learn from the event.
_SURE_LOSS = 0.8


class _Latest:
    """The latest scores, in order of arrival and of size. River's `SortedWindow` is these two, but
    takes five times as long over a score."""

    def __init__(self, size: int, scores: Iterable[float] = ()) -> None:
        self.size, self.arrived = size, collections.deque(scores)
        self.ordered = sorted(self.arrived)

    def add(self, score: float) -> None:
        self.arrived.append(score)
        bisect.insort(self.ordered, score)
        if len(self.arrived) > self.size:
            del self.ordered[bisect.bisect_left(self.ordered, self.arrived.popleft())]


class ScoreScale(Part):
    """Maps a score to its "rank" or "minmax" among the latest, or with no `kind` to itself."""

    stored_as = "scale"

    def __init__(self, kind: str | None) -> None:
        self.kind, self._latest = kind, _Latest(_RANKED)

    @property
    def arrived(self) -> list[float]:
        return list(self._latest.arrived)

    def restore(self, state: Mapping[str, Any]) -> None:
        self._latest = _Latest(_RANKED, state.get("arrived", ()))

    def update(self, event: Event) -> None:
        if self.kind:
            self._latest.add(event.score)

    def __call__(self, event: Event) -> float:
        score = event.score
        scores = self._latest.ordered or [score]
        if self.kind is None:
            return score
        if self.kind == "rank":  # The share of recent scores that are lower. Ties count half.
            ends = bisect.bisect_left(scores, score) + bisect.bisect_right(scores, score)
            return ends / (2 * len(scores))
        low, high = scores[0], scores[-1]
        if not low <= score <= high:
            return float(score > high)
        span = high / 2 - low / 2  # Halved, so that it cannot overflow.
        return (score / 2 - low / 2) / span if span else 0.5


class SurpriseScale(Part):
    """Maps an ordinary error to difficulty 0, and spreads the larger errors from there to 1.

    Ordinary errors are what a model learns from, so no schedule should hold them. A class is
    compared with itself, so that one which the model does not know yet is not starved.
    """

    stored_as = "surprise scale"
    kind = "surprise"

    def __init__(self, classifies: bool) -> None:
        self._classifies = classifies
        self._latest: dict[Hashable, _Latest] = {}

    @property
    def errors(self) -> dict[Hashable, list[float]]:
        return {label: list(latest.arrived) for label, latest in self._latest.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._latest = {label: _Latest(LATEST, own) for label, own in state["errors"].items()}

    def update(self, event: Event) -> None:
        label = event.y if self._classifies else None
        if label not in self._latest:
            self._latest[label] = _Latest(LATEST)
        self._latest[label].add(event.score)

    def __call__(self, event: Event) -> float:
        latest, error = self._latest.get(event.y if self._classifies else None), event.score
        if latest is None or len(latest.ordered) < _MIN_ERRORS:
            return 0.0
        usual = usual_error(latest.ordered)
        if error > usual:
            # Large errors that keep coming are a change, which the model must not be kept from.
            last = sorted(itertools.islice(reversed(latest.arrived), _STREAK))
            usual = max(usual, last[len(last) // 2])
        if not self._classifies:
            return 1 - MISS * usual / error if error > MISS * usual else 0.0
        ordinary = max(usual, _SURE_LOSS)
        return (error - ordinary) / (1 - ordinary) if error > ordinary else 0.0
