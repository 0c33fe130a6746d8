"""All that a replay measures. `Observer` keeps it up to date."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from online_curriculum._store import Part
from online_curriculum.replay._baseline import Baseline
from online_curriculum.replay._comparison import Comparison
from online_curriculum.replay._history import History
from online_curriculum.replay._keys import KeyTraces
from online_curriculum.replay._passed import PassedRows
from online_curriculum.replay._scores import Metrics, Scores, new_scores

_SCORES = ("scores", "truth_scores")


@dataclasses.dataclass
class Scoreboard(Part):
    stored_as = "scoreboard"

    task: str = "regression"
    # Each side's, against the log's labels and against the truth column, in this pass.
    scores: list[Scores] = field(default_factory=list)
    truth_scores: list[Scores] = field(default_factory=list)
    earlier_passes: list[Metrics] = field(default_factory=list)
    # Each is None in a replay that does not keep it.
    baseline: Baseline | None = None
    passed: PassedRows | None = None
    history: History | None = None
    comparison: Comparison | None = None
    keys: KeyTraces | None = None
    # Whether the times are dates, the rows whose labels are awaited by file and line, and those
    # that are held by key and index.
    has_dates: bool | None = None
    unarrived: dict[tuple[str, int], list[Any]] = field(default_factory=dict)
    unsettled: dict[tuple[str | None, int], Any] = field(default_factory=dict)

    def start_pass(self, sides: int) -> None:
        if self.baseline and self.task == "regression" and not self.scores:
            self.passed = PassedRows(self.baseline.horizon)
        self.earlier_passes += [scores.metrics() for scores in self.scores[:1]]
        self.scores = [new_scores(self.task) for _ in range(sides)]
        self.truth_scores = [new_scores(self.task) for _ in range(sides)]
        for part in (self.baseline, self.passed):
            if part:
                part.start_pass()

    def error_ratios(self) -> dict[Any, float]:
        """Each key's error over that of its own better baseline, on the rows that were passed."""
        baseline = self.passed.baseline if self.passed else self.baseline
        pasts = baseline.pasts.items() if baseline else ()
        ratios = {key: (past.errors[0], min(past.errors[1:])) for key, past in pasts}
        return {key: ours / theirs for key, (ours, theirs) in ratios.items() if theirs > 0}

    def to_state(self) -> dict[str, Any]:
        scores = {name: [one.to_state() for one in getattr(self, name)] for name in _SCORES}
        return super().to_state() | scores

    def restore(self, state: Mapping[str, Any]) -> None:
        self.baseline, self.passed = Baseline(self.task), PassedRows()
        self.keys = KeyTraces() if state.get("keys") else None
        super().restore(state)
        self.scores, self.truth_scores = (
            [new_scores(self.task, one) for one in state[name]] for name in _SCORES
        )
        self.history = History.from_state(kept) if (kept := state["history"]) else None
        self.comparison = Comparison(**kept) if (kept := state["comparison"]) else None
