"""How good a classifier's probabilities are, in bounded memory."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from online_curriculum._store import Part
from online_curriculum.teachers import Array

# They are summed up so many at a time, so that no sum depends on how the rows were batched.
_BATCH = 1024
# As in River, so that one sure mistake leaves the log loss finite.
_LEAST = 1e-15
# Odds within 0.4% of each other count as a tie.
_STEPS_PER_LOGIT = 256
_CALIBRATION_GROUPS = 10


def log_loss(of_label: Any) -> Any:
    """The log loss, given the probability of the right label or an array of those."""
    return -np.log(np.clip(np.nan_to_num(of_label), _LEAST, 1))


@dataclasses.dataclass
class ProbabilityScores(Part):
    stored_as = "probability scores"

    count: int = 0
    total: float = 0.0
    # For two classes: how many rows were False and True, by the logit that was given to True.
    outcomes: dict[int, list[int]] = dataclasses.field(default_factory=dict)
    # Each row's probability of its own label, and 1 if that is True, -1 if False, or else 0.
    batch: list[tuple[float, float]] = dataclasses.field(default_factory=list)

    def update(self, ys: Array, of_labels: Array) -> None:
        """Take some labels, and the probability that was given to each."""
        signs = [(y is True) - (y is False) for y in ys.tolist()]
        rows = np.vstack([np.reshape(self.batch, (-1, 2)), np.column_stack([of_labels, signs])])
        whole = len(rows) - len(rows) % _BATCH
        for batch in rows[:whole].reshape(-1, _BATCH, 2):
            self._take(batch)
        self.batch = list(map(tuple, rows[whole:].tolist()))

    def log_loss(self) -> float | None:
        whole = self._whole()
        return whole.total / whole.count if whole.count else None

    def roc_auc(self) -> float | None:
        """The chance that a True row was given more than a False one. A tie counts half."""
        _, false, true = self._ranked()
        pairs = false.sum() * true.sum()
        return float(true @ (np.cumsum(false) - false / 2) / pairs) if pairs else None

    def calibration(self) -> list[tuple[float, float]]:
        """For groups of rows, the mean probability of True and the share that were True.

        Each group expects as many of the rarer class, so that its share means something.
        """
        given, false, true = self._ranked()
        rows = false + true
        expected = np.cumsum(rows * (given if true.sum() < false.sum() else 1 - given))
        groups = np.ceil(_CALIBRATION_GROUPS * expected / expected[-1:]).astype(int)
        sums = (np.bincount(groups, weights).tolist() for weights in (rows * given, true, rows))
        return [(mean / n, share / n) for mean, share, n in zip(*sums, strict=True) if n]

    def _take(self, batch: Array) -> None:
        of_labels, signs = batch.T
        losses = log_loss(of_labels)
        self.count, self.total = self.count + len(batch), self.total + float(losses.sum())
        steps = np.rint(signs * (log_loss(1 - of_labels) - losses) * _STEPS_PER_LOGIT).astype(int)
        codes, counts = np.unique((2 * steps + (signs > 0))[signs != 0], return_counts=True)
        for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
            self.outcomes.setdefault(code // 2, [0, 0])[code % 2] += count

    def _whole(self) -> ProbabilityScores:
        """A copy of these scores that also counts the rows still waiting in `batch`."""
        outcomes = {step: list(counts) for step, counts in self.outcomes.items()}
        whole = ProbabilityScores(self.count, self.total, outcomes)
        whole._take(np.reshape(self.batch, (-1, 2)))  # `whole` is of this same class.
        return whole

    def _ranked(self) -> tuple[Array, Array, Array]:
        """Each probability of True, lowest first, and its counts of False and of True rows."""
        rows = sorted((step, *counts) for step, counts in self._whole().outcomes.items())
        steps, false, true = np.array(rows, float).reshape(-1, 3).T
        return 1 / (1 + np.exp(-steps / _STEPS_PER_LOGIT)), false, true
