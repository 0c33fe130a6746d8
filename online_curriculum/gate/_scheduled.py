"""The gate's rule under a fixed pacing.

    warming_up -> open    after `warmup` events, all of them released

Once open, an event within competence is released and any other is held.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._records import Event, State
from online_curriculum.gate._rule import Finding, Verdict
from online_curriculum.gate._scales import SCALES
from online_curriculum.pacing import Pacing

_easiest_first = operator.attrgetter("difficulty", "score", "index")


class ScheduledRule(Part):
    stored_as = "fixed rule"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.pacing: Pacing = settings["pacing"]
        self.scale = SCALES[settings["scale"]]()
        self.warmup_left = settings["warmup"]
        self.windows = 0

    def tune(self, settings: Mapping[str, Any]) -> None:
        """Another pacing starts at the beginning of its schedule."""
        if settings["pacing"] is not self.pacing:
            self.pacing, self.windows = settings["pacing"], 0
        if type(self.scale) is not SCALES[settings["scale"]]:
            self.scale = SCALES[settings["scale"]]()
        self.warmup_left = min(self.warmup_left, settings["warmup"])

    @property
    def state(self) -> State:
        return "warming_up" if self.warmup_left else "open"

    @property
    def competence(self) -> float:
        return self.pacing.competence(self.windows)

    def judge(self, event: Event) -> Verdict:
        self.scale.update(event.score)
        event.difficulty = self.scale(event.score)
        if self.warmup_left:
            self.warmup_left -= 1
            return Verdict([event])
        return Verdict(self._within_reach([event]))

    def close_window(self, rescored: list[Event]) -> Verdict:
        self.windows += 1
        return Verdict(self._within_reach(self._ranked(rescored)))

    def flush(self, held: list[Event]) -> Verdict:
        ranked = self._ranked(held)
        self._within_reach(ranked)
        return Verdict(ranked)

    def finding(self, event: Event) -> Finding:
        return "difficulty", event.difficulty, None, self.competence

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Verdict:
        return Verdict([])

    def _ranked(self, events: list[Event]) -> list[Event]:
        for event in events:
            event.difficulty = self.scale(event.score)
        return sorted(events, key=_easiest_first)

    def _within_reach(self, events: list[Event]) -> list[Event]:
        """Those that the pacing admits, each with its weight set."""
        admitted = [event for event in events if self.pacing.admits(event.difficulty, self.windows)]
        for event in admitted:
            event.weight = self.pacing.weight(event.difficulty, self.windows)
        return admitted
