"""The gate's workings. It scores and counts windows; a rule judges, and a ledger keeps books.

A step only moves events and queues reports. `report` and `take_ready` then get them out.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from online_curriculum import _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.difficulty import Distance, Loss
from online_curriculum.gate import _ranges
from online_curriculum.gate._adaptive import AdaptiveRule
from online_curriculum.gate._explanation import Explanation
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
from online_curriculum.gate._rule import TARGET, Allowance, Finding, Rule, Trial, Verdict
from online_curriculum.gate._scheduled import ScheduledRule
from online_curriculum.pacing import Adaptive

_log = logging.getLogger("online_curriculum")

# A callback that offers a dropped event again may never run out of them. So for each report of its
# own a call delivers this many at most, and leaves the rest to the next call.
_REPORTS_PER_REPORT = 10


class Core:
    """`settings` are the arguments of `Gate`, checked and with their defaults filled in."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.on_drop: OnDrop | None = None
        self.on_change: OnChange | None = None
        # For explanations: the target's name, and what the model makes of some features.
        self.target_name = "target"
        self.expect: Callable[[Any], Any] | None = None
        self.ledger = Ledger()
        self.arrivals = 0
        self.unscorable: Event | None = None
        # While a callback runs: how many released events belong to the call that made it.
        self._reserved: int | None = None
        self._backlog = 0
        self.settings: dict[str, Any] = {}
        self.configure(settings)

    def configure(self, settings: dict[str, Any]) -> None:
        """Go on under `settings`. Another kind of pacing, or another score, takes a new rule."""
        old, self.settings, ledger = self.settings, settings, self.ledger
        difficulty, adaptive = settings["difficulty"], isinstance(settings["pacing"], Adaptive)
        self._difficulty: Callable[[Any, Any], float] = difficulty
        self._scorer = Scorer(difficulty.model) if isinstance(difficulty, Loss) else None
        self._tracks_means = isinstance(difficulty, Distance)
        self._checks_values = adaptive or self._scorer is not None
        self._unscaled = settings["scale"] is None and not adaptive
        self._has_ranges = bool(settings["valid_target"] or settings["valid_features"])
        self.window: float = settings["window"] or math.inf
        policy: Policy = "drop" if adaptive else "release"
        ledger.capacity, ledger.max_hold = settings["capacity"], settings["max_hold"]
        ledger.when_full = settings["when_full"] or policy
        ledger.when_overdue = settings["when_overdue"] or policy
        if old and old["difficulty"] is difficulty and adaptive == bool(self.adaptive):
            self.rule.tune(settings)
        else:
            self.adaptive: AdaptiveRule | None = (
                AdaptiveRule(self._scorer, settings) if adaptive else None
            )
            # A fixed pacing's warm-up is for the model, which has had it.
            warmup = 0 if ledger.learned else settings["warmup"]
            self.rule: Rule = self.adaptive or ScheduledRule(settings | {"warmup": warmup})
        outside = [event for event in ledger.held.values() if self._is_out_of_range(event)]
        self.overrule(outside, "range")
        if self.adaptive and self._has_ranges:
            self.overrule(self.adaptive.cleared(ledger.held.values()), None)
        ledger.make_room()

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

    def passes(self, x: Any, y: Any, score: float) -> bool:
        """Whether the adaptive rule's short cut takes an event, which the caller must learn."""
        ledger = self.ledger
        if self.arrivals + 1 >= self.window or ledger.reports or ledger.ready:
            return False
        if not (self.adaptive and self.adaptive.passes(x, y, score, ledger.seen)):
            return False
        self.arrivals += 1
        ledger.seen += 1
        ledger.learned += 1
        return True

    def allowance(self, highest_score: float) -> Allowance | None:
        """The next events that would pass. The one that closes the window is not among them."""
        room = self.window - self.arrivals - 1
        if room < 1 or self.ledger.reports or self.ledger.ready or not self.adaptive:
            return None
        return self.adaptive.allowance(room, highest_score)

    def admit(self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float]) -> None:
        """Book the events of an allowance, which the caller has learned."""
        assert self.adaptive
        ledger, count = self.ledger, len(scores)
        self.arrivals += count
        ledger.seen += count
        ledger.learned += count
        self.adaptive.admit(xs, ys, scores, ledger.seen - 1)

    def offer(self, event: Event) -> None:
        if not self.drops_for_range(event):
            self.take(event, self.score(event.x, event.y))

    def drops_for_range(self, event: Event) -> bool:
        """Drop a new event with an impossible value, before any score or rule has seen it."""
        if not (self._has_ranges and self._is_out_of_range(event)):
            return False
        self.ledger.count(event)
        self.ledger.drop(event, "range")
        return True

    def tamed(self, x: Any, for_trial: bool = False) -> Any:
        """`x` for a prediction. An impossible or wild value gives way to a typical one, if any."""
        bands = self.adaptive.limits.features if self.adaptive else {}
        if self._has_ranges and (names := _ranges.outside(x, self.settings["valid_features"])):
            kept = (name for name in x if name not in names or name in bands)
            x = {name: bands[name][1] if name in names else x[name] for name in kept}
        if self.adaptive:
            return self.adaptive.tamed(x if type(x) is dict else own(x), for_trial)
        return x

    def chosen(self, indices: Iterable[int] | None) -> list[Event]:
        """The held events with these indices, or all, oldest first."""
        held = self.ledger.held
        if indices is None:
            return list(held.values())
        if not isinstance(indices, Iterable) or isinstance(indices, str):
            raise TypeError(f"indices must be a list of Event.index, not {indices!r}")
        wanted = list(indices)
        for index in wanted:
            if isinstance(index, bool) or index not in held:
                raise ValueError(f"event {index!r} is not held; give the index of one that is")
        return [held[index] for index in sorted(set(wanted))]

    def overrule(self, events: list[Event], reason: str | None) -> None:
        """Drop held events for a reason, or release them."""
        ledger = self.ledger
        if not events:
            return
        verdict = self.rule.overrule(events, ledger.held.values(), is_release=reason is None)
        for change in verdict.changes:
            ledger.note(change)
        for event in events:
            if reason is None:
                event.weight = 1.0
                ledger.release(event)
            else:
                ledger.drop(event, reason)

    def explain(self, event: Event, finding: Finding | None = None, *, asks: bool = True) -> None:
        column, *found = finding or self.rule.finding(event)
        expect, prediction = self.expect or (self._scorer and self._scorer.expect), None
        if expect and asks and (finding or self.rule.state != "warming_up"):
            try:
                prediction = expect(self.tamed(event.x))
            except Exception:  # An explanation must not cost the event.
                prediction = None
        name = self.target_name if column is TARGET else column
        event.explanation = Explanation(name, found[0], found[1], found[2], prediction)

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
        was_warming_up = rule.state == "warming_up"
        verdict = rule.judge(event)
        if verdict.release == [event] and not (verdict.drop or verdict.changes):
            ledger.ready.append(event)
        else:
            ledger.hold(event)
            if event not in verdict.release:
                self.explain(event)
            self._obey(verdict, was_warming_up)
        if rescored is not None:
            self._close_window([*rescored, (event, score)])
        return verdict.trial

    def close_window(self) -> None:
        self._close_window(self._rescore())

    def flush(self) -> None:
        ledger = self.ledger
        for event, score in self._rescore():
            event.score = score
        was_warming_up = self.rule.state == "warming_up"
        self._obey(self.rule.flush(list(ledger.held.values())), was_warming_up)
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

    def _is_out_of_range(self, event: Event) -> bool:
        valid = self.settings["valid_target"], self.settings["valid_features"]
        if breach := _ranges.breach(event, *valid):
            self.explain(event, breach)
        return breach is not None

    def _obey(self, verdict: Verdict, was_warming_up: bool = False) -> None:
        ledger = self.ledger
        for change in verdict.changes:
            ledger.note(change)
        for event in verdict.release:
            if event.index in ledger.held:
                ledger.release(event)
        if was_warming_up and self.rule.state != "warming_up":  # Only now are there limits.
            for event in ledger.held.values():
                self.explain(event)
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
        was_warming_up = self.rule.state == "warming_up"
        verdict = self.rule.close_window(events)
        self._obey(verdict, was_warming_up)
        ledger.settle_overdue(before=verdict.keep_from)
