"""A result in words and figures, for the terminal and the report alike."""

from __future__ import annotations

import collections
from typing import Any

from online_curriculum.learners import CurriculumForecaster
from online_curriculum.replay._baseline import is_better
from online_curriculum.replay._result import Result
from online_curriculum.replay._scores import Metrics, figure


def metric_rows(result: Result) -> list[list[str]]:
    """Each metric's name, its value, and its value without the gate if that was run too."""
    sides: list[dict[str, Any]] = [result.to_dict(), *filter(None, [result.ungated])]
    rows = [
        [name + suffix, *(figure(side[group][name], name) for side in sides)]
        for group, suffix in (("metrics", ""), ("truth_metrics", " against the truth"))
        for name in sides[0].get(group, ())
    ]
    if result.comparison and result.comparison["dropped"]["rows"]:
        errors = [result.comparison["passed"][side] for side in ("gated", "ungated")]
        name = next(iter(result.metrics))
        values = [1 - e if name == "Accuracy" and e is not None else e for e in errors]
        rows.insert(1, [f"{name} on the rows passed", *(figure(value, name) for value in values)])
    return rows


def remarks(result: Result) -> list[str]:
    """What a reader needs to know to read the figures rightly."""
    lines = [f"Warning: {warning}." for warning in result.warnings or ()]
    lines += _against_the_baseline(result)
    if result.teacher:
        lines.append(f"The race was won by: --teacher {result.teacher}")
    if result.unlabelled:
        lines.append(f"Rows with no target, predicted but not learned: {result.unlabelled:,}.")
    if result.reasons:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in result.reasons.items())
        lines.append(f"Not learned, by reason: {reasons}.")
    if changes := collections.Counter(result.changes):
        lines.append(
            f"Runs held in quarantine: {changes['quarantine']:,}, of which {changes['burst']:,} "
            f"ended as bursts. Real changes (drift): {changes['drift']:,}."
        )
    if result.keys is not None:
        lines.append(f"Keys, each with its own learner: {len(result.keys):,}.")
    if result.passes:
        name = next(iter(result.metrics))
        values = ", ".join(figure(metrics[name], name) for metrics in result.passes)
        lines.append(f"{name} by pass: {values}. Only the first predicts rows that are new.")
    if result.task == "regression" and result.events["learned"] and None in result.metrics.values():
        lines.append("The model diverged, so some errors are not finite; try a lower rate.")
    return lines


def _against_the_baseline(result: Result) -> list[str]:
    name, baseline = next(iter(result.metrics)), result.baseline
    if baseline is None or baseline[name] is None:
        return []
    figures = ", ".join(f"{metric} {figure(value, metric)}" for metric, value in baseline.items())
    start = f"The baseline, {result.baseline_name}, has {figures}."
    if not is_better(baseline, result.metrics):
        outcome = "beats" if is_better(result.metrics, baseline) else "equals"
        return [f"{start} The model {outcome} it."]
    return [f"{start} {_of_a_loss(result, baseline)}"]


def _of_a_loss(result: Result, baseline: Metrics) -> str:
    """A baseline gains by repeating faults, which the model is right to ignore."""
    doubted = result.events["dropped"] - result.reasons.get("skipped", 0)
    caveat = (
        f" That counts the {doubted:,} dropped rows. If they are faults, leave them out with "
        "--missing or --skip for a fair comparison."
    ) * bool(doubted and result.task == "regression")
    ours, theirs = result.metrics.get("MedianAE"), baseline.get("MedianAE")
    if caveat and ours is not None and theirs is not None and ours < theirs:
        return f"The model loses to it on MAE, but beats it on MedianAE.{caveat}"
    learners = result.learner.values() if type(result.learner) is dict else [result.learner]
    forecasts = any(isinstance(learner, CurriculumForecaster) for learner in learners)
    is_series = result.baseline_name == "the last value" and not forecasts
    return f"The model loses to it.{caveat}{' For a series, try --forecast.' * is_series}"
