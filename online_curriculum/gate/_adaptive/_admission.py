"""Admits ordinary events without asking the rule, one at a time or a block at a time.

While the rule is calm, it admits any event whose features, target and error are inside a few
bounds, and only remembers it and lets any shadow model race on it. Those bounds are worked out here
once, and stand until the rule next takes a step. Any other event is the rule's to judge, as is the
one that closes a window.

This is plain Python. A compiled kernel that also closed the windows would save about 3% of a gated
linear model's time, and would cost every user of `learn_one` the loading and compiling of numba.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from online_curriculum.gate._adaptive._residuals import CUSUM_LIMIT
from online_curriculum.gate._adaptive._rule import AdaptiveRule
from online_curriculum.gate._books import Ledger
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import OrdinaryBounds


class Admission:
    """Admits the events inside the rule's bounds. The caller must teach them to the model."""

    def __init__(self, rule: AdaptiveRule, ledger: Ledger) -> None:
        self._rule, self._ledger = rule, ledger
        self._memory, self._residuals = rule.limits.memory, rule.residuals
        # The lowest and the highest target, and the highest score.
        self._bounds: tuple[float, float, float] | None = None

    def forget_bounds(self) -> None:
        """Discard the cached bounds. Call this whenever the rule takes a step of its own."""
        self._bounds = None

    def admits(self, x: Any, y: Any, score: float, of_shadow: float | None = None) -> bool:
        """Admit an event if its target and error are ordinary, and return whether they are.

        The caller has checked that `rule.fits(x)`, and must not change `x` afterwards. `of_shadow`
        is the error of the shadow model, if that has already predicted the event.
        """
        ledger, rule, residuals = self._ledger, self._rule, self._residuals
        if ledger.arrivals + 1 >= ledger.window or ledger.reports or ledger.ready:
            return False
        low, high, highest_error = self._bounds or self._find_bounds()
        error, racing = score, None
        if rule.race.shadow is not None and highest_error >= 0:
            racing = Event(x.copy(), y)
            racing.score = score
            error = rule.race.error(racing) if of_shadow is None else of_shadow
        if error > highest_error or not (rule.classifies or low <= y <= high):
            return False
        if residuals.cusum or error >= residuals.miss:
            if (cusum := residuals.cusum_after(y, error)) == CUSUM_LIMIT:
                return False
            residuals.cusum = cusum
        self._memory.add(x, y, None if rule.classifies else float(y))
        residuals.errors.append(error)
        self._count(1)
        if racing:
            rule.race.take(racing, error, False, rule.classifies)
        return True

    def bounds(self, room: float) -> OrdinaryBounds | None:
        """The bounds for a block of at most `room` events, or None if no event is ordinary now."""
        low, high, highest_score = self._bounds or self._find_bounds()
        if highest_score < 0 or self._rule.race.shadow is not None:  # No loop trains a shadow.
            return None
        residuals, bands = self._residuals, self._rule.ordinary_bands
        # So many misses cannot start a streak, even if they come together.
        weight = residuals.miss_weight
        spare_misses = (CUSUM_LIMIT - residuals.cusum) // weight - 1 if weight else room
        return OrdinaryBounds(room, bands, low, high, highest_score, spare_misses, residuals.miss)

    def admit_block(self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float]) -> None:
        """Admit events that were inside the `bounds`."""
        residuals = self._residuals
        if residuals.cusum or max(scores) >= residuals.miss:
            for y, score in zip(ys, scores, strict=True):
                if residuals.cusum or score >= residuals.miss:
                    residuals.cusum = residuals.cusum_after(y, score)
        self._memory.extend(xs, ys, not self._rule.classifies)
        residuals.errors.extend(scores)
        self._count(len(scores))

    def _count(self, events: int) -> None:
        """Book admitted events. The first of them ends the run of a lone suspect."""
        rule = self._rule
        rule.arrived += events
        self._ledger.count_learned(events)
        if rule.run.balance:
            rule.run.take_ordinary()
            rule.run.end()

    def _find_bounds(self) -> tuple[float, float, float]:
        """Work out and cache the bounds. The highest score is -1 if no event can be admitted."""
        rule = self._rule
        targets = (0.0, 1.0) if rule.classifies else rule.limits.target.ordinary_range
        highest_score = rule.outliers.highest_error if rule.is_calm else -1.0
        if rule.is_series:  # The rule notes the time of each miss, to find its seasons.
            highest_score = min(highest_score, math.nextafter(rule.residuals.miss, 0))
        self._bounds = *targets, highest_score
        return self._bounds
