"""Judges an event's values, as opposed to its class label, against those admitted before."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from online_curriculum.gate._adaptive.features import Bands, Features, FeatureWatch
from online_curriculum.gate._adaptive.fence import Fence
from online_curriculum.gate._adaptive.markers import Markers
from online_curriculum.gate._adaptive.pockets import Pockets, WildClasses
from online_curriculum.gate._adaptive.tails import Tails
from online_curriculum.gate._records import Event

# A feature this far out (25 deviations of normal data) is suspect whatever the model says. One
# just outside its band is suspect if the model disputes the event too, and then only just.
_WILD_FEATURE = 5.0
_ONLY_JUST = 1.001
# A wild feature with a target this far out (7 deviations) is one fault in both, not a marker.
_BOTH_FAILED = 2.0
# Scores are of the model as it is now, so they age quickly.
_SCORE_MEMORY = 100
# A young stream is measured each time that it grows by a quarter; any stream, at least this often.
_MEASURE_EVERY = 200
# Only a warm-up that was cut short leaves fewer events than this to judge by.
_FEW = 10
# The end of a run shows what it has become.
_LATEST = 100
# Often enough to release a new pocket's suspects while they are still held.
_SEARCH_EVERY = 200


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
        self._markers = Markers(classifies=fence is None)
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

    def excess(self, event: Event, in_run: bool = False) -> float:
        """Above 1 for a suspect, which is then marked with what makes it one."""
        odd, far = self.features.excess(event.x), 0.0
        if self.fence:
            far = self.fence.excess(event)
            # A burst passes through pockets too, and would follow its first event in.
            if far > 1 and not in_run and self._pockets.explain(event.x, far):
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
        if self.is_new or not (isinstance(event.x, dict) and self.features.recent):
            return
        if event._suspicion == "target":
            self._pockets.note(event, excess, alone, self.features.recent)
        elif alone and not (self.fence and self.fence.excess(event) > _BOTH_FAILED):
            wild = self.features.bands.outside(event.x)
            self._markers.suspect({name: float(event.x[name]) for name in wild}, event)

    def admit(self, event: Event, trusted: bool = False) -> None:
        if self.fence:
            self.fence.admit(event, trusted)
        elif event.y not in self._wild_classes:
            self._wild_classes.count(event.y, wild=False)
        self.features.admit(event.x)
        if believed := self._markers.ordinary(event.y):
            self.features.extend_to([believed])
        self._scores.append(event._score)
        self._admitted += 1
        if self._admitted >= self._measure_at:
            self.measure()

    @property
    def room(self) -> int:
        """How many events `admit_ordinary` may take before the bands are due to be measured."""
        # The event after a wild feature can move a band, so it has to come the long way.
        return 0 if self._markers.is_waiting else self._measure_at - self._admitted - 1

    def admit_ordinary(
        self, xs: Sequence[Features], targets: Sequence[float], scores: Iterable[float]
    ) -> None:
        assert self.fence
        self.fence.admit_ordinary(targets)
        self.features.admit_copies(xs)
        self._markers.ordinary(targets[-1])
        self._scores.extend(scores)
        self._admitted += len(xs)

    def measure(self) -> None:
        self._measure_at = self._admitted + min(self._admitted // 4 + 1, _MEASURE_EVERY)
        self.sorted_scores = sorted(self._scores)
        self.features.discover()
        if self.fence:
            self.fence.measure(self.upper_quartile)
        if self._admitted >= self._search_at:
            self._search_at = self._admitted + _SEARCH_EVERY
            self._pockets.search(self.features.recent)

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
        self.measure()
        trusted = set(core)
        return [event for event in events if event in trusted or self.excess(event) <= 1]
