"""Judges class labels by the model's errors: a run of them, and scattered wrong labels."""

from __future__ import annotations

import collections
import itertools
import math
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from online_curriculum._store import Part
from online_curriculum.gate._adaptive._limits import MEMORY
from online_curriculum.gate._records import Event

# The loss at which the label ties with another class. From here up, the model is wrong.
TOSS_UP = 0.5
# Only a class that the model has lately got right this often is doubted, so a new one is learned.
_FAMILIAR = 5
# Errors are counted in blocks this long, to see whether they come together.
_BLOCK = 10
# In a run, the model is taken to be right this share as often as usual.
_RUN_ACCURACY = 0.25
# Good models make this many errors on clean data. Fewer say nothing of runs or of wrong labels.
_LEAST_ERRORS = 0.1
# The log-likelihood ratio that starts a run, and the other way ends it.
_EVIDENCE = 7.0
# A model that always errs gives no evidence, so the count needs an end.
_MOST_SPARE_ERRORS = 50
# A shorter run may be bad luck and does little harm, so it is learned.
_SHORTEST_BURST = 25
# A model that errs this much, wrong labels aside, would only confirm its own mistakes.
_MOST_OWN_ERROR = 0.17
# How much errors may cluster. Wrong labels are independent and give 1 ± 0.15; drift gives more.
_MOST_CLUMPING = 1.3
# The most that is held of the confident errors. The rest still correct a model that is wrong.
_HOLD_SHARE = 0.75


class Labels(Part):
    stored_as = "labels"

    def __init__(self, outvotes_noise: bool) -> None:
        self.outvotes_noise = outvotes_noise
        self.forget()

    def forget(self) -> None:
        self.record: collections.deque[tuple[Hashable, float]] = collections.deque(
            maxlen=2 * MEMORY
        )
        self.familiar: dict[Hashable, None] = {}
        self.error_rate, self.clumping = TOSS_UP, 1.0
        self.ceiling, self.share, self.owed = math.inf, 0.0, 0.0
        self.lead = 0.0
        # Events in runs less those outside them, so that runs in quick succession add up.
        self.waited = 0
        # The events of the open run. Those after the first `length` look ordinary again.
        self.run: list[Event] = []
        self.length = 0

    def weigh(self, event: Event) -> bool:
        """Count the evidence of a run, and say whether the event is in one."""
        self.lead = self._lead_after(event.y, event.score)
        if not (self.run or self.lead == _EVIDENCE):
            self.waited = max(0, self.waited - 1)
            return False
        self.waited += 1
        self.run.append(event)
        if self.lead == _EVIDENCE:
            self.length = len(self.run)
        return True

    def passes(self, label: Hashable, score: float) -> bool:
        """`weigh` and `admits` outside a run, unless the event starts one or may be doubted."""
        lead = self._lead_after(label, score) if self.lead or score >= TOSS_UP else 0.0
        if lead == _EVIDENCE or score > self.ceiling:
            return False
        self.lead = lead
        if self.waited:
            self.waited -= 1
        self.record.append((label, score))
        return True

    @property
    def spare_errors(self) -> int:
        """How many more errors cannot start a run, even if they come together."""
        lead, evidence, count = self.lead, self._evidence(TOSS_UP), 0
        while (lead := lead + evidence) < _EVIDENCE and count < _MOST_SPARE_ERRORS:
            count += 1
        return count

    def admit(self, labels: Sequence[Hashable], scores: list[float]) -> None:
        """`passes` for events under the ceiling, with no more errors than are spare."""
        events = list(zip(labels, scores, strict=True))
        for label, score in events:
            if score >= TOSS_UP or self.lead:
                self.lead = self._lead_after(label, score)
        self.waited = max(0, self.waited - len(events))
        self.record.extend(events)

    def _evidence(self, score: float) -> float:
        if score < TOSS_UP:
            evidence = math.log(_RUN_ACCURACY)
        else:
            usual = max(self.error_rate, _LEAST_ERRORS)
            evidence = math.log((1 - _RUN_ACCURACY * (1 - usual)) / usual)
        return evidence if self.run else evidence / self.clumping

    def _lead_after(self, label: Hashable, score: float) -> float:
        if label not in self.familiar:
            return self.lead
        lead = self.lead + self._evidence(score)
        return _EVIDENCE if lead > _EVIDENCE else lead if lead > 0.0 else 0.0

    def end_run(self) -> tuple[list[Event], list[Event]]:
        """The events of the burst, and the others."""
        run, self.run = self.run, []
        length = self.length if self.length >= _SHORTEST_BURST else 0
        return run[:length], run[length:]

    def admits(self, event: Event) -> bool:
        """Put an event on record, and say whether its label is believed."""
        self.record.append((event.y, event.score))
        if event.score <= self.ceiling or event.y not in self.familiar:
            return True
        self.owed += self.share
        if self.owed < 1:
            return True
        self.owed -= 1
        return False

    def measure(self) -> None:
        labels = list(map(operator.itemgetter(0), self.record))
        losses = np.fromiter(map(operator.itemgetter(1), self.record), float, len(labels))
        hits = collections.Counter(itertools.compress(labels, (losses < TOSS_UP).tolist()))
        self.familiar = {label: None for label in hits if hits[label] >= _FAMILIAR}
        if not self.familiar.keys() >= set(labels):
            losses = losses[list(map(self.familiar.__contains__, labels))]
        margins = losses - TOSS_UP
        self.ceiling = math.inf
        if len(margins) < _FAMILIAR * _BLOCK:
            self.familiar = {}
            return
        errors = (margins >= 0).astype(np.int64)
        self.error_rate, self.clumping = int(errors.sum()) / len(errors), _clumping(errors)
        # Errors among the surer half of the predictions estimate the share of wrong labels.
        ranked = margins[np.argsort(np.abs(margins), kind="stable")]
        surer = ranked[len(ranked) // 2 :]
        noise = int((surer >= 0).sum()) / len(surer)
        # A wrong label can happen to match a wrong prediction.
        room = 1 - noise - noise / max(1, len(self.familiar) - 1)
        is_noisy = noise > _LEAST_ERRORS / 2 and room > 2 * _LEAST_ERRORS
        if is_noisy and self.clumping <= _MOST_CLUMPING and not self.outvotes_noise:
            own_error = (self.error_rate - noise) / room
            self.share = _HOLD_SHARE * min(1.0, max(0.0, 2 - 2 * own_error / _MOST_OWN_ERROR))
            # Errors among the least sure third teach the boundary, and are never held.
            self.ceiling = TOSS_UP + abs(ranked.item(len(ranked) // 3))


def _clumping(errors: np.ndarray) -> float:
    """The variance of a block's errors over what independent errors would give, but at least 1."""
    rate = int(errors.sum()) / len(errors)
    if rate in (0, 1):
        return 1.0
    # The sums are of integers, so that every processor gives the same bits.
    counts = np.convolve(errors, np.ones(_BLOCK, dtype=np.int64), "valid")
    mean, square = int(counts.sum()) / len(counts), int(counts @ counts) / len(counts)
    variance = square - mean**2 + (mean - _BLOCK * rate) ** 2
    return max(1.0, variance / (_BLOCK * rate * (1 - rate)))
