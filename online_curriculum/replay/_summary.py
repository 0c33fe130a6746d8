"""A result in words and figures, for the terminal and the report alike."""

from __future__ import annotations

import collections
from typing import Any

from online_curriculum.learners import CurriculumForecaster
from online_curriculum.replay._result import Result
from online_curriculum.replay._scores import Metrics, figure, is_better


def metric_rows(result: Result) -> list[list[str]]:
    """Each metric's name, its value, and its value without the gate if that was run too."""
    sides: list[dict[str, Any]] = [result.to_dict(), *filter(None, [result.ungated])]
    rows = [
        [name + suffix, *(figure(s[group][name], name) if name in s[group] else "" for s in sides)]
        for group, suffix in (("metrics", ""), ("truth_metrics", " against the truth"))
        for name in sides[0].get(group, ())
    ]
    compared = (
        result.comparison if result.comparison and result.comparison["dropped"]["rows"] else None
    )
    errors = [compared["passed"][side] for side in ("gated", "ungated")] if compared else []
    if result.passed:
        errors = [result.passed["metrics"]["MAE"], *errors[1:]] + [None] * (len(sides) - 1)
        rows.insert(0, ["MAE on the rows passed", *map(figure, errors[: len(sides)])])
    elif errors:
        name = "MAE" if result.task == "regression" else "Accuracy"
        values = [1 - e if name == "Accuracy" and e is not None else e for e in errors]
        rows.append([f"{name} on the rows passed", *(figure(value, name) for value in values)])
    return rows


def remarks(result: Result) -> list[str]:
    """What a reader needs to know to read the figures rightly."""
    lines = [f"Warning: {warning}." for warning in result.warnings or ()]
    lines += [*result.notes, *_against_the_baseline(result)]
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
    name, baseline, passed = next(iter(result.metrics)), result.baseline, result.passed
    if baseline is None or baseline[name] is None:
        return []
    if not passed or passed["baseline"][name] is None:
        guess = "the running base rate" if name == "LogLoss" else result.baseline_name
        return [f"The {_contest(result, result.metrics, baseline, guess)}"]
    contest = _contest(result, passed["metrics"], passed["baseline"], passed["baseline_name"])
    lines = [
        f"On the rows that the gate passed, the {contest}",
        f"Over all rows, the dropped ones too, the model has {name} {figure(result.metrics[name])} "
        f"and {result.baseline_name} {figure(baseline[name])}.",
    ]
    if (code := passed["repeated_target"]) is not None:
        lines.append(
            f"Most dropped rows have the target {code:.15g}. If that stands for no reading, "
            f"--missing {code:.15g} removes them too, with or without the gate."
        )
    return lines


def _contest(result: Result, ours: Metrics, theirs: Metrics, guess: str | None) -> str:
    name = next(iter(ours))
    # For a classifier, the labels and the probabilities are different guesses.
    shown = ("LogLoss",) if name == "LogLoss" else theirs.keys() - {"LogLoss", "ROCAUC"}
    figures = ", ".join(f"{n} {figure(value, n)}" for n, value in theirs.items() if n in shown)
    start = f"baseline, {guess}, has {figures}. The model"
    if not is_better(theirs, ours, name):
        return f"{start} {'beats' if is_better(ours, theirs, name) else 'equals'} it."
    learners = result.learner.values() if type(result.learner) is dict else [result.learner]
    forecasts = any(isinstance(learner, CurriculumForecaster) for learner in learners)
    is_series = guess == "the last value" and not forecasts
    return f"{start} loses to it.{' For a series, try --forecast.' * is_series}"
