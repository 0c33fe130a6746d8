"""Calls the user's `on_drop` and `on_change`, after a step has finished moving events."""

from __future__ import annotations

import logging
from collections.abc import Callable

from online_curriculum.gate._books import Ledger
from online_curriculum.gate._records import OnChange, OnDrop, Report, Stats

_log = logging.getLogger("online_curriculum")

# A callback that offers a dropped event again may never run out of them. So for each report of its
# own a call delivers this many at most, and leaves the rest to the next call.
_REPORTS_PER_REPORT = 10


class Callbacks:
    """Delivers the reports that wait in the ledger. `on_change` is given the present `stats`."""

    def __init__(self, ledger: Ledger, stats: Callable[[], Stats]) -> None:
        self._ledger, self._stats = ledger, stats
        self.on_drop: OnDrop | None = None
        self.on_change: OnChange | None = None
        # How many reports the last call had to leave.
        self._backlog = 0

    def report(self, made: list[Report] | None = None) -> None:
        """Call the callbacks, one at a time: what they cause themselves waits its turn.

        Each report is also added to `made`, even if its callback raises.
        """
        ledger, reports = self._ledger, self._ledger.reports
        if not reports or ledger.reserved is not None:
            return
        allowed = _REPORTS_PER_REPORT * max(1, len(reports) - self._backlog)
        ledger.reserved, self._backlog = len(ledger.ready), 0
        try:
            while reports and allowed:
                allowed -= 1
                if made is not None:
                    made.append(reports[0])
                self._deliver(reports.popleft())
            self._backlog = len(reports)
        finally:
            ledger.reserved = None

    def report_all(self, made: list[Report]) -> Exception | None:
        """Deliver the reports, going on past callbacks that raise. Returns the first error."""
        first = None
        for _ in range(len(self._ledger.reports)):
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
            _log.info("%s after %d events", report, self._ledger.seen)
            if self.on_change:
                self.on_change(report, self._stats())
