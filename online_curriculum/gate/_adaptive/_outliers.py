"""Tests one event against the limits and the model's residuals. It moves no limit.

A target outside its band is an outlier unless something accounts for it: the model saw it coming,
the series crept there, it is of a known rare kind, or it keeps to a season.
"""

from __future__ import annotations

import math
from typing import Any, Literal

from online_curriculum._scoring import Scorer
from online_curriculum._soundness import is_code, number
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import MISS, SIZE_FACTOR
from online_curriculum.gate._adaptive._kinds import RareKinds
from online_curriculum.gate._adaptive._limits import Limits
from online_curriculum.gate._adaptive._memory import MEMORY
from online_curriculum.gate._adaptive._residuals import TOSS_UP, Residuals
from online_curriculum.gate._adaptive._run import MIN_RUN, Run, is_among
from online_curriculum.gate._adaptive._seasons import SeasonalPeaks
from online_curriculum.gate._adaptive._shadow import ShadowRace
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import TARGET, Finding

# Why the limits object to an event: its target is a code inside the band, is stuck at one value or
# is an outlier, or else a feature is wild.
Objection = Literal["code", "stuck", "target", "feature"]


class OutlierTest:
    """Says whether an event is suspect, and why. Without a `scorer`, scores are the user's own."""

    def __init__(
        self,
        scorer: Scorer | None,
        limits: Limits,
        residuals: Residuals,
        kinds: RareKinds,
        seasons: SeasonalPeaks,
        run: Run,
        race: ShadowRace,
    ) -> None:
        self._has_model, self._is_series = bool(scorer), bool(scorer and scorer.forecasts)
        self._classifies = bool(scorer and scorer.classifies)
        self._limits, self._target, self._features = limits, limits.target, limits.features
        self._residuals, self._kinds, self._seasons = residuals, kinds, seasons
        self._run, self._race = run, race

    @property
    def has_valid_range(self) -> bool:
        """Whether the user has given the target's range. No target inside it is ever suspect."""
        return bool(self._target.valid) and self._residuals.of == "numbers"

    @property
    def highest_error(self) -> float:
        """The error above which an event is doubted. It is higher until faults show."""
        residuals = self._residuals
        if self.has_valid_range:
            return math.inf
        if self._race.is_awake or not self._has_model:
            return residuals.undisputed
        return max(residuals.undisputed, 2 * MISS * residuals.usual)

    def objection(self, event: Event) -> Objection | None:
        """Why the limits object to a new event, if they do."""
        target, y = self._target, self._target.value_of(event)
        is_fault = y is not None and y < target.floor and is_code(y) and event.score > -y / 2
        if is_fault and _band.excess(target.band, event.y) <= 1:
            return "code"
        if self._run.is_stuck(event):
            if is_code(event.y) or not self._kinds.includes(event, is_stuck=True):
                return "stuck"
        elif is_fault:
            return "target"
        return self._outlier(event, bool(self._features.faulty(event.x)), is_new=True)

    def doubts(self, event: Event, error: float) -> bool:
        """Whether the model's error makes a suspect of an event that is inside the limits."""
        residuals = self._residuals
        if self._classifies and residuals.is_streak_at(residuals.cusum_after(event.y, error)):
            return True
        is_judged = not self._classifies or event.y in residuals.familiar
        is_far_off = self._has_model and error > self.highest_error
        return is_far_off and is_judged and not self.is_in_season(event)

    def is_in_season(self, event: Event) -> bool:
        """Whether a similar value came at this time in earlier cycles of a season.

        Those inside the present run do not count, since they may be the same fault.
        """
        return self._seasons.recurs(event, self._run.onset if self._run.balance else event.index)

    def is_cleared(self, event: Event) -> bool:
        """Whether nothing objects to a held event any more."""
        target = self._target
        if event.suspicion == "label":  # To release more would undo the gain.
            return event.score < TOSS_UP and not self._run.covers(event)
        if target.value_of(event) in target.stuck_values.stuck:
            return self._kinds.includes(event)
        is_skipping = self._race.skipping_won or self._is_series
        if is_skipping and event.score > self.highest_error and target.excess(event) <= 1:
            return False
        return not self._outlier(event, bool(self._features.wild(event.x)), is_new=False)

    def excused(self, held: list[Event]) -> set[Event]:
        """The held outliers to learn after all, if the stream ends while it is young.

        Such a stream has shown little of its range. So a target passes if it is not far out for so
        short a history, or is one of several that all lie on one side.
        """
        if self._run.latest >= MEMORY:
            return set()
        excess, centre, wild = self._target.excess, self._target.band[1], self._features.wild
        far = [e for e in held if excess(e) > 1 and not (wild(e.x) or is_code(e.y))]
        high, low = ({e.y for e in far if (e.y > centre) == up} for up in (True, False))
        fewer, more = sorted((high, low), key=len)
        is_lopsided = len(more) >= MIN_RUN * (1 + len(fewer))
        leaning = {y for y in more if is_lopsided and is_among(y, more, 0.0)}
        history = len(self._limits.memory.ys)
        return {e for e in far if e.y in leaning or excess(e) * history <= MEMORY}

    def is_code(self, why: Explanation) -> bool:
        """Whether the value that an explanation names is a code for no reading."""
        if (value := number(why.value)) is None or (why.low is None and why.high is None):
            return False
        return is_code(value) or value in self._target.stuck_values.stuck

    def finding(self, event: Event, prediction: Any) -> Finding:
        """The value that makes an event suspect, and the limits that it is outside."""
        is_far = self._target.excess(event) > 1
        if event.suspicion == "feature" or not is_far:
            for name, value in (event.replaced or self._features.wild(event.x)).items():
                return name, value, *_band.ends(self._features.bands[name])
        if is_far and _band.excess(self._target.band, event.y) <= 1:  # It is stuck.
            return TARGET, event.y, *self._target.ordinary_range
        if is_far:
            return TARGET, event.y, *_band.ends(self._target.band)
        if event.score > (room := self.highest_error) and not self._has_model:
            return "score", event.score, None, room
        if event.score > room and not self._classifies and prediction is not None:
            return TARGET, event.y, prediction - room, prediction + room
        return TARGET, event.y, None, None

    def _outlier(self, event: Event, is_wild: bool, *, is_new: bool) -> Objection | None:
        """Whether the target is an outlier that nothing accounts for, or else a feature is."""
        is_far = self._target.excess(event) > 1
        if is_far and is_wild:
            # A wild feature throws a prediction anywhere, so a near miss may be luck.
            margin = _band.reach(self._target.band)
            if is_new and self._has_model and self._is_foreseen(event, margin):
                is_far = is_wild = self._kinds.is_too_late(event)
        elif is_far:
            is_far = not (self._is_foreseen(event) or (is_new and self._limits.has_crept(event.y)))
        is_far = is_far or (not self._has_model and event.score > self.highest_error)
        if is_far and not (self._kinds.includes(event) or (is_new and self.is_in_season(event))):
            return "target"
        return "feature" if is_wild else None

    def _is_foreseen(self, event: Event, margin: float = 0.0) -> bool:
        """Whether the model went at least half way to a target outside the band."""
        if not self._has_model:
            return event.score < SIZE_FACTOR * self._residuals.usual
        return bool(event.score + margin < abs(event.y - self._target.band[1]) / 2)
