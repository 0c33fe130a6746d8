"""A result in words and figures, for the terminal and the report alike."""

from __future__ import annotations

import collections
from typing import Any

from online_curriculum.replay._result import Result

_SHARES = ("Accuracy", "MacroF1")
_WORDS = {"Accuracy": "accuracy", "MAE": "the mean error", "MedianAE": "the median error"}
# Smaller differences than these come and go with the order of the rows.
_ERROR_MARGIN = 0.02
_ACCURACY_MARGIN = 0.005


def figure(value: float | None, metric: str = "") -> str:
    if value is None:
        return "none"
    if metric in _SHARES:
        return f"{value:.2%}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def metric_rows(result: Result) -> list[list[str]]:
    """Each metric's name, its value, and its value without the gate if that was run too."""
    sides: list[dict[str, Any]] = [result.to_dict(), *filter(None, [result.ungated])]
    return [
        [name + suffix, *(figure(side[group][name], name) for side in sides)]
        for group, suffix in (("metrics", ""), ("truth_metrics", " against the truth"))
        for name in sides[0].get(group, ())
    ]


def verdict(result: Result) -> str | None:
    """Whether the gate helped, by the measures that the log's own faults disturb least."""
    if not result.ungated:
        return None
    gated = result.truth_metrics or result.metrics
    ungated = result.ungated.get("truth_metrics", result.ungated["metrics"])
    names = ["MAE", "MedianAE"] if result.truth_metrics else ["MedianAE"]
    names = names if result.task == "regression" else ["Accuracy"]
    pairs = [(name, gated[name], ungated[name]) for name in names]
    for _, ours, theirs in pairs:
        if ours is None or theirs is None:
            side = "with" if ours is None else "without"
            return None if ours == theirs else f"The model diverged {side} the gate."
    effects = {_effect(*pair) for pair in pairs} - {None}
    effect = "had mixed results" if len(effects) > 1 else next(iter(effects), None)
    figures = "; ".join(
        f"{_WORDS[name]} is {figure(ours, name)} with it and {figure(theirs, name)} without"
        for name, ours, theirs in pairs
    )
    against = ", against the truth" if result.truth_metrics else ""
    return f"The gate {effect or 'made little difference'}{against}: {figures}."


def _effect(metric: str, gated: Any, ungated: Any) -> str | None:
    if metric == "Accuracy":
        gain, margin = gated - ungated, _ACCURACY_MARGIN
    else:
        gain, margin = ungated - gated, _ERROR_MARGIN * ungated
    return None if abs(gain) <= margin else "helped" if gain > 0 else "hurt"


def remarks(result: Result) -> list[str]:
    """What a reader needs to know to read the figures rightly."""
    lines = [f"Warning: {warning}." for warning in result.warnings or ()]
    if result.unlabelled:
        lines.append(f"Rows with no target, predicted but not learned: {result.unlabelled:,}.")
    if result.reasons:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in result.reasons.items())
        lines.append(f"Not learned, by reason: {reasons}.")
    if changes := collections.Counter(result.changes):
        lines.append(
            f"Quarantines: {changes['quarantine']:,}, of which {changes['burst']:,} ended as "
            f"bursts. Drifts: {changes['drift']:,}."
        )
    if result.task == "regression" and result.events["dropped"] and not result.truth_metrics:
        lines.append("MAE and RMSE count the log's own faults as errors; MedianAE resists them.")
    if result.keys is not None:
        lines.append(f"Keys, each with its own learner: {len(result.keys):,}.")
    if result.passes:
        name = next(iter(result.metrics))
        values = ", ".join(figure(metrics[name], name) for metrics in result.passes)
        lines.append(f"{name} by pass: {values}. Only the first predicts rows that are new.")
    if result.task == "regression" and result.events["learned"] and None in result.metrics.values():
        lines.append("The model diverged, so some errors are not finite; try a lower rate.")
    return lines
