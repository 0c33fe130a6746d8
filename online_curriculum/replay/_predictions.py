"""The columns of the predictions that a replay gives out, in a file or as a data frame."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_curriculum._engine import Extras, Results, spelled
from online_curriculum._reading import Schema
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState
from online_curriculum.teachers import Array


def prediction_header(settings: ReplaySettings, *, is_json: bool = False) -> list[str]:
    options = settings.options
    wanted = {
        "file": len(settings.logs) > 1,
        "line": True,
        "pass": settings.passes > 1,
        "time": options.time is not None,
        "key": options.key is not None,
        "id": options.id is not None,
        "target": True,
        "truth": options.truth is not None,
        "prediction": True,
        **dict.fromkeys(settings.extras.columns(is_json=is_json), True),
        "ungated_prediction": len(settings.recipes) > 1,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def prediction_columns(
    results: Results, state: ReplayState, extras: Extras, names: Sequence[str]
) -> dict[str, list[Any]]:
    """The columns with these names, for the steps that are written."""
    schema, is_written = state.schema, results.is_written.tolist()
    written = list(itertools.compress(range(len(results)), is_written))
    whole = _answers(results, schema, extras) | {"key": results.keys}
    whole["target"] = _spelled(results.ys, schema)
    if "truth" in names:
        whole["truth"] = _spelled(results.truths()[0], schema)
    if "ungated_prediction" in names:
        whole["ungated_prediction"] = _spelled(results.predictions[-1], schema)
    columns: dict[str, list[Any]] = {
        n: list(itertools.compress(whole[n], is_written)) for n in names if n in whole
    }
    columns["pass"] = [state.passes_done + 1] * len(written)
    columns["file"], columns["line"] = results.places(written)
    if "time" in names:
        columns["time"] = [schema.time_cell(results.record(i)) for i in written]
    if "id" in names:
        columns["id"] = [results.event(i).id for i in written]
    return {name: columns.get(name, [None] * len(written)) for name in names}


def _answers(results: Results, schema: Schema, extras: Extras) -> dict[str, list[Any]]:
    """Each step's prediction, and the cells that `extras` add to it."""
    count, (interval, surprise, _) = len(results), results.details
    columns: dict[str, list[Any]] = {name: [None] * count for name in extras.columns(is_json=True)}
    columns["prediction"] = _spelled(results.predictions[0], schema)
    if extras.interval and interval is not None:
        columns["low"], columns["high"] = (_spelled(end, schema) for end in interval)
    if surprise is not None:
        columns["surprise"], columns["suspect"] = _spelled(surprise, schema), [False] * count
    # A verdict on any other step is more than a number, and so are a classifier's probabilities.
    others = range(count) if extras.probabilities else results.outcomes if extras.verdicts else ()
    for i in others:
        cells = extras.cells(results.outcome(i), schema)
        for name, column in columns.items():
            column[i] = cells.get(name)
    return columns


def _spelled(values: Array, schema: Schema) -> list[Any]:
    """Classes as the log spells them, or numbers with None for any that is not finite."""
    cells = values.tolist()
    if values.dtype == object:
        spellings = {label: spelled(label, schema) for label in set(cells)}
        return list(map(spellings.__getitem__, cells))
    for i in np.flatnonzero(~np.isfinite(values)).tolist():
        cells[i] = None
    return cells  # type: ignore[no-any-return]
