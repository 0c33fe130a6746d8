"""What goes into and out of the books without a rule's say: refusals, callbacks, released events.

This is the half of the gate's core that does not judge.
"""

from __future__ import annotations

import abc
import logging
from collections.abc import Collection, Iterable

from online_curriculum.gate._books import Ledger
from online_curriculum.gate._records import Event, OnChange, OnDrop, Report, Stats

_log = logging.getLogger("online_curriculum")

# A callback that offers a dropped event again may never run out of them. So for each report of its
# own a call delivers this many at most, and leaves the rest to the next call.
_REPORTS_PER_REPORT = 10


class Handover(abc.ABC):
    def __init__(self) -> None:
        self.ledger = Ledger()
        self.on_drop: OnDrop | None = None
        self.on_change: OnChange | None = None
        # While a callback runs: how many released events belong to the call that made it.
        self._reserved: int | None = None
        self._backlog = 0

    @property
    @abc.abstractmethod
    def stats(self) -> Stats: ...

    @property
    def seen(self) -> int:
        return self.ledger.seen

    @property
    def windows(self) -> int:
        return self.ledger.windows

    @property
    def held(self) -> Collection[Event]:
        return self.ledger.waiting().values()

    @property
    def held_indices(self) -> Collection[int]:
        return self.ledger.waiting().keys()

    def held_event(self, index: int) -> Event | None:
        return self.ledger.held.get(index)

    def holds(self, event: Event) -> bool:
        """One that has been released still waits while a callback offers other events."""
        return self.ledger.held.get(event.index) is event or event in self.ledger.ready

    def chosen(self, indices: Iterable[int] | None) -> list[Event]:
        """The held events with these indices, or all, oldest first."""
        held = self.ledger.waiting()
        if indices is None:
            return list(held.values())
        if not isinstance(indices, Iterable) or isinstance(indices, str):
            raise TypeError(f"indices must be a list of Event.index, not {indices!r}")
        wanted = list(indices)
        for index in wanted:
            if isinstance(index, bool) or index not in held:
                raise ValueError(f"event {index!r} is not held; give the index of one that is")
        return [held[index] for index in sorted(set(wanted))]

    def release_new(self, event: Event) -> None:
        self.ledger.count(event)
        self.ledger.release(event)

    def drop_new(self, event: Event, reason: str) -> None:
        self.ledger.count(event)
        self.ledger.drop(event, reason)

    def reject_new(self, event: Event, kind: str, problem: str) -> None:
        self.ledger.count(event)
        self.ledger.reject(event, kind, problem)

    def count_rejected(self, count: int) -> None:
        """Book the rows that were rejected before there was a gate."""
        self.ledger.seen += count
        self.ledger.rejected += count

    def hand_over(self) -> list[Event]:
        """Call the callbacks, then return the events to learn."""
        self.report()
        return self.take_ready()

    def take_ready(self) -> list[Event]:
        """The released events, which now count as learned."""
        ledger = self.ledger
        if self._reserved:
            released = ledger.ready[self._reserved :]
            del ledger.ready[self._reserved :]
        else:
            released, ledger.ready = ledger.ready, []
        if ledger.interrupted:
            ledger.interrupted = [e for e in ledger.ready if e in ledger.interrupted]
        ledger.learned += len(released)
        return released

    def take_drift(self) -> bool:
        """Whether drift has been confirmed since this was last asked."""
        has_drifted, self.ledger.has_drifted = self.ledger.has_drifted, False
        return has_drifted

    def take_back(self, event: Event, kind: str, problem: str) -> None:
        """Reject an event that counted as learned, but that the model could not take."""
        self.ledger.learned -= 1
        self.ledger.reject(event, kind, problem)

    def put_back(self, events: list[Event]) -> None:
        """Hold events that counted as learned, but never reached the model, until the next step."""
        self.ledger.learned -= len(events)
        self.ledger.ready += events
        self.ledger.interrupted += events

    def report(self, made: list[Report] | None = None) -> None:
        """Call the callbacks, one at a time: what they cause themselves waits its turn.

        Each report is also added to `made`, even if its callback raises.
        """
        reports = self.ledger.reports
        if not reports or self._reserved is not None:
            return
        allowed = _REPORTS_PER_REPORT * max(1, len(reports) - self._backlog)
        self._reserved, self._backlog = len(self.ledger.ready), 0
        try:
            while reports and allowed:
                allowed -= 1
                if made is not None:
                    made.append(reports[0])
                self._deliver(reports.popleft())
            self._backlog = len(reports)
        finally:
            self._reserved = None

    def report_all(self, made: list[Report]) -> Exception | None:
        """`report`, going on past callbacks that raise. Return the first error."""
        first = None
        for _ in range(len(self.ledger.reports)):
            try:
                self.report(made)
                break
            except Exception as error:
                first = first or error
        return first

    def _deliver(self, report: Report) -> None:
        if isinstance(report, tuple):
            if _log.isEnabledFor(logging.DEBUG):
                why = report.event.explanation
                text = "event %d was not learned: %s" + " (%s)" * (why is not None)
                _log.debug(text, report.event.index, report.reason, *filter(None, [why]))
            if self.on_drop:
                self.on_drop(report.event, report.reason)
        else:
            _log.info("%s after %d events", report, self.ledger.seen)
            if self.on_change:
                self.on_change(report, self.stats)
