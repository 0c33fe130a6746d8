"""Scores a regressor and the baseline on the rows that the gate passed.

Faults swamp an error over all rows. This baseline stands behind the gate too, so that it neither
gains by repeating a fault nor loses by having learned one.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_curriculum._engine import Results
from online_curriculum._store import Part
from online_curriculum.replay._baseline import Baseline
from online_curriculum.replay._scores import ErrorScores
from online_curriculum.teachers import Array

# Its key, target and prediction, whether its interval had the target, and the baseline's guesses
# if those had to be made before the label came.
PassedRow = tuple[str | None, float, float | None, bool | None, Any]

# So many different dropped targets are counted. A commoner one then outlasts the rare ones.
_TARGETS = 50
# The drops are one repeated value if it has this share of them, and has come so often.
_MOST, _REPEATS = 0.8, 3


class PassedRows(Part):
    stored_as = "passed rows"

    def __init__(self, horizon: int = 1) -> None:
        self.baseline = Baseline("regression", horizon)
        self.start_pass()

    def start_pass(self) -> None:
        self.baseline.start_pass()
        self.errors, self.drops = ErrorScores(), 0
        self.dropped_targets: collections.Counter[float] = collections.Counter()

    def take(
        self, results: Results, coverage: Array, others: Sequence[tuple[int, PassedRow, bool]]
    ) -> None:
        """Take the steps that learned their own row, and ahead of certain steps some other rows.

        Each of the `others` has a position, and says whether it has passed. If not, it has begun
        to wait for its label, and is given the guesses by which it will be scored.
        """
        own = np.flatnonzero(results.is_learned)
        if not (len(own) or others):
            return
        places = np.searchsorted(own, [position for position, _, _ in others])
        rows = [(*row[:4], row[2] is not None, has_passed) for _, row, has_passed in others]
        columns = (
            *(np.fromiter(results.keys, object), results.ys, results.predictions[0], coverage),
            *(results.has_prediction[0], results.is_learned),
        )
        keys, ys, predictions, coverage, has_prediction, has_passed = (
            np.insert(column[own], places, np.array([row[n] for row in rows], column.dtype))
            for n, column in enumerate(columns)
        )
        guesses = self.baseline.follow(keys.tolist(), ys, has_passed)
        for place, (_, row, is_passing) in zip(places + range(len(rows)), others, strict=True):
            if not is_passing:
                row[4][:] = guesses.last.item(place), guesses.typical.item(place)
            elif row[4]:
                guesses.last[place], guesses.typical[place] = row[4]
        is_scored = has_passed & has_prediction
        self.errors.update(ys[is_scored], predictions[is_scored])
        self.errors.cover(coverage[has_passed])
        self.baseline.score(guesses, ys, predictions, is_scored)

    def note_drop(self, y: float) -> None:
        self.drops += 1
        self.dropped_targets[y] += 1
        if len(self.dropped_targets) > _TARGETS:
            self.dropped_targets -= collections.Counter(self.dropped_targets.keys())

    def figures(self) -> dict[str, Any] | None:
        """The value of `Result.passed`, which is None if no row was dropped."""
        if not self.drops:
            return None
        name, baseline = self.baseline.best()
        [(target, count)] = self.dropped_targets.most_common(1) or [(0.0, 0)]
        # A 0 is too often real, in a feature if not in the target, to be taken for a code.
        is_code = target != 0 and count >= max(_REPEATS, _MOST * self.drops)
        return {
            "metrics": self.errors.metrics(),
            "baseline": baseline,
            "baseline_name": name,
            "repeated_target": target if is_code else None,
        }
