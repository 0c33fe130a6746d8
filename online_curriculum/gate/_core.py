"""The gate's workings: it scores each event, asks its rule, and has the ledger move the event.

    offer -> score -> rule.judge -> ledger: release, hold or drop -> a window may close

A step only moves events and queues reports. `hand_over` then gets them out.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

from online_curriculum import _soundness, _store
from online_curriculum._scoring import Scorer, plain_error
from online_curriculum.difficulty import Distance, Loss
from online_curriculum.gate import _settings
from online_curriculum.gate._adaptive import AdaptiveRule, Admission
from online_curriculum.gate._books import Ledger
from online_curriculum.gate._callbacks import Callbacks
from online_curriculum.gate._explaining import Explainer
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._fixed import FixedRule
from online_curriculum.gate._records import Event, Policy, Stats, own
from online_curriculum.gate._release_check import Gain, ReleaseCheck
from online_curriculum.gate._rule import Assessment, Decision, OrdinaryBounds, Rule, Trial, Window
from online_curriculum.pacing import Adaptive, Competence


class GateCore(_store.Part):
    """All of a gate's state and steps, behind `Gate` and the learners alike.

    `settings` come from `checked_settings`. To *settle* an event is to release, drop or reject it.
    """

    stored_as = "gate"

    def __init__(self, settings: dict[str, Any]) -> None:
        self.ledger = Ledger()
        self.callbacks = Callbacks(self.ledger, self.stats)
        self.explainer = Explainer(self.ledger, self.sanitized)
        # Under the adaptive pacing only: `rule` itself, and its short cut for ordinary events.
        self.adaptive: AdaptiveRule | None = None
        self.admission: Admission | None = None
        # A held event whose score has failed once.
        self.unscorable: Event | None = None
        # A learner replaces `gain` with its own way to try a release.
        self.release_check = ReleaseCheck()
        self.gain: Gain = self._gain_for_loss
        # Under a fixed pacing, the window that has just closed.
        self.closed_window: Window | None = None
        self.settings: dict[str, Any] = {}
        self.configure(settings)

    def to_state(self) -> dict[str, Any]:
        callbacks = {"on_drop": self.callbacks.on_drop, "on_change": self.callbacks.on_change}
        return {"format": _store.FORMAT} | super().to_state() | callbacks

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        state = _store.upgraded("gate", state)
        core = cls(_settings.checked_settings(state["settings"]))
        core.restore(state | {"settings": core.settings})
        core.callbacks.on_drop, core.callbacks.on_change = state["on_drop"], state["on_change"]
        _store.finish_gate(core, state)
        return core

    # Settings

    def configure(self, settings: dict[str, Any]) -> None:
        """Go on under `settings`. Another kind of pacing, or another score, takes a new rule."""
        old, self.settings, ledger = self.settings, settings, self.ledger
        difficulty, is_adaptive = settings["difficulty"], isinstance(settings["pacing"], Adaptive)
        self._difficulty: Callable[[Any, Any], float] = difficulty
        self._scorer = Scorer(difficulty.model) if isinstance(difficulty, Loss) else None
        self._tracks_means = isinstance(difficulty, Distance)
        self._checks_values = is_adaptive or self._scorer is not None
        self._unscaled = settings["scale"] is None and not is_adaptive
        self._has_ranges = bool(settings["valid_target"] or settings["valid_features"])
        self.admits_all = _only_counts(settings)
        self._checks_releases = settings["check_releases"] and not (is_adaptive or self.admits_all)
        self.resume_windows()
        policy: Policy = "drop" if is_adaptive else "release"
        ledger.capacity, ledger.max_hold = settings["capacity"], settings["max_hold"]
        ledger.when_full = settings["when_full"] or policy
        ledger.when_overdue = settings["when_overdue"] or policy
        if old and old["difficulty"] is difficulty and is_adaptive == bool(self.adaptive):
            self.rule.tune(settings)
        else:
            self._start_rule(is_adaptive)
        self._forget_bounds()
        self.explainer.follow(self.rule, self._scorer)
        self.overrule(list(filter(self._breach, ledger.held.values())), "range")
        if self.adaptive and self._has_ranges:
            suspects = (e for e in ledger.held.values() if e.suspicion in ("target", "feature"))
            self.overrule(list(filter(self.adaptive.outliers.is_cleared, suspects)), None)
        self.make_room(ledger.capacity)

    def suspend_windows(self, drops_when_full: bool) -> None:
        """Have only `close_window` close a window. This is never stored."""
        self.ledger.window = math.inf
        usual: Policy = self.settings["when_full"] or "release"
        self.ledger.when_full = "drop" if drops_when_full else usual

    def resume_windows(self) -> None:
        self.ledger.window = self.settings["window"] or math.inf

    def _start_rule(self, is_adaptive: bool) -> None:
        settings, self.adaptive, self.admission = self.settings, None, None
        if is_adaptive:
            self.adaptive = AdaptiveRule(self._scorer and settings["difficulty"].model, settings)
            self.admission = Admission(self.adaptive, self.ledger)
        # A fixed pacing's warm-up is for the model, which may have had it.
        warmup = 0 if self.ledger.learned else settings["warmup"]
        self.rule: Rule = self.adaptive or FixedRule(settings | {"warmup": warmup})

    # Questions, which change nothing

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

    @property
    def is_warming_up(self) -> bool:
        return self.rule.state == "warming_up"

    @property
    def follows_runs(self) -> bool:
        """Whether predictions may follow a run that is still held. Not if the user set `wait`."""
        return not (self.adaptive and self.settings["pacing"].wait)

    @property
    def target_limits(self) -> _settings.Range:
        """The user's range for the target, or else the adaptive rule's limits once it has any."""
        valid: _settings.Range | None = self.settings["valid_target"]
        return valid or (self.adaptive.target_limits if self.adaptive else (None, None))

    def check(self, x: Any, y: Any) -> None:
        """Raise if an event has a NaN or an overflowing number, where that would do harm."""
        if not self._checks_values:
            return
        if problem := _soundness.number_problem(y):
            raise ValueError(f"the target {problem}")
        if problem := _soundness.feature_problem(x):
            raise ValueError(problem)

    def score(self, x: Any, y: Any) -> float:
        """An event's raw difficulty."""
        score = float(self._difficulty(x, y))
        if not math.isfinite(score):
            raise ValueError(f"difficulty must return a finite number, not {score}")
        if self._unscaled and not 0 <= score <= 1:
            raise ValueError(f"with scale=None, difficulty must be from 0 to 1, not {score}")
        return score

    def sanitized(self, x: Any, for_trial: bool = False) -> Any:
        """`x` for a prediction. An impossible or wild value gives way to a typical one, if any."""
        if self._has_ranges and (names := _settings.outside(x, self.settings["valid_features"])):
            typical = self.adaptive.limits.features.typical(names) if self.adaptive else {}
            x = {name: value for name, value in x.items() if name not in names} | typical
        if self.adaptive:
            return self.adaptive.sanitized(x if type(x) is dict else own(x), for_trial)
        return x

    def fault_in(self, x: Any) -> tuple[Explanation, bool] | None:
        """Explain a feature outside its valid range, if any, and say whether it holds a code."""
        if not (why := self._breach(Event(x, None))):
            return None
        return why, _soundness.is_code(why.value)

    def assess(self, x: Any, y: Any, score: float) -> Assessment:
        """What `take` would make of a sound event with this score."""
        event = Event(x if type(x) is dict else own(x), y, index=self.ledger.seen)
        event.score = score
        if why := self._breach(event):
            return self.explainer.assess_breach(why, y)
        return self.explainer.assess(event)

    # Steps

    def offer(self, event: Event) -> None:
        """Score a new event and take it."""
        if self._checks_values and not (self._scorer and self._scorer.classifies):
            event.y = _soundness.plain(event.y)
        if not self.drops_for_range(event):
            self.take(event, self.score(event.x, event.y))

    def drops_for_range(self, event: Event) -> bool:
        """Drop a new event if it has an impossible value, and say so. No rule ever sees it."""
        if why := self._breach(event):
            self.ledger.drop(self.ledger.counted(event), "range")
            self.explainer.note_breach(why, event.y)
        return why is not None

    def take(self, event: Event, score: float) -> Trial | None:
        """Judge a new event. Returns what a trial copy of the model should learn, if anything."""
        rule, ledger, rescored = self.rule, self.ledger, None
        # Every score is taken before anything changes, so that a failing one changes nothing.
        if not (was_warming_up := rule.state == "warming_up"):
            if ledger.arrivals + 1 >= ledger.window:
                rescored = self._rescore()
            ledger.arrivals += 1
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
        self._forget_bounds()
        decision = rule.judge(event)
        if decision.release == [event] and not (decision.drop or decision.changes):
            ledger.ready.append(event)
        else:
            ledger.hold(event)
            if event not in decision.release:
                event.explanation = self.explainer.explain(event)
            self._obey(decision, was_warming_up)
        self.explainer.note_judged(event, decision)
        if (was_warming_up or not self.adaptive) and not self.admits_all:
            self.explainer.note_codes(event)
        if rescored is not None:
            self._close_window([*rescored, (event, score)])
        return decision.trial

    def ordinary_bounds(self) -> OrdinaryBounds | None:
        """The bounds of the next events that would be learned at once, if any would.

        The one that closes the window is never among them.
        """
        ledger = self.ledger
        room = ledger.window - ledger.arrivals - 1
        if room < 1 or ledger.reports or ledger.ready:
            return None
        if self.admission:
            return self.admission.bounds(room)
        largest, is_open = _soundness.LARGEST, self.admits_all and not self.is_warming_up
        anything = OrdinaryBounds(room, {}, -largest, largest, largest, room, math.inf)
        return anything if is_open else None

    def admit_block(self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float]) -> None:
        """Book events inside the `ordinary_bounds`, which the caller has taught to the model."""
        if self.admission:
            self.admission.admit_block(xs, ys, scores)
        elif isinstance(self.rule, FixedRule):
            self.rule.count_admitted(len(scores))
            self.ledger.count_learned(len(scores))

    def close_window(self) -> None:
        self._close_window(self._rescore(), is_asked=True)

    def flush(self) -> None:
        """Settle every held event."""
        ledger = self.ledger
        for event, score in self._rescore():
            event.score = score
        was_warming_up = self.is_warming_up
        decision = self.rule.flush(list(ledger.held.values()))
        if self._checks_releases:
            decision.release = self.release_check.easiest_that_pass(decision.release, self.gain)
        self._obey(decision, was_warming_up)
        for event in list(ledger.held.values()):
            if self._checks_releases:
                ledger.drop(event, "harmful")
            else:
                ledger.settle(event, ledger.when_overdue, event.suspicion)

    def overrule(self, events: list[Event], reason: str | None) -> None:
        """Drop held events for a reason, or with None release them."""
        ledger = self.ledger
        if not events:
            return
        self._forget_bounds()
        decision = self.rule.overrule(events, ledger.held.values(), is_release=reason is None)
        for change in decision.changes:
            ledger.note(change)
        for event in events:
            if reason is None:
                event.weight = 1.0
                ledger.release(event)
            else:
                ledger.drop(event, reason)

    def make_room(self, capacity: int) -> None:
        """Push out the oldest events, until no more than `capacity` are held.

        A trial for each would be slow, so where releases are checked a tenth leave together.
        """
        ledger = self.ledger
        if (excess := len(ledger.held) - capacity) > 0:
            is_checked = self._checks_releases and ledger.when_full == "release"
            oldest = itertools.islice(ledger.held.values(), excess + is_checked * capacity // 10)
            self._push_out(list(oldest), ledger.when_full, "capacity")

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

    def hand_over(self) -> list[Event]:
        """Call the callbacks, then return the events to learn."""
        self.callbacks.report()
        return self.ledger.take_ready()

    def _forget_bounds(self) -> None:
        if self.admission:
            self.admission.forget_bounds()

    def _breach(self, event: Event) -> Explanation | None:
        """If an event has a value outside its valid range, explain that on it, and return that."""
        if not self._has_ranges:
            return None
        valid = self.settings["valid_target"], self.settings["valid_features"]
        if not (breach := _settings.breach(event, *valid)):
            return None
        event.explanation = self.explainer.explain(event, breach)
        return event.explanation

    def _obey(self, decision: Decision, was_warming_up: bool = False) -> None:
        """Move the events as a rule has decided."""
        ledger = self.ledger
        self._forget_bounds()
        for change in decision.changes:
            ledger.note(change)
        for event in decision.release:
            if event.index in ledger.held:
                ledger.release(event)
        if was_warming_up and not self.is_warming_up:  # Only now are there limits.
            for event in ledger.held.values():
                event.explanation = self.explainer.explain(event)
        for event in decision.drop:
            if event.index in ledger.held:
                ledger.drop(event, event.suspicion)
        self.make_room(ledger.capacity)

    def _push_out(self, events: list[Event], policy: Policy, reason: str | None = None) -> None:
        """Settle events that can be held no longer. A release that fails its check is a drop."""
        if policy == "release" and self._checks_releases:
            is_harmless = self.release_check.passed(events, self.gain, is_due=True)
            policy, reason = "release" if is_harmless else "drop", "harmful"
        for event in events:
            self.ledger.settle(event, policy, reason or event.suspicion)

    def _gain_for_loss(self, events: Sequence[Event], copy: Callable[[Any], Any]) -> float:
        """By how much `events` would lower the error of the model in a bare gate's `Loss`."""
        model = self.settings["difficulty"].model
        return self.release_check.gain_on_recent(model, copy(model), events, _teach, plain_error)

    def _rescore(self) -> list[tuple[Event, float]]:
        """New scores for the held events whose turn it is, by the model as it is now."""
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
        """Let the rule review the `rescored` events, and settle those that are overdue."""
        ledger, events = self.ledger, []
        for event, score in rescored:
            if event.index in ledger.held:
                event.score = score
                ledger.turns.move_to_end(event.index)
                events.append(event)
        ledger.windows, ledger.arrivals = ledger.windows + 1, 0
        was_warming_up = self.is_warming_up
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


def _only_counts(settings: dict[str, Any]) -> bool:
    """Whether every event scores 0 and is admitted, as under `--no-gate`."""
    pacing = settings["pacing"]
    is_open = type(pacing) is Competence and pacing.initial == 1
    has_more = settings["scale"] or settings["valid_target"] or settings["valid_features"]
    return is_open and settings["difficulty"] is operator.is_ and not has_more


def _teach(model: Any, event: Event) -> None:
    model.learn_one(event.x, event.y, **event.kwargs)
