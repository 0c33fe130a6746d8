"""What a learner says of an event beside its prediction: an interval, and a verdict."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from online_curriculum import _soundness
from online_curriculum._store import stored_in
from online_curriculum.gate import Assessment, Event, Explanation, Unlearned
from online_curriculum.learners._errors import Errors, Margins, Past, surprise
from online_curriculum.learners._gated_model import Foreseen, GatedModel

# So many predictions with an interval may wait for their targets. Each takes about 150 bytes.
_MAX_FORESEEN = 10_000


@stored_in("online_curriculum")
@dataclasses.dataclass(frozen=True)
class Verdict:
    """What a learner makes of one event, before it learns it.

    Attributes
    ----------
    prediction
        The learner's answer to the event's features: a number, or the likeliest class.
    low, high
        The ends of its interval. They are None for classes, and for several targets.
    surprise
        The model's error over its usual error, so about 1 for an ordinary event. It is infinite
        for an invalid event that is rejected, which has no prediction.
    suspect
        Whether the gate doubts the event. It need not hold every one that it doubts.
    explanation
        Why it does, or None.

    Examples
    --------
    >>> from river import dummy, stats
    >>> from online_curriculum import CurriculumRegressor
    >>> learner = CurriculumRegressor(dummy.StatisticRegressor(stats.Mean()))
    >>> for y in [19, 21] * 200:
    ...     learner.learn_one({}, y)
    >>> verdict = learner.judge_one({}, 70)
    >>> round(verdict.prediction), round(verdict.surprise), verdict.suspect
    (20, 50, True)

    """

    prediction: Any
    low: float | None
    high: float | None
    surprise: float
    suspect: bool
    explanation: Explanation | None


REJECTED = Verdict(None, None, None, math.inf, True, None)


class JudgingModel(GatedModel):
    def interval(self, prediction: Any) -> Margins:
        """The low and the high end for a prediction that has just been made.

        Until there is an error to go by, it has no bounds but those of the valid range.
        """
        return self._around(prediction, self.errors.margins(self._level, self._past()))

    def foresee(self, x: Any, prediction: Any) -> None:
        """Keep a prediction, since the model may have learned others before its target comes."""
        if (key := _key(x)) is not None:
            self._foreseen[key] = prediction, self.gate.seen
        if len(self._foreseen) > _MAX_FORESEEN:
            self._foreseen = dict(list(self._foreseen.items())[_MAX_FORESEEN // 2 :])

    def judge(self, x: Any, y: Any) -> Verdict:
        example = self.features.example
        problem = self.problem(event := Event(x, y))
        self.features.example = example
        if problem and self.settings["when_invalid"] == "raise":
            raise ValueError(problem)
        if problem:
            return REJECTED
        answer, is_own = self._answer_to(event.x)
        found = self.gate.assess(event.x, event.y, self._score_of(event, answer, is_own))
        return self._verdict(answer, event.y, self._past(), found)

    @property
    def last_verdict(self) -> Verdict | None:
        self._fix_verdict()
        verdict: Verdict | None = self._last
        return verdict

    def _fix_verdict(self) -> None:
        """Make the latest verdict, before anything but a new event changes what it comes from."""
        if type(self._last) is tuple:
            answer, y, past = self._last
            past = past or Past(
                self.errors.values, len(self.errors.values) - 1, (), self.errors.peaks
            )
            self._last = self._verdict(answer, y, past, self.gate.last_assessment)

    def _verdict(self, answer: Any, y: Any, past: Past, found: Assessment) -> Verdict:
        prediction, low, high = self.within_range(self._scorer.expected(answer)), None, None
        if self._is_watched and prediction is not None:
            low, high = self._around(prediction, self.errors.margins(self._level, past))
        if not self.gate.adaptive and (error := self._error(answer, y)) is not None:
            found = found._replace(surprise=surprise(error, past, self._scorer.classifies))
        return Verdict(prediction, low, high, *found)

    def _recall(self, x: Any) -> Foreseen | None:
        return self._foreseen.pop(_key(x), None)

    def _note_error(self, event: Event, answer: Any, foreseen: Foreseen | None) -> None:
        """A fixed pacing holds what is hard and not what is faulty, so there every error counts."""
        rule, lag = self.gate.adaptive, None
        if rule and (
            not self._is_watched or (rule.warm_up and self.gate.last_assessment.is_suspect)
        ):
            return
        if foreseen and self._is_watched:
            answer, lag = foreseen[0], event.index - foreseen[1]
        if (error := self._error(answer, event.y)) is not None:
            self._keep_error(self.errors, error, event, lag)

    def _keep_error(self, errors: Errors, error: float, event: Event, lag: int | None) -> None:
        errors.note(error, event.index, lag, waits=bool(self.gate.adaptive))
        if self._is_peak(event):
            errors.note_peak(event.index)

    def _settle_errors(self, released: Sequence[Event], lost: Sequence[Unlearned]) -> None:
        events = [one.event for one in lost]
        faults = {e.index for e, kind, _ in lost if kind == "manual" or not self._is_peak(e)}
        for errors in self._all_errors:
            errors.settle(released, events, faults)

    @property
    def _all_errors(self) -> Sequence[Errors]:
        return (self.errors,)

    def _is_peak(self, event: Event) -> bool:
        """Whether an event is kept out for a target that may be real, as a fault code cannot."""
        rule, why = self.gate.adaptive, event.explanation
        if not (rule and why and event.suspicion == "target") or rule.warm_up:
            return False
        target = _soundness.number(event.y)
        return target is not None and not (_soundness.is_code(target) or rule.is_code(why))

    def _error(self, answer: Any, y: Any) -> float | None:
        if self._scorer.classifies:
            return None if answer is None else self._scorer.loss(answer, y)
        answer = _soundness.number(self.within_range(answer))
        return None if answer is None else float(y) - answer

    def _past(self) -> Past:
        errors, held = self.errors, []
        if errors.held and self.gate.rule.state == "warming_up":
            held = list(errors.held.values())
        elif errors.held and self._follows_held_events:
            held = errors.streak(self.gate.seen)
        return Past(errors.values, len(errors.values), held, errors.peaks)

    @property
    def _follows_held_events(self) -> bool:
        return bool(self.copy and self.copy.answers)

    @property
    def _level(self) -> float:
        return float(self.settings["confidence_level"])

    def _around(self, prediction: Any, margins: Margins) -> Margins:
        centre = float(prediction or 0.0)
        return self.within_range(centre + margins[0]), self.within_range(centre + margins[1])

    @property
    def has_errors(self) -> bool:
        """Whether there is anything for an interval to go by."""
        past = self._past()
        return bool(past.end or past.held)


def _key(x: Any) -> int | None:
    try:
        return hash(x if isinstance(x, str) else frozenset(x.items()))
    except (AttributeError, TypeError):
        return None
