"""A short cut for the usual event of a regression. It changes the cost, never the outcome."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_curriculum.gate._adaptive.features import Features
from online_curriculum.gate._ledger import Ledger

_NUMBERS = frozenset({float, int, np.float64})


class Express:
    """Releases an event with ordinary features and a target in the band, and notes it for later.

    Such an event is admitted whatever its score, and changes no verdict until the next window
    closes or the bands are measured. So the rule can catch up with many at once, and must do so
    before it judges anything else.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # The features last predicted, if they were ordinary and the model has not learned since.
        # A classifier has no short cut, but spares itself a second prediction with these.
        self.x: Features | None = None
        self.prediction: Any = None
        self.low = self.high = 0.0
        self.room = 0
        self.taken: list[tuple[Features, float, Any]] = []

    def __getstate__(self) -> dict[str, Any]:
        # Predicting must leave no trace in what is saved.
        return vars(self) | {"x": None, "prediction": None}

    def takes(self, x: Any, y: Any) -> bool:
        """If the answer is yes, the event counts as released, and the caller must learn it."""
        predicted = self.x
        if not (
            self.room
            and type(y) in _NUMBERS
            and self.low <= y <= self.high
            and predicted
            and type(x) is dict
            and x == predicted
        ):
            return False
        self.taken.append((predicted, float(y), self.prediction))
        self.x = None
        self.room -= 1
        ledger = self._ledger
        ledger.seen += 1
        ledger.learned += 1
        return True
