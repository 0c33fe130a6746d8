"""Books an ordinary event with a few comparisons, just as the adaptive rule's `judge` would."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from online_curriculum._soundness import LARGEST
from online_curriculum.gate._adaptive import FULL_LEAD, AdaptiveRule
from online_curriculum.gate._handover import Handover
from online_curriculum.gate._rule import Assessment, OrdinaryBounds, Rule
from online_curriculum.pacing import Competence


class ShortCut(Handover):
    adaptive: AdaptiveRule | None
    rule: Rule
    settings: dict[str, Any]
    window: float

    def __init__(self) -> None:
        super().__init__()
        self.arrivals = 0
        # What was made of the latest event, or None if it took the short cut.
        self._assessment: Assessment | None = None
        # The lowest and highest target, and the highest score. Any other step sets this to None.
        self._ordinary: tuple[float, float, float] | None = None
        # Whether the next ordinary event follows a suspect. It is measured with those.
        self._follows_suspect = False

    @property
    def admits_all(self) -> bool:
        """Whether it only counts, as under `--no-gate`: each event scores 0, and is admitted."""
        settings, pacing = self.settings, self.settings["pacing"]
        is_open = type(pacing) is Competence and pacing.initial == 1
        has_more = settings["scale"] or settings["valid_target"] or settings["valid_features"]
        return is_open and settings["difficulty"] is operator.is_ and not has_more

    def passes(self, x: Any, y: Any, score: float) -> bool:
        """Whether an event is admitted at once, given features that fit and are ours to keep. The
        caller must then learn it. If not, nothing has changed."""
        ledger, rule = self.ledger, self.adaptive
        if self.arrivals + 1 >= self.window or ledger.reports or ledger.ready or not rule:
            return False
        low, high, highest_score = self._ordinary or self._measure_ordinary(rule)
        limits, surprise = rule.limits, rule.surprise
        if score > highest_score or not (rule.classifies or low <= y <= high):
            return False
        if surprise.lead or score >= surprise.miss:
            if (lead := surprise.lead_after(y, score)) == FULL_LEAD:
                return False
            surprise.lead = lead
        if not rule.classifies and y != limits.last_target:
            limits.last_target = target = y if type(y) is float else float(y)
            limits.targets.append(target)
        limits.xs.append(x)
        limits.ys.append(y)
        surprise.errors.append(score)
        self._assessment = None
        self.arrivals += 1
        rule.arrived += 1
        ledger.seen += 1
        ledger.learned += 1
        if self._follows_suspect:
            self._leave_suspect(rule)
        return True

    def ordinary_bounds(self, highest_score: float) -> OrdinaryBounds | None:
        """The next events that would pass. The one that closes the window is not among them."""
        room, rule = self.window - self.arrivals - 1, self.adaptive
        if room < 1 or self.ledger.reports or self.ledger.ready:
            return None
        if not rule:
            scores = min(LARGEST, highest_score), room, math.inf
            is_open = self.admits_all and self.rule.state == "open"
            return OrdinaryBounds(room, {}, -LARGEST, LARGEST, *scores) if is_open else None
        low, high, highest = self._ordinary or self._measure_ordinary(rule)
        if highest < 0 or self._follows_suspect:
            return None
        surprise = rule.surprise
        # So many misses cannot start a streak, even if they come together.
        weight = surprise.miss_weight
        spare = (FULL_LEAD - surprise.lead) // weight - 1 if weight else room
        scores = min(highest, highest_score), spare, surprise.miss
        return OrdinaryBounds(room, rule.limits.plain_features, low, high, *scores)

    def admit(self, xs: Sequence[Any], ys: Sequence[Any], scores: list[float]) -> None:
        """`passes` for events within the ordinary bounds, which the caller has learned."""
        ledger, rule, count = self.ledger, self.adaptive, len(scores)
        self._assessment = None
        self.arrivals += count
        ledger.seen += count
        ledger.learned += count
        if not rule:
            return
        limits, surprise = rule.limits, rule.surprise
        if surprise.lead or max(scores) >= surprise.miss:
            for y, score in zip(ys, scores, strict=True):
                if surprise.lead or score >= surprise.miss:
                    surprise.lead = surprise.lead_after(y, score)
        if not rule.classifies:
            moved = map(operator.ne, ys, [limits.last_target, *ys])
            limits.targets.extend(map(float, itertools.compress(ys, moved)))
            limits.last_target = float(ys[-1])
        limits.xs.extend(zip(itertools.repeat(xs), range(count)))
        limits.ys.extend(ys)
        surprise.errors.extend(scores)
        rule.arrived += count

    def _leave_suspect(self, rule: AdaptiveRule) -> None:
        rule.run.ordinary(rule.limits)
        rule.run.end()
        self._follows_suspect = False

    def _measure_ordinary(self, rule: AdaptiveRule) -> tuple[float, float, float]:
        is_open, self._follows_suspect = rule.is_calm, bool(rule.run.lead)
        targets = (0.0, 1.0) if rule.classifies else rule.limits.plain_targets
        self._ordinary = (*targets, rule.highest_error if is_open else -1.0)
        return self._ordinary
