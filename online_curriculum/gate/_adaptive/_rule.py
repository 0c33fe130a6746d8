"""Judges events under the adaptive pacing, which holds only suspected faults. It has three states.

    warming_up -> open         once the first events can be judged against each other
    open       -> quarantine   when suspect values, or a classifier's misses, come in a run
    quarantine -> open         when the run ends (a burst), or outlasts the wait (drift)

A suspect is held, and released if a later window clears it or its run lasts. Nobody can know
whether a run is a fault until it ends, so the rule does not guess. Its decision names the run's
events as a trial for a copy of the model, on which no decision depends.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

from online_curriculum._scoring import Scorer
from online_curriculum._soundness import is_code, number
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._kinds import RareKinds
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._memory import LATEST, MEMORY
from online_curriculum.gate._adaptive._outliers import OutlierTest
from online_curriculum.gate._adaptive._residuals import CUSUM_LIMIT, TOSS_UP, Residuals
from online_curriculum.gate._adaptive._run import FULL_RUN, PATIENCE, Run
from online_curriculum.gate._adaptive._seasons import SeasonalPeaks
from online_curriculum.gate._adaptive._shadow import ShadowRace
from online_curriculum.gate._adaptive._warm_up import WarmUp
from online_curriculum.gate._records import Event, GateState
from online_curriculum.gate._rule import TARGET, Decision, Finding, Trial
from online_curriculum.gate._selection import reads
from online_curriculum.gate._settings import ENOUGH, Range
from online_curriculum.teachers import Array

# In events. Most bursts are shorter, and five times as many still fit the default capacity.
_WAIT = 180
_by_index = operator.attrgetter("index")


class AdaptiveRule(Part):
    """A `Rule` whose scores are the losses of `model`, or the user's own if that is None."""

    stored_as = "adaptive rule"

    def __init__(self, model: Any, settings: Mapping[str, Any]) -> None:
        self._model = model
        self._scorer = scorer = None if model is None else Scorer(model)
        self.classifies = bool(scorer and scorer.classifies)
        # A forecaster's fault comes back as a lag, so a disputed value cannot wait for a race.
        self.is_series = bool(scorer and scorer.forecasts)
        self.limits = limits = Limits(not self.classifies, reads(model))
        self.residuals = Residuals(
            "labels" if self.classifies else "numbers" if scorer else "scores"
        )
        self.kinds, self.seasons, self.race = RareKinds(limits), SeasonalPeaks(), ShadowRace()
        self.run = Run(limits, _WAIT, settings["capacity"])
        self.outliers = OutlierTest(
            scorer, limits, self.residuals, self.kinds, self.seasons, self.run, self.race
        )
        # A quick test of whether all of an event's features are inside their `ordinary_bands`.
        self.fits: Callable[[Any], bool] = limits.features.fit
        self.warm_up = WarmUp(limits) if settings["warmup"] else None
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
        if self.outliers.has_valid_range:
            self.race.forget()

    @property
    def state(self) -> GateState:
        return "warming_up" if self.warm_up else "quarantine" if self.is_quarantined else "open"

    @property
    def is_calm(self) -> bool:
        """Whether no warm-up, run or streak is going on."""
        is_running = self.warm_up or not self.run.is_quiet or self.is_quarantined or self.disputed
        return not (is_running or self.residuals.is_streak) and len(self.residuals.errors) > ENOUGH

    def restore(self, state: Mapping[str, Any]) -> None:
        if state.get("warm_up") and not self.warm_up:  # `warmup` has been set to 0 in the middle.
            self.warm_up = WarmUp(self.limits)
        super().restore(state)

    # Questions, which change nothing

    def assess(self, event: Event) -> tuple[float, bool]:
        if self.warm_up:
            return 1.0, not self.warm_up.is_plausible(event)
        if objection := self.outliers.objection(event):
            event.suspicion = "feature" if objection == "feature" else "target"
            return self.residuals.surprise(event.score), True
        error = self.race.error(event)
        return self.residuals.surprise(error), self.outliers.doubts(event, error)

    def finding(self, event: Event, prediction: Any) -> Finding:
        if self.warm_up:
            return TARGET, event.y, None, None
        return self.outliers.finding(event, prediction)

    def sanitized(self, x: Any, for_trial: bool = False) -> Any:
        """`x` with typical values in place of wild ones, which the model is never taught.

        The trial copy has been taught those that are usual in the present run.
        """
        features = self.limits.features
        if not (wild := features.faulty(x)):
            return x
        names = [name for name in wild if not (for_trial and self.run.has_seen(name, wild[name]))]
        return x | features.typical(names) if names else x

    @property
    def target_limits(self) -> Range:
        return (None, None) if self.warm_up else _band.ends(self.limits.target.band)

    @property
    def ordinary_bands(self) -> Mapping[Hashable, _band.Band]:
        """For each feature, the band inside which it raises no doubt."""
        return self.limits.features.ordinary_bands

    @property
    def answering_shadow(self) -> Any:
        """The shadow model while it is ahead in its race, and otherwise None."""
        return self.race.shadow if self.race.answers else None

    def typical(self, names: Iterable[Hashable]) -> dict[Hashable, float]:
        """The recent medians of those of these features that have been measured."""
        return self.limits.features.typical(self.limits.features.bands.keys() & names)

    def surprises(self, errors: Array) -> Array:
        """The surprise of each of some ordinary events, given their errors."""
        return self.residuals.surprises(errors)

    def admitted(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        """The latest admitted events, and a thin sample of those over a longer span."""
        return list(self.limits.memory.latest()), list(self.limits.memory.thinned)

    def within_reach(self, value: float, last: float) -> float:
        """`value`, drawn in until it is inside the target's band or within its reach of `last`."""
        band = self.limits.target.band
        low, _, high = _band.including(band, last - _band.reach(band), last + _band.reach(band))
        return max(low, min(value, high))

    def is_peak(self, event: Event) -> bool:
        """Whether an event is kept out for an extreme target that may be real, unlike a code."""
        why, target = event.explanation, number(event.y)
        if self.warm_up or event.suspicion != "target" or not why or target is None:
            return False
        return not (is_code(target) or self.outliers.is_code(why))

    def new_trial(self) -> Trial | None:
        """All the events that a new trial copy should learn, or None if no copy is needed."""
        events = list(self.run.events)
        if self.warm_up:
            events = self.warm_up.without_wild_cells(self.warm_up.tried)
        return Trial(events, True, self.run.is_erratic) if events else None

    # The steps of a `Rule`

    def judge(self, event: Event) -> Decision:
        decision = Decision([])
        if warm_up := self.warm_up:
            decision.doubt = not warm_up.is_plausible(event)
            decision.trial = warm_up.add(event)
            if warm_up.is_over:
                self._open(warm_up, decision)
                decision.trial = self.new_trial()
        else:
            self.arrived += 1
            was_in_run, was_on_trial = self.run.balance, bool(self.run.events)
            joining = self._take(event, decision)
            if was_in_run or self.run.balance or self.is_quarantined:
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
        """Release what is cleared or excused. A run is left unreported, as the stream may go on."""
        decision = self._review(held)
        self.unmeasured -= self.arrived  # The window is still open, and will count them.
        released = self.outliers.excused(held).union(decision.release)
        decision.release, self.is_quarantined = sorted(released, key=_by_index), False
        return decision

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Decision:
        """End a run that the user mostly releases as drift, and one mostly dropped as a burst."""
        settled, run, decision = set(events), self.run, Decision([])
        if self.warm_up and not is_release:
            self.warm_up.forget(settled)
        in_run = list(filter(run.covers, held))
        ours = [event for event in in_run if event in settled]
        if is_release:  # The user may release a run one event at a time.
            run.released += ours
        if ours and len(run.released if is_release else ours) >= len(in_run) - len(ours):
            if is_release and len(run.released) > 1:
                self._accept(run.released)
            run.evidence = self.residuals.cusum = 0.0
            self.residuals.is_streak = False
            run.end()
        run.forget(settled)
        if is_release and self.is_series:  # The next errors will be the user's doing.
            self.residuals.cusum = CUSUM_LIMIT / 2
        if self.is_quarantined and not run.balance:
            self.is_quarantined, decision.changes = False, ["drift" if is_release else "burst"]
        return decision

    # One event

    def _take(self, event: Event, decision: Decision) -> list[Event]:
        """Judge an event by the limits. Returns the events that the trial copy should now learn."""
        limits, features, run = self.limits, self.limits.features, self.run
        limits.note_target(event)
        self._replace_wild_cells(event, decision)
        objection, is_far = self.outliers.objection(event), limits.target.excess(event) > 1
        if outside := features.outside(event.x):
            features.note(outside)
        if self.residuals.of == "numbers" and (is_far or event.score >= self.residuals.miss):
            self.seasons.note(event)
        if not objection:
            if outside and is_far:  # The model has seen it coming.
                features.cover([event.x])
            elif outside and self.classifies:  # A few extremes may be the start of a kind.
                self.kinds.discover(event, 0)
            return self._take_by_error(event, decision)
        is_stuck = objection in ("stuck", "code")
        decision.surprise, decision.doubt = self.residuals.surprise(event.score), True
        event.suspicion = "feature" if objection == "feature" else "target"
        limits.target.leaps += objection == "target" and not run.in_a_row
        if objection == "code":
            decision.drop.append(event)
            return []
        may_be_real = not (is_stuck and is_code(event.y))
        is_kind = may_be_real and self.kinds.discover(event, run.in_a_row, is_stuck)
        if is_kind and not features.wild(event.x):
            return self._take_by_error(event, decision)
        return run.take_suspect(event, self._place, is_stuck)

    @property
    def _place(self) -> int:
        """The latest event's place among those that have been judged."""
        return self.earlier + self.arrived - 1

    def _replace_wild_cells(self, event: Event, decision: Decision) -> None:
        """Replace the few wild cells of a wide row, so that the rest of it can be learned."""
        if stand_ins := self.limits.features.stand_ins(event):
            event.replaced = {name: event.x[name] for name in stand_ins}
            event.x = event.x | stand_ins
            if self._scorer:
                with contextlib.suppress(Exception):  # The gate has taken it, and must not lose it.
                    event.score = self._scorer(event.x, event.y)
            decision.doubt, decision.surprise = True, self.residuals.surprise(event.score)

    def _take_by_error(self, event: Event, decision: Decision) -> list[Event]:
        """Judge an event that is inside the limits by its prediction error. Returns as `_take`."""
        residuals, error = self.residuals, self.race.error(event)
        if not decision.doubt:
            decision.surprise = residuals.surprise(error)
            decision.doubt = self.outliers.doubts(event, error)
        is_disputed = self._is_disputed(event, error)
        was_alone, was_streak = not residuals.cusum, residuals.is_streak
        residuals.follow_streak(event.y, error)
        if self.classifies and residuals.is_streak:
            event.suspicion = "label"
            return self.run.take_suspect(event, self._place, is_stuck=False)
        if self.classifies and was_streak:
            self._end_streak(decision)
        elif self.run.balance:
            self._calm_run(event, decision)
        self._remember(event, error)
        if self.disputed:  # If this is a miss too, the surprise has lasted.
            (decision.release if error >= residuals.miss else decision.drop).append(self.disputed)
        self.disputed = event if self.is_series and is_disputed and was_alone else None
        if self.disputed or self.race.take(event, error, is_disputed, self.classifies):
            event.suspicion = "label" if self.classifies else "target"
            return []
        event.suspicion = "overdue"
        decision.release.append(event)
        return [event]

    def _is_disputed(self, event: Event, error: float) -> bool:
        """Whether the model is believed against a target. A rare kind or a season never is."""
        if not (self.is_series or self.race.is_awake) or error <= self.outliers.highest_error:
            return False
        if not self.residuals.disputes(event.y, error):
            return False
        is_known = self.kinds.includes(event) or self.outliers.is_in_season(event)
        return not (is_known or self.kinds.discover(event, 0))

    def _remember(self, event: Event, error: float) -> None:
        """Keep an admitted event and its error, on which the next limits are measured."""
        self.limits.remember(event)
        self.residuals.errors.append(error)
        if self._scorer and len(self.residuals.errors) <= ENOUGH + 1:
            self._measure_errors(0)

    # Runs

    def _calm_run(self, event: Event, decision: Decision) -> None:
        """Count an ordinary event against the run, or end the run if the model has caught up."""
        if not (events := self.run.at_the_level_of(event)):
            self.run.take_ordinary()
            return
        for earlier in events:
            self.limits.remember(earlier)
        decision.release += events
        decision.changes = ["drift"] if self.is_quarantined else ()
        self.run.balance, self.is_quarantined = 0, False

    def _end_streak(self, decision: Decision) -> None:
        """Drop a long streak of wrong labels. A short one may be bad luck, and is learned."""
        streak = [event for event in self.run.events if event.suspicion == "label"]
        last = max((event.index for event in streak if event.score >= TOSS_UP), default=-1)
        for event in streak:
            if len(streak) > ENOUGH and event.index <= last:
                event.suspicion = "burst"
                decision.drop.append(event)
            else:
                self._remember(event, event.score)
                decision.release.append(event)
        self.run.balance = 0

    def _follow_run(self, joining: list[Event], was_on_trial: bool, decision: Decision) -> None:
        """End a run that is over or has lasted, and say what the trial copy should learn."""
        run, was_quarantined = self.run, self.is_quarantined
        if has_lasted := run.has_lasted:
            real = run.real_events()
            decision.release = sorted({*real, *decision.release}, key=_by_index)
            decision.changes = ["drift"] if was_quarantined else ["quarantine", "drift"]
            self._accept(real)
            run.evidence = run.balance = 0
        if not run.balance:
            run.end()
        self.is_quarantined = run.balance == FULL_RUN or (was_quarantined and run.balance > 0)
        if self.is_quarantined != was_quarantined and not has_lasted:
            decision.changes = ["burst" if was_quarantined else "quarantine"]
        if run.events:
            events = joining if was_on_trial else sorted({*run.events, *joining}, key=_by_index)
            decision.trial = Trial(events, not was_on_trial, run.is_erratic)

    def _accept(self, events: Collection[Event]) -> None:
        """Take a run's events as the new normal."""
        target = self.limits.target
        extremes = [event.y for event in events if target.excess(event) > 1]
        if extremes and self.run.evidence > len(events) + 1:  # It is earlier runs that tipped it.
            target.extremes = _band.including(_band.of_unjudged(extremes), *extremes)
            target.extremes_left = PATIENCE * MEMORY
        self.limits.accept(events)
        self._forget_errors(events)

    # Measuring

    def _open(self, warm_up: WarmUp, decision: Decision) -> None:
        """End the warm-up: set the limits by its events, and judge them all by those limits."""
        self.warm_up = None
        warm_up.measure()
        if not self._scorer:
            self.residuals.measure_scores(_band.of_unjudged(e.score for e in warm_up.events))
        for event in warm_up.events:
            self.earlier += 1
            self._take(event, Decision(decision.release, decision.drop))
            if not self.run.balance:
                self.run.end()
        self._forget_errors(decision.release)

    def _forget_errors(self, events: Collection[Event]) -> None:
        """Start the residuals afresh, as they are those of a model that had not learned `events`.

        The user's own scores owe nothing to a model, so those of `events` are kept.
        """
        self.residuals.forget()
        self.race.forget()
        self.residuals.errors.extend(() if self._scorer else [event.score for event in events])
        self._measure_errors(0)

    def _measure_errors(self, events: int, targets: _band.Sample | None = None) -> None:
        """Update the thresholds, the shadow's race and the competence, after `events` more."""
        if not (self.classifies and self.residuals.is_streak):
            self.residuals.measure(self.limits.memory.ys, targets)
        if self._scorer and not (self.is_series or self.outliers.has_valid_range):
            self.race.review(self._model, self.residuals, events)
        self.competence = self._present_competence()

    def _present_competence(self) -> float:
        """The difficulty of the smallest error that would be held."""
        usual = self.residuals.usual
        if not self.residuals.errors:
            return 0.0
        error = 1.0 if self.classifies else _band.reach(self.limits.target.band) or math.inf
        if self.race.skipping_won or self.is_series or not self._scorer:
            error = min(error, self.outliers.highest_error)
        return 1 - usual / (usual + error) if usual else 1.0

    def _review(self, held: list[Event]) -> Decision:
        """Measure again if that is due, and release the held events that are now cleared."""
        decision = Decision([])
        if warm_up := self.warm_up:
            if warm_up.events:
                self._open(warm_up, decision)
            return decision
        # Measuring is slow, so short windows wait until a fair part of the memory is new.
        self.unmeasured += self.arrived
        if (events := self.unmeasured) * MEMORY >= len(self.limits.memory.ys) * LATEST:
            self.unmeasured = 0
            self._measure_errors(events, self.limits.measure(events, is_in_run=self.is_quarantined))
            if self.residuals.has_risen():
                decision.changes = ["drift"]
        for event in sorted(held, key=_by_index):
            event.difficulty = _difficulty(self.residuals.surprise(event.score))
            if event is not self.disputed and self.outliers.is_cleared(event):
                decision.release.append(event)
        return decision


def _difficulty(surprise: float) -> float:
    """A surprise on the scale from 0 to 1, where the usual error is at a half."""
    return surprise / (1 + surprise)
