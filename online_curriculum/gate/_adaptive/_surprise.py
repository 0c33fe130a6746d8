"""The surprise: the model's error over its usual error, for numbers and for labels alike.

A *miss* is a large error, or a wrong label. Misses that come in a *streak* mean that something has
changed. A lone one is *disputed* if the model is good enough to be believed against it.
"""

from __future__ import annotations

import collections
import itertools
import math
import operator
import statistics
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

from online_curriculum._soundness import LARGEST
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import FEW, MISS, TAIL
from online_curriculum.gate._adaptive._limits import LATEST, MEMORY
from online_curriculum.gate._adaptive._run import FULL_LEAD
from online_curriculum.gate._settings import ENOUGH

# The loss at which a label ties with another class. From here up, it is a miss.
TOSS_UP = 0.5
# A smaller share, of the events or of the usual error, is not worth acting on.
NOTABLE = 0.04
# So many deviations are no chance.
SURE = 2.5
# A regressor may dispute a target if its usual error is under this share of the best constant's.
# One that explains less would take a target's skew for faults, and get the totals wrong.
_MOST_OWN_ERROR = 0.75
# A classifier that errs this often, wrong labels aside, would only confirm its own mistakes.
_MOST_OWN_MISSES = 0.17
# The least usual error, as a share of the range of the targets.
_LEAST_SHARE = 0.005
# In a streak, the model is taken to be right this share as often as usual.
_STREAK_ACCURACY = 0.25


def usual_error(ordered: Sequence[float], *, by_mean: bool = False) -> float:
    """The median of some sorted errors, or their mean if most of them are 0."""
    median = 0.0 if by_mean else abs(ordered[len(ordered) // 2])
    return median or math.fsum(map(abs, ordered)) / len(ordered)


def least_error(ordered: Sequence[float]) -> float:
    """The least error that is usual for these sorted targets, however well a model repeats them.

    A series that moves in steps is no better known than half of its smallest step. One that mostly
    rests is no better known than a share of its moves, and one that is flat than of its level.
    """
    if not ordered:
        return 0.0
    steps = map(operator.sub, ordered[1:], ordered)
    rounding = 1e-9 * max(-ordered[0], ordered[-1])
    smallest = min(filter(rounding.__lt__, steps), default=0.0)
    moves = _LEAST_SHARE * (ordered[-1] - ordered[0])
    return float(max(smallest / 2, moves) if smallest else _LEAST_SHARE * abs(ordered[0]) or 1.0)


class Surprise(Part):
    stored_as = "surprise"

    def __init__(self, of: Literal["numbers", "labels", "scores"]) -> None:
        """Nothing is known of the user's own "scores", so an outlying one is disputed."""
        self.of = of
        self.errors: collections.deque[float] = collections.deque(maxlen=MEMORY)
        self.forget()

    def forget(self) -> None:
        self.errors.clear()
        # The usual error, and the least that a surprise takes it to be.
        self.usual = self.floor = 0.0
        # The lowest error that is a miss, and the highest that is not disputed.
        self.miss = self.undisputed = math.inf
        # Only a class that the model has lately got right is judged, so a new one is learned.
        self.familiar: dict[Hashable, None] = {}
        # Whether disputes are as many, and as scattered, as faults would make them.
        self.hints_at_faults = False
        self.lead = self.miss_weight = 0.0
        self.is_streak = False

    def __call__(self, error: float) -> float:
        if not (usual := max(self.usual, self.floor)):  # Nothing is known, or nothing was wrong.
            return LARGEST if error and len(self.errors) > ENOUGH else 1.0
        return min(abs(error) / usual, LARGEST)

    def lead_after(self, y: Any, error: float) -> float:
        """A cumulative sum (Page 1954) of the log-likelihood that misses come in a streak."""
        if self.of == "labels" and y not in self.familiar:
            return self.lead
        lead = self.lead + (self.miss_weight if error >= self.miss else math.log(_STREAK_ACCURACY))
        return 0.0 if lead < 0 else lead if lead < FULL_LEAD else float(FULL_LEAD)

    def is_streak_at(self, lead: float) -> bool:
        return lead == FULL_LEAD or (self.is_streak and lead > 0)

    def weigh(self, y: Any, error: float) -> None:
        self.lead = self.lead_after(y, error)
        self.is_streak = self.is_streak_at(self.lead)

    def disputes(self, y: Any, error: float) -> bool:
        is_alone = self.lead < FULL_LEAD / 2 and not self.is_streak
        return error > self.undisputed and is_alone and (self.of != "labels" or y in self.familiar)

    def measure(self, ys: collections.deque[Any]) -> None:
        """`ys` end with the targets that the errors were made on."""
        self.miss = self.undisputed = math.inf
        self.hints_at_faults = False
        if not (errors := list(self.errors)):
            return
        latest = sorted(errors[-LATEST:])
        self.usual = usual_error(latest, by_mean=self.of == "labels")
        if self.of == "scores":
            self.measure_scores(errors, is_trusted=True)
        elif self.of == "labels":
            self._measure_labels(list(zip(reversed(ys), reversed(errors), strict=False)))
        else:
            self.floor = least_error(ordered := sorted(ys))
            if self.usual and len(errors) > ENOUGH:
                self._measure_numbers(errors[-2 * LATEST :], ordered)

    def measure_scores(self, scores: list[float], is_trusted: bool = False) -> None:
        _, centre, high = (_band.of_trusted if is_trusted else _band.of_unjudged)(scores)
        self.usual, self.undisputed = abs(centre), high if high > centre else math.inf

    def has_risen(self) -> bool:
        """Whether the latest errors have stayed far above the oldest, which are then forgotten.
        That is drift inside the band. A slow series' errors swing twofold without any."""
        if len(self.errors) < MEMORY or self.of != "numbers":
            return False
        newer = list(self.errors)[-2 * LATEST :]
        high = MISS / 2 * statistics.median(itertools.islice(self.errors, LATEST))
        if has_risen := 0 < high < self.usual and high < statistics.median(newer[:LATEST]):
            self.errors = collections.deque(newer, MEMORY)
        return has_risen

    def _measure_numbers(self, errors: list[float], ordered: list[float]) -> None:
        self.miss, quarter = MISS * self.usual, len(ordered) // 4
        share, is_scattered = self._count_misses(errors)
        if self.usual < _MOST_OWN_ERROR * (ordered[-1 - quarter] - ordered[quarter]) / 2:
            self.undisputed = self.miss
            # The errors of a model that has only just settled look like misses now.
            has_settled = statistics.median(errors[:LATEST]) < 2 * self.usual
            self.hints_at_faults = is_scattered and share > NOTABLE and has_settled

    def _measure_labels(self, record: list[tuple[Any, float]]) -> None:
        hits = collections.Counter([label for label, error in record if error < TOSS_UP])
        self.familiar = familiar = {label: None for label in hits if hits[label] >= FEW}
        if len(errors := [error for label, error in record if label in familiar]) <= ENOUGH:
            return
        self.miss = TOSS_UP
        share, is_scattered = self._count_misses(errors)
        # Misses among the surer half of the predictions estimate the share of wrong labels.
        sureness = sorted([abs(error - TOSS_UP) for error in errors])
        surer = TOSS_UP + sureness[len(errors) // 2]
        noise = min(1.0, 2 * sum(map(surer.__le__, errors)) / len(errors))
        # A wrong label can happen to match a wrong prediction.
        room = 1 - noise - noise / (len(familiar) - 1) if len(familiar) > 1 else 0.0
        if room > 0 and share - noise < _MOST_OWN_MISSES * room:
            # Misses among the least sure third teach the boundary, and are never disputed.
            self.undisputed = TOSS_UP + sureness[len(errors) // 3]
            self.hints_at_faults = is_scattered and noise > NOTABLE

    def _count_misses(self, errors: Iterable[float]) -> tuple[float, bool]:
        """Their share, and whether one follows another no more often than by chance."""
        misses = list(map(operator.ge, errors, itertools.repeat(self.miss)))
        count, pairs = misses.count(True), sum(itertools.compress(misses[1:], misses))
        share = count / len(misses)
        # Where misses are common, or come together anyway, each says less of a streak.
        chance = max(share, (pairs + FEW * share) / (count + FEW), TAIL)
        self.miss_weight = math.log((1 - _STREAK_ACCURACY * (1 - chance)) / chance)
        return share, pairs <= 1 + count * share + SURE * math.sqrt(count * share)
