"""The gate's workings. It scores and counts windows; a rule judges, and a ledger keeps books.

A step only moves events and queues reports. `report` and `take_ready` then get them out.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

from online_curriculum import _soundness, _store
from online_curriculum._scoring import Scorer, plain_error
from online_curriculum.difficulty import Distance, Loss
from online_curriculum.gate import _settings
from online_curriculum.gate._adaptive import AdaptiveRule, ends
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._fixed import FixedRule
from online_curriculum.gate._records import Event, Policy, Stats, own
from online_curriculum.gate._release_check import Gain, ReleaseCheck
from online_curriculum.gate._rule import (
    TARGET,
    Assessment,
    Decision,
    Finding,
    Rule,
    Trial,
    Window,
)
from online_curriculum.gate._short_cut import ShortCut
from online_curriculum.pacing import Adaptive


class GateCore(ShortCut, _store.Part):
    """`settings` come from `checked_settings`."""

    stored_as = "gate"

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        # For explanations: the target's name, a log's own labels, and what the model expects.
        self.target_name = "target"
        self.spell_label: Callable[[Any], Any] | None = None
        self.expect: Callable[[Any], Any] | None = None
        self.unscorable: Event | None = None
        # A learner has its own way to try a release. The last window is kept for its report.
        self.release_check = ReleaseCheck()
        self.gain: Gain = self._gain_for_loss
        self.closed_window: Window | None = None
        # The latest event's value that is a code or is out of range, and whether it is a code.
        self.fault: tuple[Explanation, bool] | None = None
        self.settings: dict[str, Any] = {}
        self.configure(settings)

    def to_state(self) -> dict[str, Any]:
        return {"format": _store.FORMAT} | super().to_state()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        state = _store.upgraded("gate", state)
        core = cls(_settings.checked_settings(state["settings"]))
        core.restore(state | {"settings": core.settings})
        for event in core.ledger.held.values():
            if event.explanation is None:  # The model may be half loaded, so it is not asked.
                core.explain(event, asks=False)
        return core

    def configure(self, settings: dict[str, Any]) -> None:
        """Go on under `settings`. Another kind of pacing, or another score, takes a new rule."""
        old, self.settings, ledger = self.settings, settings, self.ledger
        self._ordinary = None
        difficulty, adaptive = settings["difficulty"], isinstance(settings["pacing"], Adaptive)
        self._difficulty: Callable[[Any, Any], float] = difficulty
        self._scorer = Scorer(difficulty.model) if isinstance(difficulty, Loss) else None
        self._tracks_means = isinstance(difficulty, Distance)
        self._checks_values = adaptive or self._scorer is not None
        self._unscaled = settings["scale"] is None and not adaptive
        self._has_ranges = bool(settings["valid_target"] or settings["valid_features"])
        self._checks_releases = settings["check_releases"] and not (adaptive or self.admits_all)
        self.resume_windows()
        policy: Policy = "drop" if adaptive else "release"
        ledger.capacity, ledger.max_hold = settings["capacity"], settings["max_hold"]
        ledger.when_full = settings["when_full"] or policy
        ledger.when_overdue = settings["when_overdue"] or policy
        if old and old["difficulty"] is difficulty and adaptive == bool(self.adaptive):
            self.rule.tune(settings)
        else:
            self.adaptive = (
                AdaptiveRule(self._scorer and difficulty.model, settings) if adaptive else None
            )
            # A fixed pacing's warm-up is for the model, which has had it.
            warmup = 0 if ledger.learned else settings["warmup"]
            self.rule: Rule = self.adaptive or FixedRule(settings | {"warmup": warmup})
        outside = [event for event in ledger.held.values() if self._is_out_of_range(event)]
        self.overrule(outside, "range")
        if self.adaptive and self._has_ranges:
            suspects = (e for e in ledger.held.values() if e.suspicion in ("target", "feature"))
            self.overrule(list(filter(self.adaptive.is_cleared, suspects)), None)
        self.make_room(ledger.capacity)

    def suspend_windows(self, drops_when_full: bool) -> None:
        """Have only `close_window` close a window. This is never stored."""
        self.window = math.inf
        usual: Policy = self.settings["when_full"] or "release"
        self.ledger.when_full = "drop" if drops_when_full else usual

    def resume_windows(self) -> None:
        self.window = self.settings["window"] or math.inf

    @property
    def target_limits(self) -> _settings.Range:
        valid: _settings.Range | None = self.settings["valid_target"]
        if valid or not self.adaptive or self.adaptive.warm_up:
            return valid or (None, None)
        return ends(self.adaptive.limits.target)

    def admitted(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        """The latest admitted events, and a thin sample of those over a longer span. Only the
        adaptive pacing keeps them."""
        limits = self.adaptive and self.adaptive.limits
        return (list(limits.latest()), list(limits.thinned)) if limits else ([], [])

    @property
    def usual_error(self) -> float:
        """Under the adaptive pacing, once it is known. Otherwise 0."""
        return self.adaptive.surprise.usual if self.adaptive else 0.0

    @property
    def last_assessment(self) -> Assessment:
        """Of the latest event that was judged, or dropped for its range."""
        if self._assessment:
            return self._assessment
        surprise = self.adaptive.surprise if self.adaptive else None
        latest = surprise(surprise.errors[-1]) if surprise and surprise.errors else 1.0
        return Assessment(latest, False, None)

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

    def offer(self, event: Event) -> None:
        if self._checks_values and not (self._scorer and self._scorer.classifies):
            event.y = _soundness.plain(event.y)
        if not self.drops_for_range(event):
            self.take(event, self.score(event.x, event.y))

    def drops_for_range(self, event: Event) -> bool:
        """Drop a new event with an impossible value, before any score or rule has seen it."""
        if not (self._has_ranges and self._is_out_of_range(event)):
            return False
        self.drop_new(event, "range")
        self._ordinary = None
        self._assessment = self._out_of_range(event.explanation, event.y)
        if why := event.explanation:
            self.fault = why, _soundness.is_code(why.value)
        return True

    def sanitized(self, x: Any, for_trial: bool = False) -> Any:
        """`x` for a prediction. An impossible or wild value gives way to a typical one, if any."""
        if self._has_ranges and (names := _settings.outside(x, self.settings["valid_features"])):
            typical = self.adaptive.limits.typical(names) if self.adaptive else {}
            x = {name: value for name, value in x.items() if name not in names} | typical
        if self.adaptive:
            return self.adaptive.sanitized(x if type(x) is dict else own(x), for_trial)
        return x

    def overrule(self, events: list[Event], reason: str | None) -> None:
        """Drop held events for a reason, or release them."""
        ledger = self.ledger
        if not events:
            return
        self._ordinary = None
        decision = self.rule.overrule(events, ledger.held.values(), is_release=reason is None)
        for change in decision.changes:
            ledger.note(change)
        for event in events:
            if reason is None:
                event.weight = 1.0
                ledger.release(event)
            else:
                ledger.drop(event, reason)

    def explain(self, event: Event, *, asks: bool = True) -> None:
        event.explanation = self._explanation(event, asks=asks)

    def assess(self, x: Any, y: Any, score: float) -> Assessment:
        """What `take` would make of a sound event with this score. This changes nothing."""
        event = Event(x if type(x) is dict else own(x), y, index=self.ledger.seen)
        event.score = score
        if self._has_ranges and self._is_out_of_range(event):
            return self._out_of_range(event.explanation, y)
        surprise, is_suspect = self.rule.assess(event)
        return Assessment(surprise, is_suspect, self._explanation(event) if is_suspect else None)

    def _explanation(
        self, event: Event, breach: Finding | None = None, *, asks: bool = True
    ) -> Explanation:
        expect, prediction = self.expect or (self._scorer and self._scorer.expect), None
        if expect and asks and (breach or self.rule.state != "warming_up"):
            try:
                prediction = expect(self.sanitized(event.x))
            except Exception:  # An explanation must not cost the event.
                prediction = None
        if not (prediction or self.ledger.learned):  # An untrained model expects nothing.
            prediction = None
        column, value, low, high = breach or self.rule.finding(event, prediction)
        name = self.target_name if column is TARGET else column
        if spell := self.spell_label:
            value = spell(value) if column is TARGET else value
            prediction = None if prediction is None else spell(prediction)
        return Explanation(name, value, low, high, prediction)

    def take(self, event: Event, score: float) -> Trial | None:
        """Judge a new event."""
        rule, ledger, rescored = self.rule, self.ledger, None
        # Every score is taken before anything changes, so that a failing one changes nothing.
        if not (was_warming_up := rule.state == "warming_up"):
            if self.arrivals + 1 >= self.window:
                rescored = self._rescore()
            self.arrivals += 1
        elif self._scorer and self.adaptive:
            event.prediction = _soundness.number(self._scorer.answer(event.x))
        if type(event.x) is not dict:
            event.x = own(event.x)
        event.index, event.score = ledger.seen, score
        ledger.seen += 1
        if self._tracks_means:
            self._difficulty.update(event.x)  # type: ignore[attr-defined]
        if self._checks_releases:
            self.release_check.take(event)
        self._ordinary = None
        decision = rule.judge(event)
        if decision.release == [event] and not (decision.drop or decision.changes):
            ledger.ready.append(event)
        else:
            ledger.hold(event)
            if event not in decision.release:
                self.explain(event)
            self._obey(decision, was_warming_up)
        self._assess_taken(event, decision)
        if rescored is not None:
            self._close_window([*rescored, (event, score)])
        return decision.trial

    def close_window(self) -> None:
        self._close_window(self._rescore(), is_asked=True)

    def flush(self) -> None:
        ledger = self.ledger
        for event, score in self._rescore():
            event.score = score
        was_warming_up = self.rule.state == "warming_up"
        decision = self.rule.flush(list(ledger.held.values()))
        if self._checks_releases:
            decision.release = self.release_check.easiest_that_pass(decision.release, self.gain)
        self._obey(decision, was_warming_up)
        for event in list(ledger.held.values()):
            if self._checks_releases:
                ledger.drop(event, "harmful")
            else:
                ledger.settle(event, ledger.when_overdue, event.suspicion)

    def attempt(self, step: Callable[..., None], *arguments: Any) -> Exception | None:
        """Take a step, and return its error. It is tried again if a held event's score failed."""
        while True:
            unscorable = self.unscorable
            try:
                step(*arguments)
                return None
            except Exception as error:
                if self.unscorable in (None, unscorable):
                    return error

    def _is_out_of_range(self, event: Event) -> bool:
        valid = self.settings["valid_target"], self.settings["valid_features"]
        if breach := _settings.breach(event, *valid):
            event.explanation = self._explanation(event, breach)
        return breach is not None

    def _out_of_range(self, why: Explanation | None, y: Any) -> Assessment:
        prediction = why and why.prediction
        if self.adaptive and self._scorer and _soundness.number(prediction) is not None:
            error = prediction != y if self._scorer.classifies else abs(y - prediction)
            return Assessment(self.adaptive.surprise(error), True, why)
        return Assessment(1.0, True, why)

    def _assess_taken(self, event: Event, decision: Decision) -> None:
        if not self.adaptive:
            self._assessment = Assessment(1.0, event not in decision.release, event.explanation)
            return
        why = (event.explanation or self._explanation(event)) if decision.doubt else None
        self._assessment = Assessment(decision.surprise, bool(decision.doubt), why)
        if why and self.adaptive.is_code(why):
            self.fault = why, True

    def _obey(self, decision: Decision, was_warming_up: bool = False) -> None:
        ledger, self._ordinary = self.ledger, None
        for change in decision.changes:
            ledger.note(change)
        for event in decision.release:
            if event.index in ledger.held:
                ledger.release(event)
        if was_warming_up and self.rule.state != "warming_up":  # Only now are there limits.
            for event in ledger.held.values():
                self.explain(event)
        for event in decision.drop:
            if event.index in ledger.held:
                ledger.drop(event, event.suspicion)
        self.make_room(ledger.capacity)

    def make_room(self, capacity: int) -> None:
        """Push out the oldest events, until no more than `capacity` are held. A trial for each
        would be slow, so where releases are checked a tenth of the events leave together."""
        ledger = self.ledger
        if (excess := len(ledger.held) - capacity) > 0:
            is_checked = self._checks_releases and ledger.when_full == "release"
            oldest = itertools.islice(ledger.held.values(), excess + is_checked * capacity // 10)
            self._push_out(list(oldest), ledger.when_full, "capacity")

    def _push_out(self, events: list[Event], policy: Policy, reason: str | None = None) -> None:
        if policy == "release" and self._checks_releases:
            is_harmless = self.release_check.passed(events, self.gain, is_due=True)
            policy, reason = "release" if is_harmless else "drop", "harmful"
        for event in events:
            self.ledger.settle(event, policy, reason or event.suspicion)

    def _gain_for_loss(self, events: Sequence[Event], copy: Callable[[Any], Any]) -> float:
        model = self.settings["difficulty"].model
        return self.release_check.gain_on_recent(model, copy(model), events, _teach, plain_error)

    def _rescore(self) -> list[tuple[Event, float]]:
        turns = list(itertools.islice(self.ledger.turns.values(), self.settings["budget"]))
        if self.adaptive and self.adaptive.is_series:  # It now forecasts another step.
            return [(event, event.score) for event in turns]
        rescored = []
        for event in turns:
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

    def _close_window(self, rescored: list[tuple[Event, float]], *, is_asked: bool = False) -> None:
        ledger, events = self.ledger, []
        for event, score in rescored:
            if event.index in ledger.held:
                event.score = score
                ledger.turns.move_to_end(event.index)
                events.append(event)
        ledger.windows += 1
        self.arrivals = 0
        was_warming_up = self.rule.state == "warming_up"
        decision = self.rule.close_window(events)
        if self._checks_releases:
            check, in_reach = self.release_check, decision.release
            if is_asked:  # A quiet stream earns no credit, and must not strand its events.
                decision.release = check.tried_now(in_reach, self.gain)
            else:
                decision.release = check.passed(in_reach, self.gain, is_due=False)
            for event in () if decision.release else in_reach:
                event.weight = 1.0
        self._obey(decision, was_warming_up)
        self._push_out(ledger.overdue(before=decision.keep_from), ledger.when_overdue)
        self.closed_window = decision.window and decision.window._replace(held=len(ledger.held))


def _teach(model: Any, event: Event) -> None:
    model.learn_one(event.x, event.y, **event.kwargs)
