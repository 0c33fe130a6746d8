"""The ledger, which knows where each event is. Rules decide, and only the ledger moves an event.

new -> held -> ready -> learned     and from any of these to dropped or rejected
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._records import Change, Event, Policy, Report, Unlearned, own


class Ledger(Part):
    """The gate's counts, its held and its released events, and the reports for its callbacks."""

    stored_as = "ledger"

    # The gate's settings, which it sets and stores itself. A `window` of no limit is infinite.
    window: float
    capacity: int
    max_hold: int
    when_full: Policy
    when_overdue: Policy

    def __init__(self) -> None:
        self.seen = self.learned = self.dropped = self.rejected = 0
        # The windows that have closed, and the events in the open one.
        self.windows = self.arrivals = 0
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
        # While a callback runs: how many ready events belong to the call that set it off.
        self.reserved: int | None = None

    def to_state(self) -> dict[str, Any]:
        reports = [r if isinstance(r, str) else tuple(r) for r in self.reports]
        plain = {"held": list(self.held.values()), "turns": list(self.turns), "reports": reports}
        return super().to_state() | plain

    def restore(self, state: Mapping[str, Any]) -> None:
        reports = [r if isinstance(r, str) else Unlearned(*r) for r in state["reports"]]
        held = collections.OrderedDict((event.index, event) for event in state["held"])
        turns = collections.OrderedDict((index, held[index]) for index in state["turns"])
        super().restore({**state, "held": held, "turns": turns, "reports": reports})

    # Where events are

    @property
    def waiting(self) -> Mapping[int, Event]:
        """The events that the user sees as held and may settle, by index and oldest first."""
        if not self.interrupted:
            return self.held
        return dict(sorted((e.index, e) for e in (*self.interrupted, *self.held.values())))

    def holds(self, event: Event) -> bool:
        """Whether an event is held, or has been released and is still to be learned."""
        return self.held.get(event.index) is event or event in self.ready

    def chosen(self, indices: Iterable[int] | None) -> list[Event]:
        """The waiting events with these indices, or all, oldest first."""
        held = self.waiting
        if indices is None:
            return list(held.values())
        if not isinstance(indices, Iterable) or isinstance(indices, str):
            raise TypeError(f"indices must be a list of Event.index, not {indices!r}")
        wanted = list(indices)
        for index in wanted:
            if isinstance(index, bool) or index not in held:
                raise ValueError(f"event {index!r} is not held; give the index of one that is")
        return [held[index] for index in sorted(set(wanted))]

    def overdue(self, before: int | None = None) -> list[Event]:
        """The events that have been held too long, but for those from index `before` on."""

        def is_overdue(event: Event) -> bool:
            is_spared = before is not None and event.index >= before
            return self.windows - event.held_since >= self.max_hold and not is_spared

        return list(itertools.takewhile(is_overdue, self.held.values()))

    # Moving them

    def counted(self, event: Event) -> Event:
        """Give an index to a new event that no rule will see. The caller must settle it at once."""
        event.x, event.index = own(event.x), self.seen
        self.seen += 1
        return event

    def count_learned(self, count: int) -> None:
        """Book new events that were learned at once."""
        self.arrivals += count
        self.seen += count
        self.learned += count

    def count_rejected(self, count: int) -> None:
        """Book the rows that were rejected before there was a gate."""
        self.seen += count
        self.rejected += count

    def hold(self, event: Event) -> None:
        event.x = own(event.x)
        event.held_since = self.windows
        self.held[event.index] = self.turns[event.index] = event

    def release(self, event: Event) -> None:
        self._remove(event)
        self.ready.append(event)

    def drop(self, event: Event, reason: str) -> None:
        self._remove(event)
        self.dropped += 1
        self._hand_back(Unlearned(event, reason))

    def reject(self, event: Event, kind: str, problem: str) -> None:
        self._remove(event)
        self.rejected += 1
        event.explanation = None
        self._hand_back(Unlearned(event, kind, problem))

    def settle(self, event: Event, policy: Policy, reason: str) -> None:
        """Release an event, or drop it for the reason, as the policy says."""
        if policy == "release":
            self.release(event)
        else:
            self.drop(event, reason)

    def note(self, change: Change) -> None:
        """Queue the report of a change."""
        self.has_drifted |= change == "drift"
        self.reports.append(change)

    # Handing them over to be learned

    def take_ready(self) -> list[Event]:
        """The released events, which now count as learned."""
        if self.reserved:
            released = self.ready[self.reserved :]
            del self.ready[self.reserved :]
        else:
            released, self.ready = self.ready, []
        if self.interrupted:
            self.interrupted = [event for event in self.ready if event in self.interrupted]
        self.learned += len(released)
        return released

    def take_drift(self) -> bool:
        """Whether drift has been confirmed since this was last asked."""
        has_drifted, self.has_drifted = self.has_drifted, False
        return has_drifted

    def take_back(self, event: Event, kind: str, problem: str) -> None:
        """Reject an event that counted as learned, but that the model could not take."""
        self.learned -= 1
        self.reject(event, kind, problem)

    def put_back(self, events: list[Event]) -> None:
        """Hold events that counted as learned, but never reached the model, until the next step."""
        self.learned -= len(events)
        self.ready += events
        self.interrupted += events

    def _hand_back(self, lost: Unlearned) -> None:
        """Queue the report of an event that is not learned, with its features as they came."""
        if lost.event.replaced:
            lost.event.x = lost.event.x | lost.event.replaced
        self.reports.append(lost)

    def _remove(self, event: Event) -> None:
        if self.held.pop(event.index, None):
            del self.turns[event.index]
        elif event in self.interrupted:
            self.interrupted.remove(event)
            self.ready.remove(event)
