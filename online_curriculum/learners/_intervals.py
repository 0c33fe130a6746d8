"""Collects the learner's errors, and puts intervals around its predictions by them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from online_curriculum import _soundness
from online_curriculum._store import Part
from online_curriculum.gate import Event, GateCore, Unlearned
from online_curriculum.learners._answers import Answers
from online_curriculum.learners._errors import ErrorSnapshot, Margins, RecentErrors
from online_curriculum.learners._series_trainer import SeriesTrainer
from online_curriculum.learners._trainer import Trainer
from online_curriculum.teachers import Array

# So many predictions with an interval may wait for their targets. Each takes about 150 bytes.
_MAX_FORESEEN = 10_000

# A prediction whose target comes late, and how many events the gate had seen when it was made.
Foreseen = tuple[Any, int]


class Intervals(Part):
    """Records each event's error. A classifier's serve only for a fixed pacing's verdicts."""

    stored_as = "intervals"

    def __init__(self, gate: GateCore, answers: Answers, trainer: Trainer | SeriesTrainer) -> None:
        self._gate, self._answers, self._trainer = gate, answers, trainer
        self.level = 0.95
        self.errors = RecentErrors()
        # The errors of the run in which a forecaster's stream ended.
        self.final_streak: list[float] = []
        # By a hash of their features, the predictions that wait for their targets.
        self.foreseen: dict[int | None, Foreseen] = {}

    # Giving intervals

    @property
    def has_errors(self) -> bool:
        """Whether there is anything for an interval to go by."""
        return bool(self.errors.values or self.past().held)

    def past(self) -> ErrorSnapshot:
        """The errors as they are now. Those of held events count if the answers follow them."""
        errors, held = self.errors, []
        if errors.held and self._gate.is_warming_up:
            held = list(errors.held.values())
        elif (errors.held or self.final_streak) and self._trainer.follows_held_events:
            held = self._streak()
        return ErrorSnapshot(errors.values, len(errors.values), held, errors.peaks)

    def keep_streak(self) -> None:
        """Let the errors of a run outlast a flush, as a forecaster's shift does."""
        self.final_streak = self._streak() if self._trainer.follows_held_events else []

    def _streak(self) -> list[float]:
        """The errors of the run that the answers follow."""
        errors = self.errors
        return errors.streak(self._gate.ledger.seen) if errors.held else self.final_streak

    def around(self, prediction: Any) -> Margins:
        """The low and the high end for a prediction that has just been made.

        Until there is an error to go by, it has no bounds but those of the valid range.
        """
        return self.planned(prediction, self.past())()

    def planned(self, prediction: Any, past: ErrorSnapshot) -> Callable[[], Margins]:
        """A function that gives the interval by the `past` errors, and the present settings."""
        level, ranges = self.level, (self._answers.range, self._answers.valid_range)
        return lambda: _ends(prediction, self.errors.margins(level, past), *ranges)

    def ends(self, prediction: Any, margins: Margins) -> Margins:
        """A prediction plus its two margins, within the learner's range."""
        return _ends(prediction, margins, self._answers.range, self._answers.valid_range)

    # Taking errors

    def foresee(self, x: Any, prediction: Any) -> None:
        """Keep a prediction, since the model may have learned others before its target comes."""
        if (key := _key(x)) is not None:
            self.foreseen[key] = prediction, self._gate.ledger.seen
        if len(self.foreseen) > _MAX_FORESEEN:
            self.foreseen = dict(list(self.foreseen.items())[_MAX_FORESEEN // 2 :])

    def recall(self, x: Any) -> Foreseen | None:
        """Take back the prediction that was kept for these features, if any."""
        return self.foreseen.pop(_key(x), None)

    def error(self, answer: Any, y: Any) -> float | None:
        """A target less its prediction, or a classifier's loss. None if there was no prediction."""
        if (scorer := self._answers.scorer).classifies:
            return None if answer is None else scorer.loss(answer, y)
        answer = _soundness.number(self._answers.within_range(answer))
        return None if answer is None else float(y) - answer

    def note(self, event: Event, answer: Any, foreseen: Foreseen | None) -> None:
        """Take the error on an event that the gate has just judged.

        A fixed pacing holds what is hard and not what is faulty, so there every error counts.
        """
        gate, classifies, lag = self._gate, self._answers.scorer.classifies, None
        if gate.adaptive and (
            classifies or (gate.is_warming_up and gate.explainer.latest.is_suspect)
        ):
            return
        if foreseen and not classifies:
            answer, lag = foreseen[0], event.index - foreseen[1]
        if (error := self.error(answer, event.y)) is not None:
            self.keep(self.errors, error, event, lag)

    def note_block(self, ys: Sequence[Any], predictions: Array, ends: Array | None) -> None:
        """Take the errors on some ordinary events. `ends` is filled with their two intervals' ends,
        which are NaN where there was no error yet to go by."""
        errors = np.subtract(ys, predictions, dtype=float)
        if ends is not None:
            ends[:] = self.errors.margins_before(self.level, errors) + predictions
            if (limits := self._answers.range) != (-math.inf, math.inf):
                ends.clip(*limits, out=ends)
            if not self.errors.values:
                ends[:, 0] = math.nan
        self.errors.extend(errors)

    def keep(self, errors: RecentErrors, error: float, event: Event, lag: int | None) -> None:
        """Put a judged event's error among `errors`. If it is held, the error waits too."""
        rule = self._gate.adaptive
        errors.note(error, event.index, lag, waits=bool(rule))
        if rule and event.explanation and rule.is_peak(event):
            errors.note_peak(event.index)

    def settle(
        self, errors: RecentErrors, released: Sequence[Event], lost: Sequence[Unlearned]
    ) -> None:
        """Count the waiting errors of released events, and forget those of lost ones."""
        rule, faults = self._gate.adaptive, set()
        for event, kind, _ in lost:
            if kind == "manual" or not (rule and rule.is_peak(event)):
                faults.add(event.index)
        errors.settle(released, [one.event for one in lost], faults)


def _ends(prediction: Any, margins: Margins, limits: Margins, valid: Margins) -> Margins:
    if margins[0] == -math.inf:
        return valid
    low, high = (float(prediction or 0.0) + margin for margin in margins)
    return float(min(max(low, limits[0]), limits[1])), float(min(max(high, limits[0]), limits[1]))


def _key(x: Any) -> int | None:
    try:
        return hash(x if isinstance(x, str) else frozenset(x.items()))
    except (AttributeError, TypeError):
        return None
