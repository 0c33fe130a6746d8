"""The gate's workings. It scores and counts windows; a rule judges, and a ledger keeps books.

A step only moves events and queues reports. `report` and `take_ready` then get them out.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from typing import Any

from online_curriculum import _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.difficulty import Distance, Loss
from online_curriculum.gate._adaptive import AdaptiveRule
from online_curriculum.gate._ledger import Ledger
from online_curriculum.gate._records import (
    Event,
    OnChange,
    OnDrop,
    Policy,
    Report,
    Stats,
    number,
    own,
)
from online_curriculum.gate._rule import Rule, Trial, Verdict
from online_curriculum.gate._scales import SCALES
from online_curriculum.gate._scheduled import ScheduledRule
from online_curriculum.pacing import Adaptive

_log = logging.getLogger("online_curriculum")

# A callback that offers a dropped event again may never run out of them. So for each report of its
# own a call delivers this many at most, and leaves the rest to the next call.
_REPORTS_PER_REPORT = 10


class Core:
    """`settings` are the arguments of `Gate`, checked and with their defaults filled in."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        difficulty, pacing, scale = (settings[name] for name in ("difficulty", "pacing", "scale"))
        capacity, max_hold, warmup = (settings[name] for name in ("capacity", "max_hold", "warmup"))
        adaptive = isinstance(pacing, Adaptive)
        self.on_drop: OnDrop | None = None
        self.on_change: OnChange | None = None
        self._difficulty: Callable[[Any, Any], float] = difficulty
        self._scorer = Scorer(difficulty.model) if isinstance(difficulty, Loss) else None
        self._tracks_means = isinstance(difficulty, Distance)
        self._checks_values = adaptive or self._scorer is not None
        self._unscaled = scale is None and not adaptive
        policy: Policy = "drop" if adaptive else "release"
        self.ledger = Ledger(
            capacity, max_hold, settings["when_full"] or policy, settings["when_overdue"] or policy
        )
        self.adaptive = None
        if adaptive:
            self.adaptive = AdaptiveRule(self._scorer, pacing.wait, warmup, capacity, max_hold)
        self.rule: Rule = self.adaptive or ScheduledRule(pacing, SCALES[scale](), warmup)
        self.window: float = settings["window"] or math.inf
        self.arrivals = 0
        self.unscorable: Event | None = None
        # While a callback runs: how many released events belong to the call that made it.
        self._reserved: int | None = None
        self._backlog = 0

    @property
    def stats(self) -> Stats:
        ledger = self.ledger
        return Stats(
            seen=ledger.seen,
            learned=ledger.learned,
            held=len(ledger.held) + len(ledger.ready),
            dropped=ledger.dropped,
            rejected=ledger.rejected,
            competence=self.rule.competence,
            state=self.rule.state,
            windows=ledger.windows,
        )

    def check(self, x: Any, y: Any) -> None:
        if not self._checks_values:
            return
        if problem := _soundness.number_problem(y):
            raise ValueError(f"the target {problem}")
        if problem := _soundness.feature_problem(x):
            raise ValueError(problem)

    def score(self, x: Any, y: Any) -> float:
        score = float(self._difficulty(x, y))
        if not math.isfinite(score):
            raise ValueError(f"difficulty must return a finite number, not {score}")
        if self._unscaled and not 0 <= score <= 1:
            raise ValueError(f"with scale=None, difficulty must be from 0 to 1, not {score}")
        return score

    def passes(self, x: Any, y: float, score: float) -> bool:
        """Whether the adaptive rule's short cut takes an event, which the caller must learn."""
        ledger = self.ledger
        if self.arrivals + 1 >= self.window or ledger.reports or ledger.ready:
            return False
        if not (self.adaptive and self.adaptive.passes(x, y, score)):
            return False
        self.arrivals += 1
        ledger.seen += 1
        ledger.learned += 1
        return True

    def take(self, event: Event, score: float) -> Trial | None:
        """Judge a new event."""
        rule, ledger, rescored = self.rule, self.ledger, None
        # Every score is taken before anything changes, so that a failing one changes nothing.
        if rule.state != "warming_up":
            if self.arrivals + 1 >= self.window:
                rescored = self._rescore()
            self.arrivals += 1
        elif self._scorer and self.adaptive:
            event.prediction = number(self._scorer.answer(event.x))
        if type(event.x) is not dict:
            event.x = own(event.x)
        event.index, event.score = ledger.seen, score
        ledger.seen += 1
        if self._tracks_means:
            self._difficulty.update(event.x)  # type: ignore[attr-defined]
        verdict = rule.judge(event)
        if verdict.release == [event] and not (verdict.drop or verdict.changes):
            ledger.ready.append(event)
        else:
            ledger.hold(event)
            self._obey(verdict)
        if rescored is not None:
            self._close_window([*rescored, (event, score)])
        return verdict.trial

    def close_window(self) -> None:
        self._close_window(self._rescore())

    def flush(self) -> None:
        ledger = self.ledger
        for event, score in self._rescore():
            event.score = score
        self._obey(self.rule.flush(list(ledger.held.values())))
        for event in list(ledger.held.values()):
            ledger.settle(event, ledger.when_overdue, event.suspicion)

    def hand_over(self) -> list[Event]:
        """Call the callbacks, then return the events to learn."""
        if self.ledger.reports:
            self.report()
        return self.take_ready()

    def take_ready(self) -> list[Event]:
        ledger = self.ledger
        if self._reserved:
            released = ledger.ready[self._reserved :]
            del ledger.ready[self._reserved :]
        else:
            released, ledger.ready = ledger.ready, []
        ledger.learned += len(released)
        return released

    def report(self, made: list[Report] | None = None) -> None:
        """Call the callbacks, one at a time: what they cause themselves waits its turn.

        Each report is also added to `made`, even if its callback raises.
        """
        if self._reserved is not None:
            return
        reports = self.ledger.reports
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

    def _deliver(self, report: Report) -> None:
        if isinstance(report, tuple):
            _log.debug("event %d was not learned: %s", report.event.index, report.reason)
            if self.on_drop:
                self.on_drop(report.event, report.reason)
        else:
            _log.info("%s after %d events", report, self.ledger.seen)
            if self.on_change:
                self.on_change(report, self.stats)

    def _obey(self, verdict: Verdict) -> None:
        ledger = self.ledger
        for change in verdict.changes:
            ledger.note(change)
        for event in verdict.release:
            if event.index in ledger.held:
                ledger.release(event)
        for event in verdict.drop:
            if event.index in ledger.held:
                ledger.drop(event, event.suspicion)
        ledger.make_room()

    def _rescore(self) -> list[tuple[Event, float]]:
        rescored = []
        for event in self.ledger.next_turns(self.settings["budget"]):
            try:
                rescored.append((event, self.score(event.x, event.y)))
            except Exception as error:
                # Once may be a hiccup. Twice, and the event would block the gate for good.
                if event is not self.unscorable:
                    self.unscorable = event
                    raise
                self.ledger.reject(event, "error", str(error))
        self.unscorable = None
        return rescored

    def _close_window(self, rescored: list[tuple[Event, float]]) -> None:
        ledger, events = self.ledger, []
        for event, score in rescored:
            if event.index in ledger.held:
                event.score = score
                ledger.end_turn(event)
                events.append(event)
        ledger.windows += 1
        self.arrivals = 0
        verdict = self.rule.close_window(events)
        self._obey(verdict)
        ledger.settle_overdue(before=verdict.keep_from)
