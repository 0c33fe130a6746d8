"""What became of a batch of rows, as columns. Scores, outputs and reports come from these."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from online_curriculum._engine._answers import Outcome, ordinary_outcome
from online_curriculum._engine._batches import Batch
from online_curriculum._engine._state import Key
from online_curriculum._fast import Details
from online_curriculum._reading import Observation, Record, Row
from online_curriculum.teachers import Array

# A step that the runner took: its row if that has just come, the latest row's number, its outcome.
Step = tuple[Row | None, int, Outcome]


@dataclasses.dataclass
class Results:
    """Columns with an entry for each step: a row, a label that was waiting, or a flush.

    The runner has left an `Outcome` for each step that it took itself. Any other was a row that
    the compiled loop learned at once, with nothing else to report. Targets and predictions are
    floats, or objects for classes. Where there are two dimensions, the first is the side.
    """

    classifies: bool
    # The rows, if the steps are those of a batch, and the number of the row that set off each step.
    batch: Batch | None
    row: Callable[[int], Row | None]
    numbers: Array
    keys: list[Key]
    times: list[float | None]
    ys: Array
    # The loop's quantities, or its probabilities of True.
    answers: Array
    details: Details
    outcomes: dict[int, Outcome]

    def __post_init__(self) -> None:
        sides, count = self.answers.shape
        # The row was predicted, and is to be scored now if it has a target.
        self.is_scored = np.ones(count, bool)
        # It has a line among the predictions.
        self.is_written = np.ones(count, bool)
        # It has a target.
        self.is_labelled = np.ones(count, bool)
        # Its target has reached the learner in this step.
        self.has_arrived = np.ones(count, bool)
        # It was learned in the step in which it is scored.
        self.is_learned = np.ones(count, bool)
        self.has_prediction = np.ones((sides, count), bool)
        self.predictions = self.answers.copy()
        if self.classifies:
            self.predictions = (self.answers > 1.0 - self.answers).astype(object)
        if self.outcomes:
            self._put_outcomes()

    @classmethod
    def of_batch(
        cls,
        batch: Batch,
        classifies: bool,
        answers: Array,
        details: Details,
        outcomes: dict[int, Outcome],
    ) -> Self:
        numbers = np.arange(batch.first, batch.first + len(batch.ys))
        columns = numbers, batch.keys, batch.times, _column(batch.ys, classifies)
        outcomes = dict(sorted(outcomes.items()))
        return cls(classifies, batch, batch.row, *columns, answers, details, outcomes)

    @classmethod
    def of_steps(cls, steps: Sequence[Step], classifies: bool, sides: int) -> Self:
        rows, numbers, outcomes = zip(*steps, strict=True)
        keys = [one.event.key if one.event else one.key for one in outcomes]
        times = [one.event.time if one.event else None for one in outcomes]
        ys = _column([one.event.y if one.event else one.label for one in outcomes], classifies)
        details = Details.blank(len(ys), interval=True, surprise=False, limits=True)
        columns = np.array(numbers), keys, times, ys, np.zeros((sides, len(ys))), details
        return cls(classifies, None, rows.__getitem__, *columns, dict(enumerate(outcomes)))

    def __len__(self) -> int:
        return len(self.ys)

    def event(self, i: int) -> Observation:
        """The event of a step that is scored or written."""
        event = self.outcomes[i].event if i in self.outcomes else self.batch and self.batch.event(i)
        assert isinstance(event, Observation)
        return event

    def record(self, i: int) -> Record:
        """The row of a step that is scored or written. A waiting label's is made from its tag."""
        row = self.row(i) or Record(*self.outcomes[i].tag)
        assert isinstance(row, Record)
        return row

    def places(self, steps: list[int]) -> tuple[list[str], list[int]]:
        """The files and the lines of the rows of some steps."""
        # Rows that were read by column are one stretch of one file, and are slow to make whole.
        if self.batch and len(self.batch.read) < len(self):
            first, last = self.batch.row(0), self.batch.row(len(self) - 1)
            if last.line - first.line == len(self) - 1:
                return [first.file] * len(steps), [first.line + i for i in steps]
        rows = list(map(self.record, steps))
        return [row.file for row in rows], [row.line for row in rows]

    def outcome(self, i: int) -> Outcome:
        """Any step's outcome. That of a row which the loop took is only made now."""
        if i in self.outcomes:
            return self.outcomes[i]
        answers, tag = self.answers[:, i].tolist(), self.record(i).tag
        return ordinary_outcome(self.event(i), tag, answers, self.classifies, self.details, i)

    def truths(self) -> tuple[Array, Array]:
        """The truth column, and the steps that are scored against it."""
        truths: list[Any] = self.batch.truths.copy() if self.batch else [None] * len(self)
        for i, outcome in self.outcomes.items():
            truths[i] = outcome.event.truth if outcome.event else None
        is_known = np.array([truth is not None for truth in truths]) & self.is_scored
        return _column(truths, self.classifies), is_known

    def probabilities(self, labels: Array) -> Array:
        """The probability that each side gave to each step's label."""
        shares = np.where(np.equal(labels, True), self.answers, 1.0 - self.answers)
        for i, outcome in self.outcomes.items():
            for side, probabilities in enumerate(outcome.probabilities):
                shares[side, i] = probabilities.get(labels[i], 0.0)
        return shares

    def _put_outcomes(self) -> None:
        """Fill in the columns for the steps that the runner took itself."""
        places, outcomes = np.array(list(self.outcomes)), self.outcomes.values()
        flags = [_flags(one, self.row(i) is not None) for i, one in self.outcomes.items()]
        masks = self.is_scored, self.is_written, self.is_labelled, self.has_arrived, self.is_learned
        for mask, column in zip(masks, np.array(flags).T, strict=True):
            mask[places] = column
        for side in range(len(self.answers)):
            own = [one.predictions[side] if one.predictions else None for one in outcomes]
            self.has_prediction[side, places] = [one is not None for one in own]
            self.predictions[side, places] = _column(own, self.classifies)
        interval, _, limits = self.details
        if interval is not None:
            interval.T[places] = [one.interval or (math.nan, math.nan) for one in outcomes]
        if limits is not None:
            limits.T[places] = np.array([one.limits for one in outcomes], float)


def _flags(outcome: Outcome, has_row: bool) -> tuple[bool, bool, bool, bool, bool]:
    """A step's entries in the five masks of `Results`."""
    status, event = outcome.status, outcome.event
    if not (has_row or outcome.is_label):  # Under `--delay`, it may be a label's arrival.
        has_arrived = outcome.label is not None and status != "rejected"
        return False, False, has_arrived, has_arrived, False
    is_predicted = event is not None and status != "rejected"
    # A skipped row's target is in doubt, and an unjoined one is scored with its label.
    is_scored = is_predicted and status not in ("skipped", "unjoined")
    is_labelled = is_scored and event is not None and event.y is not None
    has_arrived, is_learned = status != "waiting", status == "learned"
    is_written = is_predicted and not outcome.is_label
    return (
        is_scored,
        is_written,
        is_labelled,
        is_labelled and has_arrived,
        is_labelled and is_learned,
    )


def _column(values: Sequence[Any], classifies: bool) -> Array:
    """Classes as they are, or quantities with NaN for None."""
    return np.fromiter(values, object, len(values)) if classifies else np.array(values, float)
