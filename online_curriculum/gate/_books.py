"""The books: where each event is. Rules decide; only the ledger moves an event.

new -> held -> ready -> learned     and from any of these to dropped or rejected
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._records import Change, Event, Policy, Report, Unlearned, own


class Ledger(Part):
    stored_as = "ledger"

    # The gate's settings, which it sets and stores itself.
    capacity: int
    max_hold: int
    when_full: Policy
    when_overdue: Policy

    def __init__(self) -> None:
        self.seen = self.learned = self.dropped = self.rejected = self.windows = 0
        self.has_drifted = False
        # The held events twice, oldest first and longest unscored first, so that no step
        # costs more for a larger buffer.
        self.held: collections.OrderedDict[int, Event] = collections.OrderedDict()
        self.turns: collections.OrderedDict[int, Event] = collections.OrderedDict()
        # Released events and reports wait here, so that a callback that raises loses none.
        self.ready: list[Event] = []
        self.reports: collections.deque[Report] = collections.deque()
        # The ready events that an interrupt kept from the model. To the user they are still held.
        self.interrupted: list[Event] = []

    def to_state(self) -> dict[str, Any]:
        reports = [r if isinstance(r, str) else tuple(r) for r in self.reports]
        plain = {"held": list(self.held.values()), "turns": list(self.turns), "reports": reports}
        return super().to_state() | plain

    def restore(self, state: Mapping[str, Any]) -> None:
        reports = [r if isinstance(r, str) else Unlearned(*r) for r in state["reports"]]
        held = collections.OrderedDict((event.index, event) for event in state["held"])
        turns = collections.OrderedDict((index, held[index]) for index in state["turns"])
        super().restore({**state, "held": held, "turns": turns, "reports": reports})

    def waiting(self) -> Mapping[int, Event]:
        """The events that the user may settle, by index and oldest first."""
        if not self.interrupted:
            return self.held
        return dict(sorted((e.index, e) for e in (*self.interrupted, *self.held.values())))

    def count(self, event: Event) -> None:
        """Account for a new event that no rule will see. It must be settled at once."""
        event.x, event.index = own(event.x), self.seen
        self.seen += 1

    def hold(self, event: Event) -> None:
        event.x = own(event.x)
        event.held_since = self.windows
        self.held[event.index] = self.turns[event.index] = event

    def release(self, event: Event) -> None:
        self._remove(event)
        self.ready.append(event)

    def drop(self, event: Event, reason: str) -> None:
        self._remove(event)
        if event.replaced:  # It is handed back as it came.
            event.x = event.x | event.replaced
        self.dropped += 1
        self.reports.append(Unlearned(event, reason))

    def reject(self, event: Event, kind: str, problem: str) -> None:
        self._remove(event)
        self.rejected += 1
        event.explanation = None
        self.reports.append(Unlearned(event, kind, problem))

    def note(self, change: Change) -> None:
        self.has_drifted |= change == "drift"
        self.reports.append(change)

    def settle(self, event: Event, policy: Policy, reason: str) -> None:
        if policy == "release":
            self.release(event)
        else:
            self.drop(event, reason)

    def overdue(self, before: int | None = None) -> list[Event]:
        """The events that have been held too long, but for those from index `before` on."""

        def is_overdue(event: Event) -> bool:
            is_spared = before is not None and event.index >= before
            return self.windows - event.held_since >= self.max_hold and not is_spared

        return list(itertools.takewhile(is_overdue, self.held.values()))

    def _remove(self, event: Event) -> None:
        if self.held.pop(event.index, None):
            del self.turns[event.index]
        elif event in self.interrupted:
            self.interrupted.remove(event)
            self.ready.remove(event)
