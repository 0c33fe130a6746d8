"""Groups held and dropped events into spells, and keeps the longest for the report."""

from __future__ import annotations

import dataclasses
import heapq
from typing import Any

from online_curriculum._store import Part

SHOWN = 30
# A spell goes on past this many events that were let through.
_GAP = 2


@dataclasses.dataclass
class Spell(Part):
    """Events that one key's gate held or dropped with hardly any others in between."""

    stored_as = "spell"

    key: str | None
    # The file, line and time of its first and last events.
    first: tuple[str, int, float | None]
    last: tuple[str, int, float | None]
    last_index: int
    is_warm_up: bool
    # That of a dropped event, or else of its first.
    explanation: str
    events: int = 0
    fates: dict[str, int] = dataclasses.field(default_factory=dict)

    @property
    def rank(self) -> tuple[bool, int, int]:
        dropped = self.fates.get("dropped", 0)
        # Every key has a warm-up, and those would crowd out the rest.
        return bool(dropped) or not self.is_warm_up, self.events, dropped


@dataclasses.dataclass
class Spells(Part):
    stored_as = "spells"

    # By number. `latest` has that of each key's spell, which may yet grow.
    kept: dict[int, Spell] = dataclasses.field(default_factory=dict)
    latest: dict[str | None, int] = dataclasses.field(default_factory=dict)
    count: int = 0

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"kept": {n: one.to_state() for n, one in self.kept.items()}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Spells:
        kept = {number: Spell(**one) for number, one in state["kept"].items()}
        return cls(kept, state["latest"], state["count"])

    def add(
        self, key: str | None, index: int, place: tuple[str, int, float | None], explanation: str
    ) -> int:
        """Count an event, and return the number of its spell."""
        spell = self.kept.get(self.latest.get(key, 0))
        if spell is None or index > spell.last_index + 1 + _GAP:
            self._prune()
            self.latest[key] = self.count = self.count + 1
            spell = self.kept[self.count] = Spell(key, place, place, index, not index, explanation)
        spell.last, spell.last_index, spell.events = place, index, spell.events + 1
        return self.latest[key]

    def settle(self, number: int, fate: str, explanation: str) -> None:
        """Count what became of one of a spell's events."""
        if spell := self.kept.get(number):
            count = spell.fates[fate] = spell.fates.get(fate, 0) + 1
            # One from the later half is more typical than the one that set it off.
            if fate == "dropped" and count.bit_count() == 1:
                spell.explanation = explanation

    def longest(self) -> list[int]:
        """The numbers of the spells to show, in the log's order."""
        return sorted(heapq.nlargest(SHOWN, self.kept, key=lambda number: self.kept[number].rank))

    def _prune(self) -> None:
        if len(self.kept) > 2 * (SHOWN + len(self.latest)):
            numbers = sorted({*self.longest(), *self.latest.values()})
            self.kept = {number: self.kept[number] for number in numbers}
