"""The gate's rule under a fixed pacing.

    warming_up -> open    after `warmup` events, all of them released

Once open, an event within competence is released and any other is held.
"""

from __future__ import annotations

import operator

from online_curriculum.gate._ledger import Ledger
from online_curriculum.gate._records import Event, Rescored, State
from online_curriculum.gate._scales import Scale
from online_curriculum.pacing import Pacing

_easiest_first = operator.attrgetter("difficulty", "_score", "index")


class ScheduledRule:
    def __init__(self, ledger: Ledger, pacing: Pacing, scale: Scale, warmup: int) -> None:
        self._ledger = ledger
        self._pacing = pacing
        self._scale = scale
        self._warmup_left = warmup
        self.state: State = "warming_up" if warmup else "open"

    @property
    def competence(self) -> float:
        return self._pacing.competence(self._ledger.windows)

    def arrive(self, event: Event, score: float) -> None:
        self._scale.update(score)
        self._rate(event, score)
        if self._warmup_left:
            self._warmup_left -= 1
            self.state = "warming_up" if self._warmup_left else "open"
            self._ledger.release(event)
        elif not self._release_if_within_reach(event):
            self._ledger.hold(event)

    def close_window(self, rescored: Rescored) -> None:
        for event, score in rescored:
            self._rate(event, score)
        for event in sorted((event for event, _ in rescored), key=_easiest_first):
            self._release_if_within_reach(event)
        self._ledger.settle_overdue()

    def flush(self, rescored: Rescored) -> None:
        for event, score in rescored:
            self._rate(event, score)
        for event in sorted(self._ledger.held.values(), key=_easiest_first):
            if not self._release_if_within_reach(event):
                self._ledger.release(event)

    def _rate(self, event: Event, score: float) -> None:
        event._score = score
        event.difficulty = self._scale(score)

    def _release_if_within_reach(self, event: Event) -> bool:
        k = self._ledger.windows
        if not self._pacing.admits(event.difficulty, k):
            return False
        event.weight = self._pacing.weight(event.difficulty, k)
        self._ledger.release(event)
        return True
