"""Scores the baselines, which need no model: the last label, and the mean or commonest one.

A model that does not beat the better of them is of no use.
"""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_curriculum._engine import Key, by_key
from online_curriculum._store import Part
from online_curriculum.replay._comparison import errors_of
from online_curriculum.replay._scores import ClassScores, Metrics, is_better, new_scores
from online_curriculum.teachers import Array

_NAMES = {
    False: ("the last value", "the running mean"),
    True: ("the last label", "the commonest label"),
}
# The base rate counts each class this much more often than it has come, so that none is ruled out.
_PRIOR = 0.5


@dataclasses.dataclass(slots=True)
class LabelHistory:
    """One key's labels so far."""

    # Oldest first. A forecast some rows ahead must not know the newest.
    latest: collections.deque[Any]
    count: int = 0
    # The mean, or the commonest label, and how often each label has come.
    typical: Any = 0.0
    counts: dict[Any, int] = dataclasses.field(default_factory=dict)
    # The total errors of the model and of the two guesses, once there was a label to go by.
    errors: tuple[float, ...] = (0.0, 0.0, 0.0)


class Guesses(NamedTuple):
    """For each of some rows, what was guessed before its label. NaN is no guess."""

    last: Array
    typical: Array
    # For classes, the running share of the row's own label.
    rates: Array
    # Each key's positions.
    groups: dict[Key, Array]


class Baseline(Part):
    """Makes and scores both guesses for each key. Like the model, it knows only arrived labels."""

    stored_as = "baseline"

    def __init__(self, task: str, horizon: int = 1) -> None:
        self.task, self.horizon, self.classifies = task, horizon, task != "regression"
        self.pasts: dict[Key, LabelHistory] = {}
        self.start_pass()

    def start_pass(self) -> None:
        self.last, self.typical = new_scores(self.task), new_scores(self.task)

    def follow(self, keys: list[Key], ys: Array, has_arrived: Array) -> Guesses:
        """Guess each row in turn, and then learn its label if that has arrived."""
        count, groups = len(ys), by_key(keys)
        found = [math.nan] * count, [math.nan] * count, [math.nan] * count * self.classifies
        follow = self._follow_classes if self.classifies else self._follow_numbers
        labels, arrivals = ys.tolist(), has_arrived.tolist()
        for key, positions in groups.items():
            past = self.pasts.get(key) or LabelHistory(collections.deque(maxlen=self.horizon))
            follow(past, positions.tolist(), labels, arrivals, *found)
            if past.count:
                self.pasts[key] = past
        last, typical = (np.fromiter(one, ys.dtype, count) for one in found[:2])
        return Guesses(last, typical, np.array(found[2]), groups)

    def score(self, guesses: Guesses, ys: Array, predictions: Array, is_scored: Array) -> None:
        """Score the guesses for some rows. Where there is none, the model's own stands in."""
        is_guessed = guesses.last == guesses.last
        last, typical = (np.where(is_guessed, one, predictions) for one in guesses[:2])
        self.last.update(ys[is_scored], last[is_scored])
        self.typical.update(ys[is_scored], typical[is_scored])
        if isinstance(self.typical, ClassScores):
            self.typical.probabilities.update(ys[is_scored], guesses.rates[is_scored])
        errors = errors_of(ys, np.array([predictions, last, typical]))
        self._add_errors(guesses.groups, np.where(is_scored & is_guessed, errors, 0.0))

    def best(self) -> tuple[str, Metrics]:
        """The better guess's name and metrics. Any probabilities are the running base rate's."""
        last, typical = self.last.metrics(), self.typical.metrics()
        names = _NAMES[self.classifies]
        if is_better(typical, last, "Accuracy" if self.classifies else "MAE"):
            return names[1], typical
        return names[0], last | {n: typical[n] for n in typical.keys() & {"LogLoss", "ROCAUC"}}

    def to_state(self) -> dict[str, Any]:
        pasts = {
            key: (p.latest, p.count, p.typical, p.counts, p.errors) for key, p in self.pasts.items()
        }
        return super().to_state() | {"pasts": pasts}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.pasts = {key: LabelHistory(*past) for key, past in state["pasts"].items()}

    def _follow_numbers(
        self,
        past: LabelHistory,
        rows: list[int],
        ys: Sequence[Any],
        has_arrived: list[bool],
        *found: Any,
    ) -> None:
        (last, typical, _), horizon = found, self.horizon
        latest, count, mean = past.latest, past.count, past.typical
        for i in rows:
            if count >= horizon:
                last[i], typical[i] = latest[0], mean
            if has_arrived[i]:
                latest.append(y := ys[i])
                count += 1
                mean += (y - mean) / count
        past.count, past.typical = count, mean

    def _follow_classes(
        self,
        past: LabelHistory,
        rows: list[int],
        ys: Sequence[Any],
        has_arrived: list[bool],
        *found: Any,
    ) -> None:
        (last, typical, rates), counts, is_binary = found, past.counts, self.task == "binary"
        for i in rows:
            own, classes = counts.get(y := ys[i], 0), 2 if is_binary else len(counts) + 1
            rates[i] = (own + _PRIOR) / (past.count + _PRIOR * classes)
            if past.count:
                last[i], typical[i] = past.latest[0], past.typical
            if has_arrived[i]:
                past.latest.append(y)
                past.count, counts[y] = past.count + 1, own + 1
                if past.count == 1 or own >= counts[past.typical]:
                    past.typical = y

    def _add_errors(self, groups: dict[Key, Array], errors: Array) -> None:
        """Add each row's three errors to its key's totals, one by one."""
        pasts = [self.pasts.get(key) or LabelHistory(collections.deque()) for key in groups]
        totals, owners = np.array([past.errors for past in pasts]).T, np.empty(errors.shape[1], int)
        for number, positions in enumerate(groups.values()):
            owners[positions] = number
        with np.errstate(over="ignore"):
            for total, own in zip(totals, errors, strict=True):
                np.add.at(total, owners, own)
        for past, own in zip(pasts, totals.T.tolist(), strict=True):
            past.errors = tuple(own)
