"""The half of the adaptive rule that looks at one event, and changes nothing."""

from __future__ import annotations

import math
from typing import Any, Literal

from online_curriculum._scoring import Scorer
from online_curriculum._soundness import number
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import FEW, MISS
from online_curriculum.gate._adaptive._kinds import Kinds
from online_curriculum.gate._adaptive._limits import MEMORY, Limits
from online_curriculum.gate._adaptive._picky import PickyCopy
from online_curriculum.gate._adaptive._run import RUN_LEAD, Run, is_among
from online_curriculum.gate._adaptive._surprise import TOSS_UP, Surprise
from online_curriculum.gate._adaptive._warm_up import WarmUp
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import TARGET, Finding
from online_curriculum.gate._selection import reads

# Why the bands object to an event. A "code" is one for a fault that lies inside the band.
Objection = Literal["code", "stuck", "target", "feature"]


class Judge:
    def __init__(self, model: Any, run: Run, warm_up: WarmUp | None) -> None:
        """The score is the loss of `model`. If that is None, it is the user's own."""
        self.model, self.run, self.warm_up = model, run, warm_up
        self.scorer = scorer = None if model is None else Scorer(model)
        self.classifies = bool(scorer and scorer.classifies)
        # A forecaster's fault comes back as a lag, so a disputed value cannot wait for a race.
        self.is_series = bool(scorer and scorer.forecasts)
        self.limits = Limits(not self.classifies, reads(model))
        self.surprise = Surprise("labels" if self.classifies else "numbers" if scorer else "scores")
        self.kinds, self.picky = Kinds(), PickyCopy()

    def competence_now(self) -> float:
        """The difficulty of the smallest error that would be held."""
        surprise = self.surprise
        if not surprise.errors:
            return 0.0
        error = 1.0 if self.classifies else _band.reach(self.limits.target) or math.inf
        if self.picky.has_won or self.is_series or not self.scorer:
            error = min(error, self.highest_error)
        return 1 - surprise.usual / (surprise.usual + error) if surprise.usual else 1.0

    @property
    def has_valid_range(self) -> bool:
        """A target inside the user's range is never suspect, however surprising."""
        return bool(self.limits.valid_target) and self.surprise.of == "numbers"

    @property
    def highest_error(self) -> float:
        """Above this an event is doubted. Until there is a sign of faults, that takes more."""
        surprise = self.surprise
        if self.has_valid_range:
            return math.inf
        if self.picky.is_awake or not self.scorer:
            return surprise.undisputed
        return max(surprise.undisputed, 2 * MISS * surprise.usual)

    def assess(self, event: Event) -> tuple[float, bool]:
        """A new event's surprise, and whether it is suspect."""
        if warm_up := self.warm_up:
            return 1.0, not warm_up.is_plausible(event, len(warm_up.events), self.limits)
        if objection := self.objection(event):
            event.suspicion = "feature" if objection == "feature" else "target"
            return self.surprise(event.score), True
        error = self.picky.error(event)
        return self.surprise(error), self.doubts(event, error)

    def doubts(self, event: Event, error: float) -> bool:
        """Whether the model's error makes a suspect of an event inside the bands."""
        surprise = self.surprise
        if self.classifies and surprise.is_streak_at(surprise.lead_after(event.y, error)):
            return True
        is_judged = not self.classifies or event.y in surprise.familiar
        is_far_off = bool(self.scorer) and error > self.highest_error
        return is_far_off and is_judged and not self.is_in_season(event)

    def is_in_season(self, event: Event) -> bool:
        """The earlier days of a run that is still going on show nothing."""
        return self.kinds.recurs(event, self.run.onset if self.run.lead else event.index)

    def objection(self, event: Event) -> Objection | None:
        limits, y = self.limits, self.limits.target_of(event)
        is_code = y is not None and y < limits.floor and _band.is_code(y) and event.score > -y / 2
        if is_code and _band.excess(limits.target, event.y) <= 1:
            return "code"
        if self.run.is_stuck(event, limits):
            if _band.is_code(event.y) or not self.kinds.explain(event, limits, is_stuck=True):
                return "stuck"
        elif is_code:
            return "target"
        return self._outlier(event, bool(limits.faulty(event.x)), is_new=True)

    def is_cleared(self, event: Event) -> bool:
        """Whether nothing objects to a held event any more."""
        if event.suspicion == "label":  # To release more undoes the gain.
            return event.score < TOSS_UP and not (self.run.lead and event.index >= self.run.onset)
        if self.limits.target_of(event) in self.limits.repeats.stuck:
            return self.kinds.explain(event, self.limits)
        is_disputed = event.score > self.highest_error and self.limits.target_excess(event) <= 1
        if is_disputed and (self.picky.has_won or self.is_series):
            return False
        return not self._outlier(event, bool(self.limits.wild(event.x)), is_new=False)

    def excused(self, held: list[Event]) -> set[Event]:
        """A stream that ends young has shown little of its range. So an outlying target passes if
        it is not far out for so short a history, or is one of several that all lean one way."""
        limits, excess = self.limits, self.limits.target_excess
        far = [e for e in held if excess(e) > 1 and not (limits.wild(e.x) or _band.is_code(e.y))]
        high, low = ({e.y for e in far if (e.y > limits.target[1]) == up} for up in (True, False))
        fewer, more = sorted((high, low), key=len)
        is_lopsided = len(more) >= RUN_LEAD * (1 + len(fewer))
        leaning = {y for y in more if is_lopsided and is_among(y, more, 0.0)}
        young = far if self.run.latest < MEMORY else []
        return {e for e in young if e.y in leaning or excess(e) * len(limits.ys) <= MEMORY}

    def is_code(self, why: Explanation) -> bool:
        """Whether the value that a suspect is explained by is one for no reading."""
        if (value := number(why.value)) is None or (why.low is None and why.high is None):
            return False
        return _band.is_code(value) or value in self.limits.repeats.stuck

    def finding(self, event: Event, prediction: Any) -> Finding:
        limits = self.limits
        if self.warm_up:
            return TARGET, event.y, None, None
        is_far = limits.target_excess(event) > 1
        if event.suspicion == "feature" or not is_far:
            for name, value in (event.replaced or {}).items():
                return name, value, *_band.ends(limits.features[name])
            for name, value in limits.wild(event.x).items():
                return name, value, *_band.ends(limits.features[name])
        if is_far:
            return TARGET, event.y, *_band.ends(limits.target)
        if event.score > (room := self.highest_error) and not self.scorer:
            return "score", event.score, None, room
        if event.score > room and not self.classifies and prediction is not None:
            return TARGET, event.y, prediction - room, prediction + room
        return TARGET, event.y, None, None

    def sanitized(self, x: Any, for_trial: bool = False) -> Any:
        """`x` with typical values in place of wild ones, which the model is never taught."""
        limits, run = self.limits, self.run
        wild = limits.faulty(x).items()
        names = [name for name, v in wild if not (for_trial and run.has_seen(name, v, limits))]
        return x | limits.typical(names) if names else x

    def _outlier(self, event: Event, is_wild: bool, *, is_new: bool) -> Objection | None:
        limits = self.limits
        is_far = limits.target_excess(event) > 1
        if is_far and is_wild:
            # A wild feature throws a prediction anywhere, so a near miss may be luck.
            if is_new and self.scorer and self._is_foreseen(event, _band.reach(limits.target)):
                is_far = is_wild = self.kinds.is_too_late(event, limits)
        elif is_far:
            is_far = not (self._is_foreseen(event) or (is_new and limits.has_crept(event.y)))
        is_far = is_far or (not self.scorer and event.score > self.highest_error)
        if is_far and not (
            self.kinds.explain(event, limits) or (is_new and self.is_in_season(event))
        ):
            return "target"
        return "feature" if is_wild else None

    def _is_foreseen(self, event: Event, margin: float = 0.0) -> bool:
        """Whether the model went at least half way to a target outside the band."""
        if not self.scorer:
            return event.score < FEW * self.surprise.usual
        return bool(event.score + margin < abs(event.y - self.limits.target[1]) / 2)
