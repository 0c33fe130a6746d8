"""The model's recent errors, and what they say of a new one. This serves numbers and labels alike.

An event's *surprise* is its error over the usual error. A *miss* is a large error, or a wrong
label. Misses that come in a *streak* mean that something has changed. A lone miss is *disputed* if
the model is good enough to be believed against it.
"""

from __future__ import annotations

import collections
import itertools
import math
import statistics
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from online_curriculum._soundness import LARGEST
from online_curriculum._store import Part
from online_curriculum.gate._adaptive import _band
from online_curriculum.gate._adaptive._band import MIN_SAMPLES, MISS, TAIL, Sample
from online_curriculum.gate._adaptive._memory import LATEST, MEMORY
from online_curriculum.gate._settings import ENOUGH
from online_curriculum.teachers import Array

# The loss at which a label ties with another class. From here up, it is a miss.
TOSS_UP = 0.5
# A smaller share, of the events or of the usual error, is not worth acting on.
NOTABLE = 0.04
# So many standard deviations are no chance.
SURE = 2.5
# Misses are a streak once their cumulative sum reaches this, which is also its cap.
CUSUM_LIMIT = 8.0
# A regressor may dispute a target if its usual error is under this share of the best constant's.
# One that explains less would take a target's skew for faults, and get the totals wrong.
_MOST_OWN_ERROR = 0.75
# A classifier that errs this often, wrong labels aside, would only confirm its own mistakes.
_MOST_OWN_MISSES = 0.17
# The least usual error, as a share of the range of the targets.
_LEAST_SHARE = 0.005
# In a streak, the model is taken to be right this share as often as usual.
_STREAK_ACCURACY = 0.25
_HIT_WEIGHT = math.log(_STREAK_ACCURACY)


def usual_error(ordered: Sequence[float], *, by_mean: bool = False) -> float:
    """The median of some sorted errors, or their mean if most of them are 0."""
    median = 0.0 if by_mean else abs(ordered[len(ordered) // 2])
    return median or math.fsum(map(abs, ordered)) / len(ordered)


def least_error(targets: Sample) -> float:
    """The least error that is usual for these targets, however well a model repeats them.

    A series that moves in steps is no better known than half of its smallest step. One that mostly
    rests is no better known than a share of its moves, and one that is flat than of its level.
    """
    if not len(values := targets.distinct):
        return 0.0
    lowest, highest, steps = values.item(0), values.item(-1), values[1:] - values[:-1]
    steps = steps[steps > 1e-9 * max(-lowest, highest)]  # Any smaller step is rounding.
    if not len(steps):
        return float(_LEAST_SHARE * abs(lowest) or 1.0)
    return float(max(steps.item(steps.argmin()) / 2, _LEAST_SHARE * (highest - lowest)))


class Residuals(Part):
    """The latest errors, the thresholds that follow from them, and a running test for a streak."""

    stored_as = "residuals"

    def __init__(self, of: Literal["numbers", "labels", "scores"]) -> None:
        """`of` says what the errors are of. Any outlier among a user's "scores" is disputed."""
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
        # The evidence for a streak, and how much a miss adds to it.
        self.cusum = self.miss_weight = 0.0
        self.is_streak = False

    def surprise(self, error: float) -> float:
        """An error over the usual one."""
        if not (usual := max(self.usual, self.floor)):  # Nothing is known, or nothing was wrong.
            return LARGEST if error and len(self.errors) > ENOUGH else 1.0
        return min(abs(error) / usual, LARGEST)

    def surprises(self, errors: Array) -> Array:
        """`surprise` for each of some errors, none of which is negative."""
        if usual := max(self.usual, self.floor):
            return np.minimum(errors / usual, LARGEST)
        return np.array(list(map(self.surprise, errors.tolist())))

    def cusum_after(self, y: Any, error: float) -> float:
        """The cumulative sum (Page 1954) of the log-likelihood of a streak, with one more event."""
        if self.of == "labels" and y not in self.familiar:
            return self.cusum
        cusum = self.cusum + (self.miss_weight if error >= self.miss else _HIT_WEIGHT)
        return 0.0 if cusum < 0 else cusum if cusum < CUSUM_LIMIT else CUSUM_LIMIT

    def is_streak_at(self, cusum: float) -> bool:
        """Whether that sum means a streak. One that has begun lasts until the sum is back at 0."""
        return cusum == CUSUM_LIMIT or (self.is_streak and cusum > 0)

    def follow_streak(self, y: Any, error: float) -> None:
        self.cusum = self.cusum_after(y, error)
        self.is_streak = self.is_streak_at(self.cusum)

    def disputes(self, y: Any, error: float) -> bool:
        """Whether an error is so large, and so alone, that the model is believed against `y`."""
        is_alone = self.cusum < CUSUM_LIMIT / 2 and not self.is_streak
        return error > self.undisputed and is_alone and (self.of != "labels" or y in self.familiar)

    def measure(self, ys: Sequence[Any], targets: Sample | None = None) -> None:
        """Set the thresholds. The last `ys` go with the errors, and `targets` is `ys` sorted."""
        self.miss = self.undisputed = math.inf
        self.hints_at_faults = False
        if not (errors := list(self.errors)):
            return
        self.usual = usual_error(sorted(errors[-LATEST:]), by_mean=self.of == "labels")
        if self.of == "scores":
            self.measure_scores(_band.of_trusted(Sample.of(errors)))
        elif self.of == "labels":
            self._measure_labels(list(zip(reversed(ys), reversed(errors), strict=False)))
        else:
            self.floor = least_error(targets := targets or Sample.of(ys))
            if self.usual and len(errors) > ENOUGH:
                self._measure_numbers(errors[-2 * LATEST :], targets)

    def measure_scores(self, band: _band.Band) -> None:
        """Set the thresholds for the user's own scores, by their band."""
        _, centre, high = band
        self.usual, self.undisputed = abs(centre), high if high > centre else math.inf

    def has_risen(self) -> bool:
        """Whether the latest errors have stayed far above the oldest, which are then forgotten.

        That is drift inside the band. A slow series' errors swing twofold without any.
        """
        if len(self.errors) < MEMORY or self.of != "numbers":
            return False
        high = MISS / 2 * statistics.median(itertools.islice(self.errors, LATEST))
        if not 0 < high < self.usual:
            return False
        newer = list(self.errors)[-2 * LATEST :]
        if has_risen := high < statistics.median(newer[:LATEST]):
            self.errors = collections.deque(newer, MEMORY)
        return has_risen

    def _measure_numbers(self, errors: list[float], targets: Sample) -> None:
        """Set a regressor's thresholds. It may dispute targets only if it beats a constant."""
        self.miss, quarter = MISS * self.usual, len(targets.ordered) // 4
        share, is_scattered = self._count_misses(errors)
        best_constant = (targets.ordered.item(-1 - quarter) - targets.ordered.item(quarter)) / 2
        if self.usual < _MOST_OWN_ERROR * best_constant:
            self.undisputed = self.miss
            # The errors of a model that has only just settled look like misses now.
            self.hints_at_faults = (
                is_scattered
                and share > NOTABLE
                and statistics.median(errors[:LATEST]) < 2 * self.usual
            )

    def _measure_labels(self, record: list[tuple[Any, float]]) -> None:
        """Set a classifier's thresholds, from pairs of a label and its loss, newest first."""
        hits = collections.Counter([label for label, error in record if error < TOSS_UP])
        self.familiar = familiar = {label: None for label in hits if hits[label] >= MIN_SAMPLES}
        if len(errors := [error for label, error in record if label in familiar]) <= ENOUGH:
            return
        self.miss = TOSS_UP
        share, is_scattered = self._count_misses(errors)
        # Misses among the surer half of the predictions estimate the share of wrong labels.
        sureness = sorted([abs(error - TOSS_UP) for error in errors])
        surer = TOSS_UP + sureness[len(errors) // 2]
        noise = min(1.0, 2 * len([error for error in errors if error >= surer]) / len(errors))
        # A wrong label can happen to match a wrong prediction.
        room = 1 - noise - noise / (len(familiar) - 1) if len(familiar) > 1 else 0.0
        if room > 0 and share - noise < _MOST_OWN_MISSES * room:
            # Misses among the least sure third teach the boundary, and are never disputed.
            self.undisputed = TOSS_UP + sureness[len(errors) // 3]
            self.hints_at_faults = is_scattered and noise > NOTABLE

    def _count_misses(self, errors: Iterable[float]) -> tuple[float, bool]:
        """Set `miss_weight`. Returns the share of misses, and whether they are scattered."""
        miss = self.miss
        misses = bytes([error >= miss for error in errors])
        count, share = misses.count(1), misses.count(1) / len(misses)
        pairs = count - misses.count(b"\0\1") - misses[0]
        # Where misses are common, or come together anyway, each says less of a streak.
        chance = max(share, (pairs + MIN_SAMPLES * share) / (count + MIN_SAMPLES), TAIL)
        self.miss_weight = math.log((1 - _STREAK_ACCURACY * (1 - chance)) / chance)
        return share, pairs <= 1 + count * share + SURE * math.sqrt(count * share)
