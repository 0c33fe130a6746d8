"""Defines the `Result` of a replay, and builds it from the final state."""

from __future__ import annotations

import collections
import dataclasses
import html
import statistics
from collections.abc import Sequence
from typing import Any

from online_curriculum._reading import Revision, quoted
from online_curriculum._store import stored_in
from online_curriculum.learners import core_of
from online_curriculum.models import leader
from online_curriculum.replay import _verdict
from online_curriculum.replay._state import ReplayState

_WORST_KEYS = 3
_NOT_FIGURES = (
    "first_rejections",
    "columns",
    "notes",
    "learner",
    "engine",
    "engine_reason",
    "predictions",
    "dropped",
    "report",
)


@stored_in("online_curriculum.replay")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of `replay`. An attribute that the settings did not ask for is None.

    Attributes
    ----------
    task
        "regression", "binary" or "multiclass".
    events
        The counts "seen", "learned", "held", "dropped" and "rejected", over all passes and keys.
        The first is the sum of the others, and covers every labelled row and every bad row.
    unlabelled
        The rows with no target, which were predicted but not learned.
    metrics
        "MAE", "RMSE", "MedianAE" and, with `interval`, "Coverage". For classes, "Accuracy",
        "MacroF1", "LogLoss" and, for two, "ROCAUC". They are against the log's own labels, in the
        last pass. A value is None if nothing was scored, or if the model diverged.
    baseline, baseline_name
        The same for a guess that needs no model, and which guess that is: the last value or label
        or, if it does better, the running mean or the commonest label. Its probabilities are the
        running base rate.
    passed
        If the gate dropped some of a regression's rows: the "metrics", "baseline" and
        "baseline_name" on the rows that it passed, and any "repeated_target" of most dropped ones.
    teacher
        With `teacher="auto"`, the winner, as `teacher` takes it. With `key`, that of most keys.
    truth_metrics
        The model's metrics against the `truth` column.
    ungated
        With `compare`, the "events", "metrics" and any "truth_metrics" of the ungated model.
    comparison
        With `compare`, the "verdict": "helped", "hurt", "little difference", "mixed" or "cannot
        tell". The "summary" gives it in words, with its reasons. "passed" and "dropped" have the
        count of such "rows", and the mean error on them of the "gated" and the "ungated" model.
    passes
        With several passes, the metrics of each.
    keys
        With `key`, the counts for each key.
    reasons
        How many events were dropped or rejected for each kind of reason.
    changes
        How often a "quarantine" started, one ended as a "burst", and "drift" was confirmed.
    warnings
        Of a model that diverged, of wrong times, and of labels that were late or all alike.
    first_rejections
        The place and reason of the first few rejected rows.
    columns
        How each column was read.
    notes
        Sentences on how else the log could have been read, and on the typical and the worst keys.
    engine, engine_reason
        "fast" if the compiled block path ran. Otherwise "python", and why.
    learner
        The trained learner, ready to serve. With `key`, a dictionary of learners by key.
    predictions, dropped
        If the log is one data frame: frames of its kind, with the columns of `--predictions`, and
        with its rows that were dropped or rejected. A resumed run has only those since it resumed.
    report
        With `report`, or for a data frame, the report's HTML. A notebook shows it.

    Examples
    --------
    >>> from river import datasets
    >>> from online_curriculum.replay import replay
    >>> result = replay(datasets.Phishing().path, "is_phishing")
    >>> result.task, result.events["seen"], result.engine
    ('binary', 1250, 'python')

    """

    task: str
    events: dict[str, int]
    unlabelled: int
    metrics: dict[str, float | None]
    baseline: dict[str, float | None] | None = None
    baseline_name: str | None = None
    passed: dict[str, Any] | None = None
    teacher: str | None = None
    truth_metrics: dict[str, float | None] | None = None
    ungated: dict[str, Any] | None
    comparison: dict[str, Any] | None = None
    passes: list[dict[str, float | None]] | None
    keys: dict[str, dict[str, int]] | None
    reasons: dict[str, int]
    changes: dict[str, int]
    warnings: list[str] | None = None
    first_rejections: list[str]
    columns: dict[str, str]
    notes: Sequence[str] = dataclasses.field(default=(), compare=False)
    engine: str = dataclasses.field(default="python", compare=False)
    engine_reason: str | None = dataclasses.field(default=None, compare=False)
    learner: Any = dataclasses.field(repr=False, compare=False)
    predictions: Any = dataclasses.field(default=None, repr=False, compare=False)
    dropped: Any = dataclasses.field(default=None, repr=False, compare=False)
    report: str | None = dataclasses.field(default=None, repr=False, compare=False)

    def _repr_html_(self) -> str | None:
        """In a frame of its own, so that its style stays out of the notebook."""
        size = 'style="width: 100%; height: 45em; border: 0"'
        return (
            self.report and f'<iframe sandbox {size} srcdoc="{html.escape(self.report)}"></iframe>'
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: the figures, which are the same however the log is spelled."""
        return {k: v for k, v in vars(self).items() if k not in _NOT_FIGURES and v is not None}


def _warnings(state: ReplayState) -> list[str]:
    """The warnings of divergence: one for each side, since many keys would all say the same."""
    found = []
    for side, which in zip(state.sides, ("", "without the gate, "), strict=False):
        messages = {key: core_of(one).watch.message for key, one in side.learners.items()}
        if keys := [key for key in messages if messages[key]]:
            others = f" and {len(keys) - 1:,} more" * (len(keys) > 1)
            whose = "" if keys[0] is None else f"for the key {keys[0]!r}{others}, "
            found.append(f"{which}{whose}{messages[keys[0]]}")
    return found


def _notes(state: ReplayState) -> list[str]:
    found = [f"Later in the log, {Revision(*fields)}." for fields in state.reading.revisions]
    if state.reading.by_time:
        found.append("The rows were not in order of time, so they were sorted.")
    return found + list(filter(None, [state.schema.other_reading, _on_keys(state)]))


def _on_keys(state: ReplayState) -> str | None:
    """A note on the typical and the worst keys, as pooled errors are mostly the largest keys'."""
    ratios = state.scoreboard.error_ratios() if state.schema.options.key else {}
    if len(ratios) < 2:
        return None
    worst = sorted(ratios, key=ratios.__getitem__, reverse=True)[:_WORST_KEYS]
    named = ", ".join(f"{quoted(key)} ({ratios[key]:.2f})" for key in worst)
    typical = statistics.median(ratios.values())
    return (
        f"For the typical key, the model's error is {typical:.2f} times that of a simple baseline. "
        f"The keys with the highest such ratio are {named}."
    )


def result_of(state: ReplayState, engine_reason: str | None) -> Result:
    first, options, board = state.sides[0], state.schema.options, state.scoreboard

    def figures(side: int) -> dict[str, Any]:
        found = {"events": state.sides[side].counts(), "metrics": board.scores[side].metrics()}
        return found | (
            {"truth_metrics": board.truth_scores[side].metrics()} if options.truth else {}
        )

    keys = {key: first.counts_for(key) for key in first.learners if key is not None}
    sides, evidence = list(map(figures, range(len(state.sides)))), board.comparison
    guess, baseline = board.baseline.best() if board.baseline else (None, None)
    winners = collections.Counter(leader(one.model) for one in first.learners.values())
    return Result(
        task=state.schema.task,
        **sides[0],
        baseline=baseline,
        baseline_name=guess,
        passed=board.passed.figures() if board.passed else None,
        teacher=max(winners, key=winners.__getitem__, default=None),
        unlabelled=state.unlabelled,
        ungated=sides[1] if len(sides) > 1 else None,
        comparison=_verdict.judge(sides[0], sides[1], evidence, baseline) if evidence else None,
        passes=[*board.earlier_passes, sides[0]["metrics"]] if board.earlier_passes else None,
        keys=None if options.key is None else keys,
        reasons=dict(state.reasons.most_common()),
        changes=dict(state.changes),
        warnings=_warnings(state) or None,
        first_rejections=list(map(str, state.rejections)),
        columns=state.schema.describe(),
        notes=_notes(state),
        engine="python" if engine_reason else "fast",
        engine_reason=engine_reason,
        learner=state.served,
    )
