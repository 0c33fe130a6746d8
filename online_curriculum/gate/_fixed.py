"""The gate's rule under a fixed pacing.

    warming_up -> open    after `warmup` events, all of them released

Once open, an event within competence is released and any other is held.
"""

from __future__ import annotations

import bisect
import collections
import copy
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._records import Event, GateState
from online_curriculum.gate._rule import Decision, Finding
from online_curriculum.pacing import Pacing

# Enough scores to place a rank within a few percent, and few enough to follow a learning model.
_MEMORY = 500
_easiest_first = operator.attrgetter("difficulty", "score", "index")


class ScoreScale(Part):
    """A running map from a raw score to a difficulty in [0, 1]. With no `kind`, it is the score."""

    stored_as = "scale"

    def __init__(self, kind: str | None) -> None:
        self.kind = kind
        # River's `SortedWindow` is these two, but takes five times as long over a score.
        self.arrived: collections.deque[float] = collections.deque()
        self._sorted: list[float] = []

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._sorted = sorted(self.arrived)

    def update(self, score: float) -> None:
        if self.kind:
            self.arrived.append(score)
            bisect.insort(self._sorted, score)
            if len(self.arrived) > _MEMORY:
                del self._sorted[bisect.bisect_left(self._sorted, self.arrived.popleft())]

    def __call__(self, score: float) -> float:
        scores = self._sorted or [score]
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


class FixedRule(Part):
    stored_as = "fixed rule"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.pacing: Pacing = settings["pacing"]
        self.scale = ScoreScale(settings["scale"])
        self.warmup_left = settings["warmup"]
        self.windows = 0

    def tune(self, settings: Mapping[str, Any]) -> None:
        """Another pacing starts at the beginning of its schedule."""
        if settings["pacing"] is not self.pacing:
            self.pacing, self.windows = settings["pacing"], 0
        if self.scale.kind != settings["scale"]:
            self.scale = ScoreScale(settings["scale"])
        self.warmup_left = min(self.warmup_left, settings["warmup"])

    @property
    def state(self) -> GateState:
        return "warming_up" if self.warmup_left else "open"

    @property
    def competence(self) -> float:
        return self.pacing.competence(self.windows)

    def judge(self, event: Event) -> Decision:
        self.scale.update(event.score)
        event.difficulty = self.scale(event.score)
        if self.warmup_left:
            self.warmup_left -= 1
            return Decision([event])
        return Decision([event] if self._admits(event) else [])

    def close_window(self, rescored: list[Event]) -> Decision:
        self.windows += 1
        return Decision(list(filter(self._admits, self._ranked(rescored))))

    def flush(self, held: list[Event]) -> Decision:
        ranked = self._ranked(held)
        for event in ranked:
            self._admits(event)
        return Decision(ranked)

    def assess(self, event: Event) -> tuple[float, bool]:
        scale = copy.deepcopy(self.scale)
        scale.update(event.score)
        event.difficulty = scale(event.score)
        return 1.0, not (self.warmup_left or self.pacing.admits(event.difficulty, self.windows))

    def finding(self, event: Event, prediction: Any) -> Finding:
        return "difficulty", event.difficulty, None, self.competence

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Decision:
        return Decision([])

    def _ranked(self, events: list[Event]) -> list[Event]:
        for event in events:
            event.difficulty = self.scale(event.score)
        return sorted(events, key=_easiest_first)

    def _admits(self, event: Event) -> bool:
        """Whether the pacing does. If so, the event's weight is set."""
        if is_admitted := self.pacing.admits(event.difficulty, self.windows):
            event.weight = self.pacing.weight(event.difficulty, self.windows)
        return is_admitted
