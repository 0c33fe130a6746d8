"""One side of a replay, gated or not: a learner for each key, and their scores."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from online_curriculum.gate import Stats
from online_curriculum.learners._learner import Learner
from online_curriculum.replay._scores import Metrics, Scores

COUNTS = ("seen", "learned", "held", "dropped", "rejected")


@dataclasses.dataclass
class Lane:
    # Against the log's labels, and against the truth column. Both start again with each pass.
    scores: Scores
    truth_scores: Scores
    # A replay without keys has one learner, under None.
    learners: dict[str | None, Learner] = dataclasses.field(default_factory=dict)
    # Bad rows that no learner could count, because their key is unknown.
    keyless: int = 0
    earlier_passes: list[Metrics] = dataclasses.field(default_factory=list)

    def stats(self) -> list[Stats]:
        return [learner.stats for learner in self.learners.values()]

    def counts(self) -> dict[str, int]:
        return counts(self.stats(), self.keyless)


def counts(snapshots: Iterable[Stats], keyless: int = 0) -> dict[str, int]:
    totals = dict.fromkeys(COUNTS, 0) | {"seen": keyless, "rejected": keyless}
    for stats in snapshots:
        for name in COUNTS:
            totals[name] += getattr(stats, name)
    return totals
