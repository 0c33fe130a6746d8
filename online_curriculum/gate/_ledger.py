"""The books: where each event is. Rules decide; only the ledger moves an event."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._records import Change, Event, Policy, Report, Unlearned, own


class Ledger(Part):
    stored_as = "books"

    # The gate's settings, which it sets and stores itself.
    capacity: int
    max_hold: int
    when_full: Policy
    when_overdue: Policy

    def __init__(self) -> None:
        self.seen = self.learned = self.dropped = self.rejected = self.windows = self.drifts = 0
        # The held events twice, oldest first and longest unscored first, so that no step
        # costs more for a larger buffer.
        self.held: collections.OrderedDict[int, Event] = collections.OrderedDict()
        self.turns: collections.OrderedDict[int, Event] = collections.OrderedDict()
        # Released events and reports wait here, so that a callback that raises loses none.
        self.ready: list[Event] = []
        self.reports: collections.deque[Report] = collections.deque()

    def to_state(self) -> dict[str, Any]:
        reports = [r if isinstance(r, str) else tuple(r) for r in self.reports]
        return super().to_state() | {"reports": reports}

    def restore(self, state: Mapping[str, Any]) -> None:
        reports = [r if isinstance(r, str) else Unlearned(*r) for r in state["reports"]]
        super().restore({**state, "reports": reports})

    def oldest(self) -> Event | None:
        return next(iter(self.held.values()), None)

    def hold(self, event: Event) -> None:
        event.x = own(event.x)
        event.held_since = self.windows
        self.held[event.index] = self.turns[event.index] = event

    def make_room(self) -> None:
        while len(self.held) > self.capacity:
            self.settle(next(iter(self.held.values())), self.when_full, "capacity")

    def _remove(self, event: Event) -> None:
        if self.held.pop(event.index, None):
            del self.turns[event.index]

    def release(self, event: Event) -> None:
        self._remove(event)
        self.ready.append(event)

    def drop(self, event: Event, reason: str) -> None:
        self._remove(event)
        self.dropped += 1
        self.reports.append(Unlearned(event, reason))

    def reject(self, event: Event, kind: str, problem: str) -> None:
        self._remove(event)
        self.rejected += 1
        event.explanation = None
        self.reports.append(Unlearned(event, kind, problem))

    def count(self, event: Event) -> None:
        """Account for a new event that no rule will see. It must be settled at once."""
        event.x, event.index = own(event.x), self.seen
        self.seen += 1

    def refuse(self, event: Event, kind: str, problem: str) -> None:
        """Account for a new event that cannot be judged."""
        self.count(event)
        self.reject(event, kind, problem)

    def take_back(self, event: Event, problem: str) -> None:
        """Account for a released event that could not be learned."""
        self.learned -= 1
        self.reject(event, "error", problem)

    def note(self, change: Change) -> None:
        self.drifts += change == "drift"
        self.reports.append(change)

    def settle(self, event: Event, policy: Policy, reason: str) -> None:
        if policy == "release":
            self.release(event)
        else:
            self.drop(event, reason)

    def settle_overdue(self, before: int | None = None) -> None:
        """Settle the events held too long, but for those from index `before` on."""
        while (event := self.oldest()) and self.windows - event.held_since >= self.max_hold:
            if before is not None and event.index >= before:
                break
            self.settle(event, self.when_overdue, event.suspicion)

    def next_turns(self, budget: int) -> list[Event]:
        return list(itertools.islice(self.turns.values(), budget))

    def end_turn(self, event: Event) -> None:
        self.turns.move_to_end(event.index)
