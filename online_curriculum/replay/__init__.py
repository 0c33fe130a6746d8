"""Replay a log through a gated model: predict each row, then learn it."""

from __future__ import annotations

import os
from typing import Any

from online_curriculum import _options
from online_curriculum._reading import is_frame
from online_curriculum.replay._result import Result
from online_curriculum.replay._run import Watcher, run
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._summary import metric_rows, remarks  # noqa: F401

__all__ = ["Result", "replay"]


@_options.takes(ReplaySettings)
def replay(log: Any, target: str, **options: Any) -> Result:
    """Stream a log through a gated model, as `online-curriculum replay` does.

    Each keyword is a flag, and `gate=False` is `--no-gate`. Bad input raises a `ValueError`.

    `model`, `teacher` and `pacing` also take objects: any River classifier or regressor, with or
    without a gate of its own; an optimiser; and a pacing. A copy of the model learns, and comes
    back as the result's `learner`. `delay` also takes a `timedelta`.

    Parameters
    ----------
    log
        A CSV, JSON, ARFF, Parquet or .xlsx file, several in order, or "-" for standard input.
        A pandas or polars data frame can stand for a file.

    Examples
    --------
    >>> from river import datasets
    >>> from online_curriculum.replay import replay
    >>> result = replay(datasets.Phishing().path, "is_phishing")
    >>> result.task, result.events["seen"], result.metrics["Accuracy"] > 0.85
    ('binary', 1250, True)

    """
    # An open file iterates over text too, which is no list of names.
    if hasattr(log, "read") and not is_frame(log):
        raise TypeError(f"log is a {type(log).__name__}; give the name of a file, or a data frame")
    logs = [log] if isinstance(log, (str, os.PathLike)) or is_frame(log) else log
    logs = tuple(one if is_frame(one) else os.fspath(one) for one in logs)
    settings = _options.build(ReplaySettings, options | {"target": target}, logs=logs)
    return run(settings, Watcher())
