"""Verdicts: how surprising an event is to a learner, and whether the gate suspects it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, cast

from online_curriculum._store import stored_in
from online_curriculum.gate import Assessment, Explanation, GateCore
from online_curriculum.learners._answers import Answers
from online_curriculum.learners._errors import ErrorSnapshot, surprise
from online_curriculum.learners._intervals import Intervals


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


_Planned = Callable[[], Verdict]


class Verdicts:
    """Makes verdicts, each with an interval if the learner `has_intervals`.

    The latest event's verdict is only worked out if it is asked for.
    """

    def __init__(
        self, gate: GateCore, answers: Answers, intervals: Intervals, *, has_intervals: bool
    ) -> None:
        self._gate, self._answers, self._intervals = gate, answers, intervals
        self._has_intervals = has_intervals
        # The latest verdict, a function that gives it, or what it will be made from: the answer,
        # the target and the errors before it. Those are None for an ordinary event, whose own error
        # is then the newest.
        self.latest: Verdict | _Planned | tuple[Any, Any, ErrorSnapshot | None] | None = None

    def last(self) -> Verdict | None:
        """The latest event's verdict."""
        self.fix_latest()
        if callable(self.latest):
            self.latest = self.latest()
        return cast(Verdict | None, self.latest)

    def fix_latest(self) -> None:
        """Note all that the latest verdict goes by, before anything but a new event changes it."""
        if isinstance(self.latest, tuple):
            (answer, y, past), errors = self.latest, self._intervals.errors
            past = past or ErrorSnapshot(errors.values, len(errors.values) - 1, (), errors.peaks)
            self.latest = self.planned(answer, y, past, self._gate.explainer.latest)

    def planned(self, answer: Any, y: Any, past: ErrorSnapshot, found: Assessment) -> _Planned:
        """A function that gives an event's verdict, from the `past` errors and what the gate has
        `found`. Only its interval is left until then, since that needs the compiler."""
        answers = self._answers
        prediction = answers.within_range(answers.scorer.expected(answer))
        if not self._gate.adaptive and (error := self._intervals.error(answer, y)) is not None:
            found = found._replace(surprise=surprise(error, past, answers.scorer.classifies))
        if not self._has_intervals or prediction is None:
            return lambda: Verdict(prediction, None, None, *found)
        interval = self._intervals.planned(prediction, past)

        def verdict() -> Verdict:
            low, high = interval()
            return Verdict(prediction, low, high, *found)

        return verdict
