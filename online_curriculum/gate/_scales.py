"""Running maps from a raw score to a difficulty in [0, 1]."""

from __future__ import annotations

import bisect
import collections

# Enough scores to place a rank within a few percent, and few enough to follow a learning model.
MEMORY = 500


class _Recent:
    """The latest scores, in sorted order."""

    def __init__(self) -> None:
        self._arrived: collections.deque[float] = collections.deque()
        self._sorted: list[float] = []

    def update(self, score: float) -> None:
        self._arrived.append(score)
        bisect.insort(self._sorted, score)
        if len(self._arrived) > MEMORY:
            del self._sorted[bisect.bisect_left(self._sorted, self._arrived.popleft())]


class Rank(_Recent):
    """The share of recent scores that are lower. Ties count half."""

    def __call__(self, score: float) -> float:
        scores = self._sorted
        ends = bisect.bisect_left(scores, score) + bisect.bisect_right(scores, score)
        return ends / (2 * len(scores))


class MinMax(_Recent):
    """The place between the lowest and highest recent score. Equal scores give 0.5."""

    def __call__(self, score: float) -> float:
        low, high = self._sorted[0], self._sorted[-1]
        if not low <= score <= high:
            return float(score > high)
        # Halved, so that the span cannot overflow.
        span = high / 2 - low / 2
        return (score / 2 - low / 2) / span if span else 0.5


class Unscaled:
    """For a score that is a difficulty already."""

    def update(self, score: float) -> None:
        pass

    def __call__(self, score: float) -> float:
        return score


Scale = Rank | MinMax | Unscaled
SCALES: dict[str | None, type[Scale]] = {"rank": Rank, "minmax": MinMax, None: Unscaled}
