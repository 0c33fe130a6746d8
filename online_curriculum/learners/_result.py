"""What a learner's step did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from online_curriculum.gate import Change, Event, Explanation, Report, Unlearned, Window


class StepResult:
    """What one step did. The defaults are class attributes, so that making one costs little."""

    # The step's own event, if it has one: what became of it, and why it was held or dropped.
    index: int | None = None
    status: Literal["learned", "held", "dropped", "rejected"] = "learned"
    explanation: Explanation | None = None
    # The events that were learned or given up. The step's own is among them, unless it is held or
    # was learned at once.
    released: Sequence[Event] = ()
    unlearned: Sequence[Unlearned] = ()
    changes: Sequence[Change] = ()
    # A value of its own event that is a code or is out of range, and whether it is a code.
    fault: tuple[Explanation, bool] | None = None
    window: Window | None = None
    # The first exception from the model, and the first from one of the user's callbacks. Every
    # event is accounted for after either, so the caller may go on.
    error: Exception | None = None
    callback_error: Exception | None = None

    def take_reports(self, reports: list[Report]) -> None:
        """Sort the step's reports into changes and lost events, among which its own may be."""
        self.changes = [report for report in reports if isinstance(report, str)]
        self.unlearned = [report for report in reports if isinstance(report, Unlearned)]
        for lost in self.unlearned:
            if lost.event.index == self.index:
                self.status, self.explanation = lost.status, lost.event.explanation
