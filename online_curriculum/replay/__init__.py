"""Replay a log through a gated model: predict each row, then learn it."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable
from typing import Any, Literal

from online_curriculum._reading import Options
from online_curriculum._recipe import Recipe
from online_curriculum.replay import _run
from online_curriculum.replay._result import Result
from online_curriculum.replay._settings import Settings

__all__ = ["Result", "replay"]

_Path = str | os.PathLike[str]


def replay(
    log: _Path | Iterable[_Path],
    target: str,
    *,
    model: Any = "linear",
    teacher: Any = None,
    pacing: Any = None,
    gate: bool = True,
    window: int | None = None,
    capacity: int | None = None,
    max_hold: int | None = None,
    restart_annealing: bool = False,
    missing_truth: float | None = None,
    compare: bool = False,
    delay: str | float | datetime.timedelta | None = None,
    passes: int = 1,
    bad_rows: Literal["reject", "stop"] = "reject",
    predictions: _Path | None = None,
    dead_letter: _Path | None = None,
    report: _Path | None = None,
    checkpoint: _Path | None = None,
    checkpoint_every: int | None = None,
    **reading: Any,
) -> Result:
    """Stream a log through a gated model, as `online-curriculum replay` does.

    Each argument is the flag of the same name. Bad input raises a `ValueError`.

    Parameters
    ----------
    log
        A CSV, TSV, JSON Lines or Parquet file, several in order, or "-" for standard input.
    target
        The column to predict.
    model
        "linear", "softmax", "tree", "forest", "knn", "module:factory", or any River
        classifier or regressor, with or without a gate of its own. A copy learns, and comes back
        as the result's `learner`.
    teacher, pacing
        An optimiser for the linear models, and the gate's pacing: the object, or a name such as
        "momentum:inertia=0.8".
    gate
        False learns every valid event.
    window, capacity, max_hold, restart_annealing
        As for `CurriculumClassifier`.
    missing_truth
        A number, such as -9999, that stands for no value in the `truth` column.
    compare
        Whether to run an ungated copy of the model beside the gated one.
    delay
        How long after its row a label arrives: in rows or, with `time`, a duration such as "15m".
    passes
        How often to read the log. A fixed pacing then advances once for each pass.
    bad_rows
        Whether to "reject" and count a row that cannot be read, or to "stop" there.
    predictions, dead_letter, report
        Files for each row's prediction, for the rows not learned, and for an HTML report.
    checkpoint, checkpoint_every
        A file to resume from and save to, and the rows between saves (10,000).
    reading
        What the columns mean (`task`, `ignore`, `category`, `number`, `time`, `truth`, `key`) and
        how the file is written (`format`, `separator`, `decimal`, `encoding`, `header`,
        `skip_rows`, `date_format`).

    Examples
    --------
    >>> from river import datasets
    >>> from online_curriculum.replay import replay
    >>> result = replay(datasets.Phishing().path, "is_phishing")
    >>> result.task, result.events["seen"], result.metrics["Accuracy"] > 0.85
    ('binary', 1250, True)

    """
    # An open file and a data frame iterate over text too, which is no list of names.
    if hasattr(log, "read") or hasattr(log, "columns"):
        raise TypeError(f"log is a {type(log).__name__}; give the name of a file, or several")
    paths = [log] if isinstance(log, (str, os.PathLike)) else log
    recipe = Recipe(
        model=model,
        teacher=teacher,
        pacing=pacing,
        gate=gate,
        window=window,
        capacity=capacity,
        max_hold=max_hold,
        restart_annealing=restart_annealing,
    )
    settings = Settings(
        paths=tuple(os.fspath(path) for path in paths),
        options=Options(target=target, **reading),
        recipe=recipe,
        missing_truth=missing_truth,
        compare=compare,
        delay=delay,
        passes=passes,
        bad_rows=bad_rows,
        predictions=_name(predictions),
        dead_letter=_name(dead_letter),
        report=_name(report),
        checkpoint=_name(checkpoint),
        checkpoint_every=checkpoint_every,
    )
    return _run.run(settings, _run.Watcher())


def _name(path: _Path | None) -> str | None:
    return None if path is None else os.fspath(path)
