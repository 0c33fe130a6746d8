"""Running maps from a raw score to a difficulty in [0, 1]."""

from __future__ import annotations

import bisect
import collections

from online_curriculum._store import Part

# Enough scores to place a rank within a few percent, and few enough to follow a learning model.
MEMORY = 500


class _Recent(Part):
    """The latest scores, in sorted order."""

    stored_as = "scale"

    def __init__(self) -> None:
        self.arrived: collections.deque[float] = collections.deque()
        self.sorted: list[float] = []

    def update(self, score: float) -> None:
        self.arrived.append(score)
        bisect.insort(self.sorted, score)
        if len(self.arrived) > MEMORY:
            del self.sorted[bisect.bisect_left(self.sorted, self.arrived.popleft())]


class Rank(_Recent):
    """The share of recent scores that are lower. Ties count half."""

    def __call__(self, score: float) -> float:
        scores = self.sorted or [score]
        ends = bisect.bisect_left(scores, score) + bisect.bisect_right(scores, score)
        return ends / (2 * len(scores))


class MinMax(_Recent):
    """The place between the lowest and highest recent score. Equal scores give 0.5."""

    def __call__(self, score: float) -> float:
        low, high = (self.sorted[0], self.sorted[-1]) if self.sorted else (score, score)
        if not low <= score <= high:
            return float(score > high)
        # Halved, so that the span cannot overflow.
        span = high / 2 - low / 2
        return (score / 2 - low / 2) / span if span else 0.5


class Unscaled(Part):
    """For a score that is a difficulty already."""

    stored_as = "no scale"

    def update(self, score: float) -> None:
        pass

    def __call__(self, score: float) -> float:
        return score


Scale = Rank | MinMax | Unscaled
SCALES: dict[str | None, type[Scale]] = {"rank": Rank, "minmax": MinMax, None: Unscaled}
