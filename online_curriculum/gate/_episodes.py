"""Groups suspect events into episodes, so that a burst makes two records and not hundreds."""

from __future__ import annotations

import dataclasses
from typing import Any, Literal

from online_curriculum._soundness import number
from online_curriculum._store import Part
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import Decision

Kind = Literal["spike", "run", "stuck", "change"]
_Plain = dict[str, Any]

# The lead is how far an episode's events outnumber others. From the first lead on they are no
# spike, and at the second it is capped, so that the end soon shows.
_LASTING_LEAD, _FULL_LEAD = 3, 8
# A run that the gate has believed may still turn out to be a long burst, for this many events.
_WATCHED = 720


@dataclasses.dataclass(frozen=True)
class Episode:
    """Its start or its end. Both have the `index` of its first event.

    `count` is its events so far. `tag` is the first one's for a start, and the last's for an end.
    """

    kind: Kind
    phase: Literal["start", "end"]
    index: int
    count: int
    explanation: Explanation | None
    tag: Any


class Episodes(Part):
    stored_as = "episodes"

    def __init__(self) -> None:
        # The episode in hand, and a believed run with the band that it left.
        self.current: _Plain | None = None
        self.believed: _Plain | None = None
        self.new: list[Episode] = []

    def take(self, event: Event, decision: Decision, explanation: Explanation | None) -> None:
        """`explanation` is there if the decision has a doubt, or is a change."""
        self.new = []
        is_back = bool(self.believed) and self._is_back(event)
        is_odd = bool(decision.doubt or decision.is_change) and not is_back
        if is_odd and not self.current:
            first = {"index": event.index, "explanation": explanation, "first_tag": event.tag}
            self.current = first | {"kind": None, "count": 0, "lead": 0}
        if not (current := self.current):
            return
        _follow(current, event, is_odd)
        if is_odd and not current["kind"] and decision.is_change:
            self._start(current, "change")
        elif not current["kind"] and current["lead"] >= _LASTING_LEAD:
            self._start(current, "stuck" if decision.doubt == "stuck" else "run")
        if decision.former_band and current["kind"]:
            self._end_believed()
            watch = {"band": decision.former_band, "until": event.index + _WATCHED}
            self.current, self.believed = None, current | watch
        elif not current["lead"]:
            self._end_current()

    def take_ordinary(self) -> None:
        """`take`, for an event that raises no doubt while no believed run is watched."""
        self.new = []
        if current := self.current:
            current["lead"] -= 1
            if not current["lead"]:
                self._end_current()

    def flush(self) -> None:
        self.new = []
        self._end_believed()
        self._end_current()

    def _is_back(self, event: Event) -> bool:
        """Whether the target is in its former band. Its return is no new episode."""
        believed, target = self.believed, number(event.y)
        assert believed
        low, _, high = believed["band"]
        is_back = target is not None and low < high and low <= target <= high
        if believed["lead"]:
            _follow(believed, event, not is_back)
            if not believed["lead"]:
                self._report(believed, believed["kind"], "end")
        if event.index >= believed["until"]:
            self._end_believed()
        return is_back

    def _start(self, episode: _Plain, kind: Kind) -> None:
        episode["kind"] = kind
        self._report(episode, kind, "start")

    def _end_current(self) -> None:
        if current := self.current:
            if not current["kind"]:
                self._start(current, "spike")
            self._report(current, current["kind"], "end")
        self.current = None

    def _end_believed(self) -> None:
        if self.believed and self.believed["lead"]:
            self._report(self.believed, "change", "end")
        self.believed = None

    def _report(self, episode: _Plain, kind: Kind, phase: Literal["start", "end"]) -> None:
        tag = episode["first_tag" if phase == "start" else "last_tag"]
        facts = episode["index"], episode["count"], episode["explanation"]
        self.new.append(Episode(kind, phase, *facts, tag))


def _follow(episode: _Plain, event: Event, belongs: bool) -> None:
    episode["lead"] = min(episode["lead"] + (1 if belongs else -1), _FULL_LEAD)
    if belongs:
        episode["count"] += 1
        episode["last_tag"] = event.tag
