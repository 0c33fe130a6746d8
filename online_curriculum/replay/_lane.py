"""One side of a replay, gated or not: a learner for each key, and their scores."""

from __future__ import annotations

import dataclasses
from typing import Any

from online_curriculum.gate import Stats
from online_curriculum.learners import CurriculumForecaster
from online_curriculum.learners._learner import Learner
from online_curriculum.replay._scores import Metrics, Scores, new_scores

COUNTS = ("seen", "learned", "held", "dropped", "rejected")
_SCORES = ("scores", "truth_scores")


@dataclasses.dataclass
class Lane:
    # Against the log's labels, and against the truth column. Both start again with each pass.
    scores: Scores
    truth_scores: Scores
    # A replay without keys has one learner, under None.
    learners: dict[str | None, Learner] = dataclasses.field(default_factory=dict)
    # Bad rows that no learner could count, because their key is unknown.
    keyless: int = 0
    # The counts of each learner that was trained before this replay.
    brought_along: dict[str | None, Stats] = dataclasses.field(default_factory=dict)
    earlier_passes: list[Metrics] = dataclasses.field(default_factory=list)

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name).to_state() for name in _SCORES}

    @classmethod
    def from_state(cls, state: dict[str, Any], task: str) -> Lane:
        kind = type(new_scores(task))
        scores: dict[str, Any] = {name: kind(**state[name]) for name in _SCORES}
        if not isinstance(shared := state["brought_along"], dict):  # As in format 1.
            scores["brought_along"] = dict.fromkeys(state["learners"] if shared else (), shared)
        return cls(**state | scores)

    @property
    def forecasts(self) -> bool:
        return isinstance(next(iter(self.learners.values()), None), CurriculumForecaster)

    def add(self, key: str | None, learner: Learner) -> None:
        if learner.stats.seen:
            learner.flush()
            self.brought_along[key] = learner.stats
        self.learners[key] = learner

    def counts_for(self, key: str | None) -> dict[str, int]:
        stats = self.learners[key].stats
        before = self.brought_along.get(key)
        return {name: getattr(stats, name) - getattr(before, name, 0) for name in COUNTS}

    def counts(self) -> dict[str, int]:
        totals = dict.fromkeys(COUNTS, 0) | {"seen": self.keyless, "rejected": self.keyless}
        for key in self.learners:
            for name, count in self.counts_for(key).items():
                totals[name] += count
        return totals
