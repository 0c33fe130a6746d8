"""Judges class labels: scattered wrong ones by the ceiling, and runs of them by quarantine."""

from __future__ import annotations

from online_curriculum.gate._adaptive.alarm import Alarm, Quarantine, run_evidence
from online_curriculum.gate._adaptive.ceiling import Ceiling
from online_curriculum.gate._adaptive.record import TOSS_UP, Record
from online_curriculum.gate._ledger import Ledger
from online_curriculum.gate._records import Event

# A shorter run may be bad luck and does little harm, so it is released.
_SHORTEST_BURST = 25
# However windows are cut, the record is summed up after at least and at most so many events.
_SUM_UP_AFTER = 50
_SUM_UP_BY = 200


class LabelGuard:
    """A model that counts labels goes without the ceiling: it gains nothing, and with its errors
    hidden it stops correcting itself."""

    def __init__(self, ledger: Ledger, wait: int, with_ceiling: bool) -> None:
        self._with_ceiling = with_ceiling
        self._ledger = ledger
        self._wait = wait
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._record, self._ceiling, self._alarm = Record(), Ceiling(), Alarm()
        self._quarantine: Quarantine | None = None
        # Events in quarantine less those outside it, so that runs in quick succession add up to
        # drift, and cannot lock the gate.
        self._waited = 0
        self._unsummed = 0

    @property
    def onset(self) -> int | None:
        return self._quarantine.events[0].index if self._quarantine else None

    def holds(self, event: Event) -> bool:
        return event._suspicion in ("label", "burst")

    def arrive(self, event: Event) -> None:
        record = self._record
        if event.y not in record.familiar:
            record.add(event.y, event._score)
            self._ledger.release(event)
        else:
            evidence = run_evidence(event._score, record.error_rate)
            if not self._quarantine and self._alarm.fires(evidence / record.clumping):
                self._quarantine = Quarantine()
                self._ledger.note("quarantine")
            if self._quarantine:
                self._confine(self._quarantine, event, evidence)
            else:
                self._pass_ceiling(event)
        self._waited = self._waited + 1 if self._quarantine else max(0, self._waited - 1)
        if self._quarantine and self._waited >= self._wait:
            self._ledger.note("drift")
            for held in self._still_held(self._quarantine.events):
                self._ledger.release(held)
            self._start_afresh()
        self._unsummed += 1
        self._sum_up(_SUM_UP_BY)

    def close_window(self) -> None:
        self._sum_up(_SUM_UP_AFTER)

    def review(self, event: Event) -> None:
        # Only on agreement: releasing all that sank under the ceiling undoes the whole gain.
        if event._suspicion == "label" and event._score < TOSS_UP:
            self._ledger.release(event)

    def end_run(self) -> None:
        run, self._quarantine = self._quarantine, None
        if run is None:
            return
        self._ledger.note("burst")
        length = run.length if run.length >= _SHORTEST_BURST else 0
        for event in self._still_held(run.events[:length]):
            self._ledger.drop(event, "burst")
        for event in self._still_held(run.events[length:]):
            self._pass_ceiling(event)

    def _confine(self, run: Quarantine, event: Event, evidence: float) -> None:
        event._suspicion = "burst"
        self._ledger.hold(event)
        run.add(event, evidence)
        if run.has_ended:
            self.end_run()

    def _pass_ceiling(self, event: Event) -> None:
        self._record.add(event.y, event._score)
        if self._ceiling.holds(event._score):
            event._suspicion = "label"
            self._ledger.hold(event)
        else:
            self._ledger.release(event)

    def _still_held(self, events: list[Event]) -> list[Event]:
        return [event for event in events if event.index in self._ledger.held]

    def _sum_up(self, after: int) -> None:
        if self._unsummed >= after and not self._quarantine:
            self._unsummed = 0
            self._record.sum_up()
            if self._with_ceiling:
                self._ceiling.adjust(self._record)
