"""Judges an event's values, as opposed to its class label, against those admitted before."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from online_curriculum.gate._adaptive.features import Bands, Features, FeatureWatch
from online_curriculum.gate._adaptive.fence import Fence
from online_curriculum.gate._adaptive.pockets import Pockets, WildClasses
from online_curriculum.gate._adaptive.run import WILD
from online_curriculum.gate._adaptive.tails import Tails
from online_curriculum.gate._records import Event

# A feature this far out (25 deviations of normal data) is suspect whatever the model says. One
# just outside its band is suspect if the model disputes the event too, and then only just.
_WILD_FEATURE = 5.0
_ONLY_JUST = 1.001
# Scores are of the model as it is now, so they age quickly.
_SCORE_MEMORY = 100
# A young stream is measured each time that it grows by a quarter; any stream, at least this often.
_MEASURE_EVERY = 200
# Only a warm-up that was cut short leaves fewer events than this to judge by.
_FEW = 10
# The end of a run shows what it has become.
_LATEST = 100
# Suspects and ordinary events are compared over the same stretch of the stream.
_POCKET_SPAN = 300


class Screen:
    """`fence` is `None` for a classifier, whose targets are not quantities."""

    def __init__(self, fence: Fence | None) -> None:
        self.features = FeatureWatch()
        self.fence = fence
        self.sorted_scores = [0.0]
        self._scores: collections.deque[float] = collections.deque([0.0], maxlen=_SCORE_MEMORY)
        self._pockets = Pockets()
        self._tails = Tails()
        self._wild_classes = WildClasses()
        self._lone_suspects: collections.deque[tuple[int, Features]] = collections.deque(
            maxlen=_POCKET_SPAN
        )
        self._admitted = self._measure_at = self._search_at = 0

    @property
    def upper_quartile(self) -> float:
        """Of the recent scores of admitted events."""
        return self.sorted_scores[len(self.sorted_scores) * 3 // 4]

    @property
    def is_new(self) -> bool:
        return self._admitted < _FEW

    @property
    def targets_vary(self) -> bool:
        return self.fence is not None and self.fence.targets.varies

    def excess(self, event: Event) -> float:
        """Above 1 for a suspect, which is then marked with what makes it one."""
        odd, far = self.features.excess(event.x), 0.0
        if self.fence:
            far = self.fence.excess(event)
            if 1 < far < WILD and event.x in self._pockets:
                far = 0.0
        if not (odd or far):
            return 0.0
        if self.fence and odd > 1 and self.fence.disputes(event):
            odd = max(odd, _WILD_FEATURE * _ONLY_JUST)
        elif not self.fence and event.y in self._wild_classes:
            odd = 0.0
        odd /= _WILD_FEATURE
        event._suspicion = "feature" if odd > far else "target"
        return max(odd, far)

    def clears(self, event: Event, now: int) -> bool:
        """Whether a held event has stopped being suspect, `now` that so many have been seen."""
        if self.excess(event) <= 1:
            return True
        bands = self.features.bands
        return not self.fence and self._tails.explain(event, bands.outside(event.x), now)

    def note_suspect(self, event: Event, excess: float, alone: bool) -> None:
        if not self.fence:
            self._tails.note(event, self.features.bands.outside(event.x))
            if alone or not self._wild_classes.is_ordinary(event.y):
                self._wild_classes.count(event.y, wild=True)
        elif alone and event._suspicion == "target" and excess < WILD and isinstance(event.x, dict):
            self._lone_suspects.append((self._admitted, event.x))

    def admit(self, event: Event, trusted: bool = False) -> None:
        if self.fence:
            self.fence.admit(event, trusted)
        elif event.y not in self._wild_classes:
            self._wild_classes.count(event.y, wild=False)
        self.features.admit(event.x)
        self._scores.append(event._score)
        self._admitted += 1
        if self._admitted >= self._measure_at:
            self.measure()

    @property
    def room(self) -> int:
        """How many events `admit_ordinary` may take before the bands are due to be measured."""
        return self._measure_at - self._admitted - 1

    def admit_ordinary(
        self, xs: Sequence[Features], targets: Sequence[float], scores: Iterable[float]
    ) -> None:
        assert self.fence
        self.fence.admit_ordinary(targets)
        self.features.admit_copies(xs)
        self._scores.extend(scores)
        self._admitted += len(xs)

    def measure(self) -> None:
        self._measure_at = self._admitted + min(self._admitted // 4 + 1, _MEASURE_EVERY)
        self.sorted_scores = sorted(self._scores)
        self.features.discover()
        if self.fence:
            self.fence.measure(self.upper_quartile)
        if self._admitted >= self._search_at:
            self._search_for_pockets()

    def _search_for_pockets(self) -> None:
        self._search_at = self._admitted + _POCKET_SPAN // 2
        suspects = self._lone_suspects
        while suspects and suspects[0][0] < self._admitted - _POCKET_SPAN:
            suspects.popleft()
        if self._pockets.search([x for _, x in suspects], self.features.recent):
            suspects.clear()

    def alike(self, events: Sequence[Event], target_excess: float = 1.0) -> list[Event]:
        """Those of `events` that agree with the rest, whatever came before."""
        bands = Bands.among(event.x for event in events)
        far = self.fence.excesses_among(events) if self.fence else [0.0] * len(events)
        return [
            event
            for event, excess in zip(events, far, strict=True)
            if excess <= target_excess
            and max(bands.outside(event.x).values(), default=0.0) <= _WILD_FEATURE
        ]

    def start_from(self, events: Sequence[Event]) -> list[Event]:
        """Take `events` as the new normal, and return them without those that stand out."""
        core = self.alike(events[-_LATEST:])
        self.features.extend_to(event.x for event in core)
        if self.fence:
            self.fence.start_over()
        for event in core:
            self.admit(event, trusted=True)
        self._admitted = self._search_at = len(core)
        self._lone_suspects.clear()
        self.measure()
        trusted = set(core)
        return [event for event in events if event in trusted or self.excess(event) <= 1]
