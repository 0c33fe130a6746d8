"""Metrics in bounded memory. A metric with no value, or none that is finite, is None."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from online_curriculum._store import Part
from online_curriculum.replay._probabilities import ProbabilityScores
from online_curriculum.teachers import Array

Metrics = dict[str, float | None]

# Errors are summed up so many at a time, so that no sum depends on how the rows were batched.
_BATCH = 1024
# For the median, errors are counted by their float's exponent and first 8 bits: to within 0.2%.
_DROPPED_BITS = 52 - 8
# Many errors fall into few buckets, so they wait to be counted together.
_MOST_UNCOUNTED = 64 * _BATCH
_SHARES = ("Accuracy", "MacroF1", "Coverage")
# Where one class has this share of the labels, always naming it is accurate and useless.
_LOPSIDED = 0.9


def figure(value: float | None, metric: str = "") -> str:
    """A metric's value as text: a percentage, or about four significant digits."""
    if value is None:
        return "none"
    if metric in _SHARES:
        return f"{value:.2%}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


@dataclasses.dataclass
class ErrorScores(Part):
    """The sums and the histogram of a regressor's errors, from which its metrics follow."""

    stored_as = "errors"

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    histogram: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    batch: list[float] = dataclasses.field(default_factory=list)
    # The targets that had an interval, and those of them that were inside it.
    ranged: int = 0
    covered: int = 0

    def __post_init__(self) -> None:
        self._uncounted: list[Array] = []

    def update(self, ys: Array, predictions: Array) -> None:
        with np.errstate(all="ignore"):
            errors = np.concatenate([self.batch, ys - predictions])
        if whole := len(errors) - len(errors) % _BATCH:
            self.take(errors[:whole].reshape(-1, _BATCH))
        self.batch = errors[whole:].tolist()

    def cover(self, coverage: Array) -> None:
        """Count rows by whether their interval had the target: 1, 0, or NaN for no interval."""
        self.ranged += int(np.count_nonzero(coverage >= 0))
        self.covered += int(np.count_nonzero(coverage > 0))

    def metrics(self) -> Metrics:
        self._count()
        whole = dataclasses.replace(self, histogram=self.histogram.copy())
        whole.take([self.batch])
        if not whole.count:
            return dict.fromkeys(("MAE", "RMSE", "MedianAE"))
        middle = whole.ranked((whole.count - 1) // 2) / 2 + whole.ranked(whole.count // 2) / 2
        values = {
            "MAE": whole.total / whole.count,
            "RMSE": math.sqrt(whole.squares / whole.count),
            "MedianAE": middle,
        } | ({"Coverage": self.covered / self.ranged} if self.ranged else {})
        return {name: value if math.isfinite(value) else None for name, value in values.items()}

    def take(self, batches: Any) -> None:
        """Add rows of errors to the sums and the histogram."""
        errors = np.abs(np.asarray(batches, dtype=np.float64))
        errors[np.isnan(errors)] = np.inf
        self.count += errors.size
        with np.errstate(over="ignore"):
            for batch in errors:
                self.total += float(batch.sum())
                self.squares += float(np.square(batch).sum())
        rounded = (errors.view(np.int64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
        self._uncounted.append(rounded.ravel())
        if sum(map(len, self._uncounted)) >= _MOST_UNCOUNTED:
            self._count()

    def to_state(self) -> dict[str, Any]:
        self._count()
        return super().to_state()

    def _count(self) -> None:
        if self._uncounted:
            rounded = np.concatenate(self._uncounted)
            lowest = rounded.min(initial=np.iinfo(np.int32).max)
            places = np.flatnonzero(counts := np.bincount(rounded - lowest))
            buckets = (places + lowest).tolist()
            self.histogram.update(dict(zip(buckets, counts[places].tolist(), strict=True)))
            self._uncounted = []

    def ranked(self, rank: int) -> float:
        """The absolute error of this rank, from 0 for the smallest, as the histogram rounds it."""
        self._count()
        buckets = sorted(self.histogram)
        below = np.cumsum([self.histogram[bucket] for bucket in buckets])
        bucket = buckets[np.searchsorted(below, rank, side="right")]
        return float(np.int64(bucket << _DROPPED_BITS).view(np.float64))


@dataclasses.dataclass
class ClassScores(Part):
    """How often a classifier gave each prediction for each class, and with what probability."""

    stored_as = "class scores"

    is_binary: bool
    pairs: collections.Counter[tuple[Any, Any]] = dataclasses.field(
        default_factory=collections.Counter
    )
    probabilities: ProbabilityScores = dataclasses.field(default_factory=ProbabilityScores)

    def update(self, ys: Array, predictions: Array) -> None:
        self.pairs.update(zip(ys.tolist(), predictions.tolist(), strict=True))

    def metrics(self) -> Metrics:
        """The metrics, with the one to go by first: accuracy, or log loss if a class dominates."""
        labels: collections.Counter[Any] = collections.Counter()
        mentions: collections.Counter[Any] = collections.Counter()
        for (y, prediction), count in self.pairs.items():
            labels[y] += count
            mentions[y] += count
            mentions[prediction] += count
        right, rows = {label: self.pairs[label, label] for label in mentions}, labels.total()
        f1 = [2 * right[label] / mentions[label] for label in mentions]
        of_labels: Metrics = dict.fromkeys(("Accuracy", "MacroF1"))
        if rows:
            of_labels = {"Accuracy": sum(right.values()) / rows, "MacroF1": sum(f1) / len(f1)}
        of_probabilities = {"LogLoss": self.probabilities.log_loss()}
        if self.is_binary:
            of_probabilities["ROCAUC"] = self.probabilities.roc_auc()
        if len(labels) > 1 and max(labels.values()) >= _LOPSIDED * rows:
            return of_probabilities | of_labels
        return of_labels | of_probabilities


Scores = ErrorScores | ClassScores


def new_scores(task: str, state: Mapping[str, Any] | None = None) -> Scores:
    scores = ErrorScores() if task == "regression" else ClassScores(is_binary=task == "binary")
    scores.restore(state or {})
    return scores


def is_better(ours: Metrics, theirs: Metrics, name: str) -> bool:
    """Whether `ours` beats `theirs` on a metric. A value that is not finite is the worst."""
    one, other = ours[name], theirs[name]
    if one is None or other is None:
        return one is not None
    return one > other if name == "Accuracy" else one < other
