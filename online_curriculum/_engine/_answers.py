"""Defines `Outcome`, which is what one step did, and the output columns of a prediction."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from online_curriculum import _arguments
from online_curriculum._engine._files import spelled
from online_curriculum._fast import Details
from online_curriculum._options import RESULTS
from online_curriculum._reading import Observation, Schema
from online_curriculum.gate import Change, Event, Explanation, Range, Unlearned, Window
from online_curriculum.learners import StepResult, Verdict

# "waiting" has a label that is yet to arrive, and "unjoined" waits for its label or its features.
RowStatus = Literal[
    "learned", "held", "dropped", "rejected", "unlabelled", "waiting", "unjoined", "skipped"
]


@dataclasses.dataclass(slots=True)
class Outcome:
    """What became of a row in one step. All but predictions and errors is of the first side."""

    # The row as it was read, if it could be.
    event: Observation | None = None
    # One for each side, or none at all if a model could not predict.
    predictions: Sequence[Any] = ()
    key: str | None = None
    probabilities: Sequence[Mapping[Any, float]] = ()
    # Only if they are asked for. The limits are those of the target, after this step.
    interval: tuple[float, float] | None = None
    verdict: Verdict | None = None
    limits: Range = (None, None)
    # If the row has waited for its label: how many events the gate had seen when it was predicted.
    seen: int | None = None
    # Whether the event and the predictions are those of an earlier row, which now has its label.
    is_label: bool = False
    status: RowStatus = "learned"
    # Why the row was held or dropped.
    explanation: Explanation | None = None
    # The event's number at its gate, if it has reached one.
    index: int | None = None
    # The events that were learned or given up in this step. The row's own may be among them.
    released: Sequence[Event] = ()
    unlearned: Sequence[Unlearned] = ()
    changes: Sequence[Change] = ()
    # For alerts: the target and the tag that a gate was given, a fault as in `StepResult`, what
    # is said of a diverged model with its largest target, and whether the key is gone.
    judged: tuple[Any, Any] | None = None
    fault: tuple[Explanation, bool] | None = None
    divergence: tuple[str, float] | None = None
    is_retired: bool = False
    window: Window | None = None
    # The first exception from a model, and the first from one of the user's callbacks. Every event
    # is accounted for after either, so a source may go on.
    error: Exception | None = None
    callback_error: Exception | None = None
    # What came of each row that had waited, and was settled before this one.
    earlier: Sequence[Outcome] = ()
    # For such a row: its tag and, under `--delay`, its label and its time.
    tag: Any = None
    label: Any = None
    label_time: float | None = None

    def of(self, first: StepResult, *others: StepResult) -> Outcome:
        """Fill in what each side's learner did, and return this outcome."""
        self.index, self.status, self.explanation = first.index, first.status, first.explanation
        self.released, self.unlearned, self.changes = first.released, first.unlearned, first.changes
        self.fault, self.window = first.fault, first.window
        for result in (first, *others):
            self.error = self.error or result.error
            self.callback_error = self.callback_error or result.callback_error
        return self


def ordinary_outcome(
    event: Observation, tag: Any, answers: list[float], classifies: bool, details: Details, i: int
) -> Outcome:
    """The outcome of row `i` of the compiled loop, given each side's quantity or chance of True."""
    outcome = Outcome(event, answers, event.key, judged=(event.y, tag))
    if classifies:
        outcome.predictions = [answer > 1.0 - answer for answer in answers]
        outcome.probabilities = [{False: 1.0 - answer, True: answer} for answer in answers]
    interval, surprise, limits = details
    if interval is not None and not math.isnan(interval.item(0, i)):
        outcome.interval = interval.item(0, i), interval.item(1, i)
    if surprise is not None:
        low, high = outcome.interval or (None, None)
        outcome.verdict = Verdict(outcome.predictions[0], low, high, surprise.item(i), False, None)
    if limits is not None:
        low, high = (None if math.isnan(end) else end for end in limits[:, i].tolist())
        outcome.limits = low, high
    return outcome


@dataclasses.dataclass(frozen=True, kw_only=True)
class Extras:
    """The options that add columns to a prediction: an interval, probabilities and verdicts."""

    interval: float | None = RESULTS(
        None,
        "add the ends of an interval that holds this share of targets, such as 0.95",
        type=float,
        metavar="LEVEL",
    )
    probabilities: bool = RESULTS(
        False, "add the probability of the positive class, or else of the predicted one"
    )
    verdicts: bool = RESULTS(
        False, "add how surprising each target is, whether the gate suspects it, and why"
    )

    def __post_init__(self) -> None:
        level = self.interval
        if level is not None and not 0 < _arguments.number("--interval", level, 0, 1) < 1:
            raise ValueError(f"--interval must be between 0 and 1, such as 0.95, not {level!r}")

    def check(self, *, classifies: bool) -> None:
        if self.interval and classifies:
            raise ValueError("--interval is for quantities; for classes, pass --probabilities")
        if self.probabilities and not classifies:
            raise ValueError(
                "--probabilities is for classes; for quantities, pass --interval LEVEL"
            )

    def columns(self, *, is_json: bool = False) -> dict[str, type]:
        """The name and the type of each added column. Only JSON has room for every class."""
        columns: dict[str, type] = {"low": float, "high": float} if self.interval else {}
        if self.probabilities:
            columns |= {"probability": float} | ({"probabilities": dict} if is_json else {})
        if self.verdicts:
            columns |= {"surprise": float, "suspect": bool, "explanation": str}
        return columns

    def cells(self, outcome: Outcome, schema: Schema | None) -> dict[str, Any]:
        """The prediction, and those of the columns that have a value."""
        prediction = outcome.predictions[0] if outcome.predictions else None
        cells = {"prediction": spelled(prediction, schema)}
        if self.interval and outcome.interval:
            cells["low"], cells["high"] = (spelled(end, None) for end in outcome.interval)
        if self.probabilities and outcome.probabilities and (shares := outcome.probabilities[0]):
            is_binary = schema.task == "binary" if schema else shares.keys() <= {False, True}
            cells["probability"] = spelled(shares.get(is_binary or prediction, 0.0), None)
            cells["probabilities"] = {
                str(spelled(label, schema)): spelled(share, None) for label, share in shares.items()
            }
        if (verdict := outcome.verdict) and outcome.status not in ("rejected", "skipped"):
            why = verdict.explanation and str(verdict.explanation)
            surprise = spelled(verdict.surprise, None)
            cells |= {"surprise": surprise, "suspect": bool(verdict.suspect), "explanation": why}
        return cells
