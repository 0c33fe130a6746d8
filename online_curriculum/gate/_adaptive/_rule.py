"""The gate's rule under the adaptive pacing.

    warming_up -> open         once the first events can be judged against each other
    open       -> quarantine   when suspect values, or a classifier's misses, come in a run
    quarantine -> open         when the run ends (a burst), or outlasts the wait (drift)

A suspect is held, and released if a later window clears it or its run lasts. Nobody can know
whether a run is a fault until it ends, so the rule does not guess. Its decision names the run's
events as a trial for a copy of the model, on which no decision depends.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._judge import Judge
from online_curriculum.gate._adaptive._limits import LATEST, MEMORY
from online_curriculum.gate._adaptive._run import FULL_LEAD, PATIENCE, Run
from online_curriculum.gate._adaptive._surprise import TOSS_UP
from online_curriculum.gate._adaptive._warm_up import WarmUp, without_wild_cells
from online_curriculum.gate._records import Event, GateState
from online_curriculum.gate._rule import Decision, Trial
from online_curriculum.gate._settings import ENOUGH

# In events. Most bursts are shorter, and five times as many still fit the default capacity.
_WAIT = 180
_by_index = operator.attrgetter("index")


class AdaptiveRule(Judge, Part):
    stored_as = "adaptive rule"

    def __init__(self, model: Any, settings: Mapping[str, Any]) -> None:
        warm_up = WarmUp() if settings["warmup"] else None
        super().__init__(model, Run(_WAIT, settings["capacity"]), warm_up)
        # The events since the last window closed, and since the limits were last measured.
        self.arrived = self.unmeasured = self.idle_windows = 0
        # The events that were judged before that window. Rejected ones say nothing of a run.
        self.earlier = 0
        self.is_quarantined = False
        # A forecaster's disputed value waits for the next, which shows whether it has lasted.
        self.disputed: Event | None = None
        self.competence = 0.0
        self.tune(settings)

    def tune(self, settings: Mapping[str, Any]) -> None:
        wait, capacity = settings["pacing"].wait or _WAIT, settings["capacity"]
        self.run.tune(wait, capacity)
        self.max_hold = settings["max_hold"]
        if warm_up := self.warm_up:
            warm_up.length = settings["warmup"]
            warm_up.longest = min(max(warm_up.length, wait), capacity)
        self.limits.pin(settings["valid_target"], settings["valid_features"])
        if self.has_valid_range:
            self.picky.forget()

    @property
    def state(self) -> GateState:
        return "warming_up" if self.warm_up else "quarantine" if self.is_quarantined else "open"

    @property
    def is_calm(self) -> bool:
        """Whether an ordinary event would end at most a lone suspect, and has no copy to go to."""
        is_lone = self.run.lead <= 1 and not (self.run.events or self.run.count)
        is_running = self.warm_up or not is_lone or self.is_quarantined or self.disputed
        is_racing = self.picky.model is not None or self.surprise.is_streak
        return not (is_running or is_racing) and len(self.surprise.errors) > ENOUGH

    @property
    def _place(self) -> int:
        return self.earlier + self.arrived - 1

    def restore(self, state: Mapping[str, Any]) -> None:
        """An upgrade may add "inherited": the suspects of a run that another rule has held."""
        if state.get("warm_up") and not self.warm_up:  # `warmup` has been set to 0 in the middle.
            self.warm_up = WarmUp()
        super().restore(state)
        if "inherited" in state:
            self.surprise.measure(self.limits.ys)
            for event in state["inherited"]:
                is_stuck = self.run.is_stuck(event, self.limits)
                self.run.suspect(event, event.index, self.limits, is_stuck)

    def judge(self, event: Event) -> Decision:
        decision = Decision([])
        if warm_up := self.warm_up:
            decision.doubt = self.assess(event)[1]
            decision.trial = warm_up.add(event, self.limits)
            if warm_up.is_over(self.limits):
                self._open(warm_up, decision)
                decision.trial = self.new_trial()
        else:
            self.arrived += 1
            had_lead, was_on_trial = self.run.lead, bool(self.run.events)
            joining = self._take(event, decision)
            if had_lead or self.run.lead or self.is_quarantined:
                self._follow_run(joining, was_on_trial, decision)
        event.difficulty = _difficulty(decision.surprise)
        return decision

    def close_window(self, rescored: list[Event]) -> Decision:
        decision = self._review(rescored)
        self.earlier += self.arrived
        # A run that the stream never finishes must not keep its events for ever.
        self.idle_windows, self.arrived = 0 if self.arrived else self.idle_windows + 1, 0
        if self.idle_windows >= self.max_hold:
            self.is_quarantined = False
        elif self.run.events:
            decision.keep_from = self.run.events[0].index
        return decision

    def flush(self, held: list[Event]) -> Decision:
        """A run stays open, unreported: the stream may go on, and nobody knows what it was."""
        decision = self._review(held)
        self.unmeasured -= self.arrived  # The window is still open, and will count them.
        decision.release = sorted(self.excused(held).union(decision.release), key=_by_index)
        self.is_quarantined = False
        return decision

    def new_trial(self) -> Trial | None:
        """All that a copy should have learned by now."""
        events = list(self.run.events)
        if self.warm_up:
            events = without_wild_cells(self.warm_up.tried, self.limits)
        return Trial(events, True, self.run.is_erratic) if events else None

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Decision:
        """A run that is mostly released is drift, and one that is mostly dropped is a burst."""
        settled, run, decision = set(events), self.run, Decision([])
        if self.warm_up and not is_release:
            self.warm_up.forget(settled)
        in_run = [event for event in held if run.lead and event.index >= run.onset]
        ours = [event for event in in_run if event in settled]
        if is_release:  # The user may release a run one event at a time.
            run.released += ours
        if ours and len(run.released if is_release else ours) >= len(in_run) - len(ours):
            if is_release and len(run.released) > 1:
                self._accept(run.released)
            run.evidence = self.surprise.lead = 0.0
            self.surprise.is_streak = False
            run.end()
        run.forget(settled)
        if is_release and self.is_series:  # The next errors will be the user's doing.
            self.surprise.lead = FULL_LEAD / 2
        if self.is_quarantined and not run.lead:
            self.is_quarantined, decision.changes = False, ["drift" if is_release else "burst"]
        return decision

    def _take(self, event: Event, decision: Decision) -> list[Event]:
        """Judge an event, and return those that a copy of the model should now learn."""
        limits, run = self.limits, self.run
        limits.note_target(event)
        self._mend(event, decision)
        objection, outside = self.objection(event), limits.outside(event.x)
        limits.note(outside)
        if self.surprise.of == "numbers" and self._is_far_off(event):
            self.kinds.note_time(event)
        if not objection:
            if outside and limits.target_excess(event) > 1:  # The model has seen it coming.
                limits.cover([event.x])
            elif outside and self.classifies:  # A few extremes may be the start of a kind.
                self.kinds.discover(event, 0, limits)
            return self._take_expected(event, decision)
        is_stuck = objection in ("stuck", "code")
        decision.surprise = self.surprise(event.score)
        decision.doubt = True
        event.suspicion = "feature" if objection == "feature" else "target"
        limits.leaps += objection == "target" and not run.in_a_row
        if objection == "code":
            decision.drop.append(event)
            return []
        is_code = is_stuck and _band.is_code(event.y)
        is_kind = not is_code and self.kinds.discover(event, run.in_a_row, limits, is_stuck)
        if is_kind and not limits.wild(event.x):
            return self._take_expected(event, decision)
        return run.suspect(event, self._place, limits, is_stuck)

    def _mend(self, event: Event, decision: Decision) -> None:
        """Replace the few wild cells of a wide row, which then cost the model only themselves."""
        if stand_ins := self.limits.stand_ins(event):
            event.replaced = {name: event.x[name] for name in stand_ins}
            event.x = event.x | stand_ins
            event.score = self.scorer(event.x, event.y) if self.scorer else event.score
            decision.doubt, decision.surprise = True, self.surprise(event.score)

    def _take_expected(self, event: Event, decision: Decision) -> list[Event]:
        """The bands let this event through, and now the model's error has its say."""
        surprise, error = self.surprise, self.picky.error(event)
        if not decision.doubt:
            decision.surprise = surprise(error)
            decision.doubt = self.doubts(event, error)
        is_disputed = self._is_disputed(event, error)
        was_alone, was_streak = not surprise.lead, surprise.is_streak
        surprise.weigh(event.y, error)
        if self.classifies and surprise.is_streak:
            event.suspicion = "label"
            return self.run.suspect(event, self._place, self.limits, is_stuck=False)
        if self.classifies and was_streak:
            self._end_streak(decision)
        elif self.run.lead:
            self._calm_run(event, decision)
        self._remember(event, error)
        if self.disputed:  # If this is a miss too, the surprise has lasted.
            (decision.release if error >= surprise.miss else decision.drop).append(self.disputed)
        self.disputed = event if self.is_series and is_disputed and was_alone else None
        if self.disputed or self.picky.take(event, error, is_disputed, self.classifies):
            event.suspicion = "label" if self.classifies else "target"
            return []
        event.suspicion = "overdue"
        decision.release.append(event)
        return [event]

    def _is_far_off(self, event: Event) -> bool:
        return event.score >= self.surprise.miss or self.limits.target_excess(event) > 1

    def _is_disputed(self, event: Event, error: float) -> bool:
        """A kind of event that the model has yet to learn must not be kept from it."""
        has_use = self.is_series or self.picky.is_awake
        if not (has_use and error > self.highest_error and self.surprise.disputes(event.y, error)):
            return False
        kinds, limits = self.kinds, self.limits
        is_known = kinds.explain(event, limits) or self.is_in_season(event)
        return not (is_known or kinds.discover(event, 0, limits))

    def _remember(self, event: Event, error: float) -> None:
        self.limits.remember(event)
        self.surprise.errors.append(error)
        if self.scorer and len(self.surprise.errors) <= ENOUGH + 1:
            self._measure_errors(0)

    def _calm_run(self, event: Event, decision: Decision) -> None:
        """A run ends as the stream comes back, or at once if the model has caught up with it."""
        if not (events := self.run.at_the_level_of(event, self.limits)):
            self.run.ordinary(self.limits)
            return
        for earlier in events:
            self.limits.remember(earlier)
        decision.release += events
        decision.changes = ["drift"] if self.is_quarantined else ()
        self.run.lead, self.is_quarantined = 0, False

    def _end_streak(self, decision: Decision) -> None:
        """A short streak of wrong labels may be bad luck and does little harm, so it is learned."""
        streak = [event for event in self.run.events if event.suspicion == "label"]
        last = max((event.index for event in streak if event.score >= TOSS_UP), default=-1)
        for event in streak:
            if len(streak) > ENOUGH and event.index <= last:
                event.suspicion = "burst"
                decision.drop.append(event)
            else:
                self._remember(event, event.score)
                decision.release.append(event)
        self.run.lead = 0

    def _follow_run(self, joining: list[Event], was_on_trial: bool, decision: Decision) -> None:
        """End a run that is over or has lasted, and say what a copy should learn."""
        run, was_quarantined = self.run, self.is_quarantined
        if has_lasted := run.has_lasted:
            real = run.real_events(self.limits)
            decision.release = sorted({*real, *decision.release}, key=_by_index)
            decision.changes = ["drift"] if was_quarantined else ["quarantine", "drift"]
            self._accept(real)
            run.evidence = run.lead = 0
        if not run.lead:
            run.end()
        self.is_quarantined = run.lead == FULL_LEAD or (was_quarantined and run.lead > 0)
        if self.is_quarantined != was_quarantined and not has_lasted:
            decision.changes = ["burst" if was_quarantined else "quarantine"]
        if run.events:
            events = joining if was_on_trial else sorted({*run.events, *joining}, key=_by_index)
            decision.trial = Trial(events, not was_on_trial, run.is_erratic)

    def _accept(self, events: Collection[Event]) -> None:
        limits = self.limits
        targets = [event.y for event in events if limits.target_excess(event) > 1]
        if targets and self.run.evidence > len(events) + 1:  # It is earlier runs that tipped it.
            limits.extremes = _band.including(_band.of_unjudged(targets), *targets)
            limits.extremes_left = PATIENCE * MEMORY
        limits.accept(events)
        self._forget_errors(events)

    def _open(self, warm_up: WarmUp, decision: Decision) -> None:
        """Set the limits by the first events that agree, and judge them all by those limits."""
        self.warm_up = None
        warm_up.measure(self.limits)
        if not self.scorer:
            self.surprise.measure_scores([event.score for event in warm_up.events])
        for event in warm_up.events:
            self.earlier += 1
            self._take(event, Decision(decision.release, decision.drop))
            if not self.run.lead:
                self.run.end()
        self._forget_errors(decision.release)

    def _forget_errors(self, events: Collection[Event]) -> None:
        """The model had not learned `events`, so its errors say nothing. The user's scores do."""
        self.surprise.forget()
        self.picky.forget()
        self.surprise.errors.extend(() if self.scorer else [event.score for event in events])
        self._measure_errors(0)

    def _measure_errors(self, events: int) -> None:
        if not (self.classifies and self.surprise.is_streak):
            self.surprise.measure(self.limits.ys)
        if self.scorer and not (self.is_series or self.has_valid_range):
            self.picky.review(self.model, self.surprise, events)
        self.competence = self.competence_now()

    def _review(self, held: list[Event]) -> Decision:
        decision = Decision([])
        if warm_up := self.warm_up:
            if warm_up.events:
                self._open(warm_up, decision)
            return decision
        # Measuring is slow, so short windows wait until a fair part of the memory is new.
        self.unmeasured += self.arrived
        if (events := self.unmeasured) * MEMORY >= len(self.limits.ys) * LATEST:
            self.unmeasured = 0
            self.limits.measure(events, is_in_run=self.is_quarantined)
            self._measure_errors(events)
            if self.surprise.has_risen():
                decision.changes = ["drift"]
        for event in sorted(held, key=_by_index):
            event.difficulty = _difficulty(self.surprise(event.score))
            if event is not self.disputed and self.is_cleared(event):
                decision.release.append(event)
        return decision


def _difficulty(surprise: float) -> float:
    return surprise / (1 + surprise)
