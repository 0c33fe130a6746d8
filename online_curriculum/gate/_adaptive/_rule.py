"""The gate's rule under the adaptive pacing.

    warming_up -> open         once the first events can be judged against each other
    open       -> quarantine   when suspect values, or a classifier's errors, come in a run
    quarantine -> open         when the run ends (a burst), or outlasts the wait (drift)

An event outside the limits is a suspect. It is held, and released if a later window clears it or
its run lasts. Nobody can know whether a run is a fault until it ends, so the rule does not guess.
Its decision names the run's events as a trial for a copy of the model, on which none depends.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import math
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from online_curriculum._scoring import Scorer
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band, _findings
from online_curriculum.gate._adaptive._kinds import Kinds
from online_curriculum.gate._adaptive._labels import TOSS_UP, Labels
from online_curriculum.gate._adaptive._lag import Lag
from online_curriculum.gate._adaptive._limits import MEMORY, Features, Limits
from online_curriculum.gate._adaptive._one_offs import OneOffs
from online_curriculum.gate._adaptive._run import Run
from online_curriculum.gate._adaptive._stuck import Stuck, is_code
from online_curriculum.gate._adaptive._warm_up import WarmUp
from online_curriculum.gate._records import Change, Event, GateState
from online_curriculum.gate._rule import TARGET, Decision, Finding, OrdinaryBounds, Trial

# In events. Most bursts are shorter, and five times as many still fit the default capacity.
_WAIT = 180
_by_index = operator.attrgetter("index")


class AdaptiveRule(Part):
    stored_as = "adaptive rule"

    def __init__(self, scorer: Scorer | None, settings: Mapping[str, Any]) -> None:
        """Without a `scorer`, the score is the user's own."""
        classifies = bool(scorer and scorer.classifies)
        self.limits = Limits(has_quantities=not classifies, has_own_score=not scorer)
        self.kinds = Kinds()
        self.run = Run(_WAIT, settings["capacity"])
        self.stuck = Stuck(_WAIT)
        self.labels = Labels(scorer.counts_labels) if scorer and classifies else None
        self.one_offs = OneOffs() if classifies else None
        self.lag = Lag(_WAIT) if scorer and not classifies else None
        self.warm_up = WarmUp() if settings["warmup"] else None
        self.competence = 1.0
        self.scores: collections.deque[float] = collections.deque([0.0], maxlen=MEMORY)
        self.ranked_scores = [0.0]
        self.arrived = self.held_back = self.idle_windows = self.streak = self.now = self.fresh = 0
        self.is_on_trial = self.is_quarantined = self.is_calm = False
        self.tune(settings)

    def tune(self, settings: Mapping[str, Any]) -> None:
        wait, warmup, capacity = (
            settings["pacing"].wait or _WAIT,
            settings["warmup"],
            settings["capacity"],
        )
        self.run.tune(wait, capacity)
        self.stuck.wait, self.max_hold = wait, settings["max_hold"]
        if self.lag:
            self.lag.wait = wait
        if warm_up := self.warm_up:
            warm_up.length, warm_up.longest = warmup, min(max(warmup, wait), capacity)
            warm_up.trusts_targets = settings["valid_target"] is not None
        self.limits.pin(settings["valid_target"], settings["valid_features"])

    @property
    def state(self) -> GateState:
        return "warming_up" if self.warm_up else "quarantine" if self.is_quarantined else "open"

    def restore(self, state: Mapping[str, Any]) -> None:
        """A migration may add "inherited": the suspects of a run that another rule has held."""
        own = dict(state)
        inherited = own.pop("inherited", [])
        if own.get("warm_up") and not self.warm_up:  # `warmup` has been set to 0 in the middle.
            self.warm_up = WarmUp()
        super().restore(own)
        for event in inherited:
            self.run.suspect(event, self.limits, self._is_stuck(event))

    def sanitized(self, x: Any, for_trial: bool = False) -> Any:
        """`x` with typical values in place of wild ones, which the model is never taught."""
        wild = self.limits.wild(x)
        if for_trial:
            wild = {name: v for name, v in wild.items() if not self.run.has_seen(name, v)}
        return x | {name: self.limits.features[name][1] for name in wild} if wild else x

    def passes(self, x: Features, y: Any, score: float, index: int) -> bool:
        """A short cut for `judge`, given features that fit and are ours to keep. If it says yes,
        the event is admitted just as `judge` would have. If it says no, nothing has changed."""
        limits = self.limits
        if not self.is_calm and self._is_eventful:
            return False
        if self.labels:
            if not self.labels.passes(y, score):
                return False
        else:
            low, _, high = limits.target
            if not (low <= y and y <= high):
                return False
            if y != limits.last_target:
                limits.last_target = target = y if type(y) is float else float(y)
                limits.targets.append(target)
        if not self.is_calm:
            self._calm_down(x)
            self._note_calm()
        limits.recent.append((x, y))
        self.scores.append(score)
        self.arrived += 1
        self.now = index
        return True

    def ordinary_bounds(self, events: float, highest_score: float) -> OrdinaryBounds | None:
        """What `passes` will say yes to, within the caller's own two limits."""
        if not self.is_calm and self._is_eventful:
            return None
        bands, (low, _, high) = self.limits.features, self.limits.target
        if labels := self.labels:
            highest_score = min(highest_score, labels.ceiling)
            return OrdinaryBounds(
                events, bands, 0.0, 1.0, highest_score, labels.spare_errors, TOSS_UP
            )
        return OrdinaryBounds(events, bands, low, high, highest_score, 0.0, math.inf)

    def admit(
        self, xs: Sequence[Features], ys: Sequence[Any], scores: list[float], last: int
    ) -> None:
        """`passes` for each event within the ordinary bounds. `last` is the index of the last."""
        if self.labels:
            self.labels.admit(ys, scores)
        for place in range(len(xs)):
            if self.is_calm:
                break
            self._calm_down(xs[place])
            self._note_calm()
        self.limits.remember_all(xs, ys)
        self.scores.extend(scores)
        self.arrived += len(scores)
        self.now = last

    def judge(self, event: Event) -> Decision:
        self._rate(event)
        self.now = event.index
        if self.warm_up:
            trial = self.warm_up.add(event, self.limits)
            return self._open(self.warm_up) if self.warm_up.is_over else Decision([], trial=trial)
        decision, joining = Decision([]), []
        is_stuck = self._is_stuck(event)
        if is_stuck or self._is_suspect(event, arriving=True):
            joining = self._take_suspect(event, is_stuck, decision)
        else:
            self._take_ordinary(event, decision)
            joining = [event] if event.suspicion != "label" or self._label_run else []
        self.arrived += 1
        self.held_back += event not in decision.release
        if self.is_on_trial or self.is_quarantined or self.run.lead or self._label_run:
            self._follow_runs(event, joining, decision)
        self._note_calm()
        return decision

    def close_window(self, rescored: list[Event]) -> Decision:
        decision = self._review(rescored)
        if self.arrived:
            self.competence = 1 - self.held_back / self.arrived
            admitted = self.arrived - self.held_back
            if self.lag and admitted:
                latest = sorted(itertools.islice(reversed(self.scores), admitted))
                if self.lag.is_drift(latest[len(latest) // 2], admitted):
                    decision.changes = [*decision.changes, "drift"]
        # A run that the stream never finishes must not keep its events for ever.
        self.idle_windows = 0 if self.arrived else self.idle_windows + 1
        self.arrived = self.held_back = 0
        if self.idle_windows >= self.max_hold:
            self.is_quarantined = False
        elif firsts := [events[0].index for events in (self.run.events, self._label_run) if events]:
            decision.keep_from = min(firsts)
        return decision

    def flush(self, held: list[Event]) -> Decision:
        """A run stays open, unreported: the stream may go on, and nobody knows what it was."""
        decision = self._review(held)
        self.is_quarantined = False
        return decision

    def finding(self, event: Event) -> Finding:
        if self.warm_up or event.suspicion in ("label", "burst"):
            return TARGET, event.y, None, None
        return _findings.finding(event, self.limits)

    def cleared(self, held: Iterable[Event]) -> list[Event]:
        """The suspects that the limits no longer object to."""
        suspects = (event for event in held if event.suspicion in ("target", "feature"))
        return [event for event in suspects if not self._is_suspect(event, arriving=False)]

    def new_trial(self) -> Trial | None:
        """All that a copy should have learned by now."""
        if self.warm_up:
            return Trial(self.warm_up.tried, is_new=True) if self.warm_up.tried else None
        events = sorted({*self.run.events, *self._label_run}, key=_by_index)
        self.is_on_trial = bool(events)
        return Trial(events, True, self.run.is_erratic) if events else None

    def overrule(self, events: list[Event], held: Iterable[Event], *, is_release: bool) -> Decision:
        """A run that is mostly released is drift, and one that is mostly dropped is a burst."""
        settled, run, labels = set(events), self.run, self.labels
        if self.warm_up:
            if not is_release:
                self.warm_up.forget(settled)
            return Decision([])
        in_run = [e for e in held if run.lead and e.index >= run.onset and e.suspicion != "label"]
        ours = [event for event in in_run if event in settled]
        if is_release:  # The user may release a run one event at a time.
            run.released += ours
        if ours and len(run.released if is_release else ours) >= len(in_run) - len(ours):
            if is_release and len(run.released) > 1:
                self._accept(run.released)
            elif is_release:
                self.limits.remember(ours[0], is_trusted=True)
            run.waited = self.streak = 0
            run.end()
        run.forget(settled)
        if labels and labels.run:
            rest = [event for event in labels.run if event not in settled]
            if 2 * len(rest) > len(labels.run):
                labels.run, labels.length = rest, min(labels.length, len(rest))
            elif is_release:
                labels.forget()
            else:
                labels.run, labels.lead, labels.waited = [], 0.0, 0
        if not self.is_quarantined or run.lead or self._label_run:
            return Decision([])
        self.is_quarantined = False
        if is_release and self.lag:
            self.lag.forget()
        return Decision([], changes=["drift" if is_release else "burst"])

    @property
    def _label_run(self) -> list[Event]:
        return self.labels.run if self.labels else []

    @property
    def _is_eventful(self) -> bool:
        """Whether an ordinary event may end something, or has a copy to go to."""
        is_running = self.is_on_trial or self.is_quarantined or self.run.events or self._label_run
        return bool(self.warm_up or is_running)

    def _rate(self, event: Event) -> None:
        scores = self.ranked_scores
        event.difficulty = bisect.bisect_left(scores, event.score) / len(scores)

    def _is_stuck(self, event: Event) -> bool:
        is_stuck = self.stuck.is_stuck(event, self.limits)
        return is_stuck and (is_code(event.y) or not self.kinds.explain(event, self.limits))

    def _is_suspect(self, event: Event, arriving: bool) -> bool:
        """A suspect is marked with what makes it one."""
        limits = self.limits
        has_wild_feature = False
        if not limits.fit(event.x):
            has_wild_feature = bool(limits.wild(event.x))
            if not has_wild_feature:
                limits.note_unmeasured(event.x)
        is_far = limits.target_excess(event) > 1
        if is_far and self._is_foreseen(event, arriving, has_wild_feature):
            if has_wild_feature:
                limits.cover([event.x])
            is_far = has_wild_feature = False
        is_far = (is_far or limits.score_excess(event) > 1) and not self.kinds.explain(
            event, limits
        )
        if not (is_far or has_wild_feature):
            return False
        event.suspicion = "target" if is_far else "feature"
        return True

    def _is_foreseen(self, event: Event, arriving: bool, has_wild_feature: bool) -> bool:
        """Whether a far target was seen coming by the model, or has crept there. Faults jump."""
        limits, target = self.limits, float(event.y)
        half_way = abs(target - limits.target[1]) / 2
        if has_wild_feature:  # That throws a prediction anywhere, so a near miss may be luck.
            is_close = event.score + _band.reach(limits.target) < half_way
            is_close = is_close and not self.kinds.is_too_late(event, limits)
            return is_close and arriving and not limits.has_own_score
        if event.score < (_band.FEW * limits.score[1] if limits.has_own_score else half_way):
            return True
        # A scaler that never saw a feature's first large values would scale later ones up hugely.
        return arriving and (
            limits.has_crept(target) or (limits.wakes(event.x) and not is_code(target))
        )

    def _take_suspect(self, event: Event, is_stuck: bool, decision: Decision) -> list[Event]:
        self.streak += 1
        if is_stuck:
            event.suspicion = "target"
        is_kind = not (is_stuck and is_code(event.y)) and self.kinds.discover(
            event, self.streak, self.limits, by_flags=is_stuck
        )
        if is_kind and not self.limits.wild(event.x):
            self._take_ordinary(event, decision)
            return [event]
        if self.one_offs:
            self.one_offs.note(event, self.limits)
        return self.run.suspect(event, self.limits, is_stuck)

    def _calm_down(self, x: Any) -> None:
        self.streak = 0
        self.run.ordinary(x)
        self.stuck.ordinary()

    def _note_calm(self) -> None:
        is_waiting = self.run.lead or self.run.waited or self.stuck.repeats
        self.is_calm = not (self.streak or is_waiting or self.is_quarantined)

    def _take_ordinary(self, event: Event, decision: Decision) -> None:
        self._calm_down(event.x)
        self.limits.remember(event)
        self.scores.append(event.score)
        event.suspicion = "overdue"
        if self.labels and (self.labels.weigh(event) or not self.labels.admits(event)):
            event.suspicion = "label"
        else:
            decision.release.append(event)

    def _follow_runs(self, event: Event, joining: list[Event], decision: Decision) -> None:
        """End the runs that are over or have lasted, and say what a copy should learn."""
        run, labels = self.run, self.labels
        has_drifted = run.has_lasted or bool(labels and labels.run and labels.waited >= run.wait)
        if run.has_lasted:
            decision.release += run.events
            self._accept(run.events)
            run.waited = run.lead = 0
        if not run.lead:
            run.end()
        if labels and labels.run and labels.waited >= run.wait:
            decision.release += labels.run
            labels.forget()
        elif labels and labels.run and not labels.lead:
            decision.drop, rest = labels.end_run()
            decision.release += filter(labels.admits, rest)
            for dropped in decision.drop:
                dropped.suspicion = "burst"
        if has_drifted and self.lag:
            self.lag.forget()
        decision.changes = self._changes(has_drifted)
        was_on_trial, self.is_on_trial = self.is_on_trial, bool(run.events or self._label_run)
        if self.is_on_trial:
            if not was_on_trial:
                joining = sorted({*run.events, *self._label_run, *joining}, key=_by_index)
            decision.trial = Trial(joining, not was_on_trial, run.is_erratic)

    def _accept(self, events: Collection[Event]) -> None:
        self.limits.accept(events)
        if self.limits.has_own_score:  # Or the next window would bring the old band back.
            self.scores.clear()
            self.scores.extend(event.score for event in events)

    def _changes(self, has_drifted: bool) -> list[Change]:
        was = self.is_quarantined
        is_running = self.run.is_full or (was and self.run.lead > 0) or bool(self._label_run)
        self.is_quarantined = is_running
        if has_drifted:
            ended: list[Change] = ["drift"] if was else ["quarantine", "drift"]
            return [*ended, "quarantine"] if is_running else ended
        return [] if was == is_running else ["quarantine"] if is_running else ["burst"]

    def _open(self, warm_up: WarmUp) -> Decision:
        """Set the limits by the first events that agree, and judge the others by those limits."""
        self.warm_up, decision, limits = None, Decision([]), self.limits
        warm_up.measure(limits)
        sound = {event for event in warm_up.events if warm_up.is_sound(event, limits)}
        for event in warm_up.events:
            if event in sound or not self._is_suspect(event, arriving=False):
                self._take_ordinary(event, decision)
            else:
                self._take_suspect(event, self._is_stuck(event), decision)
            if not self.run.lead:
                self.run.end()
        self._measure([])
        return decision

    def _measure(self, held: list[Event]) -> None:
        self.fresh, self.ranked_scores = 0, sorted(self.scores)
        self.limits.measure(held, self.ranked_scores)
        if self.labels and not self.labels.run:
            self.labels.measure()

    def _review(self, held: list[Event]) -> Decision:
        if self.warm_up:
            return self._open(self.warm_up) if self.warm_up.events else Decision([])
        # Measuring is slow, so short windows wait until a fair part of the memory is new.
        self.fresh += self.arrived
        if self.fresh > len(self.limits.recent) // 3:
            self._measure(held)
        in_run, cleared = set(self._label_run), []
        for event in sorted(held, key=_by_index):
            self._rate(event)
            if event.suspicion == "label":
                # Only once the model agrees with the label. To release more undoes the gain.
                if event.score < TOSS_UP and event not in in_run:
                    cleared.append(event)
            elif not self._is_suspect(event, arriving=False) or (
                self.one_offs and self.one_offs.explain(event, self.now, self.limits)
            ):
                cleared.append(event)
                self.limits.remember_target(event)
        return Decision(cleared)
