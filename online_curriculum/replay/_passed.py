"""A regressor and the baseline on the rows that the gate passed.

Faults swamp an error over all rows. This baseline stands behind the gate too, so that it neither
gains by repeating a fault nor loses by having learned one.
"""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from online_curriculum._store import Part
from online_curriculum.replay._baseline import Baseline
from online_curriculum.replay._probabilities import Array
from online_curriculum.replay._scores import Errors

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
        self.errors, self.drops = Errors(), 0
        self.dropped_targets: collections.Counter[float] = collections.Counter()

    def take(
        self, key: str | None, y: float, prediction: float | None, is_covered: Any, guesses: Any
    ) -> None:
        if prediction is not None:
            self.errors.update(y, prediction)
            self.baseline.score(
                key, y, prediction, guesses or self.baseline.guesses(key, prediction)
            )
        if is_covered is not None:
            self.errors.cover(is_covered)
        self.baseline.learn(key, y)

    def take_block(
        self,
        keys: list[str | None],
        ys: Array,
        predictions: Array,
        ordinary: Array,
        others: list[tuple[int, PassedRow]],
    ) -> None:
        """`take` the rows at the positions `ordinary`, and each of `others` at its position."""
        places = np.searchsorted(ordinary, [position for position, _ in others])
        columns = np.array(keys, object), ys, predictions
        own_keys, ys, predictions = (
            np.insert(column[ordinary], places, [row[n] for _, row in others])  # type: ignore[arg-type]
            for n, column in enumerate(columns)
        )
        self.errors.update_all(ys, predictions)
        self.baseline.follow(own_keys.tolist(), ys, predictions)

    def note_drop(self, y: float) -> None:
        self.drops += 1
        self.dropped_targets[y] += 1
        if len(self.dropped_targets) > _TARGETS:
            self.dropped_targets -= collections.Counter(self.dropped_targets.keys())

    def figures(self) -> dict[str, Any] | None:
        """`Result.passed`."""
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
