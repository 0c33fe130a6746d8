"""A result in words and figures, for the terminal and the report alike."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

from online_curriculum.learners import CurriculumForecaster
from online_curriculum.replay._result import Result
from online_curriculum.replay._scores import Metrics, figure, is_better

_METRICS = {"MAE": "mean absolute error (MAE)", "Accuracy": "accuracy", "LogLoss": "log loss"}
# Each completes "3 rows were not learned, because ...".
_REASONS = {
    "target": "the target looked like a fault",
    "feature": "a feature looked like a fault",
    "label": "the label looked wrong",
    "burst": "of a burst of labels that looked wrong",
    "range": "a value was outside its --valid range",
    "manual": "of a request to drop",
    "skipped": "of --skip",
    "harmful": "a copy of the model got worse from such rows",
    "capacity": "the gate was full",
    "overdue": "no row is held for longer than --max-hold",
    "invalid": "a value could not be used",
    "error": "the model raised an error",
    "expired": "the wait for a label ran out, or the log ended first",
    "duplicate": "the id was repeated",
    "late": "the label came after --label-timeout",
}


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
        rows.insert(0, ["MAE on the rows kept", *map(figure, errors[: len(sides)])])
    elif errors:
        name = "MAE" if result.task == "regression" else "Accuracy"
        values = [1 - e if name == "Accuracy" and e is not None else e for e in errors]
        rows.append([f"{name} on the rows kept", *(figure(value, name) for value in values)])
    return rows


def remarks(result: Result) -> list[str]:
    """The sentences under the table: warnings, the baseline, and what the gate did."""
    lines = [f"Warning: {warning}." for warning in result.warnings or ()]
    lines += [*result.notes, *_against_the_baseline(result)]
    if result.teacher:
        lines.append(f"Of the teachers that were tried, the best was --teacher {result.teacher}")
    if result.unlabelled:
        lines.append(f"{_rows_were(result.unlabelled)} only predicted, for lack of a target.")
    for reason, count in result.reasons.items():
        why = f", because {_REASONS[reason]}" if reason in _REASONS else ""
        lines.append(f'{_rows_were(count)} not learned{why} (reason "{reason}").')
    lines += _runs_and_drift(collections.Counter(result.changes))
    if result.keys is not None:
        keys = _counted(len(result.keys), "key")
        lines.append(f"The figures cover {keys}. Each key has its own model and gate.")
    if result.passes:
        name = next(iter(result.metrics))
        values = ", ".join(figure(metrics[name], name) for metrics in result.passes)
        lines.append(
            f"{name} in each pass: {values}. Only the first pass is a fair test, "
            "since after it the model has seen the rows."
        )
    if result.task == "regression" and result.events["learned"] and None in result.metrics.values():
        lines.append("The model diverged, so some errors are not finite; try a lower rate.")
    return lines


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _rows_were(count: int) -> str:
    return f"{_counted(count, 'row')} {'was' if count == 1 else 'were'}"


def _runs_and_drift(changes: collections.Counter[str]) -> Iterator[str]:
    if runs := changes["quarantine"]:
        bursts = changes["burst"]
        kind = "a passing burst" if bursts == 1 else "passing bursts"
        ended = f", and {bursts:,} turned out to be {kind} of faults" if bursts else ""
        yield f"The gate held {_counted(runs, 'run')} of suspect rows{ended}."
    if drifts := changes["drift"]:
        yield f"The gate found {_counted(drifts, 'lasting change')} in the data (drift)."


def _against_the_baseline(result: Result) -> list[str]:
    name, baseline, passed = next(iter(result.metrics)), result.baseline, result.passed
    if baseline is None or baseline[name] is None:
        return []
    if not passed or passed["baseline"][name] is None:
        guess = "each class's share so far" if name == "LogLoss" else result.baseline_name
        return [_contest(result, "Its", result.metrics, baseline, guess)]
    whose = "On the rows that the gate kept, the model's"
    lines = [
        _contest(result, whose, passed["metrics"], passed["baseline"], passed["baseline_name"]),
        f"With the dropped rows counted too, the model's {name} is {figure(result.metrics[name])}, "
        f"against {figure(baseline[name])} for predicting {result.baseline_name}.",
    ]
    if (code := passed["repeated_target"]) is not None:
        lines.append(
            f"Most dropped rows have the target {code:.15g}. If that is a code for a missing "
            f"reading, pass --missing {code:.15g}, and such rows are neither learned nor scored."
        )
    return lines


def _contest(result: Result, whose: str, ours: Metrics, theirs: Metrics, guess: str | None) -> str:
    """Who wins by the leading metric, and the figures. `whose` opens the second sentence."""
    name = next(iter(ours))
    loses, wins = is_better(theirs, ours, name), is_better(ours, theirs, name)
    outcome = "loses to" if loses else "beats" if wins else "equals"
    learners = result.learner.values() if type(result.learner) is dict else [result.learner]
    forecasts = any(isinstance(learner, CurriculumForecaster) for learner in learners)
    needs_forecast = loses and guess == "the last value" and not forecasts
    return (
        f"The model {outcome} a simple baseline. {whose} {_METRICS[name]} is "
        f"{figure(ours[name], name)}, against {figure(theirs[name], name)} for predicting {guess}."
        + " If the rows are a time series, try --forecast."
        * needs_forecast
    )
