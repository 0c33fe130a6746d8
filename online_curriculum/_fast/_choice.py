"""What the block path needs of a learner, whether it fits, and whether it pays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from online_curriculum._fast import _model
from online_curriculum._fast._details import Details
from online_curriculum.gate import OrdinaryBounds
from online_curriculum.teachers import Array

# Python takes about as long over so many rows as numba and pyarrow take to start.
WORTH_ROWS = 40_000
# Fewer rows at a time would not pay for their block.
FEWEST_ROWS = 16
# The rows that `pays` has been asked about in this process.
_rows_so_far = 0


class Learner(Protocol):
    """A learner, as the compiled loop sees it."""

    model: Any

    @property
    def obstacle(self) -> str | None:
        """Why no loop can stand in for it, whatever its model."""

    @property
    def has_callbacks(self) -> bool: ...

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest prediction that it gives. Others are clipped."""

    def ordinary_bands(self) -> Mapping[Any, Any] | None:
        """The bands inside which the model itself answers, and sees the features as they are."""

    def ordinary_bounds(self) -> OrdinaryBounds | None:
        """The bounds of the next events that would be learned at once, or None if none would."""

    def admit(
        self, xs: Sequence[Any], ys: Sequence[Any], scores: Array, answers: Array, details: Details
    ) -> None:
        """Book events within those bounds, which the loop has taught, and fill in `details`."""


def obstacle(learner: Learner) -> str | None:
    """Why the loop would never take a row for this learner, if it would not."""
    return learner.obstacle or _model.problem(learner.model)


def pays(rows: int) -> bool:
    """Whether the loop pays for a batch. A process starts it up once, so its batches add up."""
    global _rows_so_far
    if rows < FEWEST_ROWS:
        return False
    _rows_so_far += rows
    return _rows_so_far >= WORTH_ROWS
