"""Judges events under a fixed pacing, which admits harder ones as the windows go by.

    warming_up -> open    after `warmup` events, all of them released

Once open, an event within competence is released and any other is held.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from river import base

from online_curriculum._store import Part
from online_curriculum.difficulty import FarthestTarget, Loss
from online_curriculum.gate._records import Event, GateState
from online_curriculum.gate._rule import Decision, Finding, Window
from online_curriculum.gate._scaling import ScoreScale, SurpriseScale
from online_curriculum.pacing import Pacing

_easiest_first = operator.attrgetter("difficulty", "score", "index")


def _new_scale(settings: Mapping[str, Any]) -> ScoreScale | SurpriseScale:
    """The map from scores to difficulties. "surprise" needs a model's error, or else it ranks."""
    kind, score = settings["scale"], settings["difficulty"]
    if kind == "surprise" and isinstance(score, Loss | FarthestTarget):
        return SurpriseScale(isinstance(score.model, base.Classifier))
    return ScoreScale("rank" if kind == "surprise" else kind)


class FixedRule(Part):
    """A `Rule` that turns each score into a difficulty, and asks the pacing whether to admit it."""

    stored_as = "fixed rule"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.pacing: Pacing = settings["pacing"]
        self.scale = _new_scale(settings)
        self.warmup_left = settings["warmup"]
        self.windows = 0
        # The events that have come in this window, and those of them that were admitted at once.
        self.arrived = self.admitted = 0

    def tune(self, settings: Mapping[str, Any]) -> None:
        """Go on under new settings. Another pacing starts at the beginning of its schedule."""
        if settings["pacing"] is not self.pacing:
            self.pacing, self.windows = settings["pacing"], 0
        if self.scale.kind != (scale := _new_scale(settings)).kind:
            self.scale = scale
        self.warmup_left = min(self.warmup_left, settings["warmup"])

    @property
    def state(self) -> GateState:
        return "warming_up" if self.warmup_left else "open"

    @property
    def competence(self) -> float:
        return self.pacing.competence(self.windows)

    def judge(self, event: Event) -> Decision:
        self.scale.update(event)
        event.difficulty = self.scale(event)
        if self.warmup_left:
            self.warmup_left -= 1
            return Decision([event])
        is_admitted = self._admits(event)
        self.arrived, self.admitted = self.arrived + 1, self.admitted + is_admitted
        return Decision([event] if is_admitted else [])

    def count_admitted(self, events: int) -> None:
        """Count events that nobody asked it about, since its pacing admits them all."""
        self.arrived, self.admitted = self.arrived + events, self.admitted + events

    def close_window(self, rescored: list[Event]) -> Decision:
        window = Window(self.windows, self.competence, self.arrived, self.admitted)
        self.windows, self.arrived, self.admitted = self.windows + 1, 0, 0
        return Decision(list(filter(self._admits, self._ranked(rescored))), window=window)

    def flush(self, held: list[Event]) -> Decision:
        ranked = self._ranked(held)
        for event in ranked:
            self._admits(event)
        return Decision(ranked)

    def assess(self, event: Event) -> tuple[float, bool]:
        scale = copy.deepcopy(self.scale)
        scale.update(event)
        event.difficulty = scale(event)
        return 1.0, not (self.warmup_left or self.pacing.admits(event.difficulty, self.windows))

    def finding(self, event: Event, prediction: Any) -> Finding:
        return "difficulty", event.difficulty, None, self.competence

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Decision:
        return Decision([])

    def _ranked(self, events: list[Event]) -> list[Event]:
        """The events with their difficulties brought up to date, easiest first."""
        for event in events:
            event.difficulty = self.scale(event)
        return sorted(events, key=_easiest_first)

    def _admits(self, event: Event) -> bool:
        """Whether the pacing admits an event now. If so, the event is given the pacing's weight."""
        if is_admitted := self.pacing.admits(event.difficulty, self.windows):
            event.weight = self.pacing.weight(event.difficulty, self.windows)
        return is_admitted
