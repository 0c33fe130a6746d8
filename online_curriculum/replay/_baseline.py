"""Guesses that need no model. A model that does not beat the best of them is of no use."""

from __future__ import annotations

import collections
import dataclasses
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from online_curriculum._engine import by_key
from online_curriculum._store import Part
from online_curriculum.replay._comparison import added, error, errors_of
from online_curriculum.replay._probabilities import Array
from online_curriculum.replay._scores import ClassScores, Metrics, is_better, new_scores

_NAMES = {
    False: ("the last value", "the running mean"),
    True: ("the last label", "the commonest label"),
}
# The base rate counts each class this much more often than it has come, so that none is ruled out.
_PRIOR = 0.5


@dataclasses.dataclass(slots=True)
class Past:
    """One key's labels so far."""

    # Oldest first. A forecast some rows ahead must not know the newest.
    latest: collections.deque[Any]
    count: int = 0
    # The mean, or the commonest label, and how often each label has come.
    typical: Any = 0.0
    counts: dict[Any, int] = dataclasses.field(default_factory=dict)
    # The total errors of the model and of the two guesses, once there was a label to go by.
    errors: tuple[float, ...] = (0.0, 0.0, 0.0)


class Baseline(Part):
    """Like the model, it knows only the labels that have arrived, and each key's apart."""

    stored_as = "baseline"

    def __init__(self, task: str, horizon: int = 1) -> None:
        self.task, self.horizon, self.classifies = task, horizon, task != "regression"
        self.pasts: dict[str | None, Past] = {}
        self.start_pass()

    def start_pass(self) -> None:
        self.last, self.typical = new_scores(self.task), new_scores(self.task)

    def guesses(self, key: str | None, prediction: Any) -> tuple[Any, Any]:
        """With nothing to go by, it guesses as the model did, which favours neither."""
        past = self.pasts.get(key)
        if past is None or past.count < self.horizon:
            return prediction, prediction
        return past.latest[0], past.typical

    def score(self, key: str | None, y: Any, prediction: Any, guesses: tuple[Any, Any]) -> None:
        if own := self.pasts.get(key):
            errors = (error(y, one, classifies=self.classifies) for one in (prediction, *guesses))
            own.errors = tuple(map(operator.add, own.errors, errors))
        self.last.update(y, guesses[0])
        self.typical.update(y, guesses[1])
        if isinstance(self.typical, ClassScores):
            counts = past.counts if (past := self.pasts.get(key)) else {}
            classes = 2 if self.task == "binary" else len(counts) + 1
            rate = (counts.get(y, 0) + _PRIOR) / ((past.count if past else 0) + _PRIOR * classes)
            self.typical.probabilities.update(y, rate)

    def learn(self, key: str | None, y: Any) -> None:
        if (past := self.pasts.get(key)) is None:
            past = self.pasts[key] = Past(collections.deque(maxlen=self.horizon))
        past.latest.append(y)
        past.count += 1
        if self.classifies:
            count = past.counts[y] = past.counts.get(y, 0) + 1
            if past.count == 1 or count > past.counts[past.typical]:
                past.typical = y
        else:
            past.typical += (y - past.typical) / past.count

    def follow(self, keys: list[str | None], ys: Array, predictions: Array) -> None:
        """`score` and then `learn` each of some rows, of numbers or of two classes."""
        assert self.horizon == 1
        last, typical, rates = predictions.copy(), predictions.copy(), np.full(len(ys), 0.5)
        for key, places in by_key(keys).items():
            if key not in self.pasts:
                self.learn(key, ys.item(places[0]))
                places = places[1:]
            past, own = self.pasts[key], ys[places]
            if self.classifies:
                rates[places] = _base_rates(past, own)
            last[places] = np.append(past.latest[0], own)[:-1]
            typical[places] = self._typical_before(past, own.tolist())
            past.latest.extend(own[-1:].tolist())
            errors = (
                errors_of(own, one[places], classifies=self.classifies)
                for one in (predictions, last, typical)
            )
            past.errors = tuple(map(added, past.errors, (one.tolist() for one in errors)))
        self.last.update_all(ys, last)
        self.typical.update_all(ys, typical)
        if isinstance(self.typical, ClassScores):
            self.typical.probabilities.update_all(ys, rates)

    def best(self) -> tuple[str, Metrics]:
        """The better guess's name and metrics. Any probabilities are the running base rate's."""
        last, typical = self.last.metrics(), self.typical.metrics()
        names = _NAMES[self.classifies]
        if is_better(typical, last, "Accuracy" if self.classifies else "MAE"):
            return names[1], typical
        return names[0], last | {n: typical[n] for n in typical.keys() & {"LogLoss", "ROCAUC"}}

    def _typical_before(self, past: Past, ys: list[Any]) -> list[Any]:
        """As `learn` does, for a key that has had a label. Returns the guess for each."""
        typical, counts, guesses = past.typical, past.counts, []
        if self.classifies:
            for y in ys:
                guesses.append(typical)
                count = counts[y] = counts.get(y, 0) + 1
                if count > counts[typical]:
                    typical = y
        else:
            for count, y in enumerate(ys, past.count + 1):
                guesses.append(typical)
                typical += (y - typical) / count
        past.typical, past.count = typical, past.count + len(ys)
        return guesses

    def to_state(self) -> dict[str, Any]:
        pasts = {
            key: (p.latest, p.count, p.typical, p.counts, p.errors) for key, p in self.pasts.items()
        }
        return super().to_state() | {"pasts": pasts}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.pasts = {key: Past(*past) for key, past in state["pasts"].items()}


def _base_rates(past: Past, ys: Array) -> Array:
    """What `Baseline.score` gives to each of these labels in turn."""
    before = past.count + np.arange(len(ys))
    true = past.counts.get(True, 0) + np.cumsum(ys) - ys
    rates: Array = (np.where(ys, true, before - true) + _PRIOR) / (before + 2 * _PRIOR)
    return rates
