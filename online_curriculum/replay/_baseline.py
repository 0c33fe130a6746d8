"""Two guesses that need no model. A model that does not beat the better of them is of no use."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any

import numpy as np

from online_curriculum._engine import by_key
from online_curriculum.replay._scores import Array, Metrics, Scores, new_scores

_NAMES = {
    False: ("the last value", "the running mean"),
    True: ("the last label", "the commonest label"),
}


@dataclasses.dataclass(slots=True)
class Past:
    """One key's labels so far."""

    # Oldest first. A forecast some rows ahead must not know the newest.
    latest: collections.deque[Any]
    count: int = 0
    # The mean, or the commonest label, and how often each label has come.
    typical: Any = 0.0
    counts: dict[Any, int] = dataclasses.field(default_factory=dict)


class Baseline:
    """Like the model, it knows only the labels that have arrived, and each key's apart."""

    def __init__(self, task: str, horizon: int) -> None:
        self.task, self.horizon, self.classifies = task, horizon, task != "regression"
        self.pasts: dict[str | None, Past] = {}
        self.start_pass()

    def start_pass(self) -> None:
        self.last: Scores = new_scores(self.task)
        self.typical: Scores = new_scores(self.task)

    def score(self, key: str | None, y: Any, prediction: Any) -> None:
        """With nothing to go by, it guesses as the model did, which favours neither."""
        past = self.pasts.get(key)
        if past is None or past.count < self.horizon:
            self.last.update(y, prediction)
            self.typical.update(y, prediction)
        else:
            self.last.update(y, past.latest[0])
            self.typical.update(y, past.typical)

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
        """`score` and then `learn` each of some rows."""
        assert self.horizon == 1
        last, typical = predictions.copy(), predictions.copy()
        for key, places in by_key(keys).items():
            if key not in self.pasts:
                self.learn(key, ys.item(places[0]))
                places = places[1:]
            past, own = self.pasts[key], ys[places]
            last[places] = np.append(past.latest[0], own)[:-1]
            typical[places] = self._typical_before(past, own.tolist())
            past.latest.extend(own[-1:].tolist())
        self.last.update_all(ys, last)
        self.typical.update_all(ys, typical)

    def best(self) -> tuple[str, Metrics]:
        """The better guess's name and its metrics."""
        last, typical = self.last.metrics(), self.typical.metrics()
        names = _NAMES[self.classifies]
        return (names[1], typical) if is_better(typical, last) else (names[0], last)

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
        pasts = {key: dataclasses.astuple(past) for key, past in self.pasts.items()}
        scores = self.last.to_state(), self.typical.to_state()
        return {"task": self.task, "horizon": self.horizon, "pasts": pasts, "scores": scores}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Baseline:
        baseline = cls(state["task"], state["horizon"])
        baseline.pasts = {key: Past(*past) for key, past in state["pasts"].items()}
        baseline.last, baseline.typical = (type(baseline.last)(**one) for one in state["scores"])
        return baseline


def is_better(ours: Metrics, theirs: Metrics) -> bool:
    """By the first metric, which is MAE or accuracy. One that is not finite is the worst."""
    name = next(iter(ours))
    one, other = ours[name], theirs[name]
    if one is None or other is None:
        return one is not None
    return one > other if name == "Accuracy" else one < other
